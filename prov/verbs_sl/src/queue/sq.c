/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "queue/cq.h"
#include "queue/qp.h"

/* Quiet sends are signalled this often, to learn that their slots are free. */
#define SIGNAL_EVERY 64

static void cancel_waiting(struct sl_queue *queue)
{
	while (queue->waiting.head) {
		struct sl_op *op = sl_op_shift(&queue->waiting);

		sl_cq_abort(queue->cq, op, op->status);
	}
}

static void run(struct sl_queue *queue)
{
	sl_sq_flush(container_of(queue, struct sl_sq, queue));
	if (queue->waiting.head && sl_queue_is_settled(queue))
		cancel_waiting(queue);
}

void sl_sq_init(struct sl_sq *sq, struct sl_engine *engine,
		const struct fi_info *info)
{
	sl_queue_init(&sq->queue, engine, info->tx_attr->size, run);
	sq->inject_size = info->tx_attr->inject_size;
	sq->iov_limit = MIN(MAX(info->tx_attr->iov_limit, 1), SL_IOV_MAX);
	sq->max_size = info->ep_attr->max_msg_size;
	if (!sq->max_size || sq->max_size > UINT32_MAX)
		sq->max_size = UINT32_MAX;
	/* A full queue must hold a signalled send, or it would stay full. */
	sq->quiet_limit = MIN(SIGNAL_EVERY, (sq->queue.depth + 1) / 2);
}

int sl_sq_refuse(struct sl_sq *sq, size_t len, uint64_t flags)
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

static int check_room(struct sl_queue *queue)
{
	switch (sl_queue_state(queue)) {
	case SL_QUEUE_OPEN:
		return queue->used < queue->depth ? 0 : -FI_EAGAIN;
	case SL_QUEUE_PENDING:
		return queue->cq ? -FI_EAGAIN : -FI_ENOCQ;
	default:
		return -FI_ENOTCONN;
	}
}

int sl_sq_make_room(struct sl_sq *sq, bool quiet)
{
	struct sl_queue *queue = &sq->queue;
	int ret = check_room(queue);

	if (ret == -FI_EAGAIN) {
		const struct sl_cq *polled = NULL;

		/*
		 * A program that only injects never reads its CQ. One that asks
		 * for entries must, or they would pile up without end.
		 */
		sl_engine_flush(queue->engine);
		if (quiet || !sl_cq_is_full(queue->cq)) {
			sl_cq_drain(queue->cq);
			polled = queue->cq;
		}
		sl_engine_restock(queue->engine, polled);
		ret = check_room(queue);
	}
	return ret ? ret : sl_op_pool_stock(&queue->engine->pool);
}

/* Cuts @first and all after it off the posted list, and returns how many. */
static uint32_t cut_posted(struct sl_queue *queue, struct sl_op *first)
{
	struct ibv_recv_wr **link = &queue->posted.head, *wr;
	uint32_t count;

	while (*link != &first->wr)
		link = &(*link)->next;
	LL_COUNT(*link, wr, count);
	*link = NULL;
	queue->posted.tail = link;
	queue->used -= count;
	return count;
}

static void post_failed(struct sl_sq *sq, int err)
{
	SL_WARN(FI_LOG_EP_DATA, "ibv_post_send failed: %s\n",
		strerror(abs(err)));
	sl_qp_fail(sq->queue.qp);
}

int sl_sq_take_back(struct sl_sq *sq, struct ibv_send_wr *wr,
		    struct ibv_send_wr *bad, int err)
{
	struct sl_op *op = (struct sl_op *) wr->wr_id;

	/* Queued, but the doorbell failed: the device will flush it. */
	if (bad != wr) {
		sq->singles++;
		post_failed(sq, err);
		return 0;
	}

	cut_posted(&sq->queue, op);
	sl_op_put(&sq->queue.engine->pool, op);
	if (!(wr->send_flags & IBV_SEND_SIGNALED))
		sq->unsignaled--;
	/* It may have been the signalled one. */
	sq->quiet_run = sq->quiet_limit;
	return abs(err) == ENOMEM ? -FI_EAGAIN : -abs(err);
}

bool sl_sq_start_chain(struct sl_sq *sq)
{
	struct sl_engine *engine = sq->queue.engine;
	struct sl_chain *chain = engine->spare_chains;

	if (chain) {
		engine->spare_chains = chain->next;
	} else {
		chain = calloc(1, sizeof(*chain));
		if (!chain)
			return false;
		for (int i = 1; i < SL_CHAIN_MAX; i++)
			chain->slots[i - 1].wr.next = &chain->slots[i].wr;
	}
	chain->kept = 0;
	sq->chain = chain;
	sq->slot = chain->slots;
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

static bool keep_data(struct sl_chain *chain, struct sl_chain_slot *slot)
{
	const struct ibv_sge *sge = slot->wr.sg_list;
	uint32_t len = 0;
	char *copy, *to;

	for (int i = 0; i < slot->wr.num_sge; i++)
		len += sge[i].length;
	copy = to = keep_space(chain, len);
	if (!copy)
		return false;
	for (int i = 0; i < slot->wr.num_sge; i++) {
		if (sge[i].length)
			to = mempcpy(to, (void *) sge[i].addr, sge[i].length);
	}
	slot->sge = (struct ibv_sge){(uintptr_t) copy, len, 0};
	slot->wr.sg_list = &slot->sge;
	slot->wr.num_sge = 1;
	return true;
}

bool sl_sq_keep(struct sl_sq *sq, struct ibv_send_wr *wr, bool data)
{
	size_t len = wr->num_sge * sizeof(*wr->sg_list);
	void *copy;

	if (data)
		return keep_data(sq->chain,
				 container_of(wr, struct sl_chain_slot, wr));
	copy = keep_space(sq->chain, len);
	if (!copy)
		return false;
	wr->sg_list = memcpy(copy, wr->sg_list, len);
	return true;
}

/*
 * The caller was told that these were accepted, so each must end in an entry,
 * after those that the device has. The first gets @status.
 */
static void strand(struct sl_sq *sq, struct ibv_send_wr *first,
		   enum ibv_wc_status status)
{
	struct sl_op *op = (struct sl_op *) first->wr_id;
	struct ibv_recv_wr *wr, *next;

	sq->chained -= cut_posted(&sq->queue, op);
	for (; first; first = first->next)
		sq->unsignaled -= !(first->send_flags & IBV_SEND_SIGNALED);
	LL_FOREACH_SAFE(&op->wr, wr, next) {
		sl_op_of(wr)->status = status;
		sl_op_append(&sq->queue.waiting, sl_op_of(wr));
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
	last = &sq->slot[-1].wr;
	after = last->next;
	sq->chained += sq->slot - chain->slots;
	sq->chain = NULL;
	sq->slot = NULL;
	sl_queue_clear_due(&sq->queue);

	last->next = NULL;
	post_chain(sq, &chain->slots[0].wr);
	last->next = after;
	LL_PREPEND(sq->queue.engine->spare_chains, chain);
}

ssize_t sl_sq_post_any(struct sl_sq *sq, const struct sl_send *send)
{
	struct ibv_sge sges[SL_IOV_MAX];

	if (send->count > sq->iov_limit) {
		SL_WARN(FI_LOG_EP_DATA,
			"%zu buffers exceed the iov_limit of %zu\n",
			send->count, sq->iov_limit);
		return -FI_EINVAL;
	}
	return sl_sq_post(sq, send, sges);
}

void sl_sq_cancel(struct sl_sq *sq)
{
	struct sl_queue *queue = &sq->queue;

	while (queue->posted.head) {
		struct sl_op *op = sl_queue_shift(queue);

		/* Without word of a failure, a quiet send is taken as done. */
		if ((op->flags & SL_OP_QUIET) && !queue->broken)
			sl_op_put(&queue->engine->pool, op);
		else
			sl_cq_abort(queue->cq, op, IBV_WC_WR_FLUSH_ERR);
	}
	cancel_waiting(queue);
	sl_queue_clear_due(queue);
}
