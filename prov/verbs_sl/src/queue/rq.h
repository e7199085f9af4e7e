/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The receive queue, a QP's own or a shared one. Receives for which the device
 * has no room are the backlog. They are held in order, and follow in chains.
 */
#ifndef SL_RQ_H
#define SL_RQ_H

#include <rdma/fi_ext_sl.h>

#include "queue/queue.h"

#define SL_BACKLOG_MAX (1U << 20)

struct sl_rq_attr {
	size_t depth, iov_limit;
};

struct sl_rq {
	struct sl_queue queue;
	struct ibv_qp *ibv; /* NULL in a shared queue */
	/*
	 * Nothing is held, and the ring is no larger than the device's queue.
	 * A spare in the ring therefore means room in the device.
	 */
	bool direct;
	/* sl_rq_try() reuses this, and rewrites only what changes. */
	struct ibv_recv_wr single, *refused;
	struct ibv_sge single_sge;

	uint32_t held_max;	 /* the longest that the backlog has been */
	uint32_t held_multi_sge; /* how many held receives own an SGE list */
	uint32_t chain_min;	 /* the shortest chain worth a doorbell */
	bool backlogged;
	struct sl_bounce *bounce; /* if the program's receives go there */
	size_t iov_limit;
};

/* @rq is zeroed. The device's queue will hold at most @device_limit. */
void sl_rq_init(struct sl_rq *rq, struct sl_progress *progress,
		const struct sl_rq_attr *attr, size_t device_limit);

/* Changes the depth of a queue that has no QP yet. */
void sl_rq_set_depth(struct sl_rq *rq, uint32_t depth);

/*
 * Gives the queue its QP, and the QP the receives that were posted so far. Call
 * it without the progress lock, from any thread.
 */
int sl_rq_attach(struct sl_rq *rq, struct ibv_qp *qp);

/* Ends what is left, once the QP is destroyed and the CQ drained. */
void sl_rq_cleanup(struct sl_rq *rq);

/* Drops the receives that are held, without entries. */
void sl_rq_discard_held(struct sl_rq *rq);

/* Wakes the sleepers of the other CQs, which must watch the queue's CQ now. */
void sl_rq_announce_backlog(struct sl_rq *rq);

/* This is safe beside sl_rq_attach(). */
void sl_rq_count(struct sl_rq *rq, struct fi_sl_stats *stats);

/* @op_flags are from sl_rq_op_flags(). With @more, it may wait for a chain. */
ssize_t sl_rq_post(struct sl_rq *rq, const struct iovec *iov, void *const *desc,
		   size_t count, void *context, uint32_t op_flags, bool more);

/* Posts the receives that are held, if the device has room for a chain. */
void sl_rq_submit(struct sl_rq *rq);

/* Returns how many receives the device has. */
SL_INLINE uint32_t sl_rq_in_device(const struct sl_rq *rq)
{
	return sl_queue_in_device(&rq->queue);
}

/* Returns the operation flags of a receive with these libfabric @flags. */
SL_INLINE uint32_t sl_rq_op_flags(uint64_t flags)
{
	return FI_MSG | FI_RECV |
	       (flags & FI_COMPLETION ? 0 : SL_OP_NO_COMPLETION);
}

/* The rest is the usual receive, inline. */

void sl_rq_pace_reposts(struct sl_rq *rq);
ssize_t sl_rq_repost_slowly(struct sl_rq *rq, void *buf, size_t len, void *desc,
			    void *context, uint32_t op_flags);
ssize_t sl_rq_post_recv_failed(struct sl_rq *rq, int err);

SL_INLINE void sl_rq_hold(struct sl_rq *rq, struct sl_op *op)
{
	rq->direct = false;
	sl_queue_hold(&rq->queue, op);
}

SL_INLINE bool sl_rq_can_take(struct sl_rq *rq, size_t len, const void *desc)
{
	SL_ASSERT_PROGRESS_LOCKED(rq->queue.progress);
	return sl_likely(sl_sge_takes_length(len) && desc &&
			 sl_queue_is_open(&rq->queue) &&
			 sl_queue_has_spare(&rq->queue));
}

/*
 * Holds one buffer for a chain. Returns false, changing nothing, if the receive
 * needs sl_rq_post().
 */
SL_INLINE bool sl_rq_try_hold(struct sl_rq *rq, void *buf, size_t len,
			      void *desc, void *context, uint32_t op_flags)
{
	struct sl_op *op;

	if (!sl_rq_can_take(rq, len, desc))
		return false;
	op = sl_queue_spare(&rq->queue);
	sl_rq_hold(rq, op);
	op->context = context;
	op->flags = op_flags;
	sl_sge_fill(&op->sge, buf, (uint32_t) len, desc);
	return true;
}

/*
 * Posts one buffer to a QP's own queue, and sets @ret. Returns false, changing
 * nothing, if the receive needs sl_rq_post().
 */
SL_INLINE bool sl_rq_try(struct sl_rq *rq, void *buf, size_t len, void *desc,
			 void *context, uint32_t op_flags, ssize_t *ret)
{
	struct sl_op *op;
	int err;

	if (sl_unlikely(!rq->direct) || !sl_rq_can_take(rq, len, desc))
		return false;
	op = sl_queue_spare(&rq->queue);
	sl_queue_post(&rq->queue, op);
	rq->queue.above_mark++;
	op->context = context;
	op->flags = op_flags;
	sl_sge_fill(&rq->single_sge, buf, (uint32_t) len, desc);
	rq->single.wr_id = (uintptr_t) op;
	err = ibv_post_recv(rq->ibv, &rq->single, &rq->refused);
	*ret = sl_likely(!err) ? 0 : sl_rq_post_recv_failed(rq, err);
	return true;
}

/*
 * For a caller that keeps the queue full by replacing each receive as it
 * completes. While the device has plenty, the new receive waits for a chain.
 */
SL_INLINE ssize_t sl_rq_repost(struct sl_rq *rq, void *buf, size_t len,
			       void *desc, void *context, uint32_t op_flags)
{
	struct sl_queue *queue = &rq->queue;

	if (!sl_rq_try_hold(rq, buf, len, desc, context, op_flags))
		return sl_rq_repost_slowly(rq, buf, len, desc, context,
					   op_flags);
	if (sl_unlikely(queue->held == 1 || queue->held >= rq->chain_min ||
			queue->above_mark < 0))
		sl_rq_pace_reposts(rq);
	return 0;
}

#endif /* SL_RQ_H */
