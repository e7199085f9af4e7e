/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sends a message in one of four ways, by its size: within the work request, in
 * one packet, in segments, or by rendezvous.
 */
#include <string.h>

#include "rdm/packet.h"
#include "rdm/send.h"

#define UNTAGGED (FI_MSG | FI_SEND)
#define TAGGED (FI_TAGGED | FI_SEND)
#define INJECT (SL_OP_NO_COMPLETION | SL_OP_NO_ERROR_ENTRY)

/* In what follows, @flags are the call's, and @op_flags the operation's. */

SL_INLINE void packet_describe(struct sl_packet *packet,
			       const struct fi_msg_tagged *msg, size_t size,
			       uint64_t flags, uint32_t op_flags)
{
	packet->op = op_flags & FI_TAGGED ? SL_WIRE_TAGGED : SL_WIRE_MSG;
	packet->flags = flags & FI_REMOTE_CQ_DATA;
	packet->size = size;
	packet->data = msg->data;
	packet->tag = msg->tag;
}

SL_INLINE bool fits_inline(const struct sl_rdm_conn *conn, size_t len)
{
	return len < conn->inline_limit;
}

/* The rest of the header is zero, as it is in an eager packet. */
SL_INLINE struct sl_packet *inline_packet(struct sl_rdm_conn *conn)
{
	struct sl_packet *packet = (struct sl_packet *) sl_rdm_next_copy(conn);

	packet->control_version = SL_WIRE_CONTROL_VERSION;
	packet->header_version = SL_WIRE_HEADER_VERSION;
	packet->conn_index = conn->remote_index;
	return packet;
}

static ssize_t send_inline(struct sl_rdm_conn *conn,
			   const struct fi_msg_tagged *msg,
			   const struct sl_iov *buffers, uint64_t flags,
			   uint32_t op_flags)
{
	struct sl_packet *packet = inline_packet(conn);
	char *end = sl_iov_gather(buffers, packet->payload);
	struct iovec iov = {packet, end - (char *) packet};
	struct sl_send send = {.opcode = IBV_WR_SEND,
			       .iov = &iov,
			       .count = 1,
			       .flags = flags & FI_FENCE,
			       .op_flags = op_flags,
			       .context = msg->context};

	packet_describe(packet, msg, end - packet->payload, flags, op_flags);
	return sl_rdm_post_small(conn, &send);
}

/*
 * The packet is in a bounce buffer, which is freed when the send has completed.
 */
static ssize_t send_eager(struct sl_rdm_conn *conn,
			  const struct fi_msg_tagged *msg,
			  const struct sl_iov *buffers, size_t len,
			  uint64_t flags, uint32_t op_flags)
{
	struct sl_pool_item *bounce = sl_pool_get(&conn->ep->bounce_buffers);
	struct sl_iov *parts = &sl_rdm_next_copy(conn)->parts;
	struct sl_packet *packet;
	ssize_t ret;

	if (!bounce)
		return -FI_ENOMEM;
	packet = (void *) ((char *) bounce + SL_BOUNCE_OFFSET);
	sl_rdm_packet_init(packet, conn, SL_PACKET_EAGER);
	packet_describe(packet, msg, len, flags, op_flags);
	parts->count = 1;
	parts->iov[0] = (struct iovec){packet, sizeof(*packet)};
	parts->desc[0] = &bounce->lkey;
	if ((flags & FI_INJECT) || sl_rdm_must_copy(buffers, len)) {
		sl_iov_gather(buffers, packet->payload);
		parts->iov[0].iov_len += len;
	} else {
		sl_iov_append(parts, buffers);
	}

	sl_queue_spare(&conn->qp.sq.queue)->buffer = bounce;
	ret = sl_rdm_post_small(
		conn,
		&(struct sl_send){.opcode = IBV_WR_SEND,
				  .iov = parts->iov,
				  .desc = parts->desc,
				  .count = parts->count,
				  .flags = FI_COMPLETION | (flags & FI_FENCE),
				  .op_flags = op_flags | SL_OP_HAS_BUFFER,
				  .context = msg->context});
	if (ret)
		sl_pool_put(&conn->ep->bounce_buffers, bounce);
	return ret;
}

static int send_make_segments(struct sl_rdm_req *req, struct sl_rdm_wr **list)
{
	size_t most = req->conn->ep->domain->config.eager_size;
	uint32_t number = 0;

	for (size_t offset = 0; offset < req->len; offset += most) {
		struct sl_iov part = sl_iov_slice(&req->buffers, offset, most);
		struct sl_rdm_wr *wr = sl_rdm_packet_of(
			req->conn, req, SL_PACKET_SEGMENT, &part);

		if (!wr) {
			sl_rdm_wrs_free(req->conn->ep, *list);
			return -FI_ENOMEM;
		}
		wr->packet->segment_size = MIN(most, req->len - offset);
		wr->packet->segment_number = number++;
		if (!offset)
			wr->packet->segment_place = SL_SEGMENT_FIRST;
		else if (req->len - offset > most)
			wr->packet->segment_place = SL_SEGMENT_MIDDLE;
		else
			wr->packet->segment_place = SL_SEGMENT_LAST;
		DL_APPEND(*list, wr);
	}
	return 0;
}

/*
 * The usual send. Returns false, changing nothing, if it needs send_any_size().
 */
SL_INLINE bool send_try(struct sl_rdm_ep *ep, const struct fi_msg_tagged *msg,
			uint64_t flags, uint32_t op_flags, ssize_t *ret)
{
	size_t len = msg->msg_iov->iov_len;
	struct sl_rdm_conn *conn;
	struct sl_packet *packet;
	struct sl_queue *queue;
	struct sl_send send;
	struct iovec iov;

	if (sl_unlikely(msg->addr >= ep->slot_count))
		return false;
	conn = ep->slots[msg->addr].idle_conn;
	if (sl_unlikely(!conn || !fits_inline(conn, len) ||
			conn->credits <= 1 || !ep->wr_room))
		return false;
	queue = &conn->qp.sq.queue;
	if (sl_unlikely(!sl_queue_has_spare(queue) || !sl_queue_is_open(queue)))
		return false;

	packet = inline_packet(conn);
	packet_describe(packet, msg, len, flags, op_flags);
	if (sl_likely(len))
		memcpy(packet->payload, msg->msg_iov->iov_base, len);
	iov = (struct iovec){packet, sizeof(*packet) + len};
	send = (struct sl_send){.iov = &iov,
				.flags = sl_rdm_signal(ep, op_flags),
				.op_flags = op_flags | SL_OP_INTERNAL,
				.context = msg->context};
	*ret = sl_sq_post_inline(&conn->qp.sq, &send);
	if (sl_likely(!*ret)) {
		conn->credits--;
		conn->sent++;
		ep->wr_room--;
	}
	return true;
}

static ssize_t send_large(struct sl_rdm_conn *conn,
			  const struct fi_msg_tagged *msg,
			  const struct sl_iov *buffers, uint64_t flags,
			  uint32_t op_flags)
{
	struct sl_rdm_req *req =
		sl_rdm_req_new(conn, op_flags, msg->context, buffers);
	struct sl_rdm_wr *list = NULL, *wr;
	struct sl_rdm_ep *ep = conn->ep;
	int ret;

	if (!req)
		return -FI_ENOMEM;
	ret = req->len > ep->domain->config.segment_limit
		      ? sl_rdm_rndv_request(req, &list)
		      : send_make_segments(req, &list);
	if (ret) {
		sl_rdm_req_free(ep, req);
		return ret;
	}
	DL_FOREACH(list, wr) {
		packet_describe(wr->packet, msg, req->len, flags, op_flags);
		wr->send.flags |= flags & FI_FENCE;
	}
	sl_rdm_submit(conn, list);
	sl_rdm_req_put(ep, req);
	return 0;
}

static ssize_t send_any_size(struct sl_rdm_ep *ep,
			     const struct fi_msg_tagged *msg, uint64_t flags,
			     uint32_t op_flags)
{
	struct sl_rdm_conn *conn;
	struct sl_iov buffers;
	size_t len;
	int ret = sl_iov_init(
		&buffers, msg->msg_iov, ep->domain->mr_local ? msg->desc : NULL,
		msg->iov_count,
		flags & FI_INJECT ? ep->inject_size : ep->max_size);

	if (!ret)
		ret = sl_rdm_get_conn(ep, msg->addr, true, &conn);
	if (ret)
		return ret;
	len = sl_iov_len(&buffers);
	if (fits_inline(conn, len))
		return send_inline(conn, msg, &buffers, flags, op_flags);
	if (len <= ep->domain->config.eager_size)
		return send_eager(conn, msg, &buffers, len, flags, op_flags);
	return send_large(conn, msg, &buffers, flags, op_flags);
}

/* This takes its arguments one by one, so the usual send builds no struct. */
static SL_NOINLINE ssize_t send_buffer_any_size(struct sl_rdm_ep *ep,
						const void *buf, size_t len,
						void *desc, fi_addr_t dest,
						uint64_t tag, uint64_t data,
						void *context, uint64_t flags,
						uint32_t op_flags)
{
	struct iovec iov = {(void *) buf, len};
	struct fi_msg_tagged msg = {&iov, &desc, 1,	  dest,
				    tag,  0,	 context, data};

	return send_any_size(ep, &msg, flags, op_flags);
}

SL_INLINE ssize_t send_buffer(struct fid_ep *fid, const void *buf, size_t len,
			      void *desc, fi_addr_t dest, uint64_t tag,
			      uint64_t data, void *context, uint64_t flags,
			      uint32_t op_flags)
{
	struct iovec iov = {(void *) buf, len};
	struct fi_msg_tagged msg = {&iov, NULL, 1, dest, tag, 0, context, data};
	struct sl_rdm_ep *ep = sl_rdm_ep_of(fid);
	ssize_t ret;

	sl_progress_lock(ep->progress);
	if (!send_try(ep, &msg, flags, op_flags, &ret))
		ret = send_buffer_any_size(ep, buf, len, desc, dest, tag, data,
					   context, flags, op_flags);
	sl_progress_unlock(ep->progress);
	return ret;
}

static ssize_t send_vector(struct fid_ep *fid, const struct fi_msg_tagged *msg,
			   uint64_t flags, uint32_t entry_flags)
{
	uint32_t op_flags = sl_rdm_op_flags(entry_flags, flags);
	struct sl_rdm_ep *ep = sl_rdm_ep_of(fid);
	ssize_t ret;

	sl_progress_lock(ep->progress);
	if (msg->iov_count != 1 || (flags & FI_FENCE) ||
	    !send_try(ep, msg, flags, op_flags, &ret))
		ret = send_any_size(ep, msg, flags, op_flags);
	sl_progress_unlock(ep->progress);
	return ret;
}

SL_INLINE uint64_t send_flags(struct fid_ep *fid)
{
	return sl_rdm_ep_of(fid)->tx_flags & (FI_COMPLETION | FI_INJECT);
}

ssize_t sl_rdm_send(struct fid_ep *fid, const void *buf, size_t len, void *desc,
		    fi_addr_t dest, void *context)
{
	uint64_t flags = send_flags(fid);

	return send_buffer(fid, buf, len, desc, dest, 0, 0, context, flags,
			   sl_rdm_op_flags(UNTAGGED, flags));
}

ssize_t sl_rdm_senddata(struct fid_ep *fid, const void *buf, size_t len,
			void *desc, uint64_t data, fi_addr_t dest,
			void *context)
{
	uint64_t flags = send_flags(fid) | FI_REMOTE_CQ_DATA;

	return send_buffer(fid, buf, len, desc, dest, 0, data, context, flags,
			   sl_rdm_op_flags(UNTAGGED, flags));
}

ssize_t sl_rdm_inject(struct fid_ep *fid, const void *buf, size_t len,
		      fi_addr_t dest)
{
	return send_buffer(fid, buf, len, NULL, dest, 0, 0, NULL, FI_INJECT,
			   UNTAGGED | INJECT);
}

ssize_t sl_rdm_injectdata(struct fid_ep *fid, const void *buf, size_t len,
			  uint64_t data, fi_addr_t dest)
{
	return send_buffer(fid, buf, len, NULL, dest, 0, data, NULL,
			   FI_INJECT | FI_REMOTE_CQ_DATA, UNTAGGED | INJECT);
}

ssize_t sl_rdm_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc,
		     size_t count, fi_addr_t dest, void *context)
{
	struct fi_msg_tagged msg = {iov, desc, count, dest, 0, 0, context, 0};

	return send_vector(fid, &msg, send_flags(fid), UNTAGGED);
}

ssize_t sl_rdm_sendmsg(struct fid_ep *fid, const struct fi_msg *msg,
		       uint64_t flags)
{
	struct fi_msg_tagged tagged = {msg->msg_iov, msg->desc, msg->iov_count,
				       msg->addr,    0,		0,
				       msg->context, msg->data};

	return send_vector(fid, &tagged,
			   flags | sl_rdm_ep_of(fid)->tx_forced_flags,
			   UNTAGGED);
}

ssize_t sl_rdm_tsend(struct fid_ep *fid, const void *buf, size_t len,
		     void *desc, fi_addr_t dest, uint64_t tag, void *context)
{
	uint64_t flags = send_flags(fid);

	return send_buffer(fid, buf, len, desc, dest, tag, 0, context, flags,
			   sl_rdm_op_flags(TAGGED, flags));
}

ssize_t sl_rdm_tsenddata(struct fid_ep *fid, const void *buf, size_t len,
			 void *desc, uint64_t data, fi_addr_t dest,
			 uint64_t tag, void *context)
{
	uint64_t flags = send_flags(fid) | FI_REMOTE_CQ_DATA;

	return send_buffer(fid, buf, len, desc, dest, tag, data, context, flags,
			   sl_rdm_op_flags(TAGGED, flags));
}

ssize_t sl_rdm_tinject(struct fid_ep *fid, const void *buf, size_t len,
		       fi_addr_t dest, uint64_t tag)
{
	return send_buffer(fid, buf, len, NULL, dest, tag, 0, NULL, FI_INJECT,
			   TAGGED | INJECT);
}

ssize_t sl_rdm_tinjectdata(struct fid_ep *fid, const void *buf, size_t len,
			   uint64_t data, fi_addr_t dest, uint64_t tag)
{
	return send_buffer(fid, buf, len, NULL, dest, tag, data, NULL,
			   FI_INJECT | FI_REMOTE_CQ_DATA, TAGGED | INJECT);
}

ssize_t sl_rdm_tsendv(struct fid_ep *fid, const struct iovec *iov, void **desc,
		      size_t count, fi_addr_t dest, uint64_t tag, void *context)
{
	struct fi_msg_tagged msg = {iov, desc, count, dest, tag, 0, context, 0};

	return send_vector(fid, &msg, send_flags(fid), TAGGED);
}

ssize_t sl_rdm_tsendmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg,
			uint64_t flags)
{
	return send_vector(fid, msg, flags | sl_rdm_ep_of(fid)->tx_forced_flags,
			   TAGGED);
}
