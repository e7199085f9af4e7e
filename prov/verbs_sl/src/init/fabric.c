/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "fid/cq.h"
#include "fid/nosys.h"
#include "init/init.h"
#include "msg/ep.h"
#include "msg/pep.h"
#include "msg/srx.h"
#include "rxm/stack.h"

static int fid_trywait(struct fid *fid)
{
	if (sl_is_cq(fid))
		return sl_cq_trywait(fid);
	if (sl_is_eq(fid))
		return sl_eq_trywait(fid);
	if (fid->fclass == FI_CLASS_CNTR || fid->fclass == FI_CLASS_WAIT)
		return -FI_ENOSYS;
	return -FI_EINVAL;
}

static int fabric_trywait(struct fid_fabric *fabric, struct fid **fids,
			  int count)
{
	int ret = 0;

	for (int i = 0; i < count && !ret; i++)
		ret = fid_trywait(fids[i]);
	return ret;
}

static int fabric_close(struct fid *fid)
{
	struct sl_fabric *fabric = container_of(fid, struct sl_fabric, fid.fid);
	int ret = fabric->users ? -FI_EBUSY : fi_close(&fabric->core->fid);

	if (ret)
		return ret;
	sl_report_store_cleanup(&fabric->reports);
	sl_resolver_put(fabric->resolver);
	free(fabric);
	return 0;
}

static int fabric_eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr,
			  struct fid_eq **eq, void *context)
{
	return sl_fabric_of(fid)->kind->eq_open(fid, attr, eq, context);
}

static const struct sl_fabric_kind application_kind = {
	.eq_open = sl_eq_open,
	.msg_ep_open = sl_msg_ep_open,
	.srx_open = sl_srx_open,
};

static struct fi_ops fabric_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = fabric_close,
	.bind = sl_no_bind,
	.control = sl_no_control,
	.ops_open = sl_no_ops_open,
};

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = sl_domain_open,
	.passive_ep = sl_pep_open,
	.eq_open = fabric_eq_open,
	.wait_open = sl_no_wait_open,
	.trywait = fabric_trywait,
};

static int fabric_configure(struct sl_fabric *fabric)
{
	struct sl_reason why;
	int ret = sl_settings_read(&fabric->settings, &why);

	if (!ret)
		ret = sl_seam_bind(&why);
	if (!ret)
		ret = sl_resolver_get(&fabric->settings, &fabric->resolver,
				      &why);
	if (ret)
		sl_alert(FI_LOG_FABRIC, "%s", why.text);
	return ret;
}

int sl_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid,
		   void *context)
{
	const struct sl_fabric_kind *kind = sl_rxm_fabric_kind();
	struct sl_fabric *fabric;
	int ret;

	if (!kind && sl_is_rdm_fabric(attr->name))
		return sl_rxm_fabric_open(attr, fid, context);
	fabric = calloc(1, sizeof(*fabric));
	if (!fabric)
		return -FI_ENOMEM;
	fabric->kind = kind ? kind : &application_kind;
	ret = fabric_configure(fabric);
	if (ret)
		goto free_fabric;
	sl_report_store_init(&fabric->reports, fabric->resolver);
	ret = sl_core_fabric(SL_CORE_NAME, attr->name, attr->api_version,
			     &fabric->core, fabric);
	if (ret)
		goto put_resolver;

	fabric->fid.fid =
		(struct fid){FI_CLASS_FABRIC, context, &fabric_fid_ops};
	fabric->fid.ops = &fabric_ops;
	*fid = &fabric->fid;
	return 0;

put_resolver:
	sl_resolver_put(fabric->resolver);
free_fabric:
	free(fabric);
	return ret;
}
