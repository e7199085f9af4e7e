/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends and receives on a connected endpoint, with and without the lock. */
#include "fid/msg.h"

ssize_t sl_msg_recvv(struct sl_ep *ep, const struct iovec *iov, void **desc,
		     size_t count, void *context, uint64_t flags)
{
	struct sl_engine *engine = &ep->domain->engine;
	ssize_t ret;

	sl_engine_lock(engine);
	ret = sl_rq_post_any(&ep->qp.rq, iov, desc, count, context, flags);
	sl_engine_unlock(engine);
	return ret;
}

SL_INLINE ssize_t send_locked(struct sl_ep *ep, struct sl_send *send,
			      struct ibv_sge *sges, fi_addr_t dest)
{
	return sl_msg_send_locked(sl_msg_post_send, ep, send, sges, dest);
}

SL_MSG_OPS(sl_msg_ops, sl_msg_post_send, sl_msg_post_recv, sl_msg_recvv);
SL_MSG_OPS(sl_msg_ops_locked, send_locked, sl_msg_recv_locked, sl_msg_recvv);
