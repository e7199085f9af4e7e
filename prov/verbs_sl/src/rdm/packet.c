/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "rdm/packet.h"
#include "rdm/deliver.h"

/* Takes a packet for which a request waits. */
static const char *packet_resume_request(struct sl_rdm_conn *conn,
					 const struct sl_packet *packet)
{
	struct sl_rdm_req *req = sl_rdm_req_find(conn, packet);
	const char *fault = NULL;

	if (!req)
		return "a packet answers no open operation; check that "
		       "FI_OFI_RXM_USE_RNDV_WRITE is the same at both ends";
	if (packet->type == SL_PACKET_ATOMIC_REPLY)
		fault = sl_rdm_atomic_reply_arrived(req, packet);
	if (fault)
		return fault;
	sl_rdm_req_stop_waiting(req);
	if (packet->type == SL_PACKET_WRITE_BUFFERS)
		sl_rdm_rndv_write(req, (const void *) packet->payload);
	sl_rdm_req_put(conn->ep, req);
	return NULL;
}

static const char *packet_dispatch(struct sl_rdm_conn *conn,
				   const struct sl_packet *packet)
{
	switch (packet->type) {
	case SL_PACKET_EAGER:
	case SL_PACKET_RNDV_REQUEST:
		sl_rdm_message_arrived(conn, packet);
		return NULL;
	case SL_PACKET_SEGMENT:
		return sl_rdm_segment_arrived(conn, packet);
	case SL_PACKET_ATOMIC:
		sl_rdm_atomic_arrived(conn, packet);
		return NULL;
	case SL_PACKET_CREDIT:
		sl_rdm_add_credits(conn, packet->credits);
		return NULL;
	case SL_PACKET_PAUSE:
		return sl_rdm_pause_arrived(conn);
	default:
		return packet_resume_request(conn, packet);
	}
}

void sl_rdm_packet_arrived(struct sl_rdm_conn *conn,
			   const struct sl_packet *packet, size_t len)
{
	const char *fault =
		sl_packet_check(packet, len, conn->ep->max_size,
				conn->ep->domain->config.eager_size);

	if (!fault)
		fault = packet_dispatch(conn, packet);
	if (fault)
		sl_rdm_conn_fail(conn, FI_EREMOTEIO, fault);
}

void sl_rdm_write_data_arrived(struct sl_rdm_conn *conn, uint32_t data,
			       size_t len)
{
	struct sl_rdm_ep *ep = conn->ep;

	if (ep->rx_cq)
		sl_rdm_cq_add_success(
			ep->rx_cq,
			(struct fi_cq_tagged_entry){.flags = FI_RMA |
							     FI_REMOTE_WRITE |
							     FI_REMOTE_CQ_DATA,
						    .len = len,
						    .data = data},
			conn->peer->user_id);
	sl_rdm_cntr_count(ep->cntrs[SL_COUNT_REMOTE_WRITE], false);
}
