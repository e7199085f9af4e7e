/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The calls of struct fi_ops_msg, for the endpoints of ep.h.
 *
 * The general calls take the progress lock if the domain needs it, and send
 * through sl_ep_kind.post. Each kind of endpoint also compiles its own
 * fi_send(), fi_inject() and fi_sendmsg() from the inline functions here. Those
 * try the usual case, and leave anything else to the general call.
 */
#ifndef SL_DATA_H
#define SL_DATA_H

#include "fid/ep.h"

/* Takes the lock, and calls sl_ep_kind.post. */
ssize_t sl_ep_post(struct sl_ep *ep, struct sl_send *send, fi_addr_t dest);

/* Takes the lock, and calls sl_progress_refuse(). */
SL_COLD ssize_t sl_ep_refuse(struct sl_ep *ep, ssize_t ret);

ssize_t sl_ep_send(struct fid_ep *fid, const void *buf, size_t len, void *desc,
		   fi_addr_t dest, void *context);
ssize_t sl_ep_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc,
		    size_t count, fi_addr_t dest, void *context);
ssize_t sl_ep_sendmsg(struct fid_ep *fid, const struct fi_msg *msg,
		      uint64_t flags);
ssize_t sl_ep_senddata(struct fid_ep *fid, const void *buf, size_t len,
		       void *desc, uint64_t data, fi_addr_t dest,
		       void *context);
ssize_t sl_ep_inject(struct fid_ep *fid, const void *buf, size_t len,
		     fi_addr_t dest);
ssize_t sl_ep_injectdata(struct fid_ep *fid, const void *buf, size_t len,
			 uint64_t data, fi_addr_t dest);
ssize_t sl_ep_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc,
		    size_t count, fi_addr_t src, void *context);

/* These two are for FI_THREAD_DOMAIN only. */
ssize_t sl_ep_recv(struct fid_ep *fid, void *buf, size_t len, void *desc,
		   fi_addr_t src, void *context);
ssize_t sl_ep_recvmsg(struct fid_ep *fid, const struct fi_msg *msg,
		      uint64_t flags);

/* These two are for the other levels. */
ssize_t sl_ep_recv_locked(struct fid_ep *fid, void *buf, size_t len, void *desc,
			  fi_addr_t src, void *context);
ssize_t sl_ep_recvmsg_locked(struct fid_ep *fid, const struct fi_msg *msg,
			     uint64_t flags);

/* A kind's version of sl_sq_try(), which runs under the progress lock. */
typedef bool sl_try_send_fn(struct sl_ep *ep, struct sl_send *send,
			    fi_addr_t dest, ssize_t *ret);

/* Makes a struct fi_msg of one buffer, which lasts as long as the block. */
#define SL_MSG(buf, len, desc, dest, context, data)                            \
	(&(struct fi_msg){&(struct iovec){(void *) (buf), len},                \
			  &(void *){desc}, 1, dest, context, data})

SL_INLINE struct sl_send sl_send_of_msg(const struct fi_msg *msg,
					uint64_t flags, uint32_t op_flags)
{
	return (struct sl_send){
		.opcode = flags & FI_REMOTE_CQ_DATA ? IBV_WR_SEND_WITH_IMM
						    : IBV_WR_SEND,
		.iov = msg->msg_iov,
		.desc = msg->desc,
		.count = msg->iov_count,
		.data = msg->data,
		.flags = flags,
		.op_flags = FI_MSG | FI_SEND | op_flags,
		.context = msg->context,
	};
}

SL_INLINE uint64_t sl_ep_send_flags(struct fid_ep *fid)
{
	return sl_ep_of(&fid->fid)->tx_flags & (FI_COMPLETION | FI_INJECT);
}

/* If another thread has the lock, the general call waits for it. */
SL_INLINE bool sl_ep_try_msg(struct fid_ep *fid, const struct fi_msg *msg,
			     uint64_t flags, uint32_t op_flags,
			     sl_try_send_fn *try_send, bool locking,
			     ssize_t *ret)
{
	struct sl_send send = sl_send_of_msg(msg, flags, op_flags);
	struct sl_ep *ep = sl_ep_of(&fid->fid);
	struct sl_mutex *mutex = &ep->domain->progress.mutex;
	bool done;

	send.count = 1;
	if (locking && !sl_mutex_trylock(mutex))
		return false;
	done = try_send(ep, &send, msg->addr, ret);
	if (locking)
		sl_mutex_unlock(mutex);
	return done;
}

SL_INLINE ssize_t sl_ep_send_inline(struct fid_ep *fid, const void *buf,
				    size_t len, void *desc, fi_addr_t dest,
				    void *context, sl_try_send_fn *try_send,
				    bool locking)
{
	ssize_t ret;

	if (sl_ep_try_msg(fid, SL_MSG(buf, len, desc, dest, context, 0),
			  sl_ep_send_flags(fid), 0, try_send, locking, &ret))
		return ret;
	return sl_ep_send(fid, buf, len, desc, dest, context);
}

SL_INLINE ssize_t sl_ep_inject_inline(struct fid_ep *fid, const void *buf,
				      size_t len, fi_addr_t dest,
				      sl_try_send_fn *try_send, bool locking)
{
	ssize_t ret;

	if (sl_ep_try_msg(fid, SL_MSG(buf, len, NULL, dest, NULL, 0), FI_INJECT,
			  SL_OP_NO_ERROR_ENTRY, try_send, locking, &ret))
		return ret;
	return sl_ep_inject(fid, buf, len, dest);
}

SL_INLINE ssize_t sl_ep_sendmsg_inline(struct fid_ep *fid,
				       const struct fi_msg *msg, uint64_t flags,
				       sl_try_send_fn *try_send, bool locking)
{
	ssize_t ret = 0;

	flags |= sl_ep_of(&fid->fid)->tx_forced_flags;
	if (msg->iov_count == 1 && msg->desc &&
	    !(flags & (FI_REMOTE_CQ_DATA | FI_FENCE)) &&
	    sl_ep_try_msg(fid, msg, flags, 0, try_send, locking, &ret))
		return ret;
	return sl_ep_sendmsg(fid, msg, flags);
}

#endif /* SL_DATA_H */
