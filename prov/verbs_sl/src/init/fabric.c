/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "base/record.h"
#include "fid/cq.h"
#include "fid/eq_pair.h"
#include "fid/nosys.h"
#include "init/init.h"
#include "msg/ep.h"
#include "msg/pep.h"
#include "msg/srx.h"
#include "rdm/fabric_name.h"
#include "rdm/poll_set.h"
#include "rxm/stack.h"

static int fid_trywait(struct fid *fid)
{
	if (sl_is_cq(fid))
		return sl_cq_trywait(fid);
	if (sl_is_eq(fid))
		return sl_eq_trywait(fid);
	if (sl_is_eq_pair(fid))
		return sl_eq_pair_trywait(fid);
	return sl_rdm_trywait(fid);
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

static int fabric_no_passive_ep(struct fid_fabric *fabric, struct fi_info *info,
				struct fid_pep **pep, void *context)
{
	return -FI_ENOSYS;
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

static struct fi_ops_fabric rdm_fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = sl_domain_open,
	.passive_ep = fabric_no_passive_ep,
	.eq_open = fabric_eq_open,
	.wait_open = sl_wait_set_open,
	.trywait = fabric_trywait,
};

static int fabric_attach(struct sl_fabric *fabric)
{
	struct sl_reason why;
	int ret = sl_seam_bind(&why);

	if (!ret)
		ret = sl_resolver_get(&fabric->settings, &fabric->resolver,
				      &why);
	if (ret)
		sl_alert(FI_LOG_FABRIC, "%s", why.text);
	return ret;
}

static int fabric_open_core(struct sl_fabric *fabric,
			    const struct fi_fabric_attr *attr)
{
	uint32_t version = attr->api_version;
	char *name = attr->name ? strdup(attr->name) : NULL;
	int ret = attr->name && !name ? -FI_ENOMEM : 0;

	sl_unname_rdm_fabric(name);
	if (fabric->is_for_rdm)
		version = MAX(version, SL_CORE_API_MIN);
	if (!ret)
		ret = sl_core_fabric(SL_CORE_NAME, name, version, &fabric->core,
				     fabric);
	free(name);
	return ret;
}

static bool fabric_is_stacked(enum sl_fabric_role role,
			      const struct sl_settings *settings)
{
	return role == SL_FABRIC_STACKED ||
	       (role == SL_FABRIC_RDM && settings->rdm == SL_RDM_STACKED);
}

int sl_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid,
		   void *context)
{
	const struct sl_fabric_kind *kind = sl_rxm_fabric_kind();
	enum sl_fabric_role role =
		kind ? SL_FABRIC_PLAIN : sl_fabric_role(attr->name);
	struct sl_settings settings;
	struct sl_fabric *fabric;
	struct sl_reason why;
	int ret = sl_settings_read(&settings, &why);

	if (ret) {
		sl_alert(FI_LOG_FABRIC, "%s", why.text);
		return ret;
	}
	sl_record_set_targets(&settings.log);
	if (fabric_is_stacked(role, &settings))
		return sl_rxm_fabric_open(attr, fid, context);
	fabric = calloc(1, sizeof(*fabric));
	if (!fabric)
		return -FI_ENOMEM;
	fabric->kind = kind ? kind : &application_kind;
	fabric->is_for_rdm = role == SL_FABRIC_RDM;
	fabric->settings = settings;
	ret = fabric_attach(fabric);
	if (ret)
		goto free_fabric;
	sl_report_store_init(&fabric->reports, fabric->resolver);
	ret = fabric_open_core(fabric, attr);
	if (ret)
		goto put_resolver;

	fabric->fid.fid =
		(struct fid){FI_CLASS_FABRIC, context, &fabric_fid_ops};
	fabric->fid.ops = fabric->is_for_rdm ? &rdm_fabric_ops : &fabric_ops;
	*fid = &fabric->fid;
	return 0;

put_resolver:
	sl_resolver_put(fabric->resolver);
free_fabric:
	free(fabric);
	return ret;
}
