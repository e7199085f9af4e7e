/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The cm source has the kernel resolve a route for a temporary rdma_cm_id.
 * Where ibacm runs, the kernel would answer from ibacm's cache, so the query
 * goes through ibacm to the SA.
 */
#include <stdlib.h>

#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>

#include "path/device.h"
#include "path/resolver.h"
#include "path/source/ibacm.h"

/*
 * The kernel reports BUSY, "no such path" and a stopped SA with the same error,
 * so a request fails only after this many.
 */
#define REFUSALS_MAX 12
/*
 * The kernel's SA client divides a route's timeout by this, and sends the query
 * again after each part.
 */
#define KERNEL_RETRIES 10

struct attempt {
	struct sl_path_request *request;
	enum {
		ATTEMPT_IN_IBACM,
		ATTEMPT_AWAITS_ADDRESS,
		ATTEMPT_AWAITS_ROUTE,
		ATTEMPT_ENDED,
	} state;
	struct sl_ibacm_query ibacm_query;
	struct rdma_cm_id *id; /* is NULL until the kernel is asked */
	int wait;
	const char *cause; /* the request's, before it waited for ibacm */
};

struct cm_source {
	struct sl_source source;
	struct rdma_event_channel *channel;
	struct sl_ibacm ibacm;
	struct sl_wake *wake;
};

union address {
	struct sockaddr sa;
	union sl_ip ip;
	struct sockaddr_ib ib;
};

static void cm_close(struct sl_source *source)
{
	struct cm_source *cm = container_of(source, struct cm_source, source);

	SL_ASSERT(!cm->ibacm.queue);
	sl_ibacm_disconnect(&cm->ibacm);
	rdma_destroy_event_channel(cm->channel);
	free(cm);
}

static int cm_open(struct sl_source **source, const char *device, uint8_t port,
		   struct sl_wake *wake, struct sl_reason *why)
{
	struct cm_source *cm = calloc(1, sizeof(*cm));
	int ret;

	if (!cm)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	cm->channel = rdma_create_event_channel();
	if (!cm->channel) {
		ret = sl_errno();
		free(cm);
		if (ret == -EACCES || ret == -EPERM)
			return sl_fail(why, -FI_EACCES,
				       "it needs permission to read and write "
				       "/dev/infiniband/rdma_cm");
		return sl_fail(
			why, ret,
			"cannot open the RDMA connection manager, which needs "
			"an RDMA device and the rdma_ucm module: %s",
			strerror(-ret));
	}
	cm->source = (struct sl_source){&sl_cm_source_ops, cm->channel->fd};
	cm->wake = wake;
	cm->ibacm = (struct sl_ibacm) SL_IBACM_INIT;
	ret = sl_set_nonblocking(cm->channel->fd);
	if (ret) {
		cm_close(&cm->source);
		return sl_fail(why, ret, "cannot set up the event channel: %s",
			       strerror(-ret));
	}
	*source = &cm->source;
	return 0;
}

static void cm_release(struct sl_source *source,
		       struct sl_path_request *request)
{
	struct cm_source *cm = container_of(source, struct cm_source, source);
	struct attempt *attempt = request->priv;

	if (attempt->state == ATTEMPT_IN_IBACM)
		sl_ibacm_cancel(&cm->ibacm, &attempt->ibacm_query);
	if (attempt->id)
		rdma_destroy_id(attempt->id);
	free(attempt);
	request->priv = NULL;
}

static void address_from_gid(union address *address, const union ibv_gid *gid,
			     uint16_t pkey, uint64_t service_id, uint64_t mask)
{
	address->ib = (struct sockaddr_ib){
		.sib_family = AF_IB,
		.sib_pkey = htobe16(pkey ? pkey : SL_PKEY_DEFAULT),
		.sib_sid = htobe64(service_id),
		.sib_sid_mask = htobe64(mask),
	};
	memcpy(&address->ib.sib_addr, gid, sizeof(*gid));
}

/* A RoCE GID holds an IP address, which is used if @ip is empty. */
static void address_from_ip(union address *address, const union sl_ip *ip,
			    const union ibv_gid *gid, uint16_t port)
{
	address->ip = *ip;
	if (ip->sa.sa_family == AF_UNSPEC &&
	    sl_gid_to_ipv4(gid, &address->ip.in.sin_addr)) {
		address->sa.sa_family = AF_INET;
	} else if (ip->sa.sa_family == AF_UNSPEC && !sl_gid_is_zero(gid)) {
		address->ip.in6 =
			(struct sockaddr_in6){.sin6_family = AF_INET6};
		memcpy(&address->ip.in6.sin6_addr, gid, sizeof(*gid));
	}
	if (address->sa.sa_family == AF_INET6)
		address->ip.in6.sin6_port = htobe16(port);
	else
		address->ip.in.sin_port = htobe16(port);
}

/*
 * GIDs are preferred, as they need no IPoIB. But the kernel sends a QoS class
 * only for IP addresses.
 */
static int query_choose_addresses(const struct sl_path_query *query,
				  union address *src, union address *dst,
				  struct sl_reason *why)
{
	uint64_t service = query->service_id;

	if (sl_gid_is_zero(&query->dgid))
		return sl_fail(why, -FI_EINVAL,
			       "only the umad and qp sources can ask by LID");
	if (query->link == SL_LINK_INFINIBAND && !query->qos_class) {
		address_from_gid(src, &query->sgid, query->pkey,
				 RDMA_IB_IP_PS_TCP, RDMA_IB_IP_PS_MASK);
		address_from_gid(dst, &query->dgid, query->pkey, service,
				 UINT64_MAX);
		return 0;
	}
	if (query->link == SL_LINK_INFINIBAND &&
	    (query->dst.sa.sa_family != AF_INET ||
	     query->qos_class > UINT8_MAX ||
	     (service && (service & RDMA_IB_IP_PS_MASK) != RDMA_IB_IP_PS_TCP)))
		return sl_fail(why, -FI_EINVAL,
			       "the kernel asks with a QoS class only up to "
			       "255, between IPv4 addresses and for a TCP "
			       "port's service ID: unset FI_OFI_SL_QOS_CLASS, "
			       "or set FI_OFI_SL_PATH_SOURCE to umad or qp");
	address_from_ip(dst, &query->dst, &query->dgid, (uint16_t) service);
	address_from_ip(src, &query->src, &query->sgid, 0);
	if (src->sa.sa_family != dst->sa.sa_family)
		src->sa.sa_family = AF_UNSPEC;
	return 0;
}

static int attempt_ask_kernel(struct cm_source *cm, struct attempt *attempt,
			      struct sl_reason *why)
{
	const struct sl_path_query *query = &attempt->request->query;
	union address src = {0}, dst = {0};
	uint8_t tos = query->qos_class;
	int ret = query_choose_addresses(query, &src, &dst, why);

	if (ret)
		return ret;
	attempt->state = ATTEMPT_AWAITS_ADDRESS;
	if (!rdma_create_id(cm->channel, &attempt->id, attempt, RDMA_PS_TCP) &&
	    !(tos && rdma_set_option(attempt->id, RDMA_OPTION_ID,
				     RDMA_OPTION_ID_TOS, &tos, sizeof(tos))) &&
	    !rdma_resolve_addr(attempt->id, src.sa.sa_family ? &src.sa : NULL,
			       &dst.sa, attempt->wait))
		return 0;
	ret = sl_errno();
	return sl_fail(why, ret,
		       "the kernel cannot resolve from this source: %s",
		       strerror(-ret));
}

/*
 * For a device with InfiniBand's transport, rdma_resolve_route() first asks
 * ibacm's cache. It waits with no timeout, and leaves out the partition. It has
 * no other use for the id's device, so it is shown one without a transport.
 */
static int attempt_resolve_route(struct attempt *attempt)
{
	struct ibv_device device = {.transport_type = IBV_TRANSPORT_UNKNOWN};
	struct ibv_context context = {.device = &device};
	struct rdma_cm_id *id = attempt->id;
	struct ibv_context *own = id->verbs;
	int ret;

	attempt->state = ATTEMPT_AWAITS_ROUTE;
	id->verbs = &context;
	ret = rdma_resolve_route(id, attempt->wait * KERNEL_RETRIES);
	id->verbs = own;
	return ret ? sl_errno() : 0;
}

/* A new attempt would discard the reply that a slow SA is about to send. */
static bool cm_is_repeating(struct sl_source *source,
			    const struct sl_path_request *request)
{
	const struct attempt *attempt = request->priv;

	return attempt && (attempt->state == ATTEMPT_IN_IBACM ||
			   attempt->state == ATTEMPT_AWAITS_ROUTE);
}

static int cm_send_query(struct sl_source *source,
			 struct sl_path_request *request, int wait,
			 struct sl_reason *why)
{
	struct cm_source *cm = container_of(source, struct cm_source, source);
	const struct sl_path_query *query = &request->query;
	struct attempt *attempt;
	int ret = -FI_ENOENT;

	if (request->priv)
		cm_release(source, request);
	if (query->link == SL_LINK_INFINIBAND && !sl_gid_is_zero(&query->dgid))
		ret = sl_ibacm_connect(&cm->ibacm);
	if (ret == -FI_EAGAIN) {
		request->cause = "ibacm did not take a connection";
		return ret;
	}

	attempt = malloc(sizeof(*attempt));
	if (!attempt)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	*attempt = (struct attempt){.request = request,
				    .state = ATTEMPT_ENDED,
				    .wait = wait,
				    .cause = request->cause};
	request->priv = attempt;
	if (ret)
		return attempt_ask_kernel(cm, attempt, why);
	attempt->state = ATTEMPT_IN_IBACM;
	if (!request->attempts)
		request->cause =
			"ibacm, or the subnet administrator behind it, "
			"did not answer";
	sl_ibacm_enqueue(&cm->ibacm, &attempt->ibacm_query, query);
	sl_wake_raise(cm->wake);
	return 0;
}

static void record_from_kernel(struct ibv_path_record *record,
			       const struct ibv_sa_path_rec *path,
			       const struct sl_path_query *query)
{
	*record = (struct ibv_path_record){
		.service_id = htobe64(query->service_id),
		.dgid = path->dgid,
		.sgid = path->sgid,
		.dlid = path->dlid,
		.slid = path->slid,
		.tclass = path->traffic_class,
		.reversible_numpath =
			(path->reversible ? IBV_PATH_RECORD_REVERSIBLE : 0) | 1,
		.pkey = path->pkey,
	};
	sl_record_set(record, SL_RECORD_SL, path->sl);
	sl_record_set(record, SL_RECORD_MTU, path->mtu);
	sl_record_limit_mtu(record);
	sl_record_set(record, SL_RECORD_RATE, path->rate);
	sl_record_set(record, SL_RECORD_PKT_LIFE, path->packet_life_time);
	sl_record_set(record, SL_RECORD_HOP_LIMIT, path->hop_limit);
	/*
	 * On RoCE, the flow label comes from the temporary id's ports. Sharing
	 * it would put all connections to a host on one ECMP path. It stays 0,
	 * so that each QP makes its own.
	 */
	if (query->link == SL_LINK_INFINIBAND) {
		sl_record_set(record, SL_RECORD_FLOW_LABEL,
			      be32toh(path->flow_label));
		sl_record_set(record, SL_RECORD_QOS_CLASS, query->qos_class);
	}
}

static void request_handle_record(struct sl_path_request *request,
				  const struct ibv_path_record *record)
{
	const struct sl_path_query *query = &request->query;
	const char *mismatch = sl_record_check(record, query);
	struct sl_reason why;

	if (!mismatch) {
		sl_path_request_complete(request, record);
		return;
	}
	sl_fail(&why, 0, "%s%s", mismatch,
		query->slid || query->dlid
			? ", and the kernel cannot ask by LID: set "
			  "FI_OFI_SL_PATH_SOURCE to umad or qp"
			: "");
	sl_path_request_fail(request, -FI_EHOSTUNREACH, why.text);
}

static void request_handle_route(struct sl_path_request *request,
				 const struct rdma_route *found)
{
	struct ibv_path_record record;

	if (found->num_paths < 1) {
		sl_path_request_fail(request, -FI_EHOSTUNREACH,
				     "the kernel's route has no path");
		return;
	}
	record_from_kernel(&record, found->path_rec, &request->query);
	request_handle_record(request, &record);
}

static void request_handle_route_error(struct sl_path_request *request,
				       int error)
{
	static const char refusal[] = "the subnet administrator knows no such "
				      "path, stayed busy, or is not running";
	struct attempt *attempt = request->priv;
	struct sl_reason why;

	attempt->state = ATTEMPT_ENDED;
	/* The worker retries when its timer next expires. */
	if (error == -ETIMEDOUT)
		return;
	if (request->query.link != SL_LINK_INFINIBAND) {
		sl_fail(&why, 0, "the kernel found no route: %s",
			strerror(-error));
		sl_path_request_fail(request, -FI_EHOSTUNREACH, why.text);
	} else if (error != -EINVAL) {
		sl_path_request_retry(request, -FI_ETIMEDOUT,
				      "the kernel cannot reach a subnet "
				      "administrator; is the port active?");
	} else if (request->backoffs + 1 < REFUSALS_MAX) {
		sl_path_request_retry(request, -FI_EHOSTUNREACH, refusal);
	} else {
		sl_path_request_fail(request, -FI_EHOSTUNREACH, refusal);
	}
}

static void request_handle_addr_error(struct sl_path_request *request,
				      int error)
{
	struct sl_reason why;

	if (error == -ETIMEDOUT) {
		request->cause =
			"the destination did not answer address resolution";
		return;
	}
	sl_fail(&why, 0, "the kernel cannot resolve the address: %s",
		strerror(-error));
	sl_path_request_fail(request, -FI_EHOSTUNREACH, why.text);
}

/*
 * ibacm had no route before the kernel was asked. If it has one now, the
 * kernel's may be that one, which can be old or ignore the service ID.
 */
static void attempt_handle_route(struct cm_source *cm, struct attempt *attempt)
{
	if (!attempt->ibacm_query.tries_cache) {
		request_handle_route(attempt->request, &attempt->id->route);
		return;
	}
	attempt->state = ATTEMPT_IN_IBACM;
	sl_ibacm_recheck_cache(&cm->ibacm, &attempt->ibacm_query);
	sl_wake_raise(cm->wake);
}

static void event_handle(struct cm_source *cm, struct rdma_cm_event *event)
{
	enum rdma_cm_event_type type = event->event;
	struct attempt *attempt = event->id->context;
	struct sl_path_request *request = attempt->request;
	/* librdmacm reports its own failures as -1 or a positive number. */
	int error = event->status ? -abs(event->status) : -EIO;

	/* Acknowledge first, because rdma_destroy_id() waits for that. */
	rdma_ack_cm_event(event);
	if (type == RDMA_CM_EVENT_ADDR_RESOLVED) {
		error = attempt_resolve_route(attempt);
		if (error)
			request_handle_route_error(request, error);
		return;
	}
	if (type == RDMA_CM_EVENT_ROUTE_RESOLVED)
		attempt_handle_route(cm, attempt);
	else if (type == RDMA_CM_EVENT_ROUTE_ERROR)
		request_handle_route_error(request, error);
	else if (type == RDMA_CM_EVENT_ADDR_ERROR)
		request_handle_addr_error(request, error);
	else if (type == RDMA_CM_EVENT_DEVICE_REMOVAL)
		sl_path_request_fail(request, -FI_ENODEV,
				     "the device was removed");
}

static void attempt_handle_ibacm_result(struct cm_source *cm,
					struct attempt *attempt)
{
	struct ibv_path_record *record = &attempt->ibacm_query.record;
	struct sl_path_request *request = attempt->request;
	struct sl_reason why;
	int ret;

	attempt->state = ATTEMPT_ENDED;
	request->cause = attempt->cause;
	switch (attempt->ibacm_query.result) {
	case SL_IBACM_PATH:
		sl_record_limit_mtu(record);
		sl_record_finish(record, &request->query);
		request_handle_record(request, record);
		break;
	case SL_IBACM_REFUSED:
		request_handle_route_error(request, -EINVAL);
		break;
	case SL_IBACM_BUSY:
		sl_path_request_retry(request, -FI_ETIMEDOUT,
				      "the subnet administrator stayed busy, "
				      "or is not running");
		break;
	case SL_IBACM_SILENT:
		request_handle_route_error(request, -ETIMEDOUT);
		break;
	case SL_IBACM_UNABLE:
		if (attempt->id) {
			request_handle_route(request, &attempt->id->route);
			break;
		}
		ret = attempt_ask_kernel(cm, attempt, &why);
		if (ret)
			sl_path_request_fail(request, ret, why.text);
		break;
	}
}

static int cm_progress(struct sl_source *source)
{
	struct cm_source *cm = container_of(source, struct cm_source, source);
	struct sl_ibacm_query *query;
	struct rdma_cm_event *event;

	while ((query = sl_ibacm_progress(&cm->ibacm)))
		attempt_handle_ibacm_result(
			cm, container_of(query, struct attempt, ibacm_query));
	while (!rdma_get_cm_event(cm->channel, &event))
		event_handle(cm, event);
	return errno == EAGAIN || errno == EINTR ? 0 : sl_errno();
}

static int cm_second_fd(struct sl_source *source)
{
	return container_of(source, struct cm_source, source)->ibacm.fd;
}

const struct sl_source_ops sl_cm_source_ops = {
	.open = cm_open,
	.close = cm_close,
	.send_query = cm_send_query,
	.is_repeating = cm_is_repeating,
	.release = cm_release,
	.progress = cm_progress,
	.second_fd = cm_second_fd,
	.max_wait_ms = 2000,
};
