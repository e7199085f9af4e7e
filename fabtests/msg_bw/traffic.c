/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends, receives and times the windows of messages. */
#include <stdlib.h>

#include "pattern.h"
#include "traffic.h"
#include "util.h"

static size_t answer_size(const struct options *options, size_t size)
{
	return options->latency ? size : 1;
}

static size_t sender_slots(const struct options *options, bool client)
{
	return client ? options->window : 1;
}

static size_t sender_room(const struct options *options, bool client)
{
	size_t size = list_max(&options->sizes);

	return client ? size : answer_size(options, size);
}

/* Unless the data is checked, all the messages of a lane share one buffer. */
static size_t sender_bytes(const struct options *options, bool client)
{
	return sender_room(options, client) *
	       (options->verify ? sender_slots(options, client) : 1);
}

struct link_config traffic_link_config(const struct options *options,
				       bool client)
{
	struct link_config config = options->link;

	config.depth = options->window;
	config.buffer_size =
		sender_bytes(options, client) + sender_bytes(options, !client);
	return config;
}

static uint8_t *slot_data(const struct lane *lane, size_t slot)
{
	return lane->buffer + slot * lane->stride;
}

static size_t slot_after(const struct lane *lane, size_t slot)
{
	return slot + 1 == lane->slots ? 0 : slot + 1;
}

/* Reads the lane's CQ once, and idles if it was empty. */
static int poll_lane(struct traffic *traffic, struct lane *lane,
		     struct link_wait *wait)
{
	ssize_t count =
		fi_cq_read(lane->cq, traffic->entries, traffic->read_count);

	if (count == -FI_EAGAIN || count == 0)
		return link_idle(traffic->link, wait);
	if (count < 0)
		return link_cq_failed(lane->cq, (int) count);
	*wait = (struct link_wait){0};
	lane->completed += count;
	lane->reads++;
	if (lane == &traffic->tx)
		return 0;
	for (ssize_t i = 0; i < count; i++) {
		if (traffic->entries[i].len != traffic->rx_expected) {
			complain("received %zu bytes in place of %zu",
				 traffic->entries[i].len, traffic->rx_expected);
			return -FI_EIO;
		}
	}
	return 0;
}

static int await_lane(struct traffic *traffic, struct lane *lane,
		      uint64_t completed)
{
	struct link_wait wait = {0};
	int ret = 0;

	while (!ret && lane->completed < completed)
		ret = poll_lane(traffic, lane, &wait);
	return ret;
}

static ssize_t post_one(struct traffic *traffic, struct lane *lane, size_t size,
			bool last)
{
	struct link *link = traffic->link;
	void *data = slot_data(lane, lane->next);
	void *context = &lane->contexts[lane->next];
	bool send = lane == &traffic->tx;

	if (traffic->options->more) {
		uint64_t flags = FI_COMPLETION | (last ? 0 : FI_MORE);
		struct iovec iov = {.iov_base = data, .iov_len = size};
		struct fi_msg msg = {
			.msg_iov = &iov,
			.desc = &link->desc,
			.iov_count = 1,
			.context = context,
		};

		return send ? fi_sendmsg(link->ep, &msg, flags)
			    : fi_recvmsg(link->ep, &msg, flags);
	}
	return send ? fi_send(link->ep, data, size, link->desc, 0, context)
		    : fi_recv(link->ep, data, size, link->desc, 0, context);
}

static int post(struct traffic *traffic, struct lane *lane, size_t size,
		size_t count)
{
	struct link_wait wait = {0};

	while (count) {
		ssize_t ret = post_one(traffic, lane, size, count == 1);

		if (ret == -FI_EAGAIN) {
			ret = poll_lane(traffic, &traffic->tx, &wait);
			if (ret)
				return (int) ret;
			continue;
		}
		if (ret)
			return checked(lane == &traffic->tx
					       ? "sending to the peer"
					       : "receiving from the peer",
				       ret);
		lane->next = slot_after(lane, lane->next);
		lane->posted++;
		count--;
	}
	return 0;
}

static int send_messages(struct traffic *traffic, size_t size, size_t count)
{
	struct lane *tx = &traffic->tx;
	size_t slot = tx->next;

	for (size_t i = 0; traffic->options->verify && i < count; i++) {
		pattern_fill(slot_data(tx, slot), size, tx->posted + i);
		slot = slot_after(tx, slot);
	}
	return post(traffic, tx, size, count);
}

static int receive_messages(struct traffic *traffic, size_t size, size_t count)
{
	struct lane *rx = &traffic->rx;
	/* Every slot is posted, so the next to be reposted is the oldest. */
	uint64_t first = rx->posted - rx->slots;
	size_t slot = rx->next;
	int ret;

	traffic->rx_expected = size;
	ret = await_lane(traffic, rx, first + count);
	if (ret)
		return ret;
	for (size_t i = 0; traffic->options->verify && i < count; i++) {
		if (!pattern_check(slot_data(rx, slot), size, first + i))
			return -FI_EIO;
		slot = slot_after(rx, slot);
	}
	return post(traffic, rx, traffic->rx_room, count);
}

static int client_window(struct traffic *traffic, size_t count,
			 struct result *result)
{
	size_t answer = answer_size(traffic->options, result->size);
	struct lane *tx = &traffic->tx;
	uint64_t start;
	int ret;

	ret = send_messages(traffic, result->size, count);
	if (ret)
		return ret;
	ret = receive_messages(traffic, answer, 1);
	if (ret)
		return ret;
	if (traffic->options->latency)
		return await_lane(traffic, tx, tx->posted);

	/*
	 * The answer shows that the whole window has arrived, so this times
	 * the reading of completions and hardly any waiting for them.
	 */
	result->drained += tx->posted - tx->completed;
	start = now_ns();
	ret = await_lane(traffic, tx, tx->posted);
	result->drain_ns += now_ns() - start;
	return ret;
}

static int server_window(struct traffic *traffic, size_t count,
			 struct result *result)
{
	size_t answer = answer_size(traffic->options, result->size);
	int ret;

	/* The previous answer still holds the only slot. */
	ret = await_lane(traffic, &traffic->tx, traffic->tx.posted);
	if (ret)
		return ret;
	ret = receive_messages(traffic, result->size, count);
	return ret ?: send_messages(traffic, answer, 1);
}

static int run_windows(struct traffic *traffic, struct result *result)
{
	struct lane *lane = traffic->client ? &traffic->tx : &traffic->rx;
	size_t window = traffic->options->window;
	uint64_t start = now_ns();
	int ret = 0;

	lane->reads = 0;
	for (size_t left = result->iterations; left && !ret;) {
		size_t count = left < window ? left : window;

		ret = traffic->client ? client_window(traffic, count, result)
				      : server_window(traffic, count, result);
		left -= count;
	}
	result->elapsed_ns = now_ns() - start ?: 1;
	result->reads = lane->reads;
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
	return run_windows(traffic, &warmup) ?: run_windows(traffic, result);
}

static struct lane make_lane(const struct options *options, bool from_client,
			     struct fid_cq *cq, uint8_t *buffer)
{
	size_t slots = sender_slots(options, from_client);

	return (struct lane){
		.cq = cq,
		.contexts = calloc(slots, sizeof(struct fi_context2)),
		.buffer = buffer,
		.slots = slots,
		.stride =
			options->verify ? sender_room(options, from_client) : 0,
	};
}

int traffic_open(struct traffic *traffic, const struct options *options,
		 struct link *link)
{
	size_t limit = link->info->ep_attr->max_msg_size;
	bool client = !link->listener;

	if (list_max(&options->sizes) > limit) {
		complain("-S: the provider's largest message is %zu bytes",
			 limit);
		return -FI_EMSGSIZE;
	}
	*traffic = (struct traffic){
		.options = options,
		.link = link,
		.client = client,
		.tx = make_lane(options, client, link->tx_cq, link->buffer),
		.rx = make_lane(options, !client, link->rx_cq,
				link->buffer + sender_bytes(options, client)),
		.rx_room = sender_room(options, !client),
		.entries = calloc(list_max(&options->read_counts),
				  sizeof(*traffic->entries)),
		.read_count = 1,
	};
	if (!traffic->tx.contexts || !traffic->rx.contexts || !traffic->entries)
		return checked("calloc", -FI_ENOMEM);
	return post(traffic, &traffic->rx, traffic->rx_room, traffic->rx.slots);
}

void traffic_close(struct traffic *traffic)
{
	free(traffic->entries);
	free(traffic->rx.contexts);
	free(traffic->tx.contexts);
}
