/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The shared receive queue. Its receives are posted through @rq like any other.
 * They complete in no fixed order, so they leave the ring once the device has
 * them.
 */
#ifndef SL_SRQ_H
#define SL_SRQ_H

#include "queue/rq.h"

struct sl_srq {
	struct sl_rq rq;
	struct ibv_srq *ibv;
	struct ibv_recv_wr *in_device; /* doubly linked, through sl_op.link */
	struct sl_qp *users;
	bool closing;  /* its owner wants no receive back */
	bool retrying; /* it is in progress->retries */
	struct sl_srq *next_retry;
};

static inline struct sl_srq *sl_srq_of(struct sl_queue *queue)
{
	SL_ASSERT(!queue->qp);
	return container_of(queue, struct sl_srq, rq.queue);
}

/* @srq is zeroed. Needs no lock. */
int sl_srq_open(struct sl_srq *srq, struct sl_progress *progress,
		const struct sl_rq_attr *attr);

/* Drops its receives without entries, as they belong to no CQ. */
int sl_srq_close(struct sl_srq *srq);

/* Notes that the device has @op, which is in no ring. */
static inline void sl_srq_track(struct sl_srq *srq, struct sl_op *op)
{
	op->flags |= SL_OP_SHARED;
	op->wr.next = srq->in_device;
	op->link = &srq->in_device;
	if (op->wr.next)
		sl_op_next(op)->link = &op->wr.next;
	srq->in_device = &op->wr;
}

/* Notes that the device is done with @op. */
static inline void sl_srq_retire(struct sl_srq *srq, struct sl_op *op)
{
	op->flags &= ~SL_OP_SHARED;
	sl_queue_count_receive(&srq->rq.queue);
	if (op->flags & SL_OP_INTERNAL)
		return;
	SL_ASSERT(*op->link == &op->wr);
	*op->link = op->wr.next;
	if (op->wr.next)
		sl_op_next(op)->link = op->link;
}

/*
 * Posts a list of @count receives whose memory is the owner's, so the queue
 * keeps no track of them. Each has SL_OP_INTERNAL and SL_OP_SHARED. Returns how
 * many the device took, and leaves the rest in @list.
 */
uint32_t sl_srq_post_owned(struct sl_srq *srq, struct ibv_recv_wr **list,
			   uint32_t count);

/* Notes that @count such receives have succeeded. */
static inline void sl_srq_retire_owned(struct sl_srq *srq, uint32_t count)
{
	struct sl_queue *queue = &srq->rq.queue;

	SL_ASSERT(count <= sl_queue_in_device(queue));
	queue->figures->received += count;
	queue->above_mark -= (int32_t) count;
	if (sl_unlikely(queue->above_mark < 0) && count &&
	    !sl_queue_in_device(queue))
		sl_queue_count_dry(queue);
}

/* The device has refused a refill, so sl_srq_retry_all() will try again. */
void sl_srq_retry_later(struct sl_srq *srq);
void sl_srq_retry_all(struct sl_progress *progress);

/* Returns the user whose QP has this @number, or NULL. */
struct sl_qp *sl_srq_find_user(struct sl_srq *srq, uint32_t number);

#endif /* SL_SRQ_H */
