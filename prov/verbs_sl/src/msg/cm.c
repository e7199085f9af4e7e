/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A connected endpoint's connection calls, events and seam hooks. */
#include <stdlib.h>
#include <string.h>

#include "fid/nosys.h"
#include "msg/acceptor.h"
#include "msg/ep.h"
#include "verbs/core.h"
#include "verbs/internals.h"

static struct sl_msg_ep *msg_ep_of_conn(struct sl_conn *conn)
{
	return container_of(conn, struct sl_msg_ep, conn);
}

static struct sl_msg_ep *msg_ep_of_seam(struct sl_seam_conn *seam)
{
	SL_ASSERT_HELD(&sl_cm_lock);
	return container_of(seam, struct sl_msg_ep, ep.seam);
}

/* Releases sl_cm_lock, and finishes any report that was begun under it. */
static void msg_ep_unlock_cm(struct sl_msg_ep *ep)
{
	sl_mutex_unlock(&sl_cm_lock);
	sl_report_store_finish(&ep->ep.domain->fabric->reports);
}

static int msg_ep_adopt_qp(struct sl_seam_conn *seam, struct ibv_qp *qp)
{
	struct sl_msg_ep *ep = msg_ep_of_seam(seam);

	if (sl_conn_state(&ep->conn) == SL_CONN_CLOSED)
		return -FI_ECONNABORTED;
	return sl_qp_attach(&ep->ep.qp, qp);
}

static int msg_ep_resolve_route(struct sl_seam_conn *seam, int timeout)
{
	return sl_conn_resolve_route(&msg_ep_of_seam(seam)->conn, timeout);
}

static void msg_ep_modify_qp(struct sl_seam_conn *seam,
			     struct ibv_qp_attr *attr, int mask)
{
	sl_conn_modify_qp(&msg_ep_of_seam(seam)->conn, seam->qp, attr, mask);
}

const struct sl_seam_hooks sl_msg_seam_hooks = {
	.prepare_qp = sl_ep_prepare_qp,
	.adopt_qp = msg_ep_adopt_qp,
	.resolve_route = msg_ep_resolve_route,
	.modify_qp = msg_ep_modify_qp,
};

int sl_msg_ep_send_reply(struct sl_conn *conn, const void *data, size_t len)
{
	struct sl_msg_ep *ep = msg_ep_of_conn(conn);
	int ret;

	if (!ep->ep.seam.qp)
		return sl_seam_missed("rdma_create_qp");
	ret = fi_accept(ep->ep.core, data ? data : "", len);
	if (!ret)
		ep->request = NULL;
	return ret;
}

void sl_msg_ep_post_connected(struct sl_conn *conn, void *event)
{
	sl_eq_post(msg_ep_of_conn(conn)->eq, event);
}

void sl_msg_ep_post_end(struct sl_conn *conn, const struct sl_conn_end *end)
{
	struct sl_msg_ep *ep = msg_ep_of_conn(conn);
	struct fi_eq_cm_entry entry = {.fid = &ep->ep.fid.fid};
	struct sl_event *event = ep->shutdown_event;

	SL_ASSERT(event);
	ep->shutdown_event = NULL;
	event->err = end->err;
	event->prov_errno = end->prov_errno;
	event->report = end->report;
	event->len = end->err ? MIN(end->len, event->len) : sizeof(entry);
	if (event->len)
		memcpy(event->data, end->err ? end->data : &entry, event->len);
	sl_eq_post(ep->eq, event);
}

void sl_msg_ep_qp_failed(struct sl_ep *ep)
{
	sl_conn_qp_failed(&container_of(ep, struct sl_msg_ep, ep)->conn);
}

/* Returns whether @event has been passed on to the program. */
static bool msg_ep_handle_event(struct sl_msg_ep *ep, struct sl_event *event)
{
	struct sl_conn_end end = {
		.err = event->err,
		.prov_errno = event->prov_errno,
		.data = event->data,
		.len = event->len,
	};

	/* The local address has changed, but the QP goes on. */
	if (event->err == FI_EADDRNOTAVAIL &&
	    sl_conn_state(&ep->conn) == SL_CONN_ESTABLISHED) {
		sl_eq_post(ep->eq, event);
		return true;
	}
	if (event->err)
		sl_conn_failed(&ep->conn, &end);
	else if (event->type != FI_CONNECTED)
		sl_conn_disconnected(&ep->conn);
	else if (ep->ep.seam.qp)
		return sl_conn_established(&ep->conn, event);
	else
		sl_conn_abort(&ep->conn, sl_seam_missed("rdma_create_qp"));
	return false;
}

void sl_msg_ep_deliver(struct sl_event *event)
{
	struct sl_msg_ep *ep = sl_msg_ep_of(event->about);

	SL_ASSERT_HELD(&sl_cm_lock);
	if (!ep->eq)
		DL_APPEND(ep->early_events, event);
	else if (!msg_ep_handle_event(ep, event))
		free(event);
}

/* Does what fi_connect() and fi_accept() both do before they take the lock. */
static int msg_ep_prepare(struct sl_msg_ep *ep, const void *param,
			  size_t paramlen)
{
	int ret = sl_core_check_cm_data(&ep->ep.core->fid, param, paramlen);

	if (!ret)
		ret = sl_msg_ep_enable(ep);
	if (!ret)
		sl_conn_prepare(&ep->conn);
	return ret;
}

/* verbs goes on to resolve the route, and the seam hands that call to conn/. */
static int msg_ep_connect_core(struct sl_msg_ep *ep, const void *addr,
			       const void *param, size_t paramlen)
{
	int ret = sl_conn_begin_connect(&ep->conn, addr);

	if (ret)
		return ret;
	ret = fi_connect(ep->ep.core, addr, param ? param : "", paramlen);
	if (ret)
		sl_conn_undo_connect(&ep->conn);
	return ret;
}

int sl_msg_ep_connect(struct fid_ep *fid, const void *addr, const void *param,
		      size_t paramlen)
{
	struct sl_msg_ep *ep = sl_msg_ep_of(&fid->fid);
	int ret = sl_conn_state(&ep->conn) == SL_CONN_IDLE
			  ? msg_ep_prepare(ep, param, paramlen)
			  : -FI_EOPBADSTATE;

	if (ret)
		return ret;
	sl_mutex_lock(&sl_cm_lock);
	ret = msg_ep_connect_core(ep, addr, param, paramlen);
	msg_ep_unlock_cm(ep);
	return ret;
}

int sl_msg_ep_accept(struct fid_ep *fid, const void *param, size_t paramlen)
{
	struct sl_msg_ep *ep = sl_msg_ep_of(&fid->fid);
	enum sl_conn_state state = sl_conn_state(&ep->conn);
	int ret = state == SL_CONN_REQUESTED || state == SL_CONN_WITHDRAWN
			  ? msg_ep_prepare(ep, param, paramlen)
			  : -FI_EOPBADSTATE;

	if (ret)
		return ret;
	sl_mutex_lock(&sl_cm_lock);
	ret = ep->eq_is_polled ? sl_conn_accept(&ep->conn, param, paramlen)
			       : sl_acceptor_accept(ep->ep.domain, &ep->conn,
						    param, paramlen);
	msg_ep_unlock_cm(ep);
	return ret;
}

void sl_msg_ep_abort(struct sl_msg_ep *ep, int ret)
{
	sl_mutex_lock(&sl_cm_lock);
	sl_conn_abort(&ep->conn, ret);
	msg_ep_unlock_cm(ep);
}

int sl_msg_ep_shutdown(struct fid_ep *fid, uint64_t flags)
{
	struct sl_msg_ep *ep = sl_msg_ep_of(&fid->fid);
	int ret = 0;

	/* What is held under FI_MORE was posted before the shutdown. */
	sl_domain_lock(ep->ep.domain);
	sl_progress_flush(&ep->ep.domain->progress);
	sl_domain_unlock(ep->ep.domain);

	sl_mutex_lock(&sl_cm_lock);
	if (sl_conn_shutdown(&ep->conn)) {
		ret = fi_shutdown(ep->ep.core, flags);
		if (!ret)
			sl_qp_halt(&ep->ep.qp);
	}
	sl_mutex_unlock(&sl_cm_lock);
	return ret;
}

int sl_msg_ep_getname(fid_t fid, void *addr, size_t *addrlen)
{
	return fi_getname(&sl_ep_of(fid)->core->fid, addr, addrlen);
}

int sl_msg_ep_getpeer(struct fid_ep *fid, void *addr, size_t *addrlen)
{
	return fi_getpeer(sl_ep_of(&fid->fid)->core, addr, addrlen);
}

struct fi_ops_cm sl_msg_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = sl_msg_ep_setname,
	.getname = sl_msg_ep_getname,
	.getpeer = sl_msg_ep_getpeer,
	.connect = sl_msg_ep_connect,
	.listen = sl_no_listen,
	.accept = sl_msg_ep_accept,
	.reject = sl_no_reject,
	.shutdown = sl_msg_ep_shutdown,
	.join = sl_no_join,
};
