/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fid/cq.h"
#include "fid/ep.h"
#include "fid/nosys.h"
#include "verbs/core.h"

uint64_t sl_ep_prepare_qp(struct sl_seam_conn *seam,
			  struct ibv_qp_init_attr *attr)
{
	return sl_qp_prepare(&container_of(seam, struct sl_ep, seam)->qp, attr);
}

static void queue_bind(struct sl_queue *queue, struct sl_cq_fid *cq)
{
	queue->cq = &cq->cq;
	cq->users++;
}

static void queue_unbind(struct sl_queue *queue)
{
	if (queue->cq)
		container_of(queue->cq, struct sl_cq_fid, cq)->users--;
	queue->cq = NULL;
}

int sl_ep_bind_cq(struct sl_ep *ep, struct fid *fid, uint64_t flags)
{
	uint64_t forced = flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
	struct sl_cq_fid *cq;
	int ret;

	if (ep->enabled)
		return -FI_EOPBADSTATE;
	if (!sl_is_cq(fid)) {
		SL_WARN(FI_LOG_EP_CTRL,
			"this endpoint cannot be bound to that object\n");
		return -FI_EINVAL;
	}
	cq = sl_cq_of(fid);
	if (cq->domain != ep->domain)
		return -FI_EDOMAIN;
	/* verbs checks the flags, and later that no direction lacks a CQ. */
	ret = fi_ep_bind(ep->core, &ep->domain->core_cq->fid, flags);
	if (ret)
		return ret;

	sl_domain_lock(ep->domain);
	if (flags & FI_TRANSMIT) {
		queue_bind(&ep->qp.sq.queue, cq);
		ep->tx_forced_flags = forced;
		ep->tx_flags |= forced;
	}
	if (flags & FI_RECV) {
		queue_bind(&ep->qp.rq.queue, cq);
		ep->rx_forced_flags = forced;
		ep->rx_flags |= forced;
		ep->rx_op_flags = sl_rq_op_flags(ep->rx_flags);
	}
	sl_domain_unlock(ep->domain);
	return 0;
}

int sl_ep_reserve(struct sl_ep *ep)
{
	int ret;

	sl_domain_lock(ep->domain);
	ret = sl_qp_reserve(&ep->qp);
	sl_domain_unlock(ep->domain);
	return ret;
}

int sl_ep_enable_core(struct sl_ep *ep)
{
	int ret = fi_enable(ep->core);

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
	.cancel = sl_no_cancel,
	.getopt = ep_getopt,
	.setopt = ep_setopt,
	.tx_ctx = sl_no_tx_ctx,
	.rx_ctx = sl_no_rx_ctx,
	.rx_size_left = sl_no_size_left,
	.tx_size_left = sl_no_size_left,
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
	ep->kind->count(fid, stats);
}

static void ep_ended_by_event(struct sl_ep_diag *diag)
{
	struct sl_ep *ep = container_of(diag, struct sl_ep, diag);

	if (ep->kind->qp_failed)
		ep->kind->qp_failed(ep);
}

static void ep_qp_failed(struct sl_qp *qp)
{
	ep_ended_by_event(&container_of(qp, struct sl_ep, qp)->diag);
}

static uint32_t ep_report(struct sl_qp *qp, const struct sl_failure *failure)
{
	struct sl_ep *ep = container_of(qp, struct sl_ep, qp);
	uint32_t serial = sl_ep_diag_report(&ep->diag, failure);

	sl_report_store_finish(&ep->domain->fabric->reports);
	return serial;
}

static const struct sl_qp_owner ep_qp_owner = {ep_report, ep_qp_failed};

int sl_ep_init(struct sl_ep *ep, struct sl_domain *domain,
	       const struct fi_info *info, const struct sl_ep_kind *kind,
	       void *context)
{
	struct sl_sq_attr send = {
		.depth = info->tx_attr->size,
		.inject_size = info->tx_attr->inject_size,
		.iov_limit = info->tx_attr->iov_limit,
		.max_size = info->ep_attr->max_msg_size,
	};
	struct sl_rq_attr recv = {
		.depth = info->rx_attr->size,
		.iov_limit = info->rx_attr->iov_limit,
	};

	ep->fid.fid = (struct fid){FI_CLASS_EP, context, kind->ops};
	sl_nosys_ep(&ep->fid);
	ep->fid.ops = &ep_ops;
	ep->fid.cm = kind->cm;
	ep->fid.msg = domain->progress.locking ? kind->locked_msg : kind->msg;
	ep->kind = kind;
	ep->seam.hooks = kind->hooks;
	ep->tx_flags = info->tx_attr->op_flags & ~FI_MORE;
	ep->rx_flags = info->rx_attr->op_flags & ~FI_MORE;
	ep->domain = domain;
	ep->tos = domain->tos;
	sl_qp_init(&ep->qp, &domain->progress, &send, &recv, &ep_qp_owner);
	return sl_tclass_to_tos(info->tx_attr->tclass, &ep->tos);
}

int sl_ep_use_bounce(struct sl_ep *ep, const struct fi_info *info,
		     uint32_t size)
{
	uint32_t count = ep->domain->fabric->settings.rx_pool.count;

	/* The program fills a shared context itself. */
	if (!count || info->ep_attr->rx_ctx_cnt == FI_SHARED_CONTEXT)
		return 0;
	return sl_bounce_init(&ep->qp.bounce, &ep->qp.rq, count, size);
}

int sl_ep_start(struct sl_ep *ep, const struct fi_info *info,
		struct fid *handle, struct sl_eq_client *client)
{
	struct fi_info *core_info = sl_core_info(info, SL_CORE_NAME);
	struct sl_domain *domain = ep->domain;
	int ret;

	if (!core_info)
		return -FI_ENOMEM;
	core_info->handle = handle;
	/* Otherwise verbs warns that its CQ has no room for the receives. */
	core_info->rx_attr->size = 0;
	ret = fi_endpoint(domain->core, core_info, &ep->core, client);
	fi_freeinfo(core_info);
	if (ret)
		return ret;

	ep->ext = (struct sl_ext){
		.fid = &ep->fid.fid,
		.count = ep_count,
		.path = ep->kind->path,
		.report = &ep->diag.report,
	};
	sl_domain_lock(domain);
	sl_ext_start(&ep->ext, domain);
	sl_ep_diag_start(&ep->diag, &domain->health, &ep->qp,
			 ep_ended_by_event);
	sl_domain_unlock(domain);
	return 0;
}

void sl_ep_stop(struct sl_ep *ep)
{
	sl_domain_lock(ep->domain);
	sl_ep_diag_begin_close(&ep->diag);
	if (ep->qp.srq && ep->diag.reachable) {
		sl_domain_unlock(ep->domain);
		sl_async_await_last_wqe(&ep->diag);
		sl_domain_lock(ep->domain);
	}
	sl_ep_diag_stop(&ep->diag);
	sl_qp_stop(&ep->qp);
	sl_domain_unlock(ep->domain);
}

void sl_ep_close_core(struct sl_ep *ep)
{
	int ret;

	sl_seam_release(&ep->seam);
	ret = fi_close(&ep->core->fid);
	if (ret)
		SL_WARN(FI_LOG_EP_CTRL,
			"verbs could not close its endpoint: %s\n",
			fi_strerror(-ret));
}

void sl_ep_cleanup(struct sl_ep *ep)
{
	sl_domain_lock(ep->domain);
	sl_qp_cleanup(&ep->qp);
	sl_ep_diag_cleanup(&ep->diag);
	sl_report_store_finish(&ep->domain->fabric->reports);
	sl_ext_stop(&ep->ext);
	queue_unbind(&ep->qp.sq.queue);
	queue_unbind(&ep->qp.rq.queue);
	sl_domain_unlock(ep->domain);
}
