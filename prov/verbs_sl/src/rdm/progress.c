/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Progress has two phases. The first takes completions off the queues, and
 * never posts. The second acts on them, and may post. A post can make the
 * queues drain the device CQ, which is safe by then, as those completions join
 * the end of the list.
 *
 * The usual completions are those of a small send, and of an eager packet for a
 * posted receive. They need no post, so the first phase makes their entries.
 */
#include "base/clock.h"
#include "rdm/deliver.h"
#include "rdm/packet.h"

/* A busy endpoint looks for connection events after this many polls. */
#define POLLS_PER_CM 16

/* A send's completion stands for the unsignalled sends before it too. */
static void progress_retire_sends(struct sl_rdm_ep *ep, struct sl_op *last)
{
	struct sl_op *op = last->queue->done;

	sl_queue_retire(last->queue, last);
	do {
		op = sl_op_next(op);
		ep->wr_room++;
		if (op->flags & SL_OP_HAS_WR) {
			struct sl_rdm_wr *wr = op->context;

			/* Ending a request may post, so that has to wait. */
			if (wr->req)
				DL_APPEND(ep->finished_wrs, wr);
			else
				sl_rdm_wr_end(ep, wr);
		} else {
			if (op->flags & SL_OP_HAS_BUFFER)
				sl_pool_put(&ep->bounce_buffers, op->buffer);
			sl_rdm_complete_send(ep, op->flags, op->context);
		}
	} while (op != last);
}

/* The second phase ends the finished work requests, and then ep->ended. */
static bool progress_send_would_overtake(const struct sl_rdm_ep *ep,
					 const struct sl_op *op)
{
	return ep->finished_wrs &&
	       (!(op->flags & SL_OP_HAS_WR) || ep->ended.head);
}

static SL_NOINLINE void progress_take_completion(struct sl_rdm_ep *ep,
						 const struct ibv_wc *wc)
{
	struct sl_op *op = sl_op_of_wc(wc);

	if (wc->status != IBV_WC_SUCCESS || (op->flags & FI_RECV) ||
	    op->queue->broken || progress_send_would_overtake(ep, op))
		sl_cq_complete(&ep->cq, wc);
	else
		progress_retire_sends(ep, op);
}

SL_INLINE bool progress_try_send(struct sl_rdm_ep *ep, struct sl_op *op)
{
	struct sl_rdm_cq *cq = ep->tx_cq;

	if (sl_unlikely(sl_op_next(op->queue->done) != op ||
			!sl_rdm_cq_has_room(cq)))
		return false;
	sl_queue_retire(op->queue, op);
	ep->wr_room++;
	sl_rdm_entry_set(cq->tail++,
			 (struct fi_cq_tagged_entry){.op_context = op->context,
						     .flags = op->flags &
							      ~SL_OP_PRIVATE},
			 FI_ADDR_NOTAVAIL);
	return true;
}

/* Credits can be taken at once, unless work requests wait for them. */
static SL_NOINLINE bool progress_try_credits(struct sl_rdm_conn *conn,
					     const struct sl_packet *packet,
					     size_t len)
{
	if (conn->deferred || !sl_packet_is_credit(packet, len))
		return false;
	sl_rdm_add_credits(conn, packet->credits);
	return true;
}

/*
 * Packets come in runs, so @last is the connection of the one before, or NULL.
 */
SL_INLINE struct sl_rdm_conn *progress_find_conn(struct sl_rdm_ep *ep,
						 struct sl_rdm_conn *last,
						 uint32_t qp_num)
{
	struct sl_rdm_conn *conn;

	if (last && last->qp.number == qp_num)
		return last;
	conn = sl_rdm_conn_find(ep, qp_num);
	return conn && !conn->drops_packets ? conn : NULL;
}

SL_INLINE bool progress_try_packet(struct sl_rdm_ep *ep,
				   struct sl_rdm_conn *conn,
				   const struct ibv_wc *wc)
{
	struct sl_rdm_rx_buffer *buffer = sl_rdm_rx_buffer_of(sl_op_of_wc(wc));
	const struct sl_packet *packet = (const void *) buffer->packet;

	if (sl_unlikely(!conn || (wc->wc_flags & IBV_WC_WITH_IMM)))
		return false;
	if (sl_likely(sl_packet_is_eager(packet, wc->byte_len))
		    ? !sl_rdm_try_deliver(ep, conn, packet)
		    : !progress_try_credits(conn, packet, wc->byte_len))
		return false;
	conn->received++;
	if (sl_unlikely(--conn->until_grant < 0))
		sl_rdm_flush_later(conn);
	sl_rdm_receives_hold(ep, buffer);
	return true;
}

/* The first phase. Once a packet has to wait, all that follow it wait too. */
static SL_NOINLINE void progress_take_completions(struct sl_rdm_ep *ep,
						  const struct ibv_wc *wc,
						  int count)
{
	uint32_t unusual_flags = ep->unusual_op_flags;
	uint32_t held_before = ep->rx_held_count;
	struct sl_rdm_conn *conn = NULL;

	for (const struct ibv_wc *end = wc + count; wc != end; wc++) {
		struct sl_op *op = sl_op_of_wc(wc);
		bool done;

		if (sl_unlikely(wc->status != IBV_WC_SUCCESS ||
				(op->flags & unusual_flags))) {
			done = false;
		} else if (op->flags & FI_RECV) {
			conn = progress_find_conn(ep, conn, wc->qp_num);
			done = progress_try_packet(ep, conn, wc);
		} else {
			done = progress_try_send(ep, op);
		}
		if (sl_likely(done))
			continue;
		progress_take_completion(ep, wc);
		if (ep->ended.head)
			unusual_flags |= FI_RECV | FI_SEND;
		else if (ep->finished_wrs)
			unusual_flags |= FI_SEND;
	}
	sl_srq_retire_owned(&ep->srq, ep->rx_held_count - held_before);
}

static void progress_wake_readers(struct sl_rdm_cq *cq)
{
	if (cq && sl_unlikely(cq->waitable.armed) && cq->head != cq->tail)
		sl_waitable_wake(&cq->waitable);
}

/* Takes the short way for a usual packet that has had to wait. */
static bool progress_deliver_late(struct sl_rdm_ep *ep,
				  struct sl_rdm_conn *conn,
				  const struct sl_packet *packet, size_t len)
{
	if (!ep->rx_cq || !sl_packet_is_eager(packet, len) ||
	    !sl_rdm_try_deliver(ep, conn, packet))
		return false;
	sl_waitable_wake(&ep->rx_cq->waitable);
	sl_rdm_cntr_count(ep->cntrs[SL_COUNT_RECV], false);
	return true;
}

/* A receive that failed has ended its connection already. */
static void progress_take_receive(struct sl_rdm_ep *ep, struct sl_op *op)
{
	struct sl_rdm_rx_buffer *buffer = sl_rdm_rx_buffer_of(op);
	const struct sl_packet *packet = (const void *) buffer->packet;
	struct sl_rdm_conn *conn = sl_rdm_conn_find(ep, buffer->qp_num);

	if (sl_likely(op->status == IBV_WC_SUCCESS && conn &&
		      !conn->drops_packets)) {
		conn->received++;
		if (sl_unlikely(op->flags & FI_REMOTE_WRITE))
			sl_rdm_write_data_arrived(conn, op->data, op->len);
		else if (!progress_deliver_late(ep, conn, packet, op->len))
			sl_rdm_packet_arrived(conn, packet, op->len);
		if (sl_unlikely(--conn->until_grant < 0))
			sl_rdm_flush(conn);
	}
	sl_rdm_receives_hold(ep, buffer);
}

/* Takes a send that went through its queue's handler. */
static void progress_take_send(struct sl_rdm_ep *ep, struct sl_op *op)
{
	ep->wr_room++;
	if (op->status == IBV_WC_SUCCESS)
		sl_rdm_send_end(ep, op);
	else
		sl_rdm_replay_hold(sl_rdm_conn_of_qp(op->queue->qp), op);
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

static void progress_take_ended_conn(struct sl_rdm_conn *conn)
{
	if (!sl_rdm_suspend(conn))
		sl_rdm_conn_close(conn);
}

/* Closing a connection, or retrying one, can leave more to do. */
static void progress_settle(struct sl_rdm_ep *ep)
{
	do {
		sl_rdm_handle_ended(ep);
		if (ep->ended_conns)
			progress_take_ended_conn(ep->ended_conns);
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

void sl_rdm_progress(struct sl_rdm_ep *ep)
{
	int got;

	/* What a drain has left is older than what the poll will find. */
	if (sl_unlikely(ep->ended.head))
		progress_settle(ep);
	got = sl_cq_poll_hw(&ep->cq, ep->hw_cq, ep->progress->batch);
	ep->rx_burst = got == ep->progress->batch ? ep->rx_burst + got : 0;
	if (got > 0) {
		ep->cq.entries += got;
		progress_take_completions(ep, ep->progress->wc, got);
		progress_wake_readers(ep->tx_cq);
		progress_wake_readers(ep->rx_cq);
		if (ep->ended.head || ep->finished_wrs || ep->blocked ||
		    ep->ended_conns)
			progress_settle(ep);
	} else {
		sl_progress_idle(ep->progress);
	}
	if ((got <= 0 || --ep->polls_until_cm <= 0) && progress_cm_is_due(ep)) {
		sl_rdm_cm_progress(ep);
		progress_settle(ep);
	}
	sl_rdm_receives_top_up(ep);
}

/*
 * sl_cq_arm() drains the device CQ into ep->ended. What follows it may find
 * more work, but each completion after it raises an event.
 */
int sl_rdm_arm(struct sl_rdm_ep *ep)
{
	int ret = sl_async_add_sleeper(&ep->sleeper, &ep->cq.wake);
	int64_t due;

	if (!ret)
		ret = sl_cq_arm(&ep->cq);
	/* Arming clears the wake, which a device event may have raised. */
	sl_async_read();
	progress_settle(ep);
	sl_rdm_cm_progress(ep);
	progress_settle(ep);
	sl_rdm_receives_top_up(ep);
	due = MIN(ep->suspended ? ep->reconnect_due : SL_NEVER,
		  ep->progress->watchdog_due);
	if (due < ep->cq.wake.timer_deadline)
		sl_wake_set_timer(&ep->cq.wake, due);
	return ret;
}
