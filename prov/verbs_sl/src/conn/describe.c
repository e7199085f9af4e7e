/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the facts for a connection's reports up to date as it is set up. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "conn/route.h"
#include "verbs/mtu.h"

static void end_set_address(struct fi_sl_end *end, const struct sockaddr *addr)
{
	const union sl_ip *ip = (const void *) addr;

	if (addr->sa_family == AF_INET) {
		inet_ntop(AF_INET, &ip->in.sin_addr, end->address,
			  sizeof(end->address));
		end->ip_port = be16toh(ip->in.sin_port);
	} else if (addr->sa_family == AF_INET6) {
		inet_ntop(AF_INET6, &ip->in6.sin6_addr, end->address,
			  sizeof(end->address));
		end->ip_port = be16toh(ip->in6.sin6_port);
	}
}

void sl_conn_note_peer(struct sl_conn *conn, const struct sockaddr *addr)
{
	sl_ep_diag_lock(conn->diag);
	end_set_address(&conn->diag->path.peer, addr);
	sl_ep_diag_unlock(conn->diag);
}

void sl_conn_note_query(struct sl_conn *conn, const struct sl_path_query *query,
			uint16_t lid)
{
	struct sl_ep_diag *diag = conn->diag;
	struct fi_sl_path *path = &diag->path;

	sl_ep_diag_lock(diag);
	conn->query = *query;
	diag->query = &conn->query;
	diag->watched.epoch = *sl_resolver_epoch(diag->health->store->resolver);
	memcpy(path->local.gid, query->sgid.raw, sizeof(path->local.gid));
	memcpy(path->peer.gid, query->dgid.raw, sizeof(path->peer.gid));
	end_set_address(&path->local, &query->src.sa);
	end_set_address(&path->peer, &query->dst.sa);
	path->local.lid = lid;
	path->peer.lid = query->dlid;
	path->pkey = query->pkey;
	path->port = query->port;
	sl_ep_diag_take_baseline(diag);
	sl_ep_diag_unlock(diag);
}

static void conn_note_source(struct sl_conn *conn)
{
	enum sl_path_source source = conn->path.source;
	struct sl_ep_diag *diag = conn->diag;

	snprintf(diag->path.source, sizeof(diag->path.source), "%s",
		 sl_path_source_name(source));
	diag->path_is_from_sa = conn->query.link == SL_LINK_INFINIBAND &&
				source != SL_PATH_SOURCE_FILE &&
				source != SL_PATH_SOURCE_FIXED;
}

/* A request that gets no answer never gives its path to the QP. */
void sl_conn_note_path(struct sl_conn *conn)
{
	struct fi_sl_path *path = &conn->diag->path;

	sl_ep_diag_lock(conn->diag);
	conn_note_source(conn);
	path->sl = sl_path_sl(&conn->path);
	if (conn->path.record.dlid)
		path->peer.lid = be16toh(conn->path.record.dlid);
	if (conn->query.use == SL_PATH_CONNECT)
		path->pkey = be16toh(conn->path.record.pkey);
	sl_ep_diag_unlock(conn->diag);
}

void sl_conn_note_attributes(struct sl_conn *conn, const struct ibv_qp *qp,
			     const struct ibv_qp_attr *attr, int mask)
{
	struct sl_ep_diag *diag = conn->diag;
	struct fi_sl_path *path = &diag->path;

	sl_ep_diag_lock(diag);
	if (mask & IBV_QP_AV) {
		conn_note_source(conn);
		path->local.qp_num = qp->qp_num;
		path->local.lid |= attr->ah_attr.src_path_bits;
		path->peer.qp_num = attr->dest_qp_num;
		path->peer.lid = attr->ah_attr.dlid;
		path->mtu = sl_mtu_bytes(attr->path_mtu);
		path->sl = attr->ah_attr.sl;
		path->traffic_class = attr->ah_attr.grh.traffic_class;
		conn->sl_mask = 1U << (path->sl & 0xf);
		sl_qp_set_level(conn->qp, path->sl);
	}
	if (mask & IBV_QP_RETRY_CNT) {
		path->retry_count = attr->retry_cnt;
		path->ack_timeout = attr->timeout;
		path->rnr_retry = attr->rnr_retry;
		diag->connected_at = sl_now_ms();
		diag->reachable = true;
	}
	sl_ep_diag_unlock(diag);
}

int sl_conn_get_path(struct sl_conn *conn, struct fi_sl_path *path)
{
	struct ibv_qp *qp = conn->qp->ibv;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	if (!conn->sl_mask)
		return -FI_ENOTCONN;
	sl_ep_diag_lock(conn->diag);
	*path = conn->diag->path;
	sl_ep_diag_unlock(conn->diag);
	if (qp && !ibv_query_qp(qp, &attr, IBV_QP_AV, &init))
		path->device_sl = attr.ah_attr.sl;
	return 0;
}
