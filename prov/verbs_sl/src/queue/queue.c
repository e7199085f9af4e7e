/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "queue/cq.h"

#define GROWTH_MAX 16
#define ALWAYS_DUE (INT64_MAX / 2)

/* The full ring of every queue that has none yet. It is never written. */
static struct sl_op no_ring = {.wr.next = &no_ring.wr};

void sl_queue_init(struct sl_queue *queue, struct sl_progress *progress,
		   size_t depth, void (*run)(struct sl_queue *queue))
{
	atomic_init(&queue->state, SL_QUEUE_PENDING);
	/* All of a queue's completions must fit into one device CQ. */
	queue->depth = MIN(MAX(depth, 1), (size_t) progress->device.max_cqe);
	queue->progress = progress;
	queue->run = run;
	queue->done = queue->last = &no_ring;
}

void sl_queue_cleanup(struct sl_queue *queue)
{
	struct sl_op_pool *pool = &queue->progress->pool;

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
	if (queue->prev) {
		DL_DELETE(queue->progress->due, queue);
		queue->prev = NULL;
	}
}

void sl_queue_lend(struct sl_queue *queue, struct sl_op *op)
{
	op->queue = queue;
	op->wr.next = queue->last->wr.next;
	queue->last->wr.next = &op->wr;
	queue->size++;
}

static int start_ring(struct sl_queue *queue)
{
	int ret = sl_op_pool_stock(&queue->progress->pool);
	struct sl_op *op;

	if (ret)
		return ret;
	op = sl_op_get(&queue->progress->pool);
	op->queue = queue;
	op->wr.next = &op->wr;
	queue->done = queue->last = op;
	return 0;
}

int sl_queue_grow(struct sl_queue *queue, uint32_t limit)
{
	struct sl_op_pool *pool = &queue->progress->pool;
	uint32_t goal = queue->size + MIN(queue->size + 1, GROWTH_MAX);
	int ret;

	if (sl_queue_has_spare(queue))
		return 0;
	if (queue->size >= limit)
		return -FI_EAGAIN;
	ret = queue->done == &no_ring ? start_ring(queue) : 0;
	if (!ret)
		ret = sl_op_pool_stock(pool);
	while (!ret && pool->free && queue->size < MIN(goal, limit))
		sl_queue_lend(queue, sl_op_get(pool));
	return ret;
}

struct sl_op *sl_queue_before(const struct sl_queue *queue,
			      const struct sl_op *op)
{
	struct sl_op *before = queue->done;

	while (sl_op_next(before) != op)
		before = sl_op_next(before);
	return before;
}

struct sl_op *sl_queue_unlink(struct sl_queue *queue, struct sl_op *before)
{
	struct sl_op *op = sl_op_next(before);

	before->wr.next = op->wr.next;
	if (queue->last == op)
		queue->last = before;
	if (queue->last_given == op)
		queue->last_given = before;
	queue->size--;
	return op;
}

struct sl_op *sl_queue_shift(struct sl_queue *queue)
{
	sl_queue_retire(queue, queue->done);
	return sl_queue_unlink(queue, queue->done);
}

bool sl_queue_is_settled(struct sl_queue *queue)
{
	const struct sl_op *last;

	if (sl_queue_oldest(queue))
		sl_cq_drain(queue->cq);
	last = sl_queue_last_given(queue);
	/* A quiet send that succeeded may never be heard of. */
	for (struct sl_op *op = queue->done; op != last;) {
		op = sl_op_next(op);
		if (!sl_op_is_quiet_send(op)) {
			sl_queue_set_low_mark(queue, ALWAYS_DUE);
			return false;
		}
	}
	return true;
}
