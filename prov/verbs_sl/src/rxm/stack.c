/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "rdm/fabric_name.h"
#include "rxm/ep.h"
#include "rxm/stack.h"
#include "verbs/internals.h"
#include "verbs/shim.h"

/* What is added to a fabric or a domain of rxm's. */
struct stacked {
	struct sl_shim shim;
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

static struct stacked *stacked_of(const struct fid *fid)
{
	return container_of(sl_shim_of(fid), struct stacked, shim);
}

static int stacked_close(struct fid *fid)
{
	struct stacked *stacked = stacked_of(fid);
	int ret = stacked->shim.original_fid_ops->close(fid);

	if (!ret)
		free(stacked);
	return ret;
}

static void stacked_install(struct stacked *stacked, struct fid *fid, void *ops)
{
	sl_shim_install(&stacked->shim, fid, ops);
	stacked->shim.fid_ops.fid.close = stacked_close;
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

static int stacked_endpoint(struct fid_domain *domain, struct fi_info *info,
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
	ret = sl_shim_of(&domain->fid)
		      ->original_ops->domain.endpoint(domain, info, ep,
						      context);
	open_call = NULL;
	fi_freeinfo(info);
	if (!ret)
		stack_count_endpoint(stacked_of(&domain->fid)->below);
	return ret;
}

static int stacked_domain_open_ops(struct fid *fid, const char *name,
				   uint64_t flags, void **ops, void *context)
{
	struct stacked *stacked = stacked_of(fid);
	int ret = sl_ext_open_ops(&stacked->below->ext, name, flags, ops);

	if (ret != -FI_ENOSYS)
		return ret;
	return stacked->shim.original_fid_ops->ops_open(fid, name, flags, ops,
							context);
}

static int stacked_domain(struct fid_fabric *fabric, struct fi_info *info,
			  struct fid_domain **domain, void *context)
{
	struct open_call call = {.tos = SL_UNSET};
	int ret = sl_tclass_to_tos(sl_info_tclass(info).domain, &call.tos);
	struct stacked *stacked;

	if (ret || !info)
		return -FI_EINVAL;
	stacked = calloc(1, sizeof(*stacked));
	info = stack_rxm_info(info);
	open_call = &call;
	ret = stacked && info ? sl_shim_of(&fabric->fid)
					->original_ops->fabric.domain(
						fabric, info, domain, context)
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
		free(stacked);
		return ret;
	}

	stacked_install(stacked, &(*domain)->fid, (*domain)->ops);
	stacked->below = call.domain;
	stacked->shim.fid_ops.fid.ops_open = stacked_domain_open_ops;
	stacked->shim.ops.domain.endpoint = stacked_endpoint;
	(*domain)->ops = &stacked->shim.ops.domain;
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
	struct stacked *stacked = calloc(1, sizeof(*stacked));
	char *name = strdup(attr->name);
	int ret;

	sl_unname_rdm_fabric(name);
	ret = stacked && name ? stack_open_rxm_fabric(name, attr->api_version,
						      fid, context)
			      : -FI_ENOMEM;
	free(name);
	if (ret) {
		free(stacked);
		return ret;
	}
	stacked_install(stacked, &(*fid)->fid, (*fid)->ops);
	stacked->shim.ops.fabric.domain = stacked_domain;
	(*fid)->ops = &stacked->shim.ops.fabric;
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
