/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides the fate of the sends that a broken QP has failed.
 *
 * Each end counts the packets that it has received. A QP works in order, so the
 * peer's count divides the failed sends into three runs:
 *
 *   1. up to the last packet that arrived: these were carried out;
 *   2. the RMA before the next packet: it may have been;
 *   3. from that packet on: these were not.
 *
 * A read is repeated in any run, as its data may not have come back. A write of
 * the program's in the second run is in doubt. Its target may have consumed it
 * and reused the memory, so by default it fails.
 */
#include "rdm/post.h"

static struct sl_rdm_wr *op_wr(const struct sl_op *op)
{
	return op->flags & SL_OP_HAS_WR ? op->context : NULL;
}

static bool op_is_control(const struct sl_op *op)
{
	return op_wr(op) && sl_rdm_wr_is_control(op_wr(op));
}

/* Returns whether the peer counts @op. It does so for a write with data too. */
static bool op_is_packet(struct sl_op *op)
{
	if (op_wr(op))
		return sl_rdm_send_takes_credit(&op_wr(op)->send);
	return !(op->flags & FI_RMA) ||
	       sl_rdm_copy_of(op)->write.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

/* A rendezvous transfer and a probe are RMA too, but not the program's. */
static bool op_is_programs_rma(const struct sl_op *op)
{
	const struct sl_rdm_wr *wr = op_wr(op);

	return wr ? wr->req && (wr->req->flags & FI_RMA) : op->flags & FI_RMA;
}

/* The other work requests answer the peer, or go on with what it has seen. */
static bool wr_starts_operation(const struct sl_rdm_wr *wr)
{
	if (wr->send.opcode != IBV_WR_SEND)
		return wr->req && (wr->req->flags & FI_RMA);
	return wr->packet->type == SL_PACKET_EAGER ||
	       wr->packet->type == SL_PACKET_SEGMENT ||
	       wr->packet->type == SL_PACKET_RNDV_REQUEST ||
	       wr->packet->type == SL_PACKET_ATOMIC;
}

/*
 * With any other status, the request itself is at fault. Soft-RoCE gives the
 * last of these when its link is down.
 */
static bool status_is_break(enum ibv_wc_status status)
{
	return status == IBV_WC_WR_FLUSH_ERR ||
	       status == IBV_WC_RETRY_EXC_ERR ||
	       status == IBV_WC_RNR_RETRY_EXC_ERR ||
	       status == IBV_WC_LOC_QP_OP_ERR;
}

/* A peer that refuses a request carries out none of the later ones. */
static bool status_is_refusal(enum ibv_wc_status status)
{
	return status == IBV_WC_REM_ACCESS_ERR ||
	       status == IBV_WC_REM_INV_REQ_ERR || status == IBV_WC_REM_OP_ERR;
}

/* The peer waits for no RMA, but its count must be known to leave it out. */
static bool op_can_fail_alone(const struct sl_rdm_conn *conn, struct sl_op *op)
{
	return op_is_programs_rma(op) && !conn->unacknowledged.head &&
	       (status_is_refusal(op->status) || !op_is_packet(op));
}

void sl_rdm_replay_hold(struct sl_rdm_conn *conn, struct sl_op *op)
{
	if (status_is_break(op->status)) {
		sl_op_append(&conn->unacknowledged, op);
	} else if (op_can_fail_alone(conn, op)) {
		conn->sent -= op_is_packet(op);
		conn->peer_stopped_before = status_is_refusal(op->status);
		sl_rdm_send_end(conn->ep, op);
	} else {
		conn->replays = false;
		sl_op_append(&conn->unacknowledged, op);
	}
}

bool sl_rdm_replay_is_stuck(const struct sl_rdm_conn *conn)
{
	const struct sl_op *op = sl_op_of(conn->unacknowledged.head);

	while (op && op_is_control(op))
		op = sl_op_next(op);
	return op && op_wr(op) && op_wr(op)->is_repeated;
}

void sl_rdm_replay_fail(struct sl_rdm_conn *conn)
{
	while (conn->unacknowledged.head) {
		struct sl_op *op = sl_op_shift(&conn->unacknowledged);

		if (conn->outage.is_on && !conn->outage.report)
			op->report = sl_rdm_conn_report_loss(conn, op->flags);
		sl_rdm_send_end(conn->ep, op);
	}
}

/* Gives an operation that has none a request and a work request. */
static struct sl_rdm_wr *replay_make_wr(struct sl_rdm_conn *conn,
					struct sl_op *op)
{
	uint32_t kept =
		~SL_OP_PRIVATE | SL_OP_NO_COMPLETION | SL_OP_NO_ERROR_ENTRY;
	struct sl_rdm_req *req = sl_rdm_req_new(
		conn, op->flags & kept, op->context, &(struct sl_iov){0});
	struct sl_rdm_wr *wr = req ? sl_rdm_wr_of_copy(req, op) : NULL;

	if (!wr) {
		if (req)
			sl_rdm_req_free(conn->ep, req);
		return NULL;
	}
	/* The copy does not say whether it had a fence, and one is harmless. */
	wr->send.flags |= FI_FENCE;
	return wr;
}

/* Where a replay has got to. */
struct replay {
	uint32_t arrived; /* the packets of the first run that are left */
	bool is_in_third_run;
	struct sl_rdm_wr *repeats;
	struct sl_rdm_wr *after_doubt; /* what follows a write in doubt */
	struct sl_rdm_replayed outcome;
};

static bool replay_is_in_doubt(const struct sl_rdm_conn *conn,
			       const struct replay *replay,
			       const struct sl_op *op)
{
	return !replay->is_in_third_run && (op->flags & FI_WRITE) &&
	       op_is_programs_rma(op) && !replay->outcome.write_in_doubt &&
	       !conn->base.settings->repeat_writes;
}

/* Takes the oldest failed send. Returns false without memory. */
static bool replay_take_oldest(struct sl_rdm_conn *conn, struct replay *replay)
{
	struct sl_op *op = sl_op_of(conn->unacknowledged.head);
	bool is_packet = op_is_packet(op);
	struct sl_rdm_wr *wr = op_wr(op);
	bool was_done =
		replay->arrived && (is_packet || !(op->flags & FI_READ));

	if (replay->arrived)
		replay->arrived -= is_packet;
	else
		replay->is_in_third_run |= is_packet;

	if (was_done || op_is_control(op)) {
		op->status = IBV_WC_SUCCESS;
		sl_rdm_send_end(conn->ep, sl_op_shift(&conn->unacknowledged));
		return true;
	}
	if (replay_is_in_doubt(conn, replay, op)) {
		replay->outcome.write_in_doubt = true;
		sl_rdm_send_end(conn->ep, sl_op_shift(&conn->unacknowledged));
		return true;
	}
	if (!wr)
		wr = replay_make_wr(conn, op);
	if (!wr)
		return false;
	sl_op_put(&conn->ep->send_ops, sl_op_shift(&conn->unacknowledged));
	wr->is_repeated = true;
	if (replay->outcome.write_in_doubt)
		DL_APPEND(replay->after_doubt, wr);
	else
		DL_APPEND(replay->repeats, wr);
	return true;
}

/* The peer never saw the operation, so it will not answer. */
static void replay_cancel_operation(struct sl_rdm_ep *ep, struct sl_rdm_wr *wr)
{
	struct sl_rdm_req *req = wr->req;
	bool awaits_answer = wr->send.opcode == IBV_WR_SEND &&
			     (wr->packet->type == SL_PACKET_RNDV_REQUEST ||
			      wr->packet->type == SL_PACKET_ATOMIC);

	if (awaits_answer) {
		sl_rdm_req_stop_waiting(req);
		sl_rdm_req_put(ep, req);
	}
	sl_rdm_wr_cancel(ep, wr);
}

/* A later operation may tell the peer that the write is done, so it fails. */
static void replay_cancel_after_doubt(struct sl_rdm_conn *conn,
				      struct replay *replay)
{
	struct sl_rdm_wr *wr, *next;

	DL_CONCAT(replay->after_doubt, conn->deferred);
	conn->deferred = NULL;
	DL_FOREACH_SAFE(replay->after_doubt, wr, next) {
		if (wr_starts_operation(wr))
			replay_cancel_operation(conn->ep, wr);
		else
			DL_APPEND(replay->repeats, wr);
	}
}

int sl_rdm_replay(struct sl_rdm_conn *conn, struct sl_rdm_replayed *outcome)
{
	struct replay replay = {.is_in_third_run = conn->peer_stopped_before};
	uint32_t received = conn->remote.replay.received, packets = 0;
	const struct sl_rdm_wr *wr;
	struct sl_op *op;

	for (op = sl_op_of(conn->unacknowledged.head); op; op = sl_op_next(op))
		packets += op_is_packet(op);
	replay.arrived = received - (conn->sent - packets);
	if (replay.arrived > packets)
		return -FI_EREMOTEIO;
	conn->sent = received;
	conn->peer_stopped_before = false;

	while (conn->unacknowledged.head && replay_take_oldest(conn, &replay))
		continue;
	if (replay.outcome.write_in_doubt)
		replay_cancel_after_doubt(conn, &replay);
	DL_FOREACH(replay.repeats, wr)
		replay.outcome.repeated += wr->is_repeated;
	DL_CONCAT(replay.repeats, conn->deferred);
	conn->deferred = replay.repeats;
	*outcome = replay.outcome;
	return conn->unacknowledged.head ? -FI_ENOMEM : 0;
}
