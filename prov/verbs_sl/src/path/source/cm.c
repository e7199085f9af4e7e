/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The cm source: the kernel resolves a route for a scratch rdma_cm_id.
 *
 * rdma_resolve_route() first asks ibacm, where that runs, and waits for it with
 * no timeout. So a second thread, the router, makes that one call, and the
 * worker's timers hold whatever ibacm does.
 */
#include <stdlib.h>

#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>

#include "base/thread.h"
#include "path/device.h"
#include "path/resolver.h"

/* The kernel reports BUSY as it does "no path", so it takes many to be sure. */
#define REFUSALS_MAX 12
#define CLOSE_WAIT_NS 100000000L

struct job {
	struct job *prev, *next;
	struct rdma_cm_id *id;
	struct sl_path_request *question; /* NULL once dropped */
	int wait, error;
	enum {
		WITH_KERNEL,
		QUEUED,
		WITH_ROUTER,
		FAILED
	} state;
};

struct cm {
	struct sl_asker asker;
	struct rdma_event_channel *channel;
	struct sl_wake *wake;
	pthread_t router;

	/* Guards what follows, and each job's question and state. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct job *queued, *failed;
	bool routing, closing, abandoned;
};

union address {
	struct sockaddr sa;
	union sl_ip ip;
	struct sockaddr_ib ib;
};

static void free_job(struct job *job)
{
	rdma_destroy_id(job->id);
	free(job);
}

static void free_cm(struct cm *cm)
{
	rdma_destroy_event_channel(cm->channel);
	pthread_cond_destroy(&cm->changed);
	pthread_mutex_destroy(&cm->lock);
	free(cm);
}

/* Called with the lock, which it gives up meanwhile. */
static void route(struct cm *cm, struct job *job)
{
	int ret;

	DL_DELETE(cm->queued, job);
	job->state = WITH_ROUTER;
	cm->routing = true;
	pthread_mutex_unlock(&cm->lock);
	ret = rdma_resolve_route(job->id, job->wait) ? sl_errno() : 0;
	pthread_mutex_lock(&cm->lock);

	cm->routing = false;
	job->state = ret ? FAILED : WITH_KERNEL;
	if (!job->question) {
		pthread_mutex_unlock(&cm->lock);
		free_job(job);
		pthread_mutex_lock(&cm->lock);
	} else if (ret) {
		job->error = ret;
		DL_APPEND(cm->failed, job);
		sl_wake_raise(cm->wake);
	}
}

static void *run_router(void *arg)
{
	struct cm *cm = arg;
	bool abandoned;

	pthread_setname_np(pthread_self(), "ofi_sl-routes");
	pthread_mutex_lock(&cm->lock);
	while (!cm->closing) {
		if (cm->queued)
			route(cm, cm->queued);
		else
			pthread_cond_wait(&cm->changed, &cm->lock);
	}
	abandoned = cm->abandoned;
	pthread_cond_signal(&cm->changed);
	pthread_mutex_unlock(&cm->lock);
	if (abandoned)
		free_cm(cm);
	return NULL;
}

static int cm_open(struct sl_asker **asker, const char *device, uint8_t port,
		   struct sl_wake *wake, struct sl_reason *why)
{
	struct cm *cm = calloc(1, sizeof(*cm));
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
	cm->asker = (struct sl_asker){&sl_cm_asker, cm->channel->fd};
	cm->wake = wake;
	pthread_mutex_init(&cm->lock, NULL);
	pthread_condattr_init(&attr);
	pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
	pthread_cond_init(&cm->changed, &attr);
	pthread_condattr_destroy(&attr);

	ret = sl_set_nonblocking(cm->channel->fd);
	if (!ret)
		ret = sl_thread_start(&cm->router, run_router, cm);
	if (ret) {
		free_cm(cm);
		return sl_fail(why, ret, "cannot start a thread: %s",
			       strerror(-ret));
	}
	*asker = &cm->asker;
	return 0;
}

/* A router that ibacm holds is left to clean up after itself. */
static void cm_close(struct sl_asker *asker)
{
	struct cm *cm = container_of(asker, struct cm, asker);
	pthread_t router = cm->router;
	struct timespec until;
	bool ended;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_nsec += CLOSE_WAIT_NS;
	until.tv_sec += until.tv_nsec / 1000000000L;
	until.tv_nsec %= 1000000000L;

	pthread_mutex_lock(&cm->lock);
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
		free_cm(cm);
	} else {
		pthread_detach(router);
	}
}

static void cm_drop(struct sl_asker *asker, struct sl_path_request *question)
{
	struct cm *cm = container_of(asker, struct cm, asker);
	struct job *job = question->ticket;
	bool ours;

	question->ticket = NULL;
	pthread_mutex_lock(&cm->lock);
	job->question = NULL;
	ours = job->state != WITH_ROUTER;
	if (job->state == QUEUED)
		DL_DELETE(cm->queued, job);
	else if (job->state == FAILED)
		DL_DELETE(cm->failed, job);
	pthread_mutex_unlock(&cm->lock);
	if (ours)
		free_job(job);
}

static void by_gid(union address *address, const union ibv_gid *gid,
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

/* A RoCE GID is an IP address, so it serves where the query has none. */
static void by_ip(union address *address, const union sl_ip *ip,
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

/* By GID needs no IPoIB, but the kernel then sends no QoS class. */
static int choose_addresses(const struct sl_path_query *query,
			    union address *src, union address *dst,
			    struct sl_reason *why)
{
	uint64_t service = query->service_id;

	if (sl_gid_is_zero(&query->dgid))
		return sl_fail(why, -FI_EINVAL,
			       "only the umad and qp sources can ask by LID");
	if (query->link == SL_LINK_INFINIBAND && !query->qos_class) {
		by_gid(src, &query->sgid, query->pkey, RDMA_IB_IP_PS_TCP,
		       RDMA_IB_IP_PS_MASK);
		by_gid(dst, &query->dgid, query->pkey, service, UINT64_MAX);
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
	by_ip(dst, &query->dst, &query->dgid, (uint16_t) service);
	by_ip(src, &query->src, &query->sgid, 0);
	if (src->sa.sa_family != dst->sa.sa_family)
		src->sa.sa_family = AF_UNSPEC;
	return 0;
}

static int start_job(struct cm *cm, struct job *job, union address *src,
		     union address *dst)
{
	uint8_t tos = job->question->query.qos_class;
	int ret;

	if (rdma_create_id(cm->channel, &job->id, job, RDMA_PS_TCP))
		return sl_errno();
	if ((tos && rdma_set_option(job->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS,
				    &tos, sizeof(tos))) ||
	    rdma_resolve_addr(job->id, src->sa.sa_family ? &src->sa : NULL,
			      &dst->sa, job->wait)) {
		ret = sl_errno();
		rdma_destroy_id(job->id);
		return ret;
	}
	return 0;
}

static bool awaits_router(struct cm *cm, const struct job *job)
{
	bool waiting;

	pthread_mutex_lock(&cm->lock);
	waiting = job->state == QUEUED || job->state == WITH_ROUTER;
	pthread_mutex_unlock(&cm->lock);
	return waiting;
}

static int cm_ask(struct sl_asker *asker, struct sl_path_request *question,
		  int wait, struct sl_reason *why)
{
	struct cm *cm = container_of(asker, struct cm, asker);
	union address src = {0}, dst = {0};
	struct job *job;
	int ret;

	if (question->ticket && awaits_router(cm, question->ticket)) {
		question->cause = "ibacm did not answer";
		return -FI_EALREADY;
	}
	if (question->ticket)
		cm_drop(asker, question);
	ret = choose_addresses(&question->query, &src, &dst, why);
	if (ret)
		return ret;

	job = calloc(1, sizeof(*job));
	if (!job)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	job->question = question;
	job->wait = wait;
	ret = start_job(cm, job, &src, &dst);
	if (ret) {
		free(job);
		return sl_fail(why, ret,
			       "the kernel cannot resolve from this source: %s",
			       strerror(-ret));
	}
	question->ticket = job;
	return 0;
}

static void convert(struct ibv_path_record *record,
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
	sl_record_set(record, SL_RECORD_RATE, path->rate);
	sl_record_set(record, SL_RECORD_PKT_LIFE, path->packet_life_time);
	sl_record_set(record, SL_RECORD_HOP_LIMIT, path->hop_limit);
	/*
	 * On RoCE the label comes from the scratch id's ports. Shared, it would
	 * put all connections to a host on one ECMP path; left 0, each QP makes
	 * its own.
	 */
	if (query->link == SL_LINK_INFINIBAND) {
		sl_record_set(record, SL_RECORD_FLOW_LABEL,
			      be32toh(path->flow_label));
		sl_record_set(record, SL_RECORD_QOS_CLASS, query->qos_class);
	}
}

static void take_route(struct sl_path_request *question,
		       const struct rdma_route *found)
{
	const struct sl_path_query *query = &question->query;
	struct ibv_path_record record;
	struct sl_reason why;
	const char *fault;

	if (found->num_paths < 1) {
		sl_question_fail(question, -FI_EHOSTUNREACH,
				 "the kernel's route has no path");
		return;
	}
	convert(&record, found->path_rec, query);
	fault = sl_record_check(&record, query);
	if (!fault) {
		sl_question_answer(question, &record);
		return;
	}
	sl_fail(&why, 0, "%s%s", fault,
		query->slid || query->dlid
			? ", and the kernel cannot ask by LID: set "
			  "FI_OFI_SL_PATH_SOURCE to umad or qp"
			: "");
	sl_question_fail(question, -FI_EHOSTUNREACH, why.text);
}

static void take_route_error(struct sl_path_request *question, int error)
{
	static const char refusal[] =
		"the subnet administrator knows no such path, or stayed busy";
	struct sl_reason why;

	/* The attempt's timer is due too, and asks again. */
	if (error == -ETIMEDOUT)
		return;
	if (question->query.link != SL_LINK_INFINIBAND) {
		sl_fail(&why, 0, "the kernel found no route: %s",
			strerror(-error));
		sl_question_fail(question, -FI_EHOSTUNREACH, why.text);
	} else if (error != -EINVAL) {
		sl_question_retry(question, -FI_ETIMEDOUT,
				  "the kernel cannot reach a subnet "
				  "administrator; is the port active?");
	} else if (question->refusals + 1 < REFUSALS_MAX) {
		sl_question_retry(question, -FI_EHOSTUNREACH, refusal);
	} else {
		sl_question_fail(question, -FI_EHOSTUNREACH, refusal);
	}
}

static void take_address_error(struct sl_path_request *question, int error)
{
	struct sl_reason why;

	if (error == -ETIMEDOUT) {
		question->cause =
			"the destination did not answer address resolution";
		return;
	}
	sl_fail(&why, 0, "the kernel cannot resolve the address: %s",
		strerror(-error));
	sl_question_fail(question, -FI_EHOSTUNREACH, why.text);
}

static void take_event(struct cm *cm, struct rdma_cm_event *event)
{
	enum rdma_cm_event_type type = event->event;
	struct job *job = event->id->context;
	struct sl_path_request *question;
	/* librdmacm's own failures come as -1 or as a positive number. */
	int error = event->status ? -abs(event->status) : -EIO;

	pthread_mutex_lock(&cm->lock);
	question = job->question;
	if (question && type == RDMA_CM_EVENT_ADDR_RESOLVED) {
		job->state = QUEUED;
		DL_APPEND(cm->queued, job);
		pthread_cond_signal(&cm->changed);
	}
	pthread_mutex_unlock(&cm->lock);
	/* First, since destroying an id waits for its events. */
	rdma_ack_cm_event(event);

	if (!question || type == RDMA_CM_EVENT_ADDR_RESOLVED)
		return;
	if (type == RDMA_CM_EVENT_ROUTE_RESOLVED)
		take_route(question, &job->id->route);
	else if (type == RDMA_CM_EVENT_ROUTE_ERROR)
		take_route_error(question, error);
	else if (type == RDMA_CM_EVENT_ADDR_ERROR)
		take_address_error(question, error);
	else if (type == RDMA_CM_EVENT_DEVICE_REMOVAL)
		sl_question_fail(question, -FI_ENODEV,
				 "the device was removed");
}

static struct job *next_failed(struct cm *cm)
{
	struct job *job;

	pthread_mutex_lock(&cm->lock);
	job = cm->failed;
	if (job) {
		DL_DELETE(cm->failed, job);
		job->state = WITH_KERNEL;
	}
	pthread_mutex_unlock(&cm->lock);
	return job;
}

static int cm_progress(struct sl_asker *asker)
{
	struct cm *cm = container_of(asker, struct cm, asker);
	struct rdma_cm_event *event;

	for (struct job *job = next_failed(cm); job; job = next_failed(cm))
		take_route_error(job->question, job->error);
	while (!rdma_get_cm_event(cm->channel, &event))
		take_event(cm, event);
	return errno == EAGAIN || errno == EINTR ? 0 : sl_errno();
}

/*
 * An attempt ends with its id, so a slow SA needs longer ones than elsewhere.
 */
const struct sl_asker_ops sl_cm_asker = {
	.open = cm_open,
	.close = cm_close,
	.ask = cm_ask,
	.drop = cm_drop,
	.progress = cm_progress,
	.longest_wait = 2000,
};
