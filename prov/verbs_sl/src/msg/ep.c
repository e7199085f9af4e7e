/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "fid/eq_pair.h"
#include "msg/ep.h"
#include "msg/pep.h"
#include "msg/srx.h"
#include "verbs/internals.h"

/* Binding the EQ is the one call in which verbs shows an endpoint's CM id. */
static int msg_ep_claim_id(struct sl_msg_ep *ep, struct sl_eq *eq)
{
	struct sl_seam_catch caught;
	int ret;

	SL_ASSERT_HELD(&sl_cm_lock);
	sl_seam_begin(&caught);
	ret = fi_ep_bind(ep->ep.core, &eq->core->fid, 0);
	sl_seam_end();
	if (ret)
		return ret;
	if (!caught.id)
		return sl_seam_missed("rdma_migrate_id");
	ep->id_context = sl_verbs_fix_id_context(
		caught.id, ep->id_context ? ep->id_context : &ep->ep.core->fid);
	ret = sl_seam_claim(&ep->ep.seam, caught.id);
	ep->conn.id = ep->ep.seam.id;
	return ret;
}

static int msg_ep_bind_eq(struct sl_msg_ep *ep, struct sl_eq *eq)
{
	struct sl_event *event, *next;
	int ret = ep->eq ? -FI_EINVAL : msg_ep_claim_id(ep, eq);

	if (ret)
		return ret;
	ep->eq = eq;
	ep->conn.wake = &eq->wake;
	eq->users++;
	DL_FOREACH_SAFE(ep->early_events, event, next) {
		DL_DELETE(ep->early_events, event);
		sl_msg_ep_deliver(event);
	}
	return 0;
}

static int msg_ep_bind_srx(struct sl_ep *ep, struct sl_srx *srx)
{
	struct sl_qp *qp = &ep->qp;

	if (ep->enabled)
		return -FI_EOPBADSTATE;
	if (srx->domain != ep->domain)
		return -FI_EDOMAIN;
	if (qp->srq || qp->rq.queue.held || qp->bounce.receive_count)
		return -FI_EINVAL;
	sl_domain_lock(ep->domain);
	qp->srq = &srx->srq;
	sl_bounce_disable(&qp->rq);
	srx->users++;
	sl_domain_unlock(ep->domain);
	return 0;
}

int sl_msg_ep_bind(struct sl_msg_ep *ep, struct fid *other, uint64_t flags)
{
	int ret;

	if (sl_is_srx(other))
		return msg_ep_bind_srx(&ep->ep, sl_srx_of(other));
	if (!sl_is_eq(other))
		return sl_ep_bind_cq(&ep->ep, other, flags);
	sl_mutex_lock(&sl_cm_lock);
	ret = msg_ep_bind_eq(ep, sl_eq_of(other));
	sl_mutex_unlock(&sl_cm_lock);
	return ret;
}

static int msg_ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct sl_msg_ep *ep = sl_msg_ep_of(fid);
	int ret = sl_eq_pair_unwrap(ep->ep.domain->fabric, &other);

	if (!ret)
		ret = sl_msg_ep_bind(ep, other, flags);
	if (!ret && sl_is_eq(other))
		ep->ep.diag.port_errors = sl_eq_port_errors_init(
			&ep->port_errors, ep->eq, fid, &ep->ep.domain->fid.fid);
	return ret;
}

/*
 * verbs replaces the CM id. libfabric 1.17 waits for the new one's address, so
 * that runs without sl_cm_lock. Neither id can have events yet.
 */
int sl_msg_ep_setname(fid_t fid, void *addr, size_t addrlen)
{
	struct sl_msg_ep *ep = sl_msg_ep_of(fid);
	int ret, claimed = 0;

	if (ep->ep.enabled || sl_conn_state(&ep->conn) != SL_CONN_IDLE)
		return -FI_EOPBADSTATE;
	/* A hook hides verbs' own fid, until binding an EQ shows it. */
	if (!ep->eq && sl_verbs_is_hooked()) {
		sl_alert(FI_LOG_EP_CTRL, "under FI_HOOK, bind an endpoint's EQ "
					 "before fi_setname()");
		return -FI_ENOEQ;
	}
	sl_mutex_lock(&sl_cm_lock);
	sl_seam_release(&ep->ep.seam);
	ep->conn.id = NULL;
	sl_mutex_unlock(&sl_cm_lock);

	ret = fi_setname(&ep->ep.core->fid, addr, addrlen);

	sl_mutex_lock(&sl_cm_lock);
	if (ep->eq)
		claimed = msg_ep_claim_id(ep, ep->eq);
	sl_mutex_unlock(&sl_cm_lock);
	return ret ? ret : claimed;
}

int sl_msg_ep_enable(struct sl_msg_ep *ep)
{
	int ret;

	if (!ep->conn.id) {
		SL_WARN(FI_LOG_EP_CTRL, "the endpoint is bound to no EQ\n");
		return -FI_ENOEQ;
	}
	if (ep->ep.enabled)
		return 0;
	ret = sl_ep_reserve(&ep->ep);
	if (ret)
		return ret;
	sl_mutex_lock(&sl_cm_lock);
	ret = sl_ep_enable_core(&ep->ep);
	sl_mutex_unlock(&sl_cm_lock);
	return ret;
}

static int msg_ep_control(struct fid *fid, int command, void *arg)
{
	if (command != FI_ENABLE)
		return -FI_ENOSYS;
	return sl_msg_ep_enable(sl_msg_ep_of(fid));
}

void sl_msg_ep_count(struct fid *fid, struct fi_sl_stats *stats)
{
	stats->path_levels = sl_msg_ep_of(fid)->conn.sl_mask;
}

int sl_msg_ep_get_path(struct fid *fid, fi_addr_t dest, struct fi_sl_path *path)
{
	return sl_conn_get_path(&sl_msg_ep_of(fid)->conn, path);
}

/* The program may still reject a request, unless it has called fi_accept(). */
static void msg_ep_leave_request(struct sl_msg_ep *ep)
{
	if (ep->request && sl_conn_is_started(&ep->conn))
		sl_verbs_free_request(ep->request);
	else if (ep->request)
		sl_pep_orphan_request(ep->request);
}

void sl_msg_ep_cleanup(struct sl_msg_ep *ep)
{
	struct sl_event *event, *next;

	sl_mutex_lock(&sl_cm_lock);
	msg_ep_leave_request(ep);
	sl_conn_close(&ep->conn);
	sl_mutex_unlock(&sl_cm_lock);

	sl_ep_stop(&ep->ep);

	sl_mutex_lock(&sl_cm_lock);
	sl_ep_close_core(&ep->ep);
	sl_mutex_unlock(&sl_cm_lock);

	sl_ep_cleanup(&ep->ep);
	if (ep->ep.qp.srq)
		container_of(ep->ep.qp.srq, struct sl_srx, srq)->users--;
	if (ep->eq) {
		sl_eq_purge(ep->eq, &ep->ep.fid.fid);
		ep->eq->users--;
	}
	DL_FOREACH_SAFE(ep->early_events, event, next)
		free(event);
	free(ep->shutdown_event);
}

static int msg_ep_close(struct fid *fid)
{
	struct sl_msg_ep *ep = sl_msg_ep_of(fid);

	sl_msg_ep_cleanup(ep);
	free(ep);
	return 0;
}

/*
 * An id that is taken over can have events, so sl_cm_lock is held for that. A
 * new id has none, and libfabric 1.17 may block while it makes one.
 */
static int msg_ep_open_core(struct sl_msg_ep *ep, const struct fi_info *info)
{
	int ret;

	if (!info->handle)
		return sl_ep_start(&ep->ep, info, NULL, &ep->eq_client);
	sl_mutex_lock(&sl_cm_lock);
	ret = sl_ep_start(&ep->ep, info, sl_pep_core_handle(info->handle),
			  &ep->eq_client);
	if (!ret && ep->request)
		*sl_verbs_request_owner(ep->request) = ep;
	sl_mutex_unlock(&sl_cm_lock);
	return ret;
}

int sl_msg_ep_start(struct sl_msg_ep *ep, const struct fi_info *info,
		    const struct sl_conn_owner *owner)
{
	struct fid *fid = &ep->ep.fid.fid;
	int ret;

	if (info->handle && info->handle->fclass == FI_CLASS_CONNREQ)
		ep->request = info->handle;
	sl_conn_init(&ep->conn, ep->request);
	ep->conn.owner = owner;
	ep->conn.qp = &ep->ep.qp;
	ep->conn.diag = &ep->ep.diag;
	ep->conn.settings = &ep->ep.domain->fabric->settings;
	ep->conn.tos = ep->ep.tos;
	ep->eq_client = (struct sl_eq_client){fid, sl_msg_ep_deliver};
	ep->ep.fid.rma = &sl_rma_ops;
	ep->ep.fid.atomic = &sl_atomic_ops;

	ep->shutdown_event =
		sl_event_new(FI_SHUTDOWN, fid, NULL, SL_VERBS_CM_DATA_MAX);
	ret = ep->shutdown_event ? msg_ep_open_core(ep, info) : -FI_ENOMEM;
	if (ret)
		free(ep->shutdown_event);
	return ret;
}

static struct fi_ops msg_ep_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = msg_ep_close,
	.bind = msg_ep_bind,
	.control = msg_ep_control,
	.ops_open = sl_ep_open_ops,
};

static const struct sl_ep_kind msg_ep_kind = {
	.ops = &msg_ep_fid_ops,
	.cm = &sl_msg_cm_ops,
	.msg = &sl_msg_ops,
	.locked_msg = &sl_msg_ops_locked,
	.hooks = &sl_msg_seam_hooks,
	.post = sl_msg_ep_post,
	.count = sl_msg_ep_count,
	.path = sl_msg_ep_get_path,
	.qp_failed = sl_msg_ep_qp_failed,
};

static const struct sl_conn_owner msg_conn_owner = {
	.accept = sl_msg_ep_send_reply,
	.established = sl_msg_ep_post_connected,
	.ended = sl_msg_ep_post_end,
};

int sl_msg_ep_open(struct sl_domain *domain, const struct fi_info *info,
		   struct fid_ep **fid, void *context)
{
	struct sl_msg_ep *ep = calloc(1, sizeof(*ep));
	int ret;

	if (!ep)
		return -FI_ENOMEM;
	ret = sl_ep_init(&ep->ep, domain, info, &msg_ep_kind, context);
	if (!ret)
		ret = sl_ep_use_bounce(&ep->ep, info,
				       domain->fabric->settings.rx_pool.size);
	if (!ret)
		ret = sl_msg_ep_start(ep, info, &msg_conn_owner);
	if (ret)
		free(ep);
	else
		*fid = &ep->ep.fid;
	return ret;
}
