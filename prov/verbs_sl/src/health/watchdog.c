/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "health/async.h"
#include "fid/ep.h"
#include "queue/cq.h"

#define EVENTS_MS 20
#define ROUNDS_PER_TIMEOUT 4
#define ROUND_MIN_MS 5

static int round_ms(const struct sl_domain *domain)
{
	return MAX(domain->fabric->settings.stall_timeout / ROUNDS_PER_TIMEOUT,
		   ROUND_MIN_MS);
}

/* Its reason may lie in either CQ, and some of its work in neither. */
static void examine_halted(struct sl_domain *domain)
{
	struct sl_ep *ep;
	bool worked;

	DL_FOREACH(domain->eps, ep) {
		if (ep->examined ||
		    sl_queue_state(&ep->qp.sq.queue) != SL_QUEUE_DOWN)
			continue;
		ep->examined = true;
		worked = sl_qp_has_worked(&ep->qp);
		sl_qp_fail(&ep->qp);
		sl_qp_drain(&ep->qp);
		sl_witness_conclude(ep, worked);
	}
}

/* @mark changes whenever the queue moves. */
static void keep_vigil(struct sl_ep *ep, struct sl_vigil *vigil, bool waiting,
		       int64_t mark, enum sl_failure_kind trouble, int64_t now)
{
	struct sl_sighting seen = {.kind = trouble, .err = FI_EAGAIN};

	if (!waiting || !vigil->since || mark != vigil->mark) {
		vigil->mark = mark;
		vigil->since = waiting ? now : 0;
		return;
	}
	seen.stalled_ms = now - vigil->since;
	if (vigil->warned ||
	    seen.stalled_ms < ep->domain->fabric->settings.stall_timeout)
		return;
	vigil->warned = true;
	seen.worked = sl_qp_has_worked(&ep->qp);
	sl_witness_report(ep, &seen);
}

static void watch_sends(struct sl_ep *ep, int64_t now)
{
	struct sl_sq *sq = &ep->qp.sq;
	bool waiting = sl_sq_is_waiting(sq);

	/* They may be done, in a CQ that the program does not read. */
	if (waiting && sq->queue.reserve == ep->sends.mark) {
		waiting = !sl_cq_is_full(sq->queue.cq) &&
			  !sl_cq_drain(sq->queue.cq) && sl_sq_is_waiting(sq);
	}
	keep_vigil(ep, &ep->sends, waiting || ep->credits.waiting_since,
		   waiting ? sq->queue.reserve : ep->credits.waiting_since,
		   waiting ? SL_FAILURE_SEND_STALL : SL_FAILURE_CREDIT_STALL,
		   now);
}

static void watch_receives(struct sl_ep *ep, int64_t now)
{
	struct sl_rq *rq = ep->qp.shared ? ep->qp.shared : &ep->qp.rq;

	/* One of a shared queue's users speaks for it. */
	if (!ep->qp.recv_hw_cq || sl_queue_state(&rq->queue) != SL_QUEUE_OPEN ||
	    (ep->qp.shared && rq->users != &ep->qp))
		return;
	keep_vigil(ep, &ep->receives, !sl_rq_given(rq),
		   (int64_t) (rq->singles + rq->chained), SL_FAILURE_DRY, now);
}

static void make_round(struct sl_domain *domain, int64_t now)
{
	struct sl_ep *ep;

	DL_FOREACH(domain->eps, ep) {
		if (sl_queue_state(&ep->qp.sq.queue) == SL_QUEUE_OPEN)
			watch_sends(ep, now);
		if (ep->carrying &&
		    sl_queue_state(&ep->qp.sq.queue) != SL_QUEUE_DOWN)
			watch_receives(ep, now);
	}
}

/* Setting the timer also makes its descriptor unreadable again. */
static void set_alarm(struct sl_domain *domain)
{
	int64_t at = domain->patrol.next_round;
	struct itimerspec time = {.it_value = {at / 1000, at % 1000 * 1000000}};

	if (domain->patrol.alarm_fd >= 0)
		timerfd_settime(domain->patrol.alarm_fd, TFD_TIMER_ABSTIME,
				&time, NULL);
}

static void patrol(struct sl_progress *progress)
{
	struct sl_domain *domain =
		container_of(progress, struct sl_domain, progress);
	bool halted =
		progress->halted && atomic_exchange(&progress->halted, false);
	int64_t now = sl_now_ms();

	if (halted || now >= domain->patrol.next_events) {
		domain->patrol.next_events = now + EVENTS_MS;
		sl_async_read();
		sl_ledger_settle(&domain->fabric->ledger);
	}
	if (halted)
		examine_halted(domain);
	if (now >= domain->patrol.next_round) {
		domain->patrol.next_round = now + round_ms(domain);
		set_alarm(domain);
		make_round(domain, now);
	}
	sl_progress_flush(progress);
}

void sl_patrol_init(struct sl_domain *domain)
{
	domain->progress.patrol = patrol;
	domain->patrol.alarm_fd = -1;
	domain->patrol.next_round = domain->fabric->settings.stall_timeout
					    ? sl_deadline(round_ms(domain))
					    : SL_NEVER;
}

void sl_patrol_cleanup(struct sl_domain *domain)
{
	if (domain->patrol.alarm_fd >= 0)
		close(domain->patrol.alarm_fd);
}

int sl_patrol_wake(struct sl_domain *domain, struct sl_wake *wake)
{
	struct sl_patrol *state = &domain->patrol;

	if (state->next_round == SL_NEVER)
		return 0;
	if (state->alarm_fd < 0) {
		state->alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
		if (state->alarm_fd < 0)
			return sl_errno();
		set_alarm(domain);
	}
	return sl_wake_watch(wake, state->alarm_fd);
}
