/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The cm source has the kernel resolve a route for a temporary rdma_cm_id.
 *
 * Where ibacm runs, rdma_resolve_route() asks it first, and waits for it with
 * no timeout. So a second thread, the router, makes that one call, and ibacm
 * cannot delay the worker's timers.
 */
#include <stdlib.h>

#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>

#include "base/thread.h"
#include "path/device.h"
#include "path/resolver.h"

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
#define CLOSE_WAIT_NS 100000000L

/* Each attempt has its own id. */
struct attempt {
	struct attempt *prev, *next;
	struct rdma_cm_id *id;
	struct sl_path_request *request; /* is NULL once it is released */
	int wait, error;
	bool awaits_route; /* only the worker uses this */
	enum {
		ATTEMPT_IN_KERNEL, /* it waits for an event */
		ATTEMPT_QUEUED,	   /* it is in the list for the router */
		ATTEMPT_IN_ROUTER, /* only the router may free it */
		ATTEMPT_FAILED,	   /* it is in the list of failed attempts */
	} state;
};

struct cm_source {
	struct sl_source source;
	struct rdma_event_channel *channel;
	struct sl_wake *wake;
	pthread_t router;

	/* This guards what follows, and each attempt's request and state. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct attempt *queued, *failed;
	bool routing, closing, abandoned;
};

union address {
	struct sockaddr sa;
	union sl_ip ip;
	struct sockaddr_ib ib;
};

static void attempt_free(struct attempt *attempt)
{
	rdma_destroy_id(attempt->id);
	free(attempt);
}

static void cm_free(struct cm_source *cm)
{
	rdma_destroy_event_channel(cm->channel);
	pthread_cond_destroy(&cm->changed);
	pthread_mutex_destroy(&cm->lock);
	free(cm);
}

/* The caller holds the lock. It is released while the route is resolved. */
static void router_resolve(struct cm_source *cm, struct attempt *attempt)
{
	int timeout = attempt->wait * KERNEL_RETRIES;
	int ret;

	SL_ASSERT(attempt->state == ATTEMPT_QUEUED && attempt->request);
	DL_DELETE(cm->queued, attempt);
	attempt->state = ATTEMPT_IN_ROUTER;
	cm->routing = true;
	pthread_mutex_unlock(&cm->lock);
	ret = rdma_resolve_route(attempt->id, timeout) ? sl_errno() : 0;
	pthread_mutex_lock(&cm->lock);

	cm->routing = false;
	attempt->state = ret ? ATTEMPT_FAILED : ATTEMPT_IN_KERNEL;
	if (!attempt->request) {
		pthread_mutex_unlock(&cm->lock);
		attempt_free(attempt);
		pthread_mutex_lock(&cm->lock);
	} else if (ret) {
		attempt->error = ret;
		DL_APPEND(cm->failed, attempt);
		sl_wake_raise(cm->wake);
	}
}

static void *router_main(void *arg)
{
	struct cm_source *cm = arg;
	bool abandoned;

	pthread_setname_np(pthread_self(), "ofi_sl-routes");
	pthread_mutex_lock(&cm->lock);
	while (!cm->closing) {
		if (cm->queued)
			router_resolve(cm, cm->queued);
		else
			pthread_cond_wait(&cm->changed, &cm->lock);
	}
	abandoned = cm->abandoned;
	pthread_cond_signal(&cm->changed);
	pthread_mutex_unlock(&cm->lock);
	if (abandoned)
		cm_free(cm);
	return NULL;
}

static int cm_open(struct sl_source **source, const char *device, uint8_t port,
		   struct sl_wake *wake, struct sl_reason *why)
{
	struct cm_source *cm = calloc(1, sizeof(*cm));
	pthread_condattr_t attr;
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
	pthread_mutex_init(&cm->lock, NULL);
	pthread_condattr_init(&attr);
	pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
	pthread_cond_init(&cm->changed, &attr);
	pthread_condattr_destroy(&attr);

	ret = sl_set_nonblocking(cm->channel->fd);
	if (!ret)
		ret = sl_thread_start(&cm->router, router_main, cm);
	if (ret) {
		cm_free(cm);
		return sl_fail(why, ret, "cannot start a thread: %s",
			       strerror(-ret));
	}
	*source = &cm->source;
	return 0;
}

/*
 * If ibacm keeps the router waiting, the router is detached, and frees the
 * source when it ends.
 */
static void cm_close(struct sl_source *source)
{
	struct cm_source *cm = container_of(source, struct cm_source, source);
	pthread_t router = cm->router;
	struct timespec until;
	bool ended;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_nsec += CLOSE_WAIT_NS;
	until.tv_sec += until.tv_nsec / 1000000000L;
	until.tv_nsec %= 1000000000L;

	pthread_mutex_lock(&cm->lock);
	SL_ASSERT(!cm->queued && !cm->failed);
	cm->closing = true;
	pthread_cond_signal(&cm->changed);
	while (cm->routing) {
		if (pthread_cond_timedwait(&cm->changed, &cm->lock, &until))
			break;
	}
	ended = !cm->routing;
	cm->abandoned = !ended;
	pthread_mutex_unlock(&cm->lock);
	if (ended) {
		pthread_join(router, NULL);
		cm_free(cm);
	} else {
		SL_DBG(FI_LOG_FABRIC,
		       "ibacm has not answered: detaching the router\n");
		pthread_detach(router);
	}
}

static void cm_release(struct sl_source *source,
		       struct sl_path_request *request)
{
	struct cm_source *cm = container_of(source, struct cm_source, source);
	struct attempt *attempt = request->priv;
	bool can_free;

	request->priv = NULL;
	pthread_mutex_lock(&cm->lock);
	attempt->request = NULL;
	can_free = attempt->state != ATTEMPT_IN_ROUTER;
	if (attempt->state == ATTEMPT_QUEUED)
		DL_DELETE(cm->queued, attempt);
	else if (attempt->state == ATTEMPT_FAILED)
		DL_DELETE(cm->failed, attempt);
	pthread_mutex_unlock(&cm->lock);
	if (can_free)
		attempt_free(attempt);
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

static int attempt_start(struct cm_source *cm, struct attempt *attempt,
			 union address *src, union address *dst)
{
	uint8_t tos = attempt->request->query.qos_class;
	int ret;

	if (rdma_create_id(cm->channel, &attempt->id, attempt, RDMA_PS_TCP))
		return sl_errno();
	if ((tos && rdma_set_option(attempt->id, RDMA_OPTION_ID,
				    RDMA_OPTION_ID_TOS, &tos, sizeof(tos))) ||
	    rdma_resolve_addr(attempt->id, src->sa.sa_family ? &src->sa : NULL,
			      &dst->sa, attempt->wait)) {
		ret = sl_errno();
		rdma_destroy_id(attempt->id);
		return ret;
	}
	return 0;
}

static bool attempt_awaits_router(struct cm_source *cm,
				  const struct attempt *attempt)
{
	bool waiting;

	pthread_mutex_lock(&cm->lock);
	waiting = attempt->state == ATTEMPT_QUEUED ||
		  attempt->state == ATTEMPT_IN_ROUTER;
	pthread_mutex_unlock(&cm->lock);
	return waiting;
}

/* Destroying the id would discard the reply that a slow SA is about to send. */
static bool cm_is_repeating(struct sl_source *source,
			    const struct sl_path_request *request)
{
	struct cm_source *cm = container_of(source, struct cm_source, source);
	const struct attempt *attempt = request->priv;

	return attempt && attempt->awaits_route &&
	       !attempt_awaits_router(cm, attempt);
}

static int cm_send_query(struct sl_source *source,
			 struct sl_path_request *request, int wait,
			 struct sl_reason *why)
{
	struct cm_source *cm = container_of(source, struct cm_source, source);
	union address src = {0}, dst = {0};
	struct attempt *attempt;
	int ret;

	if (request->priv && attempt_awaits_router(cm, request->priv)) {
		request->cause = "ibacm did not answer";
		return -FI_EALREADY;
	}
	if (request->priv)
		cm_release(source, request);
	ret = query_choose_addresses(&request->query, &src, &dst, why);
	if (ret)
		return ret;

	attempt = calloc(1, sizeof(*attempt));
	if (!attempt)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	attempt->request = request;
	attempt->wait = wait;
	ret = attempt_start(cm, attempt, &src, &dst);
	if (ret) {
		free(attempt);
		return sl_fail(why, ret,
			       "the kernel cannot resolve from this source: %s",
			       strerror(-ret));
	}
	request->priv = attempt;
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

static void request_handle_route(struct sl_path_request *request,
				 const struct rdma_route *found)
{
	const struct sl_path_query *query = &request->query;
	struct ibv_path_record record;
	struct sl_reason why;
	const char *mismatch;

	if (found->num_paths < 1) {
		sl_path_request_fail(request, -FI_EHOSTUNREACH,
				     "the kernel's route has no path");
		return;
	}
	record_from_kernel(&record, found->path_rec, query);
	mismatch = sl_record_check(&record, query);
	if (!mismatch) {
		sl_path_request_complete(request, &record);
		return;
	}
	sl_fail(&why, 0, "%s%s", mismatch,
		query->slid || query->dlid
			? ", and the kernel cannot ask by LID: set "
			  "FI_OFI_SL_PATH_SOURCE to umad or qp"
			: "");
	sl_path_request_fail(request, -FI_EHOSTUNREACH, why.text);
}

static void request_handle_route_error(struct sl_path_request *request,
				       int error)
{
	static const char refusal[] = "the subnet administrator knows no such "
				      "path, stayed busy, or is not running";
	struct attempt *attempt = request->priv;
	struct sl_reason why;

	attempt->awaits_route = false;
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

static void cm_handle_event(struct cm_source *cm, struct rdma_cm_event *event)
{
	enum rdma_cm_event_type type = event->event;
	struct attempt *attempt = event->id->context;
	struct sl_path_request *request;
	/* librdmacm reports its own failures as -1 or a positive number. */
	int error = event->status ? -abs(event->status) : -EIO;

	pthread_mutex_lock(&cm->lock);
	request = attempt->request;
	if (request && type == RDMA_CM_EVENT_ADDR_RESOLVED) {
		attempt->state = ATTEMPT_QUEUED;
		attempt->awaits_route = true;
		DL_APPEND(cm->queued, attempt);
		pthread_cond_signal(&cm->changed);
	}
	pthread_mutex_unlock(&cm->lock);
	/* Acknowledge first, because rdma_destroy_id() waits for that. */
	rdma_ack_cm_event(event);

	if (!request || type == RDMA_CM_EVENT_ADDR_RESOLVED)
		return;
	if (type == RDMA_CM_EVENT_ROUTE_RESOLVED)
		request_handle_route(request, &attempt->id->route);
	else if (type == RDMA_CM_EVENT_ROUTE_ERROR)
		request_handle_route_error(request, error);
	else if (type == RDMA_CM_EVENT_ADDR_ERROR)
		request_handle_addr_error(request, error);
	else if (type == RDMA_CM_EVENT_DEVICE_REMOVAL)
		sl_path_request_fail(request, -FI_ENODEV,
				     "the device was removed");
}

static struct attempt *cm_pop_failed(struct cm_source *cm)
{
	struct attempt *attempt;

	pthread_mutex_lock(&cm->lock);
	attempt = cm->failed;
	if (attempt) {
		DL_DELETE(cm->failed, attempt);
		attempt->state = ATTEMPT_IN_KERNEL;
	}
	pthread_mutex_unlock(&cm->lock);
	return attempt;
}

static int cm_progress(struct sl_source *source)
{
	struct cm_source *cm = container_of(source, struct cm_source, source);
	struct rdma_cm_event *event;

	for (struct attempt *attempt = cm_pop_failed(cm); attempt;
	     attempt = cm_pop_failed(cm))
		request_handle_route_error(attempt->request, attempt->error);
	while (!rdma_get_cm_event(cm->channel, &event))
		cm_handle_event(cm, event);
	return errno == EAGAIN || errno == EINTR ? 0 : sl_errno();
}

const struct sl_source_ops sl_cm_source_ops = {
	.open = cm_open,
	.close = cm_close,
	.send_query = cm_send_query,
	.is_repeating = cm_is_repeating,
	.release = cm_release,
	.progress = cm_progress,
	.max_wait_ms = 2000,
};
