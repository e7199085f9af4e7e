/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends on a connected endpoint. */
#include "fid/data.h"
#include "msg/ep.h"

ssize_t sl_msg_ep_post(struct sl_ep *ep, struct sl_send *send, fi_addr_t dest)
{
	return sl_sq_post(&ep->qp.sq, send);
}

SL_INLINE bool msg_try_send(struct sl_ep *ep, struct sl_send *send,
			    fi_addr_t dest, ssize_t *ret)
{
	return sl_sq_try(&ep->qp.sq, send, ret);
}

static ssize_t msg_send(struct fid_ep *fid, const void *buf, size_t len,
			void *desc, fi_addr_t dest, void *context)
{
	return sl_ep_send_inline(fid, buf, len, desc, dest, context,
				 msg_try_send, false);
}

static ssize_t msg_inject(struct fid_ep *fid, const void *buf, size_t len,
			  fi_addr_t dest)
{
	return sl_ep_inject_inline(fid, buf, len, dest, msg_try_send, false);
}

static ssize_t msg_sendmsg(struct fid_ep *fid, const struct fi_msg *msg,
			   uint64_t flags)
{
	return sl_ep_sendmsg_inline(fid, msg, flags, msg_try_send, false);
}

struct fi_ops_msg sl_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = sl_ep_recv,
	.recvv = sl_ep_recvv,
	.recvmsg = sl_ep_recvmsg,
	.send = msg_send,
	.sendv = sl_ep_sendv,
	.sendmsg = msg_sendmsg,
	.inject = msg_inject,
	.senddata = sl_ep_senddata,
	.injectdata = sl_ep_injectdata,
};

static ssize_t msg_send_locked(struct fid_ep *fid, const void *buf, size_t len,
			       void *desc, fi_addr_t dest, void *context)
{
	return sl_ep_send_inline(fid, buf, len, desc, dest, context,
				 msg_try_send, true);
}

static ssize_t msg_inject_locked(struct fid_ep *fid, const void *buf,
				 size_t len, fi_addr_t dest)
{
	return sl_ep_inject_inline(fid, buf, len, dest, msg_try_send, true);
}

static ssize_t msg_sendmsg_locked(struct fid_ep *fid, const struct fi_msg *msg,
				  uint64_t flags)
{
	return sl_ep_sendmsg_inline(fid, msg, flags, msg_try_send, true);
}

struct fi_ops_msg sl_msg_ops_locked = {
	.size = sizeof(struct fi_ops_msg),
	.recv = sl_ep_recv_locked,
	.recvv = sl_ep_recvv,
	.recvmsg = sl_ep_recvmsg_locked,
	.send = msg_send_locked,
	.sendv = sl_ep_sendv,
	.sendmsg = msg_sendmsg_locked,
	.inject = msg_inject_locked,
	.senddata = sl_ep_senddata,
	.injectdata = sl_ep_injectdata,
};
