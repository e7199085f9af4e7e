/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "queue/cq.h"
#include "queue/qp.h"

#define DRAIN_TRIES 8
#define SOFT_ROCE_VENDOR 0xffffff

void sl_qp_init(struct sl_qp *qp, struct sl_progress *progress,
		const struct fi_info *info, const struct sl_qp_owner *owner)
{
	sl_sq_init(&qp->sq, progress, info);
	sl_rq_init(&qp->rq, progress, info->rx_attr,
		   progress->device.max_qp_wr);
	qp->sq.queue.qp = qp;
	qp->rq.queue.qp = qp;
	qp->owner = owner;
}

static int reserve(struct sl_cq *cq, uint32_t depth, struct sl_hw_cq **hw_cq)
{
	return sl_hw_cqs_reserve(&cq->hw_cqs, cq->progress, depth, hw_cq);
}

/* A shared queue needs its depth once on each CQ, not once for each QP. */
static struct sl_hw_cq *shared_hw_cq(const struct sl_qp *qp)
{
	const struct sl_qp *user;

	DL_FOREACH(qp->shared->users, user) {
		if (user->rq.queue.cq == qp->rq.queue.cq)
			return user->recv_hw_cq;
	}
	return NULL;
}

static int reserve_shared(struct sl_qp *qp)
{
	struct sl_cq *cq = qp->rq.queue.cq;
	int ret = 0;

	qp->recv_hw_cq = shared_hw_cq(qp);
	if (!qp->recv_hw_cq)
		ret = reserve(cq, qp->shared->queue.depth, &qp->recv_hw_cq);
	if (ret)
		return ret;
	DL_APPEND(qp->shared->users, qp);
	cq->shared_users++;
	return 0;
}

/* What a failed call did reserve stays, for another try or the cleanup. */
int sl_qp_reserve(struct sl_qp *qp)
{
	struct sl_queue *send = &qp->sq.queue, *recv = &qp->rq.queue;
	int ret = 0;

	if (send->cq && !qp->send_hw_cq)
		ret = reserve(send->cq, send->depth, &qp->send_hw_cq);
	if (ret || !recv->cq || qp->recv_hw_cq)
		return ret;
	if (qp->shared)
		return reserve_shared(qp);
	ret = qp->rq.pool ? sl_bounce_stock(qp->rq.pool) : 0;
	return ret ? ret : reserve(recv->cq, recv->depth, &qp->recv_hw_cq);
}

static void release(struct sl_qp *qp)
{
	struct sl_queue *send = &qp->sq.queue, *recv = &qp->rq.queue;
	uint32_t depth = recv->depth;

	if (qp->send_hw_cq)
		sl_hw_cqs_release(&send->cq->hw_cqs, qp->send_hw_cq,
				  send->depth);
	if (!qp->recv_hw_cq)
		return;
	if (qp->shared) {
		DL_DELETE(qp->shared->users, qp);
		recv->cq->shared_users--;
		if (shared_hw_cq(qp))
			return;
		depth = qp->shared->queue.depth;
	}
	sl_hw_cqs_release(&recv->cq->hw_cqs, qp->recv_hw_cq, depth);
}

void sl_qp_prepare(const struct sl_qp *qp, struct ibv_qp_init_attr *attr)
{
	const struct sl_hw_cq *send = qp->send_hw_cq, *recv = qp->recv_hw_cq;
	bool receives = recv && !qp->shared;

	/* verbs makes no QP for an endpoint without a CQ. */
	if (!send && !recv)
		return;

	/* A QP needs both CQs, even if it works in one direction. */
	attr->send_cq = (send ? send : recv)->ibv;
	attr->recv_cq = (recv ? recv : send)->ibv;
	attr->srq = recv && qp->shared ? qp->shared->srq : NULL;
	attr->sq_sig_all = 0;
	attr->cap.max_send_wr = send ? qp->sq.queue.depth : 0;
	attr->cap.max_send_sge = send ? qp->sq.iov_limit : 0;
	attr->cap.max_recv_wr = receives ? qp->rq.queue.depth : 0;
	attr->cap.max_recv_sge = receives ? qp->rq.iov_limit : 0;
}

int sl_qp_attach(struct sl_qp *qp, struct ibv_qp *ibv)
{
	int ret = 0;

	qp->sq.ibv = ibv;
	qp->number = ibv->qp_num;
	if (qp->recv_hw_cq && !qp->shared)
		ret = sl_rq_attach(&qp->rq, ibv);
	if (ret)
		sl_qp_halt(qp);
	else
		qp->ibv = ibv;
	return ret;
}

void sl_qp_start_sending(struct sl_qp *qp)
{
	if (qp->send_hw_cq)
		sl_queue_open(&qp->sq.queue);
}

static void refuse_work(struct sl_qp *qp)
{
	qp->sq.queue.state = SL_QUEUE_DOWN;
	qp->rq.queue.state = SL_QUEUE_DOWN;
}

static void halt(struct sl_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};
	struct ibv_qp *ibv = qp->ibv;

	refuse_work(qp);
	/*
	 * Also when the QP is in error already: a software device flushes the
	 * receives posted since then only when it is told again.
	 */
	if (ibv)
		ibv_modify_qp(ibv, &attr, IBV_QP_STATE);
}

void sl_qp_halt(struct sl_qp *qp)
{
	halt(qp);
	qp->sq.queue.progress->halted = true;
}

void sl_qp_fail(struct sl_qp *qp)
{
	if (qp->failed)
		return;
	qp->failed = true;
	sl_qp_halt(qp);
	sl_queue_set_due(&qp->sq.queue);
	sl_queue_set_due(&qp->rq.queue);
	qp->sq.queue.progress->idle_calls = 0;
	qp->owner->failed(qp);
}

/* A failed send stops the send queue alone, until it is started again. */
bool sl_qp_recover(struct sl_qp *qp)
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

/*
 * The QP may be about to go, and there is no later poll to find what it left.
 */
static void drain(struct sl_cq *cq)
{
	for (int try = 0; try < DRAIN_TRIES && sl_cq_drain(cq); try++)
		continue;
}

void sl_qp_drain(struct sl_qp *qp)
{
	struct sl_cq *send = qp->sq.queue.cq, *recv = qp->rq.queue.cq;

	if (qp->send_hw_cq)
		drain(send);
	if (qp->recv_hw_cq && (recv != send || !qp->send_hw_cq))
		drain(recv);
}

/*
 * Soft-RoCE completes a receive before it acknowledges it, and a halt between
 * the two fails a send that has arrived. Destroying the QP waits for the
 * acknowledgement, and keeps the completions. But only a flush gives back a
 * shared receive that is half filled, or shows that a quiet send is stuck.
 */
static bool closes_without_halt(const struct sl_qp *qp)
{
	return qp->sq.queue.progress->device.vendor_id == SOFT_ROCE_VENDOR &&
	       !qp->shared && !sl_sq_may_owe_error(&qp->sq);
}

void sl_qp_stop(struct sl_qp *qp)
{
	qp->failed = true;
	if (closes_without_halt(qp))
		refuse_work(qp);
	else
		halt(qp);
	qp->ibv = NULL;
	sl_sq_flush(&qp->sq);
	sl_qp_drain(qp);
}

void sl_qp_cleanup(struct sl_qp *qp)
{
	sl_qp_drain(qp);
	sl_sq_cancel(&qp->sq);
	sl_rq_cancel(&qp->rq);
	release(qp);
	/* The drains may have made room in other queues. */
	sl_progress_flush(qp->sq.queue.progress);
}

bool sl_qp_has_worked(struct sl_qp *qp)
{
	const struct sl_rq *rq = &qp->rq;

	if (!qp->ibv || qp->sq.queue.broken || rq->queue.broken)
		return false;
	return sl_sq_done(&qp->sq) ||
	       (sl_queue_state(&qp->rq.queue) != SL_QUEUE_PENDING &&
		rq->singles + rq->chained > sl_rq_given(rq));
}

struct sl_qp *sl_qp_find_user(struct sl_rq *shared, uint32_t number)
{
	struct sl_qp *user;

	DL_FOREACH(shared->users, user) {
		if (user->ibv && user->number == number)
			return user;
	}
	return NULL;
}

void sl_qp_count(struct sl_qp *qp, struct fi_sl_stats *stats)
{
	const struct sl_sq *sq = &qp->sq;
	uint64_t unsignaled = sq->unsignaled;

	/* A chain counts once it is posted. */
	for (uint32_t i = 0; i < sq->queue.held; i++)
		unsignaled -= !(sq->chain->requests[i].wr.send_flags &
				IBV_SEND_SIGNALED);
	stats->tx_requests = sl_sq_given(sq);
	stats->tx_doorbells = sq->singles + sq->chains;
	stats->tx_signaled = stats->tx_requests - unsignaled;
	sl_rq_count(&qp->rq, stats);
}
