/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The completion queue. A read converts the device's completions straight into
 * the caller's array. Entries that cannot go there wait in order in the pending
 * list: those that follow an error, and those that were polled for another
 * reason.
 *
 * cq.c keeps the pending list, cq_poll.c turns completions into ended
 * operations, and cq_wait.c lets a thread sleep.
 */
#ifndef SL_CQ_H
#define SL_CQ_H

#include "base/wake.h"
#include "queue/hw_cq.h"
#include "queue/queue.h"

struct sl_cq_attr {
	size_t size; /* 0 for the default */
	bool waits;  /* it needs a wait descriptor */
	int vector;  /* the interrupt to use */
};

struct sl_cq {
	struct sl_progress *progress;
	struct sl_hw_cqs hw_cqs;
	struct sl_op_list pending;
	size_t pending_count, pending_limit;
	uint64_t polls, entries;

	unsigned int backlogs;	/* backlogged queues that complete here */
	unsigned int srq_users; /* QPs that complete shared receives here */
	bool poll_has_failed;
	bool waits;	     /* @wake is open */
	bool armed;	     /* a thread may be asleep on @wake */
	bool watches_others; /* @wake watches the channels of other CQs */
	struct sl_wake wake;
	struct sl_cq *prev, *next;
};

/* @cq is zeroed. */
int sl_cq_init(struct sl_cq *cq, struct sl_progress *progress,
	       const struct sl_cq_attr *attr);
void sl_cq_cleanup(struct sl_cq *cq);

/*
 * Takes an operation whose result is filled in, and which is in no ring. An
 * internal one goes to its queue's owner. Any other becomes a pending entry,
 * unless its flags say that it makes none.
 */
void sl_cq_end(struct sl_cq *cq, struct sl_op *op, uint32_t qp_num);

/* Ends @op with an error @status, and the serial number of its report. */
void sl_cq_end_failed(struct sl_cq *cq, struct sl_op *op,
		      enum ibv_wc_status status, uint32_t report);

/* Makes an FI_ECANCELED entry for an operation that no queue will take. */
int sl_cq_add_canceled(struct sl_cq *cq, void *context, uint32_t op_flags);

/* Returns the next pending entry if it is an error, and else NULL. */
static inline struct sl_op *sl_cq_error(const struct sl_cq *cq)
{
	struct sl_op *op = sl_op_of(cq->pending.head);

	return op && op->status != IBV_WC_SUCCESS ? op : NULL;
}

/* Drops the first pending entry. */
void sl_cq_consume(struct sl_cq *cq);

/* Once this is true, only the program's own reads should poll the CQ. */
static inline bool sl_cq_is_full(const struct sl_cq *cq)
{
	return cq->pending_count >= cq->pending_limit;
}

/* Returns whether a completion here may make room for a held receive. */
static inline bool sl_cq_feeds_backlog(const struct sl_cq *cq)
{
	return cq->backlogs || (cq->srq_users && cq->progress->shared_backlogs);
}

/* cq_poll.c */

SL_COLD void sl_cq_poll_failed(struct sl_cq *cq);

/* Polls at most @want completions into progress->wc. */
SL_INLINE int sl_cq_poll_hw(struct sl_cq *cq, struct sl_hw_cq *hw_cq, int want)
{
	int got;

	SL_ASSERT_PROGRESS_LOCKED(cq->progress);
	cq->polls++;
	got = ibv_poll_cq(hw_cq->ibv, want, cq->progress->wc);
	if (sl_unlikely(got < 0))
		sl_cq_poll_failed(cq);
	return got;
}

/* Ends the operation of @wc, and the unsignalled sends before it. */
void sl_cq_complete(struct sl_cq *cq, const struct ibv_wc *wc);

/* Does that for all the device's completions. */
int sl_cq_drain(struct sl_cq *cq);

/* Finishes a read that has no entry, and returns its result. */
SL_INLINE ssize_t sl_cq_idle(struct sl_cq *cq, bool polls_worked)
{
	struct sl_progress *progress = cq->progress;

	sl_progress_idle(progress);
	if (sl_unlikely(progress->backlogs || progress->due))
		sl_progress_restock(progress, cq);
	if (sl_unlikely(sl_cq_error(cq)))
		return -FI_EAVAIL;
	return polls_worked ? -FI_EAGAIN : -FI_EIO;
}

/* cq_wait.c */

/* These two serve sl_cq_init() and sl_cq_cleanup(). */
int sl_cq_open_channel(struct sl_cq *cq);
void sl_cq_close_channel(struct sl_cq *cq);

/* Returns 0 if it is safe to sleep on @cq's wake, and -FI_EAGAIN if not. */
int sl_cq_arm(struct sl_cq *cq);

/* Wakes the threads that may be asleep on @cq. */
static inline void sl_cq_wake_sleepers(struct sl_cq *cq)
{
	if (cq->armed) {
		cq->armed = false;
		sl_wake_raise(&cq->wake);
	}
}

#endif /* SL_CQ_H */
