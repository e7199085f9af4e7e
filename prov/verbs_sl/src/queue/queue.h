/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What send and receive queues have in common: a ring of operations.
 *
 *   done -> [posted to the device] -> [held back] last -> [spare] -> done
 *
 * A post moves @last on, and a completion moves @done, so neither changes a
 * link. The ring grows from a pool. An operation leaves it only when
 * it has to wait somewhere else.
 */
#ifndef SL_QUEUE_H
#define SL_QUEUE_H

#include <stdatomic.h>

#include "queue/progress.h"

enum sl_queue_state {
	SL_QUEUE_OPEN,
	SL_QUEUE_PENDING, /* the device does not take work yet */
	SL_QUEUE_DOWN,	  /* the device will never take work again */
};

/*
 * Takes an SL_OP_INTERNAL operation that has ended, whether it succeeded,
 * failed or was never posted. @qp_num is the QP on which a receive completed.
 * The handler owns @op, and in the end puts it back into the pool or a ring. It
 * must not poll or post, but may mark a queue as due.
 */
typedef void sl_complete_fn(struct sl_op *op, uint32_t qp_num);

struct sl_queue {
	/*
	 * This is the only field that changes without the progress lock.
	 * Connections come and go in EQ reads, which FI_THREAD_DOMAIN does not
	 * serialise.
	 */
	atomic_int state;
	uint32_t held; /* operations that wait in the ring to be posted */
	struct sl_op *done, *last;
	uint64_t posted;
	struct sl_figures *figures; /* the domain's */
	/*
	 * Only a receive queue counts what the device has, which is the sum of
	 * these. It falls due when @above_mark drops below 0.
	 */
	int32_t above_mark, low_mark;

	uint32_t depth; /* of the device's queue */
	uint32_t size;	/* of the ring, without @done */
	uint64_t chains,
		chained; /* chains posted, and the operations in them */
	uint64_t dry;	 /* times that the device was left with none */
	struct sl_op *last_posted; /* valid while any are held */
	struct sl_progress *progress;
	/* The domain's, unless an owner that sets @complete gives its own. */
	struct sl_op_pool *pool;
	struct sl_cq *cq; /* NULL until bound, and in a shared queue */
	struct sl_qp *qp; /* NULL in a shared queue */
	void (*run)(struct sl_queue *queue);
	/* If the owner sets this, all its operations must be internal. */
	sl_complete_fn *complete;
	struct sl_queue *prev, *next; /* in progress->due, if prev is set */
	bool broken;		      /* the device has reported an error */
};

/* @queue is zeroed. @run does its deferred work when it is due. */
void sl_queue_init(struct sl_queue *queue, struct sl_progress *progress,
		   size_t depth, void (*run)(struct sl_queue *queue));

/* Gives the ring back to the pool, with whatever is left in it. */
void sl_queue_cleanup(struct sl_queue *queue);

/* The load orders the caller after sl_queue_open(), so it sees the QP. */
SL_INLINE enum sl_queue_state sl_queue_state(struct sl_queue *queue)
{
	return atomic_load_explicit(&queue->state, memory_order_acquire);
}

SL_INLINE bool sl_queue_is_open(struct sl_queue *queue)
{
	return sl_queue_state(queue) == SL_QUEUE_OPEN;
}

/* Returns whether the queue is open and holds nothing back, in one test. */
SL_INLINE bool sl_queue_is_clear(struct sl_queue *queue)
{
	_Static_assert(!SL_QUEUE_OPEN, "the test is for zero");
	return !(sl_queue_state(queue) | queue->held);
}

/* Needs no lock. A queue that is down stays down. */
static inline void sl_queue_open(struct sl_queue *queue)
{
	int pending = SL_QUEUE_PENDING;

	atomic_compare_exchange_strong(&queue->state, &pending, SL_QUEUE_OPEN);
}

SL_INLINE bool sl_queue_is_due(const struct sl_queue *queue)
{
	return queue->prev;
}

/* Has the domain's next sl_progress_flush() run the queue. */
SL_INLINE void sl_queue_set_due(struct sl_queue *queue)
{
	if (!sl_queue_is_due(queue))
		DL_APPEND(queue->progress->due, queue);
}

void sl_queue_clear_due(struct sl_queue *queue);

static inline uint64_t sl_queue_doorbells(const struct sl_queue *queue)
{
	return queue->posted - queue->chained + queue->chains;
}

/* Returns the operation that the next post will use, if there is a spare. */
SL_INLINE struct sl_op *sl_queue_spare(const struct sl_queue *queue)
{
	return sl_op_next(queue->last);
}

SL_INLINE bool sl_queue_has_spare(const struct sl_queue *queue)
{
	return sl_queue_spare(queue) != queue->done;
}

/* Makes sure of a spare. Returns -FI_EAGAIN if @limit are in use. */
int sl_queue_grow(struct sl_queue *queue, uint32_t limit);

/* Makes @op, which is in no ring, the spare of a ring that has been grown. */
void sl_queue_add_spare(struct sl_queue *queue, struct sl_op *op);

/* Uses the spare @op for an operation that is held back. */
SL_INLINE void sl_queue_hold(struct sl_queue *queue, struct sl_op *op)
{
	SL_ASSERT(op == sl_queue_spare(queue) && op != queue->done);
	if (!queue->held++)
		queue->last_posted = queue->last;
	queue->last = op;
}

/* Uses the spare @op for an operation that goes to the device now. */
SL_INLINE void sl_queue_post(struct sl_queue *queue, struct sl_op *op)
{
	SL_ASSERT(op == sl_queue_spare(queue) && op != queue->done);
	SL_ASSERT(!queue->held);
	queue->last = op;
	queue->posted++;
}

/* Undoes sl_queue_post(), after the device has refused the operation. */
void sl_queue_unpost(struct sl_queue *queue);

SL_INLINE struct sl_op *sl_queue_last_posted(const struct sl_queue *queue)
{
	return queue->held ? queue->last_posted : queue->last;
}

/* Returns the device's next operation after @op, or NULL. */
static inline struct sl_op *sl_queue_next_posted(const struct sl_queue *queue,
						 const struct sl_op *op)
{
	return op == sl_queue_last_posted(queue) ? NULL : sl_op_next(op);
}

/* Returns the oldest operation that the device has, or NULL. */
static inline struct sl_op *sl_queue_oldest(const struct sl_queue *queue)
{
	return sl_queue_next_posted(queue, queue->done);
}

#define SL_QUEUE_FOREACH_POSTED(queue, op)                                     \
	for ((op) = sl_queue_oldest(queue); (op);                              \
	     (op) = sl_queue_next_posted(queue, op))

SL_INLINE uint32_t sl_queue_in_device(const struct sl_queue *queue)
{
	return queue->above_mark + queue->low_mark;
}

static inline void sl_queue_set_low_mark(struct sl_queue *queue, uint32_t mark)
{
	queue->above_mark += queue->low_mark - (int32_t) mark;
	queue->low_mark = (int32_t) mark;
}

SL_INLINE void sl_queue_count_dry(struct sl_queue *queue)
{
	queue->dry++;
	queue->figures->dry++;
}

SL_INLINE void sl_queue_count_receive(struct sl_queue *queue)
{
	SL_ASSERT(sl_queue_in_device(queue));
	if (sl_likely(--queue->above_mark >= 0))
		return;
	/*
	 * In this order, the usual case need not keep the count in a register.
	 */
	if (sl_queue_is_open(queue) && !sl_queue_in_device(queue))
		sl_queue_count_dry(queue);
	/* A mark of 1 is there only to count the times that it runs dry. */
	if (queue->low_mark > 1 || queue->held)
		sl_queue_set_due(queue);
}

/*
 * Makes @op a spare again. The device works in order, so the operations before
 * @op become spares too.
 */
SL_INLINE void sl_queue_retire(struct sl_queue *queue, struct sl_op *op)
{
	queue->done = op;
}

/* Finds the operation before @op, by walking the ring. */
struct sl_op *sl_queue_before(const struct sl_queue *queue,
			      const struct sl_op *op);

/* Takes the operation after @before out of the ring. */
struct sl_op *sl_queue_unlink(struct sl_queue *queue, struct sl_op *before);

/* Counts the oldest operation as completed, and takes it out of the ring. */
struct sl_op *sl_queue_shift(struct sl_queue *queue);

/*
 * For a queue that is down. Returns true once every posted operation that owes
 * a CQ entry, or that goes back to an owner, has completed. If not, the queue
 * falls due again when one has.
 */
bool sl_queue_is_settled(struct sl_queue *queue);

#endif /* SL_QUEUE_H */
