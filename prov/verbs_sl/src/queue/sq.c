/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "queue/cq.h"
#include "queue/qp.h"

/* Quiet sends are signalled this often, to learn that their slots are free. */
#define SIGNAL_EVERY 64

static void cancel_stranded(struct sl_sq *sq)
{
	while (sq->stranded.head) {
		struct sl_op *op = sl_op_shift(&sq->stranded);

		sl_cq_abort(sq->queue.cq, op, op->status);
	}
}

static void run(struct sl_queue *queue)
{
	struct sl_sq *sq = container_of(queue, struct sl_sq, queue);

	sl_sq_flush(sq);
	if (sq->stranded.head && sl_queue_is_settled(queue))
		cancel_stranded(sq);
}

void sl_sq_init(struct sl_sq *sq, struct sl_progress *progress,
		const struct fi_info *info)
{
	sl_queue_init(&sq->queue, progress, info->tx_attr->size, run);
	sq->inject_size = info->tx_attr->inject_size;
	sq->iov_limit = MIN(MAX(info->tx_attr->iov_limit, 1), SL_IOV_MAX);
	sq->max_size = info->ep_attr->max_msg_size;
	if (!sq->max_size || sq->max_size > UINT32_MAX)
		sq->max_size = UINT32_MAX;
	/* A full queue must hold a signalled send, or it would stay full. */
	sq->quiet_limit = MIN(SIGNAL_EVERY, (sq->queue.depth + 1) / 2);
	/* It has no low mark. */
	sq->queue.reserve = INT64_MAX / 4;
	sl_op_list_init(&sq->stranded);

	sq->single.wr.opcode = IBV_WR_SEND;
	sq->single.wr.sg_list = &sq->single.sge;
	sq->single.wr.num_sge = 1;
}

static SL_COLD int refuse(struct sl_sq *sq, size_t len, uint64_t flags)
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

static bool is_atomic(const struct sl_send *send)
{
	return send->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       send->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

/* Checks the buffers, and says whether their data goes into the request. */
static int check(struct sl_sq *sq, const struct sl_send *send, bool *is_inline)
{
	bool fetches = send->opcode == IBV_WR_RDMA_READ || is_atomic(send);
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
		return refuse(sq, len, fetches ? 0 : send->flags);
	return 0;
}

/* Writes only the fields that the opcode uses: a whole request is 128 bytes. */
SL_INLINE void fill(struct sl_sq *sq, struct ibv_send_wr *wr,
		    struct ibv_sge *sge, const struct sl_send *send,
		    bool is_inline)
{
	for (size_t i = 0; i < send->count; i++) {
		sge[i].addr = (uintptr_t) send->iov[i].iov_base;
		sge[i].length = (uint32_t) send->iov[i].iov_len;
		sge[i].lkey = is_inline || !send->desc
				      ? 0
				      : sl_desc_lkey(send->desc[i]);
	}
	wr->sg_list = sge;
	wr->num_sge = (int) send->count;
	wr->opcode = send->opcode;
	wr->imm_data = htobe32((uint32_t) send->data);

	if (send->op_flags & FI_MSG) {
		sl_sq_address(wr, send);
	} else if (is_atomic(send)) {
		wr->wr.atomic.remote_addr = send->addr;
		wr->wr.atomic.rkey = (uint32_t) send->key;
		wr->wr.atomic.compare_add = send->compare_add;
		wr->wr.atomic.swap = send->swap;
	} else {
		wr->wr.rdma.remote_addr = send->addr;
		wr->wr.rdma.rkey = (uint32_t) send->key;
	}
	sl_sq_track(sq, sl_queue_spare(&sq->queue), wr, send,
		    (is_inline ? IBV_SEND_INLINE : 0) |
			    (send->flags & FI_FENCE ? IBV_SEND_FENCE : 0));
}

SL_INLINE int check_room(struct sl_queue *queue)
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

SL_INLINE int make_room(struct sl_sq *sq, bool quiet)
{
	struct sl_queue *queue = &sq->queue;
	int ret = check_room(queue);

	if (ret == -FI_EAGAIN) {
		const struct sl_cq *polled = NULL;

		/*
		 * A program that only injects never reads its CQ. One that asks
		 * for entries must, or they would pile up without end.
		 */
		sl_progress_flush(queue->progress);
		if (quiet || !sl_cq_is_full(queue->cq)) {
			sl_cq_drain(queue->cq);
			polled = queue->cq;
		}
		sl_progress_idle(queue->progress);
		sl_progress_restock(queue->progress, polled);
		ret = check_room(queue);
	}
	return ret;
}

uint64_t sl_sq_done(const struct sl_sq *sq)
{
	const struct sl_op *last = sl_queue_last_given(&sq->queue);
	uint64_t done = sl_sq_given(sq);

	for (const struct sl_op *op = sq->queue.done; op != last;
	     op = sl_op_next(op))
		done--;
	return done;
}

bool sl_sq_is_waiting(const struct sl_sq *sq)
{
	const struct sl_op *last = sl_queue_last_given(&sq->queue);
	uint32_t quiet = 0;

	for (const struct sl_op *op = sq->queue.done; op != last;) {
		op = sl_op_next(op);
		if (!(op->flags & SL_OP_NO_COMPLETION) ||
		    ++quiet == sq->quiet_limit)
			return true;
	}
	return false;
}

bool sl_sq_may_owe_error(const struct sl_sq *sq)
{
	const struct sl_op *last = sl_queue_last_given(&sq->queue);

	for (const struct sl_op *op = sq->queue.done; op != last;) {
		op = sl_op_next(op);
		if ((op->flags & SL_OP_NO_COMPLETION) &&
		    !(op->flags & SL_OP_NO_ERROR_ENTRY))
			return true;
	}
	return false;
}

static void post_failed(struct sl_sq *sq, int err)
{
	SL_WARN(FI_LOG_EP_DATA, "ibv_post_send failed: %s\n",
		strerror(abs(err)));
	sl_qp_fail(sq->queue.qp);
}

ssize_t sl_sq_take_back(struct sl_sq *sq, int err)
{
	const struct ibv_send_wr *wr = sq->refused;

	/* Queued, but the doorbell failed: the device will flush it. */
	if (!wr) {
		post_failed(sq, err);
		return 0;
	}

	sq->refused = NULL;
	sq->queue.last = sl_queue_before(&sq->queue, sq->queue.last);
	sq->singles--;
	if (!(wr->send_flags & IBV_SEND_SIGNALED))
		sq->unsignaled--;
	/* It may have been the signalled one. */
	sq->quiet_run = sq->quiet_limit;
	return sl_progress_refuse(sq->queue.progress,
				  abs(err) == ENOMEM ? -FI_EAGAIN : -abs(err));
}

static bool start_chain(struct sl_sq *sq)
{
	struct sl_progress *progress = sq->queue.progress;
	struct sl_chain *chain = progress->spare_chains;

	if (chain) {
		progress->spare_chains = chain->next;
	} else {
		chain = calloc(1, sizeof(*chain));
		if (!chain)
			return false;
		for (int i = 1; i < SL_CHAIN_MAX; i++)
			chain->requests[i - 1].wr.next = &chain->requests[i].wr;
	}
	chain->kept = 0;
	sq->chain = chain;
	sl_queue_set_due(&sq->queue);
	return true;
}

static void *keep_space(struct sl_chain *chain, size_t len)
{
	void *space = chain->keep + chain->kept;

	len = roundup(len, _Alignof(struct ibv_sge));
	if (len > sizeof(chain->keep) - chain->kept)
		return NULL;
	chain->kept += len;
	return space;
}

static bool keep_data(struct sl_chain *chain, struct sl_request *request)
{
	const struct ibv_sge *sge = request->wr.sg_list;
	uint32_t len = 0;
	char *copy, *to;

	for (int i = 0; i < request->wr.num_sge; i++)
		len += sge[i].length;
	copy = to = keep_space(chain, len);
	if (!copy)
		return false;
	for (int i = 0; i < request->wr.num_sge; i++) {
		if (sge[i].length)
			to = mempcpy(to, (void *) sge[i].addr, sge[i].length);
	}
	request->sge = (struct ibv_sge){(uintptr_t) copy, len, 0};
	request->wr.sg_list = &request->sge;
	request->wr.num_sge = 1;
	return true;
}

static bool keep(struct sl_chain *chain, struct sl_request *request, bool data)
{
	struct ibv_send_wr *wr = &request->wr;
	size_t len = wr->num_sge * sizeof(*wr->sg_list);
	void *copy;

	if (data)
		return keep_data(chain, request);
	copy = keep_space(chain, len);
	if (!copy)
		return false;
	wr->sg_list = memcpy(copy, wr->sg_list, len);
	return true;
}

/*
 * The caller was told that these were accepted, so each must end in an entry,
 * after those that the device has. The first gets @status.
 */
static void strand(struct sl_sq *sq, struct ibv_send_wr *wr,
		   enum ibv_wc_status status)
{
	struct sl_op *before =
		sl_queue_before(&sq->queue, (struct sl_op *) wr->wr_id);

	for (; wr; wr = wr->next) {
		struct sl_op *op = sl_queue_unlink(&sq->queue, before);

		sq->chained--;
		sq->unsignaled -= !(wr->send_flags & IBV_SEND_SIGNALED);
		op->status = status;
		sl_op_append(&sq->stranded, op);
		status = IBV_WC_WR_FLUSH_ERR;
	}
	sl_queue_set_due(&sq->queue);
}

static void post_chain(struct sl_sq *sq, struct ibv_send_wr *first)
{
	struct ibv_send_wr *bad = first;
	int ret;

	if (sl_unlikely(sl_queue_state(&sq->queue) != SL_QUEUE_OPEN)) {
		strand(sq, first, IBV_WC_WR_FLUSH_ERR);
		return;
	}
	sq->chains++;
	ret = ibv_post_send(sq->ibv, first, &bad);
	if (sl_unlikely(ret)) {
		if (bad)
			strand(sq, bad, IBV_WC_LOC_QP_OP_ERR);
		post_failed(sq, ret);
	}
}

void sl_sq_flush(struct sl_sq *sq)
{
	struct sl_chain *chain = sq->chain;
	struct ibv_send_wr *last, *after;

	if (!chain)
		return;
	last = &chain->requests[sq->queue.held - 1].wr;
	after = last->next;
	sq->chained += sq->queue.held;
	sq->queue.held = 0;
	sq->chain = NULL;
	sl_queue_clear_due(&sq->queue);

	last->next = NULL;
	post_chain(sq, &chain->requests[0].wr);
	last->next = after;
	LL_PREPEND(sq->queue.progress->spare_chains, chain);
}

static void add_to_chain(struct sl_sq *sq, struct ibv_sge *sges,
			 const struct sl_send *send, bool is_inline)
{
	struct sl_queue *queue = &sq->queue;
	struct sl_request *request = &sq->chain->requests[queue->held];
	bool copy = is_inline && (send->flags & FI_INJECT);

	fill(sq, &request->wr, send->count > 1 ? sges : &request->sge, send,
	     is_inline);
	sl_queue_hold(queue, sl_queue_spare(queue));

	/* What cannot be kept goes now, while the caller's memory is valid. */
	if (!(send->flags & FI_MORE) || queue->held == SL_CHAIN_MAX ||
	    ((copy || send->count > 1) && !keep(sq->chain, request, copy)))
		sl_sq_flush(sq);
}

ssize_t sl_sq_post(struct sl_sq *sq, const struct sl_send *send)
{
	struct ibv_sge sges[SL_IOV_MAX];
	struct ibv_send_wr wr;
	bool is_inline;
	int ret = check(sq, send, &is_inline);

	if (!ret)
		ret = make_room(sq, !(send->flags & FI_COMPLETION));
	if (ret)
		return sl_progress_refuse(sq->queue.progress, ret);
	if (sq->chain || ((send->flags & FI_MORE) && start_chain(sq))) {
		add_to_chain(sq, sges, send, is_inline);
		return 0;
	}

	fill(sq, &wr, sges, send, is_inline);
	wr.next = NULL;
	sq->queue.last = sl_queue_spare(&sq->queue);
	return sl_sq_ring(sq, &wr);
}

void sl_sq_cancel(struct sl_sq *sq)
{
	struct sl_queue *queue = &sq->queue;

	while (sl_queue_oldest(queue)) {
		struct sl_op *op = sl_queue_shift(queue);

		/* Without word of a failure, a quiet send is taken as done. */
		if ((op->flags & SL_OP_NO_COMPLETION) && !queue->broken)
			sl_op_put(&queue->progress->pool, op);
		else
			sl_cq_abort(queue->cq, op, IBV_WC_WR_FLUSH_ERR);
	}
	cancel_stranded(sq);
	sl_queue_cleanup(queue);
}
