/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * rxm's sends and receives. Sends take credits, and receives are posted in
 * chains.
 *
 * rxm cleans up after an operation that is cancelled in the CQ, but often not
 * after one that is refused. So where a refusal would lose a buffer or a
 * message, the operation is accepted and then cancelled.
 */
#include <string.h>

#include "fid/data.h"
#include "fid/nosys.h"
#include "msg/srx.h"
#include "queue/cq.h"
#include "rxm/ep.h"

#define RECV_FLAGS (FI_MSG | FI_RECV)

/* Each of rxm's packets starts with this. */
struct packet_start {
	uint8_t version, type;
	uint16_t segment_size;
	uint32_t segment_number;
};

enum packet_type {
	PACKET_SEGMENT = 1,
	PACKET_READ_DONE = 3,
	PACKET_ATOMIC_REPLY = 5,
	PACKET_WRITE_BUFFERS = 7,
	PACKET_WRITE_DONE = 8,
};

static struct sl_rxm_ep *rxm_ep_of_base(struct sl_ep *ep)
{
	return container_of(ep, struct sl_rxm_ep, msg.ep);
}

static bool send_is_packet(const struct sl_send *send)
{
	return send->op_flags & FI_MSG;
}

/* Returns whether the packet belongs to an operation that has begun already. */
static bool packet_continues_message(const struct sl_send *send)
{
	struct packet_start start;

	if (!send->count || send->iov->iov_len < sizeof(start))
		return false;
	memcpy(&start, send->iov->iov_base, sizeof(start));
	if (start.type == PACKET_SEGMENT)
		return start.segment_number;
	return start.type == PACKET_READ_DONE ||
	       start.type == PACKET_ATOMIC_REPLY ||
	       start.type == PACKET_WRITE_BUFFERS ||
	       start.type == PACKET_WRITE_DONE;
}

/*
 * rxm is about to see FI_SHUTDOWN and connect again, so a new message can wait
 * for that. The rest of a message that has begun cannot move to the new
 * connection. Nor can RMA wait, since it may be such a rest.
 */
static SL_COLD ssize_t rxm_post_after_failure(struct sl_rxm_ep *ep,
					      const struct sl_send *send)
{
	if ((send->op_flags & SL_OP_NO_ERROR_ENTRY) ||
	    (send_is_packet(send) && !packet_continues_message(send)))
		return sl_progress_refuse(&ep->msg.ep.domain->progress,
					  -FI_EAGAIN);
	if (ep->zombie_cq)
		return sl_cq_add_canceled(ep->zombie_cq, send->context,
					  send->op_flags);
	return sl_sq_post_canceled(&ep->msg.ep.qp.sq, send);
}

static ssize_t rxm_post(struct sl_rxm_ep *ep, struct sl_send *send)
{
	bool takes_credit = send_is_packet(send) ||
			    send->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	struct sl_qp *qp = &ep->msg.ep.qp;
	ssize_t ret;

	if (sl_qp_is_halted(qp))
		return rxm_post_after_failure(ep, send);
	if (takes_credit && !sl_credits_allow(&ep->credits, send->flags)) {
		sl_credits_start_waiting(ep);
		return sl_progress_refuse(qp->sq.queue.progress, -FI_EAGAIN);
	}
	/* rxm passes FI_MORE on, but its next call may be for another peer. */
	send->flags &= ~FI_MORE;
	ret = sl_sq_post(&qp->sq, send);
	if (ret == -FI_ENOTCONN)
		return rxm_post_after_failure(ep, send);
	ep->credits.left -= takes_credit && !ret;
	return ret;
}

ssize_t sl_rxm_ep_post(struct sl_ep *base, struct sl_send *send, fi_addr_t dest)
{
	struct sl_rxm_ep *ep = rxm_ep_of_base(base);
	ssize_t ret = rxm_post(ep, send);

	/* rxm may have had no memory when the peer's credits fell due. */
	if (ret && send_is_packet(send) && !(send->flags & SL_CREDIT_FLAGS))
		sl_credits_grant(ep);
	return ret;
}

SL_INLINE bool rxm_try_send(struct sl_ep *base, struct sl_send *send,
			    fi_addr_t dest, ssize_t *ret)
{
	struct sl_credits *credits = &rxm_ep_of_base(base)->credits;

	send->flags &= ~FI_MORE;
	if (!sl_credits_allow(credits, 0) ||
	    !sl_sq_try(&base->qp.sq, send, ret))
		return false;
	credits->left -= !*ret;
	return true;
}

SL_INLINE bool rxm_locks(struct fid_ep *fid)
{
	return sl_ep_of(&fid->fid)->domain->progress.locking;
}

static ssize_t rxm_send(struct fid_ep *fid, const void *buf, size_t len,
			void *desc, fi_addr_t dest, void *context)
{
	return sl_ep_send_inline(fid, buf, len, desc, dest, context,
				 rxm_try_send, rxm_locks(fid));
}

static ssize_t rxm_inject(struct fid_ep *fid, const void *buf, size_t len,
			  fi_addr_t dest)
{
	return sl_ep_inject_inline(fid, buf, len, dest, rxm_try_send,
				   rxm_locks(fid));
}

static ssize_t rxm_sendmsg(struct fid_ep *fid, const struct fi_msg *msg,
			   uint64_t flags)
{
	return sl_ep_sendmsg_inline(fid, msg, flags, rxm_try_send,
				    rxm_locks(fid));
}

/*
 * When a large message arrives before its receive, rxm replaces its buffer
 * twice. verbs refuses the surplus once its queue is full. Here the backlog
 * would keep every one, so a receive beyond rxm's own size is cancelled.
 */
SL_INLINE bool rxm_receive_is_surplus(struct sl_rq *rq, size_t size)
{
	return sl_unlikely(sl_queue_is_open(&rq->queue) &&
			   (size_t) sl_rq_in_device(rq) + rq->queue.held >=
				   size);
}

static ssize_t rxm_recv(struct fid_ep *fid, void *buf, size_t len, void *desc,
			fi_addr_t src, void *context)
{
	struct sl_rxm_ep *ep = sl_rxm_ep_of(&fid->fid);
	struct sl_progress *progress = &ep->msg.ep.domain->progress;
	struct sl_rq *rq = &ep->msg.ep.qp.rq;
	ssize_t ret;

	sl_progress_lock(progress);
	if (rxm_receive_is_surplus(rq, ep->rx_size)) {
		ret = sl_cq_add_canceled(rq->queue.cq, context, RECV_FLAGS);
	} else {
		ret = sl_rq_repost(rq, buf, len, desc, context, RECV_FLAGS);
		if (!ret && sl_credits_owe_one(&ep->credits))
			sl_credits_grant(ep);
	}
	sl_progress_unlock(progress);
	return ret;
}

static ssize_t rxm_zombie_recv(struct fid_ep *fid, void *buf, size_t len,
			       void *desc, fi_addr_t src, void *context)
{
	struct sl_cq *cq = sl_rxm_ep_of(&fid->fid)->zombie_cq;
	int ret;

	sl_progress_lock(cq->progress);
	ret = sl_cq_add_canceled(cq, context, RECV_FLAGS);
	sl_progress_unlock(cq->progress);
	return ret;
}

struct fi_ops_msg sl_rxm_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = rxm_recv,
	.recvv = sl_no_vector,
	.recvmsg = sl_no_msg,
	.send = rxm_send,
	.sendv = sl_ep_sendv,
	.sendmsg = rxm_sendmsg,
	.inject = rxm_inject,
	.senddata = sl_ep_senddata,
	.injectdata = sl_ep_injectdata,
};

struct fi_ops_msg sl_rxm_zombie_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = rxm_zombie_recv,
	.recvv = sl_no_vector,
	.recvmsg = sl_no_msg,
	.send = sl_ep_send,
	.sendv = sl_ep_sendv,
	.sendmsg = sl_ep_sendmsg,
	.inject = sl_ep_inject,
	.senddata = sl_ep_senddata,
	.injectdata = sl_ep_injectdata,
};

/* All users complete in rxm's one CQ. Without users, nothing is surplus. */
static ssize_t rxm_srx_recv(struct fid_ep *fid, void *buf, size_t len,
			    void *desc, fi_addr_t src, void *context)
{
	struct sl_srx *srx = sl_srx_of(&fid->fid);
	struct sl_srq *srq = &srx->srq;
	ssize_t ret;

	sl_progress_lock(&srx->domain->progress);
	if (rxm_receive_is_surplus(&srq->rq, srx->size) && srq->users)
		ret = sl_cq_add_canceled(srq->users->rq.queue.cq, context,
					 RECV_FLAGS);
	else
		ret = sl_rq_repost(&srq->rq, buf, len, desc, context,
				   RECV_FLAGS);
	sl_progress_unlock(&srx->domain->progress);
	return ret;
}

static struct fi_ops_msg rxm_srx_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = rxm_srx_recv,
	.recvv = sl_no_vector,
	.recvmsg = sl_no_msg,
	.send = sl_no_send,
	.sendv = sl_no_vector,
	.sendmsg = sl_no_msg,
	.inject = sl_no_inject,
	.senddata = sl_no_senddata,
	.injectdata = sl_no_injectdata,
};

int sl_rxm_srx_open(struct fid_domain *domain, struct fi_rx_attr *attr,
		    struct fid_ep **fid, void *context)
{
	int ret = sl_srx_open(domain, attr, fid, context);

	if (!ret)
		(*fid)->msg = &rxm_srx_msg_ops;
	return ret;
}
