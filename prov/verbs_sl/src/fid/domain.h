/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The domain. verbs' own domain supplies the protection domain and registers
 * memory. docs/architecture.md has the order of the locks.
 */
#ifndef SL_DOMAIN_H
#define SL_DOMAIN_H

#include <rdma/fi_domain.h>

#include "fid/eq.h"
#include "fid/ext.h"

struct sl_domain {
	struct fid_domain fid;
	struct sl_progress progress;
	struct sl_health health;
	struct sl_fabric *fabric;
	struct fid_domain *core;
	struct fid_cq *core_cq; /* verbs insists on one, and it stays empty */
	struct sl_acceptor *acceptor; /* see msg/acceptor.h; under sl_cm_lock */
	struct sl_eq *eq;
	struct sl_eq_port_errors port_errors;
	bool reports_regions; /* FI_REG_MR */
	int tos;	      /* or SL_UNSET */
	enum fi_ep_type type; /* of its endpoints */
	atomic_int users;     /* regions and address vectors */

	struct sl_mutex lock; /* guards the rest */
	struct sl_ext ext;
	struct sl_ext *objects;	   /* its CQs, endpoints and shared contexts */
	struct fi_sl_stats closed; /* the sum of those that are closed */
};

static inline struct sl_domain *sl_domain_of(struct fid *fid)
{
	return container_of(fid, struct sl_domain, fid.fid);
}

/*
 * Takes the domain's lock and the progress lock. Control calls use this, so
 * they are safe from each other at any threading level.
 */
static inline void sl_domain_lock(struct sl_domain *domain)
{
	sl_mutex_lock(&domain->lock);
	sl_progress_lock(&domain->progress);
}

static inline void sl_domain_unlock(struct sl_domain *domain)
{
	sl_progress_unlock(&domain->progress);
	sl_mutex_unlock(&domain->lock);
}

extern struct fi_ops_mr sl_mr_ops;

#endif /* SL_DOMAIN_H */
