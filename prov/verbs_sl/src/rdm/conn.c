/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The life of an RDM connection, from its CM id to its last operation. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/stats.h"
#include "health/async.h"
#include "rdm/deliver.h"
#include "rdm/post.h"
#include "verbs/internals.h"
#include "verbs/qp.h"

#define UNLIMITED (INT64_MAX / 2)

/* Atomics are packets here, and room for these would double an mlx5 queue. */
#define ATOMIC_OPS                                                             \
	(IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |                                   \
	 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)

static struct sl_rdm_conn *conn_of_base(struct sl_conn *base)
{
	return container_of(base, struct sl_rdm_conn, base);
}

static void conn_send_ended(struct sl_op *op, uint32_t qp_num)
{
	sl_op_append(&sl_rdm_conn_of_qp(op->queue->qp)->ep->ended, op);
}

static uint32_t conn_report(struct sl_qp *qp, const struct sl_failure *failure)
{
	struct sl_ep_diag *diag = &sl_rdm_conn_of_qp(qp)->diag;
	uint32_t serial = sl_ep_diag_report(diag, failure);

	sl_report_store_finish(diag->health->store);
	return serial;
}

uint32_t sl_rdm_conn_report_loss(struct sl_rdm_conn *conn, uint64_t op_flags)
{
	struct sl_failure failure = {.kind = SL_FAILURE_FLUSH,
				     .prov_errno = IBV_WC_WR_FLUSH_ERR,
				     .op_flags = op_flags & ~SL_OP_PRIVATE,
				     .fatal = true};

	if (conn->outage.report)
		return conn->outage.report->serial;
	return conn_report(&conn->qp, &failure);
}

/* Stops new operations from finding @conn. */
static void conn_withdraw(struct sl_rdm_conn *conn)
{
	struct sl_rdm_peer *peer = conn->peer;

	conn->ended = true;
	if (peer->conn == conn && peer->index != FI_ADDR_NOTAVAIL)
		conn->ep->slots[peer->index].idle_conn = NULL;
}

void sl_rdm_conn_end(struct sl_rdm_conn *conn)
{
	struct sl_rdm_ep *ep = conn->ep;

	SL_ASSERT_PROGRESS_LOCKED(ep->progress);
	if (conn->ended)
		return;
	conn_withdraw(conn);
	DL_APPEND2(ep->ended_conns, conn, prev_ended, next_ended);
	/* An idle endpoint looks for ended connections only with its events. */
	ep->last_cm_us = 0;
	sl_cq_wake_sleepers(&ep->cq);
}

void sl_rdm_conn_fail(struct sl_rdm_conn *conn, int err, const char *reason)
{
	struct sl_failure failure = {.kind = SL_FAILURE_PROTOCOL,
				     .err = err,
				     .prov_errno = -err,
				     .fatal = true,
				     .worked = sl_qp_has_worked(&conn->qp),
				     .detail = reason};

	conn->drops_packets = true;
	conn->replays = false;
	conn->diag.expects_failures = false;
	conn_report(&conn->qp, &failure);
	sl_rdm_conn_end(conn);
}

static void conn_qp_failed(struct sl_qp *qp)
{
	sl_rdm_conn_end(sl_rdm_conn_of_qp(qp));
}

/* Any thread calls this, so it leaves the halted QP to the watchdog. */
static void conn_ended_by_event(struct sl_ep_diag *diag)
{
	sl_wake_raise(
		&container_of(diag, struct sl_rdm_conn, diag)->ep->cq.wake);
}

static bool conn_rerouted(struct sl_ep_diag *diag)
{
	return sl_rdm_move(container_of(diag, struct sl_rdm_conn, diag));
}

static void conn_established(struct sl_conn *base, void *event)
{
	struct sl_rdm_conn *conn = conn_of_base(base);
	struct sl_rdm_peer *peer = conn->peer;

	if (conn->outage.is_on)
		sl_rdm_resume(conn);
	conn->established = true;
	conn->established_at = sl_now_ms();
	conn->ep->connecting--;
	peer->reached = true;
	peer->error = 0;
	peer->first_try = 0;
	peer->retry_ms = 0;
	sl_rdm_flush(conn);
}

static void conn_base_ended(struct sl_conn *base, const struct sl_conn_end *end)
{
	struct sl_rdm_conn *conn = conn_of_base(base);
	bool is_new = !conn->established && !conn->outage.is_on;

	if (is_new && conn->initiated && !conn->ended)
		sl_rdm_peer_connect_failed(conn, end);
	/* If only its answer to the reply was lost, the peer may have sent. */
	if (is_new && end->err && end->err != FI_ETIMEDOUT)
		conn->replays = false;
	conn->cm_failed = end->err;
	sl_rdm_conn_end(conn);
}

/* librdmacm would have a peer wait 655 ms when the queue runs dry. */
static void conn_modify_qp(struct sl_seam_conn *seam, struct ibv_qp_attr *attr,
			   int mask)
{
	if (mask & IBV_QP_MIN_RNR_TIMER)
		attr->min_rnr_timer = sl_verbs_rnr_timer();
	sl_conn_modify_qp(&container_of(seam, struct sl_rdm_conn, seam)->base,
			  seam->qp, attr, mask);
}

static const struct sl_qp_owner conn_qp_owner = {conn_report, conn_qp_failed};
static const struct sl_seam_hooks conn_hooks = {.modify_qp = conn_modify_qp};
static const struct sl_conn_owner conn_owner = {
	.accept = sl_rdm_send_reply,
	.established = conn_established,
	.ended = conn_base_ended,
};

/* The endpoint has reserved CQ room for the sends of all its connections. */
static int conn_init_qp(struct sl_rdm_conn *conn)
{
	struct sl_rdm_ep *ep = conn->ep;
	struct sl_sq_attr send = {
		.depth = MIN(ep->domain->config.send_depth,
			     (uint64_t) ep->progress->device.max_qp_wr),
		.inject_size = ep->domain->inline_size,
		.iov_limit = SL_WIRE_IOV_MAX,
		.max_size = ep->max_size,
	};
	struct sl_qp *qp = &conn->qp;

	memset(qp, 0, sizeof(*qp));
	sl_qp_init(qp, ep->progress, &send, &(struct sl_rq_attr){0},
		   &conn_qp_owner);
	qp->sq.queue.complete = conn_send_ended;
	qp->sq.queue.pool = &ep->send_ops;
	qp->sq.queue.cq = qp->rq.queue.cq = &ep->cq;
	qp->srq = &ep->srq;
	if (send.inject_size >= sizeof(struct sl_packet))
		conn->inline_limit =
			send.inject_size - sizeof(struct sl_packet) + 1;
	sl_qp_borrow_hw_cq(qp, ep->hw_cq);
	return sl_qp_reserve(qp);
}

static void conn_start_diag(struct sl_rdm_conn *conn)
{
	struct sl_ep_diag *diag = &conn->diag;
	struct fi_sl_path last_path = diag->path;

	if (diag->health)
		sl_ep_diag_cleanup(diag);
	memset(diag, 0, sizeof(*diag));
	diag->path = last_path;
	diag->credit_wait_start = &conn->credit_wait_start;
	diag->move = conn_rerouted;
	diag->expects_refusals = true;
	diag->expects_failures = conn->outage.is_on;
	diag->owners_report = &conn->ep->report;
	sl_ep_diag_start(diag, &conn->ep->domain->domain.health, &conn->qp,
			 conn_ended_by_event);
}

int sl_rdm_conn_use_id(struct sl_rdm_conn *conn, struct rdma_cm_id *id,
		       bool initiated)
{
	struct sl_rdm_ep *ep = conn->ep;
	int ret = conn_init_qp(conn);

	SL_ASSERT(!conn->has_qp && !conn->established && !conn->ended);
	if (ret)
		return ret;
	conn->has_qp = true;
	conn->initiated = initiated;
	conn->cm_failed = conn->is_lingering = false;
	conn->grant_at = UNLIMITED;
	sl_rdm_conn_set_owed(conn, 0);
	conn->seam = (struct sl_seam_conn){.hooks = &conn_hooks};
	conn_start_diag(conn);

	memset(&conn->base, 0, sizeof(conn->base));
	sl_conn_init(&conn->base, !initiated);
	conn->base.owner = &conn_owner;
	conn->base.qp = &conn->qp;
	conn->base.diag = &conn->diag;
	conn->base.settings = &ep->domain->domain.fabric->settings;
	conn->base.id = id;
	conn->base.wake = &ep->cq.wake;
	conn->base.tos = ep->tos;
	conn->base.omits_service_id = true;
	id->context = conn;
	ep->connecting++;
	return 0;
}

int sl_rdm_conn_open(struct sl_rdm_ep *ep, struct sl_rdm_peer *peer,
		     struct rdma_cm_id *id, bool initiated,
		     struct sl_rdm_conn **opened)
{
	struct sl_rdm_conn *conn = calloc(1, sizeof(*conn));
	int ret;

	if (!conn)
		return -FI_ENOMEM;
	conn->ep = ep;
	ep->conn_count++;
	ret = sl_rdm_receives_stock(ep);
	if (!ret)
		ret = sl_rdm_conn_use_id(conn, id, initiated);
	if (ret) {
		ep->conn_count--;
		free(conn);
		return ret;
	}

	conn->peer = peer;
	peer->refs++;
	conn->source = peer->number;
	if (conn->base.settings->reconnect_timeout)
		conn->replay_id = sl_random() | 1;
	sl_op_list_init(&conn->unacknowledged);
	DL_APPEND(ep->conns, conn);
	*opened = conn;
	return 0;
}

int sl_rdm_conn_create_qp(struct sl_rdm_conn *conn)
{
	struct ibv_qp_init_attr attr = {.qp_type = IBV_QPT_RC,
					.cap.max_inline_data =
						conn->qp.sq.inject_size};
	uint64_t send_ops = sl_qp_prepare(&conn->qp, &attr) & ~ATOMIC_OPS;
	struct rdma_cm_id *id = conn->base.id;
	struct sl_rdm_conn **list;
	int ret;

	/* The route to the peer leaves through another device. */
	if (id->verbs != conn->ep->progress->pd->context)
		return -FI_ENETUNREACH;
	if (sl_verbs_create_qp(id, conn->ep->progress->pd, &attr, send_ops))
		return sl_errno();
	ret = sl_seam_claim_qp(&conn->seam, id->qp);
	if (!ret)
		ret = sl_qp_attach(&conn->qp, id->qp);
	if (ret)
		return ret;
	list = sl_rdm_qp_list(conn->ep, conn->qp.number);
	LL_PREPEND2(*list, conn, next_by_qp);
	return 0;
}

/* Each end starts with one credit, and is granted the rest of its window. */
void sl_rdm_conn_set_remote(struct sl_rdm_conn *conn,
			    const struct sl_hello *hello)
{
	int64_t window = (int64_t) conn->ep->domain->config.window;

	conn->remote = *hello;
	conn->replays = conn->replay_id && hello->replay.id;
	conn->remote_index = hello->conn_index;
	conn->credits = hello->uses_credits ? 1 : UNLIMITED;
	conn->grant_at = hello->uses_credits ? window / 2 : UNLIMITED;
	sl_rdm_conn_set_owed(conn, window - 1);
}

void sl_rdm_conn_count(struct sl_rdm_conn *conn, struct fi_sl_stats *stats)
{
	if (!conn->has_qp)
		return;
	sl_qp_count(&conn->qp, stats);
	stats->path_levels = conn->base.sl_mask;
	stats->tx_credit_waits = conn->credit_waits;
	stats->tx_credit_wait_ns = conn->credit_wait_ns;
	if (conn->credit_wait_start)
		stats->tx_credit_wait_ns +=
			sl_now_ns() - conn->credit_wait_start;
}

/* Such a write would be in doubt, unless a later request's flush passes it. */
static bool conn_has_unsignaled_write(struct sl_rdm_conn *conn)
{
	const struct sl_op *op;

	SL_QUEUE_FOREACH_POSTED(&conn->qp.sq.queue, op) {
		if ((op->flags & FI_RMA) && sl_op_is_unconfirmed_send(op))
			return true;
	}
	return false;
}

/*
 * Collects every packet that has arrived, and finds out why the QP has failed.
 */
static void conn_drain(struct sl_rdm_conn *conn)
{
	bool worked = sl_qp_has_worked(&conn->qp);

	sl_qp_halt(&conn->qp);
	if (conn->replays && conn_has_unsignaled_write(conn))
		sl_qp_await_send_flush(&conn->qp);
	sl_async_await_last_wqe(&conn->diag);
	sl_qp_drain(&conn->qp);
	sl_ep_diag_conclude(&conn->diag, worked);
}

/* Destroying the id tells the peer that the connection is over. */
static void conn_release_id(struct sl_rdm_conn *conn)
{
	struct rdma_cm_id *id = conn->base.id;

	conn->base.id = NULL;
	if (conn->replays && conn->diag.reachable && !conn->cm_failed &&
	    sl_rdm_old_id_keep(conn, id))
		return;
	if (id->qp)
		rdma_destroy_qp(id);
	if (conn->diag.reachable)
		sl_rdm_cm_disconnect(conn->ep, id);
	else
		rdma_destroy_id(id);
}

/* Every posted request joins ep->ended. */
static void conn_stop_qp(struct sl_rdm_conn *conn)
{
	sl_conn_close(&conn->base);
	if (conn->diag.reachable && !conn->ep->closing)
		conn_drain(conn);
	sl_ep_diag_begin_close(&conn->diag);
	sl_ep_diag_stop(&conn->diag);
	sl_qp_stop(&conn->qp);
	sl_seam_release(&conn->seam);
	conn_release_id(conn);
	sl_qp_cleanup(&conn->qp);
}

static void conn_unlink_qp(struct sl_rdm_conn *conn)
{
	struct sl_rdm_ep *ep = conn->ep;
	struct sl_rdm_conn **link = sl_rdm_qp_list(ep, conn->qp.number);
	struct fi_sl_stats stats = {0};

	while (*link && *link != conn)
		link = &(*link)->next_by_qp;
	if (*link)
		*link = conn->next_by_qp;
	ep->connecting -= !conn->established;
	sl_rdm_conn_count(conn, &stats);
	sl_stats_add(&ep->stats, &stats, true);
	conn->credit_wait_start = 0;
	conn->credit_waits = conn->credit_wait_ns = 0;
	conn->has_qp = false;
}

void sl_rdm_conn_release_qp(struct sl_rdm_conn *conn)
{
	if (conn->prev_ended)
		DL_DELETE2(conn->ep->ended_conns, conn, prev_ended, next_ended);
	conn->prev_ended = NULL;
	conn_withdraw(conn);
	if (!conn->has_qp)
		return;
	conn_stop_qp(conn);
	sl_rdm_handle_ended(conn->ep);
	conn_unlink_qp(conn);
}

void sl_rdm_conn_close(struct sl_rdm_conn *conn)
{
	struct sl_rdm_peer *peer = conn->peer;
	struct sl_rdm_ep *ep = conn->ep;

	conn->replays = false;
	sl_rdm_conn_release_qp(conn);
	if (peer->conn == conn)
		peer->conn = NULL;
	if (peer->loopback == conn)
		peer->loopback = NULL;
	/*
	 * The peer may think that it is still up, and take a new one for a
	 * copy.
	 */
	if (conn->established || conn->outage.is_on)
		peer->own_process = sl_rdm_new_process_id();
	if (conn->established && sl_ep_diag_has_failure(&conn->diag))
		ep->stats.rdm_breaks++;

	sl_rdm_replay_fail(conn);
	sl_rdm_cancel_deferred(conn);
	sl_rdm_reqs_cut_off(conn);
	sl_rdm_messages_cut_off(conn);
	sl_rdm_outage_end(conn);

	DL_DELETE(ep->conns, conn);
	ep->conn_count--;
	sl_ep_diag_cleanup(&conn->diag);
	sl_report_store_finish(conn->diag.health->store);
	sl_rdm_peer_put(ep, peer);
	free(conn);
}
