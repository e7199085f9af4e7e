/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Uses a provider as a job does: opens a domain, and connects two endpoints. */
#ifndef CLI_PROBE_H
#define CLI_PROBE_H

#include <rdma/fi_endpoint.h>

#include "path/path.h"

struct cli_probe {
	struct fi_info *list, *info, *request;
	struct fid_fabric *fabric;
	struct fid_eq *eq;
	struct fid_domain *domain;
	struct fid_mr *mr;
	struct fid_cq *cq;
	struct fid_pep *listener;
	struct fid_ep *client, *server;
	char memory[64];

	const char *call;
	int error;
	int log_fd, stderr_fd;
};

/*
 * Between these two calls, stderr is captured so that a finding can quote it.
 */
void cli_probe_start(struct cli_probe *probe);
void cli_probe_end(struct cli_probe *probe);

/* Opens a domain on @device, if possible with the address @source. */
int cli_probe_open(struct cli_probe *probe, const char *provider,
		   enum fi_ep_type type, const char *device,
		   const union sl_ip *source);

/* Returns true if ofi_sl serves the open domain, under whichever name. */
bool cli_probe_is_on_ofi_sl(struct cli_probe *probe);

/* Connects two MSG endpoints of the open domain within @timeout ms. */
int cli_probe_connect(struct cli_probe *probe, int timeout);

/* Returns the provider's messages, or else the call that failed. */
struct sl_reason cli_probe_reason(const struct cli_probe *probe);

#endif /* CLI_PROBE_H */
