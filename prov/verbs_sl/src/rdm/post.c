/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "base/clock.h"
#include "rdm/post.h"

static struct sl_rdm_wr *wr_new(struct sl_rdm_ep *ep, struct sl_rdm_req *req,
				enum ibv_wr_opcode opcode)
{
	struct sl_rdm_wr *wr = sl_pool_get(&ep->wrs);

	if (!wr)
		return NULL;
	wr->prev = wr;
	wr->next = NULL;
	wr->req = req;
	wr->is_receipt = wr->is_credit = wr->is_probe = wr->is_repeated = false;
	wr->paused_conn = NULL;
	wr->bounce = NULL;
	wr->send = (struct sl_send){
		.opcode = opcode,
		.iov = wr->buffers.iov,
		.desc = wr->buffers.desc,
		.flags = FI_COMPLETION,
		.op_flags = SL_OP_INTERNAL | SL_OP_HAS_WR,
		.context = wr,
	};
	/* A failure's report names the operation by these. */
	if (opcode != IBV_WR_SEND)
		wr->send.op_flags |=
			FI_RMA |
			(opcode == IBV_WR_RDMA_READ ? FI_READ : FI_WRITE);
	else if (req && !(req->flags & FI_RECV))
		wr->send.op_flags |= req->flags & ~SL_OP_PRIVATE;
	else
		wr->send.op_flags |= FI_MSG | FI_SEND;
	return wr;
}

static void wr_free(struct sl_rdm_ep *ep, struct sl_rdm_wr *wr)
{
	if (wr->bounce)
		sl_pool_put(&ep->bounce_buffers, wr->bounce);
	sl_pool_put(&ep->wrs, &wr->item);
}

/* Gives @wr one registered buffer of @len bytes. If it cannot, it frees @wr. */
static void *wr_make_buffer(struct sl_rdm_ep *ep, struct sl_rdm_wr *wr,
			    size_t len)
{
	struct sl_pool_item *item = &wr->item;
	void *buffer = wr->small;

	SL_ASSERT(len <=
		  sizeof(struct sl_packet) + ep->domain->config.eager_size);
	if (len > sizeof(wr->small)) {
		item = wr->bounce = sl_pool_get(&ep->bounce_buffers);
		if (!item) {
			wr_free(ep, wr);
			return NULL;
		}
		buffer = (char *) item + SL_BOUNCE_OFFSET;
	}
	wr->buffers.count = 1;
	wr->buffers.iov[0] = (struct iovec){buffer, len};
	wr->buffers.desc[0] = &item->lkey;
	return buffer;
}

struct sl_rdm_wr *sl_rdm_packet_new(struct sl_rdm_conn *conn,
				    struct sl_rdm_req *req,
				    enum sl_packet_type type, size_t payload)
{
	struct sl_rdm_wr *wr = wr_new(conn->ep, req, IBV_WR_SEND);
	struct sl_packet *packet =
		wr ? wr_make_buffer(conn->ep, wr, sizeof(*packet) + payload)
		   : NULL;

	if (!packet)
		return NULL;
	sl_rdm_packet_init(packet, conn, type);
	packet->msg_id = req ? req->msg_id : 0;
	wr->packet = packet;
	return wr;
}

struct sl_rdm_wr *sl_rdm_packet_of(struct sl_rdm_conn *conn,
				   struct sl_rdm_req *req,
				   enum sl_packet_type type,
				   const struct sl_iov *payload)
{
	size_t len = sl_iov_len(payload);
	bool copy = sl_rdm_must_copy(payload, len);
	struct sl_rdm_wr *wr;

	wr = sl_rdm_packet_new(conn, req, type, copy ? len : 0);
	if (!wr)
		return NULL;
	if (copy) {
		sl_iov_gather(payload, wr->packet->payload);
		return wr;
	}
	sl_iov_append(&wr->buffers, payload);
	return wr;
}

struct sl_rdm_wr *sl_rdm_rma_new(struct sl_rdm_conn *conn,
				 struct sl_rdm_req *req,
				 enum ibv_wr_opcode opcode,
				 const struct sl_iov *buffers, uint64_t addr,
				 uint64_t key)
{
	struct sl_rdm_wr *wr = wr_new(conn->ep, req, opcode);
	void *copy;

	if (!wr)
		return NULL;
	wr->send.addr = addr;
	wr->send.key = key;
	if (sl_iov_is_registered(buffers)) {
		wr->buffers = sl_iov_slice(buffers, 0, SIZE_MAX);
		return wr;
	}
	SL_ASSERT(opcode != IBV_WR_RDMA_READ);
	copy = wr_make_buffer(conn->ep, wr, sl_iov_len(buffers));
	if (!copy)
		return NULL;
	sl_iov_gather(buffers, copy);
	return wr;
}

static struct sl_rdm_wr *wr_of_inline_write(struct sl_rdm_req *req,
					    struct sl_rdm_inline_write *write)
{
	struct sl_iov bytes = {.count = 1, .iov = {{write->bytes, write->len}}};
	struct sl_rdm_wr *wr = sl_rdm_rma_new(req->conn, req, write->opcode,
					      &bytes, write->addr, write->key);

	if (wr)
		wr->send.data = write->data;
	return wr;
}

static struct sl_rdm_wr *wr_of_inline_packet(struct sl_rdm_req *req,
					     const struct sl_packet *packet)
{
	struct sl_rdm_wr *wr = sl_rdm_packet_new(req->conn, req,
						 SL_PACKET_EAGER, packet->size);

	if (wr)
		memcpy(wr->packet, packet, sizeof(*packet) + packet->size);
	return wr;
}

struct sl_rdm_wr *sl_rdm_wr_of_copy(struct sl_rdm_req *req, struct sl_op *op)
{
	struct sl_rdm_copy *copy = sl_rdm_copy_of(op);
	struct sl_rdm_wr *wr;

	if (op->flags & FI_RMA)
		return wr_of_inline_write(req, &copy->write);
	if (!(op->flags & SL_OP_HAS_BUFFER))
		return wr_of_inline_packet(req, (struct sl_packet *) copy);
	wr = wr_new(req->conn->ep, req, IBV_WR_SEND);
	if (!wr)
		return NULL;
	wr->bounce = op->buffer;
	wr->buffers = copy->parts;
	wr->packet = copy->parts.iov[0].iov_base;
	return wr;
}

void sl_rdm_wrs_free(struct sl_rdm_ep *ep, struct sl_rdm_wr *list)
{
	struct sl_rdm_wr *wr, *next;

	DL_FOREACH_SAFE(list, wr, next)
		wr_free(ep, wr);
}

void sl_rdm_wr_end(struct sl_rdm_ep *ep, struct sl_rdm_wr *wr)
{
	struct sl_rdm_req *req = wr->req;

	if (wr->paused_conn)
		sl_rdm_pause_sent(wr->paused_conn);
	wr_free(ep, wr);
	if (req)
		sl_rdm_req_put(ep, req);
}

void sl_rdm_wr_cancel(struct sl_rdm_ep *ep, struct sl_rdm_wr *wr)
{
	if (wr->req && !wr->is_receipt)
		sl_rdm_req_cut_off(wr->req);
	sl_rdm_wr_end(ep, wr);
}

void sl_rdm_send_end(struct sl_rdm_ep *ep, struct sl_op *op)
{
	struct sl_rdm_wr *wr = op->flags & SL_OP_HAS_WR ? op->context : NULL;
	int err = op->status ? sl_status_errno(op->status, op->flags) : 0;

	if (op->flags & SL_OP_HAS_BUFFER)
		sl_pool_put(&ep->bounce_buffers, op->buffer);
	if (err && wr && wr->req)
		sl_rdm_req_fail(wr->req, err, (int) op->status, op->report);
	if (wr)
		sl_rdm_wr_end(ep, wr);
	else if (err)
		sl_rdm_fail_send(ep, op->flags, op->context, err,
				 (int) op->status, op->report);
	else
		sl_rdm_complete_send(ep, op->flags, op->context);
	sl_op_put(&ep->send_ops, op);
}

/* With room, sl_sq_post() does not poll, so a completion's handler may post. */
static bool conn_has_room(struct sl_rdm_conn *conn)
{
	struct sl_queue *queue = &conn->qp.sq.queue;

	return conn->ep->wr_room && !sl_queue_grow(queue, queue->depth);
}

static bool conn_is_usable(struct sl_rdm_conn *conn)
{
	return conn->established && !conn->ended &&
	       sl_queue_is_open(&conn->qp.sq.queue);
}

static void conn_start_credit_wait(struct sl_rdm_conn *conn)
{
	if (!conn->credit_wait_start) {
		conn->credit_wait_start = sl_now_ns();
		conn->credit_waits++;
		conn->qp.sq.queue.figures->credit_waits++;
	}
}

bool sl_rdm_can_post(struct sl_rdm_conn *conn, bool takes_credit)
{
	if (!conn_is_usable(conn) || conn->deferred || conn->pause.is_on)
		return false;
	if (takes_credit && conn->credits <= 1) {
		conn_start_credit_wait(conn);
		return false;
	}
	return conn_has_room(conn);
}

static ssize_t conn_post(struct sl_rdm_conn *conn, const struct sl_send *send)
{
	bool is_plain = send->opcode == IBV_WR_SEND && send->count == 1 &&
			!(send->flags & FI_FENCE);
	ssize_t ret;

	if (!is_plain || !sl_sq_try(&conn->qp.sq, send, &ret))
		ret = sl_sq_post(&conn->qp.sq, send);
	if (ret)
		return ret;
	conn->ep->wr_room--;
	conn->credits -= sl_rdm_send_takes_credit(send);
	conn->sent += sl_rdm_send_takes_credit(send);
	return 0;
}

ssize_t sl_rdm_post_small(struct sl_rdm_conn *conn, struct sl_send *send)
{
	ssize_t ret;

	send->flags |= sl_rdm_signal(conn->ep, send->op_flags);
	send->op_flags |= SL_OP_INTERNAL;
	ret = conn_post(conn, send);
	/* Another thread has halted the QP. The next call connects again. */
	return ret == -FI_ENOTCONN ? -FI_EAGAIN : ret;
}

static void conn_set_blocked(struct sl_rdm_conn *conn, bool blocked)
{
	struct sl_rdm_ep *ep = conn->ep;

	if (blocked && !conn->prev_blocked) {
		DL_APPEND2(ep->blocked, conn, prev_blocked, next_blocked);
	} else if (!blocked && conn->prev_blocked) {
		DL_DELETE2(ep->blocked, conn, prev_blocked, next_blocked);
		conn->prev_blocked = NULL;
	}
}

void sl_rdm_flush_later(struct sl_rdm_conn *conn)
{
	conn_set_blocked(conn, true);
}

/* Puts a credit packet first in line. Returns false without memory. */
static bool conn_grant_credits(struct sl_rdm_conn *conn)
{
	struct sl_rdm_wr *wr = conn->deferred;

	if (!wr || !wr->is_credit) {
		wr = sl_rdm_packet_new(conn, NULL, SL_PACKET_CREDIT, 0);
		if (!wr)
			return false;
		wr->is_credit = true;
		DL_PREPEND(conn->deferred, wr);
	}
	wr->packet->credits += sl_rdm_conn_owed(conn);
	sl_rdm_conn_set_owed(conn, 0);
	return true;
}

/* Does the same for a pause packet, which needs no credit. */
static bool conn_queue_pause(struct sl_rdm_conn *conn)
{
	struct sl_rdm_wr *wr =
		sl_rdm_packet_new(conn, NULL, SL_PACKET_PAUSE, 0);

	if (!wr)
		return false;
	wr->paused_conn = conn;
	conn->pause.is_queued = true;
	DL_PREPEND(conn->deferred, wr);
	return true;
}

/* Returns -FI_EAGAIN if it has to wait for room. */
static ssize_t conn_post_deferred(struct sl_rdm_conn *conn)
{
	struct sl_rdm_wr *wr;

	while ((wr = conn->deferred)) {
		struct sl_rdm_req *req = wr->req;
		ssize_t ret;

		if (conn->pause.is_on && !sl_rdm_wr_is_control(wr))
			return 0;
		if (sl_rdm_send_takes_credit(&wr->send) && !wr->paused_conn &&
		    conn->credits < (wr->is_credit ? 1 : 2)) {
			conn_start_credit_wait(conn);
			return 0;
		}
		wr->send.count = wr->buffers.count;
		ret = conn_has_room(conn) ? conn_post(conn, &wr->send)
					  : -FI_EAGAIN;
		if (ret)
			return ret;
		DL_DELETE(conn->deferred, wr);
		if (wr->is_receipt) {
			wr->is_receipt = false;
			wr->req = NULL;
			sl_rdm_req_put(conn->ep, req);
		}
	}
	return 0;
}

void sl_rdm_flush(struct sl_rdm_conn *conn)
{
	struct sl_rdm_peer *peer = conn->peer;
	bool has_memory = true;
	ssize_t ret = 0;

	if (conn_is_usable(conn)) {
		if (conn->until_grant < 0)
			has_memory = conn_grant_credits(conn);
		if (conn->pause.is_on && !conn->pause.is_queued)
			has_memory &= conn_queue_pause(conn);
		ret = conn_post_deferred(conn);
	}
	conn_set_blocked(conn, ret == -FI_EAGAIN || !has_memory);
	if (ret && ret != -FI_EAGAIN) {
		/* A new QP would refuse the same request. */
		conn->replays &= ret == -FI_ENOTCONN;
		sl_sq_fail(&conn->qp.sq, (int) ret);
	}
	if (peer->conn == conn && peer->index != FI_ADDR_NOTAVAIL)
		conn->ep->slots[peer->index].idle_conn =
			conn_is_usable(conn) && !conn->deferred &&
					!conn->pause.is_on &&
					!peer->has_lost_write
				? conn
				: NULL;
}

void sl_rdm_submit(struct sl_rdm_conn *conn, struct sl_rdm_wr *list)
{
	struct sl_rdm_wr *wr;

	DL_FOREACH(list, wr) {
		if (wr->req)
			wr->req->pending++;
	}
	DL_CONCAT(conn->deferred, list);
	sl_rdm_flush(conn);
}

void sl_rdm_cancel_deferred(struct sl_rdm_conn *conn)
{
	struct sl_rdm_wr *wr;

	SL_ASSERT(conn->ended);
	while ((wr = conn->deferred)) {
		DL_DELETE(conn->deferred, wr);
		sl_rdm_wr_cancel(conn->ep, wr);
	}
	conn_set_blocked(conn, false);
}

void sl_rdm_add_credits(struct sl_rdm_conn *conn, uint64_t count)
{
	conn->credits +=
		(int64_t) MIN(count, (uint64_t) (INT64_MAX - conn->credits));
	if (conn->credit_wait_start)
		conn->credit_wait_ns += sl_now_ns() - conn->credit_wait_start;
	conn->credit_wait_start = 0;
	if (conn->deferred)
		sl_rdm_flush(conn);
}
