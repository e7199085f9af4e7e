/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The receive queue, a QP's own or shared. Receives that the device has no
 * room for are held in software, in order, and follow in chains.
 *
 * While nothing is held, the ring is no larger than the device's queue, so a
 * spare in the ring means room in the device. A pool's ring has no spare.
 */
#ifndef SL_RQ_H
#define SL_RQ_H

#include <rdma/fi_ext_sl.h>

#include "queue/queue.h"

#define SL_BACKLOG_MAX (1U << 20)

struct sl_rq {
	struct sl_queue queue;
	struct ibv_qp *ibv;
	/* The longest receive that sl_rq_try() takes; 0 while any are held. */
	size_t try_up_to;
	uint32_t op_flags; /* for a receive that takes the endpoint's flags */
	uint64_t singles, chained, chains;
	struct ibv_recv_wr single, *refused; /* sl_rq_try()'s */
	struct ibv_sge single_sge;

	uint32_t held_max; /* the longest that the backlog has been */
	uint32_t wide;	   /* how many held receives own an SGE list */
	uint32_t refill;   /* the shortest chain worth a doorbell */
	bool backlogged;
	struct sl_bounce *pool; /* if the program's receives go there instead */
	size_t iov_limit;

	/*
	 * Only in a shared queue. Its receives complete in no fixed order, so
	 * they leave the ring for @scattered, which is doubly linked.
	 */
	struct ibv_srq *srq;
	struct ibv_recv_wr *scattered;
	struct sl_qp *users;
	bool retrying; /* it is in progress->retries */
	struct sl_rq *next_retry;
};

/* The device's queue holds at most @most; the backlog takes the rest. */
void sl_rq_init(struct sl_rq *rq, struct sl_progress *progress,
		const struct fi_rx_attr *attr, size_t most);

/* Gives the queue room for @depth buffers of @pool, and for nothing else. */
void sl_rq_use_pool(struct sl_rq *rq, struct sl_bounce *pool, uint32_t depth);

/*
 * Gives the queue its QP, and the QP the receives posted so far. Call it
 * without the progress's lock, from any thread.
 */
int sl_rq_attach(struct sl_rq *rq, struct ibv_qp *qp);

/* Ends what is left, once the QP is gone and the CQ drained. */
void sl_rq_cancel(struct sl_rq *rq);

int sl_rq_open_shared(struct sl_rq *rq);

/* Discards its receives, which belong to no CQ. -FI_EBUSY while in use. */
int sl_rq_close_shared(struct sl_rq *rq);
void sl_rq_retire_shared(struct sl_rq *rq, struct sl_op *op);

/* Needs the lock, and is safe beside sl_rq_attach(). */
void sl_rq_count(struct sl_rq *rq, struct fi_sl_stats *stats);

/* @flags: FI_COMPLETION and FI_MORE. */
ssize_t sl_rq_post(struct sl_rq *rq, const struct iovec *iov, void *const *desc,
		   size_t count, void *context, uint64_t flags);

/* Gives the device the receives that are held, if it has room for a chain. */
void sl_rq_submit(struct sl_rq *rq);

/* How many receives the device has. */
SL_INLINE uint32_t sl_rq_given(const struct sl_rq *rq)
{
	return (uint32_t) (rq->queue.reserve + rq->queue.low_mark);
}

/* The rest is the usual receive, inline. */

void sl_rq_pace(struct sl_rq *rq);
ssize_t sl_rq_repost_slowly(struct sl_rq *rq, void *buf, size_t len, void *desc,
			    void *context);
SL_COLD ssize_t sl_rq_take_back(struct sl_rq *rq, int err);

SL_INLINE uint32_t sl_rq_op_flags(uint64_t flags)
{
	return FI_MSG | FI_RECV |
	       (flags & FI_COMPLETION ? 0 : SL_OP_NO_COMPLETION);
}

SL_INLINE void sl_rq_track(struct sl_op *op, void *context, uint32_t op_flags)
{
	op->context = context;
	op->flags = op_flags;
}

SL_INLINE void sl_rq_hold(struct sl_rq *rq, struct sl_op *op)
{
	rq->try_up_to = 0;
	sl_queue_hold(&rq->queue, op);
}

/* Holds one buffer for a chain. False if that needs sl_rq_post(). */
SL_INLINE bool sl_rq_try_hold(struct sl_rq *rq, void *buf, size_t len,
			      void *desc, void *context, uint32_t op_flags)
{
	struct sl_queue *queue = &rq->queue;
	struct sl_op *op;

	if (sl_unlikely(len - 1 >= INT32_MAX ||
			sl_queue_state(queue) != SL_QUEUE_OPEN ||
			!sl_queue_has_spare(queue)))
		return false;
	op = sl_queue_spare(queue);
	sl_rq_track(op, context, op_flags);
	sl_op_fill_sge(&op->sge, buf, (uint32_t) len, desc);
	sl_rq_hold(rq, op);
	return true;
}

/*
 * Posts one buffer to a QP's own queue. Returns false if that needs
 * sl_rq_post(), and else sets @ret.
 */
SL_INLINE bool sl_rq_try(struct sl_rq *rq, void *buf, size_t len, void *desc,
			 void *context, uint32_t op_flags, ssize_t *ret)
{
	struct sl_queue *queue = &rq->queue;
	struct sl_op *op;
	int err;

	if (sl_unlikely(len - 1 >= rq->try_up_to || !desc ||
			sl_queue_state(queue) != SL_QUEUE_OPEN ||
			!sl_queue_has_spare(queue)))
		return false;

	op = sl_queue_spare(queue);
	sl_op_fill_sge(&rq->single_sge, buf, (uint32_t) len, desc);
	sl_rq_track(op, context, op_flags);
	rq->single.wr_id = (uintptr_t) op;
	queue->last = op;
	queue->reserve++;
	rq->singles++;
	err = ibv_post_recv(rq->ibv, &rq->single, &rq->refused);
	*ret = sl_likely(!err) ? 0 : sl_rq_take_back(rq, err);
	return true;
}

/*
 * For a caller that keeps the queue full by replacing each receive as it
 * completes. While the device has plenty, the new one waits for a chain.
 */
SL_INLINE ssize_t sl_rq_repost(struct sl_rq *rq, void *buf, size_t len,
			       void *desc, void *context)
{
	if (sl_likely(sl_rq_try_hold(rq, buf, len, desc, context,
				     sl_rq_op_flags(FI_COMPLETION)))) {
		if (sl_unlikely(rq->queue.held >= rq->refill ||
				rq->queue.reserve < 0 || rq->queue.held == 1))
			sl_rq_pace(rq);
		return 0;
	}
	return sl_rq_repost_slowly(rq, buf, len, desc, context);
}

#endif /* SL_RQ_H */
