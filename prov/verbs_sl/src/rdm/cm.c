/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An RDM endpoint's listener, and the events of its connections. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "rdm/post.h"
#include "verbs/internals.h"

#define RESOLVE_TIMEOUT_MS 2000
#define RETRIES_MAX 7

/*
 * A request that crossed ours may be read for this long after ours succeeded.
 */
#define CROSSING_MS 1000

/* An event's facts, which outlast its acknowledgement. */
struct cm_event {
	enum rdma_cm_event_type type;
	int status;
	struct rdma_cm_id *id;
	uint8_t data[UINT8_MAX];
	uint8_t len;
};

struct sl_rdm_ended_id {
	struct rdma_cm_id *id;
	struct sl_rdm_ended_id *next;
};

static bool id_port_is_down(const struct rdma_cm_id *id)
{
	struct ibv_port_attr port;

	return !ibv_query_port(id->verbs, id->port_num, &port) &&
	       port.state < IBV_PORT_ACTIVE;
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

static union sl_ip ip_with_port(const struct sockaddr *addr, in_port_t port)
{
	union sl_ip ip = {0};

	memcpy(&ip, addr, sl_ip_size(addr));
	*sl_ip_port(&ip) = port;
	return ip;
}

static struct sl_hello conn_own_hello(const struct sl_rdm_conn *conn)
{
	const struct sl_rdm_config *config = &conn->ep->domain->config;

	return (struct sl_hello){
		.process = conn->peer->own_process,
		.conn_index = conn->peer->number & INT32_MAX,
		.window = config->window,
		.uses_credits = true,
		.port = be16toh(rdma_get_src_port(conn->ep->listener)),
		.eager_size = config->eager_size,
	};
}

static struct rdma_conn_param cm_param(const void *data, size_t len)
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

int sl_rdm_connect(struct sl_rdm_ep *ep, struct sl_rdm_peer *peer)
{
	union sl_ip source = ip_with_port(rdma_get_local_addr(ep->listener), 0);
	struct sl_rdm_conn *conn;
	struct rdma_cm_id *id;
	int ret;

	if (rdma_create_id(ep->cm_channel, &id, NULL, RDMA_PS_TCP))
		return sl_errno();
	ret = sl_rdm_conn_open(ep, peer, id, true, &conn);
	if (ret) {
		rdma_destroy_id(id);
		return ret;
	}
	peer->conn = conn;
	ret = sl_conn_begin_connect(&conn->base, &peer->ip.sa);
	if (!ret &&
	    rdma_resolve_addr(id, &source.sa, &peer->ip.sa, RESOLVE_TIMEOUT_MS))
		ret = sl_errno();
	if (ret)
		sl_conn_abort(&conn->base, ret);
	return 0;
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
	struct sl_hello hello = conn_own_hello(conn);
	struct sl_cm_data data = sl_wire_request(&hello);
	struct rdma_conn_param param = cm_param(data.bytes, data.len);

	return rdma_connect(conn->base.id, &param) ? sl_errno() : 0;
}

int sl_rdm_send_reply(struct sl_conn *base, const void *data, size_t len)
{
	struct rdma_conn_param param = cm_param(data, len);

	return rdma_accept(base->id, &param) ? sl_errno() : 0;
}

static void cm_reject(struct rdma_cm_id *id, enum sl_reject_reason reason)
{
	struct sl_cm_data data = sl_wire_reject(reason);

	rdma_reject(id, data.bytes, data.len);
	rdma_destroy_id(id);
}

/* The order is rxm's: the bytes of the address, and then those of the port. */
static int ip_compare(const union sl_ip *a, const union sl_ip *b)
{
	struct sl_peer_key a_key = sl_peer_key_of(&a->sa),
			   b_key = sl_peer_key_of(&b->sa);
	int order = memcmp(a_key.address, b_key.address, sizeof(a_key.address));

	return order ? order
		     : be16toh(a->in.sin_port) - be16toh(b->in.sin_port);
}

/*
 * Returns whether the connection that @peer has already wins over its request.
 * Of two requests that cross, the one from the higher address wins. Otherwise a
 * new request means that the peer has given the old connection up.
 */
static bool cm_request_loses(const struct sl_rdm_peer *peer,
			     const struct sl_hello *hello, int order)
{
	const struct sl_rdm_conn *conn = peer->conn;

	if (!conn || conn->ended || !conn->initiated)
		return false;
	if (!conn->established)
		return order < 0;
	return hello->process == conn->remote.process &&
	       sl_now_ms() - conn->established_at < CROSSING_MS;
}

static void cm_accept(struct sl_rdm_ep *ep, struct sl_rdm_peer *peer,
		      struct rdma_cm_id *id, const struct sl_hello *hello,
		      bool is_self)
{
	struct sl_rdm_conn *conn;
	struct sl_cm_data reply;
	struct sl_hello own;
	int ret;

	if (peer->conn && !is_self) {
		sl_ep_diag_expect_flush(&peer->conn->diag,
					SL_FAILURE_PEER_CLOSED);
		sl_rdm_conn_close(peer->conn);
	}
	if (sl_rdm_conn_open(ep, peer, id, false, &conn)) {
		cm_reject(id, SL_REJECT_REFUSED);
		return;
	}
	/* An endpoint sends to itself on one QP, and receives on another. */
	if (!is_self)
		peer->conn = conn;
	sl_rdm_conn_set_remote(conn, hello);
	own = conn_own_hello(conn);
	reply = sl_wire_reply(&own);

	sl_conn_prepare(&conn->base);
	ret = sl_rdm_conn_create_qp(conn);
	if (!ret)
		ret = sl_conn_accept(&conn->base, reply.bytes, reply.len);
	if (ret)
		sl_conn_abort(&conn->base, ret);
}

static void cm_refuse(struct sl_rdm_ep *ep, struct rdma_cm_id *id,
		      const char *fault)
{
	if (ep->has_refused)
		SL_WARN(FI_LOG_EP_CTRL, "refused a connection request, as %s\n",
			fault);
	else
		sl_alert(FI_LOG_EP_CTRL, "refused a connection request, as %s",
			 fault);
	ep->has_refused = true;
	cm_reject(id, SL_REJECT_REFUSED);
}

static void cm_requested(struct sl_rdm_ep *ep, const struct cm_event *event)
{
	struct rdma_cm_id *id = event->id;
	struct sl_rdm_peer *peer;
	union sl_ip ip, own;
	struct sl_hello hello;
	const char *fault =
		sl_wire_parse_request(event->data, event->len, &hello);
	int order;

	if (!fault && hello.eager_size != ep->domain->config.eager_size)
		fault = "its FI_OFI_RXM_BUFFER_SIZE differs from this end's";
	if (fault) {
		cm_refuse(ep, id, fault);
		return;
	}
	ip = ip_with_port(rdma_get_peer_addr(id), htobe16(hello.port));
	own = ip_with_port(rdma_get_local_addr(id),
			   rdma_get_src_port(ep->listener));
	order = ip_compare(&ip, &own);
	peer = sl_rdm_peer_get(ep, &ip);
	if (!peer) {
		cm_reject(id, SL_REJECT_REFUSED);
		return;
	}
	if (order && cm_request_loses(peer, &hello, order))
		cm_reject(id, SL_REJECT_CROSSED);
	else
		cm_accept(ep, peer, id, &hello, !order);
	sl_rdm_peer_put(ep, peer);
}

static void cm_established(struct sl_rdm_conn *conn,
			   const struct cm_event *event)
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
	if (conn->initiated)
		sl_rdm_conn_set_remote(conn, &hello);
	sl_conn_established(&conn->base, NULL);
}

static void cm_rejected(struct sl_rdm_conn *conn, const struct cm_event *event)
{
	int reason = sl_wire_parse_reject(event->data, event->len);
	struct sl_conn_end end = {.err = FI_ECONNREFUSED,
				  .prov_errno = -event->status};

	/*
	 * The peer's own request is on its way. If it is not, this end retries.
	 */
	if (reason == SL_REJECT_CROSSED) {
		sl_rdm_peer_connect_failed(conn, &(struct sl_conn_end){0});
		sl_rdm_conn_end(conn);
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

static void cm_dispatch(struct sl_rdm_conn *conn, const struct cm_event *event)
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
	case RDMA_CM_EVENT_DISCONNECTED:
		sl_conn_disconnected(&conn->base);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		cm_failed(conn,
			  event->status < 0 ? -event->status : FI_EHOSTUNREACH);
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		cm_failed(conn, FI_ENODEV);
		break;
	default:
		break;
	}
	if (ret)
		sl_conn_abort(&conn->base, ret);
}

/* An id cannot be destroyed until its events are acknowledged. */
static bool cm_take_event(struct sl_rdm_ep *ep, struct cm_event *event)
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
	struct cm_event event;

	while (ep->ended_ids && !id_port_is_down(ep->ended_ids->id))
		cm_destroy_first_ended_id(ep);
	sl_wake_resume_waiters(&ep->cq.wake);
	while (cm_take_event(ep, &event)) {
		struct sl_rdm_conn *conn = event.id->context;

		SL_DBG(FI_LOG_EP_CTRL, "connection %p: %s\n", (void *) conn,
		       rdma_event_str(event.type));
		if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST)
			cm_requested(ep, &event);
		else if (conn && !conn->ended)
			cm_dispatch(conn, &event);
	}
	sl_rdm_probe_peers(ep);
	sl_report_store_finish(&ep->domain->domain.fabric->reports);
}
