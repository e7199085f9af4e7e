/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls of send.c, for the tables in recv.c. */
#ifndef SL_RDM_SEND_H
#define SL_RDM_SEND_H

#include <rdma/fi_tagged.h>

ssize_t sl_rdm_send(struct fid_ep *fid, const void *buf, size_t len, void *desc,
		    fi_addr_t dest, void *context);
ssize_t sl_rdm_sendv(struct fid_ep *fid, const struct iovec *iov, void **desc,
		     size_t count, fi_addr_t dest, void *context);
ssize_t sl_rdm_sendmsg(struct fid_ep *fid, const struct fi_msg *msg,
		       uint64_t flags);
ssize_t sl_rdm_senddata(struct fid_ep *fid, const void *buf, size_t len,
			void *desc, uint64_t data, fi_addr_t dest,
			void *context);
ssize_t sl_rdm_inject(struct fid_ep *fid, const void *buf, size_t len,
		      fi_addr_t dest);
ssize_t sl_rdm_injectdata(struct fid_ep *fid, const void *buf, size_t len,
			  uint64_t data, fi_addr_t dest);

ssize_t sl_rdm_tsend(struct fid_ep *fid, const void *buf, size_t len,
		     void *desc, fi_addr_t dest, uint64_t tag, void *context);
ssize_t sl_rdm_tsendv(struct fid_ep *fid, const struct iovec *iov, void **desc,
		      size_t count, fi_addr_t dest, uint64_t tag,
		      void *context);
ssize_t sl_rdm_tsendmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg,
			uint64_t flags);
ssize_t sl_rdm_tsenddata(struct fid_ep *fid, const void *buf, size_t len,
			 void *desc, uint64_t data, fi_addr_t dest,
			 uint64_t tag, void *context);
ssize_t sl_rdm_tinject(struct fid_ep *fid, const void *buf, size_t len,
		       fi_addr_t dest, uint64_t tag);
ssize_t sl_rdm_tinjectdata(struct fid_ep *fid, const void *buf, size_t len,
			   uint64_t data, fi_addr_t dest, uint64_t tag);

#endif /* SL_RDM_SEND_H */
