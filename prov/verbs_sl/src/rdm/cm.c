/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An RDM endpoint's listener, and the events of its connections. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "rdm/cm.h"
#include "rdm/post.h"
#include "verbs/internals.h"

#define RESOLVE_TIMEOUT_MS 2000
#define RETRIES_MAX 7

/* The status of a rejection by a kernel that has no such listener. */
#define REJECT_INVALID_SERVICE_ID 8

struct sl_rdm_ended_id {
	struct rdma_cm_id *id;
	struct sl_rdm_ended_id *next;
};

static bool port_is_down(struct ibv_context *device, uint8_t number)
{
	struct ibv_port_attr port;

	return !ibv_query_port(device, number, &port) &&
	       port.state < IBV_PORT_ACTIVE;
}

static bool id_port_is_down(const struct rdma_cm_id *id)
{
	return port_is_down(id->verbs, id->port_num);
}

bool sl_rdm_port_is_down(const struct sl_rdm_conn *conn)
{
	return port_is_down(conn->ep->progress->pd->context,
			    conn->diag.path.port);
}

void sl_rdm_cm_disconnect(struct sl_rdm_ep *ep, struct rdma_cm_id *id)
{
	struct sl_rdm_ended_id *ended =
		id_port_is_down(id) ? malloc(sizeof(*ended)) : NULL;

	if (!ended) {
		rdma_destroy_id(id);
		return;
	}
	id->context = NULL;
	ended->id = id;
	LL_PREPEND(ep->ended_ids, ended);
}

static void cm_destroy_first_ended_id(struct sl_rdm_ep *ep)
{
	struct sl_rdm_ended_id *ended = ep->ended_ids;

	ep->ended_ids = ended->next;
	rdma_destroy_id(ended->id);
	free(ended);
}

int sl_rdm_cm_bind(struct sl_rdm_ep *ep, const struct sockaddr *addr)
{
	struct rdma_cm_id *id;
	int ret;

	if (rdma_create_id(ep->cm_channel, &id, NULL, RDMA_PS_TCP))
		return sl_errno();
	if (rdma_bind_addr(id, (struct sockaddr *) addr)) {
		ret = sl_errno();
		SL_WARN(FI_LOG_EP_CTRL,
			"cannot bind to the endpoint's address: %s\n",
			strerror(-ret));
		rdma_destroy_id(id);
		return ret;
	}
	if (ep->listener)
		rdma_destroy_id(ep->listener);
	ep->listener = id;
	return 0;
}

int sl_rdm_cm_open(struct sl_rdm_ep *ep, const struct sockaddr *addr)
{
	union sl_ip any = {.sa.sa_family =
				   ep->domain->addr_format == FI_SOCKADDR_IN6
					   ? AF_INET6
					   : AF_INET};
	int ret;

	ep->cm_channel = rdma_create_event_channel();
	if (!ep->cm_channel)
		return sl_errno();
	ret = sl_set_nonblocking(ep->cm_channel->fd);
	if (!ret)
		ret = sl_rdm_cm_bind(ep, addr ? addr : &any.sa);
	if (ret)
		rdma_destroy_event_channel(ep->cm_channel);
	return ret;
}

void sl_rdm_cm_close(struct sl_rdm_ep *ep)
{
	while (ep->ended_ids)
		cm_destroy_first_ended_id(ep);
	rdma_destroy_id(ep->listener);
	rdma_destroy_event_channel(ep->cm_channel);
}

struct sl_hello sl_rdm_own_hello(const struct sl_rdm_conn *conn)
{
	const struct sl_rdm_config *config = &conn->ep->domain->config;

	return (struct sl_hello){
		.process = conn->peer->own_process,
		.conn_index = conn->peer->number & INT32_MAX,
		.window = config->window,
		.uses_credits = true,
		.port = be16toh(rdma_get_src_port(conn->ep->listener)),
		.eager_size = config->eager_size,
		.replay.id = conn->replay_id,
		.replay.peer_id =
			conn->outage.is_on ? conn->remote.replay.id : 0,
		.replay.received = conn->received,
		.replay.attempt = conn->attempt,
	};
}

struct rdma_conn_param sl_rdm_cm_param(const void *data, size_t len)
{
	return (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = len,
		.responder_resources = RDMA_MAX_RESP_RES,
		.initiator_depth = RDMA_MAX_INIT_DEPTH,
		.flow_control = 1,
		.retry_count = RETRIES_MAX,
		.rnr_retry_count = RETRIES_MAX,
		.srq = 1,
	};
}

static void cm_resolve_address(struct sl_rdm_conn *conn)
{
	union sl_ip source =
		sl_ip_with_port(rdma_get_local_addr(conn->ep->listener), 0);
	struct sockaddr *peer = &conn->peer->ip.sa;
	int ret = sl_conn_begin_connect(&conn->base, peer);

	conn->attempt++;
	if (!ret && rdma_resolve_addr(conn->base.id, &source.sa, peer,
				      RESOLVE_TIMEOUT_MS))
		ret = sl_errno();
	if (ret)
		sl_conn_abort(&conn->base, ret);
}

int sl_rdm_connect(struct sl_rdm_ep *ep, struct sl_rdm_peer *peer)
{
	struct rdma_cm_id *id;
	int ret;

	if (rdma_create_id(ep->cm_channel, &id, NULL, RDMA_PS_TCP))
		return sl_errno();
	ret = sl_rdm_conn_open(ep, peer, id, true, &peer->conn);
	if (ret)
		rdma_destroy_id(id);
	else
		cm_resolve_address(peer->conn);
	return ret;
}

int sl_rdm_connect_again(struct sl_rdm_conn *conn)
{
	struct rdma_cm_id *id;
	int ret;

	if (rdma_create_id(conn->ep->cm_channel, &id, NULL, RDMA_PS_TCP))
		return sl_errno();
	ret = sl_rdm_conn_use_id(conn, id, true);
	if (ret)
		rdma_destroy_id(id);
	else
		cm_resolve_address(conn);
	return ret;
}

static int cm_address_resolved(struct sl_rdm_conn *conn)
{
	int ret = sl_rdm_conn_create_qp(conn);

	if (ret)
		return ret;
	sl_conn_prepare(&conn->base);
	return sl_conn_resolve_route(&conn->base, RESOLVE_TIMEOUT_MS);
}

static int cm_send_request(struct sl_rdm_conn *conn)
{
	struct sl_hello hello = sl_rdm_own_hello(conn);
	struct sl_cm_data data = sl_wire_request(&hello);
	struct rdma_conn_param param = sl_rdm_cm_param(data.bytes, data.len);

	return rdma_connect(conn->base.id, &param) ? sl_errno() : 0;
}

static void cm_established(struct sl_rdm_conn *conn,
			   const struct sl_rdm_cm_event *event)
{
	struct sl_hello hello;
	const char *fault =
		conn->initiated
			? sl_wire_parse_reply(event->data, event->len, &hello)
			: NULL;

	if (fault) {
		conn->peer->error = FI_ECONNREFUSED;
		sl_rdm_conn_fail(conn, FI_EREMOTEIO, fault);
		return;
	}
	if (conn->initiated && conn->outage.is_on &&
	    !sl_rdm_is_named_by(conn, &hello)) {
		sl_rdm_give_up(conn, FI_ECONNRESET, SL_PEER_FORGOT);
		return;
	}
	if (conn->initiated)
		sl_rdm_conn_set_remote(conn, &hello);
	sl_conn_established(&conn->base, NULL);
}

static void cm_rejected(struct sl_rdm_conn *conn,
			const struct sl_rdm_cm_event *event)
{
	int reason = sl_wire_parse_reject(event->data, event->len);
	struct sl_conn_end end = {.err = FI_ECONNREFUSED,
				  .prov_errno = -event->status};

	/*
	 * The peer's own request is on its way. If it is not, this end retries.
	 */
	if (reason == SL_REJECT_CROSSED) {
		if (!conn->outage.is_on)
			sl_rdm_peer_connect_failed(conn,
						   &(struct sl_conn_end){0});
		sl_rdm_conn_end(conn);
		return;
	}
	if (conn->outage.is_on &&
	    (reason || event->status == REJECT_INVALID_SERVICE_ID)) {
		sl_rdm_give_up(conn, FI_ECONNREFUSED,
			       reason ? SL_PEER_FORGOT : SL_PEER_CLOSED);
		return;
	}
	conn->is_unwanted = reason;
	if (event->len) {
		end.data = event->data + 1;
		end.len = MIN(event->data[0], event->len - 1);
	}
	sl_conn_failed(&conn->base, &end);
}

static void cm_failed(struct sl_rdm_conn *conn, int err)
{
	sl_conn_failed(&conn->base,
		       &(struct sl_conn_end){.err = err, .prov_errno = err});
}

static void cm_dispatch(struct sl_rdm_conn *conn,
			const struct sl_rdm_cm_event *event)
{
	int ret = 0;

	switch (event->type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		ret = cm_address_resolved(conn);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		ret = cm_send_request(conn);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		cm_established(conn, event);
		break;
	case RDMA_CM_EVENT_REJECTED:
		cm_rejected(conn, event);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		cm_failed(conn,
			  event->status < 0 ? -event->status : FI_EHOSTUNREACH);
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		conn->replays = false;
		cm_failed(conn, FI_ENODEV);
		break;
	default:
		break;
	}
	if (ret)
		sl_conn_abort(&conn->base, ret);
}

/* A peer that replays disconnects only when the connection is over. */
static void cm_disconnected(struct sl_rdm_conn *conn)
{
	if (conn->outage.is_on) {
		sl_rdm_give_up(conn, FI_ECONNRESET, SL_PEER_CLOSED);
		return;
	}
	conn->replays = false;
	if (!conn->ended)
		sl_conn_disconnected(&conn->base);
}

/* An id cannot be destroyed until its events are acknowledged. */
static bool cm_take_event(struct sl_rdm_ep *ep, struct sl_rdm_cm_event *event)
{
	struct rdma_cm_event *taken;

	if (rdma_get_cm_event(ep->cm_channel, &taken))
		return false;
	event->type = taken->event;
	event->status = taken->status;
	event->id = taken->id;
	event->len = taken->param.conn.private_data
			     ? taken->param.conn.private_data_len
			     : 0;
	if (event->len)
		memcpy(event->data, taken->param.conn.private_data, event->len);
	rdma_ack_cm_event(taken);
	return true;
}

void sl_rdm_cm_progress(struct sl_rdm_ep *ep)
{
	struct sl_rdm_cm_event event;

	while (ep->ended_ids && !id_port_is_down(ep->ended_ids->id))
		cm_destroy_first_ended_id(ep);
	sl_wake_resume_waiters(&ep->cq.wake);
	while (cm_take_event(ep, &event)) {
		struct sl_rdm_conn *conn = event.id->context;

		SL_DBG(FI_LOG_EP_CTRL, "connection %p: %s\n", (void *) conn,
		       rdma_event_str(event.type));
		if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST)
			sl_rdm_requested(ep, &event);
		else if (conn && event.type == RDMA_CM_EVENT_DISCONNECTED)
			cm_disconnected(conn);
		else if (conn && !conn->ended && event.id == conn->base.id)
			cm_dispatch(conn, &event);
	}
	if (ep->suspended)
		sl_rdm_reconnect_progress(ep);
	sl_rdm_probe_peers(ep);
	/* The watchdog does this too, but never runs in a busy program. */
	sl_path_watch_run(&ep->domain->domain.health, sl_now_ms());
	sl_report_store_finish(&ep->domain->domain.fabric->reports);
}
