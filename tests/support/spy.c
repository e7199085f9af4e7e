/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <dlfcn.h>
#include <pthread.h>

#include "node.h"
#include "spy.h"

#define REAL(function) ((typeof(&(function))) next_symbol(#function))

struct spy spy;
struct spy_calls spy_calls;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool watching;

/* A test uses one kind of device, so one copy serves all contexts. */
static struct ibv_context_ops device_ops;
static void (*device_wr_send)(struct ibv_qp_ex *qp);
static int (*device_wr_complete)(struct ibv_qp_ex *qp);

/* Before glibc 2.36, dlsym() picks the oldest version. */
static void *next_symbol(const char *name)
{
	void *symbol = dlvsym(RTLD_NEXT, name, "IBVERBS_1.1");

	return symbol ? symbol : dlsym(RTLD_NEXT, name);
}

static int count_poll(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	spy_calls.polls++;
	return device_ops.poll_cq(cq, count, wc);
}

static int count_send(struct ibv_qp *qp, struct ibv_send_wr *first,
		      struct ibv_send_wr **bad)
{
	spy_calls.send_doorbells++;
	for (struct ibv_send_wr *wr = first; wr; wr = wr->next) {
		spy_calls.sends++;
		spy_calls.reads += wr->opcode == IBV_WR_RDMA_READ;
		spy_calls.signaled += !!(wr->send_flags & IBV_SEND_SIGNALED);
	}
	return device_ops.post_send(qp, first, bad);
}

static void count_wr_send(struct ibv_qp_ex *qp)
{
	spy_calls.sends++;
	spy_calls.signaled += !!(qp->wr_flags & IBV_SEND_SIGNALED);
	device_wr_send(qp);
}

static int count_wr_complete(struct ibv_qp_ex *qp)
{
	spy_calls.send_doorbells++;
	return device_wr_complete(qp);
}

/* The ibv_wr_ calls go through a table in each QP. */
struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	struct ibv_qp_ex *extended = REAL(ibv_qp_to_qp_ex)(qp);

	if (watching && extended && extended->wr_send != count_wr_send) {
		device_wr_send = extended->wr_send;
		device_wr_complete = extended->wr_complete;
		extended->wr_send = count_wr_send;
		extended->wr_complete = count_wr_complete;
	}
	return extended;
}

static void count_chain(const struct ibv_recv_wr *wr, bool shared)
{
	spy_calls.recv_doorbells++;
	for (; wr; wr = wr->next) {
		spy_calls.recvs++;
		spy_calls.shared_recvs += shared;
	}
}

static int count_recv(struct ibv_qp *qp, struct ibv_recv_wr *first,
		      struct ibv_recv_wr **bad)
{
	count_chain(first, false);
	return device_ops.post_recv(qp, first, bad);
}

static int count_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *first,
			  struct ibv_recv_wr **bad)
{
	count_chain(first, true);
	return device_ops.post_srq_recv(srq, first, bad);
}

/* The data calls are inline, and go through the context's table. */
struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	if (watching)
		spy.device = context;
	if (watching && context->ops.poll_cq != count_poll) {
		device_ops = context->ops;
		context->ops.poll_cq = count_poll;
		context->ops.post_send = count_send;
		context->ops.post_recv = count_recv;
		context->ops.post_srq_recv = count_srq_recv;
	}
	return REAL(ibv_alloc_pd)(context);
}

static struct spy_qp *record_of(const struct ibv_qp *qp)
{
	for (size_t i = spy.qp_count; i--;) {
		if (spy.qps[i].number == qp->qp_num)
			return &spy.qps[i];
	}
	return NULL;
}

static void record(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	struct spy_qp *seen;

	if ((mask & IBV_QP_AV) && spy.qp_count < SPY_RECORDS)
		spy.qps[spy.qp_count++] = (struct spy_qp){
			.qp = qp, .number = qp->qp_num, .path = attr->ah_attr};
	seen = record_of(qp);
	if (!seen)
		return;
	if (mask & IBV_QP_TIMEOUT)
		seen->timeout = attr->timeout;
	if (mask & IBV_QP_RETRY_CNT)
		seen->retry_cnt = attr->retry_cnt;
	if (mask & IBV_QP_RNR_RETRY)
		seen->rnr_retry = attr->rnr_retry;
	if (mask & IBV_QP_MIN_RNR_TIMER)
		seen->min_rnr_timer = attr->min_rnr_timer;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	int ret = REAL(ibv_modify_qp)(qp, attr, attr_mask);

	pthread_mutex_lock(&lock);
	if (!ret && watching)
		record(qp, attr, attr_mask);
	pthread_mutex_unlock(&lock);
	return ret;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	pthread_mutex_lock(&lock);
	if (watching && spy.ah_count < SPY_RECORDS)
		spy.ahs[spy.ah_count++] = *attr;
	pthread_mutex_unlock(&lock);
	return REAL(ibv_create_ah)(pd, attr);
}

static bool over_limit(int cqe)
{
	return spy.max_cqe && cqe > spy.max_cqe;
}

int ibv_query_device(struct ibv_context *context,
		     struct ibv_device_attr *device_attr)
{
	int ret = REAL(ibv_query_device)(context, device_attr);

	if (!ret && over_limit(device_attr->max_cqe))
		device_attr->max_cqe = spy.max_cqe;
	return ret;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe,
			     void *cq_context, struct ibv_comp_channel *channel,
			     int comp_vector)
{
	if (over_limit(cqe)) {
		errno = EINVAL;
		return NULL;
	}
	return REAL(ibv_create_cq)(context, cqe, cq_context, channel,
				   comp_vector);
}

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	if (spy.fixed_cqs)
		return EOPNOTSUPP;
	return over_limit(cqe) ? EINVAL : REAL(ibv_resize_cq)(cq, cqe);
}

void spy_clear_calls(void)
{
	spy_calls = (struct spy_calls){0};
}

static void reset(bool watch)
{
	pthread_mutex_lock(&lock);
	memset(&spy, 0, sizeof(spy));
	watching = watch;
	pthread_mutex_unlock(&lock);
}

static int stop(void *unused)
{
	reset(false);
	return 0;
}

void spy_start(void)
{
	reset(true);
	spy_clear_calls();
	defer(stop, NULL);
}

void spy_silence(const struct spy_qp *seen)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	OK(-ibv_modify_qp(seen->qp, &attr, IBV_QP_STATE));
}

struct ibv_device_attr spy_device_attr(void)
{
	struct ibv_device_attr attr;

	REQUIRE(spy.device);
	OK(-ibv_query_device(spy.device, &attr));
	return attr;
}

bool spy_is_roce(void)
{
	struct ibv_port_attr port;

	REQUIRE(spy.device);
	OK(-ibv_query_port(spy.device, 1, &port));
	return port.link_layer == IBV_LINK_LAYER_ETHERNET;
}

void require_roce(void)
{
	spy_start();
	node_open(OPTIONS(.provider = STOCK));
	if (!spy_is_roce())
		test_skip("the adapter is not RoCE");
}
