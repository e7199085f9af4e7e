/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Pairs the messages that arrive with the receives that the program posts. */
#ifndef SL_RDM_DELIVER_H
#define SL_RDM_DELIVER_H

#include <string.h>

#include "rdm/request.h"

/* A message that has arrived, at least in part, before its receive. */
struct sl_rdm_msg {
	struct sl_match_msg match;
	struct sl_rdm_peer *peer;
	/* This is set while the rest of the message has yet to come. */
	struct sl_rdm_conn *conn;
	struct sl_rdm_msg *prev_of_conn, *next_of_conn;
	uint64_t size, received, data, msg_id;
	uint32_t flags; /* FI_MSG or FI_TAGGED, and FI_REMOTE_CQ_DATA */
	uint32_t report;
	uint8_t type; /* of its first packet */
	bool lost;    /* its connection ended before it was whole */
	/* This is its data, or for rendezvous the sender's buffers. */
	_Alignas(8) char payload[];
};

static inline struct sl_match *sl_rdm_match(struct sl_rdm_ep *ep,
					    uint32_t flags)
{
	return flags & FI_TAGGED ? &ep->tagged : &ep->untagged;
}

/* Takes the first packet of a message, which has been checked. */
void sl_rdm_message_arrived(struct sl_rdm_conn *conn,
			    const struct sl_packet *packet);

/* Takes any segment. Returns NULL, or what is wrong with it. */
const char *sl_rdm_segment_arrived(struct sl_rdm_conn *conn,
				   const struct sl_packet *packet);

/* Gives a new receive the messages that wait for it, or else posts it. */
int sl_rdm_post_receive(struct sl_rdm_ep *ep, struct sl_rdm_req *req);

/* Takes @msg out of the matching, for sl_rdm_receive_claimed(). */
void sl_rdm_claim(struct sl_rdm_ep *ep, struct sl_rdm_msg *msg);
void sl_rdm_receive_claimed(struct sl_rdm_ep *ep, struct sl_rdm_req *req,
			    struct sl_rdm_msg *msg);

/* Ends a posted receive with FI_ECANCELED. */
void sl_rdm_cancel_receive(struct sl_rdm_ep *ep, struct sl_rdm_req *req);

/* Marks the messages as lost that still need @conn. */
void sl_rdm_messages_cut_off(struct sl_rdm_conn *conn);

/* Frees the messages that wait, as the endpoint closes. */
void sl_rdm_messages_free(struct sl_rdm_ep *ep);

/*
 * Delivers an eager packet to a plain receive that has been posted. The caller
 * wakes the CQ's readers, and counts it. Returns false, changing nothing, if it
 * needs sl_rdm_message_arrived().
 */
SL_INLINE bool sl_rdm_try_deliver(struct sl_rdm_ep *ep,
				  const struct sl_rdm_conn *conn,
				  const struct sl_packet *packet)
{
	bool tagged = packet->op == SL_WIRE_TAGGED;
	uint64_t tag = tagged ? packet->tag : 0;
	struct sl_match *match = tagged ? &ep->tagged : &ep->untagged;
	struct sl_match_recv *found =
		sl_match_find_recv(match, conn->source, tag);
	struct sl_rdm_cq *cq = ep->rx_cq;
	size_t size = packet->size;
	struct sl_rdm_req *req;
	void *buf;

	if (sl_unlikely(!found))
		return false;
	req = container_of(found, struct sl_rdm_req, match);
	if (sl_unlikely(req->buffers.count != 1 || size > req->len ||
			(req->flags & (FI_MULTI_RECV | SL_OP_NO_COMPLETION)) ||
			!sl_rdm_cq_has_room(cq)))
		return false;

	buf = req->buffers.iov[0].iov_base;
	sl_match_remove_recv(match, found);
	sl_rdm_entry_set(cq->tail++,
			 (struct fi_cq_tagged_entry){
				 .op_context = req->context,
				 .flags = req->flags |
					  (packet->flags & FI_REMOTE_CQ_DATA),
				 .len = size,
				 .buf = buf,
				 .data = packet->data,
				 .tag = tag},
			 conn->peer->user_id);
	sl_pool_put(&ep->reqs, &req->item);
	if (sl_likely(size))
		memcpy(buf, packet->payload, size);
	return true;
}

#endif /* SL_RDM_DELIVER_H */
