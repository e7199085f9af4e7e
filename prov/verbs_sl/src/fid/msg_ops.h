/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The nine calls of struct fi_ops_msg, written once.
 *
 * SL_MSG_OPS makes a table that takes no lock. Its @aim fills in where a send
 * goes, and returns 0 or an error. With @quickly it may instead return
 * anything else, to be called again without.
 *
 * SL_MSG_WRAPPERS makes a table that calls the endpoint's @inner table between
 * two functions, which is how the lock is taken. It leaves fi_recv() to its
 * user.
 */
#ifndef SL_MSG_H
#define SL_MSG_H

#include "fid/ep.h"

typedef int sl_aim_fn(struct sl_ep *ep, struct sl_send *send, fi_addr_t dest,
		      bool quickly);

/* Every kind of endpoint receives alike. */
ssize_t sl_msg_recv(struct fid_ep *fid, void *buf, size_t len, void *desc,
		    fi_addr_t src, void *context);
ssize_t sl_msg_recvv(struct fid_ep *fid, const struct iovec *iov, void **desc,
		     size_t count, fi_addr_t src, void *context);
ssize_t sl_msg_recvmsg(struct fid_ep *fid, const struct fi_msg *msg,
		       uint64_t flags);

SL_INLINE struct sl_send sl_msg_request(const struct fi_msg *msg,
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

SL_INLINE ssize_t sl_msg_post(sl_aim_fn *aim, struct fid_ep *fid,
			      const struct fi_msg *msg, uint64_t flags,
			      uint32_t op_flags)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);
	struct sl_send send = sl_msg_request(msg, flags, op_flags);
	int ret = aim(ep, &send, msg->addr, false);

	return ret ? sl_progress_refuse(&ep->domain->progress, ret)
		   : sl_sq_post(&ep->qp.sq, &send);
}

/* As sl_sq_try(). */
SL_INLINE bool sl_msg_try(sl_aim_fn *aim, struct fid_ep *fid,
			  const struct fi_msg *msg, uint64_t flags,
			  uint32_t op_flags, ssize_t *ret)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);
	struct sl_send send = sl_msg_request(msg, flags, op_flags);

	send.count = 1;
	return !aim(ep, &send, msg->addr, true) &&
	       sl_sq_try(&ep->qp.sq, &send, ret);
}

SL_INLINE uint64_t sl_msg_flags(struct fid_ep *fid)
{
	return sl_ep_of(&fid->fid)->tx_flags & (FI_COMPLETION | FI_INJECT);
}

/* A struct fi_msg of one buffer, which lasts as long as the block. */
#define SL_MSG(buf, len, desc, dest, context, data)                            \
	(&(struct fi_msg){&(struct iovec){(void *) (buf), len},                \
			  &(void *){desc}, 1, dest, context, data})

#define SL_MSG_TABLE(table, receiver)                                          \
	struct fi_ops_msg table = {                                            \
		.size = sizeof(struct fi_ops_msg),                             \
		.recv = receiver##_recv,                                       \
		.recvv = receiver##_recvv,                                     \
		.recvmsg = receiver##_recvmsg,                                 \
		.send = table##_send,                                          \
		.sendv = table##_sendv,                                        \
		.sendmsg = table##_sendmsg,                                    \
		.inject = table##_inject,                                      \
		.senddata = table##_senddata,                                  \
		.injectdata = table##_injectdata,                              \
	}

/* A _slowly function has its caller's arguments, so that the call is a jump. */
#define SL_MSG_OPS(table, aim)                                                 \
	static SL_NOINLINE ssize_t table##_send_slowly(                        \
		struct fid_ep *fid, const void *buf, size_t len, void *desc,   \
		fi_addr_t dest, void *context)                                 \
	{                                                                      \
		return sl_msg_post(aim, fid,                                   \
				   SL_MSG(buf, len, desc, dest, context, 0),   \
				   sl_msg_flags(fid), 0);                      \
	}                                                                      \
	static ssize_t table##_send(struct fid_ep *fid, const void *buf,       \
				    size_t len, void *desc, fi_addr_t dest,    \
				    void *context)                             \
	{                                                                      \
		ssize_t ret;                                                   \
                                                                               \
		if (sl_msg_try(aim, fid,                                       \
			       SL_MSG(buf, len, desc, dest, context, 0),       \
			       sl_msg_flags(fid), 0, &ret))                    \
			return ret;                                            \
		return table##_send_slowly(fid, buf, len, desc, dest,          \
					   context);                           \
	}                                                                      \
	static ssize_t table##_senddata(struct fid_ep *fid, const void *buf,   \
					size_t len, void *desc, uint64_t data, \
					fi_addr_t dest, void *context)         \
	{                                                                      \
		return sl_msg_post(                                            \
			aim, fid, SL_MSG(buf, len, desc, dest, context, data), \
			sl_msg_flags(fid) | FI_REMOTE_CQ_DATA, 0);             \
	}                                                                      \
	static SL_NOINLINE ssize_t table##_inject_slowly(                      \
		struct fid_ep *fid, const void *buf, size_t len,               \
		fi_addr_t dest)                                                \
	{                                                                      \
		return sl_msg_post(aim, fid,                                   \
				   SL_MSG(buf, len, NULL, dest, NULL, 0),      \
				   FI_INJECT, SL_OP_NO_ERROR_ENTRY);           \
	}                                                                      \
	static ssize_t table##_inject(struct fid_ep *fid, const void *buf,     \
				      size_t len, fi_addr_t dest)              \
	{                                                                      \
		ssize_t ret;                                                   \
                                                                               \
		if (sl_msg_try(aim, fid,                                       \
			       SL_MSG(buf, len, NULL, dest, NULL, 0),          \
			       FI_INJECT, SL_OP_NO_ERROR_ENTRY, &ret))         \
			return ret;                                            \
		return table##_inject_slowly(fid, buf, len, dest);             \
	}                                                                      \
	static ssize_t table##_injectdata(struct fid_ep *fid, const void *buf, \
					  size_t len, uint64_t data,           \
					  fi_addr_t dest)                      \
	{                                                                      \
		return sl_msg_post(                                            \
			aim, fid, SL_MSG(buf, len, NULL, dest, NULL, data),    \
			FI_INJECT | FI_REMOTE_CQ_DATA, SL_OP_NO_ERROR_ENTRY);  \
	}                                                                      \
	static SL_NOINLINE ssize_t table##_sendmsg_slowly(                     \
		struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)  \
	{                                                                      \
		return sl_msg_post(aim, fid, msg, flags, 0);                   \
	}                                                                      \
	static ssize_t table##_sendmsg(                                        \
		struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)  \
	{                                                                      \
		ssize_t ret;                                                   \
                                                                               \
		flags |= sl_ep_of(&fid->fid)->tx_always;                       \
		if (msg->iov_count == 1 && msg->desc &&                        \
		    !(flags & (FI_REMOTE_CQ_DATA | FI_FENCE)) &&               \
		    sl_msg_try(aim, fid, msg, flags, 0, &ret))                 \
			return ret;                                            \
		return table##_sendmsg_slowly(fid, msg, flags);                \
	}                                                                      \
	static ssize_t table##_sendv(                                          \
		struct fid_ep *fid, const struct iovec *iov, void **desc,      \
		size_t count, fi_addr_t dest, void *context)                   \
	{                                                                      \
		struct fi_msg msg = {iov, desc, count, dest, context, 0};      \
                                                                               \
		return table##_sendmsg(fid, &msg, sl_msg_flags(fid));          \
	}                                                                      \
	SL_MSG_TABLE(table, sl_msg)

/* @leave runs even if @enter refuses the call, and gets its result. */
#define SL_MSG_WRAPPER(name, enter, leave, flags, call, ...)                   \
	static ssize_t name(struct fid_ep *fid, __VA_ARGS__)                   \
	{                                                                      \
		struct sl_ep *ep = sl_ep_of(&fid->fid);                        \
		ssize_t ret = enter(ep, flags);                                \
                                                                               \
		return leave(ep, flags, ret ? ret : ep->inner->call);          \
	}

/* clang-format off */
#define SL_MSG_WRAPPERS(table, enter, leave, enter_recv, leave_recv)	\
	SL_MSG_WRAPPER(table##_recvv, enter_recv, leave_recv, 0,	\
		recvv(fid, iov, desc, count, src, context),		\
		const struct iovec *iov, void **desc, size_t count,	\
		fi_addr_t src, void *context)				\
	SL_MSG_WRAPPER(table##_recvmsg, enter_recv, leave_recv, flags,	\
		recvmsg(fid, msg, flags),				\
		const struct fi_msg *msg, uint64_t flags)		\
	SL_MSG_WRAPPER(table##_send, enter, leave, 0,			\
		send(fid, buf, len, desc, dest, context),		\
		const void *buf, size_t len, void *desc,		\
		fi_addr_t dest, void *context)				\
	SL_MSG_WRAPPER(table##_sendv, enter, leave, 0,			\
		sendv(fid, iov, desc, count, dest, context),		\
		const struct iovec *iov, void **desc, size_t count,	\
		fi_addr_t dest, void *context)				\
	SL_MSG_WRAPPER(table##_sendmsg, enter, leave, flags,		\
		sendmsg(fid, msg, flags),				\
		const struct fi_msg *msg, uint64_t flags)		\
	SL_MSG_WRAPPER(table##_inject, enter, leave, 0,			\
		inject(fid, buf, len, dest),				\
		const void *buf, size_t len, fi_addr_t dest)		\
	SL_MSG_WRAPPER(table##_senddata, enter, leave, 0,		\
		senddata(fid, buf, len, desc, data, dest, context),	\
		const void *buf, size_t len, void *desc, uint64_t data,	\
		fi_addr_t dest, void *context)				\
	SL_MSG_WRAPPER(table##_injectdata, enter, leave, 0,		\
		injectdata(fid, buf, len, data, dest),			\
		const void *buf, size_t len, uint64_t data,		\
		fi_addr_t dest)						\
	SL_MSG_TABLE(table, table)
/* clang-format on */

#endif /* SL_MSG_H */
