/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The program holds stock's fabric. What it opens there comes from a fabric of
 * ofi_sl's, which is opened with the first domain: only a domain's fi_info says
 * what the program needs, and what the fabric is called.
 */
#include <stdlib.h>

#include "base/record.h"
#include "fid/cq.h"
#include "fid/eq_pair.h"
#include "hook/hook.h"
#include "init/init.h"
#include "rdm/domain.h"
#include "rdm/fabric_name.h"
#include "rdm/poll_set.h"
#include "verbs/core.h"
#include "verbs/shim.h"

struct hooked {
	struct sl_shim shim;
	struct fid_fabric *stock;
	enum sl_hooked_provider provider;

	struct sl_mutex lock;				/* guards the rest */
	struct fid_fabric *ours[SL_FABRIC_STACKED + 1]; /* by their role */
	/* rxm's CQs and the engine's cannot join each other's wait sets. */
	bool has_used_rxm;
	atomic_int engine_wait_sets;
};

/* Stock's EQ opens a wait set for itself, through the fabric's table. */
static _Thread_local bool is_opening_eq;

static struct hooked *hooked_of(const struct fid *fid)
{
	return container_of(sl_shim_of(fid), struct hooked, shim);
}

static const struct fi_ops_fabric *hooked_stock_ops(const struct hooked *hooked)
{
	return &hooked->shim.original_ops->fabric;
}

/*
 * rxm 2 lists two capabilities unasked, and MPICH then asks for all that it was
 * offered. The engine takes user ids on an insert, which is all that rxm does
 * with them. FI_PEER is used by the provider that links others, not by an MPI.
 */
static void info_drop_unused_caps(struct fi_info *info)
{
	uint64_t unused = SL_CAP_AV_USER_ID;

	if (!sl_hook_has_seen_peer_owner())
		unused |= SL_CAP_PEER;
	info->caps &= ~unused;
	info->domain_attr->caps &= ~unused;
}

static enum sl_fabric_role hooked_role(const struct hooked *hooked,
				       const struct fi_info *info,
				       const struct sl_settings *settings)
{
	if (hooked->provider == SL_HOOKED_VERBS)
		return SL_FABRIC_PLAIN;
	return settings->rdm == SL_RDM_NATIVE && sl_rdm_serves(info)
		       ? SL_FABRIC_RDM
		       : SL_FABRIC_STACKED;
}

static int hooked_open_ours(struct hooked *hooked, enum sl_fabric_role role,
			    const struct fi_info *info)
{
	struct fi_fabric_attr attr = {.api_version =
					      hooked->stock->api_version};
	struct fid_fabric *fabric;
	int ret;

	if (hooked->ours[role])
		return 0;
	ret = sl_set_name(&attr.name, info->fabric_attr->name);
	if (!ret && role != SL_FABRIC_PLAIN)
		ret = sl_name_rdm_fabric(&attr.name, role);
	if (!ret)
		ret = sl_fabric_open(&attr, &fabric, NULL);
	free(attr.name);
	if (ret)
		return ret;
	fabric->api_version = attr.api_version;
	if (role == SL_FABRIC_PLAIN)
		sl_fabric_of(fabric)->keeps_stock_name = true;
	hooked->ours[role] = fabric;
	return 0;
}

/*
 * Sets @server to the fabric of ours that serves @info, or to NULL for stock.
 */
static int hooked_choose(struct hooked *hooked, const struct fi_info *info,
			 const struct sl_settings *settings,
			 struct fid_fabric **server)
{
	enum sl_fabric_role role = hooked_role(hooked, info, settings);
	enum sl_refusal refusal = hooked->provider == SL_HOOKED_RXD
					  ? SL_REFUSAL_RXD
					  : sl_refusal_of(info, role);
	bool uses_rxm = refusal || role == SL_FABRIC_STACKED;
	int ret;

	if (uses_rxm && hooked->engine_wait_sets) {
		sl_alert(FI_LOG_DOMAIN,
			 "this domain needs libfabric's rxm; under FI_HOOK=sl, "
			 "open it before the fabric's wait sets");
		return -FI_EOPNOTSUPP;
	}
	ret = refusal ? sl_refusal_report(refusal, info, settings)
		      : hooked_open_ours(hooked, role, info);
	hooked->has_used_rxm |= !ret && uses_rxm;
	*server = refusal ? NULL : hooked->ours[role];
	return ret;
}

/* The caller frees @adapted, which is @info as @server takes it. */
static int hooked_find_server(struct hooked *hooked, const struct fi_info *info,
			      struct fid_fabric **server,
			      struct fi_info **adapted)
{
	struct sl_settings settings;
	struct sl_reason why;
	int ret = sl_settings_read(&settings, &why);

	*adapted = NULL;
	if (ret) {
		sl_alert(FI_LOG_DOMAIN, "%s", why.text);
		return ret;
	}
	if (!info || !info->domain_attr || !info->domain_attr->name ||
	    !info->fabric_attr || !info->fabric_attr->name) {
		sl_alert(FI_LOG_DOMAIN,
			 "FI_HOOK=sl needs an fi_info that names its "
			 "fabric and domain");
		return -FI_EINVAL;
	}
	sl_record_set_targets(&settings.log);
	*adapted = sl_core_info(info, info->fabric_attr->prov_name);
	if (!*adapted)
		return -FI_ENOMEM;
	info_drop_unused_caps(*adapted);
	sl_mutex_lock(&hooked->lock);
	ret = hooked_choose(hooked, *adapted, &settings, server);
	sl_mutex_unlock(&hooked->lock);
	return ret;
}

static int hooked_domain(struct fid_fabric *fabric, struct fi_info *info,
			 struct fid_domain **domain, void *context)
{
	struct hooked *hooked = hooked_of(&fabric->fid);
	struct fid_fabric *server;
	struct fi_info *adapted;
	int ret = hooked_find_server(hooked, info, &server, &adapted);

	if (!ret)
		ret = server ? fi_domain(server, adapted, domain, context)
			     : hooked_stock_ops(hooked)->domain(
				       fabric, info, domain, context);
	fi_freeinfo(adapted);
	return ret;
}

static int hooked_passive_ep(struct fid_fabric *fabric, struct fi_info *info,
			     struct fid_pep **pep, void *context)
{
	struct hooked *hooked = hooked_of(&fabric->fid);
	struct fid_fabric *server;
	struct fi_info *adapted;
	int ret = hooked_find_server(hooked, info, &server, &adapted);

	if (!ret)
		ret = server ? fi_passive_ep(server, adapted, pep, context)
			     : hooked_stock_ops(hooked)->passive_ep(
				       fabric, info, pep, context);
	fi_freeinfo(adapted);
	return ret;
}

static int hooked_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr,
			  struct fid_eq **eq, void *context)
{
	int ret;

	is_opening_eq = true;
	ret = sl_eq_pair_open(fabric, hooked_stock_ops(hooked_of(&fabric->fid)),
			      attr, eq, context);
	is_opening_eq = false;
	return ret;
}

static int hooked_wait_open(struct fid_fabric *fabric,
			    struct fi_wait_attr *attr, struct fid_wait **set)
{
	struct hooked *hooked = hooked_of(&fabric->fid);
	struct sl_settings settings;
	struct sl_reason why;
	bool is_stacked = !sl_settings_read(&settings, &why) &&
			  settings.rdm == SL_RDM_STACKED;
	int ret;

	sl_mutex_lock(&hooked->lock);
	if (is_opening_eq || is_stacked || hooked->has_used_rxm)
		ret = hooked_stock_ops(hooked)->wait_open(fabric, attr, set);
	else
		ret = sl_wait_set_open_counted(&hooked->engine_wait_sets, attr,
					       set);
	sl_mutex_unlock(&hooked->lock);
	return ret;
}

static int hooked_trywait_one(struct fid_fabric *fabric, struct fid *fid)
{
	if (sl_is_eq_pair(fid))
		return sl_eq_pair_trywait(fid);
	if (sl_is_cq(fid))
		return sl_cq_trywait(fid);
	if (sl_waitable_of(fid) || sl_is_wait_set(fid))
		return sl_rdm_trywait(fid);
	return hooked_stock_ops(hooked_of(&fabric->fid))
		->trywait(fabric, &fid, 1);
}

static int hooked_trywait(struct fid_fabric *fabric, struct fid **fids,
			  int count)
{
	int ret = 0;

	for (int i = 0; i < count && !ret; i++)
		ret = hooked_trywait_one(fabric, fids[i]);
	return ret;
}

static int hooked_close(struct fid *fid)
{
	struct hooked *hooked = hooked_of(fid);
	int ret = hooked->engine_wait_sets ? -FI_EBUSY : 0;

	for (size_t role = 0; role < SL_COUNT(hooked->ours) && !ret; role++) {
		if (hooked->ours[role])
			ret = fi_close(&hooked->ours[role]->fid);
		if (!ret)
			hooked->ours[role] = NULL;
	}
	if (!ret)
		ret = hooked->shim.original_fid_ops->close(fid);
	if (!ret)
		free(hooked);
	return ret;
}

int sl_hooked_install(struct fid_fabric *fabric,
		      enum sl_hooked_provider provider)
{
	struct hooked *hooked = calloc(1, sizeof(*hooked));
	struct fi_ops_fabric *ops;

	if (!hooked)
		return -FI_ENOMEM;
	hooked->stock = fabric;
	hooked->provider = provider;
	sl_shim_install(&hooked->shim, &fabric->fid, fabric->ops);
	hooked->shim.fid_ops.fid.close = hooked_close;

	ops = &hooked->shim.ops.fabric;
	ops->domain = hooked_domain;
	if (provider != SL_HOOKED_RXD) {
		ops->eq_open = hooked_eq_open;
		ops->trywait = hooked_trywait;
	}
	if (provider == SL_HOOKED_VERBS)
		ops->passive_ep = hooked_passive_ep;
	if (provider == SL_HOOKED_RXM)
		ops->wait_open = hooked_wait_open;
	fabric->ops = ops;
	return 0;
}

void sl_hooked_remove(struct fid_fabric *fabric)
{
	struct hooked *hooked = hooked_of(&fabric->fid);

	fabric->fid.ops = hooked->shim.original_fid_ops;
	fabric->ops = &hooked->shim.original_ops->fabric;
	free(hooked);
}
