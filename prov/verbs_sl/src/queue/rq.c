/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "queue/cq.h"
#include "queue/qp.h"

#define CHAIN_MIN 32

static bool rq_is_shared(const struct sl_rq *rq)
{
	return !rq->queue.qp;
}

static uint32_t rq_room(const struct sl_rq *rq)
{
	SL_ASSERT(sl_rq_in_device(rq) <= rq->queue.depth);
	return rq->queue.depth - sl_rq_in_device(rq);
}

/*
 * libfabric 2 makes the QP inside an EQ read, which may run in another thread
 * even under FI_THREAD_DOMAIN. So until the queue has its QP, it takes the
 * mutex at that level too. Returns whether it did.
 */
static bool rq_exclude_attach(struct sl_rq *rq)
{
	struct sl_progress *progress = rq->queue.progress;

	if (progress->locking || sl_queue_state(&rq->queue) != SL_QUEUE_PENDING)
		return false;
	sl_mutex_lock(&progress->mutex);
	return true;
}

static void rq_allow_attach(struct sl_rq *rq, bool excluded)
{
	if (excluded)
		sl_mutex_unlock(&rq->queue.progress->mutex);
}

static void rq_drop_buffers(struct sl_rq *rq, struct sl_op *op)
{
	rq->held_multi_sge -= sl_op_is_multi_sge(op);
	sl_op_drop_buffers(op);
}

/* Takes the oldest held receive out of the ring. */
static struct sl_op *rq_shift_held(struct sl_rq *rq)
{
	struct sl_op *op = sl_queue_unlink(&rq->queue, rq->queue.last_posted);

	rq->queue.held--;
	rq_drop_buffers(rq, op);
	return op;
}

/* Notes that the device has taken the first @count held receives. */
static void rq_mark_posted(struct sl_rq *rq, uint32_t count)
{
	struct sl_queue *queue = &rq->queue;

	queue->above_mark += (int32_t) count;
	queue->posted += count;
	queue->chained += count;
	queue->chains++;
	if (rq_is_shared(rq)) {
		while (count--)
			sl_srq_track(sl_srq_of(queue), rq_shift_held(rq));
	} else if (count == queue->held && !rq->held_multi_sge) {
		queue->held = 0;
	} else {
		for (; count; count--, queue->held--) {
			queue->last_posted = sl_op_next(queue->last_posted);
			rq_drop_buffers(rq, queue->last_posted);
		}
	}
}

static SL_COLD int rq_refused(int err)
{
	SL_WARN(FI_LOG_EP_DATA, "the device refused a receive: %s\n",
		strerror(abs(err)));
	return abs(err) == ENOMEM ? -FI_EAGAIN : -abs(err);
}

/* Posts the part of the ring from @first to @last. */
static int rq_post_ops(struct sl_rq *rq, struct sl_op *first,
		       struct sl_op *last)
{
	struct ibv_recv_wr *rest = last->wr.next;
	int ret;

	rq->refused = NULL;
	last->wr.next = NULL;
	if (rq_is_shared(rq))
		ret = ibv_post_srq_recv(sl_srq_of(&rq->queue)->ibv, &first->wr,
					&rq->refused);
	else
		ret = ibv_post_recv(rq->ibv, &first->wr, &rq->refused);
	last->wr.next = rest;
	return ret ? rq_refused(ret) : 0;
}

/* This touches only @rq, so that sl_rq_attach() may call it. */
static int rq_post_held(struct sl_rq *rq)
{
	struct sl_queue *queue = &rq->queue;
	uint32_t count = MIN(rq_room(rq), queue->held);
	struct sl_op *first, *last = queue->last;
	int ret;

	if (!count)
		return 0;
	first = sl_op_next(queue->last_posted);
	if (count < queue->held) {
		last = first;
		for (uint32_t i = 1; i < count; i++)
			last = sl_op_next(last);
	}
	ret = rq_post_ops(rq, first, last);
	if (ret) {
		for (count = 0; rq->refused && &first->wr != rq->refused;
		     first = sl_op_next(first))
			count++;
	}
	rq_mark_posted(rq, count);
	return ret;
}

/* Has the queue fall due once the device has room for a chain. */
static void rq_set_low_mark(struct sl_rq *rq)
{
	uint32_t chain = MIN(rq->chain_min, rq->queue.held);

	sl_queue_set_low_mark(&rq->queue,
			      chain ? rq->queue.depth - chain + 1 : 1);
}

void sl_rq_announce_backlog(struct sl_rq *rq)
{
	struct sl_cq *cq;

	DL_FOREACH(rq->queue.progress->cqs, cq) {
		if (cq != rq->queue.cq)
			sl_cq_wake_sleepers(cq);
	}
}

static void rq_set_backlogged(struct sl_rq *rq, bool backlogged)
{
	struct sl_progress *progress = rq->queue.progress;
	int change = backlogged - rq->backlogged;

	if (backlogged)
		rq->held_max = MAX(rq->held_max, rq->queue.held);
	if (!change)
		return;
	rq->backlogged = backlogged;
	progress->backlogs += change;
	if (rq_is_shared(rq))
		progress->shared_backlogs += change;
	else
		rq->queue.cq->backlogs += change;
	if (backlogged)
		sl_rq_announce_backlog(rq);
}

static void rq_cancel_held(struct sl_rq *rq)
{
	while (rq->queue.held)
		sl_qp_abort(rq_shift_held(rq), IBV_WC_WR_FLUSH_ERR);
	rq_set_backlogged(rq, false);
}

void sl_rq_discard_held(struct sl_rq *rq)
{
	while (rq->queue.held)
		sl_op_put(&rq->queue.progress->op_pool, rq_shift_held(rq));
	rq_set_backlogged(rq, false);
}

/* Once nothing is held, shrinks the ring to the size of the device's queue. */
static void rq_trim_ring(struct sl_queue *queue)
{
	while (!queue->held && queue->size > queue->depth)
		sl_op_put(&queue->progress->op_pool,
			  sl_queue_unlink(queue, queue->last));
}

static void rq_refill(struct sl_rq *rq)
{
	int ret = rq_post_held(rq);

	if (ret && !rq_is_shared(rq)) {
		sl_qp_fail(rq->queue.qp);
		return;
	}
	/* A shared queue has no one connection to fail. */
	if (ret)
		sl_srq_retry_later(sl_srq_of(&rq->queue));
	rq_trim_ring(&rq->queue);
	rq_set_low_mark(rq);
	rq_set_backlogged(rq, rq->queue.held);
}

static void rq_run(struct sl_queue *queue)
{
	struct sl_rq *rq = container_of(queue, struct sl_rq, queue);
	enum sl_queue_state state = sl_queue_state(queue);

	if (state == SL_QUEUE_OPEN) {
		if (queue->held || rq->backlogged)
			rq_refill(rq);
	} else if (state == SL_QUEUE_DOWN) {
		if (rq->bounce)
			sl_bounce_match(rq->bounce);
		if (queue->held && sl_queue_is_settled(queue))
			rq_cancel_held(rq);
	}
}

void sl_rq_submit(struct sl_rq *rq)
{
	struct sl_queue *queue = &rq->queue;

	sl_queue_clear_due(queue);
	if (rq_room(rq) >= MIN(rq->chain_min, queue->held)) {
		rq_refill(rq);
	} else {
		rq_set_low_mark(rq);
		rq_set_backlogged(rq, true);
	}
	/*
	 * Receives may have completed unread, so poll for them. Skip that if
	 * the backlog is so long that the new receive could not be posted
	 * anyway.
	 */
	if (queue->held && queue->held <= queue->depth)
		sl_progress_restock(queue->progress, NULL);
}

void sl_rq_set_depth(struct sl_rq *rq, uint32_t depth)
{
	rq->queue.depth = depth;
	sl_queue_set_low_mark(&rq->queue, 1);
	rq->chain_min = MIN(CHAIN_MIN, (depth + 3) / 4);
}

void sl_rq_init(struct sl_rq *rq, struct sl_progress *progress,
		const struct sl_rq_attr *attr, size_t device_limit)
{
	sl_queue_init(&rq->queue, progress, MIN(attr->depth, device_limit),
		      rq_run);
	rq->iov_limit = MIN(MAX(attr->iov_limit, 1), SL_IOV_MAX);
	rq->single.sg_list = &rq->single_sge;
	rq->single.num_sge = 1;
	sl_rq_set_depth(rq, rq->queue.depth);
}

int sl_rq_attach(struct sl_rq *rq, struct ibv_qp *qp)
{
	int ret = -FI_ECONNABORTED;

	sl_mutex_lock(&rq->queue.progress->mutex);
	if (sl_queue_state(&rq->queue) == SL_QUEUE_PENDING) {
		rq->ibv = qp;
		ret = rq_post_held(rq);
		rq_set_low_mark(rq);
	}
	if (!ret)
		sl_queue_open(&rq->queue);
	sl_mutex_unlock(&rq->queue.progress->mutex);
	return ret;
}

ssize_t sl_rq_post_recv_failed(struct sl_rq *rq, int err)
{
	sl_queue_unpost(&rq->queue);
	rq->queue.above_mark--;
	return sl_progress_refuse(rq->queue.progress, rq_refused(err));
}

static int rq_post_now(struct sl_rq *rq, struct sl_op *op,
		       const struct iovec *iov, void *const *desc, size_t count)
{
	struct sl_queue *queue = &rq->queue;
	struct ibv_sge sges[SL_IOV_MAX];
	int ret;

	sl_op_lend_buffers(op, sges, iov, desc, count);
	ret = rq_post_ops(rq, op, op);
	sl_op_reset_buffers(op);
	if (ret)
		return ret;
	if (rq_is_shared(rq)) {
		sl_srq_track(sl_srq_of(queue),
			     sl_queue_unlink(queue, queue->last));
		queue->posted++;
	} else {
		sl_queue_post(queue, op);
	}
	queue->above_mark++;
	/* The ring may have grown for a backlog before there was a QP. */
	rq_trim_ring(queue);
	rq->direct = !rq_is_shared(rq);
	return 0;
}

static int rq_post_or_hold(struct sl_rq *rq, const struct iovec *iov,
			   void *const *desc, size_t count, void *context,
			   uint32_t op_flags, bool more)
{
	struct sl_queue *queue = &rq->queue;
	enum sl_queue_state state = sl_queue_state(queue);
	int ret = sl_queue_grow(queue, queue->size < queue->depth
					       ? queue->depth
					       : SL_BACKLOG_MAX + queue->depth);
	struct sl_op *op = sl_queue_spare(queue);

	if (ret)
		return ret;
	op->context = context;
	op->flags = op_flags;
	if (state == SL_QUEUE_OPEN && !more && !queue->held && rq_room(rq))
		return rq_post_now(rq, op, iov, desc, count);

	ret = sl_op_keep_buffers(op, iov, desc, count);
	if (ret) {
		rq_trim_ring(queue);
		return ret;
	}
	rq->held_multi_sge += sl_op_is_multi_sge(op);
	sl_rq_hold(rq, op);
	if (state == SL_QUEUE_PENDING)
		rq_set_backlogged(rq, queue->held > queue->depth);
	else if (state == SL_QUEUE_DOWN)
		rq_run(queue);
	else if (more)
		sl_queue_set_due(queue);
	else
		sl_rq_submit(rq);
	return 0;
}

static bool rq_backlog_is_full(struct sl_rq *rq)
{
	bool excluded = rq_exclude_attach(rq);
	uint32_t backlog =
		rq->bounce ? rq->bounce->receive_count : rq->queue.held;

	rq_allow_attach(rq, excluded);
	return backlog >= SL_BACKLOG_MAX;
}

static int rq_check_post(struct sl_rq *rq, size_t count)
{
	struct sl_progress *progress = rq->queue.progress;

	if (!rq_is_shared(rq) && !rq->queue.cq)
		return -FI_ENOCQ;
	/* Such an endpoint's receives go to its shared context. */
	if (!rq_is_shared(rq) && rq->queue.qp->srq)
		return -FI_ENOSYS;
	if (count > rq->iov_limit) {
		SL_WARN(FI_LOG_EP_DATA,
			"%zu buffers exceed the iov_limit of %zu\n", count,
			rq->iov_limit);
		return -FI_EINVAL;
	}
	if (!rq_backlog_is_full(rq))
		return 0;
	sl_progress_flush(progress);
	sl_progress_restock(progress, NULL);
	return rq_backlog_is_full(rq) ? -FI_EAGAIN : 0;
}

ssize_t sl_rq_post(struct sl_rq *rq, const struct iovec *iov, void *const *desc,
		   size_t count, void *context, uint32_t op_flags, bool more)
{
	int ret = rq_check_post(rq, count);

	SL_ASSERT_PROGRESS_LOCKED(rq->queue.progress);
	if (!ret) {
		bool excluded = rq_exclude_attach(rq);

		ret = rq->bounce ? sl_bounce_post(rq->bounce, iov, desc, count,
						  context, op_flags, more)
				 : rq_post_or_hold(rq, iov, desc, count,
						   context, op_flags, more);
		rq_allow_attach(rq, excluded);
	}
	return ret ? sl_progress_refuse(rq->queue.progress, ret) : 0;
}

/* Reposts wait until they fill a chain, or the device is down to a quarter. */
void sl_rq_pace_reposts(struct sl_rq *rq)
{
	struct sl_queue *queue = &rq->queue;
	uint32_t quarter = (queue->depth + 3) / 4;

	if (queue->held >= rq->chain_min || sl_rq_in_device(rq) < quarter)
		sl_rq_submit(rq);
	else
		sl_queue_set_low_mark(queue, quarter);
}

ssize_t sl_rq_repost_slowly(struct sl_rq *rq, void *buf, size_t len, void *desc,
			    void *context, uint32_t op_flags)
{
	struct sl_queue *queue = &rq->queue;
	struct iovec iov = {buf, len};

	if (!sl_queue_is_open(queue) || sl_queue_grow(queue, queue->depth) ||
	    !sl_rq_try_hold(rq, buf, len, desc, context, op_flags))
		return sl_rq_post(rq, &iov, &desc, 1, context, op_flags, false);
	sl_rq_pace_reposts(rq);
	return 0;
}

void sl_rq_cleanup(struct sl_rq *rq)
{
	while (sl_queue_oldest(&rq->queue))
		sl_qp_abort(sl_queue_shift(&rq->queue), IBV_WC_WR_FLUSH_ERR);
	rq_cancel_held(rq);
	if (rq->bounce)
		sl_bounce_cleanup(rq->bounce);
	sl_queue_cleanup(&rq->queue);
}

void sl_rq_count(struct sl_rq *rq, struct fi_sl_stats *stats)
{
	bool excluded = rq_exclude_attach(rq);

	stats->rx_requests = rq->queue.posted;
	stats->rx_doorbells = sl_queue_doorbells(&rq->queue);
	stats->rx_backlog = rq->queue.held;
	stats->rx_backlog_max = rq->held_max;
	stats->rx_dry = rq->queue.dry;
	if (rq->bounce) {
		stats->rx_backlog = rq->bounce->receive_count;
		stats->rx_pool_held = rq->bounce->message_count;
		stats->rx_pool_copies = rq->bounce->copies;
	}
	rq_allow_attach(rq, excluded);
}
