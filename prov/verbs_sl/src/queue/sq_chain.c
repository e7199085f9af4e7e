/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Holds the requests that have FI_MORE, and posts them with one doorbell. */
#include <stdlib.h>
#include <string.h>

#include "queue/sq.h"

static void chain_init_requests(struct sl_chain *chain, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		sl_request_init(&chain->requests[i]);
	chain->has_general = false;
}

bool sl_sq_start_chain(struct sl_sq *sq)
{
	struct sl_progress *progress = sq->queue.progress;
	struct sl_chain *chain = progress->spare_chains;

	SL_ASSERT(!sq->chain && !sq->queue.held);
	if (chain) {
		progress->spare_chains = chain->next;
	} else {
		chain = calloc(1, sizeof(*chain));
		if (!chain)
			return false;
		for (int i = 1; i < SL_CHAIN_MAX; i++)
			chain->requests[i - 1].wr.next = &chain->requests[i].wr;
		chain_init_requests(chain, SL_CHAIN_MAX);
	}
	chain->copied = 0;
	sq->chain = chain;
	sl_queue_set_due(&sq->queue);
	return true;
}

static void *chain_alloc(struct sl_chain *chain, size_t len)
{
	void *space = chain->copies + chain->copied;

	len = roundup(len, _Alignof(struct ibv_sge));
	if (len > sizeof(chain->copies) - chain->copied)
		return NULL;
	chain->copied += len;
	return space;
}

static bool chain_copy_data(struct sl_chain *chain, struct sl_request *request)
{
	const struct ibv_sge *sge = request->wr.sg_list;
	uint32_t len = 0;
	char *copy, *to;

	for (int i = 0; i < request->wr.num_sge; i++)
		len += sge[i].length;
	copy = to = chain_alloc(chain, len);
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

static bool chain_copy_sges(struct sl_chain *chain, struct ibv_send_wr *wr)
{
	size_t len = wr->num_sge * sizeof(*wr->sg_list);
	void *copy = chain_alloc(chain, len);

	if (copy)
		wr->sg_list = memcpy(copy, wr->sg_list, len);
	return copy;
}

/* Copies what the caller may reuse. Returns false if there is no room. */
static bool chain_keep(struct sl_chain *chain, struct sl_request *request,
		       const struct sl_send *send)
{
	if ((request->wr.send_flags & IBV_SEND_INLINE) &&
	    (send->flags & FI_INJECT))
		return chain_copy_data(chain, request);
	return send->count <= 1 || chain_copy_sges(chain, &request->wr);
}

void sl_sq_extend_chain(struct sl_sq *sq, const struct sl_send *send)
{
	struct sl_queue *queue = &sq->queue;
	struct sl_request *request = &sq->chain->requests[queue->held];

	if (send->opcode != IBV_WR_SEND || send->count != 1)
		sq->chain->has_general = true;
	sl_queue_hold(queue, sl_queue_spare(queue));
	/* What cannot be copied goes now, while its memory is still valid. */
	if (!(send->flags & FI_MORE) || queue->held == SL_CHAIN_MAX ||
	    !chain_keep(sq->chain, request, send))
		sl_sq_flush(sq);
}

/*
 * Moves @wr and those after it to the unposted list, and returns their number.
 * The caller was told that they were accepted, so each must end in an entry,
 * after those that the device has. The first gets @status.
 */
static uint32_t sq_give_up_chain(struct sl_sq *sq, struct ibv_send_wr *wr,
				 enum ibv_wc_status status)
{
	struct sl_op *before =
		sl_queue_before(&sq->queue, (struct sl_op *) wr->wr_id);
	uint32_t count = 0;

	for (; wr; wr = wr->next, count++) {
		struct sl_op *op = sl_queue_unlink(&sq->queue, before);

		op->status = status;
		sl_op_append(&sq->unposted, op);
		status = IBV_WC_WR_FLUSH_ERR;
	}
	sl_queue_set_due(&sq->queue);
	return count;
}

static void sq_count_chain(struct sl_sq *sq, uint32_t count, bool signaled)
{
	sq->queue.posted += count;
	sq->queue.figures->sent += count;
	sq->queue.chained += count;
	sq->queue.chains++;
	sq->unsignaled += count - signaled;
	sq->unsignaled_run = 0;
}

/* Posts a chain of plain sends with the ibv_wr_ calls. */
static void sq_post_chain_ex(struct sl_sq *sq, const struct sl_request *request,
			     uint32_t count)
{
	struct sl_op *first = (struct sl_op *) request->wr.wr_id;
	const struct sl_request *end = request + count;
	struct ibv_qp_ex *qp = sq->ibv_ex;
	int ret;

	ibv_wr_start(qp);
	for (; request != end; request++) {
		const struct ibv_sge *sge = &request->sge;

		qp->wr_id = request->wr.wr_id;
		qp->wr_flags = request->wr.send_flags;
		ibv_wr_send(qp);
		if (request->wr.send_flags & IBV_SEND_INLINE)
			ibv_wr_set_inline_data(qp, (void *) sge->addr,
					       sge->length);
		else
			ibv_wr_set_sge(qp, sge->lkey, sge->addr, sge->length);
	}
	ret = ibv_wr_complete(qp);
	sq_count_chain(sq, count, true);
	if (sl_unlikely(ret)) {
		first->flags |= SL_OP_REFUSED;
		sl_sq_wr_complete_failed(sq, ret);
	}
}

static void sq_post_chain(struct sl_sq *sq, struct ibv_send_wr *first,
			  uint32_t count)
{
	struct ibv_send_wr *refused = first;
	int ret = ibv_post_send(sq->ibv, first, &refused);
	bool last_is_posted = !ret || !refused;

	if (sl_unlikely(!last_is_posted))
		count -= sq_give_up_chain(sq, refused, IBV_WC_LOC_QP_OP_ERR);
	sq_count_chain(sq, count, last_is_posted);
	if (sl_unlikely(ret))
		sl_sq_fail(sq, ret);
	if (sl_unlikely(!last_is_posted && count))
		sl_sq_post_marker(sq, first);
}

void sl_sq_flush(struct sl_sq *sq)
{
	struct sl_queue *queue = &sq->queue;
	struct sl_chain *chain = sq->chain;
	uint32_t count = queue->held;
	struct ibv_send_wr *first, *last, *after;

	if (!chain)
		return;
	SL_ASSERT(count);
	first = &chain->requests[0].wr;
	last = &chain->requests[count - 1].wr;
	last->send_flags |= IBV_SEND_SIGNALED;
	queue->last->flags |= SL_OP_ENDS_CHAIN;
	queue->held = 0;
	sq->chain = NULL;
	sl_queue_clear_due(queue);

	after = last->next;
	last->next = NULL;
	if (sl_unlikely(!sl_queue_is_open(queue)))
		sq_give_up_chain(sq, first, IBV_WC_WR_FLUSH_ERR);
	else if (sq->ibv_ex && !chain->has_general)
		sq_post_chain_ex(sq, chain->requests, count);
	else
		sq_post_chain(sq, first, count);
	last->next = after;
	if (chain->has_general)
		chain_init_requests(chain, count);
	LL_PREPEND(queue->progress->spare_chains, chain);
}
