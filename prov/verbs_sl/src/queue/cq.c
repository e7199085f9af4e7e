/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A CQ's life, and its list of pending entries. */
#include "queue/cq.h"

#define DEFAULT_SIZE 1024
#define MIN_PENDING_LIMIT 65536

int sl_cq_init(struct sl_cq *cq, struct sl_progress *progress,
	       const struct sl_cq_attr *attr)
{
	int ret;

	SL_ASSERT_PROGRESS_LOCKED(progress);
	cq->progress = progress;
	cq->hw_cqs.first_size =
		attr->size ? MIN(attr->size, INT32_MAX) : DEFAULT_SIZE;
	cq->hw_cqs.vector = attr->vector;
	cq->pending_limit = MAX(attr->size, MIN_PENDING_LIMIT);
	cq->waits = attr->waits;
	sl_op_list_init(&cq->pending);

	ret = sl_cq_open_channel(cq);
	if (!ret)
		DL_APPEND(progress->cqs, cq);
	return ret;
}

void sl_cq_cleanup(struct sl_cq *cq)
{
	SL_ASSERT_PROGRESS_LOCKED(cq->progress);
	DL_DELETE(cq->progress->cqs, cq);
	while (cq->pending.head)
		sl_cq_consume(cq);
	sl_hw_cqs_free(&cq->hw_cqs);
	sl_cq_close_channel(cq);
}

void sl_cq_consume(struct sl_cq *cq)
{
	SL_ASSERT(cq->pending_count);
	sl_op_put(&cq->progress->op_pool, sl_op_shift(&cq->pending));
	cq->pending_count--;
}

void sl_cq_end(struct sl_cq *cq, struct sl_op *op, uint32_t qp_num)
{
	uint32_t no_entry = op->status == IBV_WC_SUCCESS ? SL_OP_NO_COMPLETION
							 : SL_OP_NO_ERROR_ENTRY;

	SL_ASSERT_PROGRESS_LOCKED(cq->progress);
	if (op->flags & SL_OP_INTERNAL) {
		op->queue->complete(op, qp_num);
		return;
	}
	if (op->flags & no_entry) {
		sl_op_put(op->queue->pool, op);
		return;
	}
	op->flags &= ~SL_OP_PRIVATE;
	sl_op_append(&cq->pending, op);
	cq->pending_count++;
	/* The device's event may have been taken, or may never come. */
	sl_cq_wake_sleepers(cq);
}

void sl_cq_end_failed(struct sl_cq *cq, struct sl_op *op,
		      enum ibv_wc_status status, uint32_t report)
{
	SL_ASSERT(status != IBV_WC_SUCCESS);
	op->status = status;
	op->len = 0;
	op->olen = 0;
	op->report = report;
	sl_cq_end(cq, op, 0);
}

int sl_cq_add_canceled(struct sl_cq *cq, void *context, uint32_t op_flags)
{
	struct sl_op *op;

	if (op_flags & SL_OP_NO_ERROR_ENTRY)
		return 0;
	op = sl_op_get(&cq->progress->op_pool);
	if (!op)
		return -FI_ENOMEM;
	op->context = context;
	op->flags = op_flags;
	sl_cq_end_failed(cq, op, IBV_WC_WR_FLUSH_ERR, 0);
	return 0;
}
