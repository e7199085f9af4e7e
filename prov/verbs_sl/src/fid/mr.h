/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Memory regions. verbs registers and caches them, and ofi_sl adds the local
 * key.
 */
#ifndef SL_MR_H
#define SL_MR_H

#include <rdma/fi_domain.h>

#include "base/common.h"

/* A region's descriptor points to its @lkey. */
struct sl_mr {
	struct fid_mr fid;
	uint32_t lkey;
	struct fid_mr *core;
	struct sl_domain *domain;
};

static inline uint64_t sl_desc_rkey(void *desc)
{
	return container_of(desc, struct sl_mr, lkey)->fid.key;
}

#endif /* SL_MR_H */
