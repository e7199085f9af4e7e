/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An operation of the program's that takes more than one step. */
#ifndef SL_RDM_REQUEST_H
#define SL_RDM_REQUEST_H

#include "rdm/conn.h"
#include "rdm/iov.h"

struct sl_rdm_req {
	struct sl_pool_item item;
	struct sl_match_recv match; /* while it is a posted receive */
	void *context;
	/* Those of its entry, and SL_OP_NO_COMPLETION and _NO_ERROR_ENTRY. */
	uint32_t flags;
	size_t len; /* of @buffers, as they were given */
	/* Without FI_MR_LOCAL, a posted receive's descriptors mean nothing. */
	struct sl_iov buffers;

	/*
	 * sl_rdm_req_start() sets the rest. A posted receive has not started.
	 */
	unsigned int pending; /* work requests, awaited packets and callers */
	int err, prov_errno;
	uint32_t report;
	/* This runs once nothing is pending, unless the request has failed. */
	void (*next_step)(struct sl_rdm_req *req);
	struct fid_mr *mrs[SL_WIRE_IOV_MAX]; /* those made for it */
	struct sl_rdm_req *multi_recv; /* the receive whose buffer it uses */

	struct sl_rdm_conn *conn;
	uint64_t msg_id;
	enum sl_packet_type awaits;
	struct sl_rdm_req *prev, *next, *prev_by_id, *next_by_id;

	/* These describe the message that a receive has matched. */
	void *buf;
	uint64_t size, received, data, tag;
	fi_addr_t source;
};

/* Returns the flags of an operation with these libfabric @flags. */
SL_INLINE uint32_t sl_rdm_op_flags(uint32_t entry_flags, uint64_t flags)
{
	return entry_flags | (flags & FI_COMPLETION ? 0 : SL_OP_NO_COMPLETION);
}

/* Gives @req one pending count, which is the caller's. */
void sl_rdm_req_start(struct sl_rdm_req *req, struct sl_rdm_conn *conn);

/* Returns a started request on @conn, or NULL. */
struct sl_rdm_req *sl_rdm_req_new(struct sl_rdm_conn *conn, uint32_t flags,
				  void *context, const struct sl_iov *buffers);

/* Drops a request that the call refuses after all, without an entry. */
void sl_rdm_req_free(struct sl_rdm_ep *ep, struct sl_rdm_req *req);

/* Takes one pending count off. The last ends the request. */
void sl_rdm_req_put(struct sl_rdm_ep *ep, struct sl_rdm_req *req);

/* Has it end with an error. The first one counts. */
void sl_rdm_req_fail(struct sl_rdm_req *req, int err, int prov_errno,
		     uint32_t report);

/* Fails it, as its connection has ended. */
void sl_rdm_req_cut_off(struct sl_rdm_req *req);

/* Has it wait for a packet of @type about req->msg_id. That is pending. */
void sl_rdm_req_await(struct sl_rdm_req *req, enum sl_packet_type type);

/* Returns the request that waits for @packet, or NULL. */
struct sl_rdm_req *sl_rdm_req_find(struct sl_rdm_conn *conn,
				   const struct sl_packet *packet);

/* Ends the wait. The caller then has its pending count. */
void sl_rdm_req_stop_waiting(struct sl_rdm_req *req);

/* Cuts off every request that waits on @conn. */
void sl_rdm_reqs_cut_off(struct sl_rdm_conn *conn);

/* Cuts its buffers to @len bytes, and registers those without a descriptor. */
int sl_rdm_req_register(struct sl_rdm_ep *ep, struct sl_rdm_req *req,
			size_t len, uint64_t access);

/* Makes the entry and the count of a send, RMA or atomic that has failed. */
void sl_rdm_fail_send(struct sl_rdm_ep *ep, uint32_t flags, void *context,
		      int err, int prov_errno, uint32_t report);

SL_INLINE struct sl_rdm_cntr *sl_rdm_send_cntr(const struct sl_rdm_ep *ep,
					       uint32_t flags)
{
	if (sl_likely(flags & FI_SEND))
		return ep->cntrs[SL_COUNT_SEND];
	return ep->cntrs[flags & FI_READ ? SL_COUNT_READ : SL_COUNT_WRITE];
}

/* Does the same for one that has succeeded. */
SL_INLINE void sl_rdm_complete_send(struct sl_rdm_ep *ep, uint32_t flags,
				    void *context)
{
	if (!(flags & SL_OP_NO_COMPLETION) && sl_likely(ep->tx_cq))
		sl_rdm_cq_add_success(ep->tx_cq,
				      (struct fi_cq_tagged_entry){
					      .op_context = context,
					      .flags = flags & ~SL_OP_PRIVATE},
				      FI_ADDR_NOTAVAIL);
	sl_rdm_cntr_count(sl_rdm_send_cntr(ep, flags), false);
}

#endif /* SL_RDM_REQUEST_H */
