/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "fid/nosys.h"
#include "rdm/ep.h"
#include "rdm/fabric_name.h"
#include "rdm/poll_set.h"
#include "verbs/core.h"
#include "verbs/internals.h"

/*
 * Peers overcommit the shared queue, and rely on RNR retries. iWARP has none,
 * and ends a connection that finds no receive.
 */
static bool device_can_share_receives(const char *name)
{
	struct ibv_context **devices = rdma_get_devices(NULL);
	struct ibv_device_attr attr = {0};

	for (size_t i = 0; devices && devices[i]; i++) {
		if (!strcmp(devices[i]->device->name, name) &&
		    devices[i]->device->transport_type != IBV_TRANSPORT_IWARP)
			ibv_query_device(devices[i], &attr);
	}
	if (devices)
		rdma_free_devices(devices);
	return attr.max_srq > 0;
}

bool sl_rdm_serves(const struct fi_info *info)
{
	return !(info->caps & (FI_COLLECTIVE | SL_RDM_LACKED_DOMAIN_CAPS)) &&
	       !(info->mode & SL_MODE_BUFFERED_RECV) &&
	       info->addr_format != FI_SOCKADDR_IB &&
	       device_can_share_receives(info->domain_attr->name);
}

static int domain_get_core_info(const struct fi_info *info,
				struct fi_info **core_info)
{
	struct fi_info *hints = sl_core_info(NULL, SL_CORE_NAME);
	int ret;

	if (!hints)
		return -FI_ENOMEM;
	hints->caps = FI_MSG | FI_RMA;
	hints->mode = FI_RX_CQ_DATA | FI_CONTEXT;
	hints->ep_attr->type = FI_EP_MSG;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR |
				      FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	ret = sl_set_name(&hints->domain_attr->name, info->domain_attr->name);
	if (!ret && info->fabric_attr)
		ret = sl_set_name(&hints->fabric_attr->name,
				  info->fabric_attr->name);
	sl_unname_rdm_fabric(hints->fabric_attr->name);
	if (!ret)
		ret = sl_core_getinfo(SL_CORE_API_MIN, NULL, NULL,
				      SL_GETINFO_CORE_ONLY, hints, core_info);
	fi_freeinfo(hints);
	return ret;
}

/* Before libfabric 1.5, this was a mode bit. */
static bool info_has_mr_local(const struct fi_info *info)
{
	int mode = info->domain_attr->mr_mode;

	return (mode & FI_MR_LOCAL) ||
	       (mode <= SL_MR_MODE_OLD_MAX && (info->mode & SL_MODE_LOCAL_MR));
}

int sl_rdm_domain_init(struct sl_rdm_domain *domain, const struct fi_info *info,
		       struct fi_info **core_info)
{
	struct sl_reason why;
	int ret = sl_rdm_config_read(&domain->config, &why);

	if (!ret && (!info->domain_attr->name || !sl_rdm_serves(info)))
		ret = sl_fail(
			&why, -FI_EINVAL,
			"this fi_info asks for more than the one that its "
			"fabric came from; get both from one fi_getinfo()");
	if (ret) {
		sl_alert(FI_LOG_DOMAIN, "%s", why.text);
		return ret;
	}
	ret = domain_get_core_info(info, core_info);
	if (ret)
		return ret;
	/* An inline packet must fit the peer's buffers too. */
	domain->inline_size =
		MIN(MIN((*core_info)->tx_attr->inject_size, SL_RDM_INLINE_MAX),
		    sizeof(struct sl_packet) + domain->config.eager_size);
	domain->max_size = (*core_info)->ep_attr->max_msg_size;
	domain->addr_format = info->addr_format;
	domain->mr_local = info_has_mr_local(info);
	domain->has_atomics = info->caps & FI_ATOMIC;
	domain->auto_progress =
		info->domain_attr->data_progress == FI_PROGRESS_AUTO ||
		domain->config.force_auto_progress;
	return 0;
}

static int rdm_no_srx(struct fid_domain *domain, struct fi_rx_attr *attr,
		      struct fid_ep **srx, void *context)
{
	return -FI_ENOSYS;
}

struct fi_ops_domain sl_rdm_domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = sl_rdm_av_open,
	.cq_open = sl_rdm_cq_open,
	.endpoint = sl_rdm_ep_open,
	.scalable_ep = sl_no_scalable_ep,
	.cntr_open = sl_rdm_cntr_open,
	.poll_open = sl_poll_set_open,
	.stx_ctx = sl_no_stx_ctx,
	.srx_ctx = rdm_no_srx,
	.query_atomic = sl_rdm_query_atomic,
	.query_collective = sl_no_query_collective,
};

int sl_rdm_trywait(struct fid *fid)
{
	struct sl_waitable *waitable = sl_waitable_of(fid);

	if (waitable)
		return sl_waitable_trywait(waitable);
	if (sl_is_wait_set(fid))
		return sl_wait_set_trywait(fid);
	return fid->fclass == FI_CLASS_CNTR || fid->fclass == FI_CLASS_WAIT
		       ? -FI_ENOSYS
		       : -FI_EINVAL;
}
