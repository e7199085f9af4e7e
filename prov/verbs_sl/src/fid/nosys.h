/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stubs for the calls that an object lacks. All return -FI_ENOSYS. */
#ifndef SL_NOSYS_H
#define SL_NOSYS_H

#include <rdma/fi_collective.h>
#include <rdma/fi_endpoint.h>

#include "base/common.h"

/* Points every table of @ep at one that refuses all its calls. */
void sl_nosys_ep(struct fid_ep *ep);

int sl_no_bind(struct fid *fid, struct fid *other, uint64_t flags);
int sl_no_control(struct fid *fid, int command, void *arg);
int sl_no_ops_open(struct fid *fid, const char *name, uint64_t flags,
		   void **ops, void *context);

int sl_no_wait_open(struct fid_fabric *fabric, struct fi_wait_attr *attr,
		    struct fid_wait **wait);
int sl_no_scalable_ep(struct fid_domain *domain, struct fi_info *info,
		      struct fid_ep **ep, void *context);
int sl_no_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr,
		    struct fid_cntr **cntr, void *context);
int sl_no_poll_open(struct fid_domain *domain, struct fi_poll_attr *attr,
		    struct fid_poll **poll);
int sl_no_stx_ctx(struct fid_domain *domain, struct fi_tx_attr *attr,
		  struct fid_stx **stx, void *context);
int sl_no_query_collective(struct fid_domain *domain, enum fi_collective_op op,
			   struct fi_collective_attr *attr, uint64_t flags);

int sl_no_insertsvc(struct fid_av *av, const char *node, const char *service,
		    fi_addr_t *addr, uint64_t flags, void *context);
int sl_no_insertsym(struct fid_av *av, const char *node, size_t nodes,
		    const char *service, size_t services, fi_addr_t *addr,
		    uint64_t flags, void *context);
int sl_no_av_set(struct fid_av *av, struct fi_av_set_attr *attr,
		 struct fid_av_set **set, void *context);

ssize_t sl_no_cancel(struct fid *fid, void *context);
int sl_no_tx_ctx(struct fid_ep *ep, int index, struct fi_tx_attr *attr,
		 struct fid_ep **tx, void *context);
int sl_no_rx_ctx(struct fid_ep *ep, int index, struct fi_rx_attr *attr,
		 struct fid_ep **rx, void *context);
ssize_t sl_no_size_left(struct fid_ep *ep);

int sl_no_getpeer(struct fid_ep *ep, void *addr, size_t *addrlen);
int sl_no_connect(struct fid_ep *ep, const void *addr, const void *param,
		  size_t paramlen);
int sl_no_listen(struct fid_pep *pep);
int sl_no_accept(struct fid_ep *ep, const void *param, size_t paramlen);
int sl_no_reject(struct fid_pep *pep, struct fid *handle, const void *param,
		 size_t paramlen);
int sl_no_shutdown(struct fid_ep *ep, uint64_t flags);
int sl_no_join(struct fid_ep *ep, const void *addr, uint64_t flags,
	       struct fid_mc **mc, void *context);

ssize_t sl_no_send(struct fid_ep *ep, const void *buf, size_t len, void *desc,
		   fi_addr_t dest, void *context);
ssize_t sl_no_vector(struct fid_ep *ep, const struct iovec *iov, void **desc,
		     size_t count, fi_addr_t peer, void *context);
ssize_t sl_no_msg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags);
ssize_t sl_no_inject(struct fid_ep *ep, const void *buf, size_t len,
		     fi_addr_t dest);
ssize_t sl_no_senddata(struct fid_ep *ep, const void *buf, size_t len,
		       void *desc, uint64_t data, fi_addr_t dest,
		       void *context);
ssize_t sl_no_injectdata(struct fid_ep *ep, const void *buf, size_t len,
			 uint64_t data, fi_addr_t dest);

#endif /* SL_NOSYS_H */
