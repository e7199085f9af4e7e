/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The shared receive context. */
#ifndef SL_SRX_H
#define SL_SRX_H

#include <rdma/fi_endpoint.h>

#include "fid/domain.h"
#include "queue/rq.h"

struct sl_srx {
	struct fid_ep fid;
	struct sl_rq rq;
	struct sl_ext ext;
	unsigned int users; /* under the domain's lock */
};

int sl_srx_open(struct fid_domain *domain, struct fi_rx_attr *attr,
		struct fid_ep **fid, void *context);
bool sl_is_srx(const struct fid *fid);

static inline struct sl_srx *sl_srx_of(struct fid *fid)
{
	return container_of(fid, struct sl_srx, fid.fid);
}

#endif /* SL_SRX_H */
