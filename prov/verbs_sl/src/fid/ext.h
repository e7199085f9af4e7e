/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The statistics of one object, and its table for fi_open_ops(). */
#ifndef SL_METER_H
#define SL_METER_H

#include <stdatomic.h>

#include <rdma/fi_ext_sl.h>

#include "base/common.h"

struct sl_domain;

/* Fills in @stats, which is zeroed. Runs under the domain's lock. */
typedef void sl_count_fn(struct fid *fid, struct fi_sl_stats *stats);

/* Fills in @path, which is zeroed. Runs under sl_cm_lock and the domain's. */
typedef int sl_path_fn(struct fid *fid, fi_addr_t dest,
		       struct fi_sl_path *path);

struct sl_ext {
	struct fi_sl_ops ops;
	struct sl_domain *domain;
	struct fid *fid;
	sl_count_fn *count;
	sl_path_fn *path;	 /* NULL but for an endpoint */
	_Atomic uint32_t report; /* the serial number of the object's, or 0 */
	struct sl_ext *prev, *next;
};

/*
 * These two need the domain's lock. A domain counts every ext between them,
 * and stays open for as long.
 */
void sl_ext_start(struct sl_ext *ext, struct sl_domain *domain, struct fid *fid,
		  sl_count_fn *count);
void sl_ext_stop(struct sl_ext *ext);

/* The domain's own, which sums the others. */
void sl_ext_start_total(struct sl_domain *domain);
void sl_ext_stop_total(struct sl_domain *domain);

int sl_ext_open_ops(struct sl_ext *ext, const char *name, uint64_t flags,
		    void **ops);

#endif /* SL_METER_H */
