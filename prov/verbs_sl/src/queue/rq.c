/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "queue/cq.h"
#include "queue/qp.h"

#define REFILL_MAX 32

static uint32_t room(const struct sl_rq *rq)
{
	return rq->queue.depth - rq->queue.used;
}

/*
 * libfabric 2 makes the QP inside an EQ read, which may run in another thread
 * even under FI_THREAD_DOMAIN. Until then the mutex is taken in earnest.
 */
static bool guard_attach(struct sl_rq *rq)
{
	struct sl_engine *engine = rq->queue.engine;

	if (engine->locking || sl_queue_state(&rq->queue) != SL_QUEUE_PENDING)
		return false;
	pthread_mutex_lock(&engine->mutex);
	return true;
}

static void unguard_attach(struct sl_rq *rq, bool guarded)
{
	if (guarded)
		pthread_mutex_unlock(&rq->queue.engine->mutex);
}

static struct sl_op *shift_waiting(struct sl_rq *rq)
{
	struct sl_op *op = sl_op_shift(&rq->queue.waiting);

	rq->waiting--;
	rq->wide -= op->wr.num_sge != 1;
	sl_op_drop_buffers(op);
	return op;
}

static void scatter(struct sl_rq *rq, struct sl_op *op)
{
	op->wr.next = rq->scattered;
	op->link = &rq->scattered;
	if (op->wr.next)
		sl_op_of(op->wr.next)->link = &op->wr.next;
	rq->scattered = &op->wr;
}

void sl_rq_retire_shared(struct sl_rq *rq, struct sl_op *op)
{
	*op->link = op->wr.next;
	if (op->wr.next)
		sl_op_of(op->wr.next)->link = op->link;
	if (--rq->queue.used < rq->queue.low_mark)
		sl_queue_set_due(&rq->queue);
}

/* The device has taken the first @count waiting receives. */
static void move_to_posted(struct sl_rq *rq, uint32_t count)
{
	struct sl_queue *queue = &rq->queue;

	queue->used += count;
	rq->chained += count;
	if (count == rq->waiting && !rq->wide && !rq->srq) {
		*queue->posted.tail = queue->waiting.head;
		queue->posted.tail = queue->waiting.tail;
		sl_op_list_init(&queue->waiting);
		rq->waiting = 0;
		return;
	}
	while (count--) {
		if (rq->srq)
			scatter(rq, shift_waiting(rq));
		else
			sl_op_append(&queue->posted, shift_waiting(rq));
	}
}

static int ring(struct sl_rq *rq, struct ibv_recv_wr *first,
		struct ibv_recv_wr **bad)
{
	int ret = rq->srq ? ibv_post_srq_recv(rq->srq, first, bad)
			  : ibv_post_recv(rq->ibv, first, bad);

	if (ret)
		SL_WARN(FI_LOG_EP_DATA, "the device refused a receive: %s\n",
			strerror(abs(ret)));
	return -abs(ret);
}

/* Touches only @rq, so that sl_rq_attach() may call it. */
static int post_waiting(struct sl_rq *rq)
{
	uint32_t count = MIN(room(rq), rq->waiting);
	struct ibv_recv_wr **cut = rq->queue.waiting.tail;
	struct ibv_recv_wr *first = rq->queue.waiting.head, *rest, *bad = NULL;
	int ret;

	if (!count)
		return 0;
	if (count < rq->waiting) {
		cut = &first->next;
		for (uint32_t i = 1; i < count; i++)
			cut = &(*cut)->next;
	}
	rest = *cut;
	*cut = NULL;
	ret = ring(rq, first, &bad);
	*cut = rest;
	rq->chains++;

	if (ret) {
		for (count = 0; bad && first != bad; first = first->next)
			count++;
	}
	if (count)
		move_to_posted(rq, count);
	return ret;
}

/* With nothing waiting, the queue falls due only to count that it ran dry. */
static void set_low_mark(struct sl_rq *rq)
{
	uint32_t chain = MIN(rq->refill, rq->waiting);

	rq->queue.low_mark = chain ? rq->queue.depth - chain + 1 : 1;
}

static void set_backlogged(struct sl_rq *rq, bool backlogged)
{
	struct sl_engine *engine = rq->queue.engine;
	int change = backlogged - rq->backlogged;

	if (backlogged)
		rq->waiting_max = MAX(rq->waiting_max, rq->waiting);
	if (!change)
		return;
	rq->backlogged = backlogged;
	engine->backlogs += change;
	if (rq->srq)
		engine->shared_backlogs += change;
	else
		rq->queue.cq->backlogs += change;
}

static void cancel_waiting(struct sl_rq *rq)
{
	while (rq->waiting)
		sl_cq_abort(rq->queue.cq, shift_waiting(rq),
			    IBV_WC_WR_FLUSH_ERR);
	set_backlogged(rq, false);
}

/* A shared queue has no connection to fail, and tries again later. */
static void refill(struct sl_rq *rq)
{
	if (post_waiting(rq) && !rq->srq) {
		sl_qp_fail(rq->queue.qp);
		return;
	}
	set_low_mark(rq);
	set_backlogged(rq, rq->waiting);
}

static void count_dry(struct sl_rq *rq)
{
	uint64_t requests = rq->singles + rq->chained;

	if (!rq->queue.used && rq->dry_at != requests) {
		rq->dry_at = requests;
		rq->dry++;
	}
}

static void run(struct sl_queue *queue)
{
	struct sl_rq *rq = container_of(queue, struct sl_rq, queue);
	enum sl_queue_state state = sl_queue_state(queue);

	if (state == SL_QUEUE_OPEN) {
		count_dry(rq);
		if (rq->waiting || rq->backlogged)
			refill(rq);
	} else if (state == SL_QUEUE_DOWN) {
		if (rq->pool)
			sl_pool_match(rq->pool);
		if (rq->waiting && sl_queue_is_settled(queue))
			cancel_waiting(rq);
	}
}

void sl_rq_submit(struct sl_rq *rq)
{
	sl_queue_clear_due(&rq->queue);
	count_dry(rq);
	if (room(rq) >= MIN(rq->refill, rq->waiting)) {
		refill(rq);
	} else {
		set_low_mark(rq);
		set_backlogged(rq, true);
	}
	/*
	 * Receives may have completed unread. Look, unless the backlog is so
	 * long that the new receive could not reach the device anyway.
	 */
	if (rq->waiting && rq->waiting <= rq->queue.depth)
		sl_engine_restock(rq->queue.engine, NULL);
}

static void set_depth(struct sl_rq *rq, uint32_t depth)
{
	rq->queue.depth = depth;
	rq->inline_depth = rq->pool ? 0 : depth;
	rq->refill = MIN(REFILL_MAX, (depth + 3) / 4);
}

void sl_rq_use_pool(struct sl_rq *rq, struct sl_pool *pool, uint32_t depth)
{
	rq->pool = pool;
	set_depth(rq, depth);
}

void sl_rq_init(struct sl_rq *rq, struct sl_engine *engine,
		const struct fi_rx_attr *attr)
{
	sl_queue_init(&rq->queue, engine, attr->size, run);
	rq->queue.len_mask = UINT32_MAX;
	rq->iov_limit = MIN(MAX(attr->iov_limit, 1), SL_IOV_MAX);
	rq->queue.low_mark = 1;
	set_depth(rq, rq->queue.depth);
}

int sl_rq_attach(struct sl_rq *rq, struct ibv_qp *qp)
{
	int ret = -FI_ECONNABORTED;

	pthread_mutex_lock(&rq->queue.engine->mutex);
	if (sl_queue_state(&rq->queue) == SL_QUEUE_PENDING) {
		rq->ibv = qp;
		ret = post_waiting(rq);
		set_low_mark(rq);
	}
	if (!ret)
		sl_queue_open(&rq->queue);
	pthread_mutex_unlock(&rq->queue.engine->mutex);
	return ret;
}

int sl_rq_take_back(struct sl_rq *rq, struct sl_op *op, int err)
{
	SL_WARN(FI_LOG_EP_DATA, "the device refused a receive: %s\n",
		strerror(abs(err)));
	sl_op_put(&rq->queue.engine->pool, op);
	return abs(err) == ENOMEM ? -FI_EAGAIN : -abs(err);
}

static int post_direct(struct sl_rq *rq, struct sl_op *op,
		       const struct iovec *iov, void *const *desc, size_t count)
{
	struct ibv_sge sges[SL_IOV_MAX];
	struct ibv_recv_wr *bad;
	int ret;

	sl_op_lend_buffers(op, sges, iov, desc, count);
	if (!rq->srq) {
		ret = sl_rq_post_now(rq, op);
		sl_op_reset_buffers(op);
		return ret;
	}

	op->wr.next = NULL;
	ret = ibv_post_srq_recv(rq->srq, &op->wr, &bad);
	sl_op_reset_buffers(op);
	if (ret)
		return sl_rq_take_back(rq, op, ret);
	scatter(rq, op);
	rq->queue.used++;
	rq->singles++;
	return 0;
}

static int post(struct sl_rq *rq, const struct iovec *iov, void *const *desc,
		size_t count, void *context, uint64_t flags)
{
	enum sl_queue_state state = sl_queue_state(&rq->queue);
	struct sl_op *op = sl_rq_new_op(rq, context, flags);
	int ret;

	if (state == SL_QUEUE_OPEN && !(flags & FI_MORE) && !rq->waiting &&
	    room(rq) && !rq->pool)
		return post_direct(rq, op, iov, desc, count);

	ret = sl_op_keep_buffers(op, iov, desc, count);
	if (ret) {
		sl_op_put(&rq->queue.engine->pool, op);
		return ret;
	}
	if (rq->pool) {
		sl_pool_want(rq->pool, op);
		if (state == SL_QUEUE_OPEN && rq->waiting && !(flags & FI_MORE))
			sl_rq_submit(rq);
		return 0;
	}

	rq->wide += count != 1;
	sl_rq_hold(rq, op);
	if (state == SL_QUEUE_PENDING)
		set_backlogged(rq, rq->waiting > rq->queue.depth);
	else if (state == SL_QUEUE_DOWN)
		run(&rq->queue);
	else if (flags & FI_MORE)
		sl_queue_set_due(&rq->queue);
	else
		sl_rq_submit(rq);
	return 0;
}

static bool is_full(struct sl_rq *rq)
{
	bool guarded = guard_attach(rq);
	bool full = (rq->pool ? rq->pool->wanted_count : rq->waiting) >=
		    SL_BACKLOG_MAX;

	unguard_attach(rq, guarded);
	return full;
}

ssize_t sl_rq_post_any(struct sl_rq *rq, const struct iovec *iov,
		       void *const *desc, size_t count, void *context,
		       uint64_t flags)
{
	struct sl_engine *engine = rq->queue.engine;
	bool guarded;
	int ret;

	if (!rq->queue.cq && !rq->srq)
		return -FI_ENOCQ;
	/* Its receives go to the shared context. */
	if (rq->queue.qp && rq->queue.qp->shared)
		return -FI_ENOSYS;
	if (count > rq->iov_limit) {
		SL_WARN(FI_LOG_EP_DATA,
			"%zu buffers exceed the iov_limit of %zu\n", count,
			rq->iov_limit);
		return -FI_EINVAL;
	}
	if (is_full(rq)) {
		sl_engine_flush(engine);
		sl_engine_restock(engine, NULL);
		if (is_full(rq))
			return -FI_EAGAIN;
	}
	ret = sl_op_pool_stock(&engine->pool);
	if (ret)
		return ret;

	guarded = guard_attach(rq);
	ret = post(rq, iov, desc, count, context, flags);
	unguard_attach(rq, guarded);
	return ret;
}

ssize_t sl_rq_post_one(struct sl_rq *rq, void *buf, size_t len, void *desc,
		       void *context, uint64_t flags)
{
	struct iovec iov = {buf, len};

	return sl_rq_post_any(rq, &iov, &desc, 1, context, flags);
}

void sl_rq_cancel(struct sl_rq *rq)
{
	while (rq->queue.posted.head)
		sl_cq_abort(rq->queue.cq, sl_queue_shift(&rq->queue),
			    IBV_WC_WR_FLUSH_ERR);
	cancel_waiting(rq);
	if (rq->pool)
		sl_pool_cleanup(rq->pool);
	sl_queue_clear_due(&rq->queue);
}

void sl_rq_count(struct sl_rq *rq, struct fi_sl_stats *stats)
{
	bool guarded = guard_attach(rq);

	stats->rx_requests = rq->singles + rq->chained;
	stats->rx_doorbells = rq->singles + rq->chains;
	stats->rx_backlog = rq->waiting;
	stats->rx_backlog_max = rq->waiting_max;
	stats->rx_dry = rq->dry;
	if (rq->pool) {
		stats->rx_backlog = rq->pool->wanted_count;
		stats->rx_pool_held = rq->pool->held_count;
		stats->rx_pool_copies = rq->pool->copies;
	}
	unguard_attach(rq, guarded);
}

int sl_rq_open_shared(struct sl_rq *rq)
{
	struct sl_engine *engine = rq->queue.engine;
	struct ibv_srq_init_attr init = {0};

	if (!engine->device.max_srq)
		return -FI_ENOSYS;
	set_depth(rq,
		  MIN(rq->queue.depth, (uint32_t) engine->device.max_srq_wr));
	init.attr.max_wr = rq->queue.depth;
	init.attr.max_sge = rq->iov_limit;
	rq->srq = ibv_create_srq(engine->pd, &init);
	if (!rq->srq)
		return sl_errno();
	sl_queue_open(&rq->queue);
	return 0;
}

int sl_rq_close_shared(struct sl_rq *rq)
{
	struct sl_op_pool *pool = &rq->queue.engine->pool;
	struct ibv_recv_wr *wr, *next;
	int ret = ibv_destroy_srq(rq->srq);

	if (ret)
		return -abs(ret);
	LL_FOREACH_SAFE(rq->scattered, wr, next)
		sl_op_put(pool, sl_op_of(wr));
	while (rq->waiting)
		sl_op_put(pool, shift_waiting(rq));
	set_backlogged(rq, false);
	sl_queue_clear_due(&rq->queue);
	return 0;
}
