/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Connecting, accepting and ending a connection, and the events of each. */
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_cm.h>

#include "conn/conn.h"
#include "verbs/core.h"
#include "fid/nosys.h"

/* Reject data that tells an ofi_sl peer that trying again will not help. */
static const struct {
	uint8_t size; /* verbs' header */
	char text[23];
} no_way_back = {sizeof(no_way_back.text), SL_NAME ": no path back"};

/* Claims the right to post the connection's last event. */
static bool end_once(struct sl_conn *conn)
{
	return !(atomic_fetch_or(&conn->news, SL_CONN_OVER) & SL_CONN_OVER);
}

static struct sl_event *take_farewell(struct sl_conn *conn)
{
	struct sl_event *event = conn->farewell;

	conn->farewell = NULL;
	return event;
}

/* The CQ's reader may see the failure before the EQ's sees the connection. */
static void add_news(struct sl_conn *conn, unsigned int bits)
{
	unsigned int news = atomic_fetch_or(&conn->news, bits) | bits;

	if ((news & SL_CONN_UP) && (news & SL_CONN_DOWN) && end_once(conn))
		sl_eq_post(conn->eq, take_farewell(conn));
}

void sl_conn_went_down(struct sl_ep *ep)
{
	add_news(container_of(ep, struct sl_conn, ep), SL_CONN_DOWN);
}

/* Reports the error in @event, which is the connection's last. */
static void report(struct sl_conn *conn, struct sl_event *event, bool no_path,
		   const char *detail)
{
	struct sl_sighting seen = {
		.kind = no_path ? SL_FAILURE_NO_PATH : SL_FAILURE_CONNECT,
		.err = event->err,
		.prov_errno = event->prov_errno,
		.fatal = true,
		.detail = detail,
	};

	event->report = sl_witness_report(&conn->ep, &seen);
}

/* Ends a connection that was never made, with an error of our own. */
static void fail(struct sl_conn *conn, int ret)
{
	struct sl_event *event;

	if (!end_once(conn)) {
		sl_qp_halt(&conn->ep.qp);
		return;
	}
	sl_conn_keep_setback(conn, -ret);
	event = take_farewell(conn);
	event->err = -ret;
	event->prov_errno = -ret;
	event->len = 0;
	report(conn, event, conn->lookup,
	       conn->lookup ? conn->lookup->why.text : NULL);
	sl_qp_halt(&conn->ep.qp);
	sl_eq_post(conn->eq, event);
}

/* Picks out the failures that come of a missing path. */
static void judge_failure(struct sl_conn *conn, struct sl_event *event)
{
	if (event->err == FI_ECONNREFUSED &&
	    event->len == sizeof(no_way_back.text) &&
	    !memcmp(event->data, no_way_back.text, event->len)) {
		event->err = event->prov_errno = FI_EHOSTUNREACH;
		event->len = 0;
		report(conn, event, true,
		       "the peer found no path back to this port");
	} else if (event->err == FI_ECONNREFUSED) {
		report(conn, event, false, NULL);
		sl_conn_count_refusal(conn);
		return;
	} else if (conn->ep.seam.id && conn->query.link != SL_LINK_IWARP &&
		   !conn->ep.seam.id->route.num_paths) {
		report(conn, event, true,
		       "the kernel could not resolve the peer's address or "
		       "route");
	} else {
		report(conn, event, false, NULL);
		return;
	}
	sl_conn_keep_setback(conn, event->err);
}

void sl_conn_deliver(struct sl_event *event)
{
	struct sl_conn *conn = sl_conn_of(event->about);
	bool is_last;

	if (!conn->eq) {
		DL_APPEND(conn->early, event);
		return;
	}
	if (!event->err && event->type == FI_CONNECTED && !conn->ep.seam.qp) {
		free(event);
		fail(conn, sl_seam_missed("rdma_create_qp"));
		return;
	}
	/* verbs 2 has passed on our own failure, without its cause. */
	if (event->err && conn->route_error) {
		free(event);
		fail(conn, conn->route_error);
		return;
	}
	if (!event->err && event->type == FI_CONNECTED) {
		sl_qp_start_sending(&conn->ep.qp);
		sl_eq_post(conn->eq, event);
		add_news(conn, SL_CONN_UP);
		return;
	}
	/* A changed address is news, but the QP goes on. */
	if (event->err == FI_EADDRNOTAVAIL && (conn->news & SL_CONN_UP)) {
		sl_eq_post(conn->eq, event);
		return;
	}

	is_last = end_once(conn);
	if (!event->err)
		sl_witness_expect(&conn->ep, SL_FAILURE_PEER_CLOSED);
	else if (is_last)
		judge_failure(conn, event);

	/* Whatever is in flight ends now, not when its retries run out. */
	sl_conn_cancel_path(conn);
	sl_qp_halt(&conn->ep.qp);
	if (is_last)
		sl_eq_post(conn->eq, event);
	else
		free(event);
}

static int start(struct sl_conn *conn, const void *param, size_t paramlen)
{
	int ret;

	if (conn->started)
		return -FI_EOPBADSTATE;
	ret = sl_core_check_cm_data(&conn->ep.core->fid, param, paramlen);
	return ret ? ret : sl_conn_enable(conn);
}

static int set_tos(struct sl_conn *conn)
{
	uint8_t tos = conn->ep.tos;

	if (conn->ep.tos == SL_UNSET ||
	    !rdma_set_option(conn->ep.seam.id, RDMA_OPTION_ID,
			     RDMA_OPTION_ID_TOS, &tos, sizeof(tos)))
		return 0;
	return sl_errno();
}

/* verbs goes on to resolve the route, where the seam steps in. */
static int conn_connect(struct fid_ep *fid, const void *addr, const void *param,
			size_t paramlen)
{
	struct sl_conn *conn = sl_conn_of(&fid->fid);
	int ret =
		conn->request ? -FI_EOPBADSTATE : start(conn, param, paramlen);

	if (!ret)
		ret = set_tos(conn);
	if (ret)
		return ret;
	pthread_mutex_lock(&sl_cm_lock);
	sl_conn_note_listener(conn, addr);
	ret = fi_connect(conn->ep.core, addr, param ? param : "", paramlen);
	/* As in fi_accept(); here rxm would not take its receives back. */
	if (ret && (conn->lookup || conn->ep.domain->fabric->under_rxm)) {
		fail(conn, ret);
		ret = 0;
	}
	conn->started = !ret;
	pthread_mutex_unlock(&sl_cm_lock);
	return ret;
}

static int accept_now(struct sl_conn *conn, const void *param, size_t paramlen)
{
	int ret = conn->ep.seam.qp ? fi_accept(conn->ep.core,
					       param ? param : "", paramlen)
				   : sl_seam_missed("rdma_create_qp");

	if (ret)
		return ret;
	conn->request = NULL;
	sl_qp_start_sending(&conn->ep.qp);
	return 0;
}

/* Turns down a request that the program was told it had accepted. */
static void give_up(struct sl_conn *conn, int ret)
{
	if (conn->lookup)
		rdma_reject(conn->ep.seam.id, &no_way_back,
			    sizeof(no_way_back));
	else
		rdma_reject(conn->ep.seam.id, NULL, 0);
	fail(conn, ret);
}

static int accept_with_path(struct sl_conn *conn, const void *param,
			    size_t paramlen)
{
	int ret;

	/* The peer has given up. */
	if (conn->news & SL_CONN_OVER)
		return -FI_ECONNABORTED;
	ret = sl_conn_find_path(conn, SL_PATH_ACCEPT);
	if (!ret)
		return accept_now(conn, param, paramlen);
	if (ret != -FI_EINPROGRESS)
		return ret;

	conn->answer = sl_event_new(0, NULL, param, paramlen);
	if (conn->answer)
		return 0;
	sl_conn_cancel_path(conn);
	return -FI_ENOMEM;
}

static int conn_accept(struct fid_ep *fid, const void *param, size_t paramlen)
{
	struct sl_conn *conn = sl_conn_of(&fid->fid);
	int ret =
		conn->request ? start(conn, param, paramlen) : -FI_EOPBADSTATE;

	if (ret)
		return ret;
	pthread_mutex_lock(&sl_cm_lock);
	ret = accept_with_path(conn, param, paramlen);
	/*
	 * A failed lookup is an event, however soon it fails. So is anything
	 * under rxm, which would go on to reject a request that is gone.
	 */
	if (ret && (conn->lookup || conn->ep.domain->fabric->under_rxm)) {
		give_up(conn, ret);
		ret = 0;
	}
	conn->started = !ret;
	pthread_mutex_unlock(&sl_cm_lock);
	return ret;
}

static int accept_held(struct sl_conn *conn)
{
	int ret = accept_now(conn, conn->answer->data, conn->answer->len);

	if (!ret) {
		free(conn->answer);
		conn->answer = NULL;
	}
	return ret;
}

void sl_conn_resume(struct sl_eq *eq)
{
	struct sl_conn *conn, *next;

	DL_FOREACH_SAFE(eq->resolving, conn, next) {
		int ret = sl_conn_path_status(conn);

		if (ret == -FI_EINPROGRESS)
			continue;
		if (!ret)
			ret = conn->answer ? accept_held(conn)
					   : sl_conn_set_route(conn);
		if (ret && conn->answer)
			give_up(conn, ret);
		else if (ret)
			fail(conn, ret);
	}
}

static int conn_shutdown(struct fid_ep *fid, uint64_t flags)
{
	struct sl_conn *conn = sl_conn_of(&fid->fid);
	int ret = 0;

	/* What is held under FI_MORE was posted before the shutdown. */
	sl_domain_lock(conn->ep.domain);
	sl_progress_flush(&conn->ep.domain->progress);
	sl_domain_unlock(conn->ep.domain);

	pthread_mutex_lock(&sl_cm_lock);
	if (conn->started)
		sl_witness_expect(&conn->ep, SL_FAILURE_SHUT_DOWN);
	if (!conn->prev)
		ret = fi_shutdown(conn->ep.core, flags);
	else if (conn->answer)
		rdma_reject(conn->ep.seam.id, NULL, 0);
	if (!ret) {
		sl_conn_cancel_path(conn);
		sl_qp_halt(&conn->ep.qp);
	}
	pthread_mutex_unlock(&sl_cm_lock);
	return ret;
}

static int conn_getname(fid_t fid, void *addr, size_t *addrlen)
{
	return fi_getname(&sl_conn_of(fid)->ep.core->fid, addr, addrlen);
}

static int conn_getpeer(struct fid_ep *fid, void *addr, size_t *addrlen)
{
	return fi_getpeer(sl_conn_of(&fid->fid)->ep.core, addr, addrlen);
}

struct fi_ops_cm sl_conn_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = sl_conn_setname,
	.getname = conn_getname,
	.getpeer = conn_getpeer,
	.connect = conn_connect,
	.listen = SL_NOSYS,
	.accept = conn_accept,
	.reject = SL_NOSYS,
	.shutdown = conn_shutdown,
	.join = SL_NOSYS,
};
