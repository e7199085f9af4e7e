/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "queue/cq.h"
#include "queue/qp.h"

#define DEFAULT_SIZE 1024
#define MIN_STASH_LIMIT 65536

static int open_channel(struct sl_cq *cq)
{
	struct ibv_comp_channel *channel;
	int ret = sl_wake_open(&cq->wake);

	if (ret)
		return ret;
	channel = ibv_create_comp_channel(cq->progress->pd->context);
	if (!channel) {
		ret = sl_errno();
		goto close_wake;
	}
	ret = sl_set_nonblocking(channel->fd);
	if (!ret)
		ret = sl_wake_watch(&cq->wake, channel->fd);
	if (ret)
		goto destroy_channel;
	cq->hw_cqs.channel = channel;
	cq->armed = true;
	return 0;

destroy_channel:
	ibv_destroy_comp_channel(channel);
close_wake:
	sl_wake_close(&cq->wake);
	return ret;
}

int sl_cq_init(struct sl_cq *cq, struct sl_progress *progress, size_t size,
	       bool waits, int vector)
{
	int ret;

	cq->progress = progress;
	cq->hw_cqs.first_size = size ? MIN(size, INT32_MAX) : DEFAULT_SIZE;
	cq->hw_cqs.vector = vector;
	cq->stash_limit = MAX(size, MIN_STASH_LIMIT);
	sl_op_list_init(&cq->stash);

	ret = waits ? open_channel(cq) : 0;
	if (!ret)
		DL_APPEND(progress->cqs, cq);
	return ret;
}

void sl_cq_cleanup(struct sl_cq *cq)
{
	DL_DELETE(cq->progress->cqs, cq);
	while (cq->stash.head)
		sl_cq_consume(cq);
	if (cq->hw_cqs.channel)
		sl_wake_close(&cq->wake);
	sl_hw_cqs_free(&cq->hw_cqs);
}

void sl_cq_consume(struct sl_cq *cq)
{
	sl_op_put(&cq->progress->pool, sl_op_shift(&cq->stash));
	cq->stashed--;
}

static void stash(struct sl_cq *cq, struct sl_op *op)
{
	if (op->flags &
	    (op->status ? SL_OP_NO_ERROR_ENTRY : SL_OP_NO_COMPLETION)) {
		sl_op_put(&cq->progress->pool, op);
		return;
	}
	op->flags &= ~SL_OP_PRIVATE;
	sl_op_append(&cq->stash, op);
	cq->stashed++;

	/* The device's event may be gone, or there may never have been one. */
	if (cq->armed) {
		cq->armed = false;
		sl_wake_raise(&cq->wake);
	}
}

static void stash_failed(struct sl_cq *cq, struct sl_op *op,
			 enum ibv_wc_status status, uint32_t report,
			 uint32_t len, uint32_t lost)
{
	op->status = status;
	op->report = report;
	op->len = len;
	op->data = lost;
	stash(cq, op);
}

void sl_cq_abort(struct sl_cq *cq, struct sl_op *op, enum ibv_wc_status status)
{
	struct sl_qp *qp = op->queue ? op->queue->qp : NULL;
	struct sl_fault fault = {
		.status = status, .op_flags = op->flags, .fatal = true};

	fault.worked = qp && sl_qp_has_worked(qp);
	stash_failed(cq, op, status, qp ? qp->owner->report(qp, &fault) : 0, 0,
		     0);
}

void sl_cq_truncate(struct sl_cq *cq, struct sl_op *op, uint32_t len,
		    uint32_t lost)
{
	struct sl_qp *qp = op->queue->qp;
	struct sl_fault fault = {.status = IBV_WC_LOC_LEN_ERR,
				 .op_flags = op->flags,
				 .worked = true};

	stash_failed(cq, op, IBV_WC_LOC_LEN_ERR, qp->owner->report(qp, &fault),
		     len, lost);
}

static void stash_done(struct sl_cq *cq, struct sl_op *op,
		       const struct ibv_wc *wc)
{
	op->status = IBV_WC_SUCCESS;
	op->len = wc->byte_len & op->queue->len_mask;
	op->data = 0;
	if ((op->flags & FI_RECV) && (wc->wc_flags & IBV_WC_WITH_IMM)) {
		/* The peer asked for this entry, whatever the receive did. */
		op->flags = wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM
				    ? FI_RMA | FI_REMOTE_WRITE
				    : FI_MSG | FI_RECV;
		op->flags |= FI_REMOTE_CQ_DATA;
		op->data = be32toh(wc->imm_data);
	}
	stash(cq, op);
}

void sl_cq_end(struct sl_cq *cq, struct sl_op *op, const struct ibv_wc *wc)
{
	if (sl_likely(wc->status == IBV_WC_SUCCESS))
		stash_done(cq, op, wc);
	else
		stash_failed(cq, op, wc->status, wc->vendor_err, 0, 0);
}

/* A queue completes in order, so @op speaks for the unsignalled before it. */
static void retire_through(struct sl_cq *cq, struct sl_op *op)
{
	struct sl_queue *queue = op->queue;

	while (sl_op_next(queue->done) != op) {
		if (queue->broken)
			sl_cq_abort(cq, sl_queue_shift(queue),
				    IBV_WC_WR_FLUSH_ERR);
		else
			sl_queue_retire(queue, sl_op_next(queue->done));
	}
	sl_queue_shift(queue);
}

static void retire(struct sl_cq *cq, struct sl_op *op)
{
	if (op->queue->qp)
		retire_through(cq, op);
	else
		sl_rq_retire_shared(
			container_of(op->queue, struct sl_rq, queue), op);
}

/*
 * Retires @op, and returns its report. In a failure, only wr_id, status, qp_num
 * and vendor_err are defined.
 */
static SL_COLD uint32_t take_failure(struct sl_cq *cq, struct sl_op *op,
				     const struct ibv_wc *wc)
{
	struct sl_queue *queue = op->queue;
	struct sl_qp *qp =
		queue->qp ? queue->qp
			  : sl_qp_find_user(
				    container_of(queue, struct sl_rq, queue),
				    wc->qp_num);
	struct sl_fault fault = {.status = wc->status,
				 .vendor_err = wc->vendor_err,
				 .op_flags = op->flags};
	uint32_t report;

	/* Unsignalled sends ahead of the queue's first failure did arrive. */
	fault.worked = qp && sl_qp_has_worked(qp);
	if (queue->qp && !queue->broken && sl_queue_oldest(queue) != op)
		fault.worked = true;
	retire(cq, op);
	if (!qp)
		return 0;

	fault.fatal = !sl_qp_recover(qp);
	fault.bounced = (op->flags & FI_RECV) && qp->rq.pool;
	queue->broken |= fault.fatal;
	/* First, so that it is there by the time that FI_SHUTDOWN is read. */
	report = qp->owner->report(qp, &fault);
	if (fault.fatal)
		sl_qp_fail(qp);
	return report;
}

void sl_cq_stash_wc(struct sl_cq *cq, const struct ibv_wc *wc)
{
	struct sl_op *op = (struct sl_op *) wc->wr_id;
	struct sl_queue *queue = op->queue;
	struct sl_qp *qp = queue->qp;
	struct ibv_wc failed;

	if (wc->status == IBV_WC_SUCCESS && sl_op_is_quiet_send(op)) {
		sl_queue_retire(queue, op);
		return;
	}
	if (sl_unlikely(wc->status != IBV_WC_SUCCESS)) {
		failed =
			(struct ibv_wc){.status = wc->status,
					.vendor_err = take_failure(cq, op, wc)};
		wc = &failed;
	} else {
		retire(cq, op);
	}
	if (qp && queue == &qp->rq.queue && qp->rq.pool)
		sl_bounce_arrive(qp->rq.pool, op, wc);
	else
		sl_cq_end(cq, op, wc);
}

void sl_cq_poll_failed(struct sl_cq *cq)
{
	if (!cq->has_failed)
		sl_alert(FI_LOG_CQ,
			 "ibv_poll_cq failed on %s, and the driver may have "
			 "dropped completions; see dmesg",
			 cq->progress->pd->context->device->name);
	cq->has_failed = true;
}

static int drain_hw_cq(struct sl_cq *cq, struct sl_hw_cq *hw_cq)
{
	struct sl_progress *progress = cq->progress;
	int got;

	do {
		got = sl_cq_poll_hw_cq(cq, hw_cq, progress->batch);
		if (got < 0)
			return -FI_EIO;
		cq->entries += got;
		for (int i = 0; i < got; i++)
			sl_cq_stash_wc(cq, &progress->wc[i]);
	} while (got == progress->batch);
	return 0;
}

int sl_cq_drain(struct sl_cq *cq)
{
	struct sl_hw_cq *hw_cq;
	int ret = 0;

	CDL_FOREACH(cq->hw_cqs.first, hw_cq) {
		if (drain_hw_cq(cq, hw_cq))
			ret = -FI_EIO;
	}
	return ret;
}

int sl_cq_arm(struct sl_cq *cq)
{
	int ret;

	cq->progress->patrol(cq->progress);
	if (cq->stash.head)
		return -FI_EAGAIN;

	sl_wake_clear(&cq->wake);
	/*
	 * From here on, since the event that is consumed may be another
	 * sleeper's.
	 */
	cq->armed = true;
	ret = sl_hw_cqs_arm(&cq->hw_cqs);
	/* What completed before the arming raises no event. */
	if (!ret)
		ret = sl_cq_drain(cq);
	sl_progress_restock(cq->progress, cq);
	if (ret)
		return ret;
	return cq->stash.head ? -FI_EAGAIN : 0;
}
