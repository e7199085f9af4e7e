/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends and receives on a connection of rxm's: with credits and lazy reposts.
 */
#include "fid/conn.h"
#include "fid/msg.h"

static SL_COLD ssize_t refused(struct sl_ep *ep, ssize_t ret, uint64_t flags)
{
	/* In case rxm had no memory when these credits fell due. */
	if (!(flags & SL_CREDIT_FLAGS))
		sl_credits_give(ep);
	/* rxm is about to see FI_SHUTDOWN, and then connects again. */
	return ret == -FI_ENOTCONN ? -FI_EAGAIN : ret;
}

SL_INLINE ssize_t post_send(struct sl_ep *ep, struct sl_send *send,
			    struct ibv_sge *sges, fi_addr_t dest)
{
	struct sl_engine *engine = ep->qp.sq.queue.engine;
	ssize_t ret;

	sl_engine_lock(engine);
	if (sl_credits_allow(&ep->credits, send->flags)) {
		ret = sl_msg_post_send(ep, send, sges, dest);
		ep->credits.left -= !ret;
	} else {
		ret = sl_credits_wait(ep);
	}
	sl_engine_unlock(engine);
	return sl_likely(!ret) ? 0 : refused(ep, ret, send->flags);
}

/* Unlocks, after a receive that returned @ret. */
SL_INLINE ssize_t count_receive(struct sl_ep *ep, ssize_t ret)
{
	bool due = !ret && ++ep->credits.owed >= ep->credits.threshold;

	sl_engine_unlock(ep->qp.rq.queue.engine);
	if (sl_unlikely(due))
		sl_credits_give(ep);
	return ret;
}

SL_INLINE ssize_t post_recv(struct sl_ep *ep, void *buf, size_t len, void *desc,
			    void *context, uint64_t flags)
{
	sl_engine_lock(ep->qp.rq.queue.engine);
	return count_receive(
		ep, sl_rq_repost(&ep->qp.rq, buf, len, desc, context, flags));
}

static ssize_t post_recvv(struct sl_ep *ep, const struct iovec *iov,
			  void **desc, size_t count, void *context,
			  uint64_t flags)
{
	sl_engine_lock(ep->qp.rq.queue.engine);
	return count_receive(ep, sl_rq_post_any(&ep->qp.rq, iov, desc, count,
						context, flags));
}

SL_MSG_OPS(sl_rxm_msg_ops, post_send, post_recv, post_recvv);
