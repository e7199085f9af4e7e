/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "queue/cq.h"
#include "queue/qp.h"

#define CACHE_LINE 64

static struct sl_op_pool *bounce_op_pool(const struct sl_bounce *bounce)
{
	return &bounce->rq->queue.progress->op_pool;
}

/* Takes a buffer that the device is done with. It is the op's context. */
static void bounce_complete(struct sl_op *op, uint32_t qp_num)
{
	struct sl_bounce *bounce =
		container_of(op->queue, struct sl_rq, queue)->bounce;

	if (op->status == IBV_WC_WR_FLUSH_ERR) {
		sl_op_put(bounce_op_pool(bounce), op);
	} else {
		sl_op_append(&bounce->messages, op);
		bounce->message_count++;
	}
	sl_bounce_match(bounce);
}

int sl_bounce_init(struct sl_bounce *bounce, struct sl_rq *rq, uint32_t count,
		   uint32_t size)
{
	const struct ibv_device_attr *device = &rq->queue.progress->device;
	uint32_t most = MIN(device->max_qp_wr, device->max_cqe);

	/* Only what the device holds helps a program that makes no calls. */
	if (count > most) {
		sl_alert(FI_LOG_EP_CTRL,
			 "FI_OFI_SL_RX_POOL asks for %u buffers, but a receive "
			 "queue of this device holds at most %u",
			 count, most);
		return -FI_EINVAL;
	}
	*bounce = (struct sl_bounce){.rq = rq, .count = count, .size = size};
	sl_op_list_init(&bounce->messages);
	sl_op_list_init(&bounce->receives);
	rq->bounce = bounce;
	rq->queue.complete = bounce_complete;
	sl_rq_set_depth(rq, count);
	return 0;
}

void sl_bounce_disable(struct sl_rq *rq)
{
	rq->bounce = NULL;
	rq->queue.complete = NULL;
}

static size_t bounce_stride(const struct sl_bounce *bounce)
{
	return roundup((size_t) bounce->size, CACHE_LINE);
}

static int bounce_register(struct sl_bounce *bounce)
{
	/* Take whole pages, as ibv_fork_init() may hide them from a child. */
	size_t page = sysconf(_SC_PAGESIZE);
	size_t bytes = roundup(bounce->count * bounce_stride(bounce), page);
	int ret;

	if (!bounce->buffers)
		bounce->buffers = aligned_alloc(page, bytes);
	if (!bounce->buffers)
		return -FI_ENOMEM;
	bounce->mr = ibv_reg_mr(bounce->rq->queue.progress->pd, bounce->buffers,
				bytes, IBV_ACCESS_LOCAL_WRITE);
	if (bounce->mr)
		return 0;
	ret = sl_errno();
	sl_alert(FI_LOG_EP_CTRL,
		 "cannot register the %zu bytes of FI_OFI_SL_RX_POOL: %s; "
		 "see ulimit -l",
		 bytes, strerror(-ret));
	return ret;
}

/* Holds @buffer for the device, in the queue's spare operation. */
static void bounce_hold_buffer(struct sl_bounce *bounce, void *buffer)
{
	struct sl_op *op = sl_queue_spare(&bounce->rq->queue);

	op->context = buffer;
	op->flags = FI_MSG | FI_RECV | SL_OP_INTERNAL;
	sl_sge_fill(&op->sge, buffer, bounce->size, &bounce->mr->lkey);
	sl_rq_hold(bounce->rq, op);
}

int sl_bounce_stock(struct sl_bounce *bounce)
{
	int ret = bounce->mr ? 0 : bounce_register(bounce);

	while (!ret && bounce->stocked < bounce->count) {
		size_t offset = bounce->stocked * bounce_stride(bounce);

		ret = sl_queue_grow(&bounce->rq->queue, bounce->count);
		if (ret)
			break;
		bounce_hold_buffer(bounce, bounce->buffers + offset);
		bounce->stocked++;
	}
	return ret;
}

/* Copies a message into a receive's buffers. Returns how many bytes fitted. */
static uint32_t bounce_copy_out(const struct sl_op *receive, const char *from,
				uint32_t len)
{
	uint32_t done = 0;

	for (int i = 0; i < receive->wr.num_sge && done < len; i++) {
		const struct ibv_sge *sge = &receive->wr.sg_list[i];
		uint32_t part = MIN(sge->length, len - done);

		if (part)
			memcpy((void *) sge->addr, from + done, part);
		done += part;
	}
	return done;
}

static struct sl_op *bounce_next_receive(struct sl_bounce *bounce)
{
	bounce->receive_count--;
	return sl_op_shift(&bounce->receives);
}

/* Ends the program's @receive as the device ended @message. */
static void bounce_deliver(struct sl_bounce *bounce,
			   const struct sl_op *message, struct sl_op *receive)
{
	struct sl_cq *cq = bounce->rq->queue.cq;
	/* A write with remote CQ data takes a receive, but leaves it empty. */
	uint32_t len = message->flags & FI_RECV ? message->len : 0;
	uint32_t fitted = bounce_copy_out(receive, message->context, len);

	sl_op_drop_buffers(receive);
	bounce->copies += len > 0;
	if (message->status != IBV_WC_SUCCESS) {
		sl_cq_end_failed(cq, receive, message->status, message->report);
	} else if (fitted < len) {
		sl_qp_truncate(receive, fitted, len - fitted);
	} else {
		if (message->flags & FI_REMOTE_CQ_DATA)
			receive->flags = message->flags & ~SL_OP_PRIVATE;
		receive->status = IBV_WC_SUCCESS;
		receive->len = message->len;
		receive->data = message->data;
		sl_cq_end(cq, receive, 0);
	}
}

static void bounce_cancel_receives(struct sl_bounce *bounce)
{
	while (bounce->receives.head) {
		struct sl_op *op = bounce_next_receive(bounce);

		sl_op_drop_buffers(op);
		sl_qp_abort(op, IBV_WC_WR_FLUSH_ERR);
	}
}

void sl_bounce_match(struct sl_bounce *bounce)
{
	struct sl_queue *queue = &bounce->rq->queue;

	while (bounce->messages.head && bounce->receives.head) {
		struct sl_op *message = sl_op_shift(&bounce->messages);

		bounce->message_count--;
		bounce_deliver(bounce, message, bounce_next_receive(bounce));
		sl_queue_add_spare(queue, message);
		bounce_hold_buffer(bounce, message->context);
		sl_queue_set_due(queue);
	}
	if (sl_queue_state(queue) == SL_QUEUE_DOWN &&
	    !sl_rq_in_device(bounce->rq))
		bounce_cancel_receives(bounce);
}

int sl_bounce_post(struct sl_bounce *bounce, const struct iovec *iov,
		   void *const *desc, size_t count, void *context,
		   uint32_t op_flags, bool more)
{
	struct sl_queue *queue = &bounce->rq->queue;
	struct sl_op *op = sl_op_get(bounce_op_pool(bounce));
	int ret;

	if (!op)
		return -FI_ENOMEM;
	ret = sl_op_keep_buffers(op, iov, desc, count);
	if (ret) {
		sl_op_put(bounce_op_pool(bounce), op);
		return ret;
	}
	op->queue = queue;
	op->context = context;
	op->flags = op_flags;
	sl_op_append(&bounce->receives, op);
	bounce->receive_count++;

	sl_bounce_match(bounce);
	if (sl_queue_is_open(queue) && queue->held && !more)
		sl_rq_submit(bounce->rq);
	return 0;
}

void sl_bounce_cleanup(struct sl_bounce *bounce)
{
	bounce_cancel_receives(bounce);
	bounce->message_count = 0;
	while (bounce->messages.head)
		sl_op_put(bounce_op_pool(bounce),
			  sl_op_shift(&bounce->messages));
	if (bounce->mr)
		ibv_dereg_mr(bounce->mr);
	free(bounce->buffers);
}
