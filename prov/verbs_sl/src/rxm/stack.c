/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "rdm/fabric_name.h"
#include "rxm/ep.h"
#include "rxm/stack.h"
#include "verbs/internals.h"

/* A copy of one of rxm's tables, which may be longer than our headers say. */
union table {
	struct fi_ops fid;
	struct fi_ops_fabric fabric;
	struct fi_ops_domain domain;
	void *room[64];
};

/* One of rxm's objects points to these two copies in place of its tables. */
struct shim {
	union table fid_ops, ops;
	const struct fi_ops *rxm_fid_ops;
	const union table *rxm_ops;
	struct sl_domain *below;
};

/* What rxm would not pass between the application's objects and ours. */
struct open_call {
	int tos;		  /* or SL_UNSET */
	struct sl_domain *domain; /* the one that rxm has opened */
};

/* This is set while the thread is inside one of rxm's open calls. */
static _Thread_local struct open_call *open_call;

/* This is held while ofi_sl passes for a core provider. */
static struct sl_mutex core_type_lock = SL_SHARED_MUTEX_INIT;
static _Thread_local bool acts_as_core;
static int usual_type;

static void stack_start_acting_as_core(void)
{
	sl_mutex_lock(&core_type_lock);
	usual_type = sl_swap_provider_type(SL_PROVIDER_TYPE_CORE);
	acts_as_core = true;
}

static void stack_stop_acting_as_core(void)
{
	if (!acts_as_core)
		return;
	acts_as_core = false;
	sl_swap_provider_type(usual_type);
	sl_mutex_unlock(&core_type_lock);
}

/* rxm only opens the entry's fabric. It takes the attributes from verbs. */
bool sl_rxm_answer_getinfo(const struct fi_info *hints, struct fi_info **info,
			   int *ret)
{
	if (!acts_as_core)
		return false;
	stack_stop_acting_as_core();
	*info = sl_core_info(NULL, SL_CORE_NAME);
	*ret = *info ? sl_set_name(&(*info)->fabric_attr->name,
				   hints->fabric_attr->name)
		     : -FI_ENOMEM;
	if (*ret) {
		fi_freeinfo(*info);
		*info = NULL;
	}
	return true;
}

static struct shim *shim_of(const struct fid *fid)
{
	return container_of(fid->ops, struct shim, fid_ops.fid);
}

static int shim_close(struct fid *fid)
{
	struct shim *shim = shim_of(fid);
	int ret = shim->rxm_fid_ops->close(fid);

	if (!ret)
		free(shim);
	return ret;
}

/* Every table starts with its size. */
static void table_copy(union table *copy, const void *table)
{
	size_t size = MIN(*(const size_t *) table, sizeof(*copy));

	memcpy(copy, table, size);
	copy->fid.size = size;
}

static void shim_install(struct shim *shim, struct fid *fid, const void *ops)
{
	shim->rxm_fid_ops = fid->ops;
	shim->rxm_ops = ops;
	table_copy(&shim->fid_ops, fid->ops);
	table_copy(&shim->ops, ops);
	shim->fid_ops.fid.close = shim_close;
	fid->ops = &shim->fid_ops.fid;
}

/* Returns a copy of @info as rxm would have given it out. */
static struct fi_info *stack_rxm_info(const struct fi_info *info)
{
	struct fi_info *copy = sl_core_info(info, SL_RDM_CORE_NAME);

	if (copy && copy->fabric_attr)
		sl_unname_rdm_fabric(copy->fabric_attr->name);
	return copy;
}

static void stack_count_endpoint(struct sl_domain *domain)
{
	sl_domain_lock(domain);
	domain->closed.rdm_stacked++;
	sl_domain_unlock(domain);
}

static int shim_endpoint(struct fid_domain *domain, struct fi_info *info,
			 struct fid_ep **ep, void *context)
{
	struct open_call call = {.tos = SL_UNSET};
	int ret = sl_tclass_to_tos(sl_info_tclass(info).tx, &call.tos);

	if (ret || !info)
		return -FI_EINVAL;
	info = stack_rxm_info(info);
	if (!info)
		return -FI_ENOMEM;
	open_call = &call;
	ret = shim_of(&domain->fid)
		      ->rxm_ops->domain.endpoint(domain, info, ep, context);
	open_call = NULL;
	fi_freeinfo(info);
	if (!ret)
		stack_count_endpoint(shim_of(&domain->fid)->below);
	return ret;
}

static int shim_domain_open_ops(struct fid *fid, const char *name,
				uint64_t flags, void **ops, void *context)
{
	struct shim *shim = shim_of(fid);
	int ret = sl_ext_open_ops(&shim->below->ext, name, flags, ops);

	if (ret != -FI_ENOSYS)
		return ret;
	return shim->rxm_fid_ops->ops_open(fid, name, flags, ops, context);
}

static int shim_domain(struct fid_fabric *fabric, struct fi_info *info,
		       struct fid_domain **domain, void *context)
{
	struct open_call call = {.tos = SL_UNSET};
	int ret = sl_tclass_to_tos(sl_info_tclass(info).domain, &call.tos);
	struct shim *shim;

	if (ret || !info)
		return -FI_EINVAL;
	shim = calloc(1, sizeof(*shim));
	info = stack_rxm_info(info);
	open_call = &call;
	ret = shim && info ? shim_of(&fabric->fid)
				     ->rxm_ops->fabric.domain(fabric, info,
							      domain, context)
			   : -FI_ENOMEM;
	open_call = NULL;
	fi_freeinfo(info);
	if (!ret && !call.domain) {
		sl_alert(FI_LOG_DOMAIN, "this libfabric's " SL_RXM_NAME
					" cannot be stacked on " SL_NAME);
		fi_close(&(*domain)->fid);
		ret = -FI_ENOSYS;
	}
	if (ret) {
		free(shim);
		return ret;
	}

	shim_install(shim, &(*domain)->fid, (*domain)->ops);
	shim->below = call.domain;
	shim->fid_ops.fid.ops_open = shim_domain_open_ops;
	shim->ops.domain.endpoint = shim_endpoint;
	(*domain)->ops = &shim->ops.domain;
	return 0;
}

static int stack_open_rxm_fabric(const char *name, uint32_t version,
				 struct fid_fabric **fid, void *context)
{
	struct open_call call = {.tos = SL_UNSET};
	int ret;

	open_call = &call;
	stack_start_acting_as_core();
	ret = sl_core_fabric(SL_NAME ";" SL_RXM_NAME, name, version, fid,
			     context);
	stack_stop_acting_as_core();
	open_call = NULL;
	return ret;
}

int sl_rxm_fabric_open(const struct fi_fabric_attr *attr,
		       struct fid_fabric **fid, void *context)
{
	struct shim *shim = calloc(1, sizeof(*shim));
	char *name = strdup(attr->name);
	int ret;

	sl_unname_rdm_fabric(name);
	ret = shim && name ? stack_open_rxm_fabric(name, attr->api_version, fid,
						   context)
			   : -FI_ENOMEM;
	free(name);
	if (ret) {
		free(shim);
		return ret;
	}
	shim_install(shim, &(*fid)->fid, (*fid)->ops);
	shim->ops.fabric.domain = shim_domain;
	(*fid)->ops = &shim->ops.fabric;
	return 0;
}

static int stack_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr,
			 struct fid_eq **fid, void *context)
{
	return sl_rxm_eq_open(fabric, attr,
			      open_call ? open_call->tos : SL_UNSET, fid,
			      context);
}

static void stack_domain_opened(struct sl_domain *domain)
{
	if (!open_call)
		return;
	open_call->domain = domain;
	if (domain->tos == SL_UNSET)
		domain->tos = open_call->tos;
}

const struct sl_fabric_kind *sl_rxm_fabric_kind(void)
{
	static const struct sl_fabric_kind kind = {
		.eq_open = stack_eq_open,
		.msg_ep_open = sl_rxm_ep_open,
		.srx_open = sl_rxm_srx_open,
		.domain_opened = stack_domain_opened,
		.domain_open_ops = sl_credits_open_ops,
	};

	return open_call ? &kind : NULL;
}
