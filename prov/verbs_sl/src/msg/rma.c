/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Remote reads and writes. */
#include <rdma/fi_rma.h>

#include "fid/data.h"
#include "msg/ep.h"

static struct sl_ep *rma_ep(struct fid_ep *fid)
{
	return sl_ep_of(&fid->fid);
}

/* @kind is FI_READ or FI_WRITE, with SL_OP_NO_ERROR_ENTRY for an inject. */
static ssize_t rma_post(struct sl_ep *ep, uint32_t kind,
			const struct iovec *iov, void **desc, size_t count,
			uint64_t addr, uint64_t key, uint64_t data,
			void *context, uint64_t flags)
{
	struct sl_send send = {
		.opcode = IBV_WR_RDMA_WRITE,
		.iov = iov,
		.desc = desc,
		.count = count,
		.data = data,
		.addr = addr,
		.key = key,
		.flags = flags,
		.op_flags = FI_RMA | kind,
		.context = context,
	};

	if (kind == FI_READ)
		send.opcode = IBV_WR_RDMA_READ;
	else if (flags & FI_REMOTE_CQ_DATA)
		send.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
	return sl_ep_post(ep, &send, FI_ADDR_UNSPEC);
}

static ssize_t rma_post_msg(struct sl_ep *ep, uint32_t kind,
			    const struct fi_msg_rma *msg, uint64_t flags)
{
	if (msg->rma_iov_count != 1) {
		SL_WARN(FI_LOG_EP_DATA,
			"%zu remote buffers, but the rma_iov_limit is 1\n",
			msg->rma_iov_count);
		return sl_ep_refuse(ep, -FI_EINVAL);
	}
	return rma_post(ep, kind, msg->msg_iov, msg->desc, msg->iov_count,
			msg->rma_iov->addr, msg->rma_iov->key, msg->data,
			msg->context, flags | ep->tx_forced_flags);
}

static ssize_t rma_readv(struct fid_ep *fid, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t src_addr,
			 uint64_t addr, uint64_t key, void *context)
{
	return rma_post(rma_ep(fid), FI_READ, iov, desc, count, addr, key, 0,
			context, rma_ep(fid)->tx_flags);
}

static ssize_t rma_read(struct fid_ep *fid, void *buf, size_t len, void *desc,
			fi_addr_t src_addr, uint64_t addr, uint64_t key,
			void *context)
{
	struct iovec iov = {buf, len};

	return rma_readv(fid, &iov, &desc, 1, src_addr, addr, key, context);
}

static ssize_t rma_readmsg(struct fid_ep *fid, const struct fi_msg_rma *msg,
			   uint64_t flags)
{
	return rma_post_msg(rma_ep(fid), FI_READ, msg, flags);
}

static ssize_t rma_writev(struct fid_ep *fid, const struct iovec *iov,
			  void **desc, size_t count, fi_addr_t dest_addr,
			  uint64_t addr, uint64_t key, void *context)
{
	return rma_post(rma_ep(fid), FI_WRITE, iov, desc, count, addr, key, 0,
			context, rma_ep(fid)->tx_flags);
}

static ssize_t rma_write(struct fid_ep *fid, const void *buf, size_t len,
			 void *desc, fi_addr_t dest_addr, uint64_t addr,
			 uint64_t key, void *context)
{
	struct iovec iov = {(void *) buf, len};

	return rma_writev(fid, &iov, &desc, 1, dest_addr, addr, key, context);
}

static ssize_t rma_writemsg(struct fid_ep *fid, const struct fi_msg_rma *msg,
			    uint64_t flags)
{
	return rma_post_msg(rma_ep(fid), FI_WRITE, msg, flags);
}

static ssize_t rma_writedata(struct fid_ep *fid, const void *buf, size_t len,
			     void *desc, uint64_t data, fi_addr_t dest_addr,
			     uint64_t addr, uint64_t key, void *context)
{
	struct iovec iov = {(void *) buf, len};

	return rma_post(rma_ep(fid), FI_WRITE, &iov, &desc, 1, addr, key, data,
			context, rma_ep(fid)->tx_flags | FI_REMOTE_CQ_DATA);
}

static ssize_t rma_inject(struct fid_ep *fid, const void *buf, size_t len,
			  fi_addr_t dest_addr, uint64_t addr, uint64_t key)
{
	struct iovec iov = {(void *) buf, len};

	return rma_post(rma_ep(fid), FI_WRITE | SL_OP_NO_ERROR_ENTRY, &iov,
			NULL, 1, addr, key, 0, NULL, FI_INJECT);
}

static ssize_t rma_injectdata(struct fid_ep *fid, const void *buf, size_t len,
			      uint64_t data, fi_addr_t dest_addr, uint64_t addr,
			      uint64_t key)
{
	struct iovec iov = {(void *) buf, len};

	return rma_post(rma_ep(fid), FI_WRITE | SL_OP_NO_ERROR_ENTRY, &iov,
			NULL, 1, addr, key, data, NULL,
			FI_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_rma sl_rma_ops = {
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
