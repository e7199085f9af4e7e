/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Looks up a connection's path, and puts it and the settings on the QP. */
#include <stdlib.h>
#include <string.h>

#include <infiniband/ib.h>

#include "conn/route.h"
#include "path/gid.h"

static void ip_copy(union sl_ip *ip, const struct sockaddr *addr)
{
	if (addr->sa_family == AF_INET)
		memcpy(&ip->in, addr, sizeof(ip->in));
	else if (addr->sa_family == AF_INET6)
		memcpy(&ip->in6, addr, sizeof(ip->in6));
}

/* Both directions ask with the listener's service ID, as the kernel would. */
static uint64_t listener_service_id(struct rdma_cm_id *id, bool accepts)
{
	const struct sockaddr *listener =
		accepts ? rdma_get_local_addr(id) : rdma_get_peer_addr(id);

	if (listener->sa_family == AF_IB)
		return be64toh(
			((const struct sockaddr_ib *) listener)->sib_sid);
	return (uint64_t) id->ps << 16 |
	       be16toh(accepts ? rdma_get_src_port(id) : rdma_get_dst_port(id));
}

static int conn_make_query(struct sl_conn *conn, enum sl_path_use use)
{
	struct rdma_cm_id *id = conn->id;
	const struct rdma_ib_addr *ends = &id->route.addr.addr.ibaddr;
	struct sl_path_query query;
	struct ibv_port_attr port;
	int ret = ibv_query_port(id->verbs, id->port_num, &port);

	if (ret)
		return -abs(ret);
	query = (struct sl_path_query){
		.use = use,
		.link = sl_link_of(id->verbs, &port),
		.port = id->port_num,
		.sgid = ends->sgid,
		.dgid = ends->dgid,
		.pkey = be16toh(ends->pkey),
		.qos_class = MAX(conn->tos, 0),
	};
	memcpy(query.device, id->verbs->device->name, sizeof(query.device));
	ip_copy(&query.src, rdma_get_local_addr(id));
	ip_copy(&query.dst, rdma_get_peer_addr(id));

	if (!conn->omits_service_id)
		query.service_id =
			listener_service_id(id, use == SL_PATH_ACCEPT);
	/*
	 * A routed request has no LIDs, and the kernel only fills in a guess.
	 */
	if (use == SL_PATH_ACCEPT && id->route.num_paths &&
	    id->route.path_rec->hop_limit <= 1) {
		/* The kernel has reversed the request's path already. */
		query.slid = be16toh(id->route.path_rec->slid);
		query.dlid = be16toh(id->route.path_rec->dlid);
	}
	sl_conn_note_query(conn, &query, port.lid);
	return 0;
}

/*
 * The listener's kernel finds the IPoIB interface by the request's partition,
 * and rejects the request if the IP address is not that interface's.
 */
static int conn_check_partition(const struct sl_conn *conn,
				struct sl_reason *why)
{
	const struct sl_path_query *query = &conn->query;
	int pkey = conn->settings->pkey;

	if (pkey == SL_UNSET || query->use != SL_PATH_CONNECT ||
	    query->link != SL_LINK_INFINIBAND ||
	    query->dst.sa.sa_family == AF_UNSPEC ||
	    !((pkey ^ query->pkey) & SL_PKEY_BASE))
		return 0;
	return sl_fail(why, -FI_EINVAL,
		       "FI_OFI_SL_PKEY is 0x%04x, but the connection's IP "
		       "address is in partition 0x%04x: unset it, and choose "
		       "the partition's IPoIB interface with FI_VERBS_IFACE",
		       pkey, query->pkey);
}

int sl_conn_start_lookup(struct sl_conn *conn, enum sl_path_use use)
{
	struct sl_report_store *store = conn->diag->health->store;
	struct sl_reason why;
	int ret = conn_make_query(conn, use);

	SL_ASSERT(!conn->lookup);
	if (ret)
		return ret;
	ret = sl_resolver_serves(store->resolver, conn->query.link, &why);
	if (ret < 0)
		sl_alert(FI_LOG_EP_CTRL, "%s", why.text);
	if (ret <= 0)
		return ret;

	/* This drops the answers to reports' probes from the cache. */
	sl_report_store_collect_probes(store);
	conn->lookup = calloc(1, sizeof(*conn->lookup));
	if (!conn->lookup)
		return -FI_ENOMEM;
	DL_APPEND(conn->wake->waiters, &conn->waiter);
	ret = conn_check_partition(conn, &conn->lookup->why);
	if (ret)
		atomic_store(&conn->lookup->status, ret);
	else
		sl_lookup_start(conn->lookup, store->resolver, &conn->query,
				conn->wake);
	return 0;
}

void sl_conn_stop_lookup(struct sl_conn *conn)
{
	if (!conn->lookup)
		return;
	sl_lookup_cancel(conn->lookup);
	DL_DELETE(conn->wake->waiters, &conn->waiter);
	free(conn->lookup);
	conn->lookup = NULL;
}

int sl_conn_poll_lookup(struct sl_conn *conn)
{
	int ret;

	if (!conn->lookup)
		return 0;
	ret = sl_lookup_status(conn->lookup);
	if (ret)
		return ret;
	conn->path = conn->lookup->path;
	sl_conn_note_path(conn);
	sl_conn_stop_lookup(conn);
	return 0;
}

int sl_conn_set_route(struct sl_conn *conn)
{
	/* The kernel takes no other flags. */
	struct ibv_path_data data = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY |
			 IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = conn->path.record,
	};

	if (rdma_set_option(conn->id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH,
			    &data, sizeof(data)))
		return sl_errno();
	return 0;
}

static void setting_apply(uint8_t *field, int setting)
{
	if (setting != SL_UNSET)
		*field = setting;
}

void sl_conn_modify_qp(struct sl_conn *conn, const struct ibv_qp *qp,
		       struct ibv_qp_attr *attr, int mask)
{
	const struct sl_settings *settings = conn->settings;

	if (mask & IBV_QP_AV) {
		if (conn->path.source != SL_PATH_SOURCE_KERNEL)
			attr->ah_attr.sl = sl_path_sl(&conn->path);
		/* On InfiniBand, tclass went into the path's query instead. */
		if (conn->query.link == SL_LINK_ROCE)
			setting_apply(&attr->ah_attr.grh.traffic_class,
				      conn->tos);
	}
	if (mask & IBV_QP_RETRY_CNT)
		setting_apply(&attr->retry_cnt, settings->retry_count);
	if (mask & IBV_QP_TIMEOUT)
		setting_apply(&attr->timeout, settings->ack_timeout);
	if (mask & IBV_QP_RNR_RETRY)
		setting_apply(&attr->rnr_retry, settings->rnr_retry);
	if (mask & IBV_QP_MIN_RNR_TIMER)
		setting_apply(&attr->min_rnr_timer, settings->rnr_timer);
	sl_conn_note_attributes(conn, qp, attr, mask);
}
