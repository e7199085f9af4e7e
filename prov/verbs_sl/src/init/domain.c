/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "dgram/ep.h"
#include "fid/cq.h"
#include "fid/eq_pair.h"
#include "fid/nosys.h"
#include "init/init.h"
#include "msg/acceptor.h"
#include "msg/ep.h"
#include "rdm/domain.h"
#include "verbs/core.h"
#include "verbs/quirks.h"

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
			       : domain->fabric->kind->msg_ep_open(domain, info,
								   ep, context);
	SL_WARN(FI_LOG_DOMAIN, "this domain has no endpoints of type %s\n",
		fi_tostr(&info->ep_attr->type, FI_TYPE_EP_TYPE));
	return -FI_EINVAL;
}

static int domain_srx_open(struct fid_domain *fid, struct fi_rx_attr *attr,
			   struct fid_ep **srx, void *context)
{
	return sl_domain_of(&fid->fid)->fabric->kind->srx_open(fid, attr, srx,
							       context);
}

static int domain_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct sl_domain *domain = sl_domain_of(fid);
	int ret = sl_eq_pair_unwrap(domain->fabric, &other);

	if (ret)
		return ret;
	if (!sl_is_eq(other) || domain->eq)
		return -FI_EINVAL;
	if (domain->type == FI_EP_RDM && (flags & FI_REG_MR))
		return -FI_EBADFLAGS;
	domain->eq = sl_eq_of(other);
	domain->health.port_errors = sl_eq_port_errors_init(
		&domain->port_errors, domain->eq, fid, fid);
	domain->eq->users++;
	domain->reports_regions = flags & FI_REG_MR;
	return 0;
}

static int domain_open_ops(struct fid *fid, const char *name, uint64_t flags,
			   void **ops, void *context)
{
	struct sl_domain *domain = sl_domain_of(fid);
	const struct sl_fabric_kind *kind = domain->fabric->kind;

	if (kind->domain_open_ops && !kind->domain_open_ops(name, ops))
		return 0;
	return sl_ext_open_ops(&domain->ext, name, flags, ops);
}

static int domain_close_core(struct sl_domain *domain)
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

	if (domain->objects || domain->users)
		return -FI_EBUSY;
	sl_acceptor_close(domain);
	sl_async_remove(&domain->health);
	sl_report_store_finish(&domain->fabric->reports);
	ret = domain_close_core(domain);
	if (ret) {
		sl_async_add(&domain->health);
		return ret;
	}

	sl_ext_stop_domain(domain);
	sl_progress_cleanup(&domain->progress);
	if (domain->eq) {
		sl_eq_purge(domain->eq, fid);
		domain->eq->users--;
	}
	domain->fabric->users--;
	free(domain);
	return 0;
}

static struct fi_ops domain_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = domain_close,
	.bind = domain_bind,
	.control = sl_no_control,
	.ops_open = domain_open_ops,
};

static struct fi_ops_domain domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = sl_av_open,
	.cq_open = sl_cq_open,
	.endpoint = domain_endpoint,
	.scalable_ep = sl_no_scalable_ep,
	.cntr_open = sl_no_cntr_open,
	.poll_open = sl_no_poll_open,
	.stx_ctx = sl_no_stx_ctx,
	.srx_ctx = domain_srx_open,
	.query_atomic = sl_query_atomic,
	.query_collective = sl_no_query_collective,
};

static int domain_get_core_info(struct sl_domain *domain,
				const struct fi_info *info,
				struct fi_info **core_info)
{
	if (domain->type == FI_EP_RDM)
		return sl_rdm_domain_init(sl_rdm_domain_of(&domain->fid.fid),
					  info, core_info);
	*core_info = sl_core_info(info, SL_CORE_NAME);
	return *core_info ? 0 : -FI_ENOMEM;
}

static int domain_open_core(struct sl_domain *domain,
			    const struct fi_info *info, struct ibv_pd **pd)
{
	/* It stays empty, but FI_HOOK=debug takes no simpler format. */
	struct fi_cq_attr cq_attr = {.size = 1, .format = FI_CQ_FORMAT_MSG};
	struct fi_info *core_info;
	struct sl_seam_catch caught;
	int ret = domain_get_core_info(domain, info, &core_info);

	if (ret)
		return ret;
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
static int domain_check_settings(struct sl_domain *domain)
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

static int domain_choose_ud_port(struct sl_domain *domain,
				 const struct fi_info *info)
{
	struct sl_ud_name source = sl_ud_source(info);
	struct sl_reason why;
	int ret = sl_ud_port_choose(
		sl_domain_ud_port(domain), domain->progress.pd->context,
		domain->progress.device.phys_port_cnt, &source,
		domain->fabric->settings.pkey, &why);

	if (ret)
		sl_alert(FI_LOG_DOMAIN, "%s", why.text);
	return ret;
}

static struct sl_domain *domain_alloc(const struct sl_fabric *fabric,
				      enum fi_ep_type asked)
{
	enum fi_ep_type type = FI_EP_MSG;
	size_t size = sizeof(struct sl_domain);
	struct sl_domain *domain;

	if (fabric->is_for_rdm) {
		type = FI_EP_RDM;
		size = sizeof(struct sl_rdm_domain);
	} else if (asked == FI_EP_DGRAM) {
		type = FI_EP_DGRAM;
		size = sizeof(struct sl_dgram_domain);
	}
	domain = calloc(1, size);
	if (domain)
		domain->type = type;
	return domain;
}

static bool domain_has_threads(struct sl_domain *domain,
			       const struct fi_info *info)
{
	return info->domain_attr->threading != FI_THREAD_DOMAIN ||
	       (domain->type == FI_EP_RDM &&
		sl_rdm_domain_of(&domain->fid.fid)->auto_progress);
}

static int domain_init_progress(struct sl_domain *domain,
				const struct fi_info *info, struct ibv_pd *pd)
{
	struct sl_fabric *fabric = domain->fabric;
	struct sl_quirks quirks = sl_device_quirks(pd->context);
	struct sl_progress_attr attr = {
		.pd = pd,
		.batch = fabric->settings.cq_batch,
		.locking = domain_has_threads(domain, info),
		.acks_late = quirks.acks_late,
		.resize_unsafe = quirks.resize_unsafe,
	};
	int ret = sl_progress_init(&domain->progress, &attr);

	if (!ret)
		sl_health_init(&domain->health, &domain->progress,
			       &fabric->reports, &fabric->settings);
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
	domain = domain_alloc(sl_fabric_of(fabric), info->ep_attr->type);
	if (!domain)
		return -FI_ENOMEM;
	domain->fabric = sl_fabric_of(fabric);
	domain->tos = SL_UNSET;

	ret = sl_tclass_to_tos(info->domain_attr->tclass, &domain->tos);
	if (!ret)
		ret = domain_open_core(domain, info, &pd);
	if (ret)
		goto free_domain;
	ret = domain_init_progress(domain, info, pd);
	if (ret)
		goto close_core;
	ret = domain_check_settings(domain);
	if (!ret && domain->type == FI_EP_DGRAM)
		ret = domain_choose_ud_port(domain, info);
	if (!ret)
		ret = sl_async_add(&domain->health);
	if (ret)
		goto cleanup_progress;

	domain->fid.fid =
		(struct fid){FI_CLASS_DOMAIN, context, &domain_fid_ops};
	domain->fid.ops =
		domain->type == FI_EP_RDM ? &sl_rdm_domain_ops : &domain_ops;
	domain->fid.mr =
		domain->type == FI_EP_RDM ? &sl_rdm_mr_ops : &sl_mr_ops;
	sl_ext_start_domain(domain);
	domain->fabric->users++;
	if (domain->fabric->kind->domain_opened)
		domain->fabric->kind->domain_opened(domain);
	*fid = &domain->fid;
	return 0;

cleanup_progress:
	sl_progress_cleanup(&domain->progress);
close_core:
	domain_close_core(domain);
free_domain:
	free(domain);
	return ret;
}
