/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The atomics that an adapter has: write, read, fetch-and-add, and swap. */
#include <string.h>

#include <rdma/fi_atomic.h>

#include "fid/data.h"
#include "msg/ep.h"

/* One call, reduced to single elements. */
struct atomic {
	uint64_t kind; /* 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC */
	enum fi_datatype datatype;
	enum fi_op op;
	size_t count;
	const void *operand, *compare;
	void *result;
	void *desc; /* of the result if there is one, else of the operand */
	uint64_t addr, key, data, flags;
	uint32_t inject; /* SL_OP_NO_ERROR_ENTRY, or 0 */
	void *context;
};

/* Returns the datatype's size, or an error if the operation cannot take it. */
static int atomic_size(uint64_t kind, enum fi_datatype datatype, enum fi_op op)
{
	bool integer = datatype == FI_INT64 || datatype == FI_UINT64;
	bool whole = integer || datatype == FI_DOUBLE;

	if ((!kind && op == FI_ATOMIC_WRITE) ||
	    (kind == FI_FETCH_ATOMIC && op == FI_ATOMIC_READ)) {
		if (datatype == FI_FLOAT)
			return sizeof(float);
		return whole ? (int) sizeof(uint64_t) : -FI_EINVAL;
	}
	if (kind == FI_FETCH_ATOMIC && op == FI_SUM)
		return integer ? (int) sizeof(uint64_t) : -FI_EINVAL;
	if (kind == FI_COMPARE_ATOMIC && op == FI_CSWAP)
		return whole ? (int) sizeof(uint64_t) : -FI_EINVAL;
	return -FI_ENOSYS;
}

int sl_query_atomic(struct fid_domain *domain, enum fi_datatype datatype,
		    enum fi_op op, struct fi_atomic_attr *attr, uint64_t flags)
{
	int size;

	if (flags & FI_TAGGED)
		return -FI_ENOSYS;
	if (flags && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
		return -FI_EBADFLAGS;
	size = atomic_size(flags, datatype, op);
	if (size < 0)
		return size;
	attr->size = size;
	attr->count = 1;
	return 0;
}

static uint64_t atomic_value(const void *operand)
{
	uint64_t value;

	memcpy(&value, operand, sizeof(value));
	return value;
}

static ssize_t atomic_post(struct fid_ep *fid, const struct atomic *call)
{
	int size = atomic_size(call->kind, call->datatype, call->op);
	struct iovec iov = {call->kind ? call->result : (void *) call->operand,
			    size};
	struct sl_send send = {
		.iov = &iov,
		.desc = &call->desc,
		.count = 1,
		.data = call->data,
		.addr = call->addr,
		.key = call->key,
		/* As in verbs, each waits for earlier reads and atomics. */
		.flags = call->flags | FI_FENCE,
		.op_flags = FI_ATOMIC | (call->kind ? FI_READ : FI_WRITE) |
			    call->inject,
		.context = call->context,
	};

	if (call->count != 1)
		return sl_ep_refuse(sl_ep_of(&fid->fid), -FI_E2BIG);
	if (size < 0)
		return sl_ep_refuse(sl_ep_of(&fid->fid), size);

	if (call->op == FI_CSWAP) {
		send.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
		send.compare_add = atomic_value(call->compare);
		send.swap = atomic_value(call->operand);
	} else if (call->op == FI_SUM) {
		send.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
		send.compare_add = atomic_value(call->operand);
	} else if (call->op == FI_ATOMIC_READ) {
		send.opcode = IBV_WR_RDMA_READ;
	} else {
		send.opcode = call->flags & FI_REMOTE_CQ_DATA
				      ? IBV_WR_RDMA_WRITE_WITH_IMM
				      : IBV_WR_RDMA_WRITE;
	}
	return sl_ep_post(sl_ep_of(&fid->fid), &send, FI_ADDR_UNSPEC);
}

static bool ioc_is_single(const struct fi_ioc *ioc, size_t count)
{
	return count == 1 && ioc && ioc->count == 1;
}

/* @compare and @result are NULL in the calls that have none. */
static ssize_t atomic_post_msg(struct fid_ep *fid, uint64_t kind,
			       const struct fi_msg_atomic *msg,
			       const struct fi_ioc *compare,
			       size_t compare_count,
			       const struct fi_ioc *result, void **result_desc,
			       size_t result_count, uint64_t flags)
{
	bool has_operand = msg->op != FI_ATOMIC_READ;
	void **desc = kind ? result_desc : msg->desc;

	if (msg->rma_iov_count != 1 ||
	    (has_operand && !ioc_is_single(msg->msg_iov, msg->iov_count)) ||
	    (kind && !ioc_is_single(result, result_count)) ||
	    (kind == FI_COMPARE_ATOMIC &&
	     !ioc_is_single(compare, compare_count)))
		return sl_ep_refuse(sl_ep_of(&fid->fid), -FI_E2BIG);

	return atomic_post(
		fid,
		&(struct atomic){
			.kind = kind,
			.datatype = msg->datatype,
			.op = msg->op,
			.count = 1,
			.operand = has_operand ? msg->msg_iov->addr : NULL,
			.compare = compare ? compare->addr : NULL,
			.result = result ? result->addr : NULL,
			.desc = desc ? *desc : NULL,
			.addr = msg->rma_iov->addr,
			.key = msg->rma_iov->key,
			.data = msg->data,
			.flags = flags | sl_ep_of(&fid->fid)->tx_forced_flags,
			.context = msg->context,
		});
}

static ssize_t
atomic_post_vector(struct fid_ep *fid, uint64_t kind, const struct fi_ioc *iov,
		   void **desc, size_t count, const struct fi_ioc *compare,
		   size_t compare_count, const struct fi_ioc *result,
		   void **result_desc, size_t result_count, uint64_t addr,
		   uint64_t key, enum fi_datatype datatype, enum fi_op op,
		   void *context)
{
	struct fi_rma_ioc target = {addr, 1, key};
	struct fi_msg_atomic msg = {
		.msg_iov = iov,
		.desc = desc,
		.iov_count = count,
		.rma_iov = &target,
		.rma_iov_count = 1,
		.datatype = datatype,
		.op = op,
		.context = context,
	};

	return atomic_post_msg(fid, kind, &msg, compare, compare_count, result,
			       result_desc, result_count,
			       sl_ep_of(&fid->fid)->tx_flags);
}

static ssize_t atomic_writev(struct fid_ep *fid, const struct fi_ioc *iov,
			     void **desc, size_t count, fi_addr_t dest_addr,
			     uint64_t addr, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op,
			     void *context)
{
	return atomic_post_vector(fid, 0, iov, desc, count, NULL, 0, NULL, NULL,
				  0, addr, key, datatype, op, context);
}

static ssize_t atomic_write(struct fid_ep *fid, const void *buf, size_t count,
			    void *desc, fi_addr_t dest_addr, uint64_t addr,
			    uint64_t key, enum fi_datatype datatype,
			    enum fi_op op, void *context)
{
	struct fi_ioc iov = {(void *) buf, count};

	return atomic_writev(fid, &iov, &desc, 1, dest_addr, addr, key,
			     datatype, op, context);
}

static ssize_t atomic_writemsg(struct fid_ep *fid,
			       const struct fi_msg_atomic *msg, uint64_t flags)
{
	return atomic_post_msg(fid, 0, msg, NULL, 0, NULL, NULL, 0, flags);
}

static ssize_t atomic_inject(struct fid_ep *fid, const void *buf, size_t count,
			     fi_addr_t dest_addr, uint64_t addr, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op)
{
	return atomic_post(fid, &(struct atomic){
					.datatype = datatype,
					.op = op,
					.count = count,
					.operand = buf,
					.addr = addr,
					.key = key,
					.flags = FI_INJECT,
					.inject = SL_OP_NO_ERROR_ENTRY,
				});
}

static ssize_t atomic_fetchv(struct fid_ep *fid, const struct fi_ioc *iov,
			     void **desc, size_t count, struct fi_ioc *result,
			     void **result_desc, size_t result_count,
			     fi_addr_t dest_addr, uint64_t addr, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op,
			     void *context)
{
	return atomic_post_vector(fid, FI_FETCH_ATOMIC, iov, desc, count, NULL,
				  0, result, result_desc, result_count, addr,
				  key, datatype, op, context);
}

static ssize_t atomic_fetch(struct fid_ep *fid, const void *buf, size_t count,
			    void *desc, void *result, void *result_desc,
			    fi_addr_t dest_addr, uint64_t addr, uint64_t key,
			    enum fi_datatype datatype, enum fi_op op,
			    void *context)
{
	struct fi_ioc iov = {(void *) buf, count}, result_iov = {result, count};

	return atomic_fetchv(fid, &iov, &desc, 1, &result_iov, &result_desc, 1,
			     dest_addr, addr, key, datatype, op, context);
}

static ssize_t atomic_fetchmsg(struct fid_ep *fid,
			       const struct fi_msg_atomic *msg,
			       struct fi_ioc *result, void **result_desc,
			       size_t result_count, uint64_t flags)
{
	return atomic_post_msg(fid, FI_FETCH_ATOMIC, msg, NULL, 0, result,
			       result_desc, result_count, flags);
}

static ssize_t atomic_swapv(struct fid_ep *fid, const struct fi_ioc *iov,
			    void **desc, size_t count,
			    const struct fi_ioc *compare, void **compare_desc,
			    size_t compare_count, struct fi_ioc *result,
			    void **result_desc, size_t result_count,
			    fi_addr_t dest_addr, uint64_t addr, uint64_t key,
			    enum fi_datatype datatype, enum fi_op op,
			    void *context)
{
	return atomic_post_vector(fid, FI_COMPARE_ATOMIC, iov, desc, count,
				  compare, compare_count, result, result_desc,
				  result_count, addr, key, datatype, op,
				  context);
}

static ssize_t atomic_swap(struct fid_ep *fid, const void *buf, size_t count,
			   void *desc, const void *compare, void *compare_desc,
			   void *result, void *result_desc, fi_addr_t dest_addr,
			   uint64_t addr, uint64_t key,
			   enum fi_datatype datatype, enum fi_op op,
			   void *context)
{
	struct fi_ioc iov = {(void *) buf, count}, result_iov = {result, count};
	struct fi_ioc compare_iov = {(void *) compare, count};

	return atomic_swapv(fid, &iov, &desc, 1, &compare_iov, &compare_desc, 1,
			    &result_iov, &result_desc, 1, dest_addr, addr, key,
			    datatype, op, context);
}

static ssize_t atomic_swapmsg(struct fid_ep *fid,
			      const struct fi_msg_atomic *msg,
			      const struct fi_ioc *compare, void **compare_desc,
			      size_t compare_count, struct fi_ioc *result,
			      void **result_desc, size_t result_count,
			      uint64_t flags)
{
	return atomic_post_msg(fid, FI_COMPARE_ATOMIC, msg, compare,
			       compare_count, result, result_desc, result_count,
			       flags);
}

static int atomic_valid(uint64_t kind, enum fi_datatype datatype, enum fi_op op,
			size_t *count)
{
	int size = atomic_size(kind, datatype, op);

	if (size < 0)
		return size;
	if (count)
		*count = 1;
	return 0;
}

static int atomic_writevalid(struct fid_ep *fid, enum fi_datatype datatype,
			     enum fi_op op, size_t *count)
{
	return atomic_valid(0, datatype, op, count);
}

static int atomic_fetchvalid(struct fid_ep *fid, enum fi_datatype datatype,
			     enum fi_op op, size_t *count)
{
	return atomic_valid(FI_FETCH_ATOMIC, datatype, op, count);
}

static int atomic_swapvalid(struct fid_ep *fid, enum fi_datatype datatype,
			    enum fi_op op, size_t *count)
{
	return atomic_valid(FI_COMPARE_ATOMIC, datatype, op, count);
}

struct fi_ops_atomic sl_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = atomic_write,
	.writev = atomic_writev,
	.writemsg = atomic_writemsg,
	.inject = atomic_inject,
	.readwrite = atomic_fetch,
	.readwritev = atomic_fetchv,
	.readwritemsg = atomic_fetchmsg,
	.compwrite = atomic_swap,
	.compwritev = atomic_swapv,
	.compwritemsg = atomic_swapmsg,
	.writevalid = atomic_writevalid,
	.readwritevalid = atomic_fetchvalid,
	.compwritevalid = atomic_swapvalid,
};
