/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The receive queue, a QP's own or shared. Receives that the device has no
 * room for wait in software, in order, and follow in chains.
 */
#ifndef SL_RQ_H
#define SL_RQ_H

#include <rdma/fi_ext_sl.h>

#include "queue/queue.h"

#define SL_BACKLOG_MAX (1U << 20)

struct sl_rq {
	struct sl_queue queue;
	struct ibv_qp *ibv;
	uint32_t waiting;      /* the length of queue.waiting */
	uint32_t waiting_max;  /* the longest that it has been, as a backlog */
	uint32_t wide;	       /* how many of those own an SGE list */
	uint32_t refill;       /* the shortest chain worth a doorbell */
	uint32_t inline_depth; /* queue.depth; 0 keeps sl_rq_post() from the
				  device */
	bool backlogged;
	struct sl_pool *pool; /* if the program's receives go there instead */
	uint64_t dry, dry_at; /* the times, and the requests by the last */
	size_t iov_limit;
	uint64_t singles, chained, chains;

	/*
	 * Only in a shared queue. Its receives complete in no fixed order, so
	 * they are on @scattered, doubly linked, and queue.posted stays empty.
	 */
	struct ibv_srq *srq;
	struct ibv_recv_wr *scattered;
	struct sl_qp *users;
};

void sl_rq_init(struct sl_rq *rq, struct sl_engine *engine,
		const struct fi_rx_attr *attr);

/* Gives the queue room for @depth buffers of @pool, and for nothing else. */
void sl_rq_use_pool(struct sl_rq *rq, struct sl_pool *pool, uint32_t depth);

/*
 * Gives the queue its QP, and the QP the receives posted so far. Call it
 * without the engine's lock, from any thread.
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
ssize_t sl_rq_post_any(struct sl_rq *rq, const struct iovec *iov,
		       void *const *desc, size_t count, void *context,
		       uint64_t flags);

/* The rest serves sl_rq_post(). */
ssize_t sl_rq_post_one(struct sl_rq *rq, void *buf, size_t len, void *desc,
		       void *context, uint64_t flags);
void sl_rq_submit(struct sl_rq *rq);
SL_COLD int sl_rq_take_back(struct sl_rq *rq, struct sl_op *op, int err);

SL_INLINE struct sl_op *sl_rq_new_op(struct sl_rq *rq, void *context,
				     uint64_t flags)
{
	struct sl_op *op = sl_op_get(&rq->queue.engine->pool);

	op->context = context;
	op->queue = &rq->queue;
	op->flags =
		FI_MSG | FI_RECV | (flags & FI_COMPLETION ? 0 : SL_OP_QUIET);
	return op;
}

/* The receive goes to the device when the queue is next run or submitted. */
SL_INLINE void sl_rq_hold(struct sl_rq *rq, struct sl_op *op)
{
	sl_op_append(&rq->queue.waiting, op);
	rq->waiting++;
}

/* Whether a receive of one buffer needs none of sl_rq_post_any()'s care. */
SL_INLINE bool sl_rq_is_easy(struct sl_rq *rq)
{
	struct sl_queue *queue = &rq->queue;

	return sl_queue_state(queue) == SL_QUEUE_OPEN &&
	       queue->used + rq->waiting < rq->inline_depth &&
	       queue->engine->pool.free;
}

/* Gives one receive to a QP's own queue, which is open and has room. */
SL_INLINE int sl_rq_post_now(struct sl_rq *rq, struct sl_op *op)
{
	struct ibv_recv_wr *bad;
	int ret;

	op->wr.next = NULL;
	ret = ibv_post_recv(rq->ibv, &op->wr, &bad);
	if (sl_unlikely(ret))
		return sl_rq_take_back(rq, op, ret);
	sl_op_append(&rq->queue.posted, op);
	rq->queue.used++;
	rq->singles++;
	return 0;
}

/* One buffer, on a QP's own queue. */
SL_INLINE ssize_t sl_rq_post(struct sl_rq *rq, void *buf, size_t len,
			     void *desc, void *context, uint64_t flags)
{
	struct sl_op *op;

	if (sl_unlikely(!sl_rq_is_easy(rq)))
		return sl_rq_post_one(rq, buf, len, desc, context, flags);

	op = sl_rq_new_op(rq, context, flags);
	sl_op_fill_sge(&op->sge, buf, len, desc);
	if (sl_likely(!(flags & FI_MORE) && !rq->waiting))
		return sl_rq_post_now(rq, op);

	sl_rq_hold(rq, op);
	if (flags & FI_MORE)
		sl_queue_set_due(&rq->queue);
	else
		sl_rq_submit(rq);
	return 0;
}

/*
 * For a caller that keeps the queue full by replacing each receive as it
 * completes. While the device has plenty, the new one waits for a chain.
 */
SL_INLINE ssize_t sl_rq_repost(struct sl_rq *rq, void *buf, size_t len,
			       void *desc, void *context, uint64_t flags)
{
	struct sl_queue *queue = &rq->queue;
	uint32_t low_mark = (queue->depth + 3) / 4;
	struct sl_op *op;

	if (sl_unlikely(!sl_rq_is_easy(rq)))
		return sl_rq_post_one(rq, buf, len, desc, context, flags);

	op = sl_rq_new_op(rq, context, flags);
	sl_op_fill_sge(&op->sge, buf, len, desc);
	sl_rq_hold(rq, op);
	if (sl_unlikely(rq->waiting >= rq->refill || queue->used < low_mark))
		sl_rq_submit(rq);
	else
		queue->low_mark = low_mark;
	return 0;
}

#endif /* SL_RQ_H */
