/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Large messages go by rendezvous. The sender says where its buffers are, and
 * the receiver reads them and then says that it is done. Under
 * FI_OFI_RXM_USE_RNDV_WRITE the receiver answers with its own buffers instead,
 * and the sender writes to them and says that it is done.
 */
#include <string.h>

#include "fid/mr.h"
#include "rdm/packet.h"

/* Without the next packet, the peer would wait for ever. */
static void rndv_give_up(struct sl_rdm_req *req, int ret)
{
	sl_rdm_req_fail(req, -ret, ret, 0);
	sl_rdm_conn_fail(
		req->conn, -ret,
		"a large message could not be moved, for lack of memory "
		"or because its buffer could not be registered");
}

/* Makes a packet that lists the request's buffers, which are registered. */
static struct sl_rdm_wr *rndv_buffers_packet(struct sl_rdm_req *req,
					     enum sl_packet_type type)
{
	struct sl_wire_buffers *list;
	struct sl_rdm_wr *wr =
		sl_rdm_packet_new(req->conn, req, type, sizeof(*list));

	if (!wr)
		return NULL;
	list = memset(wr->packet->payload, 0, sizeof(*list));
	/* rxm needs at least one buffer, even if that is empty. */
	list->count = MAX(req->buffers.count, 1);
	for (size_t i = 0; i < req->buffers.count; i++)
		list->iov[i] = (struct sl_wire_buffer){
			.addr = (uintptr_t) req->buffers.iov[i].iov_base,
			.len = req->buffers.iov[i].iov_len,
			.key = sl_desc_rkey(req->buffers.desc[i]),
		};
	return wr;
}

/* Registers @len bytes, lists them in a packet, and awaits the @answer. */
static int rndv_offer_buffers(struct sl_rdm_req *req, size_t len,
			      uint64_t access, enum sl_packet_type type,
			      enum sl_packet_type answer, struct sl_rdm_wr **wr)
{
	int ret = sl_rdm_req_register(req->conn->ep, req, len, access);

	if (ret)
		return ret;
	*wr = rndv_buffers_packet(req, type);
	if (!*wr)
		return -FI_ENOMEM;
	sl_rdm_req_await(req, answer);
	return 0;
}

int sl_rdm_rndv_request(struct sl_rdm_req *req, struct sl_rdm_wr **wr)
{
	bool by_write = req->conn->ep->domain->config.rndv_by_write;

	return rndv_offer_buffers(
		req, req->len, by_write ? FI_WRITE : FI_REMOTE_READ,
		SL_PACKET_RNDV_REQUEST,
		by_write ? SL_PACKET_WRITE_BUFFERS : SL_PACKET_READ_DONE, wr);
}

/* The receiver has its data, so it need not wait until the peer has this. */
static void rndv_send_done(struct sl_rdm_req *req)
{
	bool receives = req->flags & FI_RECV;
	struct sl_rdm_wr *wr = sl_rdm_packet_new(
		req->conn, req,
		receives ? SL_PACKET_READ_DONE : SL_PACKET_WRITE_DONE, 0);

	if (!wr) {
		rndv_give_up(req, -FI_ENOMEM);
		return;
	}
	wr->is_receipt = receives;
	sl_rdm_submit(req->conn, wr);
}

/*
 * Moves as much as both sides have room for, with one request for each @remote.
 */
static int rndv_transfer(struct sl_rdm_req *req, enum ibv_wr_opcode opcode,
			 const struct sl_wire_buffers *remote)
{
	struct sl_rdm_wr *list = NULL;
	size_t offset = 0;

	for (int i = 0; i < remote->count; i++) {
		struct sl_iov part =
			sl_iov_slice(&req->buffers, offset, remote->iov[i].len);
		struct sl_rdm_wr *wr;

		if (!part.count)
			continue;
		wr = sl_rdm_rma_new(req->conn, req, opcode, &part,
				    remote->iov[i].addr, remote->iov[i].key);
		if (!wr) {
			sl_rdm_wrs_free(req->conn->ep, list);
			return -FI_ENOMEM;
		}
		DL_APPEND(list, wr);
		offset += sl_iov_len(&part);
	}
	req->next_step = rndv_send_done;
	sl_rdm_submit(req->conn, list);
	return 0;
}

void sl_rdm_rndv_receive(struct sl_rdm_req *req,
			 const struct sl_wire_buffers *remote)
{
	struct sl_rdm_ep *ep = req->conn->ep;
	size_t len = MIN(req->size, req->len);
	struct sl_rdm_wr *wr;
	int ret;

	if (ep->domain->config.rndv_by_write) {
		ret = rndv_offer_buffers(req, len, FI_REMOTE_WRITE,
					 SL_PACKET_WRITE_BUFFERS,
					 SL_PACKET_WRITE_DONE, &wr);
		if (!ret)
			sl_rdm_submit(req->conn, wr);
	} else {
		ret = sl_rdm_req_register(ep, req, len, FI_READ);
		if (!ret)
			ret = rndv_transfer(req, IBV_WR_RDMA_READ, remote);
	}
	if (ret)
		rndv_give_up(req, ret);
}

void sl_rdm_rndv_write(struct sl_rdm_req *req,
		       const struct sl_wire_buffers *remote)
{
	int ret = rndv_transfer(req, IBV_WR_RDMA_WRITE, remote);

	if (ret)
		rndv_give_up(req, ret);
}
