/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_endpoint.h>

#include "fid/domain.h"
#include "rxm/stack.h"

#define SUFFIX "-rdm"
#define CORE_PROVIDER 0

/* A copy of one of rxm's tables, which may be longer than our headers say. */
union table {
	struct fi_ops fid;
	struct fi_ops_fabric fabric;
	struct fi_ops_domain domain;
	void *room[64];
};

/* Stands behind one of rxm's objects, which points to the two copies. */
struct shim {
	union table fid_ops, ops;
	const struct fi_ops *rxm_fid_ops;
	const union table *rxm_ops;
	struct sl_domain *below;
};

_Thread_local struct sl_stacking *sl_stacking;

static pthread_mutex_t posing_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool posing;
static int usual_type;

bool sl_is_rdm_fabric(const char *name)
{
	size_t len = name ? strlen(name) : 0;

	return len > strlen(SUFFIX) &&
	       !strcmp(name + len - strlen(SUFFIX), SUFFIX);
}

int sl_name_rdm_fabric(char **name)
{
	char *longer;

	if (asprintf(&longer, "%s" SUFFIX, *name) < 0)
		return -FI_ENOMEM;
	free(*name);
	*name = longer;
	return 0;
}

void sl_unname_rdm_fabric(char *name)
{
	if (sl_is_rdm_fabric(name))
		name[strlen(name) - strlen(SUFFIX)] = '\0';
}

/* libfabric keeps a provider's type in the first int of its context. */
static void set_type(int type)
{
	memcpy(&sl_prov.context, &type, sizeof(type));
}

static void start_posing(void)
{
	pthread_mutex_lock(&posing_lock);
	memcpy(&usual_type, &sl_prov.context, sizeof(usual_type));
	set_type(CORE_PROVIDER);
	posing = true;
}

static void stop_posing(void)
{
	if (!posing)
		return;
	posing = false;
	set_type(usual_type);
	pthread_mutex_unlock(&posing_lock);
}

/* rxm only opens the entry's fabric. Attributes it takes from verbs. */
bool sl_stack_answer(const struct fi_info *hints, struct fi_info **info,
		     int *ret)
{
	if (!posing)
		return false;
	stop_posing();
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
static void copy_table(union table *copy, const void *table)
{
	size_t size = MIN(*(const size_t *) table, sizeof(*copy));

	memcpy(copy, table, size);
	copy->fid.size = size;
}

static void fit(struct shim *shim, struct fid *fid, const void *ops)
{
	shim->rxm_fid_ops = fid->ops;
	shim->rxm_ops = ops;
	copy_table(&shim->fid_ops, fid->ops);
	copy_table(&shim->ops, ops);
	shim->fid_ops.fid.close = shim_close;
	fid->ops = &shim->fid_ops.fid;
}

/* @info as rxm would have given it out. */
static struct fi_info *rxm_info(const struct fi_info *info)
{
	struct fi_info *copy = sl_core_info(info, SL_RDM_CORE_NAME);

	if (copy && copy->fabric_attr)
		sl_unname_rdm_fabric(copy->fabric_attr->name);
	return copy;
}

static int rdm_endpoint(struct fid_domain *domain, struct fi_info *info,
			struct fid_ep **ep, void *context)
{
	struct sl_stacking stacking = {.tos = SL_UNSET};
	int ret = sl_tclass_to_tos(sl_info_tclass(info).tx, &stacking.tos);

	if (ret || !info)
		return -FI_EINVAL;
	info = rxm_info(info);
	if (!info)
		return -FI_ENOMEM;
	sl_stacking = &stacking;
	ret = shim_of(&domain->fid)
		      ->rxm_ops->domain.endpoint(domain, info, ep, context);
	sl_stacking = NULL;
	fi_freeinfo(info);
	return ret;
}

static int rdm_domain_open_ops(struct fid *fid, const char *name,
			       uint64_t flags, void **ops, void *context)
{
	struct shim *shim = shim_of(fid);
	int ret = sl_ext_open_ops(&shim->below->total, name, flags, ops);

	if (ret != -FI_ENOSYS)
		return ret;
	return shim->rxm_fid_ops->ops_open(fid, name, flags, ops, context);
}

static int rdm_domain(struct fid_fabric *fabric, struct fi_info *info,
		      struct fid_domain **domain, void *context)
{
	struct sl_stacking stacking = {.tos = SL_UNSET};
	int ret = sl_tclass_to_tos(sl_info_tclass(info).domain, &stacking.tos);
	struct shim *shim;

	if (ret || !info)
		return -FI_EINVAL;
	shim = calloc(1, sizeof(*shim));
	info = rxm_info(info);
	sl_stacking = &stacking;
	ret = shim && info ? shim_of(&fabric->fid)
				     ->rxm_ops->fabric.domain(fabric, info,
							      domain, context)
			   : -FI_ENOMEM;
	sl_stacking = NULL;
	fi_freeinfo(info);
	if (!ret && !stacking.domain) {
		sl_alert(FI_LOG_DOMAIN, "this libfabric's " SL_RXM_NAME
					" cannot be stacked on " SL_NAME);
		fi_close(&(*domain)->fid);
		ret = -FI_ENOSYS;
	}
	if (ret) {
		free(shim);
		return ret;
	}

	fit(shim, &(*domain)->fid, (*domain)->ops);
	shim->below = stacking.domain;
	shim->fid_ops.fid.ops_open = rdm_domain_open_ops;
	shim->ops.domain.endpoint = rdm_endpoint;
	(*domain)->ops = &shim->ops.domain;
	return 0;
}

static int open_rxm(const char *name, uint32_t version, struct fid_fabric **fid,
		    void *context)
{
	struct sl_stacking stacking = {.tos = SL_UNSET};
	int ret;

	sl_stacking = &stacking;
	start_posing();
	ret = sl_core_fabric(SL_NAME ";" SL_RXM_NAME, name, version, fid,
			     context);
	stop_posing();
	sl_stacking = NULL;
	return ret;
}

int sl_rdm_fabric_open(const struct fi_fabric_attr *attr,
		       struct fid_fabric **fid, void *context)
{
	struct shim *shim = calloc(1, sizeof(*shim));
	char *name = strdup(attr->name);
	int ret;

	sl_unname_rdm_fabric(name);
	ret = shim && name ? open_rxm(name, attr->api_version, fid, context)
			   : -FI_ENOMEM;
	free(name);
	if (ret) {
		free(shim);
		return ret;
	}
	fit(shim, &(*fid)->fid, (*fid)->ops);
	shim->ops.fabric.domain = rdm_domain;
	(*fid)->ops = &shim->ops.fabric;
	return 0;
}
