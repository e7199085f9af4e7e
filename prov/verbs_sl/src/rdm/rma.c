/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Remote reads and writes on an RDM endpoint. */
#include <string.h>

#include <rdma/fi_rma.h>

#include "rdm/post.h"

/* A write of no more than this is copied, which costs less than registering. */
#define COPY_MAX 1024

static enum ibv_wr_opcode rma_opcode(uint32_t op_flags, uint64_t flags)
{
	if (op_flags & FI_READ)
		return IBV_WR_RDMA_READ;
	return flags & FI_REMOTE_CQ_DATA ? IBV_WR_RDMA_WRITE_WITH_IMM
					 : IBV_WR_RDMA_WRITE;
}

/* The caller is done with the buffers of a small write once it is posted. */
static ssize_t rma_write_inline(struct sl_rdm_conn *conn,
				const struct fi_msg_rma *msg,
				const struct sl_iov *buffers, uint64_t flags,
				uint32_t op_flags)
{
	struct sl_rdm_inline_write *copy = &sl_rdm_next_copy(conn)->write;
	char *end = sl_iov_gather(buffers, copy->bytes);
	struct iovec iov = {copy->bytes, end - copy->bytes};
	struct sl_send send = {
		.opcode = rma_opcode(op_flags, flags),
		.iov = &iov,
		.count = !!iov.iov_len,
		.data = msg->data,
		.addr = msg->rma_iov->addr,
		.key = msg->rma_iov->key,
		.flags = flags & FI_FENCE,
		.op_flags = op_flags,
		.context = msg->context,
	};

	copy->opcode = send.opcode;
	copy->len = iov.iov_len;
	copy->addr = send.addr;
	copy->key = send.key;
	copy->data = send.data;
	return sl_rdm_post_small(conn, &send);
}

/* Buffers that end up without descriptors are copied by sl_rdm_rma_new(). */
static int rma_prepare_buffers(struct sl_rdm_req *req, uint64_t flags)
{
	struct sl_rdm_ep *ep = req->conn->ep;

	if (req->flags & FI_READ)
		return sl_rdm_req_register(ep, req, req->len, FI_READ);
	if (flags & FI_INJECT)
		memset(req->buffers.desc, 0, sizeof(req->buffers.desc));
	else if (req->len > MIN(COPY_MAX, ep->domain->config.eager_size))
		return sl_rdm_req_register(ep, req, req->len, FI_WRITE);
	return 0;
}

static ssize_t rma_post_locked(struct sl_rdm_ep *ep,
			       const struct fi_msg_rma *msg, uint64_t flags,
			       uint32_t op_flags)
{
	enum ibv_wr_opcode opcode = rma_opcode(op_flags, flags);
	bool injects = (flags & FI_INJECT) && (op_flags & FI_WRITE);
	struct sl_rdm_wr *wr = NULL;
	struct sl_rdm_conn *conn;
	struct sl_rdm_req *req;
	struct sl_iov buffers;
	int ret = sl_iov_init(
		&buffers, msg->msg_iov, ep->domain->mr_local ? msg->desc : NULL,
		msg->iov_count, injects ? ep->inject_size : ep->max_size);

	if (!ret)
		ret = sl_rdm_get_conn(ep, msg->addr,
				      opcode == IBV_WR_RDMA_WRITE_WITH_IMM,
				      &conn);
	if (ret)
		return ret;
	if ((op_flags & FI_WRITE) &&
	    sl_iov_len(&buffers) <= conn->qp.sq.inject_size)
		return rma_write_inline(conn, msg, &buffers, flags, op_flags);

	req = sl_rdm_req_new(conn, op_flags, msg->context, &buffers);
	if (!req)
		return -FI_ENOMEM;
	ret = rma_prepare_buffers(req, flags);
	if (!ret)
		wr = sl_rdm_rma_new(conn, req, opcode, &req->buffers,
				    msg->rma_iov->addr, msg->rma_iov->key);
	if (!wr) {
		sl_rdm_req_free(ep, req);
		return ret ? ret : -FI_ENOMEM;
	}
	wr->send.data = msg->data;
	wr->send.flags |= flags & FI_FENCE;
	sl_rdm_submit(conn, wr);
	sl_rdm_req_put(ep, req);
	return 0;
}

/*
 * @kind is FI_READ or FI_WRITE, with SL_OP_NO_ERROR_ENTRY for an inject call.
 */
static ssize_t rma_post(struct fid_ep *fid, const struct fi_msg_rma *msg,
			uint64_t flags, uint32_t kind)
{
	struct sl_rdm_ep *ep = sl_rdm_ep_of(fid);
	ssize_t ret;

	if (msg->rma_iov_count != 1) {
		SL_WARN(FI_LOG_EP_DATA,
			"%zu remote buffers, but the rma_iov_limit is 1\n",
			msg->rma_iov_count);
		return -FI_EINVAL;
	}
	sl_progress_lock(ep->progress);
	ret = rma_post_locked(ep, msg, flags,
			      sl_rdm_op_flags(FI_RMA | kind, flags));
	sl_progress_unlock(ep->progress);
	return ret;
}

static ssize_t rma_post_vector(struct fid_ep *fid, const struct iovec *iov,
			       void **desc, size_t count, fi_addr_t peer,
			       uint64_t addr, uint64_t key, uint64_t data,
			       void *context, uint64_t flags, uint32_t kind)
{
	struct fi_rma_iov remote = {.addr = addr, .key = key};
	struct fi_msg_rma msg = {iov,	  desc, count,	 peer,
				 &remote, 1,	context, data};

	return rma_post(fid, &msg, flags, kind);
}

static ssize_t rma_readv(struct fid_ep *fid, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t src,
			 uint64_t addr, uint64_t key, void *context)
{
	return rma_post_vector(fid, iov, desc, count, src, addr, key, 0,
			       context, sl_rdm_ep_of(fid)->tx_flags, FI_READ);
}

static ssize_t rma_read(struct fid_ep *fid, void *buf, size_t len, void *desc,
			fi_addr_t src, uint64_t addr, uint64_t key,
			void *context)
{
	return rma_readv(fid, &(struct iovec){buf, len}, &desc, 1, src, addr,
			 key, context);
}

static ssize_t rma_readmsg(struct fid_ep *fid, const struct fi_msg_rma *msg,
			   uint64_t flags)
{
	return rma_post(fid, msg, flags | sl_rdm_ep_of(fid)->tx_forced_flags,
			FI_READ);
}

static ssize_t rma_writev(struct fid_ep *fid, const struct iovec *iov,
			  void **desc, size_t count, fi_addr_t dest,
			  uint64_t addr, uint64_t key, void *context)
{
	return rma_post_vector(fid, iov, desc, count, dest, addr, key, 0,
			       context, sl_rdm_ep_of(fid)->tx_flags, FI_WRITE);
}

static ssize_t rma_write(struct fid_ep *fid, const void *buf, size_t len,
			 void *desc, fi_addr_t dest, uint64_t addr,
			 uint64_t key, void *context)
{
	return rma_writev(fid, &(struct iovec){(void *) buf, len}, &desc, 1,
			  dest, addr, key, context);
}

static ssize_t rma_writemsg(struct fid_ep *fid, const struct fi_msg_rma *msg,
			    uint64_t flags)
{
	return rma_post(fid, msg, flags | sl_rdm_ep_of(fid)->tx_forced_flags,
			FI_WRITE);
}

static ssize_t rma_writedata(struct fid_ep *fid, const void *buf, size_t len,
			     void *desc, uint64_t data, fi_addr_t dest,
			     uint64_t addr, uint64_t key, void *context)
{
	return rma_post_vector(fid, &(struct iovec){(void *) buf, len}, &desc,
			       1, dest, addr, key, data, context,
			       sl_rdm_ep_of(fid)->tx_flags | FI_REMOTE_CQ_DATA,
			       FI_WRITE);
}

static ssize_t rma_inject(struct fid_ep *fid, const void *buf, size_t len,
			  fi_addr_t dest, uint64_t addr, uint64_t key)
{
	return rma_post_vector(fid, &(struct iovec){(void *) buf, len}, NULL, 1,
			       dest, addr, key, 0, NULL, FI_INJECT,
			       FI_WRITE | SL_OP_NO_ERROR_ENTRY);
}

static ssize_t rma_injectdata(struct fid_ep *fid, const void *buf, size_t len,
			      uint64_t data, fi_addr_t dest, uint64_t addr,
			      uint64_t key)
{
	return rma_post_vector(fid, &(struct iovec){(void *) buf, len}, NULL, 1,
			       dest, addr, key, data, NULL,
			       FI_INJECT | FI_REMOTE_CQ_DATA,
			       FI_WRITE | SL_OP_NO_ERROR_ENTRY);
}

struct fi_ops_rma sl_rdm_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = rma_read,
	.readv = rma_readv,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writev = rma_writev,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};
