/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The connection protocol. A message arrives at once, or never. */
#include <sys/param.h>

#include "cm/cm.h"

/* Reasons for a rejection. */
enum {
	NO_SUCH_SERVICE = 8,
	BY_CONSUMER = 28
};

static void give_up(struct sim_timer *timer);

static void await_answer(struct cm_id *id)
{
	sim_timer_start(&id->timer, sim_config.cm_timeout_ms * SIM_MS, give_up);
}

static void end(struct cm_id *id)
{
	sim_timer_stop(&id->timer);
	id->state = CM_ENDED;
	if (id->peer)
		id->peer->peer = NULL;
	id->peer = NULL;
}

static void give_up(struct sim_timer *timer)
{
	struct cm_id *id = SIM_OWNER(timer, struct cm_id, timer);

	cm_post(id,
		id->state == CM_DISCONNECT_SENT ? RDMA_CM_EVENT_DISCONNECTED
						: RDMA_CM_EVENT_UNREACHABLE,
		-ETIMEDOUT);
	end(id);
}

static struct cm_id *reachable_peer(const struct cm_id *id)
{
	return id->peer && id->port->up && id->peer->port->up ? id->peer : NULL;
}

static struct cm_id *unless_lost(struct cm_id *receiver)
{
	return sim_fault(SIM_CALL_CM_MESSAGE) ? NULL : receiver;
}

/* The receiver gets the whole field, whatever was put into it. */
static void enclose(struct cm_event *event, const struct rdma_conn_param *param,
		    uint8_t room)
{
	struct rdma_conn_param *to = &event->rdma.param.conn;

	*to = *param;
	to->responder_resources = param->initiator_depth;
	to->initiator_depth = param->responder_resources;
	if (param->private_data)
		memcpy(event->data, param->private_data,
		       param->private_data_len);
	to->private_data = event->data;
	to->private_data_len = room;
}

static void reject(struct cm_id *victim, int reason,
		   const struct rdma_conn_param *param)
{
	static const struct rdma_conn_param none;

	enclose(cm_post(victim, RDMA_CM_EVENT_REJECTED, reason),
		param ? param : &none, CM_REJECT_DATA);
	end(victim);
}

void cm_hang_up(struct cm_id *id)
{
	struct cm_id *peer = reachable_peer(id);

	if (peer && peer->state < CM_CONNECTED &&
	    peer->state != CM_REPLY_RECEIVED) {
		reject(peer, BY_CONSUMER, NULL);
	} else if (peer && peer->state != CM_DISCONNECT_RECEIVED) {
		cm_post(peer,
			peer->state == CM_REPLY_RECEIVED
				? RDMA_CM_EVENT_REJECTED
				: RDMA_CM_EVENT_DISCONNECTED,
			peer->state == CM_REPLY_RECEIVED ? BY_CONSUMER : 0);
		end(peer);
	} else if (id->peer && id->peer->state < CM_CONNECTED) {
		await_answer(id->peer);
	}
	if (id->peer)
		end(id);
}

int rdma_listen(struct rdma_cm_id *id, int backlog)
{
	struct sockaddr_in any = {.sin_family = AF_INET};
	struct cm_id *own = (struct cm_id *) id;
	int error = 0;

	sim_lock();
	if (own->state == CM_IDLE)
		error = cm_bind(own, (struct sockaddr *) &any);
	else if (own->state != CM_BOUND)
		error = EINVAL;
	if (!error) {
		own->state = CM_LISTENING;
		cm_publish(own);
	}
	sim_unlock();
	return cm_result(error);
}

static struct cm_id *find_listener(const struct sim_port *port,
				   uint64_t service)
{
	struct cm_id *id;

	DL_FOREACH(cm_ids, id) {
		if (id->state == CM_LISTENING && !id->dead &&
		    (!id->port || id->port == port) &&
		    cm_service_id(id, &id->addr.src_addr) == service)
			return id;
	}
	return NULL;
}

static void mirror_ib_address(struct sockaddr_storage *to,
			      const union ibv_gid *gid, __be16 pkey,
			      __be64 service)
{
	struct sockaddr_ib address = {.sib_family = AF_IB,
				      .sib_pkey = pkey,
				      .sib_sid = service,
				      .sib_sid_mask = service ? ~0ULL : 0};

	memcpy(&address.sib_addr, gid, sizeof(*gid));
	memcpy(to, &address, sizeof(address));
}

/* The accepting side copies the request's path, SL and all. */
static void mirror(struct cm_id *child, const struct cm_id *id)
{
	struct ibv_sa_path_rec *path = &child->path;

	*path = id->path;
	path->sgid = id->path.dgid;
	path->dgid = id->path.sgid;
	path->slid = id->path.dlid;
	path->dlid = id->path.slid;
	/*
	 * A routed request has no LIDs. Of its own, the port sees the path
	 * bits.
	 */
	if (path->hop_limit > 1)
		path->slid = htobe16(sim_path_bits(be16toh(path->slid)));
	child->has_path = true;
	child->addr.addr.ibaddr =
		(struct rdma_ib_addr){path->sgid, path->dgid, path->pkey};
	child->addr.src_storage = id->addr.dst_storage;
	child->addr.dst_storage = id->addr.src_storage;
	if (id->addr.src_addr.sa_family != AF_IB)
		return;
	mirror_ib_address(&child->addr.src_storage, &path->sgid, path->pkey,
			  htobe64(cm_service_id(id, &id->addr.dst_addr)));
	mirror_ib_address(&child->addr.dst_storage, &path->dgid, path->pkey, 0);
}

static int take_param(struct cm_id *id, const struct rdma_conn_param *param,
		      uint8_t room)
{
	struct rdma_conn_param *ours = &id->ours;

	if (!param || param->private_data_len > room)
		return EINVAL;
	*ours = *param;
	if (ours->responder_resources == RDMA_MAX_RESP_RES)
		ours->responder_resources = SIM_MAX_RD_ATOM;
	if (ours->initiator_depth == RDMA_MAX_INIT_DEPTH)
		ours->initiator_depth = SIM_MAX_RD_ATOM;
	ours->retry_count = MIN(ours->retry_count, 7);
	ours->rnr_retry_count = MIN(ours->rnr_retry_count, 7);
	if (id->rdma.qp)
		ours->qp_num = id->rdma.qp->qp_num;
	return MAX(ours->responder_resources, ours->initiator_depth) >
			       SIM_MAX_RD_ATOM
		       ? EINVAL
		       : 0;
}

/* The port that a request on this path would reach. */
static struct sim_port *destination(const struct cm_id *id, int pkey_index)
{
	struct sim_port *to = sim_port_by_lid(be16toh(id->path.dlid));
	uint16_t pkey = id->port->pkeys[pkey_index];
	int theirs = to ? sim_pkey_index(to, pkey) : -1;

	if (theirs < 0 || !to->up || !id->port->up || id->dead ||
	    !sim_pkeys_match(pkey, to->pkeys[theirs]) ||
	    sim_port_by_gid(&id->path.dgid) != to ||
	    sim_port_by_lid(be16toh(id->path.slid)) != id->port)
		return NULL;
	return to;
}

static int request(struct cm_id *id, const struct rdma_conn_param *param)
{
	uint8_t room = id->addr.src_addr.sa_family == AF_IB
			       ? CM_REQUEST_DATA
			       : CM_REQUEST_DATA_IP;
	struct cm_id *listener, *child;
	struct sim_port *to;
	int pkey_index;

	if (id->state != CM_ROUTE_RESOLVED || take_param(id, param, room) ||
	    sim_port_by_gid(&id->path.sgid) != id->port)
		return EINVAL;
	pkey_index = sim_pkey_index(id->port, be16toh(id->path.pkey));
	if (pkey_index < 0)
		return ENOENT;

	id->state = CM_REQUEST_SENT;
	id->port->host->counts.connect_requests++;
	to = destination(id, pkey_index);
	if (!to || sim_fault(SIM_CALL_CM_MESSAGE)) {
		await_answer(id);
		return 0;
	}
	listener = find_listener(to, cm_service_id(id, &id->addr.dst_addr));
	if (!listener) {
		reject(id, NO_SUCH_SERVICE, NULL);
		return 0;
	}
	/* The kernel looks for the IP address in the request's partition. */
	if (id->addr.dst_addr.sa_family != AF_IB &&
	    !sim_pkeys_match(be16toh(id->path.pkey),
			     to->pkeys[0] | SIM_PKEY_FULL)) {
		reject(id, BY_CONSUMER, NULL);
		return 0;
	}
	child = cm_new_child(listener);
	child->state = CM_REQUEST_RECEIVED;
	child->port = to;
	child->theirs = id->ours;
	child->peer = id;
	id->peer = child;
	mirror(child, id);
	if (sim_config.unread_timeout_ms)
		sim_timer_start(&id->timer,
				sim_config.unread_timeout_ms * SIM_MS, give_up);
	enclose(cm_post(child, RDMA_CM_EVENT_CONNECT_REQUEST, 0), &id->ours,
		room);
	return 0;
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct cm_id *own = (struct cm_id *) id;

	sim_lock();
	return cm_finish(own, request(own, conn_param));
}

static int reply(struct cm_id *id)
{
	struct cm_id *peer = unless_lost(reachable_peer(id));

	if (id->state != CM_REQUEST_RECEIVED)
		return EINVAL;
	id->state = CM_REPLY_SENT;
	if (!peer) {
		await_answer(id);
		if (id->peer)
			await_answer(id->peer);
		return 0;
	}
	sim_timer_stop(&peer->timer);
	peer->state = CM_REPLY_RECEIVED;
	peer->theirs = id->ours;
	enclose(cm_post(peer, RDMA_CM_EVENT_CONNECT_RESPONSE, 0), &id->ours,
		CM_REPLY_DATA);
	return 0;
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct cm_id *own = (struct cm_id *) id;
	int error;

	sim_lock();
	error = own->state == CM_REQUEST_RECEIVED
			? take_param(own, conn_param, CM_REPLY_DATA)
			: EINVAL;
	sim_unlock();
	if (!error)
		error = cm_ready_qp(own);
	sim_lock();
	return cm_finish(own, error ? error : reply(own));
}

int rdma_establish(struct rdma_cm_id *id)
{
	struct cm_id *own = (struct cm_id *) id, *peer;
	int error = 0;

	sim_lock();
	peer = unless_lost(reachable_peer(own));
	if (own->state != CM_REPLY_RECEIVED) {
		error = EINVAL;
	} else {
		own->state = CM_CONNECTED;
		if (peer) {
			peer->state = CM_CONNECTED;
			cm_post(peer, RDMA_CM_EVENT_ESTABLISHED, 0);
		} else if (own->peer) {
			await_answer(own->peer);
		}
	}
	sim_unlock();
	return cm_result(error);
}

int cm_take_reply(struct cm_id *id)
{
	int error = cm_ready_qp(id);

	if (!error && rdma_establish(&id->rdma))
		error = errno;
	if (error)
		cm_fail_qp(id);
	return error;
}

int rdma_reject(struct rdma_cm_id *id, const void *private_data,
		uint8_t private_data_len)
{
	struct rdma_conn_param param = {.private_data = private_data,
					.private_data_len = private_data_len};
	struct cm_id *own = (struct cm_id *) id;
	int error = EINVAL;

	sim_lock();
	if (private_data_len <= CM_REJECT_DATA &&
	    (own->state == CM_REQUEST_RECEIVED ||
	     own->state == CM_REPLY_RECEIVED)) {
		if (reachable_peer(own))
			reject(own->peer, BY_CONSUMER, &param);
		cm_hang_up(own);
		end(own);
		error = 0;
	}
	sim_unlock();
	return cm_result(error);
}

/* The first side hears of the end when the second answers, or times out. */
static int disconnect(struct cm_id *id)
{
	struct cm_id *peer = reachable_peer(id);

	if (id->state < CM_REQUEST_SENT)
		return EINVAL;
	if (id->state == CM_DISCONNECT_RECEIVED) {
		cm_hang_up(id);
		end(id);
	} else if (id->state == CM_CONNECTED) {
		id->state = CM_DISCONNECT_SENT;
		await_answer(id);
		if (peer && peer->state == CM_CONNECTED) {
			peer->state = CM_DISCONNECT_RECEIVED;
			cm_post(peer, RDMA_CM_EVENT_DISCONNECTED, 0);
		}
	}
	return 0;
}

int rdma_disconnect(struct rdma_cm_id *id)
{
	struct cm_id *own = (struct cm_id *) id;
	int error = id->verbs ? cm_fail_qp(own) : EINVAL;

	sim_lock();
	return cm_finish(own, error ? error : disconnect(own));
}

void sim_kill(int host)
{
	struct cm_id *id;

	sim_enter();
	sim_silence_qps(sim_host(host));
	DL_FOREACH(cm_ids, id) {
		if (id->port && id->port->host->index == host) {
			id->dead = true;
			cm_hang_up(id);
		}
	}
	sim_unlock();
}
