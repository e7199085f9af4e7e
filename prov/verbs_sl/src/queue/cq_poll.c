/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns the device's completions into ended operations. */
#include "queue/cq.h"
#include "queue/qp.h"

static void op_set_success(struct sl_op *op, uint32_t len)
{
	op->status = IBV_WC_SUCCESS;
	op->len = len;
	op->data = 0;
}

/* The peer asked for this entry, even if the receive asked for none. */
static void op_set_remote_data(struct sl_op *op, const struct ibv_wc *wc)
{
	op->flags &= SL_OP_INTERNAL;
	op->flags |= wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM
			     ? FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA
			     : FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA;
	op->data = be32toh(wc->imm_data);
}

/*
 * Ends the oldest send, which the device has passed without a completion. That
 * means success, unless an earlier request has failed, or the device never took
 * this one. A later success, in @status, rules out both.
 */
static void cq_end_unsignaled(struct sl_cq *cq, struct sl_queue *queue,
			      enum ibv_wc_status status)
{
	struct sl_op *op = sl_queue_oldest(queue);

	if (status != IBV_WC_SUCCESS && (op->flags & SL_OP_REFUSED))
		queue->broken = true;
	if (queue->broken) {
		sl_qp_abort(sl_queue_shift(queue), IBV_WC_WR_FLUSH_ERR);
	} else if (sl_op_is_silent_send(op)) {
		sl_queue_retire(queue, op);
	} else {
		op_set_success(sl_queue_shift(queue), 0);
		sl_cq_end(cq, op, 0);
	}
}

/* Takes @op out of its queue, and ends the operations before it. */
static void cq_take_op(struct sl_cq *cq, struct sl_op *op,
		       enum ibv_wc_status status)
{
	struct sl_queue *queue = op->queue;

	if (op->flags & SL_OP_SHARED) {
		sl_srq_retire(sl_srq_of(queue), op);
		return;
	}
	while (sl_op_next(queue->done) != op)
		cq_end_unsignaled(cq, queue, status);
	sl_queue_shift(queue);
}

/* A failed completion defines only wr_id, status, qp_num and vendor_err. */
static SL_COLD void cq_complete_failed(struct sl_cq *cq, struct sl_op *op,
				       const struct ibv_wc *wc)
{
	struct sl_queue *queue = op->queue;
	struct sl_qp *qp = queue->qp;
	uint32_t report = 0;
	bool worked;

	if (!qp)
		qp = sl_srq_find_user(sl_srq_of(queue), wc->qp_num);
	/* The unsignalled sends before a queue's first failure have arrived. */
	worked = (qp && sl_qp_has_worked(qp)) ||
		 (queue->qp && !queue->broken && sl_queue_oldest(queue) != op &&
		  !(sl_queue_oldest(queue)->flags & SL_OP_REFUSED));
	cq_take_op(cq, op, wc->status);
	if (qp)
		report = sl_qp_handle_error(qp, op, wc, worked);
	sl_cq_end_failed(cq, op, wc->status, report);
}

void sl_cq_complete(struct sl_cq *cq, const struct ibv_wc *wc)
{
	struct sl_op *op = sl_op_of_wc(wc);

	if (sl_unlikely(wc->status != IBV_WC_SUCCESS)) {
		cq_complete_failed(cq, op, wc);
		return;
	}
	/* Only within a chain can an unsignalled send owe an entry. */
	if (sl_op_is_silent_send(op) && !(op->flags & SL_OP_ENDS_CHAIN)) {
		sl_queue_retire(op->queue, op);
		return;
	}
	cq_take_op(cq, op, wc->status);
	if (op->flags & FI_RECV) {
		op->queue->figures->received++;
		op_set_success(op, wc->byte_len);
		if (wc->wc_flags & IBV_WC_WITH_IMM)
			op_set_remote_data(op, wc);
	} else {
		op_set_success(op, 0);
	}
	sl_cq_end(cq, op, wc->qp_num);
}

void sl_cq_poll_failed(struct sl_cq *cq)
{
	if (!cq->poll_has_failed)
		sl_alert(FI_LOG_CQ,
			 "ibv_poll_cq failed on %s, and the driver may have "
			 "dropped completions; see dmesg",
			 cq->progress->pd->context->device->name);
	cq->poll_has_failed = true;
}

static int cq_drain_hw(struct sl_cq *cq, struct sl_hw_cq *hw_cq)
{
	struct sl_progress *progress = cq->progress;
	int got;

	do {
		got = sl_cq_poll_hw(cq, hw_cq, progress->batch);
		if (got < 0)
			return -FI_EIO;
		cq->entries += got;
		for (int i = 0; i < got; i++)
			sl_cq_complete(cq, &progress->wc[i]);
	} while (got == progress->batch);
	return 0;
}

int sl_cq_drain(struct sl_cq *cq)
{
	struct sl_hw_cq *hw_cq;
	int ret = 0;

	CDL_FOREACH(cq->hw_cqs.first, hw_cq) {
		if (cq_drain_hw(cq, hw_cq))
			ret = -FI_EIO;
	}
	return ret;
}
