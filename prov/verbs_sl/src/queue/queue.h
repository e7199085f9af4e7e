/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What send and receive queues have in common. */
#ifndef SL_QUEUE_H
#define SL_QUEUE_H

#include <stdatomic.h>

#include "queue/engine.h"

enum sl_queue_state {
	SL_QUEUE_OPEN,
	SL_QUEUE_PENDING, /* the device does not take work yet */
	SL_QUEUE_DOWN,	  /* and never will again */
};

struct sl_queue {
	/*
	 * The one field that changes without the engine's lock: connections
	 * come and go in EQ reads, which FI_THREAD_DOMAIN does not serialise.
	 */
	atomic_int state;
	uint32_t depth;
	uint32_t used;	   /* device slots taken: the length of @posted */
	uint32_t low_mark; /* the queue falls due when @used drops below */
	uint32_t len_mask; /* byte_len means nothing for a send */
	struct sl_op_list posted;
	struct sl_op_list waiting; /* accepted, but not for the device yet */

	struct sl_engine *engine;
	struct sl_cq *cq; /* NULL until bound, and for a shared queue */
	struct sl_qp *qp; /* NULL for a shared queue */
	void (*run)(struct sl_queue *queue);
	struct sl_queue *prev, *next; /* in engine->due, if prev is set */
	bool broken;		      /* the device has reported an error */
};

void sl_queue_init(struct sl_queue *queue, struct sl_engine *engine,
		   size_t depth, void (*run)(struct sl_queue *queue));

/* Acquires what was written before sl_queue_open(): the QP, above all. */
SL_INLINE enum sl_queue_state sl_queue_state(struct sl_queue *queue)
{
	return atomic_load_explicit(&queue->state, memory_order_acquire);
}

/* Needs no lock. A queue that is down stays down. */
static inline void sl_queue_open(struct sl_queue *queue)
{
	int pending = SL_QUEUE_PENDING;

	atomic_compare_exchange_strong(&queue->state, &pending, SL_QUEUE_OPEN);
}

/* The next progress call of the domain will run the queue. */
SL_INLINE void sl_queue_set_due(struct sl_queue *queue)
{
	if (!queue->prev)
		DL_APPEND(queue->engine->due, queue);
}

void sl_queue_clear_due(struct sl_queue *queue);

/* Takes the oldest operation out of the device's part of the queue. */
SL_INLINE struct sl_op *sl_queue_shift(struct sl_queue *queue)
{
	struct sl_op *op = sl_op_shift(&queue->posted);

	if (sl_unlikely(--queue->used < queue->low_mark))
		sl_queue_set_due(queue);
	return op;
}

/*
 * For a queue that is down: whether everything ahead of the waiting
 * operations has made its entry. If not, the queue falls due again later.
 */
bool sl_queue_is_settled(struct sl_queue *queue);

#endif /* SL_QUEUE_H */
