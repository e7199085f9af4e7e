/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The two queues of one QP, through its life. verbs owns the QP itself. */
#ifndef SL_QP_H
#define SL_QP_H

#include "queue/hw_cq.h"
#include "queue/bounce.h"
#include "queue/sq.h"

/* An operation that failed. */
struct sl_fault {
	enum ibv_wc_status status;
	uint32_t vendor_err, op_flags;
	bool fatal;   /* the QP cannot go on */
	bool worked;  /* some operation is known to have succeeded before */
	bool bounced; /* its buffer was the pool's */
};

/* Both are called under the progress's lock. */
struct sl_qp_owner {
	/* Returns what the operation's error entry will carry. */
	uint32_t (*report)(struct sl_qp *qp, const struct sl_fault *fault);
	/* Once, when the QP has failed. */
	void (*failed)(struct sl_qp *qp);
};

struct sl_qp {
	struct sl_sq sq;
	struct sl_rq rq; /* with @shared, only its CQ is used */
	struct sl_rq *shared;
	struct sl_bounce pool; /* in use if rq.pool is set */
	struct sl_hw_cq *send_hw_cq, *recv_hw_cq;
	_Atomic(struct ibv_qp *) ibv;
	uint32_t number;
	bool failed;

	const struct sl_qp_owner *owner;
	struct sl_qp *prev, *next; /* in shared->users */
};

void sl_qp_init(struct sl_qp *qp, struct sl_progress *progress,
		const struct fi_info *info, const struct sl_qp_owner *owner);

/* Reserves CQ room for the queues that are bound, and stocks the pool. */
int sl_qp_reserve(struct sl_qp *qp);

/* These four need no lock, but must not run beside sl_qp_stop(). */
void sl_qp_prepare(const struct sl_qp *qp, struct ibv_qp_init_attr *attr);
int sl_qp_attach(struct sl_qp *qp, struct ibv_qp *ibv);
void sl_qp_start_sending(struct sl_qp *qp);
/* Takes no more work, and has the device flush what it holds. */
void sl_qp_halt(struct sl_qp *qp);

/* Halts, and tells the owner. */
SL_COLD void sl_qp_fail(struct sl_qp *qp);

/*
 * Whether the QP can go on after a failed completion, as one for datagrams may.
 */
SL_COLD bool sl_qp_recover(struct sl_qp *qp);

/*
 * Closing takes two steps, with the QP destroyed between them: some drivers
 * discard a destroyed QP's completions, and others may add to them until then.
 * Afterwards every operation has ended.
 */
void sl_qp_stop(struct sl_qp *qp);
void sl_qp_cleanup(struct sl_qp *qp);

/* Moves the completions of both queues to the stash. */
void sl_qp_drain(struct sl_qp *qp);

/* Whether an operation has succeeded. False once one has failed. */
bool sl_qp_has_worked(struct sl_qp *qp);

struct sl_qp *sl_qp_find_user(struct sl_rq *shared, uint32_t number);
void sl_qp_count(struct sl_qp *qp, struct fi_sl_stats *stats);

#endif /* SL_QP_H */
