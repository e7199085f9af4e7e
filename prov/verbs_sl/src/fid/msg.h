/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The nine calls of struct fi_ops_msg, written once. Each kind of endpoint
 * supplies two inline functions, and gets a table in which they are folded:
 *
 *   ssize_t send(struct sl_ep *, struct sl_send *, struct ibv_sge *, fi_addr_t)
 *   ssize_t recv(struct sl_ep *, void *buf, size_t len, void *desc,
 *		  void *context, uint64_t flags)
 *
 * send() has room for its SGEs only if the third argument is not NULL. A third
 * function, which need not be inline, takes receives of several buffers.
 */
#ifndef SL_MSG_H
#define SL_MSG_H

#include "fid/ep.h"

typedef ssize_t sl_send_fn(struct sl_ep *ep, struct sl_send *send,
			   struct ibv_sge *sges, fi_addr_t dest);
typedef ssize_t sl_recv_fn(struct sl_ep *ep, void *buf, size_t len, void *desc,
			   void *context, uint64_t flags);
typedef ssize_t sl_recvv_fn(struct sl_ep *ep, const struct iovec *iov,
			    void **desc, size_t count, void *context,
			    uint64_t flags);

/* A sl_recvv_fn that takes the lock. */
sl_recvv_fn sl_msg_recvv;

SL_INLINE struct sl_send sl_msg_request(const struct iovec *iov, void **desc,
					size_t count, void *context,
					uint64_t flags)
{
	return (struct sl_send){
		.opcode = IBV_WR_SEND,
		.iov = iov,
		.desc = desc,
		.count = count,
		.flags = flags,
		.op_flags = FI_MSG | FI_SEND,
		.context = context,
	};
}

SL_INLINE ssize_t sl_msg_send(sl_send_fn *post, struct fid_ep *fid,
			      const void *buf, size_t len, void *desc,
			      const uint64_t *data, fi_addr_t dest,
			      void *context, bool inject)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);
	struct iovec iov = {(void *) buf, len};
	struct sl_send send = sl_msg_request(
		&iov, &desc, 1, context,
		inject ? FI_INJECT
		       : ep->tx_flags & (FI_COMPLETION | FI_INJECT));
	struct ibv_sge sge;

	if (inject)
		send.op_flags |= SL_OP_INJECT;
	if (data) {
		send.opcode = IBV_WR_SEND_WITH_IMM;
		send.data = *data;
	}
	return post(ep, &send, &sge, dest);
}

SL_INLINE ssize_t sl_msg_sendv(sl_send_fn *post, struct fid_ep *fid,
			       const struct fi_msg *msg, uint64_t flags)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);
	struct sl_send send =
		sl_msg_request(msg->msg_iov, msg->desc, msg->iov_count,
			       msg->context, flags | ep->tx_always);

	if (flags & FI_REMOTE_CQ_DATA) {
		send.opcode = IBV_WR_SEND_WITH_IMM;
		send.data = msg->data;
	}
	return post(ep, &send, NULL, msg->addr);
}

/* The usual fi_sendmsg(): one buffer, and no remote CQ data. */
SL_INLINE ssize_t sl_msg_sendmsg(sl_send_fn *post, struct fid_ep *fid,
				 const struct fi_msg *msg, uint64_t flags)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);
	struct sl_send send =
		sl_msg_request(msg->msg_iov, msg->desc, 1, msg->context,
			       flags | ep->tx_always);
	struct ibv_sge sge;

	return post(ep, &send, &sge, msg->addr);
}

SL_INLINE ssize_t sl_msg_recvmsg(sl_recv_fn *post, sl_recvv_fn *post_many,
				 struct fid_ep *fid, const struct fi_msg *msg,
				 uint64_t flags)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);

	flags |= ep->rx_always;
	if (sl_unlikely(msg->iov_count != 1 || !msg->desc))
		return post_many(ep, msg->msg_iov, msg->desc, msg->iov_count,
				 msg->context, flags);
	return post(ep, msg->msg_iov->iov_base, msg->msg_iov->iov_len,
		    *msg->desc, msg->context, flags);
}

#define SL_MSG_OPS(table, post_send, post_recv, post_recvv)                    \
	static ssize_t table##_recv(struct fid_ep *fid, void *buf, size_t len, \
				    void *desc, fi_addr_t src, void *context)  \
	{                                                                      \
		struct sl_ep *ep = sl_ep_of(&fid->fid);                        \
                                                                               \
		return post_recv(ep, buf, len, desc, context,                  \
				 ep->rx_flags & FI_COMPLETION);                \
	}                                                                      \
	static ssize_t table##_recvv(                                          \
		struct fid_ep *fid, const struct iovec *iov, void **desc,      \
		size_t count, fi_addr_t src, void *context)                    \
	{                                                                      \
		struct sl_ep *ep = sl_ep_of(&fid->fid);                        \
                                                                               \
		return post_recvv(ep, iov, desc, count, context,               \
				  ep->rx_flags);                               \
	}                                                                      \
	static ssize_t table##_recvmsg(                                        \
		struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)  \
	{                                                                      \
		return sl_msg_recvmsg(post_recv, post_recvv, fid, msg, flags); \
	}                                                                      \
	static ssize_t table##_send(struct fid_ep *fid, const void *buf,       \
				    size_t len, void *desc, fi_addr_t dest,    \
				    void *context)                             \
	{                                                                      \
		return sl_msg_send(post_send, fid, buf, len, desc, NULL, dest, \
				   context, false);                            \
	}                                                                      \
	static ssize_t table##_senddata(struct fid_ep *fid, const void *buf,   \
					size_t len, void *desc, uint64_t data, \
					fi_addr_t dest, void *context)         \
	{                                                                      \
		return sl_msg_send(post_send, fid, buf, len, desc, &data,      \
				   dest, context, false);                      \
	}                                                                      \
	static ssize_t table##_inject(struct fid_ep *fid, const void *buf,     \
				      size_t len, fi_addr_t dest)              \
	{                                                                      \
		return sl_msg_send(post_send, fid, buf, len, NULL, NULL, dest, \
				   NULL, true);                                \
	}                                                                      \
	static ssize_t table##_injectdata(struct fid_ep *fid, const void *buf, \
					  size_t len, uint64_t data,           \
					  fi_addr_t dest)                      \
	{                                                                      \
		return sl_msg_send(post_send, fid, buf, len, NULL, &data,      \
				   dest, NULL, true);                          \
	}                                                                      \
	static __attribute__((noinline)) ssize_t table##_sendany(              \
		struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)  \
	{                                                                      \
		return sl_msg_sendv(post_send, fid, msg, flags);               \
	}                                                                      \
	static ssize_t table##_sendmsg(                                        \
		struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)  \
	{                                                                      \
		if (sl_unlikely(msg->iov_count != 1 ||                         \
				(flags & FI_REMOTE_CQ_DATA)))                  \
			return table##_sendany(fid, msg, flags);               \
		return sl_msg_sendmsg(post_send, fid, msg, flags);             \
	}                                                                      \
	static ssize_t table##_sendv(                                          \
		struct fid_ep *fid, const struct iovec *iov, void **desc,      \
		size_t count, fi_addr_t dest, void *context)                   \
	{                                                                      \
		struct fi_msg msg = {iov, desc, count, dest, context, 0};      \
                                                                               \
		return table##_sendmsg(fid, &msg,                              \
				       sl_ep_of(&fid->fid)->tx_flags);         \
	}                                                                      \
	struct fi_ops_msg table = {                                            \
		.size = sizeof(struct fi_ops_msg),                             \
		.recv = table##_recv,                                          \
		.recvv = table##_recvv,                                        \
		.recvmsg = table##_recvmsg,                                    \
		.send = table##_send,                                          \
		.sendv = table##_sendv,                                        \
		.sendmsg = table##_sendmsg,                                    \
		.inject = table##_inject,                                      \
		.senddata = table##_senddata,                                  \
		.injectdata = table##_injectdata,                              \
	}

/* The two that a connected endpoint uses, under the engine's lock. */
SL_INLINE ssize_t sl_msg_post_send(struct sl_ep *ep, struct sl_send *send,
				   struct ibv_sge *sges, fi_addr_t dest)
{
	return sges ? sl_sq_post(&ep->qp.sq, send, sges)
		    : sl_sq_post_any(&ep->qp.sq, send);
}

SL_INLINE ssize_t sl_msg_post_recv(struct sl_ep *ep, void *buf, size_t len,
				   void *desc, void *context, uint64_t flags)
{
	return sl_rq_post(&ep->qp.rq, buf, len, desc, context, flags);
}

/* The same, where the engine has a lock. */
SL_INLINE ssize_t sl_msg_send_locked(sl_send_fn *post, struct sl_ep *ep,
				     struct sl_send *send, struct ibv_sge *sges,
				     fi_addr_t dest)
{
	pthread_mutex_t *mutex = &ep->domain->engine.mutex;
	ssize_t ret;

	pthread_mutex_lock(mutex);
	ret = post(ep, send, sges, dest);
	pthread_mutex_unlock(mutex);
	return ret;
}

SL_INLINE ssize_t sl_msg_recv_locked(struct sl_ep *ep, void *buf, size_t len,
				     void *desc, void *context, uint64_t flags)
{
	pthread_mutex_t *mutex = &ep->domain->engine.mutex;
	ssize_t ret;

	pthread_mutex_lock(mutex);
	ret = sl_msg_post_recv(ep, buf, len, desc, context, flags);
	pthread_mutex_unlock(mutex);
	return ret;
}

#endif /* SL_MSG_H */
