/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The shared receive context. */
#ifndef SL_SRX_H
#define SL_SRX_H

#include "fid/domain.h"
#include "queue/srq.h"

struct sl_srx {
	struct fid_ep fid;
	struct sl_srq srq;
	struct sl_domain *domain;
	struct sl_ext ext;
	size_t size; /* the receives that were asked for */
	atomic_uint users;
};

int sl_srx_open(struct fid_domain *domain, struct fi_rx_attr *attr,
		struct fid_ep **fid, void *context);
bool sl_is_srx(const struct fid *fid);

static inline struct sl_srx *sl_srx_of(struct fid *fid)
{
	return container_of(fid, struct sl_srx, fid.fid);
}

#endif /* SL_SRX_H */
