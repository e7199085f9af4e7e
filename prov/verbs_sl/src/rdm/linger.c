/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A program takes an inject as sent once the call returns, and may close its
 * endpoint at once. Destroying the QP would then lose what the peer has not
 * taken.
 */
#include "base/clock.h"
#include "rdm/post.h"

/* Returns whether no entry would tell the program that @wr was lost. */
static bool wr_is_untracked(const struct sl_rdm_wr *wr)
{
	return wr->req ? wr->req->flags & SL_OP_NO_COMPLETION
		       : !sl_rdm_wr_is_control(wr);
}

static bool op_is_untracked(const struct sl_op *op)
{
	return op->flags & SL_OP_HAS_WR ? wr_is_untracked(op->context)
					: op->flags & SL_OP_NO_COMPLETION;
}

static size_t conn_count_untracked(struct sl_rdm_conn *conn)
{
	const struct sl_rdm_req *req;
	const struct sl_rdm_wr *wr;
	const struct sl_op *op;
	size_t count = 0;

	SL_QUEUE_FOREACH_POSTED(&conn->qp.sq.queue, op)
		count += op_is_untracked(op);
	for (op = sl_op_of(conn->unacknowledged.head); op; op = sl_op_next(op))
		count += op_is_untracked(op);
	DL_FOREACH(conn->deferred, wr)
		count += wr_is_untracked(wr);
	/* The peer has yet to fetch these, and their packets are done with. */
	DL_FOREACH(conn->awaiting, req)
		count += (req->flags & FI_SEND) &&
			 (req->flags & SL_OP_NO_COMPLETION) &&
			 req->pending == 1;
	return count;
}

/* A probe's completion stands for the unsignalled sends before it. */
static void conn_request_completion(struct sl_rdm_conn *conn)
{
	struct sl_rdm_wr *wr = conn->is_lingering || !conn->established
				       ? NULL
				       : sl_rdm_probe_new(conn);

	if (!wr)
		return;
	conn->is_lingering = true;
	sl_rdm_submit(conn, wr);
}

static size_t ep_count_untracked(struct sl_rdm_ep *ep)
{
	struct sl_rdm_conn *conn;
	size_t total = 0;

	DL_FOREACH(ep->conns, conn) {
		bool can_deliver =
			conn->replays || (conn->established && !conn->ended);
		size_t count = can_deliver ? conn_count_untracked(conn) : 0;

		if (count)
			conn_request_completion(conn);
		total += count;
	}
	return total;
}

void sl_rdm_linger(struct sl_rdm_ep *ep)
{
	int limit = ep->domain->domain.fabric->settings.linger_timeout;
	int64_t deadline = sl_deadline(limit);
	size_t left;

	sl_progress_lock(ep->progress);
	left = ep_count_untracked(ep);
	while (left && !sl_rdm_arm(ep)) {
		int timeout = sl_time_left(deadline);

		left = ep_count_untracked(ep);
		if (!left || !timeout)
			break;
		sl_progress_unlock(ep->progress);
		sl_wake_wait(&ep->cq.wake, timeout);
		sl_progress_lock(ep->progress);
	}
	sl_progress_unlock(ep->progress);
	if (left)
		sl_alert(FI_LOG_EP_CTRL,
			 "an RDM endpoint is closing, and its peers have not "
			 "acknowledged %zu "
			 "messages within the %d ms of "
			 "FI_OFI_SL_LINGER_TIMEOUT; those may be lost",
			 left, limit);
}
