/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Carries out a peer's atomic, and takes the reply to one of ours. */
#include <endian.h>

#include "rdm/atomic_op.h"
#include "rdm/packet.h"

static uint64_t atomic_access(const struct sl_packet *packet)
{
	if (packet->op == SL_WIRE_ATOMIC_WRITE)
		return FI_REMOTE_WRITE;
	return packet->atomic.op == FI_ATOMIC_READ
		       ? FI_REMOTE_READ
		       : FI_REMOTE_READ | FI_REMOTE_WRITE;
}

/*
 * Returns whether the regions allow the atomic, and sets its length in bytes.
 */
static bool atomic_is_allowed(struct sl_rdm_domain *domain,
			      const struct sl_packet *packet, size_t size,
			      size_t *len)
{
	const struct sl_wire_atomic *atomic = (const void *) packet->payload;

	*len = 0;
	for (int i = 0; i < packet->atomic.target_count; i++) {
		const struct sl_wire_buffer *target = &atomic->targets[i];

		if (!sl_rdm_region_allows(domain, target->key, target->addr,
					  target->len * size,
					  atomic_access(packet))) {
			SL_WARN(FI_LOG_EP_DATA,
				"a peer's atomic has a key, address or access "
				"right that fits no region\n");
			return false;
		}
		*len += target->len * size;
	}
	return true;
}

static void atomic_carry_out(const struct sl_packet *packet, size_t size,
			     size_t len, char *results)
{
	const struct sl_wire_atomic *atomic = (const void *) packet->payload;
	bool compares = packet->op == SL_WIRE_ATOMIC_COMPARE;
	size_t offset = 0;

	for (int i = 0; i < packet->atomic.target_count; i++) {
		struct sl_atomic_args args = {
			.datatype = packet->atomic.datatype,
			.op = packet->atomic.op,
			.count = atomic->targets[i].len,
			.target = (char *) atomic->targets[i].addr,
			.operand = atomic->data + offset,
			.compare =
				compares ? atomic->data + len + offset : NULL,
			.result = results ? results + offset : NULL,
		};

		sl_atomic_apply(&args);
		offset += args.count * size;
	}
}

void sl_rdm_atomic_arrived(struct sl_rdm_conn *conn,
			   const struct sl_packet *packet)
{
	size_t size = sl_atomic_size(packet->op, packet->atomic.datatype,
				     packet->atomic.op);
	bool fetches = packet->op != SL_WIRE_ATOMIC_WRITE;
	struct sl_wire_atomic_reply *reply;
	struct sl_rdm_ep *ep = conn->ep;
	size_t len, result_len;
	bool allowed = atomic_is_allowed(ep->domain, packet, size, &len);
	struct sl_rdm_wr *wr;

	result_len = allowed && fetches ? len : 0;
	wr = sl_rdm_packet_new(conn, NULL, SL_PACKET_ATOMIC_REPLY,
			       sizeof(*reply) + result_len);
	if (!wr) {
		sl_rdm_conn_fail(conn, FI_ENOMEM,
				 "there is no memory to answer an atomic");
		return;
	}
	wr->packet->msg_id = packet->msg_id;
	wr->packet->op = packet->op;
	wr->packet->size = sizeof(*reply) + result_len;
	wr->packet->atomic.datatype = packet->atomic.datatype;
	wr->packet->atomic.op = packet->atomic.op;
	reply = (void *) wr->packet->payload;
	reply->status = htobe32(allowed ? 0 : -FI_EACCES);
	reply->len = htobe32(result_len);
	if (allowed) {
		atomic_carry_out(packet, size, len,
				 fetches ? reply->data : NULL);
		sl_rdm_cntr_count(ep->cntrs[fetches ? SL_COUNT_REMOTE_READ
						    : SL_COUNT_REMOTE_WRITE],
				  false);
	}
	sl_rdm_submit(conn, wr);
}

const char *sl_rdm_atomic_reply_arrived(struct sl_rdm_req *req,
					const struct sl_packet *packet)
{
	const struct sl_wire_atomic_reply *reply =
		(const void *) packet->payload;
	int32_t status = (int32_t) be32toh(reply->status);

	if (status > 0 || status < -FI_ERRNO_MAX)
		return "an atomic's reply has an unknown status";
	if (status) {
		sl_rdm_req_fail(req, -status, status, 0);
		return NULL;
	}
	if (be32toh(reply->len) != req->len)
		return "an atomic's reply has the wrong length";
	sl_iov_scatter(&req->buffers, 0, reply->data, req->len);
	return NULL;
}
