/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "queue/cq.h"
#include "queue/bounce.h"

#define CACHE_LINE 64

int sl_bounce_init(struct sl_bounce *pool, struct sl_rq *rq, uint32_t count,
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
	*pool = (struct sl_bounce){.rq = rq, .count = count, .size = size};
	sl_op_list_init(&pool->held);
	sl_op_list_init(&pool->wanted);
	sl_rq_use_pool(rq, pool, count);
	return 0;
}

static size_t stride(const struct sl_bounce *pool)
{
	return roundup((size_t) pool->size, CACHE_LINE);
}

/* A buffer's operation has the buffer's entry in @arrivals as its context. */
static char *buffer_of(const struct sl_bounce *pool, const struct sl_op *op)
{
	return pool->buffers +
	       ((struct ibv_wc *) op->context - pool->arrivals) * stride(pool);
}

static int allocate(struct sl_bounce *pool)
{
	/* Whole pages, which ibv_fork_init() may hide from a child. */
	size_t page = sysconf(_SC_PAGESIZE),
	       bytes = roundup(pool->count * stride(pool), page);
	int ret;

	if (!pool->arrivals)
		pool->arrivals = calloc(pool->count, sizeof(*pool->arrivals));
	if (!pool->buffers)
		pool->buffers = aligned_alloc(page, bytes);
	if (!pool->arrivals || !pool->buffers)
		return -FI_ENOMEM;
	pool->mr = ibv_reg_mr(pool->rq->queue.progress->pd, pool->buffers,
			      bytes, IBV_ACCESS_LOCAL_WRITE);
	if (pool->mr)
		return 0;
	ret = sl_errno();
	sl_alert(FI_LOG_EP_CTRL,
		 "cannot register the %zu bytes of FI_OFI_SL_RX_POOL: %s; "
		 "see ulimit -l",
		 bytes, strerror(-ret));
	return ret;
}

static void restock(struct sl_bounce *pool, struct sl_op *op)
{
	sl_op_fill_sge(&op->sge, buffer_of(pool, op), pool->size,
		       &pool->mr->lkey);
	sl_rq_hold(pool->rq, op);
}

int sl_bounce_stock(struct sl_bounce *pool)
{
	int ret = pool->mr ? 0 : allocate(pool);

	while (!ret && pool->stocked < pool->count) {
		struct sl_op *op;

		ret = sl_queue_grow(&pool->rq->queue, pool->count);
		if (ret)
			break;
		op = sl_queue_spare(&pool->rq->queue);
		sl_rq_track(op, &pool->arrivals[pool->stocked++],
			    sl_rq_op_flags(0) | SL_OP_NO_ERROR_ENTRY);
		restock(pool, op);
	}
	return ret;
}

/* Returns how many bytes fitted. */
static uint32_t copy_out(const struct sl_op *to, const char *from, uint32_t len)
{
	uint32_t done = 0;

	for (int i = 0; i < to->wr.num_sge && done < len; i++) {
		const struct ibv_sge *sge = &to->wr.sg_list[i];
		uint32_t part = MIN(sge->length, len - done);

		if (part)
			memcpy((void *) sge->addr, from + done, part);
		done += part;
	}
	return done;
}

static struct sl_op *next_wanted(struct sl_bounce *pool)
{
	pool->wanted_count--;
	return sl_op_shift(&pool->wanted);
}

static void hand_over(struct sl_bounce *pool, const struct sl_op *buffer,
		      struct sl_op *op)
{
	const struct ibv_wc *wc = buffer->context;
	struct sl_cq *cq = pool->rq->queue.cq;
	/*
	 * A write with remote CQ data takes a receive, but puts nothing in it.
	 */
	uint32_t len = wc->status == IBV_WC_SUCCESS && wc->opcode == IBV_WC_RECV
			       ? wc->byte_len
			       : 0;
	uint32_t fitted = copy_out(op, buffer_of(pool, buffer), len);

	sl_op_drop_buffers(op);
	pool->copies += len > 0;
	if (fitted < len)
		sl_cq_truncate(cq, op, fitted, len - fitted);
	else
		sl_cq_end(cq, op, wc);
}

static void cancel_wanted(struct sl_bounce *pool)
{
	while (pool->wanted.head) {
		struct sl_op *op = next_wanted(pool);

		sl_op_drop_buffers(op);
		sl_cq_abort(pool->rq->queue.cq, op, IBV_WC_WR_FLUSH_ERR);
	}
}

void sl_bounce_match(struct sl_bounce *pool)
{
	struct sl_queue *queue = &pool->rq->queue;

	while (pool->held.head && pool->wanted.head) {
		struct sl_op *buffer = sl_op_shift(&pool->held);

		pool->held_count--;
		hand_over(pool, buffer, next_wanted(pool));
		sl_queue_lend(queue, buffer);
		restock(pool, buffer);
		sl_queue_set_due(queue);
	}
	if (sl_queue_state(queue) == SL_QUEUE_DOWN && !sl_rq_given(pool->rq))
		cancel_wanted(pool);
}

int sl_bounce_post(struct sl_bounce *pool, const struct iovec *iov,
		   void *const *desc, size_t count, void *context,
		   uint64_t flags)
{
	struct sl_queue *queue = &pool->rq->queue;
	int ret = sl_op_pool_stock(&queue->progress->pool);
	struct sl_op *op;

	if (ret)
		return ret;
	op = sl_op_get(&queue->progress->pool);
	ret = sl_op_keep_buffers(op, iov, desc, count);
	if (ret) {
		sl_op_put(&queue->progress->pool, op);
		return ret;
	}
	op->queue = queue;
	sl_rq_track(op, context, sl_rq_op_flags(flags));
	sl_op_append(&pool->wanted, op);
	pool->wanted_count++;

	sl_bounce_match(pool);
	if (sl_queue_state(queue) == SL_QUEUE_OPEN && queue->held &&
	    !(flags & FI_MORE))
		sl_rq_submit(pool->rq);
	return 0;
}

void sl_bounce_arrive(struct sl_bounce *pool, struct sl_op *op,
		      const struct ibv_wc *wc)
{
	if (wc->status == IBV_WC_WR_FLUSH_ERR) {
		sl_op_put(&pool->rq->queue.progress->pool, op);
	} else {
		*(struct ibv_wc *) op->context = *wc;
		sl_op_append(&pool->held, op);
		pool->held_count++;
	}
	sl_bounce_match(pool);
}

void sl_bounce_cleanup(struct sl_bounce *pool)
{
	cancel_wanted(pool);
	pool->held_count = 0;
	while (pool->held.head)
		sl_op_put(&pool->rq->queue.progress->pool,
			  sl_op_shift(&pool->held));
	if (pool->mr)
		ibv_dereg_mr(pool->mr);
	free(pool->buffers);
	free(pool->arrivals);
}
