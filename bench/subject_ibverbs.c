/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This subject calls libibverbs directly, so it is the baseline for providers.
 * Small sends are inline. Every send is signalled, except that a chain signals
 * only its last send. Receives are chained, as in a tuned program. The variant
 * "single" posts them one by one wherever the libfabric subject does. So does
 * subject_ibverbs_wr, which sends small messages with the ibv_wr_*() calls.
 */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/rdma_cma.h>

#include "subject.h"

/* What libfabric's verbs provider asks for. */
#define DEPTH 384
#define INLINE_MAX 256

#define TIMEOUT_MS 60000

struct end {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct ibv_sge sge;
	int left;
};

struct pair {
	struct rdma_cm_id *listener;
	struct end sender, receiver;
	size_t size_max;
	bool single_recvs;
	struct ibv_qp_ex *qp_ex; /* the sender's, for subject_ibverbs_wr */
	struct ibv_send_wr sends[WINDOW_MAX];
	struct ibv_recv_wr recvs[WINDOW_MAX];
};

/* For calls that fail with -1 and errno, or with the error itself. */
static void must(const char *call, int ret)
{
	if (!ret)
		return;
	if (ret > 0)
		errno = ret;
	err(EXIT_FAILURE, "%s", call);
}

#define MUST(function, ...) must(#function, function(__VA_ARGS__))

static void open_end(struct end *end, size_t size, bool extended)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RC,
		.cap.max_send_wr = DEPTH,
		.cap.max_recv_wr = DEPTH,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.cap.max_inline_data = INLINE_MAX,
		.comp_mask = extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0,
		.send_ops_flags = extended ? IBV_QP_EX_WITH_SEND : 0,
	};

	/* librdmacm supplies the protection domain and both CQs. */
	MUST(rdma_create_qp_ex, end->id, &attr);
	end->mr = ibv_reg_mr(end->id->pd, allocate(size), size,
			     IBV_ACCESS_LOCAL_WRITE);
	if (!end->mr)
		err(EXIT_FAILURE, "ibv_reg_mr");
	end->sge.addr = (uintptr_t) end->mr->addr;
	end->sge.lkey = end->mr->lkey;
}

static void *accept_sender(void *arg)
{
	struct pair *pair = arg;

	MUST(rdma_get_request, pair->listener, &pair->receiver.id);
	open_end(&pair->receiver, pair->size_max, false);
	MUST(rdma_accept, pair->receiver.id, NULL);
	return NULL;
}

static struct pair *open_pair(const struct setup *setup, bool extended)
{
	struct rdma_addrinfo hints = {
		.ai_flags = RAI_PASSIVE,
		.ai_port_space = RDMA_PS_TCP,
	};
	struct pair *pair = allocate(sizeof(*pair));
	struct rdma_addrinfo *info;
	pthread_t thread;

	pair->size_max = setup->size_max;
	pair->single_recvs =
		setup->variant && !strcmp(setup->variant, "single");
	MUST(rdma_getaddrinfo, setup->address, "0", &hints, &info);
	MUST(rdma_create_ep, &pair->listener, info, NULL, NULL);
	rdma_freeaddrinfo(info);
	MUST(rdma_listen, pair->listener, 1);
	MUST(pthread_create, &thread, NULL, accept_sender, pair);

	MUST(rdma_create_id, NULL, &pair->sender.id, NULL, RDMA_PS_TCP);
	MUST(rdma_resolve_addr, pair->sender.id, NULL,
	     rdma_get_local_addr(pair->listener), TIMEOUT_MS);
	MUST(rdma_resolve_route, pair->sender.id, TIMEOUT_MS);
	open_end(&pair->sender, pair->size_max, extended);
	MUST(rdma_connect, pair->sender.id, NULL);
	pthread_join(thread, NULL);
	return pair;
}

static void *ibverbs_open(const struct setup *setup)
{
	return open_pair(setup, false);
}

static void *wr_open(const struct setup *setup)
{
	struct pair *pair = open_pair(setup, true);

	pair->qp_ex = ibv_qp_to_qp_ex(pair->sender.id->qp);
	if (!pair->qp_ex)
		errx(EXIT_FAILURE, "the driver has no ibv_wr_*() calls");
	return pair;
}

/* Returns the flags for the window's sends. */
static unsigned int start_window(struct pair *pair, const struct load *load)
{
	pair->sender.left = pair->receiver.left = load->window;
	pair->sender.sge.length = pair->receiver.sge.length = load->size;
	return IBV_SEND_SIGNALED |
	       (load->size <= INLINE_MAX ? IBV_SEND_INLINE : 0);
}

/* Only the fields that a send uses, as clearing the rest would be counted. */
static void write_send(struct pair *pair, struct ibv_send_wr *wr, int id,
		       unsigned int flags, struct ibv_send_wr *next)
{
	wr->wr_id = id;
	wr->next = next;
	wr->sg_list = &pair->sender.sge;
	wr->num_sge = 1;
	wr->opcode = IBV_WR_SEND;
	wr->send_flags = flags;
}

static void write_recv(struct pair *pair, struct ibv_recv_wr *wr, int id,
		       struct ibv_recv_wr *next)
{
	wr->wr_id = id;
	wr->next = next;
	wr->sg_list = &pair->receiver.sge;
	wr->num_sge = 1;
}

static void post_recvs_singly(struct pair *pair, int window)
{
	struct ibv_qp *qp = pair->receiver.id->qp;
	struct ibv_recv_wr *bad;

	for (int i = 0; i < window; i++) {
		write_recv(pair, pair->recvs, i, NULL);
		MUST(ibv_post_recv, qp, pair->recvs, &bad);
	}
}

static void post_recvs_chained(struct pair *pair, int window)
{
	struct ibv_recv_wr *wrs = pair->recvs, *bad;

	for (int i = 0; i < window; i++)
		write_recv(pair, &wrs[i], i, &wrs[i + 1]);
	wrs[window - 1].next = NULL;
	MUST(ibv_post_recv, pair->receiver.id->qp, wrs, &bad);
}

static void ibverbs_post(void *arg, const struct load *load)
{
	struct pair *pair = arg;
	unsigned int flags = start_window(pair, load);
	struct ibv_qp *qp = pair->sender.id->qp;
	struct ibv_send_wr *bad;
	int window = load->window;

	if (pair->single_recvs)
		post_recvs_singly(pair, window);
	else
		post_recvs_chained(pair, window);
	for (int i = 0; i < window; i++) {
		write_send(pair, pair->sends, i, flags, NULL);
		MUST(ibv_post_send, qp, pair->sends, &bad);
	}
}

/* Only the last send is signalled, so the sender reads one completion. */
static void post_sends_chained(struct pair *pair, int window,
			       unsigned int flags)
{
	struct ibv_send_wr *wrs = pair->sends, *bad;
	int last = window - 1;

	for (int i = 0; i < last; i++)
		write_send(pair, &wrs[i], i, flags & ~IBV_SEND_SIGNALED,
			   &wrs[i + 1]);
	write_send(pair, &wrs[last], last, flags, NULL);
	pair->sender.left = 1;
	MUST(ibv_post_send, pair->sender.id->qp, wrs, &bad);
}

static void ibverbs_post_chained(void *pair, const struct load *load)
{
	unsigned int flags = start_window(pair, load);

	post_recvs_chained(pair, load->window);
	post_sends_chained(pair, load->window, flags);
}

static void ibverbs_post_chained_sends(void *pair, const struct load *load)
{
	unsigned int flags = start_window(pair, load);

	post_recvs_singly(pair, load->window);
	post_sends_chained(pair, load->window, flags);
}

static inline void wr_add_send(struct ibv_qp_ex *qp, int id, unsigned int flags,
			       void *data, size_t size)
{
	qp->wr_id = id;
	qp->wr_flags = flags;
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, data, size);
}

static void wr_post(void *arg, const struct load *load)
{
	struct pair *pair = arg;
	unsigned int flags = start_window(pair, load);
	struct ibv_qp_ex *qp = pair->qp_ex;
	void *data = pair->sender.mr->addr;
	int window = load->window;
	size_t size = load->size;

	post_recvs_singly(pair, window);
	for (int i = 0; i < window; i++) {
		ibv_wr_start(qp);
		wr_add_send(qp, i, flags, data, size);
		MUST(ibv_wr_complete, qp);
	}
}

static void wr_post_chained_sends(void *arg, const struct load *load)
{
	struct pair *pair = arg;
	unsigned int flags = start_window(pair, load);
	struct ibv_qp_ex *qp = pair->qp_ex;
	void *data = pair->sender.mr->addr;
	int last = load->window - 1;
	size_t size = load->size;

	post_recvs_singly(pair, load->window);
	ibv_wr_start(qp);
	for (int i = 0; i < last; i++)
		wr_add_send(qp, i, flags & ~IBV_SEND_SIGNALED, data, size);
	wr_add_send(qp, last, flags, data, size);
	pair->sender.left = 1;
	MUST(ibv_wr_complete, qp);
}

/* Returns how many of @left completions are still to come. */
static int drain_cq(struct ibv_cq *cq, int left, int count)
{
	struct ibv_wc wcs[WINDOW_MAX];

	while (left) {
		int ret = ibv_poll_cq(cq, count, wcs);

		if (ret <= 0) {
			must("ibv_poll_cq", ret);
			break;
		}
		for (int i = 0; i < ret; i++) {
			if (wcs[i].status)
				errx(EXIT_FAILURE, "a transfer failed: %s",
				     ibv_wc_status_str(wcs[i].status));
		}
		left -= ret;
	}
	return left;
}

static bool ibverbs_drain(void *arg, const struct load *load)
{
	struct pair *pair = arg;
	struct end *tx = &pair->sender, *rx = &pair->receiver;

	tx->left = drain_cq(tx->id->send_cq, tx->left, load->read);
	rx->left = drain_cq(rx->id->recv_cq, rx->left, load->read);
	return !tx->left && !rx->left;
}

static void ibverbs_read_empty(void *arg, const struct load *load)
{
	struct ibv_cq *cq = ((struct pair *) arg)->receiver.id->recv_cq;
	struct ibv_wc wcs[WINDOW_MAX];

	for (int left = load->window; left; left--) {
		if (ibv_poll_cq(cq, load->read, wcs))
			errx(EXIT_FAILURE, "the CQ was not empty");
	}
}

const struct subject subject_ibverbs = {
	.window_max = WINDOW_MAX,
	.has_read_count = true,
	.open = ibverbs_open,
	.post = ibverbs_post,
	.post_chained = ibverbs_post_chained,
	.post_chained_sends = ibverbs_post_chained_sends,
	.drain = ibverbs_drain,
	.read_empty = ibverbs_read_empty,
};

const struct subject subject_ibverbs_wr = {
	.window_max = WINDOW_MAX,
	.open = wr_open,
	.post = wr_post,
	.post_chained_sends = wr_post_chained_sends,
	.drain = ibverbs_drain,
};
