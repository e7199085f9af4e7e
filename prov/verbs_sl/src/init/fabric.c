/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "health/async.h"
#include "verbs/core.h"
#include "fid/cq.h"
#include "fid/eq.h"
#include "fid/nosys.h"
#include "msg/pep.h"
#include "rxm/stack.h"
#include "verbs/seam/seam.h"

static int trywait_one(struct fid *fid)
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
		ret = trywait_one(fids[i]);
	return ret;
}

static int fabric_close(struct fid *fid)
{
	struct sl_fabric *fabric = container_of(fid, struct sl_fabric, fid.fid);
	int ret = fabric->users ? -FI_EBUSY : fi_close(&fabric->core->fid);

	if (ret)
		return ret;
	sl_async_put();
	sl_ledger_cleanup(&fabric->ledger);
	sl_resolver_put(fabric->resolver);
	free(fabric);
	return 0;
}

static struct fi_ops fabric_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = fabric_close,
	.bind = SL_NOSYS,
	.control = SL_NOSYS,
	.ops_open = SL_NOSYS,
};

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = sl_domain_open,
	.passive_ep = sl_pep_open,
	.eq_open = sl_eq_open,
	.wait_open = SL_NOSYS,
	.trywait = fabric_trywait,
};

static int configure(struct sl_fabric *fabric)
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
	struct sl_fabric *fabric;
	int ret;

	if (!sl_stacking && sl_is_rdm_fabric(attr->name))
		return sl_rdm_fabric_open(attr, fid, context);
	fabric = calloc(1, sizeof(*fabric));
	if (!fabric)
		return -FI_ENOMEM;
	fabric->under_rxm = sl_stacking;
	ret = configure(fabric);
	if (ret)
		goto free_fabric;
	fabric->ledger.resolver = fabric->resolver;
	ret = fabric->async_fd = sl_async_get();
	if (ret < 0)
		goto put_resolver;
	ret = sl_core_fabric(SL_CORE_NAME, attr->name, attr->api_version,
			     &fabric->core, fabric);
	if (ret)
		goto put_async;

	fabric->fid.fid =
		(struct fid){FI_CLASS_FABRIC, context, &fabric_fid_ops};
	fabric->fid.ops = &fabric_ops;
	*fid = &fabric->fid;
	return 0;

put_async:
	sl_async_put();
put_resolver:
	sl_resolver_put(fabric->resolver);
free_fabric:
	free(fabric);
	return ret;
}
