/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>

#include "health/async.h"
#include "fid/cq.h"
#include "fid/ep.h"
#include "init/info.h"
#include "fid/nosys.h"
#include "msg/pep.h"
#include "msg/srx.h"

ssize_t sl_ep_refuse(struct sl_ep *ep, ssize_t ret)
{
	struct sl_progress *progress = &ep->domain->progress;

	sl_progress_lock(progress);
	ret = sl_progress_refuse(progress, ret);
	sl_progress_unlock(progress);
	return ret;
}

ssize_t sl_ep_post(struct sl_ep *ep, struct sl_send *send)
{
	struct sl_progress *progress = &ep->domain->progress;
	bool takes_receive = send->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	ssize_t ret;

	/* rxm passes it on, though the next call may be for another peer. */
	if (ep->domain->fabric->under_rxm)
		send->flags &= ~FI_MORE;
	sl_progress_lock(progress);
	if (takes_receive && !sl_credits_allow(&ep->credits, 0))
		ret = sl_credits_wait(ep);
	else
		ret = sl_sq_post(&ep->qp.sq, send);
	ep->credits.left -= takes_receive && !ret;
	sl_progress_unlock(progress);
	return ret;
}

void sl_ep_prepare_qp(struct sl_seam_conn *seam, struct ibv_qp_init_attr *attr)
{
	sl_qp_prepare(&container_of(seam, struct sl_ep, seam)->qp, attr);
}

int sl_ep_adopt_qp(struct sl_seam_conn *seam, struct ibv_qp *qp)
{
	return sl_qp_attach(&container_of(seam, struct sl_ep, seam)->qp, qp);
}

static void bind_queue(struct sl_queue *queue, struct sl_cq_fid *cq,
		       uint64_t bind_flags, uint64_t *flags, uint64_t *always)
{
	queue->cq = &cq->cq;
	cq->users++;
	*always = bind_flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
	*flags |= *always;
}

static void unbind_queue(struct sl_queue *queue)
{
	if (queue->cq)
		container_of(queue->cq, struct sl_cq_fid, cq)->users--;
	queue->cq = NULL;
}

static int bind_cq(struct sl_ep *ep, struct sl_cq_fid *cq, uint64_t flags)
{
	struct sl_queue *send = &ep->qp.sq.queue, *recv = &ep->qp.rq.queue;
	int ret;

	if (cq->ext.domain != ep->domain)
		return -FI_EDOMAIN;
	/* verbs checks the flags, and later that no direction lacks a CQ. */
	ret = fi_ep_bind(ep->core, &ep->domain->core_cq->fid, flags);
	if (ret)
		return ret;

	sl_domain_lock(ep->domain);
	if (flags & FI_TRANSMIT)
		bind_queue(send, cq, flags, &ep->tx_flags, &ep->tx_always);
	if (flags & FI_RECV)
		bind_queue(recv, cq, flags, &ep->rx_flags, &ep->rx_always);
	ep->qp.rq.op_flags = sl_rq_op_flags(ep->rx_flags);
	sl_domain_unlock(ep->domain);
	return 0;
}

static int bind_srx(struct sl_ep *ep, struct sl_srx *srx)
{
	if (srx->ext.domain != ep->domain)
		return -FI_EDOMAIN;
	if (ep->qp.shared || ep->qp.rq.queue.held || ep->qp.pool.wanted_count)
		return -FI_EINVAL;
	sl_domain_lock(ep->domain);
	ep->qp.shared = &srx->rq;
	ep->qp.rq.pool = NULL;
	srx->users++;
	sl_domain_unlock(ep->domain);
	return 0;
}

int sl_ep_bind(struct sl_ep *ep, struct fid *other, uint64_t flags)
{
	if (ep->enabled)
		return -FI_EOPBADSTATE;
	if (sl_is_cq(other))
		return bind_cq(ep, sl_cq_of(other), flags);
	if (sl_is_srx(other) && ep->domain->type == FI_EP_MSG)
		return bind_srx(ep, sl_srx_of(other));
	SL_WARN(FI_LOG_EP_CTRL,
		"this endpoint cannot be bound to that object\n");
	return -FI_EINVAL;
}

int sl_ep_enable(struct sl_ep *ep)
{
	int ret;

	if (ep->enabled)
		return 0;
	sl_domain_lock(ep->domain);
	ret = sl_qp_reserve(&ep->qp);
	sl_domain_unlock(ep->domain);
	if (!ret)
		ret = fi_enable(ep->core);
	ep->enabled = !ret;
	return ret;
}

static int ep_getopt(fid_t fid, int level, int name, void *value, size_t *len)
{
	return fi_getopt(&sl_ep_of(fid)->core->fid, level, name, value, len);
}

static int ep_setopt(fid_t fid, int level, int name, const void *value,
		     size_t len)
{
	return fi_setopt(&sl_ep_of(fid)->core->fid, level, name, value, len);
}

static struct fi_ops_ep ep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = SL_NOSYS,
	.getopt = ep_getopt,
	.setopt = ep_setopt,
	.tx_ctx = SL_NOSYS,
	.rx_ctx = SL_NOSYS,
	.rx_size_left = SL_NOSYS,
	.tx_size_left = SL_NOSYS,
};

int sl_ep_open_ops(struct fid *fid, const char *name, uint64_t flags,
		   void **ops, void *context)
{
	return sl_ext_open_ops(&sl_ep_of(fid)->ext, name, flags, ops);
}

static void ep_count(struct fid *fid, struct fi_sl_stats *stats)
{
	struct sl_ep *ep = sl_ep_of(fid);

	sl_qp_count(&ep->qp, stats);
	stats->tx_credit_waits = ep->credits.waits;
	stats->tx_credit_wait_ns = sl_credits_waited_ns(&ep->credits);
	stats->path_levels = ep->levels ? *ep->levels : 0;
}

void sl_ep_name_path(const struct sl_ep *ep, const char *source,
		     struct fi_sl_path *path)
{
	snprintf(path->device, sizeof(path->device), "%s",
		 ep->domain->progress.pd->context->device->name);
	snprintf(path->source, sizeof(path->source), "%s", source);
}

static void on_failure(struct sl_qp *qp)
{
	struct sl_ep *ep = container_of(qp, struct sl_ep, qp);

	if (ep->kind->went_down)
		ep->kind->went_down(ep);
}

static uint32_t on_fault(struct sl_qp *qp, const struct sl_fault *fault)
{
	struct sl_sighting seen = {
		.kind = fault->status == IBV_WC_WR_FLUSH_ERR
				? SL_FAILURE_FLUSH
				: SL_FAILURE_COMPLETION,
		.err = sl_status_errno(fault->status, fault->op_flags),
		.prov_errno = fault->status,
		.vendor_err = fault->vendor_err,
		.op_flags = fault->op_flags & ~SL_OP_PRIVATE,
		.fatal = fault->fatal,
		.worked = fault->worked,
		.bounced = fault->bounced,
	};

	return sl_witness_report(container_of(qp, struct sl_ep, qp), &seen);
}

static const struct sl_qp_owner qp_owner = {on_fault, on_failure};

static int open_core(struct sl_ep *ep, const struct fi_info *info)
{
	struct fi_info *core_info = sl_core_info(info, SL_CORE_NAME);
	int ret;

	if (!core_info)
		return -FI_ENOMEM;
	core_info->handle = sl_pep_core_handle(info->handle);
	/* Or verbs would warn that its CQ has no room for the receives. */
	core_info->rx_attr->size = 0;
	ret = fi_endpoint(ep->domain->core, core_info, &ep->core, &ep->fid.fid);
	fi_freeinfo(core_info);
	return ret;
}

/* rxm has buffers of its own, and a shared context is the program's to fill. */
static int choose_pool(struct sl_ep *ep, const struct fi_info *info)
{
	const struct sl_fabric *fabric = ep->domain->fabric;
	uint32_t size = fabric->settings.rx_pool.size;

	if (!fabric->settings.rx_pool.count || fabric->under_rxm ||
	    info->ep_attr->rx_ctx_cnt == FI_SHARED_CONTEXT)
		return 0;
	/* Or any sender could end the endpoint, with one long datagram. */
	if (ep->domain->type == FI_EP_DGRAM)
		size = SL_MTU_MAX + sizeof(struct ibv_grh);
	return sl_bounce_init(&ep->qp.pool, &ep->qp.rq,
			      fabric->settings.rx_pool.count, size);
}

int sl_ep_init(struct sl_ep *ep, struct sl_domain *domain,
	       const struct fi_info *info, const struct sl_ep_kind *kind,
	       void *context)
{
	int ret;

	ep->fid.fid = (struct fid){FI_CLASS_EP, context, kind->ops};
	ep->kind = kind;
	ep->seam.hooks = kind->hooks;
	ep->ext.path = kind->path;
	sl_nosys_ep(&ep->fid);
	ep->fid.ops = &ep_ops;
	ep->fid.msg = domain->progress.locking ? &sl_locked_msg_ops : kind->msg;
	ep->inner = kind->msg;
	ep->tx_flags = info->tx_attr->op_flags & ~FI_MORE;
	ep->rx_flags = info->rx_attr->op_flags & ~FI_MORE;
	ep->domain = domain;
	ep->tos = domain->tos;
	sl_qp_init(&ep->qp, &domain->progress, info, &qp_owner);

	sl_credits_init(&ep->credits);

	ret = sl_tclass_to_tos(info->tx_attr->tclass, &ep->tos);
	if (!ret)
		ret = choose_pool(ep, info);
	if (!ret)
		ret = open_core(ep, info);
	if (ret)
		return ret;
	sl_domain_lock(domain);
	sl_ext_start(&ep->ext, domain, &ep->fid.fid, ep_count);
	sl_witness_start(ep);
	sl_domain_unlock(domain);
	return 0;
}

void sl_ep_cleanup(struct sl_ep *ep)
{
	struct sl_qp *qp = &ep->qp;
	int ret;

	sl_domain_lock(ep->domain);
	if (qp->shared && ep->carrying)
		sl_async_await_detach(ep);
	sl_witness_stop(ep);
	sl_qp_stop(qp);
	sl_domain_unlock(ep->domain);

	sl_seam_release(&ep->seam);
	ret = fi_close(&ep->core->fid);
	if (ret)
		SL_WARN(FI_LOG_EP_CTRL,
			"verbs could not close its endpoint: %s\n",
			fi_strerror(-ret));

	sl_domain_lock(ep->domain);
	sl_qp_cleanup(qp);
	sl_witness_cleanup(ep);
	sl_ext_stop(&ep->ext);
	unbind_queue(&qp->sq.queue);
	unbind_queue(&qp->rq.queue);
	if (qp->shared)
		container_of(qp->shared, struct sl_srx, rq)->users--;
	sl_domain_unlock(ep->domain);
}
