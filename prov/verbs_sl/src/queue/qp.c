/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "queue/cq.h"
#include "queue/qp.h"

#define DRAIN_TRIES 8

/* A flush takes microseconds. Only a device that has failed takes this long. */
#define FLUSH_MS 1000

void sl_qp_init(struct sl_qp *qp, struct sl_progress *progress,
		const struct sl_sq_attr *send, const struct sl_rq_attr *recv,
		const struct sl_qp_owner *owner)
{
	sl_sq_init(&qp->sq, progress, send);
	sl_rq_init(&qp->rq, progress, recv, progress->device.max_qp_wr);
	qp->sq.queue.qp = qp;
	qp->rq.queue.qp = qp;
	qp->owner = owner;
	atomic_init(&qp->level, SL_NO_LEVEL);
}

static struct sl_progress *qp_progress(const struct sl_qp *qp)
{
	return qp->sq.queue.progress;
}

static int cq_reserve(struct sl_cq *cq, uint32_t depth, struct sl_hw_cq **hw_cq)
{
	return sl_hw_cqs_reserve(&cq->hw_cqs, cq->progress, depth, hw_cq);
}

/* A shared queue needs its depth once on each CQ, not once for each QP. */
static struct sl_hw_cq *qp_find_srq_hw_cq(const struct sl_qp *qp)
{
	const struct sl_qp *user;

	DL_FOREACH(qp->srq->users, user) {
		if (user->rq.queue.cq == qp->rq.queue.cq)
			return user->recv_hw_cq;
	}
	return NULL;
}

static int qp_join_srq(struct sl_qp *qp)
{
	struct sl_cq *cq = qp->rq.queue.cq;
	int ret = 0;

	qp->recv_hw_cq = qp_find_srq_hw_cq(qp);
	if (!qp->recv_hw_cq)
		ret = cq_reserve(cq, qp->srq->rq.queue.depth, &qp->recv_hw_cq);
	if (ret)
		return ret;
	DL_APPEND(qp->srq->users, qp);
	if (!cq->srq_users++ && qp->srq->rq.backlogged)
		sl_rq_announce_backlog(&qp->rq);
	return 0;
}

/* A call that fails keeps what it has reserved, for a retry or the cleanup. */
static int qp_reserve_room(struct sl_qp *qp)
{
	struct sl_queue *send = &qp->sq.queue, *recv = &qp->rq.queue;
	int ret = 0;

	SL_ASSERT_PROGRESS_LOCKED(qp_progress(qp));
	if (send->cq && !qp->send_hw_cq)
		ret = cq_reserve(send->cq, send->depth, &qp->send_hw_cq);
	if (ret || !recv->cq || qp->recv_hw_cq)
		return ret;
	if (qp->srq)
		return qp_join_srq(qp);
	ret = qp->rq.bounce ? sl_bounce_stock(qp->rq.bounce) : 0;
	return ret ? ret : cq_reserve(recv->cq, recv->depth, &qp->recv_hw_cq);
}

int sl_qp_reserve(struct sl_qp *qp)
{
	int ret = qp_reserve_room(qp);

	if (!ret && !qp->listing)
		qp->listing =
			sl_stats_file_add_qp(&qp_progress(qp)->stats_file);
	return ret;
}

static void qp_release(struct sl_qp *qp)
{
	struct sl_queue *send = &qp->sq.queue, *recv = &qp->rq.queue;
	uint32_t depth = recv->depth;

	if (qp->send_hw_cq && !qp->borrows_hw_cq)
		sl_hw_cqs_release(&send->cq->hw_cqs, qp->send_hw_cq,
				  send->depth);
	if (!qp->recv_hw_cq)
		return;
	if (qp->srq) {
		DL_DELETE(qp->srq->users, qp);
		recv->cq->srq_users--;
		if (qp_find_srq_hw_cq(qp))
			return;
		depth = qp->srq->rq.queue.depth;
	}
	sl_hw_cqs_release(&recv->cq->hw_cqs, qp->recv_hw_cq, depth);
}

/*
 * Only sends use the ibv_wr_ calls. But a driver sizes the send queue's entries
 * for the operations that are named, so this names all that may be posted.
 */
static uint64_t qp_send_ops(const struct sl_qp *qp)
{
	uint64_t ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
		       IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ |
		       IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;

	if (qp_progress(qp)->device.atomic_cap != IBV_ATOMIC_NONE)
		ops |= IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
		       IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	return ops;
}

uint64_t sl_qp_prepare(const struct sl_qp *qp, struct ibv_qp_init_attr *attr)
{
	const struct sl_hw_cq *send = qp->send_hw_cq, *recv = qp->recv_hw_cq;
	bool receives = recv && !qp->srq;

	/* verbs makes no QP for an endpoint without a CQ. */
	if (!send && !recv)
		return 0;

	sl_stats_file_number_qp(qp->listing, SL_QP_BEING_MADE);

	/* A QP needs both CQs, even if it works in one direction. */
	attr->send_cq = (send ? send : recv)->ibv;
	attr->recv_cq = (recv ? recv : send)->ibv;
	attr->srq = recv && qp->srq ? qp->srq->ibv : NULL;
	attr->sq_sig_all = 0;
	attr->cap.max_send_wr = send ? qp->sq.queue.depth : 0;
	attr->cap.max_send_sge = send ? qp->sq.iov_limit : 0;
	attr->cap.max_recv_wr = receives ? qp->rq.queue.depth : 0;
	attr->cap.max_recv_sge = receives ? qp->rq.iov_limit : 0;
	return send && attr->qp_type == IBV_QPT_RC ? qp_send_ops(qp) : 0;
}

int sl_qp_attach(struct sl_qp *qp, struct ibv_qp *ibv)
{
	int ret = 0;

	qp->sq.ibv = ibv;
	qp->sq.ibv_ex =
		ibv->qp_type == IBV_QPT_RC ? ibv_qp_to_qp_ex(ibv) : NULL;
	qp->number = ibv->qp_num;
	sl_stats_file_number_qp(qp->listing, qp->number);
	SL_DBG(FI_LOG_EP_CTRL, "QP %u posts with %s\n", qp->number,
	       qp->sq.ibv_ex ? "ibv_wr_send" : "ibv_post_send");
	if (qp->recv_hw_cq && !qp->srq)
		ret = sl_rq_attach(&qp->rq, ibv);
	if (ret)
		sl_qp_halt(qp);
	else
		qp->ibv = ibv;
	return ret;
}

void sl_qp_start_sending(struct sl_qp *qp)
{
	SL_DBG(FI_LOG_EP_CTRL, "QP %u takes sends\n", qp->number);
	if (qp->send_hw_cq)
		sl_queue_open(&qp->sq.queue);
}

void sl_qp_set_level(struct sl_qp *qp, int level)
{
	sl_figures_move_peer(qp->sq.queue.figures,
			     atomic_exchange(&qp->level, level), level);
}

static void qp_refuse_work(struct sl_qp *qp)
{
	SL_DBG(FI_LOG_EP_CTRL, "QP %u takes no more work\n", qp->number);
	qp->sq.queue.state = SL_QUEUE_DOWN;
	qp->rq.queue.state = SL_QUEUE_DOWN;
	sl_qp_set_level(qp, SL_NO_LEVEL);
}

/*
 * This is worth doing even if the QP is in the error state already. A software
 * device flushes what was posted since then only when it is told again.
 */
int sl_qp_set_error_state(struct sl_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};
	struct ibv_qp *ibv = qp->ibv;

	return ibv ? -abs(ibv_modify_qp(ibv, &attr, IBV_QP_STATE))
		   : -FI_ENOTCONN;
}

void sl_qp_halt(struct sl_qp *qp)
{
	qp_refuse_work(qp);
	sl_qp_set_error_state(qp);
	qp_progress(qp)->halted = true;
}

void sl_qp_fail(struct sl_qp *qp)
{
	SL_ASSERT_PROGRESS_LOCKED(qp_progress(qp));
	if (qp->failed)
		return;
	qp->failed = true;
	sl_qp_halt(qp);
	sl_queue_set_due(&qp->sq.queue);
	sl_queue_set_due(&qp->rq.queue);
	qp_progress(qp)->calls_until_watchdog = 0;
	qp->owner->failed(qp);
}

/*
 * Returns whether the QP can go on after a failed completion. A failed datagram
 * stops only the send queue, and this starts it again.
 */
static bool qp_recover(struct sl_qp *qp)
{
	struct ibv_qp *ibv = qp->ibv;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	if (qp->failed || !ibv || ibv->qp_type != IBV_QPT_UD ||
	    ibv_query_qp(ibv, &attr, IBV_QP_STATE, &init))
		return false;
	if (attr.qp_state != IBV_QPS_SQE)
		return attr.qp_state != IBV_QPS_ERR;
	attr = (struct ibv_qp_attr){.qp_state = IBV_QPS_RTS};
	return !ibv_modify_qp(ibv, &attr, IBV_QP_STATE);
}

static struct sl_failure op_failure(const struct sl_op *op,
				    enum ibv_wc_status status)
{
	return (struct sl_failure){
		.kind = status == IBV_WC_WR_FLUSH_ERR ? SL_FAILURE_FLUSH
						      : SL_FAILURE_COMPLETION,
		.prov_errno = status,
		.op_flags = op->flags & ~SL_OP_PRIVATE,
	};
}

uint32_t sl_qp_handle_error(struct sl_qp *qp, const struct sl_op *op,
			    const struct ibv_wc *wc, bool worked)
{
	struct sl_failure failure = op_failure(op, wc->status);
	uint32_t report;

	failure.vendor_err = wc->vendor_err;
	failure.worked = worked;
	failure.fatal = !qp_recover(qp);
	failure.bounced = (op->flags & FI_RECV) && qp->rq.bounce;
	op->queue->broken |= failure.fatal;
	/* Report first, so that the report exists when FI_SHUTDOWN is read. */
	report = qp->owner->report(qp, &failure);
	if (failure.fatal)
		sl_qp_fail(qp);
	return report;
}

void sl_qp_abort(struct sl_op *op, enum ibv_wc_status status)
{
	struct sl_failure failure = op_failure(op, status);
	struct sl_qp *qp = op->queue->qp;

	failure.fatal = true;
	failure.worked = sl_qp_has_worked(qp);
	sl_cq_end_failed(op->queue->cq, op, status,
			 qp->owner->report(qp, &failure));
}

void sl_qp_truncate(struct sl_op *op, uint32_t len, uint32_t olen)
{
	struct sl_failure failure = op_failure(op, IBV_WC_LOC_LEN_ERR);
	struct sl_qp *qp = op->queue->qp;

	failure.worked = true;
	op->status = IBV_WC_LOC_LEN_ERR;
	op->len = len;
	op->olen = olen;
	op->report = qp->owner->report(qp, &failure);
	sl_cq_end(op->queue->cq, op, 0);
}

/* If the QP is about to be destroyed, no later poll finds its completions. */
static void cq_drain_with_retries(struct sl_cq *cq)
{
	for (int try = 0; try < DRAIN_TRIES && sl_cq_drain(cq); try++)
		continue;
}

void sl_qp_drain(struct sl_qp *qp)
{
	struct sl_cq *send = qp->sq.queue.cq, *recv = qp->rq.queue.cq;

	if (qp->send_hw_cq)
		cq_drain_with_retries(send);
	if (qp->recv_hw_cq && (recv != send || !qp->send_hw_cq))
		cq_drain_with_retries(recv);
}

void sl_qp_await_send_flush(struct sl_qp *qp)
{
	struct sl_queue *queue = &qp->sq.queue;
	int64_t deadline = sl_deadline(FLUSH_MS);

	sl_qp_drain(qp);
	if (!sl_queue_oldest(queue) ||
	    !sl_sq_post_marker(&qp->sq, &qp->sq.single.wr))
		return;
	for (sl_qp_drain(qp); sl_queue_oldest(queue) && sl_time_left(deadline);
	     sl_qp_drain(qp))
		sched_yield();
}

/*
 * If the device acknowledges late, a halt can fail the peer's send although it
 * has arrived. Destroying the QP waits for the acknowledgement, and keeps the
 * completions. But only a flush gives back a shared receive that is half
 * filled, or shows whether an unsignalled send has arrived.
 */
static bool qp_closes_without_flush(const struct sl_qp *qp)
{
	return qp_progress(qp)->acks_late && (!qp->srq || qp->srq->closing) &&
	       !sl_sq_needs_flush(&qp->sq);
}

void sl_qp_stop(struct sl_qp *qp)
{
	SL_ASSERT_PROGRESS_LOCKED(qp_progress(qp));
	qp->failed = true;
	qp_refuse_work(qp);
	if (!qp_closes_without_flush(qp))
		sl_qp_set_error_state(qp);
	sl_sq_flush(&qp->sq);
	if (qp->ibv && qp->ibv->qp_type == IBV_QPT_RC &&
	    sl_sq_needs_flush(&qp->sq))
		sl_qp_await_send_flush(qp);
	qp->ibv = NULL;
	sl_qp_drain(qp);
}

void sl_qp_cleanup(struct sl_qp *qp)
{
	SL_ASSERT(qp->failed && !qp->ibv);
	sl_qp_drain(qp);
	sl_sq_cleanup(&qp->sq);
	sl_rq_cleanup(&qp->rq);
	qp_release(qp);
	sl_qp_set_level(qp, SL_NO_LEVEL);
	sl_stats_file_remove_qp(qp->listing);
	qp->listing = NULL;
	/* The drains may have made room in other queues. */
	sl_progress_flush(qp_progress(qp));
}

bool sl_qp_has_worked(struct sl_qp *qp)
{
	if (!qp->ibv || qp->sq.queue.broken || qp->rq.queue.broken)
		return false;
	/* Until the queue has its QP, another thread may be posting to it. */
	return sl_sq_finished(&qp->sq) ||
	       (sl_queue_state(&qp->rq.queue) != SL_QUEUE_PENDING &&
		qp->rq.queue.posted > sl_rq_in_device(&qp->rq));
}

void sl_qp_count(struct sl_qp *qp, struct fi_sl_stats *stats)
{
	const struct sl_sq *sq = &qp->sq;

	stats->tx_requests = sq->queue.posted;
	stats->tx_doorbells = sl_queue_doorbells(&sq->queue);
	stats->tx_signaled = sq->queue.posted - sq->unsignaled;
	sl_rq_count(&qp->rq, stats);
}
