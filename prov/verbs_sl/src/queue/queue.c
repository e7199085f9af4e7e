/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "queue/cq.h"

#define GROWTH_MAX 16

/* A queue without a ring points here, and so looks full. Nothing writes it. */
static struct sl_op no_ring = {.wr.next = &no_ring.wr};

void sl_queue_init(struct sl_queue *queue, struct sl_progress *progress,
		   size_t depth, void (*run)(struct sl_queue *queue))
{
	atomic_init(&queue->state, SL_QUEUE_PENDING);
	/* All of a queue's completions must fit into one device CQ. */
	queue->depth = MIN(MAX(depth, 1), (size_t) progress->device.max_cqe);
	queue->progress = progress;
	queue->figures = progress->stats_file.figures;
	queue->pool = &progress->op_pool;
	queue->run = run;
	queue->done = queue->last = &no_ring;
}

void sl_queue_cleanup(struct sl_queue *queue)
{
	struct sl_op_pool *pool = queue->pool;

	sl_queue_clear_due(queue);
	if (queue->done == &no_ring)
		return;
	while (queue->size)
		sl_op_put(pool, sl_queue_unlink(queue, queue->done));
	sl_op_put(pool, queue->done);
	queue->done = queue->last = &no_ring;
}

void sl_queue_clear_due(struct sl_queue *queue)
{
	if (sl_queue_is_due(queue)) {
		DL_DELETE(queue->progress->due, queue);
		queue->prev = NULL;
	}
}

void sl_queue_add_spare(struct sl_queue *queue, struct sl_op *op)
{
	SL_ASSERT(queue->last != &no_ring);
	op->queue = queue;
	op->wr.next = queue->last->wr.next;
	queue->last->wr.next = &op->wr;
	queue->size++;
}

static int queue_start_ring(struct sl_queue *queue)
{
	struct sl_op *op = sl_op_get(queue->pool);

	if (!op)
		return -FI_ENOMEM;
	op->queue = queue;
	op->wr.next = &op->wr;
	queue->done = queue->last = op;
	return 0;
}

int sl_queue_grow(struct sl_queue *queue, uint32_t limit)
{
	uint32_t goal = queue->size + MIN(queue->size + 1, GROWTH_MAX);

	if (sl_queue_has_spare(queue))
		return 0;
	if (queue->size >= limit)
		return -FI_EAGAIN;
	if (queue->done == &no_ring && queue_start_ring(queue))
		return -FI_ENOMEM;
	while (queue->size < MIN(goal, limit)) {
		struct sl_op *op = sl_op_get(queue->pool);

		if (!op)
			break;
		sl_queue_add_spare(queue, op);
	}
	return sl_queue_has_spare(queue) ? 0 : -FI_ENOMEM;
}

void sl_queue_unpost(struct sl_queue *queue)
{
	queue->last = sl_queue_before(queue, queue->last);
	queue->posted--;
}

struct sl_op *sl_queue_before(const struct sl_queue *queue,
			      const struct sl_op *op)
{
	struct sl_op *before = queue->done;

	SL_ASSERT(op->queue == queue);
	while (sl_op_next(before) != op)
		before = sl_op_next(before);
	return before;
}

struct sl_op *sl_queue_unlink(struct sl_queue *queue, struct sl_op *before)
{
	struct sl_op *op = sl_op_next(before);

	SL_ASSERT(queue->size && op != queue->done);
	before->wr.next = op->wr.next;
	if (queue->last == op)
		queue->last = before;
	if (queue->last_posted == op)
		queue->last_posted = before;
	queue->size--;
	return op;
}

struct sl_op *sl_queue_shift(struct sl_queue *queue)
{
	const struct sl_op *op = sl_op_next(queue->done);

	SL_ASSERT(op == sl_queue_oldest(queue));
	if (op->flags & FI_RECV)
		sl_queue_count_receive(queue);
	if (op->flags & SL_OP_AWAITED)
		sl_queue_set_due(queue);
	return sl_queue_unlink(queue, queue->done);
}

bool sl_queue_is_settled(struct sl_queue *queue)
{
	struct sl_op *op, *awaited = NULL;

	SL_ASSERT(sl_queue_state(queue) == SL_QUEUE_DOWN);
	if (sl_queue_oldest(queue))
		sl_cq_drain(queue->cq);
	SL_QUEUE_FOREACH_POSTED(queue, op) {
		if (!sl_op_is_silent_send(op) || (op->flags & SL_OP_ENDS_CHAIN))
			awaited = op;
	}
	if (awaited)
		awaited->flags |= SL_OP_AWAITED;
	return !awaited;
}
