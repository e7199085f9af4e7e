/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Looks for the failures that make no completion; see sl_health_init(). */
#include "base/clock.h"
#include "health/async.h"
#include "queue/cq.h"

#define EVENT_READ_MS 20
#define SCANS_PER_TIMEOUT 4
#define SCAN_MIN_MS 5

static int watchdog_scan_ms(const struct sl_health *health)
{
	return MAX(health->stall_timeout / SCANS_PER_TIMEOUT, SCAN_MIN_MS);
}

/*
 * For each QP that has been halted, this drains both CQs to find why it failed,
 * and cancels the work that was never posted.
 */
static void watchdog_examine_halted(struct sl_health *health)
{
	struct sl_ep_diag *diag;

	DL_FOREACH(health->eps, diag) {
		bool worked;

		if (diag->halt_examined || !sl_qp_is_halted(diag->qp))
			continue;
		diag->halt_examined = true;
		worked = sl_qp_has_worked(diag->qp);
		sl_qp_fail(diag->qp);
		sl_qp_drain(diag->qp);
		sl_ep_diag_conclude(diag, worked);
	}
}

/* Warns once if a queue keeps @waiting, and its @position stays the same. */
static void stall_timer_update(struct sl_ep_diag *diag,
			       struct sl_stall_timer *timer, bool waiting,
			       uint64_t position, enum sl_failure_kind kind,
			       int64_t now)
{
	struct sl_failure stall = {.kind = kind, .err = FI_EAGAIN};

	if (!waiting || !timer->since || position != timer->position) {
		timer->position = position;
		timer->since = waiting ? now : 0;
		return;
	}
	stall.stalled_ms = now - timer->since;
	if (timer->warned || stall.stalled_ms < diag->health->stall_timeout)
		return;
	timer->warned = true;
	stall.worked = sl_qp_has_worked(diag->qp);
	sl_ep_diag_report(diag, &stall);
}

static void watchdog_check_sends(struct sl_ep_diag *diag, int64_t now)
{
	int64_t credit_wait =
		diag->credit_wait_start ? *diag->credit_wait_start : 0;
	struct sl_sq *sq = &diag->qp->sq;
	bool waiting = sl_sq_awaits_completion(sq);

	/* They may have completed, in a CQ that the program does not read. */
	if (waiting && diag->sends.since &&
	    sl_sq_finished(sq) == diag->sends.position)
		waiting = !sl_cq_is_full(sq->queue.cq) &&
			  !sl_cq_drain(sq->queue.cq) &&
			  sl_sq_awaits_completion(sq);
	if (waiting)
		stall_timer_update(diag, &diag->sends, true, sl_sq_finished(sq),
				   SL_FAILURE_SEND_STALL, now);
	else
		stall_timer_update(diag, &diag->sends, credit_wait, credit_wait,
				   SL_FAILURE_CREDIT_STALL, now);
}

static void watchdog_check_receives(struct sl_ep_diag *diag, int64_t now)
{
	struct sl_qp *qp = diag->qp;
	struct sl_rq *rq = qp->srq ? &qp->srq->rq : &qp->rq;

	/* Only the first user of a shared queue reports for it. */
	if (!qp->recv_hw_cq || !sl_queue_is_open(&rq->queue) ||
	    (qp->srq && qp->srq->users != qp))
		return;
	stall_timer_update(diag, &diag->receives, !sl_rq_in_device(rq),
			   rq->queue.posted, SL_FAILURE_DRY, now);
}

static void watchdog_scan(struct sl_health *health, int64_t now)
{
	struct sl_ep_diag *diag;

	DL_FOREACH(health->eps, diag) {
		if (sl_queue_is_open(&diag->qp->sq.queue))
			watchdog_check_sends(diag, now);
		if (diag->reachable && !sl_qp_is_halted(diag->qp))
			watchdog_check_receives(diag, now);
	}
}

static void watchdog_run(struct sl_progress *progress)
{
	struct sl_health *health = progress->watchdog_context;
	bool halted =
		progress->halted && atomic_exchange(&progress->halted, false);
	int64_t now = sl_now_ms();

	SL_ASSERT_PROGRESS_LOCKED(progress);
	if (halted || now >= health->next_event_read) {
		health->next_event_read = now + EVENT_READ_MS;
		sl_async_read();
		if (halted)
			watchdog_examine_halted(health);
		sl_report_store_finish(health->store);
		sl_report_store_collect_probes(health->store);
	}
	if (now >= health->next_scan) {
		health->next_scan = now + watchdog_scan_ms(health);
		watchdog_scan(health, now);
		sl_report_store_finish(health->store);
	}
	sl_path_watch_run(health, now);
	sl_progress_flush(progress);
}

void sl_health_init(struct sl_health *health, struct sl_progress *progress,
		    struct sl_report_store *store,
		    const struct sl_settings *settings)
{
	health->progress = progress;
	health->store = store;
	health->stall_timeout = settings->stall_timeout;
	health->next_scan = health->stall_timeout
				    ? sl_deadline(watchdog_scan_ms(health))
				    : SL_NEVER;
	health->paths.cache_age = settings->path_cache_age;
	progress->watchdog = watchdog_run;
	progress->watchdog_context = health;
}
