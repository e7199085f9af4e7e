/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Looks up a connection's path, and puts it and the settings on the QP. */
#include <stdlib.h>
#include <string.h>

#include <infiniband/ib.h>

#include "conn/conn.h"
#include "dgram/port.h"

static struct sl_conn *conn_of(struct sl_seam_conn *seam)
{
	return container_of(seam, struct sl_conn, ep.seam);
}

static void copy_ip(union sl_ip *ip, const struct sockaddr *addr)
{
	if (addr->sa_family == AF_INET)
		memcpy(&ip->in, addr, sizeof(ip->in));
	else if (addr->sa_family == AF_INET6)
		memcpy(&ip->in6, addr, sizeof(ip->in6));
}

/* The listener's, as the kernel would ask the SA, for both directions. */
static uint64_t service_id(struct rdma_cm_id *id, bool accepts)
{
	const struct sockaddr *listener =
		accepts ? rdma_get_local_addr(id) : rdma_get_peer_addr(id);

	if (listener->sa_family == AF_IB)
		return be64toh(
			((const struct sockaddr_ib *) listener)->sib_sid);
	return (uint64_t) id->ps << 16 |
	       be16toh(accepts ? rdma_get_src_port(id) : rdma_get_dst_port(id));
}

static int describe(struct sl_conn *conn, enum sl_path_use use)
{
	struct rdma_cm_id *id = conn->ep.seam.id;
	const struct rdma_ib_addr *ends = &id->route.addr.addr.ibaddr;
	struct sl_path_query described, *query = &described;
	struct ibv_port_attr port;
	int ret = ibv_query_port(id->verbs, id->port_num, &port);

	if (ret)
		return -abs(ret);
	*query = (struct sl_path_query){
		.use = use,
		.link = sl_link_of(id->verbs, &port),
		.port = id->port_num,
		.sgid = ends->sgid,
		.dgid = ends->dgid,
		.pkey = be16toh(ends->pkey),
		.qos_class = MAX(conn->ep.tos, 0),
	};
	memcpy(query->device, id->verbs->device->name, sizeof(query->device));
	copy_ip(&query->src, rdma_get_local_addr(id));
	copy_ip(&query->dst, rdma_get_peer_addr(id));

	/* rxm's ports are by chance, and ranks should share a query. */
	if (!conn->ep.domain->fabric->under_rxm)
		query->service_id = service_id(id, use == SL_PATH_ACCEPT);
	if (use == SL_PATH_ACCEPT && id->route.num_paths) {
		/* The kernel has turned the request's path round. */
		query->slid = be16toh(id->route.path_rec->slid);
		query->dlid = be16toh(id->route.path_rec->dlid);
	}
	sl_conn_note_query(conn, query, port.lid);
	return 0;
}

static void stop_waiting(struct sl_conn *conn)
{
	sl_lookup_cancel(conn->lookup);
	if (conn->prev) {
		DL_DELETE(conn->eq->resolving, conn);
		conn->prev = NULL;
	}
}

void sl_conn_cancel_path(struct sl_conn *conn)
{
	if (!conn->lookup)
		return;
	stop_waiting(conn);
	free(conn->lookup);
	conn->lookup = NULL;
}

int sl_conn_path_status(struct sl_conn *conn)
{
	int ret = sl_lookup_status(conn->lookup);

	if (ret == -FI_EINPROGRESS)
		return ret;
	if (ret) {
		stop_waiting(conn);
		return ret;
	}
	conn->path = conn->lookup->path;
	sl_conn_note_path(conn);
	sl_conn_cancel_path(conn);
	return 0;
}

int sl_conn_find_path(struct sl_conn *conn, enum sl_path_use use)
{
	struct sl_resolver *resolver = conn->ep.domain->fabric->resolver;
	struct sl_reason why;
	int ret = describe(conn, use);

	if (ret)
		return ret;
	ret = sl_resolver_serves(resolver, conn->query.link, &why);
	if (ret < 0)
		sl_alert(FI_LOG_EP_CTRL, "%s", why.text);
	if (ret <= 0)
		return ret;

	sl_ledger_settle(&conn->ep.domain->fabric->ledger);
	sl_conn_cancel_path(conn);
	conn->lookup = calloc(1, sizeof(*conn->lookup));
	if (!conn->lookup)
		return -FI_ENOMEM;
	DL_APPEND(conn->eq->resolving, conn);
	sl_lookup_start(conn->lookup, resolver, &conn->query, &conn->eq->wake);
	return sl_conn_path_status(conn);
}

int sl_conn_set_route(struct sl_conn *conn)
{
	/* The kernel takes no other flags. */
	struct ibv_path_data data = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY |
			 IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = conn->path.record,
	};

	if (rdma_set_option(conn->ep.seam.id, RDMA_OPTION_IB,
			    RDMA_OPTION_IB_PATH, &data, sizeof(data)))
		return sl_errno();
	return 0;
}

static int resolve_route(struct sl_seam_conn *seam, int timeout)
{
	struct sl_conn *conn = conn_of(seam);
	int ret = sl_conn_find_path(conn, SL_PATH_CONNECT);

	if (ret == -FI_EINPROGRESS)
		return 0;
	if (!ret && conn->path.source == SL_PATH_SOURCE_KERNEL)
		return rdma_resolve_route(seam->id, timeout) ? sl_errno() : 0;
	conn->route_error = ret ? ret : sl_conn_set_route(conn);
	return conn->route_error;
}

static void apply(uint8_t *field, int setting)
{
	if (setting != SL_UNSET)
		*field = setting;
}

static void modify_qp(struct sl_seam_conn *seam, struct ibv_qp_attr *attr,
		      int mask)
{
	struct sl_conn *conn = conn_of(seam);
	const struct sl_settings *settings = &conn->ep.domain->fabric->settings;

	if (mask & IBV_QP_AV) {
		if (conn->path.source != SL_PATH_SOURCE_KERNEL)
			attr->ah_attr.sl = sl_path_sl(&conn->path);
		/* On InfiniBand, tclass went into the path's query instead. */
		if (conn->query.link == SL_LINK_ROCE)
			apply(&attr->ah_attr.grh.traffic_class, conn->ep.tos);
	}
	if (mask & IBV_QP_RETRY_CNT)
		apply(&attr->retry_cnt, settings->retry_count);
	if (mask & IBV_QP_TIMEOUT)
		apply(&attr->timeout, settings->ack_timeout);
	if (mask & IBV_QP_RNR_RETRY)
		apply(&attr->rnr_retry, settings->rnr_retry);
	if (mask & IBV_QP_MIN_RNR_TIMER)
		apply(&attr->min_rnr_timer, settings->rnr_timer);
	sl_conn_note_attributes(conn, attr, mask);
}

const struct sl_seam_hooks sl_conn_hooks = {
	.prepare_qp = sl_ep_prepare_qp,
	.adopt_qp = sl_ep_adopt_qp,
	.resolve_route = resolve_route,
	.modify_qp = modify_qp,
};
