/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "rdm/request.h"

void sl_rdm_req_start(struct sl_rdm_req *req, struct sl_rdm_conn *conn)
{
	req->pending = 1;
	req->err = 0;
	req->next_step = NULL;
	memset(req->mrs, 0, sizeof(req->mrs));
	req->multi_recv = NULL;
	req->conn = conn;
	req->buf = req->buffers.count ? req->buffers.iov[0].iov_base : NULL;
	req->size = req->data = req->tag = 0;
	req->source = FI_ADDR_NOTAVAIL;
}

struct sl_rdm_req *sl_rdm_req_new(struct sl_rdm_conn *conn, uint32_t flags,
				  void *context, const struct sl_iov *buffers)
{
	struct sl_rdm_req *req = sl_pool_get(&conn->ep->reqs);

	if (!req)
		return NULL;
	req->context = context;
	req->flags = flags;
	req->buffers = *buffers;
	req->len = sl_iov_len(buffers);
	req->msg_id = conn->ep->next_msg_id++;
	sl_rdm_req_start(req, conn);
	return req;
}

void sl_rdm_req_free(struct sl_rdm_ep *ep, struct sl_rdm_req *req)
{
	for (size_t i = 0; i < SL_COUNT(req->mrs); i++) {
		if (req->mrs[i])
			fi_close(&req->mrs[i]->fid);
	}
	sl_pool_put(&ep->reqs, &req->item);
}

int sl_rdm_req_register(struct sl_rdm_ep *ep, struct sl_rdm_req *req,
			size_t len, uint64_t access)
{
	struct sl_iov *buffers = &req->buffers;

	*buffers = sl_iov_slice(buffers, 0, len);
	for (size_t i = 0; i < buffers->count; i++) {
		int ret;

		if (buffers->desc[i])
			continue;
		ret = sl_mr_ops.reg(&ep->domain->domain.fid.fid,
				    buffers->iov[i].iov_base,
				    buffers->iov[i].iov_len, access, 0, 0, 0,
				    &req->mrs[i], NULL);
		if (ret) {
			req->mrs[i] = NULL;
			SL_WARN(FI_LOG_EP_DATA,
				"cannot register a buffer of %zu bytes: %s\n",
				buffers->iov[i].iov_len, fi_strerror(-ret));
			return ret;
		}
		buffers->desc[i] = fi_mr_desc(req->mrs[i]);
	}
	return 0;
}

void sl_rdm_req_fail(struct sl_rdm_req *req, int err, int prov_errno,
		     uint32_t report)
{
	SL_ASSERT(err > 0 && req->pending);
	if (req->err)
		return;
	req->err = err;
	req->prov_errno = prov_errno;
	req->report = report;
}

void sl_rdm_req_cut_off(struct sl_rdm_req *req)
{
	sl_rdm_req_fail(req, FI_ECANCELED, IBV_WC_WR_FLUSH_ERR,
			sl_rdm_conn_report_loss(req->conn, req->flags));
}

void sl_rdm_fail_send(struct sl_rdm_ep *ep, uint32_t flags, void *context,
		      int err, int prov_errno, uint32_t report)
{
	if (ep->tx_cq && !(flags & SL_OP_NO_ERROR_ENTRY))
		sl_rdm_cq_add_entry(
			ep->tx_cq,
			&(struct sl_rdm_entry){
				.base = {.op_context = context,
					 .flags = flags & ~SL_OP_PRIVATE},
				.err = err,
				.prov_errno = prov_errno,
				.report = report,
			});
	sl_rdm_cntr_count(sl_rdm_send_cntr(ep, flags), true);
}

static struct sl_rdm_entry receive_entry(const struct sl_rdm_req *req)
{
	struct sl_rdm_entry entry = {
		.base = {.op_context = req->context,
			 .flags = req->flags & ~SL_OP_PRIVATE,
			 .buf = req->buf,
			 .data = req->data,
			 .tag = req->tag},
		.source = req->source,
	};

	if (req->err) {
		entry.err = req->err;
		entry.prov_errno = req->prov_errno;
		entry.report = req->report;
		return entry;
	}
	entry.base.len = MIN(req->size, req->len);
	entry.olen = req->size - entry.base.len;
	if (entry.olen) {
		entry.err = FI_ETRUNC;
		entry.prov_errno = -FI_ETRUNC;
	}
	return entry;
}

/* Makes a receive's entry, if it is to have one, and returns whether it did. */
static bool receive_add_entry(struct sl_rdm_ep *ep,
			      const struct sl_rdm_req *req)
{
	struct sl_rdm_entry entry = receive_entry(req);
	uint32_t no_entry =
		entry.err ? SL_OP_NO_ERROR_ENTRY : SL_OP_NO_COMPLETION;

	if (!ep->rx_cq || (req->flags & no_entry))
		return false;
	sl_rdm_cq_add_entry(ep->rx_cq, &entry);
	return true;
}

/*
 * FI_MULTI_RECV releases the buffer, so it goes on the entry of whichever
 * message ends last. A buffer that was cancelled gets an entry of its own, as
 * does one whose last message makes none.
 */
static void receive_finish(struct sl_rdm_ep *ep, struct sl_rdm_req *req)
{
	struct sl_rdm_req *multi = req->multi_recv;
	bool is_last = multi && !--multi->pending;
	bool has_entry;

	if (is_last && !multi->err)
		req->flags |= FI_MULTI_RECV;
	has_entry = receive_add_entry(ep, req);
	/* A discarded message is not counted, and neither is a cancellation. */
	if (!(req->flags & SL_OP_NO_ERROR_ENTRY) &&
	    (!req->err || req->prov_errno != -FI_ECANCELED))
		sl_rdm_cntr_count(ep->cntrs[SL_COUNT_RECV],
				  req->err || req->size > req->len);
	if (!is_last)
		return;
	if (!multi->err)
		multi->flags = FI_MULTI_RECV;
	if (multi->err || !has_entry)
		receive_add_entry(ep, multi);
	sl_rdm_req_free(ep, multi);
}

void sl_rdm_req_put(struct sl_rdm_ep *ep, struct sl_rdm_req *req)
{
	SL_ASSERT(req->pending);
	while (req->pending == 1 && req->next_step && !req->err) {
		void (*step)(struct sl_rdm_req * req) = req->next_step;

		req->next_step = NULL;
		step(req);
	}
	if (--req->pending)
		return;
	if (req->flags & FI_RECV)
		receive_finish(ep, req);
	else if (req->err)
		sl_rdm_fail_send(ep, req->flags, req->context, req->err,
				 req->prov_errno, req->report);
	else
		sl_rdm_complete_send(ep, req->flags, req->context);
	sl_rdm_req_free(ep, req);
}

static struct sl_rdm_req **ep_awaiting_list(struct sl_rdm_ep *ep,
					    uint64_t msg_id)
{
	return &ep->awaiting[sl_hash(msg_id, SL_RDM_AWAITING_BITS)];
}

void sl_rdm_req_await(struct sl_rdm_req *req, enum sl_packet_type type)
{
	struct sl_rdm_req **list = ep_awaiting_list(req->conn->ep, req->msg_id);

	DL_APPEND2(*list, req, prev_by_id, next_by_id);
	DL_APPEND(req->conn->awaiting, req);
	req->awaits = type;
	req->pending++;
}

/* Each end numbers its own messages, but the packet's type says whose it is. */
struct sl_rdm_req *sl_rdm_req_find(struct sl_rdm_conn *conn,
				   const struct sl_packet *packet)
{
	struct sl_rdm_req *req = *ep_awaiting_list(conn->ep, packet->msg_id);

	while (req && (req->msg_id != packet->msg_id || req->conn != conn ||
		       req->awaits != packet->type))
		req = req->next_by_id;
	return req;
}

void sl_rdm_req_stop_waiting(struct sl_rdm_req *req)
{
	struct sl_rdm_req **list = ep_awaiting_list(req->conn->ep, req->msg_id);

	DL_DELETE2(*list, req, prev_by_id, next_by_id);
	DL_DELETE(req->conn->awaiting, req);
}

void sl_rdm_reqs_cut_off(struct sl_rdm_conn *conn)
{
	while (conn->awaiting) {
		struct sl_rdm_req *req = conn->awaiting;

		sl_rdm_req_stop_waiting(req);
		sl_rdm_req_cut_off(req);
		sl_rdm_req_put(conn->ep, req);
	}
}
