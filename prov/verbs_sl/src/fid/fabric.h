/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fabric: verbs' own, the settings, the path resolver and the reports. */
#ifndef SL_FABRIC_H
#define SL_FABRIC_H

#include <rdma/fi_endpoint.h>

#include "health/report_store.h"

struct sl_domain;

/*
 * Opens the objects that differ when a provider above, and not the application,
 * has opened the fabric.
 */
struct sl_fabric_kind {
	int (*eq_open)(struct fid_fabric *fabric, struct fi_eq_attr *attr,
		       struct fid_eq **fid, void *context);
	int (*msg_ep_open)(struct sl_domain *domain, const struct fi_info *info,
			   struct fid_ep **fid, void *context);
	int (*srx_open)(struct fid_domain *domain, struct fi_rx_attr *attr,
			struct fid_ep **fid, void *context);
	/* These two may be NULL. The second returns -FI_ENOSYS for ours. */
	void (*domain_opened)(struct sl_domain *domain);
	int (*domain_open_ops)(const char *name, void **ops);
};

struct sl_fabric {
	struct fid_fabric fid;
	struct fid_fabric *core;
	const struct sl_fabric_kind *kind;
	bool is_for_rdm;       /* its domains are those of rdm/ */
	bool keeps_stock_name; /* the program knows it as "verbs" */
	struct sl_settings settings;
	struct sl_resolver *resolver;
	struct sl_report_store reports;
	atomic_int users;
};

static inline struct sl_fabric *sl_fabric_of(struct fid_fabric *fid)
{
	return container_of(fid, struct sl_fabric, fid);
}

#endif /* SL_FABRIC_H */
