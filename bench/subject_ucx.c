/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tagged messages on UCX, over the transport that the variant names. */
#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>

#include <ucp/api/ucp.h>

#include "subject.h"

#define TAG 1

struct end {
	ucp_worker_h worker;
	ucp_ep_h ep;
	void *buffer;
	int left;
};

struct pair {
	ucp_context_h context;
	ucp_listener_h listener;
	struct end sender, receiver;
};

static void must(const char *call, ucs_status_t status)
{
	if (status != UCS_OK)
		errx(EXIT_FAILURE, "%s: %s", call, ucs_status_string(status));
}

#define MUST(function, ...) must(#function, function(__VA_ARGS__))

static void open_end(struct pair *pair, struct end *end, size_t size)
{
	ucp_worker_params_t params = {
		.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
		.thread_mode = UCS_THREAD_MODE_SINGLE,
	};

	MUST(ucp_worker_create, pair->context, &params, &end->worker);
	end->buffer = allocate(size);
}

static void accept_sender(ucp_conn_request_h request, void *arg)
{
	struct end *end = arg;
	ucp_ep_params_t params = {
		.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST,
		.conn_request = request,
	};

	MUST(ucp_ep_create, end->worker, &params, &end->ep);
}

/* Progresses both ends until @request, which it frees, has ended. */
static void await(struct pair *pair, ucs_status_ptr_t request)
{
	unsigned int turns = 0;

	if (!UCS_PTR_IS_PTR(request)) {
		must("a UCX request", UCS_PTR_STATUS(request));
		return;
	}
	while (ucp_request_check_status(request) == UCS_INPROGRESS) {
		keep_waiting(&turns);
		ucp_worker_progress(pair->sender.worker);
		ucp_worker_progress(pair->receiver.worker);
	}
	must("a UCX request", ucp_request_check_status(request));
	ucp_request_free(request);
}

static void connect_ends(struct pair *pair, const char *text)
{
	struct sockaddr_in address = {.sin_family = AF_INET};
	ucp_listener_params_t listen = {
		.field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR |
			      UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
		.sockaddr = {(struct sockaddr *) &address, sizeof(address)},
		.conn_handler = {accept_sender, &pair->receiver},
	};
	ucp_listener_attr_t bound = {
		.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR,
	};
	ucp_ep_params_t connect = {
		.field_mask =
			UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
		.flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
		.sockaddr = {(struct sockaddr *) &bound.sockaddr,
			     sizeof(address)},
	};
	ucp_request_param_t none = {0};

	if (inet_pton(AF_INET, text, &address.sin_addr) != 1)
		errx(EXIT_FAILURE, "%s is not an IPv4 address", text);
	MUST(ucp_listener_create, pair->receiver.worker, &listen,
	     &pair->listener);
	MUST(ucp_listener_query, pair->listener, &bound);
	MUST(ucp_ep_create, pair->sender.worker, &connect, &pair->sender.ep);
	await(pair, ucp_ep_flush_nbx(pair->sender.ep, &none));
}

static void add_bystanders(struct pair *pair, enum usage usage)
{
	struct end *tx = &pair->sender, *rx = &pair->receiver;
	ucp_request_param_t none = {0};

	for (ucp_tag_t tag = TAG + 1; tag <= TAG + BYSTANDERS; tag++) {
		if (usage == OTHERS_WAITING)
			await(pair, ucp_tag_send_nbx(tx->ep, tx->buffer, 1, tag,
						     &none));
		else if (usage == OTHERS_POSTED &&
			 !UCS_PTR_IS_PTR(ucp_tag_recv_nbx(rx->worker,
							  rx->buffer, 1, tag,
							  UINT64_MAX, &none)))
			errx(EXIT_FAILURE, "a receive was not posted");
	}
}

/*
 * MPI over UCX has the source in the tag and ignores no bit, so AS_MPI is
 * PLAIN.
 */
static void *ucx_open(const struct setup *setup)
{
	struct pair *pair = allocate(sizeof(*pair));
	ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES,
		.features = UCP_FEATURE_TAG,
	};
	ucp_config_t *config;

	MUST(ucp_config_read, NULL, NULL, &config);
	MUST(ucp_config_modify, config, "TLS", setup->variant);
	MUST(ucp_init, &params, config, &pair->context);
	ucp_config_release(config);
	open_end(pair, &pair->sender, setup->size_max);
	open_end(pair, &pair->receiver, setup->size_max);
	connect_ends(pair, setup->address);
	add_bystanders(pair, setup->usage);
	return pair;
}

static void sent(void *request, ucs_status_t status, void *arg)
{
	must("a transfer failed", status);
	((struct end *) arg)->left--;
	ucp_request_free(request);
}

static void received(void *request, ucs_status_t status,
		     const ucp_tag_recv_info_t *info, void *arg)
{
	sent(request, status, arg);
}

/* A request that ended at once gets no callback. */
static void posted(struct end *end, ucs_status_ptr_t request)
{
	if (!request)
		end->left--;
	else if (UCS_PTR_IS_ERR(request))
		must("a post failed", UCS_PTR_STATUS(request));
}

static void ucx_post(void *arg, const struct load *load)
{
	struct pair *pair = arg;
	struct end *tx = &pair->sender, *rx = &pair->receiver;
	ucp_request_param_t param = {
		.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
				UCP_OP_ATTR_FIELD_USER_DATA,
		.cb.recv = received,
		.user_data = rx,
	};
	int window = load->window;
	size_t size = load->size;

	tx->left = rx->left = window;
	for (int i = 0; i < window; i++)
		posted(rx, ucp_tag_recv_nbx(rx->worker, rx->buffer, size, TAG,
					    UINT64_MAX, &param));
	param.cb.send = sent;
	param.user_data = tx;
	for (int i = 0; i < window; i++)
		posted(tx,
		       ucp_tag_send_nbx(tx->ep, tx->buffer, size, TAG, &param));
}

/* Even an end that has finished may have work to do for its peer. */
static void drain_end(struct end *end)
{
	while (ucp_worker_progress(end->worker) && end->left)
		;
}

static bool ucx_drain(void *arg, const struct load *load)
{
	struct pair *pair = arg;

	drain_end(&pair->sender);
	drain_end(&pair->receiver);
	return !pair->sender.left && !pair->receiver.left;
}

const struct subject subject_ucx = {
	.window_max = 64,
	.open = ucx_open,
	.post = ucx_post,
	.drain = ucx_drain,
};
