/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The two queues of one QP, through its life, and what happens when it fails.
 * The caller creates and destroys the device's QP.
 */
#ifndef SL_QP_H
#define SL_QP_H

#include "base/failure.h"
#include "queue/bounce.h"
#include "queue/hw_cq.h"
#include "queue/sq.h"
#include "queue/srq.h"

/* Both are called under the progress lock. */
struct sl_qp_owner {
	/* Returns the serial number for the operation's error entry. */
	uint32_t (*report)(struct sl_qp *qp, const struct sl_failure *failure);
	/* This is called once, when the QP has failed. */
	void (*failed)(struct sl_qp *qp);
};

struct sl_qp {
	struct sl_sq sq;
	struct sl_rq rq; /* with @srq, only its CQ is used */
	struct sl_srq *srq;
	struct sl_bounce bounce; /* in use if rq.bounce is set */
	struct sl_hw_cq *send_hw_cq, *recv_hw_cq;
	_Atomic(struct ibv_qp *) ibv;
	uint32_t number;
	struct sl_stats_file_qp *listing;
	atomic_int
		level; /* the SL on which its peer is counted, or SL_NO_LEVEL */
	bool borrows_hw_cq;
	bool failed; /* the owner has been told, or is closing it */

	const struct sl_qp_owner *owner;
	struct sl_qp *prev, *next; /* in srq->users */
};

/* @qp is zeroed. The caller then sets the CQ of each queue that it uses. */
void sl_qp_init(struct sl_qp *qp, struct sl_progress *progress,
		const struct sl_sq_attr *send, const struct sl_rq_attr *recv,
		const struct sl_qp_owner *owner);

/*
 * Has the sends use room that the caller has reserved on @hw_cq, and shares
 * out.
 */
static inline void sl_qp_borrow_hw_cq(struct sl_qp *qp, struct sl_hw_cq *hw_cq)
{
	qp->send_hw_cq = hw_cq;
	qp->borrows_hw_cq = true;
}

/*
 * Reserves CQ room for the queues that have a CQ, stocks bounce buffers, and
 * lists the QP in the statistics file.
 */
int sl_qp_reserve(struct sl_qp *qp);

/* The next seven need no lock, but must not run beside sl_qp_stop(). */

/*
 * Writes the CQs and sizes for the QP that the device is about to make. Returns
 * the operations to ask for if the QP can have the ibv_wr_ calls, or 0 if they
 * would go unused.
 */
uint64_t sl_qp_prepare(const struct sl_qp *qp, struct ibv_qp_init_attr *attr);

/* Takes the device's QP, which can take receives, and posts those so far. */
int sl_qp_attach(struct sl_qp *qp, struct ibv_qp *ibv);
void sl_qp_start_sending(struct sl_qp *qp);

/* Says that a connection's QP sends on @level, until it takes no more work. */
void sl_qp_set_level(struct sl_qp *qp, int level);

/* Takes no more work, and has the device flush what it holds. */
void sl_qp_halt(struct sl_qp *qp);
int sl_qp_set_error_state(struct sl_qp *qp);

static inline bool sl_qp_is_halted(struct sl_qp *qp)
{
	return atomic_load(&qp->sq.queue.state) == SL_QUEUE_DOWN;
}

/* Halts the QP, and tells the owner. */
SL_COLD void sl_qp_fail(struct sl_qp *qp);

/*
 * Reports the failed completion @wc of @op, and fails the QP unless it can go
 * on. Returns the report's serial number.
 */
SL_COLD uint32_t sl_qp_handle_error(struct sl_qp *qp, const struct sl_op *op,
				    const struct ibv_wc *wc, bool worked);

/* Completes @op in software with @status. It is a QP's, and in no ring. */
void sl_qp_abort(struct sl_op *op, enum ibv_wc_status status);

/* Ends a receive that took @len bytes of a message, and lost @olen. */
void sl_qp_truncate(struct sl_op *op, uint32_t len, uint32_t olen);

/*
 * Closing takes these two steps, and the caller destroys the device's QP
 * between them. Some drivers discard a destroyed QP's completions, and others
 * may add to them until then. Afterwards every operation has ended.
 */
void sl_qp_stop(struct sl_qp *qp);
void sl_qp_cleanup(struct sl_qp *qp);

/* Drains the CQs of both queues. */
void sl_qp_drain(struct sl_qp *qp);

/*
 * Drains a halted connection until every posted send has ended. A device may
 * flush some time after the halt, and until then an unsignalled send that is
 * stuck looks like one that is done.
 */
void sl_qp_await_send_flush(struct sl_qp *qp);

/* Returns whether an operation has succeeded, and none has failed. */
bool sl_qp_has_worked(struct sl_qp *qp);

void sl_qp_count(struct sl_qp *qp, struct fi_sl_stats *stats);

#endif /* SL_QP_H */
