/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fid/data.h"

ssize_t sl_ep_post(struct sl_ep *ep, struct sl_send *send, fi_addr_t dest)
{
	struct sl_progress *progress = &ep->domain->progress;
	ssize_t ret;

	sl_progress_lock(progress);
	ret = ep->kind->post(ep, send, dest);
	sl_progress_unlock(progress);
	return ret;
}

ssize_t sl_ep_refuse(struct sl_ep *ep, ssize_t ret)
{
	struct sl_progress *progress = &ep->domain->progress;

	sl_progress_lock(progress);
	ret = sl_progress_refuse(progress, ret);
	sl_progress_unlock(progress);
	return ret;
}

static ssize_t ep_post_msg(struct fid_ep *fid, const struct fi_msg *msg,
			   uint64_t flags, uint32_t op_flags)
{
	struct sl_send send = sl_send_of_msg(msg, flags, op_flags);

	return sl_ep_post(sl_ep_of(&fid->fid), &send, msg->addr);
}

ssize_t sl_ep_send(struct fid_ep *fid, const void *buf, size_t len, void *desc,
		   fi_addr_t dest, void *context)
{
	return ep_post_msg(fid, SL_MSG(buf, len, desc, dest, context, 0),
			   sl_ep_send_flags(fid), 0);
}

ssize_t sl_ep_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc,
		    size_t count, fi_addr_t dest, void *context)
{
	struct fi_msg msg = {iov, desc, count, dest, context, 0};

	return fi_sendmsg(fid, &msg, sl_ep_send_flags(fid));
}

ssize_t sl_ep_sendmsg(struct fid_ep *fid, const struct fi_msg *msg,
		      uint64_t flags)
{
	return ep_post_msg(fid, msg,
			   flags | sl_ep_of(&fid->fid)->tx_forced_flags, 0);
}

ssize_t sl_ep_senddata(struct fid_ep *fid, const void *buf, size_t len,
		       void *desc, uint64_t data, fi_addr_t dest, void *context)
{
	return ep_post_msg(fid, SL_MSG(buf, len, desc, dest, context, data),
			   sl_ep_send_flags(fid) | FI_REMOTE_CQ_DATA, 0);
}

ssize_t sl_ep_inject(struct fid_ep *fid, const void *buf, size_t len,
		     fi_addr_t dest)
{
	return ep_post_msg(fid, SL_MSG(buf, len, NULL, dest, NULL, 0),
			   FI_INJECT, SL_OP_NO_ERROR_ENTRY);
}

ssize_t sl_ep_injectdata(struct fid_ep *fid, const void *buf, size_t len,
			 uint64_t data, fi_addr_t dest)
{
	return ep_post_msg(fid, SL_MSG(buf, len, NULL, dest, NULL, data),
			   FI_INJECT | FI_REMOTE_CQ_DATA, SL_OP_NO_ERROR_ENTRY);
}

static SL_NOINLINE ssize_t ep_post_recv(struct sl_ep *ep,
					const struct fi_msg *msg,
					uint64_t flags)
{
	struct sl_progress *progress = &ep->domain->progress;
	ssize_t ret;

	sl_progress_lock(progress);
	ret = sl_rq_post(&ep->qp.rq, msg->msg_iov, msg->desc, msg->iov_count,
			 msg->context, sl_rq_op_flags(flags), flags & FI_MORE);
	sl_progress_unlock(progress);
	return ret;
}

ssize_t sl_ep_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc,
		    size_t count, fi_addr_t src, void *context)
{
	struct fi_msg msg = {iov, desc, count, src, context, 0};
	struct sl_ep *ep = sl_ep_of(&fid->fid);

	return ep_post_recv(ep, &msg, ep->rx_flags);
}

static SL_NOINLINE ssize_t ep_recv_general(struct fid_ep *fid, void *buf,
					   size_t len, void *desc,
					   fi_addr_t src, void *context)
{
	struct iovec iov = {buf, len};

	return sl_ep_recvv(fid, &iov, &desc, 1, src, context);
}

/*
 * Returns false, changing nothing, if the receive needs ep_post_recv(). That
 * includes the first with FI_MORE, which puts the queue on the list to flush.
 */
SL_INLINE bool ep_try_recv(struct sl_ep *ep, const struct fi_msg *msg,
			   uint32_t op_flags, bool more, bool locking,
			   ssize_t *ret)
{
	struct sl_mutex *mutex = &ep->domain->progress.mutex;
	const struct iovec *iov = msg->msg_iov;
	struct sl_rq *rq = &ep->qp.rq;
	bool done;

	*ret = 0;
	if (locking && !sl_mutex_trylock(mutex))
		return false;
	if (more)
		done = sl_queue_is_due(&rq->queue) &&
		       sl_rq_try_hold(rq, iov->iov_base, iov->iov_len,
				      *msg->desc, msg->context, op_flags);
	else
		done = sl_rq_try(rq, iov->iov_base, iov->iov_len, *msg->desc,
				 msg->context, op_flags, ret);
	if (locking)
		sl_mutex_unlock(mutex);
	return done;
}

SL_INLINE ssize_t ep_recv(struct fid_ep *fid, void *buf, size_t len, void *desc,
			  fi_addr_t src, void *context, bool locking)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);
	ssize_t ret;

	if (ep_try_recv(ep, SL_MSG(buf, len, desc, src, context, 0),
			ep->rx_op_flags, false, locking, &ret))
		return ret;
	return ep_recv_general(fid, buf, len, desc, src, context);
}

ssize_t sl_ep_recv(struct fid_ep *fid, void *buf, size_t len, void *desc,
		   fi_addr_t src, void *context)
{
	return ep_recv(fid, buf, len, desc, src, context, false);
}

ssize_t sl_ep_recv_locked(struct fid_ep *fid, void *buf, size_t len, void *desc,
			  fi_addr_t src, void *context)
{
	return ep_recv(fid, buf, len, desc, src, context, true);
}

SL_INLINE ssize_t ep_recvmsg(struct fid_ep *fid, const struct fi_msg *msg,
			     uint64_t flags, bool locking)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);
	ssize_t ret;

	flags |= ep->rx_forced_flags;
	if (msg->iov_count == 1 && msg->desc &&
	    ep_try_recv(ep, msg, sl_rq_op_flags(flags), flags & FI_MORE,
			locking, &ret))
		return ret;
	return ep_post_recv(ep, msg, flags);
}

ssize_t sl_ep_recvmsg(struct fid_ep *fid, const struct fi_msg *msg,
		      uint64_t flags)
{
	return ep_recvmsg(fid, msg, flags, false);
}

ssize_t sl_ep_recvmsg_locked(struct fid_ep *fid, const struct fi_msg *msg,
			     uint64_t flags)
{
	return ep_recvmsg(fid, msg, flags, true);
}
