/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "fid/nosys.h"
#include "msg/srx.h"

/* A receive cannot know its endpoint, so each one makes an entry. */
static ssize_t srx_post(struct fid_ep *fid, const struct iovec *iov,
			void **desc, size_t count, void *context,
			uint64_t flags)
{
	struct sl_srx *srx = sl_srx_of(&fid->fid);
	ssize_t ret;

	sl_progress_lock(&srx->domain->progress);
	ret = sl_rq_post(&srx->srq.rq, iov, desc, count, context,
			 sl_rq_op_flags(FI_COMPLETION), flags & FI_MORE);
	sl_progress_unlock(&srx->domain->progress);
	return ret;
}

static ssize_t srx_recv(struct fid_ep *fid, void *buf, size_t len, void *desc,
			fi_addr_t src_addr, void *context)
{
	struct iovec iov = {buf, len};

	return srx_post(fid, &iov, &desc, 1, context, 0);
}

static ssize_t srx_recvv(struct fid_ep *fid, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t src_addr,
			 void *context)
{
	return srx_post(fid, iov, desc, count, context, 0);
}

static ssize_t srx_recvmsg(struct fid_ep *fid, const struct fi_msg *msg,
			   uint64_t flags)
{
	return srx_post(fid, msg->msg_iov, msg->desc, msg->iov_count,
			msg->context, flags);
}

static struct fi_ops_msg srx_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = srx_recv,
	.recvv = srx_recvv,
	.recvmsg = srx_recvmsg,
	.send = sl_no_send,
	.sendv = sl_no_vector,
	.sendmsg = sl_no_msg,
	.inject = sl_no_inject,
	.senddata = sl_no_senddata,
	.injectdata = sl_no_injectdata,
};

static void srx_count(struct fid *fid, struct fi_sl_stats *stats)
{
	sl_rq_count(&sl_srx_of(fid)->srq.rq, stats);
}

static int srx_open_ops(struct fid *fid, const char *name, uint64_t flags,
			void **ops, void *context)
{
	return sl_ext_open_ops(&sl_srx_of(fid)->ext, name, flags, ops);
}

static int srx_close(struct fid *fid)
{
	struct sl_srx *srx = sl_srx_of(fid);
	struct sl_domain *domain = srx->domain;
	int ret;

	sl_domain_lock(domain);
	ret = srx->users ? -FI_EBUSY : sl_srq_close(&srx->srq);
	if (!ret) {
		sl_ext_stop(&srx->ext);
		free(srx);
	}
	sl_domain_unlock(domain);
	return ret;
}

static struct fi_ops srx_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = srx_close,
	.bind = sl_no_bind,
	.control = sl_no_control,
	.ops_open = srx_open_ops,
};

bool sl_is_srx(const struct fid *fid)
{
	return fid && fid->ops == &srx_fid_ops;
}

int sl_srx_open(struct fid_domain *domain_fid, struct fi_rx_attr *attr,
		struct fid_ep **fid, void *context)
{
	struct sl_domain *domain = sl_domain_of(&domain_fid->fid);
	struct sl_srx *srx;
	int ret;

	if (!attr)
		return -FI_EINVAL;
	srx = calloc(1, sizeof(*srx));
	if (!srx)
		return -FI_ENOMEM;
	ret = sl_srq_open(&srx->srq, &domain->progress,
			  &(struct sl_rq_attr){attr->size, attr->iov_limit});
	if (ret) {
		free(srx);
		return ret;
	}

	srx->fid.fid = (struct fid){FI_CLASS_SRX_CTX, context, &srx_fid_ops};
	sl_nosys_ep(&srx->fid);
	srx->fid.msg = &srx_msg_ops;
	srx->domain = domain;
	srx->size = attr->size;
	srx->ext = (struct sl_ext){.fid = &srx->fid.fid, .count = srx_count};
	sl_domain_lock(domain);
	sl_ext_start(&srx->ext, domain);
	sl_domain_unlock(domain);
	*fid = &srx->fid;
	return 0;
}
