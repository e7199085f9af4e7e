/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sends and receives on a connection of rxm's: with credits and lazy reposts.
 */
#include "conn/conn.h"
#include "fid/msg_ops.h"

SL_INLINE ssize_t enter_send(struct sl_ep *ep, uint64_t flags)
{
	sl_progress_lock(&ep->domain->progress);
	return sl_credits_allow(&ep->credits, flags) ? 0 : sl_credits_wait(ep);
}

static SL_COLD ssize_t refused(struct sl_ep *ep, uint64_t flags, ssize_t ret)
{
	/* In case rxm had no memory when these credits fell due. */
	if (!(flags & SL_CREDIT_FLAGS))
		sl_credits_give(ep);
	/* rxm is about to see FI_SHUTDOWN, and then connects again. */
	return ret == -FI_ENOTCONN ? -FI_EAGAIN : ret;
}

SL_INLINE ssize_t leave_send(struct sl_ep *ep, uint64_t flags, ssize_t ret)
{
	ep->credits.left -= !ret;
	sl_progress_unlock(&ep->domain->progress);
	return sl_likely(!ret) ? 0 : refused(ep, flags, ret);
}

SL_INLINE ssize_t enter_recv(struct sl_ep *ep, uint64_t flags)
{
	sl_progress_lock(&ep->domain->progress);
	return 0;
}

SL_INLINE ssize_t leave_recv(struct sl_ep *ep, uint64_t flags, ssize_t ret)
{
	bool due = !ret && ++ep->credits.owed >= ep->credits.threshold;

	sl_progress_unlock(&ep->domain->progress);
	if (sl_unlikely(due))
		sl_credits_give(ep);
	return ret;
}

static ssize_t sl_rxm_msg_ops_recv(struct fid_ep *fid, void *buf, size_t len,
				   void *desc, fi_addr_t src, void *context)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);

	enter_recv(ep, 0);
	return leave_recv(ep, 0,
			  sl_rq_repost(&ep->qp.rq, buf, len, desc, context));
}

SL_MSG_WRAPPERS(sl_rxm_msg_ops, enter_send, leave_send, enter_recv, leave_recv);
