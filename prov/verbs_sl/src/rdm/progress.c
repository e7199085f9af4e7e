/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Progress has two phases. The first only takes completions off the queues. The
 * second acts on them, and may post. A post can make the queues drain the
 * device CQ, which is safe by then, as those completions join the end of the
 * list.
 */
#include "base/clock.h"
#include "rdm/deliver.h"
#include "rdm/packet.h"

/* A busy endpoint reads the clock, for connection events, once in so many
 * polls. */
#define POLLS_PER_CM 16

SL_INLINE struct sl_rdm_rx_buffer *rx_buffer_of(struct sl_op *op)
{
	return container_of(op, struct sl_rdm_rx_buffer, op);
}

/* A send's completion stands for the unsignalled sends before it too. */
SL_INLINE void progress_retire_sends(struct sl_rdm_ep *ep, struct sl_op *last)
{
	struct sl_op *op = last->queue->done;

	sl_queue_retire(last->queue, last);
	do {
		op = sl_op_next(op);
		ep->wr_room++;
		if (op->flags & SL_OP_HAS_WR) {
			struct sl_rdm_wr *wr = op->context;

			DL_APPEND(ep->finished_wrs, wr);
		} else {
			sl_rdm_complete_send(ep, op->flags, op->context);
		}
	} while (op != last);
}

SL_INLINE int progress_poll(struct sl_rdm_ep *ep)
{
	int got = sl_cq_poll_hw(&ep->cq, ep->hw_cq, ep->progress->batch);
	const struct ibv_wc *wc = ep->progress->wc;

	if (got <= 0)
		return 0;
	ep->cq.entries += got;
	for (const struct ibv_wc *end = wc + got; wc != end; wc++) {
		struct sl_op *op = sl_op_of_wc(wc);

		if (sl_unlikely(wc->status != IBV_WC_SUCCESS ||
				(wc->wc_flags & IBV_WC_WITH_IMM) ||
				op->queue->broken)) {
			sl_cq_complete(&ep->cq, wc);
		} else if (op->flags & FI_RECV) {
			sl_srq_retire(&ep->srq, op);
			op->status = IBV_WC_SUCCESS;
			op->len = wc->byte_len;
			rx_buffer_of(op)->qp_num = wc->qp_num;
			sl_op_append(&ep->ended, op);
		} else {
			progress_retire_sends(ep, op);
		}
	}
	return got;
}

/* A receive that failed has ended its connection already. */
SL_INLINE void progress_take_receive(struct sl_rdm_ep *ep, struct sl_op *op)
{
	struct sl_rdm_rx_buffer *buffer = rx_buffer_of(op);
	const struct sl_packet *packet = (const void *) buffer->packet;
	struct sl_rdm_conn *conn = sl_rdm_conn_find(ep, buffer->qp_num);

	if (sl_likely(op->status == IBV_WC_SUCCESS && conn &&
		      !conn->drops_packets)) {
		if (sl_unlikely(op->flags & FI_REMOTE_WRITE))
			sl_rdm_write_data_arrived(conn, op->data);
		else if (!sl_packet_is_eager(packet, op->len) ||
			 !sl_rdm_try_deliver(ep, conn, packet))
			sl_rdm_packet_arrived(conn, packet, op->len);
		if (sl_unlikely(++conn->owed >= conn->grant_at))
			sl_rdm_flush(conn);
	}
	sl_rdm_receives_hold(ep, buffer);
}

/* Takes a send that went through its queue's handler. */
static void progress_take_send(struct sl_rdm_ep *ep, struct sl_op *op)
{
	struct sl_rdm_wr *wr = op->flags & SL_OP_HAS_WR ? op->context : NULL;
	int err = op->status ? sl_status_errno(op->status, op->flags) : 0;

	ep->wr_room++;
	if (err && wr && wr->req)
		sl_rdm_req_fail(wr->req, err, (int) op->status, op->report);
	if (wr)
		sl_rdm_wr_end(ep, wr);
	else if (err)
		sl_rdm_fail_send(ep, op->flags, op->context, err,
				 (int) op->status, op->report);
	else
		sl_rdm_complete_send(ep, op->flags, op->context);
	sl_op_put(&ep->progress->op_pool, op);
}

static void progress_end_finished_wrs(struct sl_rdm_ep *ep)
{
	struct sl_rdm_wr *list = ep->finished_wrs, *wr, *next;

	ep->finished_wrs = NULL;
	DL_FOREACH_SAFE(list, wr, next)
		sl_rdm_wr_end(ep, wr);
}

void sl_rdm_handle_ended(struct sl_rdm_ep *ep)
{
	if (ep->finished_wrs)
		progress_end_finished_wrs(ep);
	while (ep->ended.head) {
		struct sl_op *op = sl_op_shift(&ep->ended);

		if (sl_likely(op->queue == &ep->srq.rq.queue))
			progress_take_receive(ep, op);
		else
			progress_take_send(ep, op);
	}
}

static void progress_retry_blocked(struct sl_rdm_ep *ep)
{
	struct sl_rdm_conn *conn, *next;

	DL_FOREACH_SAFE2(ep->blocked, conn, next, next_blocked)
		sl_rdm_flush(conn);
}

/* Closing a connection, or retrying one, can leave more to do. */
static void progress_settle(struct sl_rdm_ep *ep)
{
	do {
		sl_rdm_handle_ended(ep);
		if (ep->ended_conns)
			sl_rdm_conn_close(ep->ended_conns);
		else if (ep->blocked)
			progress_retry_blocked(ep);
	} while (ep->ended.head || ep->ended_conns);
}

SL_INLINE bool progress_cm_is_due(struct sl_rdm_ep *ep)
{
	int64_t now = sl_now_coarse_us();

	ep->polls_until_cm = POLLS_PER_CM;
	if (sl_likely(now - ep->last_cm_us < (int64_t) ep->cm_interval_us &&
		      !ep->connecting))
		return false;
	ep->last_cm_us = now;
	return true;
}

SL_INLINE void progress_repost(struct sl_rdm_ep *ep)
{
	if (ep->rx_held_count >= ep->repost_at)
		sl_rdm_receives_repost(ep);
}

void sl_rdm_progress(struct sl_rdm_ep *ep)
{
	int got;

	/* What a drain has left is older than what the poll will find. */
	if (sl_unlikely(ep->ended.head))
		progress_settle(ep);
	got = progress_poll(ep);
	ep->rx_burst = got == ep->progress->batch ? ep->rx_burst + got : 0;
	if (got) {
		sl_rdm_handle_ended(ep);
		if (sl_unlikely(ep->blocked || ep->ended_conns))
			progress_settle(ep);
	} else {
		sl_progress_idle(ep->progress);
	}
	if ((!got || --ep->polls_until_cm <= 0) && progress_cm_is_due(ep)) {
		sl_rdm_cm_progress(ep);
		progress_settle(ep);
	}
	progress_repost(ep);
}

/*
 * sl_cq_arm() drains the device CQ into ep->ended. What follows it may find
 * more work, but each completion after it raises an event.
 */
int sl_rdm_arm(struct sl_rdm_ep *ep)
{
	int ret = sl_async_add_sleeper(&ep->sleeper, &ep->cq.wake);

	if (!ret)
		ret = sl_cq_arm(&ep->cq);
	/* The arming has cleared the wake that a device event may have raised.
	 */
	sl_async_read();
	progress_settle(ep);
	sl_rdm_cm_progress(ep);
	progress_settle(ep);
	progress_repost(ep);
	return ret;
}
