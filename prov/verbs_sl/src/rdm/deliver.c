/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "rdm/deliver.h"
#include "rdm/packet.h"

static void conn_fail_for_memory(struct sl_rdm_conn *conn)
{
	sl_rdm_conn_fail(conn, FI_ENOMEM,
			 "there is no memory to receive a message");
}

/* Starts @req, which is in no list, on @msg. The caller then puts it. */
static void receive_start(struct sl_rdm_req *req, const struct sl_rdm_msg *msg,
			  const void *payload, struct sl_rdm_req *multi)
{
	sl_rdm_req_start(req, msg->conn);
	req->multi_recv = multi;
	req->flags |= msg->flags;
	req->size = msg->size;
	req->received = msg->received;
	req->data = msg->data;
	req->tag = msg->match.tag;
	req->source = msg->peer->user_id;
	req->msg_id = msg->msg_id;

	if (msg->lost) {
		sl_rdm_req_fail(req, FI_ECANCELED, IBV_WC_WR_FLUSH_ERR,
				msg->report);
	} else if (msg->type == SL_PACKET_RNDV_REQUEST) {
		if (!msg->conn->ep->domain->mr_local)
			memset(req->buffers.desc, 0, sizeof(req->buffers.desc));
		sl_rdm_rndv_receive(req, payload);
	} else {
		sl_iov_scatter(&req->buffers, 0, payload, msg->received);
		if (msg->received < msg->size)
			sl_rdm_req_await(req, SL_PACKET_SEGMENT);
	}
}

/*
 * Makes a receive of the first @size bytes of a multi-receive buffer. If too
 * little is left then, it sets @used_up, and only its messages keep it.
 */
static struct sl_rdm_req *multi_recv_carve(struct sl_rdm_ep *ep,
					   struct sl_rdm_req *multi,
					   size_t size, bool *used_up)
{
	struct iovec *rest = &multi->buffers.iov[0];
	struct sl_rdm_req *req = sl_pool_get(&ep->reqs);

	if (!req)
		return NULL;
	req->context = multi->context;
	req->flags = multi->flags & ~FI_MULTI_RECV;
	req->buffers = multi->buffers;
	req->len = req->buffers.iov[0].iov_len = MIN(size, rest->iov_len);
	rest->iov_base = (char *) rest->iov_base + req->len;
	rest->iov_len -= req->len;

	*used_up = rest->iov_len < MAX(ep->min_multi_recv, 1);
	multi->pending += !*used_up;
	return req;
}

/*
 * Gives @msg to a receive in @table, or to a new one if that is NULL. Returns
 * false without memory.
 */
static bool receive_take(struct sl_rdm_ep *ep, struct sl_match *table,
			 struct sl_rdm_req *posted,
			 const struct sl_rdm_msg *msg, const void *payload,
			 bool *used_up)
{
	struct sl_rdm_req *multi =
		posted->flags & FI_MULTI_RECV ? posted : NULL;
	struct sl_rdm_req *req = posted;

	*used_up = true;
	if (multi)
		req = multi_recv_carve(ep, multi, msg->size, used_up);
	if (!req)
		return false;
	if (*used_up && table)
		sl_match_remove_recv(table, &posted->match);
	receive_start(req, msg, payload, multi);
	sl_rdm_req_put(ep, req);
	return true;
}

static struct sl_rdm_msg message_of_packet(struct sl_rdm_conn *conn,
					   const struct sl_packet *packet)
{
	bool tagged = packet->op == SL_WIRE_TAGGED;
	uint64_t received = packet->size;

	if (packet->type == SL_PACKET_SEGMENT)
		received = packet->segment_size;
	else if (packet->type == SL_PACKET_RNDV_REQUEST)
		received = 0;
	return (struct sl_rdm_msg){
		.match = {.tag = tagged ? packet->tag : 0,
			  .source = conn->source},
		.peer = conn->peer,
		.conn = received < packet->size ||
					packet->type == SL_PACKET_RNDV_REQUEST
				? conn
				: NULL,
		.size = packet->size,
		.received = received,
		.data = packet->data,
		.msg_id = packet->msg_id,
		.flags = (tagged ? FI_TAGGED : FI_MSG) |
			 (packet->flags & FI_REMOTE_CQ_DATA),
		.type = packet->type,
	};
}

/* The copy lets the device have its buffer back at once. */
static bool message_keep(struct sl_rdm_ep *ep, const struct sl_rdm_msg *arrived,
			 const void *payload)
{
	bool is_rndv = arrived->type == SL_PACKET_RNDV_REQUEST;
	size_t room = is_rndv ? sizeof(struct sl_wire_buffers) : arrived->size;
	struct sl_rdm_msg *msg = malloc(sizeof(*msg) + room);

	if (!msg)
		return false;
	*msg = *arrived;
	memcpy(msg->payload, payload, is_rndv ? room : msg->received);
	msg->peer->refs++;
	sl_match_add_msg(sl_rdm_match(ep, msg->flags), &msg->match);
	/* A segment is nearly always for the newest message. */
	if (msg->conn)
		DL_PREPEND2(msg->conn->messages, msg, prev_of_conn,
			    next_of_conn);
	return true;
}

static void message_leave_conn(struct sl_rdm_msg *msg)
{
	if (msg->conn)
		DL_DELETE2(msg->conn->messages, msg, prev_of_conn,
			   next_of_conn);
	msg->conn = NULL;
}

static void message_free(struct sl_rdm_ep *ep, struct sl_rdm_msg *msg)
{
	message_leave_conn(msg);
	sl_rdm_peer_put(ep, msg->peer);
	free(msg);
}

void sl_rdm_message_arrived(struct sl_rdm_conn *conn,
			    const struct sl_packet *packet)
{
	struct sl_rdm_msg msg = message_of_packet(conn, packet);
	struct sl_rdm_ep *ep = conn->ep;
	struct sl_match *table = sl_rdm_match(ep, msg.flags);
	struct sl_match_recv *found =
		sl_match_find_recv(table, msg.match.source, msg.match.tag);
	bool taken, used_up;

	if (found)
		taken = receive_take(
			ep, table,
			container_of(found, struct sl_rdm_req, match), &msg,
			packet->payload, &used_up);
	else
		taken = message_keep(ep, &msg, packet->payload);
	if (!taken)
		conn_fail_for_memory(conn);
}

static const char *segment_check(const struct sl_packet *packet, uint64_t size,
				 uint64_t received)
{
	bool is_last = packet->segment_place == SL_SEGMENT_LAST;

	if (packet->size != size || packet->segment_size > size - received ||
	    is_last != (received + packet->segment_size == size))
		return "the segments of a message do not add up to its size";
	return NULL;
}

static const char *segment_add_to_receive(struct sl_rdm_req *req,
					  const struct sl_packet *packet)
{
	const char *fault = segment_check(packet, req->size, req->received);

	if (fault)
		return fault;
	sl_iov_scatter(&req->buffers, req->received, packet->payload,
		       packet->segment_size);
	req->received += packet->segment_size;
	if (req->received == req->size) {
		sl_rdm_req_stop_waiting(req);
		sl_rdm_req_put(req->conn->ep, req);
	}
	return NULL;
}

static const char *segment_add_to_message(struct sl_rdm_msg *msg,
					  const struct sl_packet *packet)
{
	const char *fault = segment_check(packet, msg->size, msg->received);

	if (fault)
		return fault;
	memcpy(msg->payload + msg->received, packet->payload,
	       packet->segment_size);
	msg->received += packet->segment_size;
	if (msg->received == msg->size)
		message_leave_conn(msg);
	return NULL;
}

const char *sl_rdm_segment_arrived(struct sl_rdm_conn *conn,
				   const struct sl_packet *packet)
{
	struct sl_rdm_req *req;
	struct sl_rdm_msg *msg;

	if (packet->segment_place == SL_SEGMENT_FIRST) {
		sl_rdm_message_arrived(conn, packet);
		return NULL;
	}
	req = sl_rdm_req_find(conn, packet);
	if (req)
		return segment_add_to_receive(req, packet);
	DL_FOREACH2(conn->messages, msg, next_of_conn) {
		if (msg->type == SL_PACKET_SEGMENT &&
		    msg->msg_id == packet->msg_id)
			return segment_add_to_message(msg, packet);
	}
	return "a segment belongs to no message";
}

int sl_rdm_post_receive(struct sl_rdm_ep *ep, struct sl_rdm_req *req)
{
	struct sl_match *match = sl_rdm_match(ep, req->flags);
	bool used_up = false, is_used = false;
	struct sl_match_msg *found;

	if (req->flags & FI_MULTI_RECV)
		sl_rdm_req_start(req, NULL);
	while (!used_up && match->messages &&
	       (found = sl_match_find_msg(match, &req->match))) {
		struct sl_rdm_msg *msg =
			container_of(found, struct sl_rdm_msg, match);

		/*
		 * Without memory, a buffer ends, so that no message is passed
		 * over.
		 */
		if (!receive_take(ep, NULL, req, msg, msg->payload, &used_up)) {
			if (!is_used)
				return -FI_ENOMEM;
			sl_rdm_req_fail(req, FI_ENOMEM, -FI_ENOMEM, 0);
			sl_rdm_req_put(ep, req);
			return 0;
		}
		is_used = true;
		sl_match_remove_msg(match, found);
		message_free(ep, msg);
	}
	if (!used_up)
		sl_match_add_recv(match, &req->match);
	return 0;
}

void sl_rdm_claim(struct sl_rdm_ep *ep, struct sl_rdm_msg *msg)
{
	sl_match_remove_msg(&ep->tagged, &msg->match);
	DL_APPEND(ep->claimed, &msg->match);
}

void sl_rdm_receive_claimed(struct sl_rdm_ep *ep, struct sl_rdm_req *req,
			    struct sl_rdm_msg *msg)
{
	DL_DELETE(ep->claimed, &msg->match);
	receive_start(req, msg, msg->payload, NULL);
	message_free(ep, msg);
	sl_rdm_req_put(ep, req);
}

void sl_rdm_cancel_receive(struct sl_rdm_ep *ep, struct sl_rdm_req *req)
{
	sl_match_remove_recv(sl_rdm_match(ep, req->flags), &req->match);
	if (!(req->flags & FI_MULTI_RECV))
		sl_rdm_req_start(req, NULL);
	req->tag = req->match.tag;
	sl_rdm_req_fail(req, FI_ECANCELED, -FI_ECANCELED, 0);
	sl_rdm_req_put(ep, req);
}

void sl_rdm_messages_cut_off(struct sl_rdm_conn *conn)
{
	struct sl_rdm_msg *msg;

	DL_FOREACH2(conn->messages, msg, next_of_conn) {
		msg->conn = NULL;
		msg->lost = true;
		msg->report = sl_rdm_conn_report_loss(conn, FI_RECV);
	}
	conn->messages = NULL;
}

void sl_rdm_messages_free(struct sl_rdm_ep *ep)
{
	struct sl_match_msg *lists[] = {ep->tagged.messages,
					ep->untagged.messages, ep->claimed};
	struct sl_match_msg *msg, *next;

	for (size_t i = 0; i < SL_COUNT(lists); i++) {
		DL_FOREACH_SAFE(lists[i], msg, next)
			free(container_of(msg, struct sl_rdm_msg, match));
	}
}
