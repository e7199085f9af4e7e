/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends on a datagram endpoint. */
#include "dgram/ep.h"
#include "fid/cq.h"
#include "fid/data.h"

SL_INLINE struct sl_av *dgram_av(struct sl_ep *ep)
{
	return container_of(ep, struct sl_dgram, ep)->av;
}

SL_INLINE void send_set_peer(struct sl_send *send, const struct sl_peer *peer)
{
	send->ah = peer->ah;
	send->qpn = peer->name.qpn;
	send->qkey = SL_VERBS_QKEY;
}

static SL_COLD int dgram_refresh_path(struct sl_ep *ep, struct sl_peer *peer)
{
	struct sl_cq *cq = ep->qp.sq.queue.cq;
	int ret = sl_av_refresh(dgram_av(ep), peer);

	/* No completion will come to wake a program that now waits for one. */
	if (ret == -FI_EAGAIN && cq)
		fi_cq_signal(&container_of(cq, struct sl_cq_fid, cq)->fid);
	return ret;
}

static int dgram_resolve_dest(struct sl_ep *ep, struct sl_send *send,
			      fi_addr_t dest)
{
	struct sl_av *av = dgram_av(ep);
	struct sl_peer *peer;
	size_t len = 0;
	int ret;

	if (!av)
		return -FI_ENOAV;
	peer = sl_av_find(av, dest);
	if (!peer)
		return -FI_ENOENT;
	ret = peer->epoch == sl_av_epoch(av) ? 0 : dgram_refresh_path(ep, peer);
	if (ret)
		return ret;
	for (size_t i = 0; i < send->count; i++)
		len += send->iov[i].iov_len;
	/* A switch would drop a longer datagram silently. */
	if (len > peer->mtu) {
		SL_WARN(FI_LOG_EP_DATA,
			"%zu bytes exceed the path's MTU of %u\n", len,
			peer->mtu);
		return -FI_EMSGSIZE;
	}
	send_set_peer(send, peer);
	return 0;
}

ssize_t sl_dgram_post(struct sl_ep *ep, struct sl_send *send, fi_addr_t dest)
{
	int ret = dgram_resolve_dest(ep, send, dest);

	return ret ? sl_progress_refuse(&ep->domain->progress, ret)
		   : sl_sq_post(&ep->qp.sq, send);
}

SL_INLINE bool dgram_try_send(struct sl_ep *ep, struct sl_send *send,
			      fi_addr_t dest, ssize_t *ret)
{
	struct sl_av *av = dgram_av(ep);
	const struct sl_peer *peer = av ? sl_av_find(av, dest) : NULL;

	if (sl_unlikely(!peer || peer->epoch != sl_av_epoch(av) ||
			send->iov->iov_len > peer->mtu))
		return false;
	send_set_peer(send, peer);
	return sl_sq_try(&ep->qp.sq, send, ret);
}

static ssize_t dgram_send(struct fid_ep *fid, const void *buf, size_t len,
			  void *desc, fi_addr_t dest, void *context)
{
	return sl_ep_send_inline(fid, buf, len, desc, dest, context,
				 dgram_try_send, false);
}

static ssize_t dgram_inject(struct fid_ep *fid, const void *buf, size_t len,
			    fi_addr_t dest)
{
	return sl_ep_inject_inline(fid, buf, len, dest, dgram_try_send, false);
}

static ssize_t dgram_sendmsg(struct fid_ep *fid, const struct fi_msg *msg,
			     uint64_t flags)
{
	return sl_ep_sendmsg_inline(fid, msg, flags, dgram_try_send, false);
}

struct fi_ops_msg sl_dgram_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = sl_ep_recv,
	.recvv = sl_ep_recvv,
	.recvmsg = sl_ep_recvmsg,
	.send = dgram_send,
	.sendv = sl_ep_sendv,
	.sendmsg = dgram_sendmsg,
	.inject = dgram_inject,
	.senddata = sl_ep_senddata,
	.injectdata = sl_ep_injectdata,
};

static ssize_t dgram_send_locked(struct fid_ep *fid, const void *buf,
				 size_t len, void *desc, fi_addr_t dest,
				 void *context)
{
	return sl_ep_send_inline(fid, buf, len, desc, dest, context,
				 dgram_try_send, true);
}

static ssize_t dgram_inject_locked(struct fid_ep *fid, const void *buf,
				   size_t len, fi_addr_t dest)
{
	return sl_ep_inject_inline(fid, buf, len, dest, dgram_try_send, true);
}

static ssize_t dgram_sendmsg_locked(struct fid_ep *fid,
				    const struct fi_msg *msg, uint64_t flags)
{
	return sl_ep_sendmsg_inline(fid, msg, flags, dgram_try_send, true);
}

struct fi_ops_msg sl_dgram_ops_locked = {
	.size = sizeof(struct fi_ops_msg),
	.recv = sl_ep_recv_locked,
	.recvv = sl_ep_recvv,
	.recvmsg = sl_ep_recvmsg_locked,
	.send = dgram_send_locked,
	.sendv = sl_ep_sendv,
	.sendmsg = dgram_sendmsg_locked,
	.inject = dgram_inject_locked,
	.senddata = sl_ep_senddata,
	.injectdata = sl_ep_injectdata,
};
