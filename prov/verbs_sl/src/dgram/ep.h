/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The datagram endpoint. ep.c is the object, and send.c has its sends. */
#ifndef SL_DGRAM_H
#define SL_DGRAM_H

#include "dgram/av.h"
#include "fid/ep.h"

struct sl_dgram {
	struct sl_ep ep;
	struct sl_av *av; /* NULL until it is bound */
	struct sl_av_user user;
};

static inline struct sl_dgram *sl_dgram_of(struct fid *fid)
{
	return container_of(fid, struct sl_dgram, ep.fid.fid);
}

int sl_dgram_open(struct sl_domain *domain, const struct fi_info *info,
		  struct fid_ep **fid, void *context);

/* send.c */
extern struct fi_ops_msg sl_dgram_ops, sl_dgram_ops_locked;
ssize_t sl_dgram_post(struct sl_ep *ep, struct sl_send *send, fi_addr_t dest);

#endif /* SL_DGRAM_H */
