/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <rdma/rdma_cma.h>

#include "kernel.h"
#include "path/record.h"
#include "port.h"
#include "text.h"

#define RESOLVE_TIMEOUT_MS 2000

/* Creates an id for @ip. It has no event channel, so calls on it block. */
static int cm_id_open_resolved(union sl_ip ip, struct rdma_cm_id **id)
{
	int ret;

	if (rdma_create_id(NULL, id, NULL, RDMA_PS_TCP))
		return sl_errno();
	if (!rdma_resolve_addr(*id, NULL, &ip.sa, RESOLVE_TIMEOUT_MS))
		return 0;
	ret = sl_errno();
	rdma_destroy_id(*id);
	return ret;
}

int cli_kernel_address(const union sl_ip *ip, struct sl_path_query *query)
{
	struct ibv_port_attr attr;
	struct rdma_cm_id *id;
	int ret = cm_id_open_resolved(*ip, &id);

	if (ret)
		return ret;
	ret = -abs(ibv_query_port(id->verbs, id->port_num, &attr));
	if (!ret) {
		memcpy(query->device, id->verbs->device->name,
		       sizeof(query->device));
		query->port = id->port_num;
		query->link = sl_link_of(id->verbs, &attr);
		query->sgid = id->route.addr.addr.ibaddr.sgid;
		query->dgid = id->route.addr.addr.ibaddr.dgid;
		query->pkey = be16toh(id->route.addr.addr.ibaddr.pkey);
		query->src.in6 = id->route.addr.src_sin6;
		query->src.in.sin_port = 0;
		query->dst = *ip;
	}
	rdma_destroy_id(id);
	return ret;
}

static int cm_id_resolve_route(struct rdma_cm_id *id,
			       struct ibv_path_record *record)
{
	const struct ibv_sa_path_rec *found;

	if (rdma_resolve_route(id, RESOLVE_TIMEOUT_MS))
		return sl_errno();
	/* On iWARP the route has no PathRecord. */
	if (id->route.num_paths < 1)
		return 0;
	found = id->route.path_rec;
	record->pkey = found->pkey;
	sl_record_set(record, SL_RECORD_SL, found->sl);
	sl_record_set(record, SL_RECORD_MTU, found->mtu);
	sl_record_set(record, SL_RECORD_TCLASS, found->traffic_class);
	return 0;
}

int cli_kernel_path(const struct sl_path_query *query, struct sl_path *path,
		    struct sl_reason *why)
{
	struct rdma_cm_id *id;
	int ret = query->dst.sa.sa_family == AF_UNSPEC
			  ? -FI_EHOSTUNREACH
			  : cm_id_open_resolved(query->dst, &id);

	*path = (struct sl_path){
		.record = {.sgid = query->sgid, .dgid = query->dgid},
		.source = SL_PATH_SOURCE_KERNEL,
	};
	if (!ret) {
		ret = cm_id_resolve_route(id, &path->record);
		rdma_destroy_id(id);
	}
	if (ret)
		sl_fail(why, ret, "the kernel has no route to %s: %s",
			cli_gid_text(&query->dgid).text, strerror(-ret));
	return ret;
}
