/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include <rdma/fi_cm.h>

#include "conn/conn.h"
#include "verbs/core.h"
#include "fid/cq.h"

/* Binding the EQ is the one call in which verbs shows whose id is whose. */
static int claim_id(struct sl_conn *conn, struct sl_eq *eq)
{
	struct sl_seam_catch caught;
	int ret;

	sl_seam_begin(&caught);
	ret = fi_ep_bind(conn->ep.core, &eq->core->fid, 0);
	sl_seam_end();
	if (ret)
		return ret;
	if (!caught.id)
		return sl_seam_missed("rdma_migrate_id");
	/* verbs leaves it out of an id that fi_setname() made. */
	if (!caught.id->context)
		caught.id->context = conn->id_context ? conn->id_context
						      : &conn->ep.core->fid;
	conn->id_context = caught.id->context;
	return sl_seam_claim(&conn->ep.seam, caught.id);
}

static int bind_eq(struct sl_conn *conn, struct sl_eq *eq)
{
	struct sl_event *event, *next;
	int ret = conn->eq ? -FI_EINVAL : claim_id(conn, eq);

	if (ret)
		return ret;
	conn->eq = eq;
	eq->users++;
	/* rxm could do nothing with a port's error but log it again. */
	pthread_mutex_lock(&sl_report_lock);
	conn->ep.witness.eq = eq->fabric->under_rxm ? NULL : eq;
	pthread_mutex_unlock(&sl_report_lock);
	if (eq->tos != SL_UNSET)
		conn->ep.tos = eq->tos;
	DL_FOREACH_SAFE(conn->early, event, next) {
		DL_DELETE(conn->early, event);
		sl_conn_deliver(event);
	}
	return 0;
}

static int conn_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct sl_conn *conn = sl_conn_of(fid);
	int ret;

	if (!sl_is_eq(other))
		return sl_ep_bind(&conn->ep, other, flags);
	pthread_mutex_lock(&sl_cm_lock);
	ret = bind_eq(conn, sl_eq_of(other));
	pthread_mutex_unlock(&sl_cm_lock);
	return ret;
}

/* verbs replaces the id, and with it any QP. */
int sl_conn_setname(fid_t fid, void *addr, size_t addrlen)
{
	struct sl_conn *conn = sl_conn_of(fid);
	int ret, claimed = 0;
	char *hooks;

	if (conn->ep.enabled || conn->request)
		return -FI_EOPBADSTATE;
	/* A hook hides verbs' own fid, until an EQ shows it. */
	if (!conn->eq && !fi_param_get_str(NULL, "hook", &hooks) && *hooks) {
		sl_alert(FI_LOG_EP_CTRL, "under FI_HOOK, bind an endpoint's EQ "
					 "before fi_setname()");
		return -FI_ENOEQ;
	}
	pthread_mutex_lock(&sl_cm_lock);
	sl_seam_release(&conn->ep.seam);
	ret = fi_setname(&conn->ep.core->fid, addr, addrlen);
	if (conn->eq)
		claimed = claim_id(conn, conn->eq);
	pthread_mutex_unlock(&sl_cm_lock);
	return ret ? ret : claimed;
}

int sl_conn_enable(struct sl_conn *conn)
{
	int ret;

	if (!conn->ep.seam.id) {
		SL_WARN(FI_LOG_EP_CTRL, "the endpoint is bound to no EQ\n");
		return -FI_ENOEQ;
	}
	pthread_mutex_lock(&sl_cm_lock);
	ret = conn->ep.enabled ? 0 : sl_conn_take_setback(conn);
	if (!ret)
		ret = sl_ep_enable(&conn->ep);
	pthread_mutex_unlock(&sl_cm_lock);
	return ret;
}

static int conn_control(struct fid *fid, int command, void *arg)
{
	if (command != FI_ENABLE)
		return -FI_ENOSYS;
	return sl_conn_enable(sl_conn_of(fid));
}

static void free_events(struct sl_conn *conn)
{
	struct sl_event *event, *next;

	DL_FOREACH_SAFE(conn->early, event, next)
		free(event);
	free(conn->farewell);
	free(conn->answer);
}

static int conn_close(struct fid *fid)
{
	struct sl_conn *conn = sl_conn_of(fid);
	struct sl_cq *cq = conn->ep.qp.rq.queue.cq;

	pthread_mutex_lock(&sl_cm_lock);
	sl_conn_cancel_path(conn);
	sl_ep_cleanup(&conn->ep);
	if (conn->eq) {
		sl_eq_purge(conn->eq, fid);
		conn->eq->users--;
	}
	/*
	 * If the program was told that it was accepted, it will not reject it.
	 */
	if (conn->request && conn->started)
		sl_core_drop_request(conn->request);
	else if (conn->request)
		conn->request->context = conn->request;
	pthread_mutex_unlock(&sl_cm_lock);

	free_events(conn);
	if (cq && conn->ep.domain->fabric->under_rxm)
		sl_conn_bury(conn, container_of(cq, struct sl_cq_fid, cq));
	else
		free(conn);
	return 0;
}

static struct fi_ops conn_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = conn_close,
	.bind = conn_bind,
	.control = conn_control,
	.ops_open = sl_ep_open_ops,
};

static const struct sl_ep_kind conn_kind = {
	.ops = &conn_fid_ops,
	.msg = &sl_msg_ops,
	.hooks = &sl_conn_hooks,
	.path = sl_conn_get_path,
	.went_down = sl_conn_went_down,
};

int sl_conn_open(struct sl_domain *domain, const struct fi_info *info,
		 struct fid_ep **fid, void *context)
{
	struct sl_conn *conn = calloc(1, sizeof(*conn));
	struct fi_eq_cm_entry entry = {0};
	int ret;

	if (!conn)
		return -FI_ENOMEM;
	entry.fid = &conn->ep.fid.fid;
	conn->farewell =
		sl_event_new(FI_SHUTDOWN, entry.fid, &entry, sizeof(entry));
	if (!conn->farewell) {
		free(conn);
		return -FI_ENOMEM;
	}
	conn->ep.levels = &conn->levels;
	if (info->handle && info->handle->fclass == FI_CLASS_CONNREQ)
		conn->request = info->handle;
	else if (domain->fabric->under_rxm)
		sl_conn_note_peer(conn, info->dest_addr);

	/* An id that is taken over has events. A new one may block, in 1.17. */
	if (info->handle)
		pthread_mutex_lock(&sl_cm_lock);
	ret = sl_ep_init(&conn->ep, domain, info, &conn_kind, context);
	if (!ret && conn->request)
		conn->request->context = conn;
	if (info->handle)
		pthread_mutex_unlock(&sl_cm_lock);
	if (ret) {
		free_events(conn);
		free(conn);
		return ret;
	}

	conn->ep.fid.cm = &sl_conn_cm_ops;
	if (domain->fabric->under_rxm)
		conn->ep.fid.msg = &sl_rxm_msg_ops;
	conn->ep.fid.rma = &sl_rma_ops;
	conn->ep.fid.atomic = &sl_atomic_ops;
	*fid = &conn->ep.fid;
	return 0;
}
