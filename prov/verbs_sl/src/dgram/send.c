/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends on a datagram endpoint. */
#include "fid/cq.h"
#include "dgram/ep.h"
#include "fid/msg_ops.h"

/* A switch would drop it without a word. */
static SL_COLD int refuse_size(const struct sl_peer *peer, size_t len)
{
	SL_WARN(FI_LOG_EP_DATA, "%zu bytes exceed the path's MTU of %u\n", len,
		peer->mtu);
	return -FI_EMSGSIZE;
}

static SL_COLD int refresh(struct sl_ep *ep, struct sl_av *av,
			   struct sl_peer *peer)
{
	struct sl_cq *cq = ep->qp.sq.queue.cq;
	int ret = sl_av_refresh(av, peer);

	if (ret != -FI_EAGAIN)
		return ret;
	/* No completion will come to wake a program that now waits for one. */
	if (cq)
		fi_cq_signal(&container_of(cq, struct sl_cq_fid, cq)->fid);
	return ret;
}

SL_INLINE int aim(struct sl_ep *ep, struct sl_send *send, fi_addr_t dest,
		  bool quickly)
{
	struct sl_av *av = container_of(ep, struct sl_dgram, ep)->av;
	struct sl_peer *peer;
	size_t len = 0;
	int ret;

	if (sl_unlikely(!av))
		return -FI_ENOAV;
	peer = sl_av_find(av, dest);
	if (sl_unlikely(!peer))
		return -FI_ENOENT;
	if (sl_unlikely(peer->epoch != sl_av_epoch(av))) {
		ret = quickly ? -FI_EAGAIN : refresh(ep, av, peer);
		if (ret)
			return ret;
	}
	for (size_t i = 0; i < send->count; i++)
		len += send->iov[i].iov_len;
	if (sl_unlikely(len > peer->mtu))
		return quickly ? -FI_EMSGSIZE : refuse_size(peer, len);

	send->ah = peer->ah;
	send->qpn = peer->name.qpn;
	return 0;
}

SL_MSG_OPS(sl_dgram_ops, aim);
