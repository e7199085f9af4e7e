/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps a connection's witness up to date as it is set up. */
#include <arpa/inet.h>
#include <string.h>

#include "base/clock.h"
#include "conn/conn.h"

static void write_address(struct fi_sl_end *end, const struct sockaddr *addr)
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

void sl_conn_note_listener(struct sl_conn *conn, const struct sockaddr *addr)
{
	pthread_mutex_lock(&sl_report_lock);
	if (addr)
		write_address(&conn->ep.witness.path.peer, addr);
	pthread_mutex_unlock(&sl_report_lock);
}

void sl_conn_note_query(struct sl_conn *conn, const struct sl_path_query *query,
			uint16_t lid)
{
	struct sl_witness *witness = &conn->ep.witness;
	struct fi_sl_path *path = &witness->path;

	pthread_mutex_lock(&sl_report_lock);
	conn->query = *query;
	witness->query = &conn->query;
	witness->infiniband = query->link == SL_LINK_INFINIBAND;
	memcpy(path->local.gid, query->sgid.raw, sizeof(path->local.gid));
	memcpy(path->peer.gid, query->dgid.raw, sizeof(path->peer.gid));
	write_address(&path->local, &query->src.sa);
	write_address(&path->peer, &query->dst.sa);
	path->local.lid = lid;
	path->peer.lid = query->dlid;
	path->pkey = query->pkey;
	path->port = query->port;
	sl_witness_take_baseline(&conn->ep);
	pthread_mutex_unlock(&sl_report_lock);
}

/* A request that goes unanswered never gets as far as the QP. */
void sl_conn_note_path(struct sl_conn *conn)
{
	struct fi_sl_path *path = &conn->ep.witness.path;

	pthread_mutex_lock(&sl_report_lock);
	sl_ep_name_path(&conn->ep, sl_path_source_name(conn->path.source),
			path);
	path->sl = sl_path_sl(&conn->path);
	if (conn->path.record.dlid)
		path->peer.lid = be16toh(conn->path.record.dlid);
	if (conn->query.use == SL_PATH_CONNECT)
		path->pkey = be16toh(conn->path.record.pkey);
	pthread_mutex_unlock(&sl_report_lock);
}

void sl_conn_note_attributes(struct sl_conn *conn,
			     const struct ibv_qp_attr *attr, int mask)
{
	struct sl_witness *witness = &conn->ep.witness;
	struct fi_sl_path *path = &witness->path;

	pthread_mutex_lock(&sl_report_lock);
	if (mask & IBV_QP_AV) {
		sl_ep_name_path(&conn->ep,
				sl_path_source_name(conn->path.source), path);
		path->local.qp_num = conn->ep.seam.qp->qp_num;
		path->local.lid |= attr->ah_attr.src_path_bits;
		path->peer.qp_num = attr->dest_qp_num;
		path->peer.lid = attr->ah_attr.dlid;
		path->mtu = sl_mtu_bytes(attr->path_mtu);
		path->sl = attr->ah_attr.sl;
		path->traffic_class = attr->ah_attr.grh.traffic_class;
		conn->levels = 1U << (path->sl & 0xf);
	}
	if (mask & IBV_QP_RETRY_CNT) {
		path->retry_count = attr->retry_cnt;
		path->ack_timeout = attr->timeout;
		path->rnr_retry = attr->rnr_retry;
		witness->connected_at = sl_now_ms();
		conn->ep.carrying = true;
	}
	pthread_mutex_unlock(&sl_report_lock);
}

/* Everything that writes the path holds sl_cm_lock, as the caller does. */
int sl_conn_get_path(struct fid *fid, fi_addr_t dest, struct fi_sl_path *path)
{
	struct sl_conn *conn = sl_conn_of(fid);
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	if (!conn->levels)
		return -FI_ENOTCONN;
	*path = conn->ep.witness.path;
	if (!ibv_query_qp(conn->ep.seam.qp, &attr, IBV_QP_AV, &init))
		path->device_sl = attr.ah_attr.sl;
	return 0;
}
