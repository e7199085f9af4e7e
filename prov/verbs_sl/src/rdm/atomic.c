/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The atomic calls. Each is a packet, which the peer carries out and answers.
 */
#include <string.h>

#include <rdma/fi_atomic.h>

#include "rdm/atomic_op.h"
#include "rdm/post.h"

struct ioc_list {
	const struct fi_ioc *ioc;
	size_t count;
};

static size_t atomic_max_count(const struct sl_rdm_domain *domain,
			       enum sl_wire_op kind, size_t size)
{
	size_t room = domain->config.eager_size - sizeof(struct sl_wire_atomic);

	return (kind == SL_WIRE_ATOMIC_COMPARE ? room / 2 : room) / size;
}

static int atomic_query(const struct sl_rdm_domain *domain,
			enum sl_wire_op kind, enum fi_datatype datatype,
			enum fi_op op, struct fi_atomic_attr *attr)
{
	attr->size = sl_atomic_size(kind, datatype, op);
	attr->count =
		attr->size ? atomic_max_count(domain, kind, attr->size) : 0;
	return attr->count ? 0 : -FI_EOPNOTSUPP;
}

int sl_rdm_query_atomic(struct fid_domain *domain, enum fi_datatype datatype,
			enum fi_op op, struct fi_atomic_attr *attr,
			uint64_t flags)
{
	enum sl_wire_op kind = SL_WIRE_ATOMIC_WRITE;
	struct fi_atomic_attr unused;

	if (flags & FI_TAGGED)
		return -FI_EINVAL;
	if (flags == FI_FETCH_ATOMIC)
		kind = SL_WIRE_ATOMIC_FETCH;
	else if (flags == FI_COMPARE_ATOMIC)
		kind = SL_WIRE_ATOMIC_COMPARE;
	else if (flags)
		return -FI_EBADFLAGS;
	return atomic_query(sl_rdm_domain_of(&domain->fid), kind, datatype, op,
			    attr ? attr : &unused);
}

/*
 * Makes a list of bytes from one of elements, which must number @elements. With
 * @may_be_more, it leaves out those beyond that.
 */
static int iov_of_iocs(struct sl_iov *iov, struct ioc_list list, size_t size,
		       size_t elements, bool may_be_more)
{
	bool fits = list.count <= SL_WIRE_IOV_MAX;

	*iov = (struct sl_iov){.count = fits ? list.count : 0};
	for (size_t i = 0; i < iov->count; i++) {
		size_t count = MIN(list.ioc[i].count, elements);

		fits &= may_be_more || count == list.ioc[i].count;
		iov->iov[i] = (struct iovec){list.ioc[i].addr, count * size};
		elements -= count;
	}
	if (fits && !elements)
		return 0;
	SL_WARN(FI_LOG_EP_DATA,
		"an atomic has more than %d buffers, or they do not hold as "
		"many elements as its targets\n",
		SL_WIRE_IOV_MAX);
	return -FI_EINVAL;
}

static int atomic_count_targets(const struct fi_msg_atomic *msg, size_t most,
				size_t *elements)
{
	bool fits = msg->rma_iov_count <= SL_WIRE_IOV_MAX;

	*elements = 0;
	for (size_t i = 0; fits && i < msg->rma_iov_count; i++) {
		fits = msg->rma_iov[i].count <= most - *elements;
		*elements += msg->rma_iov[i].count;
	}
	if (fits)
		return 0;
	SL_WARN(FI_LOG_EP_DATA,
		"this atomic takes at most %zu elements, in %d targets\n", most,
		SL_WIRE_IOV_MAX);
	return -FI_EINVAL;
}

struct atomic_buffers {
	struct sl_iov operands, compares, results;
};

static int atomic_check(const struct sl_rdm_ep *ep, enum sl_wire_op kind,
			const struct fi_msg_atomic *msg,
			struct ioc_list compares, struct ioc_list results,
			struct atomic_buffers *buffers)
{
	struct ioc_list operands = {msg->msg_iov, msg->iov_count};
	struct fi_atomic_attr attr;
	size_t elements = 0;
	int ret = atomic_query(ep->domain, kind, msg->datatype, msg->op, &attr);

	*buffers = (struct atomic_buffers){0};
	if (!ret)
		ret = atomic_count_targets(msg, attr.count, &elements);
	if (!ret && msg->op != FI_ATOMIC_READ)
		ret = iov_of_iocs(&buffers->operands, operands, attr.size,
				  elements, false);
	if (!ret && kind == SL_WIRE_ATOMIC_COMPARE)
		ret = iov_of_iocs(&buffers->compares, compares, attr.size,
				  elements, false);
	if (!ret && kind != SL_WIRE_ATOMIC_WRITE)
		ret = iov_of_iocs(&buffers->results, results, attr.size,
				  elements, true);
	return ret;
}

static struct sl_rdm_wr *
atomic_make_packet(struct sl_rdm_req *req, enum sl_wire_op kind,
		   const struct fi_msg_atomic *msg,
		   const struct atomic_buffers *buffers)
{
	struct sl_wire_atomic *atomic;
	size_t len = sizeof(*atomic) + sl_iov_len(&buffers->operands) +
		     sl_iov_len(&buffers->compares);
	struct sl_rdm_wr *wr =
		sl_rdm_packet_new(req->conn, req, SL_PACKET_ATOMIC, len);

	if (!wr)
		return NULL;
	wr->packet->op = kind;
	wr->packet->size = len;
	wr->packet->atomic.datatype = msg->datatype;
	wr->packet->atomic.op = msg->op;
	wr->packet->atomic.target_count = msg->rma_iov_count;
	atomic = memset(wr->packet->payload, 0, sizeof(*atomic));
	for (size_t i = 0; i < msg->rma_iov_count; i++)
		atomic->targets[i] = (struct sl_wire_buffer){
			msg->rma_iov[i].addr, msg->rma_iov[i].count,
			msg->rma_iov[i].key};
	sl_iov_gather(&buffers->compares,
		      sl_iov_gather(&buffers->operands, atomic->data));
	return wr;
}

static int atomic_send(struct sl_rdm_ep *ep, enum sl_wire_op kind,
		       const struct fi_msg_atomic *msg,
		       const struct atomic_buffers *buffers, uint64_t flags,
		       uint32_t op_flags)
{
	struct sl_rdm_conn *conn;
	struct sl_rdm_req *req;
	struct sl_rdm_wr *wr;
	int ret = sl_rdm_get_conn(ep, msg->addr, true, &conn);

	if (ret)
		return ret;
	req = sl_rdm_req_new(conn, op_flags, msg->context, &buffers->results);
	if (!req)
		return -FI_ENOMEM;
	wr = atomic_make_packet(req, kind, msg, buffers);
	if (!wr) {
		sl_rdm_req_free(ep, req);
		return -FI_ENOMEM;
	}
	sl_rdm_req_await(req, SL_PACKET_ATOMIC_REPLY);
	wr->send.flags |= flags & FI_FENCE;
	sl_rdm_submit(conn, wr);
	sl_rdm_req_put(ep, req);
	return 0;
}

/* @op_flags is SL_OP_NO_ERROR_ENTRY for an inject call, and else 0. */
static ssize_t atomic_post(struct fid_ep *fid, enum sl_wire_op kind,
			   const struct fi_msg_atomic *msg,
			   struct ioc_list compares, struct ioc_list results,
			   uint64_t flags, uint32_t op_flags)
{
	struct sl_rdm_ep *ep = sl_rdm_ep_of(fid);
	struct atomic_buffers buffers;
	int ret = atomic_check(ep, kind, msg, compares, results, &buffers);

	if (ret)
		return ret;
	if (flags & FI_REMOTE_CQ_DATA) {
		SL_WARN(FI_LOG_EP_DATA,
			"an atomic carries no remote CQ data\n");
		return -FI_EINVAL;
	}
	op_flags |=
		FI_ATOMIC | (kind == SL_WIRE_ATOMIC_WRITE ? FI_WRITE : FI_READ);
	sl_progress_lock(ep->progress);
	ret = atomic_send(ep, kind, msg, &buffers, flags,
			  sl_rdm_op_flags(op_flags, flags));
	sl_progress_unlock(ep->progress);
	return ret;
}

#define NONE ((struct ioc_list){0})

/* These calls have one target, with as many elements as their buffers. */
static ssize_t atomic_post_vector(struct fid_ep *fid, enum sl_wire_op kind,
				  struct ioc_list operands,
				  struct ioc_list compares,
				  struct ioc_list results, fi_addr_t dest,
				  uint64_t addr, uint64_t key,
				  enum fi_datatype datatype, enum fi_op op,
				  void *context, bool injects)
{
	struct ioc_list counted = op == FI_ATOMIC_READ ? results : operands;
	struct fi_rma_ioc target = {addr, 0, key};
	struct fi_msg_atomic msg = {
		.msg_iov = operands.ioc,
		.iov_count = operands.count,
		.addr = dest,
		.rma_iov = &target,
		.rma_iov_count = 1,
		.datatype = datatype,
		.op = op,
		.context = context,
	};

	for (size_t i = 0; i < counted.count; i++)
		target.count += counted.ioc[i].count;
	return atomic_post(fid, kind, &msg, compares, results,
			   injects ? FI_INJECT : sl_rdm_ep_of(fid)->tx_flags,
			   injects ? SL_OP_NO_ERROR_ENTRY : 0);
}

#define ONE(buf, count)                                                        \
	((struct ioc_list){&(struct fi_ioc){(void *) (buf), count}, 1})

static ssize_t atomic_write(struct fid_ep *fid, const void *buf, size_t count,
			    void *desc, fi_addr_t dest, uint64_t addr,
			    uint64_t key, enum fi_datatype datatype,
			    enum fi_op op, void *context)
{
	return atomic_post_vector(fid, SL_WIRE_ATOMIC_WRITE, ONE(buf, count),
				  NONE, NONE, dest, addr, key, datatype, op,
				  context, false);
}

static ssize_t atomic_writev(struct fid_ep *fid, const struct fi_ioc *iov,
			     void **desc, size_t count, fi_addr_t dest,
			     uint64_t addr, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op,
			     void *context)
{
	return atomic_post_vector(
		fid, SL_WIRE_ATOMIC_WRITE, (struct ioc_list){iov, count}, NONE,
		NONE, dest, addr, key, datatype, op, context, false);
}

static ssize_t atomic_writemsg(struct fid_ep *fid,
			       const struct fi_msg_atomic *msg, uint64_t flags)
{
	return atomic_post(fid, SL_WIRE_ATOMIC_WRITE, msg, NONE, NONE,
			   flags | sl_rdm_ep_of(fid)->tx_forced_flags, 0);
}

static ssize_t atomic_inject(struct fid_ep *fid, const void *buf, size_t count,
			     fi_addr_t dest, uint64_t addr, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op)
{
	return atomic_post_vector(fid, SL_WIRE_ATOMIC_WRITE, ONE(buf, count),
				  NONE, NONE, dest, addr, key, datatype, op,
				  NULL, true);
}

static ssize_t atomic_fetch(struct fid_ep *fid, const void *buf, size_t count,
			    void *desc, void *result, void *result_desc,
			    fi_addr_t dest, uint64_t addr, uint64_t key,
			    enum fi_datatype datatype, enum fi_op op,
			    void *context)
{
	return atomic_post_vector(fid, SL_WIRE_ATOMIC_FETCH, ONE(buf, count),
				  NONE, ONE(result, count), dest, addr, key,
				  datatype, op, context, false);
}

static ssize_t atomic_fetchv(struct fid_ep *fid, const struct fi_ioc *iov,
			     void **desc, size_t count, struct fi_ioc *results,
			     void **result_desc, size_t result_count,
			     fi_addr_t dest, uint64_t addr, uint64_t key,
			     enum fi_datatype datatype, enum fi_op op,
			     void *context)
{
	return atomic_post_vector(
		fid, SL_WIRE_ATOMIC_FETCH, (struct ioc_list){iov, count}, NONE,
		(struct ioc_list){results, result_count}, dest, addr, key,
		datatype, op, context, false);
}

static ssize_t atomic_fetchmsg(struct fid_ep *fid,
			       const struct fi_msg_atomic *msg,
			       struct fi_ioc *results, void **result_desc,
			       size_t result_count, uint64_t flags)
{
	return atomic_post(fid, SL_WIRE_ATOMIC_FETCH, msg, NONE,
			   (struct ioc_list){results, result_count},
			   flags | sl_rdm_ep_of(fid)->tx_forced_flags, 0);
}

static ssize_t atomic_compare(struct fid_ep *fid, const void *buf, size_t count,
			      void *desc, const void *compare,
			      void *compare_desc, void *result,
			      void *result_desc, fi_addr_t dest, uint64_t addr,
			      uint64_t key, enum fi_datatype datatype,
			      enum fi_op op, void *context)
{
	return atomic_post_vector(fid, SL_WIRE_ATOMIC_COMPARE, ONE(buf, count),
				  ONE(compare, count), ONE(result, count), dest,
				  addr, key, datatype, op, context, false);
}

static ssize_t
atomic_comparev(struct fid_ep *fid, const struct fi_ioc *iov, void **desc,
		size_t count, const struct fi_ioc *compares,
		void **compare_desc, size_t compare_count,
		struct fi_ioc *results, void **result_desc, size_t result_count,
		fi_addr_t dest, uint64_t addr, uint64_t key,
		enum fi_datatype datatype, enum fi_op op, void *context)
{
	return atomic_post_vector(
		fid, SL_WIRE_ATOMIC_COMPARE, (struct ioc_list){iov, count},
		(struct ioc_list){compares, compare_count},
		(struct ioc_list){results, result_count}, dest, addr, key,
		datatype, op, context, false);
}

static ssize_t atomic_comparemsg(struct fid_ep *fid,
				 const struct fi_msg_atomic *msg,
				 const struct fi_ioc *compares,
				 void **compare_desc, size_t compare_count,
				 struct fi_ioc *results, void **result_desc,
				 size_t result_count, uint64_t flags)
{
	return atomic_post(fid, SL_WIRE_ATOMIC_COMPARE, msg,
			   (struct ioc_list){compares, compare_count},
			   (struct ioc_list){results, result_count},
			   flags | sl_rdm_ep_of(fid)->tx_forced_flags, 0);
}

static int atomic_valid(struct fid_ep *fid, enum sl_wire_op kind,
			enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	struct fi_atomic_attr attr;
	int ret = atomic_query(sl_rdm_ep_of(fid)->domain, kind, datatype, op,
			       &attr);

	if (!ret && count)
		*count = attr.count;
	return ret;
}

static int atomic_writevalid(struct fid_ep *fid, enum fi_datatype datatype,
			     enum fi_op op, size_t *count)
{
	return atomic_valid(fid, SL_WIRE_ATOMIC_WRITE, datatype, op, count);
}

static int atomic_fetchvalid(struct fid_ep *fid, enum fi_datatype datatype,
			     enum fi_op op, size_t *count)
{
	return atomic_valid(fid, SL_WIRE_ATOMIC_FETCH, datatype, op, count);
}

static int atomic_comparevalid(struct fid_ep *fid, enum fi_datatype datatype,
			       enum fi_op op, size_t *count)
{
	return atomic_valid(fid, SL_WIRE_ATOMIC_COMPARE, datatype, op, count);
}

struct fi_ops_atomic sl_rdm_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = atomic_write,
	.writev = atomic_writev,
	.writemsg = atomic_writemsg,
	.inject = atomic_inject,
	.readwrite = atomic_fetch,
	.readwritev = atomic_fetchv,
	.readwritemsg = atomic_fetchmsg,
	.compwrite = atomic_compare,
	.compwritev = atomic_comparev,
	.compwritemsg = atomic_comparemsg,
	.writevalid = atomic_writevalid,
	.readwritevalid = atomic_fetchvalid,
	.compwritevalid = atomic_comparevalid,
};
