/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "queue/cq.h"
#include "queue/qp.h"

/* This many sends without completions are signalled once, to free slots. */
#define SIGNAL_EVERY 64

static void sq_end_unposted(struct sl_sq *sq)
{
	while (sq->unposted.head) {
		struct sl_op *op = sl_op_shift(&sq->unposted);

		sl_qp_abort(op, op->status);
	}
}

/* An owner's last send may have succeeded unsignalled, and so never flush. */
static bool sq_needs_marker(const struct sl_sq *sq)
{
	const struct ibv_qp *ibv = sq->queue.qp->ibv;
	const struct sl_op *last = sl_queue_last_posted(&sq->queue);

	return ibv && ibv->qp_type == IBV_QPT_RC &&
	       (last->flags & SL_OP_INTERNAL) &&
	       sl_op_is_unconfirmed_send(last) &&
	       !(last->flags & SL_OP_ENDS_CHAIN);
}

static void sq_run(struct sl_queue *queue)
{
	struct sl_sq *sq = container_of(queue, struct sl_sq, queue);

	sl_sq_flush(sq);
	if (!sq->unposted.head)
		return;
	if (sl_queue_is_settled(queue))
		sq_end_unposted(sq);
	else if (sq_needs_marker(sq))
		sl_sq_post_marker(sq, &sq->single.wr);
}

void sl_sq_init(struct sl_sq *sq, struct sl_progress *progress,
		const struct sl_sq_attr *attr)
{
	sl_queue_init(&sq->queue, progress, attr->depth, sq_run);
	sq->inject_size = attr->inject_size;
	sq->iov_limit = MIN(MAX(attr->iov_limit, 1), SL_IOV_MAX);
	sq->max_size = attr->max_size;
	if (!sq->max_size || sq->max_size > UINT32_MAX)
		sq->max_size = UINT32_MAX;
	/* A full queue must hold a signalled send, or it would stay full. */
	sq->signal_every = MIN(SIGNAL_EVERY, (sq->queue.depth + 1) / 2);
	sl_op_list_init(&sq->unposted);
	sl_request_init(&sq->single);
}

static SL_COLD int sq_refuse_buffers(struct sl_sq *sq, size_t len,
				     uint64_t flags)
{
	size_t limit = flags & FI_INJECT ? sq->inject_size : sq->max_size;

	if (len > limit) {
		SL_WARN(FI_LOG_EP_DATA, "%zu bytes exceed the %s of %zu\n", len,
			flags & FI_INJECT ? "inject_size" : "max_msg_size",
			limit);
		return -FI_EMSGSIZE;
	}
	SL_WARN(FI_LOG_EP_DATA, "a buffer of %zu bytes has no descriptor\n",
		len);
	return -FI_EINVAL;
}

static bool send_is_atomic(const struct sl_send *send)
{
	return send->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       send->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

/* Also decides whether the data goes into the request itself. */
static int sq_check_buffers(struct sl_sq *sq, const struct sl_send *send,
			    bool *is_inline)
{
	bool fetches = send->opcode == IBV_WR_RDMA_READ || send_is_atomic(send);
	bool registered = true;
	size_t len = 0;

	if (send->count > sq->iov_limit) {
		SL_WARN(FI_LOG_EP_DATA,
			"%zu buffers exceed the iov_limit of %zu\n",
			send->count, sq->iov_limit);
		return -FI_EINVAL;
	}
	for (size_t i = 0; i < send->count; i++) {
		if (__builtin_add_overflow(len, send->iov[i].iov_len, &len))
			return -FI_EMSGSIZE;
	}
	*is_inline = !fetches && len <= sq->inject_size;
	if (*is_inline)
		return 0;

	for (size_t i = 0; i < send->count; i++) {
		if (send->iov[i].iov_len && !(send->desc && send->desc[i]))
			registered = false;
	}
	if (!registered || len > sq->max_size ||
	    (!fetches && (send->flags & FI_INJECT)))
		return sq_refuse_buffers(sq, len, fetches ? 0 : send->flags);
	return 0;
}

/*
 * Fills in the spare operation and an unsignalled request for it. It writes
 * only the fields that the opcode uses, as a whole request has 128 bytes.
 */
SL_INLINE void sq_fill_wr(struct sl_sq *sq, struct ibv_send_wr *wr,
			  struct ibv_sge *sge, const struct sl_send *send,
			  bool is_inline)
{
	struct sl_op *op = sl_queue_spare(&sq->queue);

	sl_sq_fill_op(op, send);
	for (size_t i = 0; i < send->count; i++)
		sl_sge_fill(&sge[i], send->iov[i].iov_base,
			    (uint32_t) send->iov[i].iov_len,
			    is_inline || !send->desc ? NULL : send->desc[i]);
	wr->wr_id = (uintptr_t) op;
	wr->sg_list = sge;
	wr->num_sge = (int) send->count;
	wr->opcode = send->opcode;
	wr->imm_data = htobe32((uint32_t) send->data);
	wr->send_flags = (is_inline ? IBV_SEND_INLINE : 0) |
			 (send->flags & FI_FENCE ? IBV_SEND_FENCE : 0);

	if (send->opcode == IBV_WR_SEND ||
	    send->opcode == IBV_WR_SEND_WITH_IMM) {
		sl_wr_set_ud(wr, send);
	} else if (send_is_atomic(send)) {
		wr->wr.atomic.remote_addr = send->addr;
		wr->wr.atomic.rkey = (uint32_t) send->key;
		wr->wr.atomic.compare_add = send->compare_add;
		wr->wr.atomic.swap = send->swap;
	} else {
		wr->wr.rdma.remote_addr = send->addr;
		wr->wr.rdma.rkey = (uint32_t) send->key;
	}
}

SL_INLINE int sq_check_room(struct sl_queue *queue)
{
	switch (sl_queue_state(queue)) {
	case SL_QUEUE_OPEN:
		return sl_queue_has_spare(queue)
			       ? 0
			       : sl_queue_grow(queue, queue->depth);
	case SL_QUEUE_PENDING:
		return queue->cq ? -FI_EAGAIN : -FI_ENOCQ;
	default:
		return -FI_ENOTCONN;
	}
}

/*
 * A program that only injects never reads its CQ, so a full queue drains the CQ
 * itself. For sends that make entries it stops at the CQ's limit, or the
 * entries would pile up without end.
 */
static int sq_make_room(struct sl_queue *queue, bool makes_entry)
{
	const struct sl_cq *polled = NULL;

	sl_progress_flush(queue->progress);
	if (!makes_entry || !sl_cq_is_full(queue->cq)) {
		sl_cq_drain(queue->cq);
		polled = queue->cq;
	}
	sl_progress_idle(queue->progress);
	sl_progress_restock(queue->progress, polled);
	return sq_check_room(queue);
}

ssize_t sl_sq_post(struct sl_sq *sq, const struct sl_send *send)
{
	struct sl_queue *queue = &sq->queue;
	struct ibv_sge sges[SL_IOV_MAX];
	struct ibv_send_wr wr;
	bool is_inline = false;
	int ret = sq_check_buffers(sq, send, &is_inline);

	SL_ASSERT_PROGRESS_LOCKED(queue->progress);
	SL_ASSERT(!queue->complete == !(send->op_flags & SL_OP_INTERNAL));
	if (!ret)
		ret = sq_check_room(queue);
	if (ret == -FI_EAGAIN)
		ret = sq_make_room(queue, send->flags & FI_COMPLETION);
	if (ret)
		return sl_progress_refuse(queue->progress, ret);

	if (sq->chain || ((send->flags & FI_MORE) && sl_sq_start_chain(sq))) {
		struct sl_request *request = &sq->chain->requests[queue->held];

		sq_fill_wr(sq, &request->wr,
			   send->count > 1 ? sges : &request->sge, send,
			   is_inline);
		sl_sq_extend_chain(sq, send);
		return 0;
	}
	sq_fill_wr(sq, &wr, sges, send, is_inline);
	wr.send_flags |= sl_sq_choose_signal(sq, send->flags);
	wr.next = NULL;
	sl_sq_note_post(sq, sl_queue_spare(queue));
	return sl_sq_post_wr(sq, &wr);
}

int sl_sq_post_canceled(struct sl_sq *sq, const struct sl_send *send)
{
	struct sl_queue *queue = &sq->queue;
	struct sl_op *op = sl_op_get(queue->pool);

	SL_ASSERT(sl_queue_state(queue) == SL_QUEUE_DOWN);
	if (!op)
		return -FI_ENOMEM;
	sl_sq_flush(sq);
	sl_sq_fill_op(op, send);
	op->queue = queue;
	op->status = IBV_WC_WR_FLUSH_ERR;
	sl_op_append(&sq->unposted, op);
	sl_queue_set_due(queue);
	sl_progress_flush(queue->progress);
	return 0;
}

void sl_sq_fail(struct sl_sq *sq, int err)
{
	SL_WARN(FI_LOG_EP_DATA, "the device failed a post: %s\n",
		strerror(abs(err)));
	sl_qp_fail(sq->queue.qp);
}

bool sl_sq_post_marker(struct sl_sq *sq, const struct ibv_send_wr *like)
{
	struct sl_queue *queue = &sq->queue;
	struct ibv_send_wr *refused,
		wr = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
	struct sl_op *op;

	/* If the QP were not in the error state, the peer would get it. */
	if (sl_qp_set_error_state(queue->qp) ||
	    sl_queue_grow(queue, queue->depth))
		return false;
	op = sl_queue_spare(queue);
	op->flags =
		FI_MSG | FI_SEND | SL_OP_NO_COMPLETION | SL_OP_NO_ERROR_ENTRY;
	wr.wr_id = (uintptr_t) op;
	if (sq->ibv->qp_type == IBV_QPT_UD)
		wr.wr.ud = like->wr.ud;
	sl_queue_post(queue, op);
	refused = &wr;
	if (ibv_post_send(sq->ibv, &wr, &refused) && refused) {
		sl_queue_unpost(queue);
		return false;
	}
	sl_qp_set_error_state(queue->qp);
	return true;
}

ssize_t sl_sq_post_send_failed(struct sl_sq *sq, int err)
{
	const struct ibv_send_wr *wr = sq->refused;

	/* The request is queued and only the doorbell failed, so it flushes. */
	if (!wr) {
		sl_sq_fail(sq, err);
		return 0;
	}

	sq->refused = NULL;
	sl_queue_unpost(&sq->queue);
	sq->queue.figures->sent--;
	if (!(wr->send_flags & IBV_SEND_SIGNALED))
		sq->unsignaled--;
	/* It may have been the one to be signalled, so signal the next. */
	sq->unsignaled_run = sq->signal_every;
	return sl_progress_refuse(sq->queue.progress,
				  abs(err) == ENOMEM ? -FI_EAGAIN : -abs(err));
}

/*
 * Drivers differ in whether the requests are queued now. If they are, they
 * flush. If not, the marker's flush cancels them, since they are marked.
 */
SL_NOINLINE ssize_t sl_sq_wr_complete_failed(struct sl_sq *sq, int err)
{
	sq->queue.last->flags |= SL_OP_REFUSED;
	sl_sq_fail(sq, err);
	sl_sq_post_marker(sq, &sq->single.wr);
	return 0;
}

ssize_t sl_sq_wr_send_inline(struct sl_sq *sq, void *buf, size_t len)
{
	return sl_sq_wr_post_inline(sq, buf, len);
}

ssize_t sl_sq_wr_send(struct sl_sq *sq, void *buf, size_t len, uint32_t lkey)
{
	int ret;

	ibv_wr_start(sq->ibv_ex);
	ibv_wr_send(sq->ibv_ex);
	ibv_wr_set_sge(sq->ibv_ex, lkey, (uintptr_t) buf, (uint32_t) len);
	ret = ibv_wr_complete(sq->ibv_ex);
	return sl_likely(!ret) ? 0 : sl_sq_wr_complete_failed(sq, ret);
}

uint64_t sl_sq_finished(const struct sl_sq *sq)
{
	uint64_t finished = sq->queue.posted;
	const struct sl_op *op;

	SL_QUEUE_FOREACH_POSTED(&sq->queue, op)
		finished--;
	return finished;
}

bool sl_sq_awaits_completion(const struct sl_sq *sq)
{
	const struct sl_op *op;
	uint32_t run = 0;

	SL_QUEUE_FOREACH_POSTED(&sq->queue, op) {
		if (!(op->flags & SL_OP_NO_COMPLETION) ||
		    (op->flags & SL_OP_ENDS_CHAIN) || ++run == sq->signal_every)
			return true;
	}
	return false;
}

bool sl_sq_needs_flush(const struct sl_sq *sq)
{
	const struct sl_op *op;

	SL_QUEUE_FOREACH_POSTED(&sq->queue, op) {
		if (op->flags & SL_OP_ENDS_CHAIN)
			return true;
		if ((op->flags & SL_OP_NO_COMPLETION) &&
		    !(op->flags & SL_OP_NO_ERROR_ENTRY))
			return true;
	}
	return false;
}

void sl_sq_cleanup(struct sl_sq *sq)
{
	struct sl_queue *queue = &sq->queue;

	SL_ASSERT(!sq->chain);
	while (sl_queue_oldest(queue)) {
		struct sl_op *op = sl_queue_shift(queue);

		if (op->flags & SL_OP_REFUSED)
			queue->broken = true;
		/* If nothing has failed, a silent send is taken as done. */
		if (sl_op_is_silent_send(op) && !queue->broken)
			sl_op_put(queue->pool, op);
		else
			sl_qp_abort(op, IBV_WC_WR_FLUSH_ERR);
	}
	sq_end_unposted(sq);
	sl_queue_cleanup(queue);
}
