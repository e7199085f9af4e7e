/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An id's path: from the SA, as the kernel asks for it, or from an option. */
#include <sys/param.h>

#include "cm/cm.h"

#define SLOW_ROUTE_MS 60000
#define SA_RETRIES 10
#define WHOLE_PATH                                                             \
	(IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY |                           \
	 IBV_PATH_FLAG_BIDIRECTIONAL)

static void set_path(struct cm_id *id, const struct ibv_path_record *record)
{
	uint32_t flow = be32toh(record->flowlabel_hoplimit);

	id->path = (struct ibv_sa_path_rec){
		.dgid = record->dgid,
		.sgid = record->sgid,
		.dlid = record->dlid,
		.slid = record->slid,
		.flow_label = htobe32(flow >> 8 & 0xfffff),
		.hop_limit = (uint8_t) flow,
		.traffic_class = record->tclass,
		.reversible = record->reversible_numpath >> 7,
		.numb_path = 1,
		.pkey = record->pkey,
		.sl = be16toh(record->qosclass_sl) & 0xf,
		.mtu_selector = UMAD_SA_SELECTOR_EXACTLY,
		.mtu = umad_sa_get_rate_mtu_or_life(record->mtu),
		.rate_selector = UMAD_SA_SELECTOR_EXACTLY,
		.rate = umad_sa_get_rate_mtu_or_life(record->rate),
		.packet_life_time_selector = UMAD_SA_SELECTOR_EXACTLY,
		.packet_life_time =
			umad_sa_get_rate_mtu_or_life(record->packetlifetime),
		.preference = record->preference,
	};
	id->has_path = true;
	id->state = CM_ROUTE_RESOLVED;
	cm_post(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

static void no_route(struct cm_id *id, int error)
{
	id->state = CM_ADDR_RESOLVED;
	cm_post(id, RDMA_CM_EVENT_ROUTE_ERROR, -error);
}

static void send_query(struct cm_id *id);

static void timed_out(struct sim_timer *timer)
{
	struct cm_id *id = SIM_OWNER(timer, struct cm_id, timer);

	if (id->resends-- > 0)
		send_query(id);
	else
		no_route(id, ETIMEDOUT);
}

/* The kernel reports BUSY and "no such path" alike. */
static void take_reply(struct sim_port *port, uint64_t requester,
		       const struct sim_mad *reply)
{
	struct cm_id *id;

	DL_SEARCH_SCALAR(cm_ids, id, query, be64toh(reply->header.tid));
	if (!id || id->state != CM_ROUTE_QUERY)
		return;
	sim_timer_stop(&id->timer);
	if (reply->header.status)
		no_route(id, EINVAL);
	else
		set_path(id, &reply->path);
}

/* Every copy has the same transaction ID, so a reply to any of them counts. */
static void send_query(struct cm_id *id)
{
	const struct rdma_ib_addr *ends = &id->addr.addr.ibaddr;
	const struct sockaddr *to = &id->addr.dst_addr;
	struct sim_mad mad;

	sim_path_query(&mad, &ends->sgid, &ends->dgid);
	mad.header.tid = htobe64(id->query);
	mad.path.pkey = ends->pkey;
	mad.path.service_id = htobe64(cm_service_id(id, to));
	mad.mask |= htobe64(SIM_ASK_PKEY | SIM_ASK_SERVICE_ID);
	if (to->sa_family == AF_INET) {
		mad.path.qosclass_sl = htobe16(id->tos << 4);
		mad.mask |= htobe64(SIM_ASK_QOS_CLASS);
	} else {
		/* Both other families have the flow information here. */
		mad.path.tclass =
			be32toh(id->addr.src_sin6.sin6_flowinfo) >> 20;
		mad.mask |= htobe64(SIM_ASK_TRAFFIC_CLASS);
	}
	/* In this order, a prompt reply is due before the timeout. */
	sim_sa_ask(id->port, &mad, take_reply, 0);
	sim_timer_start(&id->timer, id->resend_ms * SIM_MS, timed_out);
}

/* The kernel spreads its retries over the caller's timeout. */
static int ask(struct cm_id *id, int timeout_ms)
{
	static uint64_t last_query;

	if (id->state != CM_ADDR_RESOLVED || timeout_ms <= 0)
		return EINVAL;
	id->state = CM_ROUTE_QUERY;
	id->query = ++last_query;
	id->resends = MIN(timeout_ms, SA_RETRIES);
	id->resend_ms = MAX(timeout_ms / SA_RETRIES, 1);
	if (sim_config.slow_routes)
		id->resend_ms = MAX(id->resend_ms, SLOW_ROUTE_MS);
	send_query(id);
	return 0;
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	struct cm_id *own = (struct cm_id *) id;

	sim_lock();
	return cm_finish(own, ask(own, timeout_ms));
}

/* The record is not checked. */
static int inject_path(struct cm_id *id, const struct ibv_path_data *paths,
		       size_t size)
{
	if (size % sizeof(*paths) || id->state != CM_ADDR_RESOLVED)
		return EINVAL;
	for (size_t i = 0; i < size / sizeof(*paths); i++) {
		if (paths[i].flags == WHOLE_PATH) {
			set_path(id, &paths[i].path);
			return 0;
		}
	}
	return EINVAL;
}

static int set_option(struct cm_id *id, int level, int name, const void *value,
		      size_t size)
{
	if (level == RDMA_OPTION_IB && name == RDMA_OPTION_IB_PATH)
		return inject_path(id, value, size);
	if (level != RDMA_OPTION_ID)
		return ENOSYS;
	switch (name) {
	case RDMA_OPTION_ID_TOS:
		if (size != sizeof(uint8_t))
			return EINVAL;
		id->tos = *(const uint8_t *) value;
		return 0;
	case RDMA_OPTION_ID_ACK_TIMEOUT:
		if (size != sizeof(uint8_t))
			return EINVAL;
		id->ack_timeout = *(const uint8_t *) value;
		return 0;
	case RDMA_OPTION_ID_REUSEADDR:
		if (size != sizeof(int))
			return EINVAL;
		id->reuses_address = *(const int *) value;
		return 0;
	default:
		return ENOSYS;
	}
}

int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval,
		    size_t optlen)
{
	int error;

	sim_lock();
	error = set_option((struct cm_id *) id, level, optname, optval, optlen);
	sim_unlock();
	return cm_result(error);
}
