/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The domain: verbs' own, for its protection domain and registrations, and the
 * progress that runs the data path. docs/architecture.md has the order of
 * locks.
 */
#ifndef SL_DOMAIN_H
#define SL_DOMAIN_H

#include <rdma/fi_domain.h>

#include "fid/fabric.h"
#include "fid/ext.h"
#include "health/watchdog.h"
#include "dgram/port.h"
#include "queue/progress.h"

struct sl_domain {
	struct fid_domain fid;
	struct sl_progress progress;
	struct sl_fabric *fabric;
	struct fid_domain *core;
	struct fid_cq *core_cq; /* verbs insists on one; it stays empty */
	struct sl_eq *eq;
	bool reports_regions; /* FI_REG_MR */
	int tos;	      /* or SL_UNSET */
	enum fi_ep_type type; /* of its endpoints */
	struct sl_ud_port ud_port;
	/* rxm's. It sends, so it is called without the progress's lock. */
	ssize_t (*send_credits)(struct fid_ep *ep, uint64_t credits);
	atomic_int users; /* regions and address vectors */

	pthread_mutex_t lock;
	struct sl_ext total, *exts;
	struct fi_sl_stats closed;

	/* Changed under both the progress's lock and sl_report_lock. */
	struct sl_ep *eps;
	struct sl_patrol patrol;

	/* async.c's. Whether a last-WQE event has ever come, or failed to. */
	atomic_bool detach_heard, detach_unheard;
	struct sl_domain *prev, *next;
};

int sl_domain_open(struct fid_fabric *fabric, struct fi_info *info,
		   struct fid_domain **fid, void *context);

static inline struct sl_domain *sl_domain_of(struct fid *fid)
{
	return container_of(fid, struct sl_domain, fid.fid);
}

/* For control calls, which are safe from each other at any threading level. */
static inline void sl_domain_lock(struct sl_domain *domain)
{
	pthread_mutex_lock(&domain->lock);
	sl_progress_lock(&domain->progress);
}

static inline void sl_domain_unlock(struct sl_domain *domain)
{
	sl_progress_unlock(&domain->progress);
	pthread_mutex_unlock(&domain->lock);
}

extern struct fi_ops_mr sl_mr_ops;

#endif /* SL_DOMAIN_H */
