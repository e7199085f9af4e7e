/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Posting on a connection, and its credits.
 *
 * An eager message or a small RMA goes straight to the send queue, with the
 * program's context. Any other is made of work requests, which wait in order
 * until the connection has room and credit for them. While any wait, new
 * operations are refused.
 *
 * A packet or a write with data takes a credit. The last credit is kept for the
 * packet that returns credits, or both ends could get stuck.
 */
#ifndef SL_RDM_POST_H
#define SL_RDM_POST_H

#include "rdm/request.h"

/* In sl_op.flags, this says that the context is a struct sl_rdm_wr. */
#define SL_OP_HAS_WR SL_OP_OWNERS_FLAG

struct sl_rdm_wr {
	struct sl_pool_item item;
	struct sl_rdm_wr *prev, *next;
	struct sl_rdm_req *req; /* if it is set, this is pending for it */
	bool is_receipt; /* @req does not wait for it once it is posted */
	bool is_credit, is_probe;
	bool is_repeated; /* it has been posted on a QP that broke */
	struct sl_rdm_conn *paused_conn; /* set in an SL_PACKET_PAUSE */
	struct sl_send send;
	struct sl_iov buffers;
	struct sl_pool_item *bounce;
	struct sl_packet *packet; /* in @bounce or @small */
	_Alignas(64) char small[SL_RDM_SMALL_PACKET];
};

/* Such a work request serves one QP, and no operation depends on it. */
static inline bool sl_rdm_wr_is_control(const struct sl_rdm_wr *wr)
{
	return wr->is_credit || wr->is_probe || wr->paused_conn;
}

static inline bool sl_rdm_send_takes_credit(const struct sl_send *send)
{
	return send->opcode == IBV_WR_SEND ||
	       send->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

/*
 * An operation without a work request is built here, right after its sl_op. So
 * it can be sent again after a break, at no cost while nothing breaks.
 */
struct sl_rdm_copy {
	/* An inline packet starts here, and its payload follows. */
	_Alignas(struct sl_packet) char header[sizeof(struct sl_packet)];
	union {
		struct sl_iov parts; /* of a packet with SL_OP_HAS_BUFFER */
		struct sl_rdm_inline_write {
			enum ibv_wr_opcode opcode;
			uint32_t len;
			uint64_t addr, key, data;
			char bytes[SL_RDM_INLINE_MAX];
		} write; /* with FI_RMA */
	};
};

SL_INLINE struct sl_rdm_copy *sl_rdm_copy_of(struct sl_op *op)
{
	return (struct sl_rdm_copy *) (op + 1);
}

/* Returns that of the next operation, after sl_rdm_can_post(). */
SL_INLINE struct sl_rdm_copy *sl_rdm_next_copy(struct sl_rdm_conn *conn)
{
	return sl_rdm_copy_of(sl_queue_spare(&conn->qp.sq.queue));
}

/* A payload of up to this size is copied, so the device fetches one buffer. */
#define SL_RDM_COPY_MAX 1024

/* Returns whether a packet takes a copy of this @payload of @len bytes. */
static inline bool sl_rdm_must_copy(const struct sl_iov *payload, size_t len)
{
	return len <= SL_RDM_COPY_MAX || payload->count >= SL_WIRE_IOV_MAX ||
	       !sl_iov_is_registered(payload);
}

static inline void sl_rdm_packet_init(struct sl_packet *packet,
				      const struct sl_rdm_conn *conn,
				      enum sl_packet_type type)
{
	*packet = (struct sl_packet){
		.control_version = SL_WIRE_CONTROL_VERSION,
		.type = type,
		.conn_index = conn->remote_index,
		.header_version = SL_WIRE_HEADER_VERSION,
	};
}

/* A bounce buffer's data starts at this offset. */
#define SL_BOUNCE_OFFSET 64

/* The next five return NULL without memory. @req may be NULL. */

/* Makes a packet of @type, with room for @payload bytes after its header. */
struct sl_rdm_wr *sl_rdm_packet_new(struct sl_rdm_conn *conn,
				    struct sl_rdm_req *req,
				    enum sl_packet_type type, size_t payload);

/* Makes a packet that carries @payload, or a copy of it. */
struct sl_rdm_wr *sl_rdm_packet_of(struct sl_rdm_conn *conn,
				   struct sl_rdm_req *req,
				   enum sl_packet_type type,
				   const struct sl_iov *payload);

/*
 * Makes a read or a write. Unregistered @buffers must fit a packet's payload.
 */
struct sl_rdm_wr *sl_rdm_rma_new(struct sl_rdm_conn *conn,
				 struct sl_rdm_req *req,
				 enum ibv_wr_opcode opcode,
				 const struct sl_iov *buffers, uint64_t addr,
				 uint64_t key);

/* Makes one from the copy of @op, and takes over its bounce buffer. */
struct sl_rdm_wr *sl_rdm_wr_of_copy(struct sl_rdm_req *req, struct sl_op *op);

/* Makes an empty write; see probe.c. */
struct sl_rdm_wr *sl_rdm_probe_new(struct sl_rdm_conn *conn);

/* Frees work requests that were never submitted. */
void sl_rdm_wrs_free(struct sl_rdm_ep *ep, struct sl_rdm_wr *list);

/* Takes over a list of work requests, and posts as many as it can. */
void sl_rdm_submit(struct sl_rdm_conn *conn, struct sl_rdm_wr *list);

/* Posts what has been waiting, and the credits that are owed. */
void sl_rdm_flush(struct sl_rdm_conn *conn);

/* Has sl_rdm_settle() do that. */
void sl_rdm_flush_later(struct sl_rdm_conn *conn);

/* Ends a work request that was submitted. Its @req says whether it failed. */
void sl_rdm_wr_end(struct sl_rdm_ep *ep, struct sl_rdm_wr *wr);

/* Ends a work request that no QP will carry out. */
void sl_rdm_wr_cancel(struct sl_rdm_ep *ep, struct sl_rdm_wr *wr);

/* Ends a send that has left the device, as op->status says, and frees @op. */
void sl_rdm_send_end(struct sl_rdm_ep *ep, struct sl_op *op);

/* Ends the work requests that were never posted, as the connection closes. */
void sl_rdm_cancel_deferred(struct sl_rdm_conn *conn);

/* Returns whether a new operation would be posted at once. */
bool sl_rdm_can_post(struct sl_rdm_conn *conn, bool takes_credit);

/* This posts the work requests that wait for them, if there are any. */
void sl_rdm_add_credits(struct sl_rdm_conn *conn, uint64_t count);

/*
 * Returns the sl_send flags of a small operation with @op_flags. Only an inject
 * may go unsignalled: one that has arrived is still flushed if the peer closes,
 * and any other operation would then make an error entry.
 */
SL_INLINE uint64_t sl_rdm_signal(const struct sl_rdm_ep *ep, uint32_t op_flags)
{
	if (!(op_flags & SL_OP_NO_ERROR_ENTRY) ||
	    sl_rdm_send_cntr(ep, op_flags) || ep->wr_room < ep->signal_below)
		return FI_COMPLETION;
	return 0;
}

/* Posts a small operation, after sl_rdm_can_post(). */
ssize_t sl_rdm_post_small(struct sl_rdm_conn *conn, struct sl_send *send);

#endif /* SL_RDM_POST_H */
