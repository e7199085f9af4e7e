/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Send queues: posting, retries and completions. A request is executed by the
 * thread that posts it, and tried again by the timer thread.
 */
#include "verbs/objects.h"

#define RNR_FOR_EVER 7

/* A QP whose acknowledgements are lost fails after this long. */
#define ACK_LOSS_NS SIM_MS

static void advance(struct sim_qp *qp);

static void try_again(struct sim_timer *timer)
{
	advance(SIM_OWNER(timer, struct sim_qp, retry));
}

static void fail_oldest(struct sim_qp *qp, enum ibv_wc_status status)
{
	const struct sim_send *send = sim_ring_pop(&qp->sq);

	sim_complete_badly(qp, SIM_SEND_QUEUE, send->wr.wr_id, status,
			   qp->unsignaled + 1);
	qp->unsignaled = 0;
}

void sim_flush_sends(struct sim_qp *qp)
{
	sim_timer_stop(&qp->retry);
	while (qp->sq.count)
		fail_oldest(qp, IBV_WC_WR_FLUSH_ERR);
}

/* A datagram QP goes on receiving. */
static void give_up(struct sim_qp *qp, enum ibv_wc_status status)
{
	fail_oldest(qp, status);
	if (qp->ibv.qp_type == IBV_QPT_RC) {
		sim_qp_fail(qp);
		return;
	}
	qp->attr.qp_state = IBV_QPS_SQE;
	sim_flush_sends(qp);
}

static void timed_out(struct sim_timer *timer)
{
	struct sim_qp *qp = SIM_OWNER(timer, struct sim_qp, retry);

	qp->host->counts.ack_timeouts++;
	if (qp->timeouts++ < qp->attr.retry_cnt)
		advance(qp);
	else
		give_up(qp, IBV_WC_RETRY_EXC_ERR);
}

/* From code 2 on the delays are 20, 30, 40, 60, 80 us and so on. */
static uint64_t rnr_delay(unsigned int code)
{
	if (code == 1)
		return 10000;
	if (!code)
		code = 32;
	return (code % 2 ? 15000ULL : 10000ULL) << code / 2;
}

static void not_ready(struct sim_qp *qp)
{
	qp->host->counts.rnr_retries++;
	if (qp->attr.rnr_retry != RNR_FOR_EVER &&
	    qp->rnr_naks++ >= qp->attr.rnr_retry)
		give_up(qp, IBV_WC_RNR_RETRY_EXC_ERR);
	else
		sim_timer_start(&qp->retry,
				rnr_delay(sim_peer_of(qp)->attr.min_rnr_timer),
				try_again);
}

static void succeed(struct sim_qp *qp)
{
	static const enum ibv_wc_opcode opcodes[] = {
		[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
		[IBV_WR_SEND] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
		[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
	};
	const struct sim_send *send = sim_ring_pop(&qp->sq);
	struct sim_cqe cqe;

	qp->timeouts = qp->rnr_naks = 0;
	qp->unsignaled++;
	if (!(send->wr.send_flags & IBV_SEND_SIGNALED))
		return;
	cqe = (struct sim_cqe){
		.wc.wr_id = send->wr.wr_id,
		.wc.opcode = opcodes[send->wr.opcode],
		.wc.byte_len =
			send->wr.opcode >= IBV_WR_RDMA_READ ? send->length : 0,
		.wc.qp_num = qp->ibv.qp_num,
		.used = &qp->sq.used,
		.slots = qp->unsignaled,
	};
	qp->unsignaled = 0;
	sim_complete(qp->ibv.send_cq, &cqe, false);
}

static void retries_exceeded(struct sim_timer *timer)
{
	give_up(SIM_OWNER(timer, struct sim_qp, retry), IBV_WC_RETRY_EXC_ERR);
}

/* A read changes nothing at the peer, and a fence would wait for its data. */
static void send_unanswered(struct sim_qp *qp)
{
	while (qp->answers_to_lose && qp->unanswered < qp->sq.count) {
		struct sim_send *send = sim_ring_at(&qp->sq, qp->unanswered);
		bool is_fenced = qp->unanswered &&
				 (send->wr.send_flags & IBV_SEND_FENCE);

		qp->unanswered++;
		qp->answers_to_lose--;
		if (is_fenced || (send->wr.opcode != IBV_WR_RDMA_READ &&
				  sim_transmit(qp, send)))
			qp->answers_to_lose = 0;
	}
}

static bool starts_to_lose_answers(struct sim_qp *qp)
{
	struct sim_host *host = qp->host;

	if (qp->ibv.qp_type != IBV_QPT_RC || !host->ack_loss.countdown ||
	    --host->ack_loss.countdown)
		return false;
	qp->answers_to_lose = host->ack_loss.count;
	sim_timer_start(&qp->retry, ACK_LOSS_NS, retries_exceeded);
	return true;
}

static void advance(struct sim_qp *qp)
{
	if (qp->answers_to_lose)
		send_unanswered(qp);
	while (qp->sq.count && !qp->retry.due && !qp->host->holds_sends) {
		int status = IBV_WC_SUCCESS;

		if (starts_to_lose_answers(qp)) {
			send_unanswered(qp);
			return;
		}
		if (!qp->timeouts && !qp->rnr_naks)
			status = sim_planned_status(qp->host, SIM_SEND_QUEUE);
		if (!status)
			status = sim_transmit(qp, sim_ring_at(&qp->sq, 0));

		/* A QP that talks to itself may have failed as the receiver. */
		if (!qp->sq.count)
			return;
		if (!status) {
			succeed(qp);
		} else if (status == SIM_NOT_READY) {
			qp->rnr_naks += qp->attr.rnr_retry == RNR_FOR_EVER;
			not_ready(qp);
		} else if (status != SIM_NO_ANSWER) {
			give_up(qp, status);
		} else {
			if (qp->attr.timeout)
				sim_timer_start(&qp->retry,
						4096ULL << qp->attr.timeout,
						timed_out);
			return;
		}
	}
}

static bool is_valid(const struct sim_qp *qp, const struct ibv_send_wr *wr)
{
	if (qp->attr.qp_state < IBV_QPS_RTS ||
	    (uint32_t) wr->num_sge > qp->attr.cap.max_send_sge)
		return false;
	if (qp->ibv.qp_type == IBV_QPT_UD)
		return (wr->opcode == IBV_WR_SEND ||
			wr->opcode == IBV_WR_SEND_WITH_IMM) &&
		       wr->wr.ud.ah && wr->wr.ud.ah->pd == qp->ibv.pd;
	if (wr->send_flags & IBV_SEND_INLINE)
		return wr->opcode < IBV_WR_RDMA_READ;
	return wr->opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static int take_data(const struct sim_qp *qp, struct sim_send *send,
		     const struct ibv_send_wr *wr)
{
	send->length = 0;
	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];

		if (!(wr->send_flags & IBV_SEND_INLINE))
			send->sge[i] = *sge;
		else if (send->length + sge->length >
			 qp->attr.cap.max_inline_data)
			return ENOMEM;
		else if (sge->length)
			memcpy((char *) send->sge + send->length,
			       (void *) sge->addr, sge->length);
		send->length += sge->length;
	}
	return 0;
}

static int post_one(struct sim_qp *qp, const struct ibv_send_wr *wr)
{
	struct sim_counts *counts = &qp->host->counts;
	int error = sim_fault(SIM_CALL_POST_SEND);
	struct sim_send *send;

	if (error)
		return error;
	if (!is_valid(qp, wr))
		return EINVAL;
	if (qp->sq.used == qp->sq.depth) {
		counts->refused_posts++;
		return ENOMEM;
	}
	send = sim_ring_at(&qp->sq, qp->sq.count);
	error = take_data(qp, send, wr);
	if (error)
		return error;
	memcpy(&send->wr, wr, offsetof(struct ibv_send_wr, qp_type));
	if (qp->signal_all)
		send->wr.send_flags |= IBV_SEND_SIGNALED;
	if (qp->ibv.qp_type == IBV_QPT_UD)
		send->ah = ((struct sim_ah *) wr->wr.ud.ah)->attr;
	qp->sq.count++;
	qp->sq.used++;
	counts->sends++;
	counts->signaled_sends += !!(send->wr.send_flags & IBV_SEND_SIGNALED);
	return 0;
}

static void ring_doorbell(struct sim_qp *qp)
{
	qp->host->counts.send_doorbells++;
	if (qp->attr.qp_state == IBV_QPS_RTS)
		advance(qp);
	else
		sim_flush_sends(qp);
}

int sim_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr,
		  struct ibv_send_wr **bad)
{
	struct sim_qp *qp = (struct sim_qp *) ibv;
	int error = 0;

	sim_lock();
	while (wr && !(error = post_one(qp, wr)))
		wr = wr->next;
	if (error)
		*bad = wr;
	ring_doorbell(qp);
	sim_unlock();
	return error;
}

/* Like a driver, this holds a lock until the batch is complete. */
static void wr_start(struct ibv_qp_ex *ex)
{
	struct sim_qp *qp = (struct sim_qp *) ex;

	sim_lock();
	qp->batch.counts = qp->host->counts;
	qp->batch.taken = 0;
	qp->batch.error = 0;
}

/* Sends are the only operation, so the call that gives the data posts it. */
static void wr_send(struct ibv_qp_ex *ex)
{
}

static void wr_post(struct ibv_qp_ex *ex, struct ibv_sge sge,
		    unsigned int inline_flag)
{
	struct sim_qp *qp = (struct sim_qp *) ex;
	struct ibv_send_wr wr = {
		.wr_id = ex->wr_id,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = (ex->wr_flags & ~IBV_SEND_INLINE) | inline_flag,
	};

	if (!qp->batch.error)
		qp->batch.error = post_one(qp, &wr);
	qp->batch.taken += !qp->batch.error;
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr,
		       uint32_t length)
{
	wr_post(ex, (struct ibv_sge){addr, length, lkey}, 0);
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *addr, size_t length)
{
	wr_post(ex, (struct ibv_sge){(uintptr_t) addr, (uint32_t) length, 0},
		IBV_SEND_INLINE);
}

/* As in mlx5, one error takes back the whole batch. */
static int wr_complete(struct ibv_qp_ex *ex)
{
	struct sim_qp *qp = (struct sim_qp *) ex;
	struct sim_counts *counts = &qp->host->counts;
	int error = qp->batch.error;

	if (error) {
		qp->sq.count -= qp->batch.taken;
		qp->sq.used -= qp->batch.taken;
		counts->sends = qp->batch.counts.sends;
		counts->signaled_sends = qp->batch.counts.signaled_sends;
	} else {
		counts->wr_doorbells++;
		ring_doorbell(qp);
	}
	sim_unlock();
	return error;
}

void sim_add_wr_calls(struct ibv_qp *qp)
{
	struct ibv_qp_ex *ex = &((struct sim_qp *) qp)->ex;

	ex->wr_start = wr_start;
	ex->wr_send = wr_send;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_inline_data = wr_set_inline_data;
	ex->wr_complete = wr_complete;
}

void sim_hold_sends(int host, bool hold)
{
	struct sim_host *it;

	sim_enter();
	it = sim_host(host);
	it->holds_sends = hold;
	for (uint32_t i = 0; i < it->qp_slots; i++) {
		if (it->qps[i])
			advance(it->qps[i]);
	}
	sim_unlock();
}
