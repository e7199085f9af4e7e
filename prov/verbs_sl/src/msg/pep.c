/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "fid/eq_pair.h"
#include "fid/nosys.h"
#include "msg/ep.h"
#include "msg/pep.h"
#include "verbs/core.h"
#include "verbs/internals.h"

/* This stands for the owner of a request whose endpoint has closed. */
static char closed_endpoint;

struct sl_pep {
	struct fid_pep fid;
	struct fid_pep *core;
	struct sl_fabric *fabric;
	struct sl_eq *eq;
	struct sl_eq_client eq_client;
	struct sl_tclass tclass;
};

static struct sl_pep *pep_of(struct fid *fid)
{
	return container_of(fid, struct sl_pep, fid.fid);
}

static struct fi_info *event_request(struct sl_event *event)
{
	if (event->err || event->type != FI_CONNREQ)
		return NULL;
	return ((struct fi_eq_cm_entry *) event->data)->info;
}

void sl_pep_orphan_request(struct fid *handle)
{
	SL_ASSERT_HELD(&sl_cm_lock);
	*sl_verbs_request_owner(handle) = &closed_endpoint;
}

/*
 * Older releases of verbs leak a rejected request's id. They also use that id
 * even if an endpoint has taken it over and destroyed it.
 */
static int pep_reject_request(struct sl_pep *pep, struct fid *handle,
			      const void *param, size_t paramlen)
{
	void *owner = *sl_verbs_request_owner(handle);
	struct sl_msg_ep *ep = owner;
	struct sl_seam_catch caught;
	int ret;

	SL_ASSERT_HELD(&sl_cm_lock);
	if (owner == &closed_endpoint) {
		sl_verbs_free_request(handle);
		return 0;
	}
	if (ep && sl_conn_is_started(&ep->conn))
		return -FI_EOPBADSTATE;
	if (ep) {
		ep->request = NULL;
		sl_conn_rejected(&ep->conn);
	}

	sl_seam_begin(&caught);
	ret = fi_reject(pep->core, handle, param, paramlen);
	sl_seam_end();
	if (caught.id && !ep)
		sl_verbs_destroy_rejected_id(caught.id);
	return ret;
}

/* A request that the program will never see is refused, not left waiting. */
static void pep_discard_event(struct sl_pep *pep, struct sl_event *event)
{
	struct fi_info *info = event_request(event);

	if (info) {
		pep_reject_request(pep, info->handle, "", 0);
		fi_freeinfo(info);
	}
	free(event);
}

static int pep_name_request(const struct sl_pep *pep,
			    struct fi_fabric_attr *attr)
{
	if (pep->fabric->keeps_stock_name)
		return 0;
	attr->prov_version = sl_prov.version;
	return sl_set_name(&attr->prov_name, SL_FULL_NAME);
}

static void pep_deliver(struct sl_event *event)
{
	struct sl_pep *pep = pep_of(event->about);
	struct fi_info *info = event_request(event);

	if (info) {
		if (pep_name_request(pep, info->fabric_attr)) {
			pep_discard_event(pep, event);
			return;
		}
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
	sl_mutex_lock(&sl_cm_lock);
	ret = pep_reject_request(pep, handle, param, paramlen);
	sl_mutex_unlock(&sl_cm_lock);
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
	int ret = sl_eq_pair_unwrap(pep->fabric, &other);

	if (ret)
		return ret;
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

	sl_mutex_lock(&sl_cm_lock);
	while (pep->eq && (event = sl_eq_withdraw(pep->eq, fid)))
		pep_discard_event(pep, event);
	ret = fi_close(&pep->core->fid);
	sl_mutex_unlock(&sl_cm_lock);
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
	.ops_open = sl_no_ops_open,
};

static struct fi_ops_ep pep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = sl_no_cancel,
	.getopt = pep_getopt,
	.setopt = pep_setopt,
	.tx_ctx = sl_no_tx_ctx,
	.rx_ctx = sl_no_rx_ctx,
	.rx_size_left = sl_no_size_left,
	.tx_size_left = sl_no_size_left,
};

static struct fi_ops_cm pep_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = pep_setname,
	.getname = pep_getname,
	.getpeer = sl_no_getpeer,
	.connect = sl_no_connect,
	.listen = pep_listen,
	.accept = sl_no_accept,
	.reject = pep_reject,
	.shutdown = sl_no_shutdown,
	.join = sl_no_join,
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
				    &pep->core, &pep->eq_client);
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
	pep->eq_client = (struct sl_eq_client){&pep->fid.fid, pep_deliver};
	pep->tclass = sl_info_tclass(info);
	pep->fabric = sl_fabric_of(fabric);
	pep->fabric->users++;
	*fid = &pep->fid;
	return 0;
}
