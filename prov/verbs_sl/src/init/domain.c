/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "health/async.h"
#include "conn/conn.h"
#include "fid/cq.h"
#include "dgram/ep.h"
#include "fid/nosys.h"
#include "msg/srx.h"
#include "rxm/stack.h"

static int domain_endpoint(struct fid_domain *fid, struct fi_info *info,
			   struct fid_ep **ep, void *context)
{
	struct sl_domain *domain = sl_domain_of(&fid->fid);

	if (!info || !info->ep_attr || !info->tx_attr || !info->rx_attr ||
	    !info->domain_attr || !info->domain_attr->name)
		return -FI_EINVAL;
	if (info->ep_attr->type == domain->type)
		return domain->type == FI_EP_DGRAM
			       ? sl_dgram_open(domain, info, ep, context)
			       : sl_conn_open(domain, info, ep, context);
	SL_WARN(FI_LOG_DOMAIN, "this domain has no endpoints of type %s\n",
		fi_tostr(&info->ep_attr->type, FI_TYPE_EP_TYPE));
	return -FI_EINVAL;
}

static int domain_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct sl_domain *domain = sl_domain_of(fid);

	if (!sl_is_eq(other) || domain->eq)
		return -FI_EINVAL;
	pthread_mutex_lock(&sl_report_lock);
	domain->eq = sl_eq_of(other);
	pthread_mutex_unlock(&sl_report_lock);
	domain->eq->users++;
	domain->reports_regions = flags & FI_REG_MR;
	return 0;
}

static int domain_open_ops(struct fid *fid, const char *name, uint64_t flags,
			   void **ops, void *context)
{
	struct sl_domain *domain = sl_domain_of(fid);

	if (domain->fabric->under_rxm && !sl_credits_open_ops(name, ops))
		return 0;
	return sl_ext_open_ops(&domain->total, name, flags, ops);
}

static int close_core(struct sl_domain *domain)
{
	int ret = domain->core_cq ? fi_close(&domain->core_cq->fid) : 0;

	if (ret)
		return ret;
	domain->core_cq = NULL;
	sl_resolver_remove_domain(domain->fabric->resolver);
	ret = fi_close(&domain->core->fid);
	if (ret)
		sl_resolver_add_domain(domain->fabric->resolver);
	return ret;
}

static int domain_close(struct fid *fid)
{
	struct sl_domain *domain = sl_domain_of(fid);
	int ret;

	if (domain->exts || domain->users)
		return -FI_EBUSY;
	sl_async_remove(domain);
	ret = close_core(domain);
	if (ret) {
		sl_async_add(domain);
		return ret;
	}

	sl_patrol_cleanup(domain);
	sl_ext_stop_total(domain);
	sl_progress_cleanup(&domain->progress);
	pthread_mutex_destroy(&domain->lock);
	if (domain->eq)
		domain->eq->users--;
	domain->fabric->users--;
	free(domain);
	return 0;
}

static struct fi_ops domain_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = domain_close,
	.bind = domain_bind,
	.control = SL_NOSYS,
	.ops_open = domain_open_ops,
};

static struct fi_ops_domain domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = sl_av_open,
	.cq_open = sl_cq_open,
	.endpoint = domain_endpoint,
	.scalable_ep = SL_NOSYS,
	.cntr_open = SL_NOSYS,
	.poll_open = SL_NOSYS,
	.stx_ctx = SL_NOSYS,
	.srx_ctx = sl_srx_open,
	.query_atomic = sl_query_atomic,
	.query_collective = SL_NOSYS,
};

static int open_core(struct sl_domain *domain, const struct fi_info *info,
		     struct ibv_pd **pd)
{
	/* It stays empty, but FI_HOOK=debug takes no simpler format. */
	struct fi_cq_attr cq_attr = {.size = 1, .format = FI_CQ_FORMAT_MSG};
	struct fi_info *core_info = sl_core_info(info, SL_CORE_NAME);
	struct sl_seam_catch caught;
	int ret;

	if (!core_info)
		return -FI_ENOMEM;
	sl_seam_begin(&caught);
	ret = fi_domain(domain->fabric->core, core_info, &domain->core, domain);
	sl_seam_end();
	fi_freeinfo(core_info);
	if (ret)
		return ret;

	*pd = caught.pd;
	ret = caught.pd ? fi_cq_open(domain->core, &cq_attr, &domain->core_cq,
				     NULL)
			: sl_seam_missed("ibv_alloc_pd");
	if (ret)
		fi_close(&domain->core->fid);
	else
		sl_resolver_add_domain(domain->fabric->resolver);
	return ret;
}

/* Settings that fit none of the ports fail here, not at every connection. */
static int check_settings_fit(struct sl_domain *domain)
{
	struct ibv_context *context = domain->progress.pd->context;
	struct sl_reason why = {"the device has no port"};
	struct ibv_port_attr port;

	for (int i = 1; i <= domain->progress.device.phys_port_cnt; i++) {
		if (!ibv_query_port(context, i, &port) &&
		    sl_resolver_serves(domain->fabric->resolver,
				       sl_link_of(context, &port), &why) >= 0)
			return 0;
	}
	sl_alert(FI_LOG_DOMAIN, "%s: %s", context->device->name, why.text);
	return -FI_EINVAL;
}

static int choose_ud_port(struct sl_domain *domain, const struct fi_info *info)
{
	struct sl_ud_name source = sl_ud_source(info);
	struct sl_reason why;
	int ret = sl_ud_port_choose(
		&domain->ud_port, domain->progress.pd->context,
		domain->progress.device.phys_port_cnt, &source,
		domain->fabric->settings.pkey, &why);

	if (ret)
		sl_alert(FI_LOG_DOMAIN, "%s", why.text);
	return ret;
}

int sl_domain_open(struct fid_fabric *fabric, struct fi_info *info,
		   struct fid_domain **fid, void *context)
{
	struct sl_domain *domain;
	struct ibv_pd *pd;
	int ret;

	if (!info || !info->domain_attr || !info->ep_attr)
		return -FI_EINVAL;
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return -FI_ENOMEM;
	domain->fabric = sl_fabric_of(fabric);
	domain->tos = sl_stacking ? sl_stacking->tos : SL_UNSET;
	domain->type =
		info->ep_attr->type == FI_EP_DGRAM ? FI_EP_DGRAM : FI_EP_MSG;

	ret = sl_tclass_to_tos(info->domain_attr->tclass, &domain->tos);
	if (!ret)
		ret = open_core(domain, info, &pd);
	if (ret)
		goto free_domain;
	ret = sl_progress_init(
		&domain->progress, pd, domain->fabric->settings.cq_batch,
		info->domain_attr->threading != FI_THREAD_DOMAIN);
	if (ret)
		goto close_core;
	ret = check_settings_fit(domain);
	if (!ret && domain->type == FI_EP_DGRAM)
		ret = choose_ud_port(domain, info);
	if (!ret)
		ret = sl_async_add(domain);
	if (ret)
		goto cleanup_engine;

	pthread_mutex_init(&domain->lock, NULL);
	domain->fid.fid =
		(struct fid){FI_CLASS_DOMAIN, context, &domain_fid_ops};
	domain->fid.ops = &domain_ops;
	domain->fid.mr = &sl_mr_ops;
	sl_ext_start_total(domain);
	sl_patrol_init(domain);
	domain->fabric->users++;
	if (sl_stacking)
		sl_stacking->domain = domain;
	*fid = &domain->fid;
	return 0;

cleanup_engine:
	sl_progress_cleanup(&domain->progress);
close_core:
	close_core(domain);
free_domain:
	free(domain);
	return ret;
}
