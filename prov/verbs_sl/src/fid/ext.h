/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The extension of fi_ext_sl.h, as one object offers it. */
#ifndef SL_EXT_H
#define SL_EXT_H

#include <stdatomic.h>

#include <rdma/fi_ext_sl.h>

#include "base/common.h"

struct sl_domain;

/* Both fill in a zeroed struct, and run under sl_domain_lock(). */
typedef void sl_count_fn(struct fid *fid, struct fi_sl_stats *stats);
typedef int sl_path_fn(struct fid *fid, fi_addr_t dest,
		       struct fi_sl_path *path);

struct sl_ext {
	/* The object sets these before sl_ext_start(). */
	struct fid *fid;
	sl_count_fn *count;
	sl_path_fn *path;		/* NULL if it has no path */
	const _Atomic uint32_t *report; /* NULL if it has no reports */

	struct fi_sl_ops ops;
	struct sl_domain *domain;
	struct sl_ext *prev, *next;
};

/*
 * These two need the domain's lock. Between them, the object is in the domain's
 * statistics, and keeps the domain open.
 */
void sl_ext_start(struct sl_ext *ext, struct sl_domain *domain);
void sl_ext_stop(struct sl_ext *ext);

/* These two are for the domain's own, which sums the others. */
void sl_ext_start_domain(struct sl_domain *domain);
void sl_ext_stop_domain(struct sl_domain *domain);

int sl_ext_open_ops(struct sl_ext *ext, const char *name, uint64_t flags,
		    void **ops);

#endif /* SL_EXT_H */
