/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A shim changes some operations of another provider's object. The object stays
 * that provider's own, which casts it as usual, and only points to copies of
 * its two tables. The shim's owner then replaces entries in the copies.
 */
#ifndef SL_SHIM_H
#define SL_SHIM_H

#include <rdma/fi_domain.h>

#include "base/common.h"

/* A table may be longer in the running libfabric than our headers say. */
union sl_ops_table {
	struct fi_ops fid;
	struct fi_ops_fabric fabric;
	struct fi_ops_domain domain;
	struct fi_ops_eq eq;
	void *room[64];
};

struct sl_shim {
	union sl_ops_table fid_ops, ops; /* the copies */
	struct fi_ops *original_fid_ops;
	union sl_ops_table *original_ops;
};

/*
 * Copies @fid's table and @ops, the table of its class, and points @fid to the
 * first copy. The caller points the object to the second.
 */
void sl_shim_install(struct sl_shim *shim, struct fid *fid, void *ops);

static inline struct sl_shim *sl_shim_of(const struct fid *fid)
{
	return container_of(fid->ops, struct sl_shim, fid_ops.fid);
}

#endif /* SL_SHIM_H */
