/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns what the user calls a host into its GID. */
#ifndef CLI_HOST_H
#define CLI_HOST_H

#include "fabric.h"
#include "path/gid.h"
#include "text.h"

struct cli_host {
	char name[256]; /* empty if it has none */
	uint16_t lid;	/* 0 if it is not known */
	bool local;	/* it is the port that @query starts at */
	bool implied;	/* it is whichever port reaches the destination */
	/* From the local port to the host, whose GID is @query.dgid. */
	struct sl_path_query query;
	/* Set if the fabric has been discovered, and the host is in it. */
	const ibnd_port_t *port;
};

/*
 * @text is a GID, a LID, an IP address, a host name or a node description. The
 * fabric is discovered only if that is needed. A GID is taken on trust. A LID
 * that no port has gives -FI_EADDRNOTAVAIL, with @host->lid set.
 */
int cli_host_find(struct cli_fabric *fabric, const char *text,
		  struct cli_host *host, struct sl_reason *why);

/* A host with no address yet. */
void cli_host_init(const struct cli_port *local, struct cli_host *host);

/* This machine, as a source that the user did not name. */
void cli_host_here(const struct cli_port *local, struct cli_host *host);

void cli_host_from_port(const struct cli_fabric *fabric,
			const ibnd_port_t *port, struct cli_host *host);

bool cli_host_same(const struct cli_host *a, const struct cli_host *b);

/* Its name, or else its GID or LID. It is not made safe. */
struct cli_text cli_host_label(const struct cli_host *host);

#endif /* CLI_HOST_H */
