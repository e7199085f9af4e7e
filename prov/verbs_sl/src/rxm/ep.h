/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The connected endpoint, EQ and shared context as rxm needs them. rxm opens
 * one EQ for each RDM endpoint, and one connected endpoint for each peer.
 */
#ifndef SL_RXM_EP_H
#define SL_RXM_EP_H

#include "conn/backoff.h"
#include "msg/ep.h"
#include "rxm/credit.h"

struct sl_rxm_ep {
	struct sl_msg_ep msg;
	struct sl_credits credits;
	size_t rx_size; /* the receives that rxm means to keep posted */
	bool connects;	/* to @peer; otherwise it accepts */
	struct sl_peer_key peer;
	struct sl_cq *zombie_cq; /* set once it is closed */
};

/*
 * rxm goes on calling an endpoint that it has closed, while it drains its CQ.
 * It does that right after each close, so only the last one is needed. The
 * others are a margin for buffers that still name an earlier one.
 */
#define SL_RXM_ZOMBIES 16

/* sl_cm_lock guards what this adds to the EQ. */
struct sl_rxm_eq {
	struct sl_eq eq;
	int tos; /* of the RDM endpoint, or SL_UNSET */
	struct sl_backoff *backoffs;
	struct sl_rxm_ep *zombies[SL_RXM_ZOMBIES];
	unsigned int next_zombie;
};

static inline struct sl_rxm_ep *sl_rxm_ep_of(struct fid *fid)
{
	return container_of(fid, struct sl_rxm_ep, msg.ep.fid.fid);
}

int sl_rxm_ep_open(struct sl_domain *domain, const struct fi_info *info,
		   struct fid_ep **fid, void *context);

/* @tos may be SL_UNSET. */
int sl_rxm_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, int tos,
		   struct fid_eq **fid, void *context);

/* data.c */
extern struct fi_ops_msg sl_rxm_msg_ops, sl_rxm_zombie_msg_ops;
ssize_t sl_rxm_ep_post(struct sl_ep *base, struct sl_send *send,
		       fi_addr_t dest);
int sl_rxm_srx_open(struct fid_domain *domain, struct fi_rx_attr *attr,
		    struct fid_ep **fid, void *context);

#endif /* SL_RXM_EP_H */
