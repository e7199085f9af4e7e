/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include <rdma/fi_cm.h>

#include "conn/conn.h"
#include "init/info.h"
#include "fid/nosys.h"
#include "msg/pep.h"

struct sl_pep {
	struct fid_pep fid;
	struct fid_pep *core;
	struct sl_fabric *fabric;
	struct sl_eq *eq;
	struct sl_tclass tclass;
};

static struct sl_pep *pep_of(struct fid *fid)
{
	return container_of(fid, struct sl_pep, fid.fid);
}

static struct fi_info *request_of(struct sl_event *event)
{
	if (event->err || event->type != FI_CONNREQ)
		return NULL;
	return ((struct fi_eq_cm_entry *) event->data)->info;
}

/*
 * Needs sl_cm_lock. Older releases of verbs leak a rejected request's id, and
 * use it even if an endpoint has taken it over and destroyed it.
 */
static int reject(struct sl_pep *pep, struct fid *handle, const void *param,
		  size_t paramlen)
{
	struct sl_conn *owner = handle->context;
	struct sl_seam_catch caught;
	int ret;

	if (handle->context == handle) {
		sl_core_drop_request(handle);
		return 0;
	}
	if (owner && owner->started)
		return -FI_EOPBADSTATE;
	if (owner)
		owner->request = NULL;

	sl_seam_begin(&caught);
	ret = fi_reject(pep->core, handle, param, paramlen);
	sl_seam_end();
	if (caught.id && !owner && sl_core_is_known())
		rdma_destroy_id(caught.id);
	return ret;
}

/* A request that the program will never see is refused, not left waiting. */
static void discard(struct sl_pep *pep, struct sl_event *event)
{
	struct fi_info *info = request_of(event);

	if (info) {
		reject(pep, info->handle, "", 0);
		fi_freeinfo(info);
	}
	free(event);
}

void sl_pep_deliver(struct sl_event *event)
{
	struct sl_pep *pep = pep_of(event->about);
	struct fi_info *info = request_of(event);

	if (info) {
		if (sl_set_name(&info->fabric_attr->prov_name, SL_FULL_NAME)) {
			discard(pep, event);
			return;
		}
		info->fabric_attr->prov_version = sl_prov.version;
		sl_info_adapt(info, pep->tclass);
	}
	sl_eq_post(pep->eq, event);
}

static int pep_setname(fid_t fid, void *addr, size_t addrlen)
{
	struct sl_pep *pep = pep_of(fid);
	int ret = fi_setname(&pep->core->fid, addr, addrlen);

	/* verbs may have made a new id, which belongs to no EQ. */
	if (!ret && pep->eq)
		ret = fi_pep_bind(pep->core, &pep->eq->core->fid, 0);
	return ret;
}

static int pep_getname(fid_t fid, void *addr, size_t *addrlen)
{
	return fi_getname(&pep_of(fid)->core->fid, addr, addrlen);
}

static int pep_listen(struct fid_pep *fid)
{
	struct sl_pep *pep = pep_of(&fid->fid);

	return pep->eq ? fi_listen(pep->core) : -FI_ENOEQ;
}

static int pep_reject(struct fid_pep *fid, fid_t handle, const void *param,
		      size_t paramlen)
{
	struct sl_pep *pep = pep_of(&fid->fid);
	int ret;

	if (!pep->eq || !handle || handle->fclass != FI_CLASS_CONNREQ)
		return -FI_EINVAL;
	ret = sl_core_check_cm_data(&pep->core->fid, param, paramlen);
	if (ret)
		return ret;
	pthread_mutex_lock(&sl_cm_lock);
	ret = reject(pep, handle, param, paramlen);
	pthread_mutex_unlock(&sl_cm_lock);
	return ret;
}

static int pep_getopt(fid_t fid, int level, int name, void *value, size_t *len)
{
	return fi_getopt(&pep_of(fid)->core->fid, level, name, value, len);
}

static int pep_setopt(fid_t fid, int level, int name, const void *value,
		      size_t len)
{
	return fi_setopt(&pep_of(fid)->core->fid, level, name, value, len);
}

static int pep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct sl_pep *pep = pep_of(fid);
	int ret;

	if (!sl_is_eq(other) || pep->eq)
		return -FI_EINVAL;
	ret = fi_pep_bind(pep->core, &sl_eq_of(other)->core->fid, flags);
	if (ret)
		return ret;
	pep->eq = sl_eq_of(other);
	pep->eq->users++;
	return 0;
}

static int pep_control(struct fid *fid, int command, void *arg)
{
	return fi_control(&pep_of(fid)->core->fid, command, arg);
}

static int pep_close(struct fid *fid)
{
	struct sl_pep *pep = pep_of(fid);
	struct sl_event *event;
	int ret;

	pthread_mutex_lock(&sl_cm_lock);
	while (pep->eq && (event = sl_eq_withdraw(pep->eq, fid)))
		discard(pep, event);
	ret = fi_close(&pep->core->fid);
	pthread_mutex_unlock(&sl_cm_lock);
	if (ret)
		return ret;

	if (pep->eq)
		pep->eq->users--;
	pep->fabric->users--;
	free(pep);
	return 0;
}

static struct fi_ops pep_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = pep_close,
	.bind = pep_bind,
	.control = pep_control,
	.ops_open = SL_NOSYS,
};

static struct fi_ops_ep pep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = SL_NOSYS,
	.getopt = pep_getopt,
	.setopt = pep_setopt,
	.tx_ctx = SL_NOSYS,
	.rx_ctx = SL_NOSYS,
	.rx_size_left = SL_NOSYS,
	.tx_size_left = SL_NOSYS,
};

static struct fi_ops_cm pep_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = pep_setname,
	.getname = pep_getname,
	.getpeer = SL_NOSYS,
	.connect = SL_NOSYS,
	.listen = pep_listen,
	.accept = SL_NOSYS,
	.reject = pep_reject,
	.shutdown = SL_NOSYS,
	.join = SL_NOSYS,
};

struct fid *sl_pep_core_handle(struct fid *handle)
{
	if (handle && handle->ops == &pep_fid_ops)
		return &pep_of(handle)->core->fid;
	return handle;
}

int sl_pep_open(struct fid_fabric *fabric, struct fi_info *info,
		struct fid_pep **fid, void *context)
{
	struct fi_info *core_info;
	struct sl_pep *pep;
	int ret = -FI_ENOMEM;

	if (!info)
		return -FI_EINVAL;
	pep = calloc(1, sizeof(*pep));
	core_info = sl_core_info(info, SL_CORE_NAME);
	if (pep && core_info)
		ret = fi_passive_ep(sl_fabric_of(fabric)->core, core_info,
				    &pep->core, &pep->fid.fid);
	fi_freeinfo(core_info);
	if (ret) {
		free(pep);
		return ret;
	}

	pep->fid = (struct fid_pep){
		{FI_CLASS_PEP, context, &pep_fid_ops},
		&pep_ops,
		&pep_cm_ops,
	};
	pep->tclass = sl_info_tclass(info);
	pep->fabric = sl_fabric_of(fabric);
	pep->fabric->users++;
	*fid = &pep->fid;
	return 0;
}
