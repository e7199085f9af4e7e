/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends, receives and times the windows of messages. */
#include <stdlib.h>
#include <unistd.h>

#include "pattern.h"
#include "sleep.h"
#include "traffic.h"
#include "util.h"

static size_t reply_size(const struct options *options, size_t size)
{
	return options->latency ? size : 1;
}

static size_t sender_slots(const struct options *options, bool client)
{
	return client ? options->window : 1;
}

static size_t sender_max_size(const struct options *options, bool client)
{
	size_t size = list_max(&options->sizes);

	return client ? size : reply_size(options, size);
}

/*
 * Without -v, all the messages of a queue share one buffer. A queue has whole
 * pages, so that the next starts on one.
 */
static size_t sender_bytes(const struct options *options, bool client)
{
	size_t page = sysconf(_SC_PAGESIZE);
	size_t bytes = sender_max_size(options, client) *
		       (options->verify ? sender_slots(options, client) : 1);

	return (bytes + page - 1) / page * page;
}

struct conn_config traffic_conn_config(const struct options *options,
				       bool client)
{
	struct conn_config config = options->conn;

	config.depth = options->window;
	config.buffer_size =
		sender_bytes(options, client) + sender_bytes(options, !client);
	return config;
}

static uint8_t *queue_slot_data(const struct queue *queue, size_t slot)
{
	return queue->buffer + slot * queue->stride;
}

static size_t queue_next_slot(const struct queue *queue, size_t slot)
{
	return slot + 1 == queue->slots ? 0 : slot + 1;
}

/* Reads the queue's CQ once. If that is empty, it sleeps or else yields. */
static int queue_poll(struct traffic *traffic, struct queue *queue,
		      struct conn_wait *wait, bool sleeps)
{
	struct conn *conn = traffic->conn;
	ssize_t count =
		sleeps ? sleep_and_read(conn, queue->cq, traffic->entries,
					traffic->read_count)
		       : fi_cq_read(queue->cq, traffic->entries,
				    traffic->read_count);

	if (count == -FI_EAGAIN || count == 0)
		return sleeps ? conn_watch(conn, wait) : conn_yield(conn, wait);
	if (count < 0)
		return conn_report_cq_error(queue->cq, (int) count);
	*wait = (struct conn_wait){0};
	queue->completed += count;
	queue->reads++;
	if (queue == &traffic->tx)
		return 0;
	for (ssize_t i = 0; i < count; i++) {
		if (traffic->entries[i].len != traffic->rx_expected) {
			log_line("received %zu bytes in place of %zu",
				 traffic->entries[i].len, traffic->rx_expected);
			return -FI_EIO;
		}
	}
	return 0;
}

static int queue_await(struct traffic *traffic, struct queue *queue,
		       uint64_t completed)
{
	bool sleeps = traffic->conn->config.wait_obj != FI_WAIT_NONE;
	struct conn_wait wait = {0};
	int ret = 0;

	while (!ret && queue->completed < completed)
		ret = queue_poll(traffic, queue, &wait, sleeps);
	return ret;
}

static ssize_t queue_post_one(struct traffic *traffic, struct queue *queue,
			      size_t size, bool last)
{
	struct conn *conn = traffic->conn;
	void *data = queue_slot_data(queue, queue->next);
	void *context = &queue->contexts[queue->next];
	bool send = queue == &traffic->tx;

	if (send && conn->config.inject_size &&
	    size <= conn->config.inject_size) {
		ssize_t ret = fi_inject(conn->ep, data, size, 0);

		/* It will have no completion. */
		queue->completed += !ret;
		return ret;
	}
	if (traffic->options->more) {
		uint64_t flags = FI_COMPLETION | (last ? 0 : FI_MORE);
		struct iovec iov = {.iov_base = data, .iov_len = size};
		struct fi_msg msg = {
			.msg_iov = &iov,
			.desc = &conn->desc,
			.iov_count = 1,
			.context = context,
		};

		return send ? fi_sendmsg(conn->ep, &msg, flags)
			    : fi_recvmsg(conn->ep, &msg, flags);
	}
	return send ? fi_send(conn->ep, data, size, conn->desc, 0, context)
		    : fi_recv(conn->ep, data, size, conn->desc, 0, context);
}

static int queue_post(struct traffic *traffic, struct queue *queue, size_t size,
		      size_t count)
{
	struct conn_wait wait = {0};

	while (count) {
		ssize_t ret = queue_post_one(traffic, queue, size, count == 1);

		if (ret == -FI_EAGAIN) {
			/* Injects make room without waking anybody. */
			ret = queue_poll(traffic, &traffic->tx, &wait, false);
			if (ret)
				return (int) ret;
			continue;
		}
		if (ret)
			return checked(queue == &traffic->tx
					       ? "sending to the peer"
					       : "receiving from the peer",
				       ret);
		queue->next = queue_next_slot(queue, queue->next);
		queue->posted++;
		count--;
	}
	return 0;
}

static int traffic_send(struct traffic *traffic, size_t size, size_t count)
{
	struct queue *tx = &traffic->tx;
	size_t slot = tx->next;

	for (size_t i = 0; traffic->options->verify && i < count; i++) {
		pattern_fill(queue_slot_data(tx, slot), size, tx->posted + i);
		slot = queue_next_slot(tx, slot);
	}
	return queue_post(traffic, tx, size, count);
}

static int traffic_receive(struct traffic *traffic, size_t size, size_t count)
{
	struct queue *rx = &traffic->rx;
	/* Every slot is posted, so the next to be reposted is the oldest. */
	uint64_t first = rx->posted - rx->slots;
	size_t slot = rx->next;
	int ret;

	traffic->rx_expected = size;
	ret = queue_await(traffic, rx, first + count);
	if (ret)
		return ret;
	for (size_t i = 0; traffic->options->verify && i < count; i++) {
		if (!pattern_check(queue_slot_data(rx, slot), size, first + i))
			return -FI_EIO;
		slot = queue_next_slot(rx, slot);
	}
	return queue_post(traffic, rx, traffic->rx_size, count);
}

static int client_run_window(struct traffic *traffic, size_t count,
			     struct result *result)
{
	size_t reply = reply_size(traffic->options, result->size);
	struct queue *tx = &traffic->tx;
	uint64_t start;
	int ret;

	ret = traffic_send(traffic, result->size, count);
	if (ret)
		return ret;
	ret = traffic_receive(traffic, reply, 1);
	if (ret)
		return ret;
	if (traffic->options->latency)
		return queue_await(traffic, tx, tx->posted);

	/*
	 * The reply shows that the whole window has arrived, so this times the
	 * reading of completions and hardly any waiting for them.
	 */
	result->drained += tx->posted - tx->completed;
	start = now_ns();
	ret = queue_await(traffic, tx, tx->posted);
	result->drain_ns += now_ns() - start;
	return ret;
}

static int server_run_window(struct traffic *traffic, size_t count,
			     struct result *result)
{
	size_t reply = reply_size(traffic->options, result->size);
	int ret;

	/* The previous reply must complete, as there is only one send slot. */
	ret = traffic_finish_sends(traffic);
	if (ret)
		return ret;
	ret = traffic_receive(traffic, result->size, count);
	return ret ?: traffic_send(traffic, reply, 1);
}

static int traffic_run_windows(struct traffic *traffic, struct result *result)
{
	struct queue *queue = traffic->client ? &traffic->tx : &traffic->rx;
	size_t window = traffic->options->window;
	uint64_t start = now_ns();
	int ret = 0;

	queue->reads = 0;
	for (size_t left = result->iterations; left && !ret;) {
		size_t count = left < window ? left : window;

		ret = traffic->client
			      ? client_run_window(traffic, count, result)
			      : server_run_window(traffic, count, result);
		left -= count;
	}
	result->elapsed_ns = now_ns() - start ?: 1;
	result->reads = queue->reads;
	return ret;
}

int traffic_measure(struct traffic *traffic, size_t size, size_t read_count,
		    struct result *result)
{
	struct result warmup = {
		.size = size,
		.iterations = traffic->options->warmup,
	};

	*result = (struct result){
		.size = size,
		.read_count = read_count,
		.iterations = options_iterations(traffic->options, size),
	};
	traffic->read_count = read_count;
	return traffic_run_windows(traffic, &warmup)
		       ?: traffic_run_windows(traffic, result);
}

int traffic_finish_sends(struct traffic *traffic)
{
	return queue_await(traffic, &traffic->tx, traffic->tx.posted);
}

static struct queue queue_create(const struct options *options,
				 bool from_client, struct fid_cq *cq,
				 uint8_t *buffer)
{
	size_t slots = sender_slots(options, from_client);

	return (struct queue){
		.cq = cq,
		.contexts = calloc(slots, sizeof(struct fi_context2)),
		.buffer = buffer,
		.slots = slots,
		.stride = options->verify
				  ? sender_max_size(options, from_client)
				  : 0,
	};
}

int traffic_open(struct traffic *traffic, const struct options *options,
		 struct conn *conn)
{
	size_t limit = conn->info->ep_attr->max_msg_size;
	bool client = !conn->listener;

	if (list_max(&options->sizes) > limit) {
		log_line("-S: the provider's largest message is %zu bytes",
			 limit);
		return -FI_EMSGSIZE;
	}
	*traffic = (struct traffic){
		.options = options,
		.conn = conn,
		.client = client,
		.tx = queue_create(options, client, conn->tx_cq, conn->buffer),
		.rx = queue_create(options, !client, conn->rx_cq,
				   conn->buffer +
					   sender_bytes(options, client)),
		.rx_size = sender_max_size(options, !client),
		.entries = calloc(list_max(&options->read_counts),
				  sizeof(*traffic->entries)),
		.read_count = 1,
	};
	if (!traffic->tx.contexts || !traffic->rx.contexts || !traffic->entries)
		return checked("calloc", -FI_ENOMEM);
	return queue_post(traffic, &traffic->rx, traffic->rx_size,
			  traffic->rx.slots);
}

void traffic_close(struct traffic *traffic)
{
	free(traffic->entries);
	free(traffic->rx.contexts);
	free(traffic->tx.contexts);
}
