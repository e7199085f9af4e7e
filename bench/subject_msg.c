/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Messages on FI_EP_MSG. */
#include <err.h>
#include <netdb.h>
#include <stdlib.h>

#include "fabric_pair.h"

#define TIMEOUT_MS 120000

/* Returns the information that comes with a connection request. */
static struct fi_info *await_event(struct fid_eq *eq, uint32_t wanted)
{
	union {
		struct fi_eq_cm_entry entry;
		uint8_t room[sizeof(struct fi_eq_cm_entry) + 256];
	} event;
	struct fi_eq_err_entry error = {0};
	uint32_t type;
	ssize_t ret =
		fi_eq_sread(eq, &type, &event, sizeof(event), TIMEOUT_MS, 0);

	if (ret == -FI_EAVAIL && fi_eq_readerr(eq, &error, 0) > 0)
		fabric_failed("a connection failed", -error.err);
	if (ret < 0)
		fabric_failed("fi_eq_sread", ret);
	if (type != wanted)
		errx(EXIT_FAILURE, "got event %u in place of %u", type, wanted);
	return event.entry.info;
}

static void add_connection(struct fabric_pair *pair)
{
	struct fid_ep *client, *server;
	struct fi_info *request;

	client = fabric_endpoint(&pair->sender, pair->client_info,
				 &pair->eq->fid);
	MUST(fi_connect, client, pair->client_info->dest_addr, NULL, 0);
	request = await_event(pair->eq, FI_CONNREQ);
	server = fabric_endpoint(&pair->receiver, request, &pair->eq->fid);
	fi_freeinfo(request);
	MUST(fi_accept, server, NULL, 0);
	await_event(pair->eq, FI_CONNECTED);
	await_event(pair->eq, FI_CONNECTED);

	pair->sender.eps[pair->connections] = client;
	pair->receiver.eps[pair->connections] = server;
	pair->connections++;
}

static void msg_grow(void *arg, int connections)
{
	struct fabric_pair *pair = arg;
	struct fid_ep **tx = pair->sender.eps, **rx = pair->receiver.eps;

	while (pair->connections < connections)
		add_connection(pair);
	for (int i = 0; i < WINDOW_MAX; i++) {
		tx[pair->connections + i] = tx[i];
		rx[pair->connections + i] = rx[i];
	}
}

static void *msg_open(const struct setup *setup)
{
	struct fabric_pair *pair = fabric_open(setup, FI_EP_MSG);
	struct fi_eq_attr attr = {.wait_obj = FI_WAIT_UNSPEC};
	struct sockaddr_storage address;
	size_t length = sizeof(address);
	char port[NI_MAXSERV];

	MUST(fi_eq_open, pair->fabric, &attr, &pair->eq, NULL);
	MUST(fi_passive_ep, pair->fabric, pair->info, &pair->listener, NULL);
	MUST(fi_pep_bind, pair->listener, &pair->eq->fid, 0);
	MUST(fi_listen, pair->listener);
	MUST(fi_getname, &pair->listener->fid, &address, &length);
	if (getnameinfo((struct sockaddr *) &address, length, NULL, 0, port,
			sizeof(port), NI_NUMERICSERV))
		errx(EXIT_FAILURE, "the listener has no port");
	pair->client_info = fabric_find(setup, FI_EP_MSG, port, 0);
	msg_grow(pair, 1);
	return pair;
}

/* Returns the index of the window's first connection. */
static int start_window(struct fabric_pair *pair, int window)
{
	int first = pair->turn;

	pair->sender.left = pair->receiver.left = window;
	pair->turn = (first + window) % pair->connections;
	return first;
}

static void msg_post(void *arg, const struct load *load)
{
	struct fabric_pair *pair = arg;
	struct fabric_end *tx = &pair->sender, *rx = &pair->receiver;
	int window = load->window, first = start_window(pair, window);
	size_t size = load->size;

	for (int i = 0; i < window; i++)
		MUST(fi_recv, rx->eps[first + i], rx->buffer, size, rx->desc, 0,
		     &rx->contexts[i]);
	for (int i = 0; i < window; i++)
		MUST(fi_send, tx->eps[first + i], tx->buffer, size, tx->desc, 0,
		     &tx->contexts[i]);
}

static void post_recvs_chained(struct fabric_end *rx, struct fid_ep *ep,
			       const struct load *load)
{
	struct iovec iov = {rx->buffer, load->size};
	struct fi_msg msg = {
		.msg_iov = &iov, .desc = &rx->desc, .iov_count = 1};
	int last = load->window - 1;

	for (int i = 0; i < last; i++) {
		msg.context = &rx->contexts[i];
		MUST(fi_recvmsg, ep, &msg, FI_COMPLETION | FI_MORE);
	}
	msg.context = &rx->contexts[last];
	MUST(fi_recvmsg, ep, &msg, FI_COMPLETION);
}

/* Every send asks for a completion, and all but the last have FI_MORE. */
static void post_sends_chained(struct fabric_end *tx, struct fid_ep *ep,
			       const struct load *load)
{
	struct iovec iov = {tx->buffer, load->size};
	struct fi_msg msg = {
		.msg_iov = &iov, .desc = &tx->desc, .iov_count = 1};
	int last = load->window - 1;

	for (int i = 0; i < last; i++) {
		msg.context = &tx->contexts[i];
		MUST(fi_sendmsg, ep, &msg, FI_COMPLETION | FI_MORE);
	}
	msg.context = &tx->contexts[last];
	MUST(fi_sendmsg, ep, &msg, FI_COMPLETION);
}

/* A chain belongs to one connection, so the whole window uses the same one. */
static void msg_post_chained(void *arg, const struct load *load)
{
	struct fabric_pair *pair = arg;
	struct fabric_end *tx = &pair->sender, *rx = &pair->receiver;
	int first = start_window(pair, load->window);

	post_recvs_chained(rx, rx->eps[first], load);
	post_sends_chained(tx, tx->eps[first], load);
}

static void msg_post_chained_sends(void *arg, const struct load *load)
{
	struct fabric_pair *pair = arg;
	struct fabric_end *tx = &pair->sender, *rx = &pair->receiver;
	int window = load->window, first = start_window(pair, window);
	struct fid_ep *ep = rx->eps[first];
	size_t size = load->size;

	for (int i = 0; i < window; i++)
		MUST(fi_recv, ep, rx->buffer, size, rx->desc, 0,
		     &rx->contexts[i]);
	post_sends_chained(tx, tx->eps[first], load);
}

const struct subject subject_msg = {
	.window_max = WINDOW_MAX,
	.has_read_count = true,
	.has_threading = true,
	.open = msg_open,
	.grow = msg_grow,
	.post = msg_post,
	.post_chained = msg_post_chained,
	.post_chained_sends = msg_post_chained_sends,
	.drain = fabric_drain,
	.read_empty = fabric_read_empty,
};
