/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The tables of an endpoint that refuses every call. Calls whose parameters
 * have the same types share a function.
 */
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#include "fid/nosys.h"

static int no_getopt(struct fid *fid, int level, int name, void *value,
		     size_t *len)
{
	return -FI_ENOSYS;
}

static int no_setopt(struct fid *fid, int level, int name, const void *value,
		     size_t len)
{
	return -FI_ENOSYS;
}

static struct fi_ops_ep no_ep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = sl_no_cancel,
	.getopt = no_getopt,
	.setopt = no_setopt,
	.tx_ctx = sl_no_tx_ctx,
	.rx_ctx = sl_no_rx_ctx,
	.rx_size_left = sl_no_size_left,
	.tx_size_left = sl_no_size_left,
};

static int no_setname(struct fid *fid, void *addr, size_t addrlen)
{
	return -FI_ENOSYS;
}

static int no_getname(struct fid *fid, void *addr, size_t *addrlen)
{
	return -FI_ENOSYS;
}

static struct fi_ops_cm no_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = no_setname,
	.getname = no_getname,
	.getpeer = sl_no_getpeer,
	.connect = sl_no_connect,
	.listen = sl_no_listen,
	.accept = sl_no_accept,
	.reject = sl_no_reject,
	.shutdown = sl_no_shutdown,
	.join = sl_no_join,
};

static ssize_t no_recv(struct fid_ep *ep, void *buf, size_t len, void *desc,
		       fi_addr_t src, void *context)
{
	return -FI_ENOSYS;
}

static struct fi_ops_msg no_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = no_recv,
	.recvv = sl_no_vector,
	.recvmsg = sl_no_msg,
	.send = sl_no_send,
	.sendv = sl_no_vector,
	.sendmsg = sl_no_msg,
	.inject = sl_no_inject,
	.senddata = sl_no_senddata,
	.injectdata = sl_no_injectdata,
};

static ssize_t no_read(struct fid_ep *ep, void *buf, size_t len, void *desc,
		       fi_addr_t src, uint64_t addr, uint64_t key,
		       void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_rma_vector(struct fid_ep *ep, const struct iovec *iov,
			     void **desc, size_t count, fi_addr_t peer,
			     uint64_t addr, uint64_t key, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_rma_msg(struct fid_ep *ep, const struct fi_msg_rma *msg,
			  uint64_t flags)
{
	return -FI_ENOSYS;
}

static ssize_t no_write(struct fid_ep *ep, const void *buf, size_t len,
			void *desc, fi_addr_t dest, uint64_t addr, uint64_t key,
			void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_inject_write(struct fid_ep *ep, const void *buf, size_t len,
			       fi_addr_t dest, uint64_t addr, uint64_t key)
{
	return -FI_ENOSYS;
}

static ssize_t no_writedata(struct fid_ep *ep, const void *buf, size_t len,
			    void *desc, uint64_t data, fi_addr_t dest,
			    uint64_t addr, uint64_t key, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_inject_writedata(struct fid_ep *ep, const void *buf,
				   size_t len, uint64_t data, fi_addr_t dest,
				   uint64_t addr, uint64_t key)
{
	return -FI_ENOSYS;
}

static struct fi_ops_rma no_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = no_read,
	.readv = no_rma_vector,
	.readmsg = no_rma_msg,
	.write = no_write,
	.writev = no_rma_vector,
	.writemsg = no_rma_msg,
	.inject = no_inject_write,
	.writedata = no_writedata,
	.injectdata = no_inject_writedata,
};

static ssize_t no_tagged_msg(struct fid_ep *ep, const struct fi_msg_tagged *msg,
			     uint64_t flags)
{
	return -FI_ENOSYS;
}

static ssize_t no_tsend(struct fid_ep *ep, const void *buf, size_t len,
			void *desc, fi_addr_t dest, uint64_t tag, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_tsendv(struct fid_ep *ep, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t dest,
			 uint64_t tag, void *context)
{
	return -FI_ENOSYS;
}

static struct fi_ops_tagged no_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = no_read,
	.recvv = no_rma_vector,
	.recvmsg = no_tagged_msg,
	.send = no_tsend,
	.sendv = no_tsendv,
	.sendmsg = no_tagged_msg,
	.inject = sl_no_injectdata,
	.senddata = no_write,
	.injectdata = no_inject_write,
};

static ssize_t no_atomic(struct fid_ep *ep, const void *buf, size_t count,
			 void *desc, fi_addr_t dest, uint64_t addr,
			 uint64_t key, enum fi_datatype datatype, enum fi_op op,
			 void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_atomicv(struct fid_ep *ep, const struct fi_ioc *iov,
			  void **desc, size_t count, fi_addr_t dest,
			  uint64_t addr, uint64_t key,
			  enum fi_datatype datatype, enum fi_op op,
			  void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_atomicmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			    uint64_t flags)
{
	return -FI_ENOSYS;
}

static ssize_t no_inject_atomic(struct fid_ep *ep, const void *buf,
				size_t count, fi_addr_t dest, uint64_t addr,
				uint64_t key, enum fi_datatype datatype,
				enum fi_op op)
{
	return -FI_ENOSYS;
}

static ssize_t no_fetch(struct fid_ep *ep, const void *buf, size_t count,
			void *desc, void *result, void *result_desc,
			fi_addr_t dest, uint64_t addr, uint64_t key,
			enum fi_datatype datatype, enum fi_op op, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_fetchv(struct fid_ep *ep, const struct fi_ioc *iov,
			 void **desc, size_t count, struct fi_ioc *results,
			 void **result_desc, size_t result_count,
			 fi_addr_t dest, uint64_t addr, uint64_t key,
			 enum fi_datatype datatype, enum fi_op op,
			 void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_fetchmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			   struct fi_ioc *results, void **result_desc,
			   size_t result_count, uint64_t flags)
{
	return -FI_ENOSYS;
}

static ssize_t no_compare(struct fid_ep *ep, const void *buf, size_t count,
			  void *desc, const void *compare, void *compare_desc,
			  void *result, void *result_desc, fi_addr_t dest,
			  uint64_t addr, uint64_t key,
			  enum fi_datatype datatype, enum fi_op op,
			  void *context)
{
	return -FI_ENOSYS;
}

static ssize_t
no_comparev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
	    size_t count, const struct fi_ioc *compares, void **compare_desc,
	    size_t compare_count, struct fi_ioc *results, void **result_desc,
	    size_t result_count, fi_addr_t dest, uint64_t addr, uint64_t key,
	    enum fi_datatype datatype, enum fi_op op, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_comparemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			     const struct fi_ioc *compares, void **compare_desc,
			     size_t compare_count, struct fi_ioc *results,
			     void **result_desc, size_t result_count,
			     uint64_t flags)
{
	return -FI_ENOSYS;
}

static int no_atomic_valid(struct fid_ep *ep, enum fi_datatype datatype,
			   enum fi_op op, size_t *count)
{
	return -FI_ENOSYS;
}

static struct fi_ops_atomic no_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = no_atomic,
	.writev = no_atomicv,
	.writemsg = no_atomicmsg,
	.inject = no_inject_atomic,
	.readwrite = no_fetch,
	.readwritev = no_fetchv,
	.readwritemsg = no_fetchmsg,
	.compwrite = no_compare,
	.compwritev = no_comparev,
	.compwritemsg = no_comparemsg,
	.writevalid = no_atomic_valid,
	.readwritevalid = no_atomic_valid,
	.compwritevalid = no_atomic_valid,
};

static ssize_t no_barrier(struct fid_ep *ep, fi_addr_t group, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_broadcast(struct fid_ep *ep, void *buf, size_t count,
			    void *desc, fi_addr_t group, fi_addr_t root,
			    enum fi_datatype datatype, uint64_t flags,
			    void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_alltoall(struct fid_ep *ep, const void *buf, size_t count,
			   void *desc, void *result, void *result_desc,
			   fi_addr_t group, enum fi_datatype datatype,
			   uint64_t flags, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_allreduce(struct fid_ep *ep, const void *buf, size_t count,
			    void *desc, void *result, void *result_desc,
			    fi_addr_t group, enum fi_datatype datatype,
			    enum fi_op op, uint64_t flags, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_reduce(struct fid_ep *ep, const void *buf, size_t count,
			 void *desc, void *result, void *result_desc,
			 fi_addr_t group, fi_addr_t root,
			 enum fi_datatype datatype, enum fi_op op,
			 uint64_t flags, void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_scatter(struct fid_ep *ep, const void *buf, size_t count,
			  void *desc, void *result, void *result_desc,
			  fi_addr_t group, fi_addr_t root,
			  enum fi_datatype datatype, uint64_t flags,
			  void *context)
{
	return -FI_ENOSYS;
}

static ssize_t no_collective_msg(struct fid_ep *ep,
				 const struct fi_msg_collective *msg,
				 struct fi_ioc *results, void **result_desc,
				 size_t result_count, uint64_t flags)
{
	return -FI_ENOSYS;
}

static ssize_t no_barrier2(struct fid_ep *ep, fi_addr_t group, uint64_t flags,
			   void *context)
{
	return -FI_ENOSYS;
}

static struct fi_ops_collective no_collective_ops = {
	.size = sizeof(struct fi_ops_collective),
	.barrier = no_barrier,
	.broadcast = no_broadcast,
	.alltoall = no_alltoall,
	.allreduce = no_allreduce,
	.allgather = no_alltoall,
	.reduce_scatter = no_allreduce,
	.reduce = no_reduce,
	.scatter = no_scatter,
	.gather = no_scatter,
	.msg = no_collective_msg,
	.barrier2 = no_barrier2,
};

void sl_nosys_ep(struct fid_ep *ep)
{
	ep->ops = &no_ep_ops;
	ep->cm = &no_cm_ops;
	ep->msg = &no_msg_ops;
	ep->rma = &no_rma_ops;
	ep->tagged = &no_tagged_ops;
	ep->atomic = &no_atomic_ops;
	ep->collective = &no_collective_ops;
}
