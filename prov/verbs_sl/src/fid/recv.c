/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Receives, a connected endpoint's sends, and the lock around any of them. */
#include "fid/msg_ops.h"

ssize_t sl_msg_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc,
		     size_t count, fi_addr_t src, void *context)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);

	return sl_rq_post(&ep->qp.rq, iov, desc, count, context, ep->rx_flags);
}

static SL_NOINLINE ssize_t recv_slowly(struct fid_ep *fid, void *buf,
				       size_t len, void *desc, fi_addr_t src,
				       void *context)
{
	struct iovec iov = {buf, len};

	return sl_msg_recvv(fid, &iov, &desc, 1, src, context);
}

ssize_t sl_msg_recv(struct fid_ep *fid, void *buf, size_t len, void *desc,
		    fi_addr_t src, void *context)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);
	ssize_t ret;

	if (sl_rq_try(&ep->qp.rq, buf, len, desc, context, ep->qp.rq.op_flags,
		      &ret))
		return ret;
	return recv_slowly(fid, buf, len, desc, src, context);
}

static SL_NOINLINE ssize_t recvmsg_slowly(struct fid_ep *fid,
					  const struct fi_msg *msg,
					  uint64_t flags)
{
	return sl_rq_post(&sl_ep_of(&fid->fid)->qp.rq, msg->msg_iov, msg->desc,
			  msg->iov_count, msg->context, flags);
}

/* Apart, so that joining a chain, which calls nothing, needs no frame. */
static SL_NOINLINE ssize_t recvmsg_now(struct fid_ep *fid,
				       const struct fi_msg *msg, uint64_t flags)
{
	ssize_t ret;

	if (sl_rq_try(&sl_ep_of(&fid->fid)->qp.rq, msg->msg_iov->iov_base,
		      msg->msg_iov->iov_len, *msg->desc, msg->context,
		      sl_rq_op_flags(flags), &ret))
		return ret;
	return recvmsg_slowly(fid, msg, flags);
}

ssize_t sl_msg_recvmsg(struct fid_ep *fid, const struct fi_msg *msg,
		       uint64_t flags)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);
	const struct iovec *iov = msg->msg_iov;
	struct sl_rq *rq = &ep->qp.rq;

	flags |= ep->rx_always;
	if (sl_unlikely(msg->iov_count != 1 || !msg->desc))
		return recvmsg_slowly(fid, msg, flags);
	if (!(flags & FI_MORE))
		return recvmsg_now(fid, msg, flags);
	/* The chain's first has made the queue due. */
	if (rq->queue.prev &&
	    sl_rq_try_hold(rq, iov->iov_base, iov->iov_len, *msg->desc,
			   msg->context, sl_rq_op_flags(flags)))
		return 0;
	return recvmsg_slowly(fid, msg, flags);
}

SL_INLINE int aim(struct sl_ep *ep, struct sl_send *send, fi_addr_t dest,
		  bool quickly)
{
	return 0;
}

SL_MSG_OPS(sl_msg_ops, aim);

SL_INLINE ssize_t lock(struct sl_ep *ep, uint64_t flags)
{
	pthread_mutex_lock(&ep->domain->progress.mutex);
	return 0;
}

SL_INLINE ssize_t unlock(struct sl_ep *ep, uint64_t flags, ssize_t ret)
{
	pthread_mutex_unlock(&ep->domain->progress.mutex);
	return ret;
}

static ssize_t sl_locked_msg_ops_recv(struct fid_ep *fid, void *buf, size_t len,
				      void *desc, fi_addr_t src, void *context)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);

	lock(ep, 0);
	return unlock(ep, 0, sl_msg_recv(fid, buf, len, desc, src, context));
}

SL_MSG_WRAPPERS(sl_locked_msg_ops, lock, unlock, lock, unlock);
