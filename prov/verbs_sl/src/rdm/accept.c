/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Answers the connection requests that reach an RDM endpoint. */
#include <string.h>

#include "base/clock.h"
#include "rdm/cm.h"

/*
 * A request that crossed ours may be read for this long after ours succeeded.
 */
#define CROSSING_MS 1000

/*
 * The kernel repeats a request for a minute, even on a path that is gone. A
 * request of ours that is this old no longer wins over the peer's.
 */
#define STALE_TRY_MS 5000

int sl_rdm_send_reply(struct sl_conn *base, const void *data, size_t len)
{
	struct rdma_conn_param param = sl_rdm_cm_param(data, len);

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

	if (!conn || conn->ended || !conn->initiated || conn->outage.is_on)
		return false;
	if (!conn->established)
		return order < 0;
	return hello->process == conn->remote.process &&
	       sl_now_ms() - conn->established_at < CROSSING_MS;
}

static void cm_answer(struct sl_rdm_conn *conn, const struct sl_hello *hello)
{
	struct sl_cm_data reply;
	struct sl_hello own;
	int ret;

	sl_rdm_conn_set_remote(conn, hello);
	own = sl_rdm_own_hello(conn);
	reply = sl_wire_reply(&own);

	sl_conn_prepare(&conn->base);
	ret = sl_rdm_conn_create_qp(conn);
	if (!ret)
		ret = sl_conn_accept(&conn->base, reply.bytes, reply.len);
	if (ret)
		sl_conn_abort(&conn->base, ret);
}

/* @place is the peer's pointer to the connection, which this replaces. */
static void cm_accept(struct sl_rdm_ep *ep, struct sl_rdm_peer *peer,
		      struct sl_rdm_conn **place, struct rdma_cm_id *id,
		      const struct sl_hello *hello)
{
	if (*place && (*place)->outage.is_on)
		sl_rdm_give_up(*place, FI_ECONNRESET, SL_PEER_FORGOT);
	if (*place) {
		sl_ep_diag_expect_flush(&(*place)->diag,
					SL_FAILURE_PEER_CLOSED);
		sl_rdm_conn_close(*place);
	}
	if (sl_rdm_conn_open(ep, peer, id, false, place))
		cm_reject(id, SL_REJECT_REFUSED);
	else
		cm_answer(*place, hello);
}

/*
 * A request that the peer has since abandoned has an old count. Of two requests
 * that cross, the one from the higher address wins here too.
 */
static bool cm_reconnection_loses(struct sl_rdm_conn *conn,
				  const struct sl_hello *hello, int order)
{
	if ((int32_t) (hello->replay.attempt - conn->remote.replay.attempt) <=
	    0)
		return true;
	return order < 0 && !conn->ended &&
	       sl_now_ms() - conn->outage.last_try < STALE_TRY_MS &&
	       sl_conn_state(&conn->base) == SL_CONN_CONNECTING;
}

/* Takes a request to restore @conn, which may be NULL. */
static void cm_accept_again(struct sl_rdm_conn *conn, struct rdma_cm_id *id,
			    const struct sl_hello *hello, int order)
{
	if (!conn || !sl_rdm_is_named_by(conn, hello)) {
		cm_reject(id, SL_REJECT_UNKNOWN);
		return;
	}
	if (cm_reconnection_loses(conn, hello, order)) {
		cm_reject(id, SL_REJECT_CROSSED);
		return;
	}
	sl_ep_diag_expect_flush(&conn->diag, SL_FAILURE_REPLACED);
	if (!sl_rdm_suspend(conn)) {
		sl_rdm_conn_close(conn);
		cm_reject(id, SL_REJECT_UNKNOWN);
	} else if (sl_rdm_conn_use_id(conn, id, false)) {
		cm_reject(id, SL_REJECT_CROSSED);
	} else {
		/* The peer drops its old ids as soon as it has the reply. */
		sl_rdm_old_ids_ignore(conn);
		cm_answer(conn, hello);
	}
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

void sl_rdm_requested(struct sl_rdm_ep *ep, const struct sl_rdm_cm_event *event)
{
	struct rdma_cm_id *id = event->id;
	struct sl_rdm_conn **place;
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
	ip = sl_ip_with_port(rdma_get_peer_addr(id), htobe16(hello.port));
	own = sl_ip_with_port(rdma_get_local_addr(id),
			      rdma_get_src_port(ep->listener));
	order = ip_compare(&ip, &own);
	peer = sl_rdm_peer_get(ep, &ip);
	if (!peer) {
		cm_reject(id, SL_REJECT_REFUSED);
		return;
	}
	place = order ? &peer->conn : &peer->loopback;
	if (hello.replay.peer_id)
		cm_accept_again(*place, id, &hello, order);
	else if (order && cm_request_loses(peer, &hello, order))
		cm_reject(id, SL_REJECT_CROSSED);
	else
		cm_accept(ep, peer, place, id, &hello);
	sl_rdm_peer_put(ep, peer);
}
