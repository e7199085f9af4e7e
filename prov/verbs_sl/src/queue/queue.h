/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What send and receive queues have in common: a ring of operations.
 *
 *   done -> [given to the device] -> [held back] last -> [spare] -> done
 *
 * Posting moves @last on, and completing moves @done, so neither touches a
 * list. The ring grows from the progress's pool, and an operation leaves it
 * only to wait somewhere else.
 */
#ifndef SL_QUEUE_H
#define SL_QUEUE_H

#include <stdatomic.h>

#include "queue/progress.h"

enum sl_queue_state {
	SL_QUEUE_OPEN,
	SL_QUEUE_PENDING, /* the device does not take work yet */
	SL_QUEUE_DOWN,	  /* and never will again */
};

struct sl_queue {
	/*
	 * The one field that changes without the progress's lock: connections
	 * come and go in EQ reads, which FI_THREAD_DOMAIN does not serialise.
	 */
	atomic_int state;
	uint32_t held; /* operations that are not for the device yet */
	struct sl_op *done, *last;
	/* Each completion takes one off; below 0, it is under its low mark. */
	int64_t reserve;
	size_t len_mask; /* byte_len means nothing for a send */

	uint32_t depth;
	uint32_t size;	  /* of the ring, without @done */
	int64_t low_mark; /* what @reserve is counted from */
	uint64_t dry;	  /* times that the device was left with nothing */
	struct sl_op *last_given; /* valid while any are held */
	struct sl_progress *progress;
	struct sl_cq *cq; /* NULL until bound, and for a shared queue */
	struct sl_qp *qp; /* NULL for a shared queue */
	void (*run)(struct sl_queue *queue);
	struct sl_queue *prev, *next; /* in progress->due, if prev is set */
	bool broken;		      /* the device has reported an error */
};

void sl_queue_init(struct sl_queue *queue, struct sl_progress *progress,
		   size_t depth, void (*run)(struct sl_queue *queue));

/* Gives the ring back to the pool, with whatever is left in it. */
void sl_queue_cleanup(struct sl_queue *queue);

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
		DL_APPEND(queue->progress->due, queue);
}

void sl_queue_clear_due(struct sl_queue *queue);

SL_INLINE void sl_queue_set_low_mark(struct sl_queue *queue, int64_t mark)
{
	queue->reserve += queue->low_mark - mark;
	queue->low_mark = mark;
}

/* The operation that the next post will use, unless it is queue->done. */
SL_INLINE struct sl_op *sl_queue_spare(const struct sl_queue *queue)
{
	return sl_op_next(queue->last);
}

SL_INLINE bool sl_queue_has_spare(const struct sl_queue *queue)
{
	return sl_queue_spare(queue) != queue->done;
}

/*
 * Makes sure of a spare, in a ring of at most @limit; -FI_EAGAIN if it is full.
 */
int sl_queue_grow(struct sl_queue *queue, uint32_t limit);

/* Makes @op, which is in no ring, the spare of a ring that has been grown. */
void sl_queue_lend(struct sl_queue *queue, struct sl_op *op);

/* Uses the spare for an operation that is held back. */
SL_INLINE void sl_queue_hold(struct sl_queue *queue, struct sl_op *op)
{
	if (!queue->held++)
		queue->last_given = queue->last;
	queue->last = op;
}

SL_INLINE struct sl_op *sl_queue_last_given(const struct sl_queue *queue)
{
	return queue->held ? queue->last_given : queue->last;
}

/* The oldest operation that the device has, if any. */
static inline struct sl_op *sl_queue_oldest(const struct sl_queue *queue)
{
	return sl_queue_last_given(queue) == queue->done
		       ? NULL
		       : sl_op_next(queue->done);
}

/* Counts one completion against the low mark. */
SL_INLINE void sl_queue_count_down(struct sl_queue *queue)
{
	if (sl_likely(--queue->reserve >= 0))
		return;
	/* Reading it again lets the usual case subtract in memory. */
	atomic_signal_fence(memory_order_seq_cst);
	queue->dry += queue->reserve == -queue->low_mark &&
		      sl_queue_state(queue) == SL_QUEUE_OPEN;
	if (queue->low_mark > 1 || queue->held)
		sl_queue_set_due(queue);
}

/*
 * The device is done with @op, and so with all before it, as it goes in order.
 */
SL_INLINE void sl_queue_retire(struct sl_queue *queue, struct sl_op *op)
{
	queue->done = op;
	sl_queue_count_down(queue);
}

/* The operation before @op, found by walking the ring. */
struct sl_op *sl_queue_before(const struct sl_queue *queue,
			      const struct sl_op *op);

/* Takes the operation after @before out of the ring. */
struct sl_op *sl_queue_unlink(struct sl_queue *queue, struct sl_op *before);

/* Retires the oldest operation, and takes it out of the ring. */
struct sl_op *sl_queue_shift(struct sl_queue *queue);

/*
 * For a queue that is down: whether all that the device has has made its
 * entry. If not, the queue falls due again later.
 */
bool sl_queue_is_settled(struct sl_queue *queue);

#endif /* SL_QUEUE_H */
