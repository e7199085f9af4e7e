/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Restores a connection that has broken or is moving: it decides when to try,
 * when to give up, and what the user is told.
 */
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/random.h"
#include "rdm/post.h"

/* The wait before a try is random, and its limit doubles between these. */
#define WAIT_MIN_MS 16
#define WAIT_MAX_MS 1000

/* An endpoint starts one try in a millisecond, and this many in a burst. */
#define TRIES_AT_ONCE 16

/* A suspended connection is visited at least this often, even in a sleep. */
#define VISIT_MS 1000

/* What follows a report goes where that went, so stderr gets few of these. */
static SL_PRINTF(2, 3) void outage_log(struct sl_rdm_conn *conn,
				       const char *fmt, ...)
{
	const struct sl_report_entry *report = conn->outage.report;
	const struct fi_sl_end *peer = &conn->diag.path.peer;
	char text[256];
	va_list args;
	bool alerts;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	sl_ep_diag_lock(&conn->diag);
	alerts = report && report->was_alert;
	sl_ep_diag_unlock(&conn->diag);
	if (alerts)
		sl_alert(FI_LOG_EP_CTRL, "the connection to %s %s",
			 peer->address, text);
	else
		SL_WARN(FI_LOG_EP_CTRL, "the connection to %s %s\n",
			peer->address, text);
}

static int conn_timeout(const struct sl_rdm_conn *conn)
{
	return conn->base.settings->reconnect_timeout;
}

/* After these, completions may be missing, and a new QP would fail too. */
static bool report_rules_out_replay(const struct sl_report_entry *entry)
{
	int event = entry->report.facts.prov_errno;

	return entry->report.kind == SL_FAILURE_EVENT &&
	       (event == IBV_EVENT_CQ_ERR || event == IBV_EVENT_SRQ_ERR ||
		event == IBV_EVENT_DEVICE_FATAL);
}

/*
 * A path may carry connection requests and still lose the data. So if the last
 * QP got nothing done, the time of the last outage runs on.
 */
static bool outage_continues(const struct sl_rdm_conn *conn, int64_t now)
{
	const struct sl_rdm_outage *outage = &conn->outage;

	return outage->end && now - outage->end < conn_timeout(conn) &&
	       (!conn->diag.worked || sl_rdm_replay_is_stuck(conn));
}

static void outage_start(struct sl_rdm_conn *conn)
{
	struct sl_rdm_outage *outage = &conn->outage;
	struct sl_rdm_ep *ep = conn->ep;
	int64_t now = sl_now_ms();

	outage->is_on = true;
	outage->report = sl_ep_diag_take_failure(&conn->diag);
	outage->is_move = conn->pause.is_on && !outage->report;
	outage->has_refused_send = false;
	outage->start = outage->last_visit = now;
	if (outage->is_move || !outage_continues(conn, now)) {
		outage->deadline = now + conn_timeout(conn);
		outage->wait_ms = WAIT_MIN_MS;
	}
	DL_APPEND2(ep->suspended, conn, prev_suspended, next_suspended);
	ep->stats.rdm_breaks += !outage->is_move;
	if (outage->report && report_rules_out_replay(outage->report))
		conn->replays = false;
	if (!conn->replays)
		return;
	sl_report_store_finish(conn->diag.health->store);
	if (outage->is_move)
		return;
	sl_resolver_forget(conn->diag.health->store->resolver,
			   &conn->base.query);
	outage_log(conn,
		   "has broken; its operations wait while it is made "
		   "again, for up to %g s",
		   conn_timeout(conn) / 1e3);
}

void sl_rdm_outage_end(struct sl_rdm_conn *conn)
{
	struct sl_rdm_outage *outage = &conn->outage;

	sl_rdm_old_ids_destroy(conn);
	if (!outage->is_on)
		return;
	outage->is_on = false;
	outage->end = sl_now_ms();
	DL_DELETE2(conn->ep->suspended, conn, prev_suspended, next_suspended);
	if (outage->report) {
		sl_ep_diag_lock(&conn->diag);
		sl_report_store_release(conn->diag.health->store,
					outage->report);
		sl_ep_diag_unlock(&conn->diag);
	}
	outage->report = NULL;
}

static void outage_plan_try(struct sl_rdm_conn *conn)
{
	struct sl_rdm_outage *outage = &conn->outage;
	int half = outage->wait_ms / 2;

	outage->next_try =
		sl_now_ms() + half + (int) (sl_random() % (half + 1));
	outage->wait_ms = MIN(2 * outage->wait_ms,
			      MIN(WAIT_MAX_MS, conn_timeout(conn) / 4 + 1));
}

static void conn_drop_control_wrs(struct sl_rdm_conn *conn)
{
	struct sl_rdm_wr *wr, *next;

	DL_FOREACH_SAFE(conn->deferred, wr, next) {
		if (sl_rdm_wr_is_control(wr)) {
			DL_DELETE(conn->deferred, wr);
			sl_rdm_wr_end(conn->ep, wr);
		}
	}
}

bool sl_rdm_suspend(struct sl_rdm_conn *conn)
{
	struct sl_rdm_conn *sender = conn->peer->conn;
	struct sl_rdm_ep *ep = conn->ep;

	if (!conn->replays)
		return false;
	sl_rdm_conn_release_qp(conn);
	if (!conn->replays)
		return false;
	if (!conn->outage.is_on)
		outage_start(conn);
	conn->established = false;
	if (!conn->replays)
		return false;
	conn_drop_control_wrs(conn);
	conn->pause = (struct sl_rdm_pause){0};
	conn->ended = false;
	outage_plan_try(conn);
	ep->reconnect_due = MIN(ep->reconnect_due, conn->outage.next_try);
	sl_cq_wake_sleepers(&ep->cq);

	/* An endpoint's connection to itself is restored by its sending end. */
	if (conn == conn->peer->loopback && sender && sender->established &&
	    !conn->outage.is_move)
		sl_rdm_conn_end(sender);
	return true;
}

void sl_rdm_resume(struct sl_rdm_conn *conn)
{
	struct sl_rdm_outage *outage = &conn->outage;
	struct fi_sl_stats *stats = &conn->ep->stats;
	struct sl_rdm_replayed outcome;
	int ret = sl_rdm_replay(conn, &outcome);

	conn->diag.expects_failures = false;
	if (ret) {
		sl_rdm_outage_end(conn);
		sl_rdm_conn_fail(
			conn, -ret,
			ret == -FI_ENOMEM
				? "there is no memory to send messages again"
				: "after a break, the peer's count of the "
				  "packets that it has received disagrees with "
				  "this end's, so messages would be lost or "
				  "doubled");
		return;
	}
	conn->qp.sq.queue.figures->reconnects++;
	stats->rdm_moves += outage->is_move;
	stats->rdm_replays += !outage->is_move;
	stats->rdm_replayed_requests += outcome.repeated;
	outage_log(conn,
		   "is %s after %.1f s, on SL %u; requests sent again: %zu",
		   outage->is_move ? "on its new path" : "restored",
		   (double) (sl_now_ms() - outage->start) / 1e3,
		   conn->diag.path.sl, outcome.repeated);
	conn->peer->has_lost_write |= outcome.write_in_doubt;
	if (outcome.write_in_doubt)
		sl_alert(FI_LOG_EP_DATA,
			 "an RMA write to %s may have been carried out before "
			 "its connection broke, so it has failed, with the "
			 "operations after it. FI_OFI_SL_REPEAT_WRITES=1 would "
			 "repeat it, which is safe for MPI.",
			 conn->diag.path.peer.address);
	sl_rdm_outage_end(conn);
}

void sl_rdm_give_up(struct sl_rdm_conn *conn, int err, const char *reason)
{
	struct sl_reason why;

	if (!conn->replays)
		return;
	/* The peer never learnt of it, so the next send connects afresh. */
	if (!conn->established_at && !conn->received) {
		conn->replays = false;
		sl_rdm_conn_end(conn);
		return;
	}
	if (conn->outage.has_refused_send)
		conn->peer->error = err;
	if (!conn->outage.report) {
		sl_fail(&why, 0, "it could not be made again, as %s", reason);
		sl_rdm_conn_fail(conn, err, why.text);
		return;
	}
	outage_log(conn, "is given up, as %s; its operations fail", reason);
	conn->replays = false;
	sl_rdm_conn_end(conn);
}

static bool conn_awaits_answer(struct sl_rdm_conn *conn)
{
	enum sl_conn_state state = sl_conn_state(&conn->base);

	return state == SL_CONN_CONNECTING || state == SL_CONN_ACCEPTING;
}

static bool outage_is_overdue(struct sl_rdm_conn *conn, int64_t now)
{
	struct sl_rdm_outage *outage = &conn->outage;

	/* A move must not end a job whose peer only computes for long. */
	if (outage->is_move && conn_awaits_answer(conn))
		outage->deadline = now + conn_timeout(conn);
	/*
	 * The time in which this end computes, and cannot try, is not counted.
	 */
	if (now - outage->last_visit > 2L * VISIT_MS)
		outage->deadline += now - outage->last_visit;
	outage->last_visit = now;
	return now >= outage->deadline;
}

/* Returns when the connection next needs attention. */
static int64_t outage_progress(struct sl_rdm_conn *conn, int64_t now,
			       int *tries_left)
{
	struct sl_rdm_outage *outage = &conn->outage;

	if (outage_is_overdue(conn, now)) {
		sl_rdm_give_up(conn, FI_ETIMEDOUT,
			       "the peer was not reached within "
			       "FI_OFI_SL_RECONNECT_TIMEOUT");
		return SL_NEVER;
	}
	if (conn->has_qp || conn == conn->peer->loopback)
		return outage->deadline;
	if (now >= outage->next_try && *tries_left) {
		--*tries_left;
		conn->ep->last_reconnect = outage->last_try = now;
		if (!sl_rdm_port_is_down(conn) && !sl_rdm_connect_again(conn))
			return outage->deadline;
		outage_plan_try(conn);
	}
	return MIN(MAX(outage->next_try, now + 1), outage->deadline);
}

void sl_rdm_reconnect_progress(struct sl_rdm_ep *ep)
{
	int64_t now = sl_now_ms();
	int tries_left = (int) MIN(now - ep->last_reconnect, TRIES_AT_ONCE);
	struct sl_rdm_conn *conn;

	ep->reconnect_due = now + VISIT_MS;
	DL_FOREACH2(ep->suspended, conn, next_suspended) {
		int64_t due = conn->ended
				      ? SL_NEVER
				      : outage_progress(conn, now, &tries_left);

		ep->reconnect_due = MIN(ep->reconnect_due, due);
	}
}
