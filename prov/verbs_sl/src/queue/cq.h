/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The completion queue. A read converts the device's completions straight
 * into the caller's array. Those that cannot go there, as they follow an error
 * or were polled for another reason, wait in order in the stash.
 */
#ifndef SL_CQ_H
#define SL_CQ_H

#include "base/wake.h"
#include "queue/hw_cq.h"
#include "queue/queue.h"

struct sl_cq {
	struct sl_progress *progress;
	struct sl_hw_cqs hw_cqs;
	struct sl_op_list stash;
	size_t stashed, stash_limit;
	uint64_t polls, entries;

	unsigned int backlogs;	   /* backlogged queues that complete here */
	unsigned int shared_users; /* QPs with a shared receive queue */
	bool has_failed;	   /* a poll has */
	bool armed;		   /* someone may be asleep on @wake */
	struct sl_wake wake;	   /* open if there is a channel */
	struct sl_cq *prev, *next;
};

/* @vector is the interrupt to use, and @waits asks for a wait descriptor. */
int sl_cq_init(struct sl_cq *cq, struct sl_progress *progress, size_t size,
	       bool waits, int vector);
void sl_cq_cleanup(struct sl_cq *cq);

SL_COLD void sl_cq_poll_failed(struct sl_cq *cq);

/* Polls into the progress's array. */
SL_INLINE int sl_cq_poll_hw_cq(struct sl_cq *cq, struct sl_hw_cq *hw_cq,
			       int want)
{
	int got;

	cq->polls++;
	got = ibv_poll_cq(hw_cq->ibv, want, cq->progress->wc);
	if (sl_unlikely(got < 0))
		sl_cq_poll_failed(cq);
	return got;
}

/* Moves all the device's completions to the stash. */
int sl_cq_drain(struct sl_cq *cq);

/* Ends an operation as @wc says, whose vendor_err has become its report. */
void sl_cq_end(struct sl_cq *cq, struct sl_op *op, const struct ibv_wc *wc);

/*
 * Ends a receive that took @len bytes of a message, and had no room for @lost.
 */
void sl_cq_truncate(struct sl_cq *cq, struct sl_op *op, uint32_t len,
		    uint32_t lost);

/*
 * Ends an operation that the device will not, with @status, and has it
 * reported.
 */
void sl_cq_abort(struct sl_cq *cq, struct sl_op *op, enum ibv_wc_status status);

/* 0 if it is safe to sleep on the wait descriptor, else -FI_EAGAIN. */
int sl_cq_arm(struct sl_cq *cq);

/* The failed operation that is next in order, if any. */
static inline struct sl_op *sl_cq_error(const struct sl_cq *cq)
{
	struct sl_op *op = sl_op_of(cq->stash.head);

	return op && op->status != IBV_WC_SUCCESS ? op : NULL;
}

/* Drops the stash's first entry. */
void sl_cq_consume(struct sl_cq *cq);

static inline bool sl_cq_is_full(const struct sl_cq *cq)
{
	return cq->stashed >= cq->stash_limit;
}

static inline bool sl_cq_feeds_backlog(const struct sl_cq *cq)
{
	return cq->backlogs ||
	       (cq->shared_users && cq->progress->shared_backlogs);
}

/* What a read returns if it has no entry. */
SL_INLINE ssize_t sl_cq_idle(struct sl_cq *cq, bool healthy)
{
	struct sl_progress *progress = cq->progress;

	sl_progress_idle(progress);
	if (sl_unlikely(progress->backlogs || progress->due))
		sl_progress_restock(progress, cq);
	if (sl_unlikely(sl_cq_error(cq)))
		return -FI_EAVAIL;
	return healthy ? -FI_EAGAIN : -FI_EIO;
}

/* Stashes whatever entries one completion makes. Serves queue/read.h. */
void sl_cq_stash_wc(struct sl_cq *cq, const struct ibv_wc *wc);

#endif /* SL_CQ_H */
