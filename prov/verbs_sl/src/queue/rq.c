/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "queue/cq.h"
#include "queue/qp.h"

#define REFILL_MAX 32

static uint32_t room(const struct sl_rq *rq)
{
	return rq->queue.depth - sl_rq_given(rq);
}

/*
 * libfabric 2 makes the QP inside an EQ read, which may run in another thread
 * even under FI_THREAD_DOMAIN. Until then the mutex is taken in earnest.
 */
static bool guard_attach(struct sl_rq *rq)
{
	struct sl_progress *progress = rq->queue.progress;

	if (progress->locking || sl_queue_state(&rq->queue) != SL_QUEUE_PENDING)
		return false;
	pthread_mutex_lock(&progress->mutex);
	return true;
}

static void unguard_attach(struct sl_rq *rq, bool guarded)
{
	if (guarded)
		pthread_mutex_unlock(&rq->queue.progress->mutex);
}

static void drop_buffers(struct sl_rq *rq, struct sl_op *op)
{
	rq->wide -= sl_op_is_wide(op);
	sl_op_drop_buffers(op);
}

/* Takes the oldest held receive out of the ring. */
static struct sl_op *shift_held(struct sl_rq *rq)
{
	struct sl_op *op = sl_queue_unlink(&rq->queue, rq->queue.last_given);

	rq->queue.held--;
	drop_buffers(rq, op);
	return op;
}

static void scatter(struct sl_rq *rq, struct sl_op *op)
{
	op->flags |= SL_OP_SHARED;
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
	sl_queue_count_down(&rq->queue);
}

/* The device has taken the first @count held receives. */
static void mark_given(struct sl_rq *rq, uint32_t count)
{
	struct sl_queue *queue = &rq->queue;

	queue->reserve += count;
	if (count == queue->held && !rq->wide && !rq->srq) {
		queue->held = 0;
		return;
	}
	while (count--) {
		if (rq->srq) {
			scatter(rq, shift_held(rq));
			continue;
		}
		queue->last_given = sl_op_next(queue->last_given);
		queue->held--;
		drop_buffers(rq, queue->last_given);
	}
}

static SL_COLD int refused(int err)
{
	SL_WARN(FI_LOG_EP_DATA, "the device refused a receive: %s\n",
		strerror(abs(err)));
	return abs(err) == ENOMEM ? -FI_EAGAIN : -abs(err);
}

/* Posts @first to @last, which are in the ring. */
static int ring(struct sl_rq *rq, struct sl_op *first, struct sl_op *last)
{
	struct ibv_recv_wr *rest = last->wr.next;
	int ret;

	rq->refused = NULL;
	last->wr.next = NULL;
	ret = rq->srq ? ibv_post_srq_recv(rq->srq, &first->wr, &rq->refused)
		      : ibv_post_recv(rq->ibv, &first->wr, &rq->refused);
	last->wr.next = rest;
	return ret ? refused(ret) : 0;
}

/* Touches only @rq, so that sl_rq_attach() may call it. */
static int post_held(struct sl_rq *rq)
{
	struct sl_queue *queue = &rq->queue;
	uint32_t count = MIN(room(rq), queue->held);
	struct sl_op *first, *last = queue->last;
	int ret;

	if (!count)
		return 0;
	first = sl_op_next(queue->last_given);
	if (count < queue->held) {
		last = first;
		for (uint32_t i = 1; i < count; i++)
			last = sl_op_next(last);
	}
	ret = ring(rq, first, last);
	if (ret) {
		for (count = 0; rq->refused && &first->wr != rq->refused;
		     first = sl_op_next(first))
			count++;
	}
	rq->chains++;
	rq->chained += count;
	mark_given(rq, count);
	return ret;
}

/* With nothing held, the mark serves only to count the queue running dry. */
static void set_low_mark(struct sl_rq *rq)
{
	uint32_t chain = MIN(rq->refill, rq->queue.held);

	sl_queue_set_low_mark(&rq->queue,
			      chain ? rq->queue.depth - chain + 1 : 1);
}

static void set_backlogged(struct sl_rq *rq, bool backlogged)
{
	struct sl_progress *progress = rq->queue.progress;
	int change = backlogged - rq->backlogged;

	if (backlogged)
		rq->held_max = MAX(rq->held_max, rq->queue.held);
	if (!change)
		return;
	rq->backlogged = backlogged;
	progress->backlogs += change;
	if (rq->srq)
		progress->shared_backlogs += change;
	else
		rq->queue.cq->backlogs += change;
}

static void cancel_held(struct sl_rq *rq)
{
	while (rq->queue.held)
		sl_cq_abort(rq->queue.cq, shift_held(rq), IBV_WC_WR_FLUSH_ERR);
	set_backlogged(rq, false);
}

static void trim(struct sl_queue *queue)
{
	while (!queue->held && queue->size > queue->depth)
		sl_op_put(&queue->progress->pool,
			  sl_queue_unlink(queue, queue->last));
}

/* A shared queue has no connection to fail, and tries again later. */
static void refill(struct sl_rq *rq)
{
	int ret = post_held(rq);

	if (ret && !rq->srq) {
		sl_qp_fail(rq->queue.qp);
		return;
	}
	if (ret && !rq->retrying) {
		rq->retrying = true;
		LL_PREPEND2(rq->queue.progress->retries, rq, next_retry);
	}
	trim(&rq->queue);
	set_low_mark(rq);
	set_backlogged(rq, rq->queue.held);
}

static void run(struct sl_queue *queue)
{
	struct sl_rq *rq = container_of(queue, struct sl_rq, queue);
	enum sl_queue_state state = sl_queue_state(queue);

	if (state == SL_QUEUE_OPEN) {
		if (rq->queue.held || rq->backlogged)
			refill(rq);
	} else if (state == SL_QUEUE_DOWN) {
		if (rq->pool)
			sl_bounce_match(rq->pool);
		if (rq->queue.held && sl_queue_is_settled(queue))
			cancel_held(rq);
	}
}

void sl_rq_submit(struct sl_rq *rq)
{
	sl_queue_clear_due(&rq->queue);
	if (room(rq) >= MIN(rq->refill, rq->queue.held)) {
		refill(rq);
	} else {
		set_low_mark(rq);
		set_backlogged(rq, true);
	}
	/*
	 * Receives may have completed unread. Look, unless the backlog is so
	 * long that the new receive could not reach the device anyway.
	 */
	if (rq->queue.held && rq->queue.held <= rq->queue.depth)
		sl_progress_restock(rq->queue.progress, NULL);
}

static void set_depth(struct sl_rq *rq, uint32_t depth)
{
	rq->queue.depth = depth;
	sl_queue_set_low_mark(&rq->queue, 1);
	rq->refill = MIN(REFILL_MAX, (depth + 3) / 4);
}

void sl_rq_use_pool(struct sl_rq *rq, struct sl_bounce *pool, uint32_t depth)
{
	rq->pool = pool;
	set_depth(rq, depth);
}

void sl_rq_init(struct sl_rq *rq, struct sl_progress *progress,
		const struct fi_rx_attr *attr, size_t most)
{
	sl_queue_init(&rq->queue, progress, MIN(attr->size, most), run);
	rq->queue.len_mask = UINT32_MAX;
	rq->iov_limit = MIN(MAX(attr->iov_limit, 1), SL_IOV_MAX);
	rq->single.sg_list = &rq->single_sge;
	rq->single.num_sge = 1;
	set_depth(rq, rq->queue.depth);
}

int sl_rq_attach(struct sl_rq *rq, struct ibv_qp *qp)
{
	int ret = -FI_ECONNABORTED;

	pthread_mutex_lock(&rq->queue.progress->mutex);
	if (sl_queue_state(&rq->queue) == SL_QUEUE_PENDING) {
		rq->ibv = qp;
		ret = post_held(rq);
		set_low_mark(rq);
	}
	if (!ret)
		sl_queue_open(&rq->queue);
	pthread_mutex_unlock(&rq->queue.progress->mutex);
	return ret;
}

ssize_t sl_rq_take_back(struct sl_rq *rq, int err)
{
	struct sl_queue *queue = &rq->queue;

	queue->last = sl_queue_before(queue, queue->last);
	queue->reserve--;
	rq->singles--;
	return sl_progress_refuse(queue->progress, refused(err));
}

static int post_direct(struct sl_rq *rq, struct sl_op *op,
		       const struct iovec *iov, void *const *desc, size_t count)
{
	struct sl_queue *queue = &rq->queue;
	struct ibv_sge sges[SL_IOV_MAX];
	int ret;

	sl_op_lend_buffers(op, sges, iov, desc, count);
	ret = ring(rq, op, op);
	sl_op_reset_buffers(op);
	if (ret)
		return ret;
	if (rq->srq)
		scatter(rq, sl_queue_unlink(queue, queue->last));
	else
		queue->last = op;
	/*
	 * A post that failed before the QP existed may have left it too large.
	 */
	trim(queue);
	rq->try_up_to = INT32_MAX;
	queue->reserve++;
	rq->singles++;
	return 0;
}

static int post(struct sl_rq *rq, const struct iovec *iov, void *const *desc,
		size_t count, void *context, uint64_t flags)
{
	struct sl_queue *queue = &rq->queue;
	enum sl_queue_state state = sl_queue_state(queue);
	int ret = sl_queue_grow(queue, queue->size < queue->depth
					       ? queue->depth
					       : SL_BACKLOG_MAX + queue->depth);
	struct sl_op *op = sl_queue_spare(queue);

	if (ret)
		return ret;
	sl_rq_track(op, context, sl_rq_op_flags(flags));
	if (state == SL_QUEUE_OPEN && !(flags & FI_MORE) && !queue->held &&
	    room(rq))
		return post_direct(rq, op, iov, desc, count);

	ret = sl_op_keep_buffers(op, iov, desc, count);
	if (ret) {
		trim(queue);
		return ret;
	}
	rq->wide += sl_op_is_wide(op);
	sl_rq_hold(rq, op);
	if (state == SL_QUEUE_PENDING)
		set_backlogged(rq, queue->held > queue->depth);
	else if (state == SL_QUEUE_DOWN)
		run(queue);
	else if (flags & FI_MORE)
		sl_queue_set_due(queue);
	else
		sl_rq_submit(rq);
	return 0;
}

static bool is_full(struct sl_rq *rq)
{
	bool guarded = guard_attach(rq);
	bool full = (rq->pool ? rq->pool->wanted_count : rq->queue.held) >=
		    SL_BACKLOG_MAX;

	unguard_attach(rq, guarded);
	return full;
}

static int admit(struct sl_rq *rq, const struct iovec *iov, void *const *desc,
		 size_t count, void *context, uint64_t flags)
{
	struct sl_progress *progress = rq->queue.progress;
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
		sl_progress_flush(progress);
		sl_progress_restock(progress, NULL);
		if (is_full(rq))
			return -FI_EAGAIN;
	}

	guarded = guard_attach(rq);
	ret = rq->pool ? sl_bounce_post(rq->pool, iov, desc, count, context,
					flags)
		       : post(rq, iov, desc, count, context, flags);
	unguard_attach(rq, guarded);
	return ret;
}

ssize_t sl_rq_post(struct sl_rq *rq, const struct iovec *iov, void *const *desc,
		   size_t count, void *context, uint64_t flags)
{
	int ret = admit(rq, iov, desc, count, context, flags);

	return ret ? sl_progress_refuse(rq->queue.progress, ret) : 0;
}

void sl_rq_pace(struct sl_rq *rq)
{
	struct sl_queue *queue = &rq->queue;
	uint32_t low_mark = (queue->depth + 3) / 4;

	if (queue->held >= rq->refill || sl_rq_given(rq) < low_mark)
		sl_rq_submit(rq);
	else
		sl_queue_set_low_mark(queue, low_mark);
}

ssize_t sl_rq_repost_slowly(struct sl_rq *rq, void *buf, size_t len, void *desc,
			    void *context)
{
	struct sl_queue *queue = &rq->queue;
	struct iovec iov = {buf, len};

	if (sl_queue_state(queue) != SL_QUEUE_OPEN ||
	    sl_queue_grow(queue, queue->depth) ||
	    !sl_rq_try_hold(rq, buf, len, desc, context,
			    sl_rq_op_flags(FI_COMPLETION)))
		return sl_rq_post(rq, &iov, &desc, 1, context, FI_COMPLETION);
	sl_rq_pace(rq);
	return 0;
}

void sl_rq_cancel(struct sl_rq *rq)
{
	while (sl_queue_oldest(&rq->queue))
		sl_cq_abort(rq->queue.cq, sl_queue_shift(&rq->queue),
			    IBV_WC_WR_FLUSH_ERR);
	cancel_held(rq);
	if (rq->pool)
		sl_bounce_cleanup(rq->pool);
	sl_queue_cleanup(&rq->queue);
}

void sl_rq_count(struct sl_rq *rq, struct fi_sl_stats *stats)
{
	bool guarded = guard_attach(rq);

	stats->rx_requests = rq->singles + rq->chained;
	stats->rx_doorbells = rq->singles + rq->chains;
	stats->rx_backlog = rq->queue.held;
	stats->rx_backlog_max = rq->held_max;
	stats->rx_dry = rq->queue.dry;
	if (rq->pool) {
		stats->rx_backlog = rq->pool->wanted_count;
		stats->rx_pool_held = rq->pool->held_count;
		stats->rx_pool_copies = rq->pool->copies;
	}
	unguard_attach(rq, guarded);
}

int sl_rq_open_shared(struct sl_rq *rq)
{
	struct sl_progress *progress = rq->queue.progress;
	struct ibv_srq_init_attr init = {0};

	if (!progress->device.max_srq)
		return -FI_ENOSYS;

	init.attr.max_wr = rq->queue.depth;
	init.attr.max_sge = rq->iov_limit;
	rq->srq = ibv_create_srq(progress->pd, &init);
	if (!rq->srq)
		return sl_errno();
	sl_queue_open(&rq->queue);
	return 0;
}

int sl_rq_close_shared(struct sl_rq *rq)
{
	struct sl_op_pool *pool = &rq->queue.progress->pool;
	struct ibv_recv_wr *wr, *next;
	int ret = ibv_destroy_srq(rq->srq);

	if (ret)
		return -abs(ret);
	LL_FOREACH_SAFE(rq->scattered, wr, next)
		sl_op_put(pool, sl_op_of(wr));
	while (rq->queue.held)
		sl_op_put(pool, shift_held(rq));
	if (rq->retrying)
		LL_DELETE2(rq->queue.progress->retries, rq, next_retry);
	set_backlogged(rq, false);
	sl_queue_cleanup(&rq->queue);
	return 0;
}
