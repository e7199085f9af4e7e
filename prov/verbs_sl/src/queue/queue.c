/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "queue/queue.h"

void sl_queue_init(struct sl_queue *queue, struct sl_engine *engine,
		   size_t depth, void (*run)(struct sl_queue *queue))
{
	atomic_init(&queue->state, SL_QUEUE_PENDING);
	/* All of a queue's completions must fit into one device CQ. */
	queue->depth = MIN(MAX(depth, 1), (size_t) engine->device.max_cqe);
	queue->engine = engine;
	queue->run = run;
	sl_op_list_init(&queue->posted);
	sl_op_list_init(&queue->waiting);
}

void sl_queue_clear_due(struct sl_queue *queue)
{
	if (queue->prev) {
		DL_DELETE(queue->engine->due, queue);
		queue->prev = NULL;
	}
}

bool sl_queue_is_settled(struct sl_queue *queue)
{
	struct ibv_recv_wr *wr;

	/* A quiet send that succeeded may never be heard of. */
	LL_FOREACH(queue->posted.head, wr) {
		if (!(sl_op_of(wr)->flags & SL_OP_QUIET)) {
			queue->low_mark = UINT32_MAX;
			return false;
		}
	}
	return true;
}
