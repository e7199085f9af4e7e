/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An RDM endpoint, and a peer that is made by hand on a MSG endpoint. The
 * layouts are spelt out again here, so they do not follow a mistake in the
 * provider's.
 */
#include <arpa/inet.h>

#include "support/messages.h"

enum {
	WHOLE,
	SEGMENT,
	REQUEST,
	READ_DONE,
	ATOMIC,
	ATOMIC_REPLY,
	CREDIT,
	WRITE_BUFFERS,
	WRITE_DONE
};
enum {
	FIRST = 1,
	MIDDLE,
	LAST
};

#define HEADER 64
#define BUFFERS 104
#define TAG 7

struct packet {
	uint8_t version, type;
	uint16_t segment_size;
	uint32_t segment_number;
	uint64_t connection, id, place;
	uint8_t header_version, unused, op, unused_too;
	uint32_t flags;
	uint64_t size, data, tag;
	struct {
		uint64_t addr, len, key;
	} buffers[4];
	uint64_t count;
};

struct request {
	uint8_t version, byte_order, control_version, op_version;
	uint16_t port;
	uint8_t credits, number;
	uint32_t eager_size, window;
	uint64_t id;
};

#define WITH_CREDITS 1
#define NO_CREDITS 2

static struct request good_request(void)
{
	uint8_t byte_order = htons(1) == 1 ? 1 : 2;

	return (struct request){1,	    byte_order, 4,	   3,	1000,
				NO_CREDITS, 0,		EAGER_MAX, 128, 1};
}

static struct event *await_event(struct node *node, uint32_t type)
{
	WAIT_WHILE(!event_poll(node))
		nodes_progress();
	return event_expect(node, type);
}

static void request_connection(struct node *raw, struct node *target,
			       const struct request *request, size_t len)
{
	struct sockaddr_storage name = rdm_name(target);

	if (raw->ep)
		close_now(&raw->ep->fid);
	node_endpoint(raw, info_to(raw, &name));
	OK(fi_connect(raw->ep, &name, request, len));
}

static void connect_by_hand(struct node *raw, struct node *target)
{
	struct request request = good_request();

	request_connection(raw, target, &request, sizeof(request));
	await_event(raw, FI_CONNECTED);
}

/* Fills in the version and the tag, unless the packet has its own. */
static ssize_t send_packet(struct node *raw, struct packet packet, size_t len)
{
	packet.version = packet.version ? packet.version : 4;
	packet.op = packet.op ? packet.op : 1;
	packet.tag = packet.tag ? packet.tag : TAG;
	return fi_inject(raw->ep, &packet, len, 0);
}

static const struct bad_packet {
	const char *text; /* from its report */
	size_t len;
	struct packet packet;
	bool follows_first_segment; /* of 8 bytes, in a message of 24 */
} bad_packets[] = {
#define ROW(words, length, ...)                                                \
	{                                                                      \
		.text = (words), .len = (length), .packet = { __VA_ARGS__ }    \
	}
#define NEXT_SEGMENT(words, length, ...)                                       \
	{                                                                      \
		(words), HEADER + (length),                                    \
			{.type = SEGMENT,                                      \
			 .segment_size = (length),                             \
			 __VA_ARGS__},                                         \
			true                                                   \
	}
	ROW("shorter than its header", 0, .type = WHOLE),
	ROW("shorter than its header", HEADER - 1, .type = WHOLE),
	ROW("unknown version", HEADER, .version = 5),
	ROW("unknown type", HEADER, .type = 99),
	ROW("does not replay", HEADER, .type = 128),
	ROW("neither tagged nor untagged", HEADER, .op = 3),
	ROW("size", HEADER + 8, .size = 9),
	ROW("segment", HEADER + 8, .type = SEGMENT, .place = FIRST,
	    .segment_size = 100, .size = 200),
	ROW("no message", HEADER + 8, .type = SEGMENT, .place = LAST,
	    .segment_size = 8, .size = 200),
	NEXT_SEGMENT("add up", 20, .place = MIDDLE, .size = 24),
	NEXT_SEGMENT("add up", 8, .place = LAST, .size = 24),
	NEXT_SEGMENT("add up", 16, .place = LAST, .size = 32),
	ROW("buffers", HEADER + BUFFERS, .type = REQUEST, .count = 5),
	ROW("buffers", HEADER + BUFFERS, .type = REQUEST, .count = 1, .size = 9,
	    .buffers[0].len = 8),
	ROW("max_msg_size", HEADER + BUFFERS, .type = REQUEST, .count = 1,
	    .size = ~0ULL, .buffers[0].len = ~0ULL),
	ROW("no open operation", HEADER, .type = READ_DONE),
	ROW("no open operation", HEADER, .type = WRITE_DONE),
	ROW("no open operation", HEADER + BUFFERS, .type = WRITE_BUFFERS,
	    .count = 1),
	ROW("no open operation", HEADER + 8, .type = ATOMIC_REPLY),
	ROW("atomic", HEADER + 8, .type = ATOMIC, .op = 6),
};

/*
 * A packet can overtake the message that completes the connection, and then the
 * target rejects it in place of ending it. Its first credits show that it is
 * past that.
 */
static void connect_and_await_credits(struct node *raw, struct node *target)
{
	struct request request = good_request();

	request.credits = WITH_CREDITS;
	request_connection(raw, target, &request, sizeof(request));
	await_event(raw, FI_CONNECTED);
	OK(fi_recv(raw->ep, raw->rx, HEADER, raw->desc, 0, context(0)));
	expect_entry(raw->rx_cq, 0);
}

static void a_bad_packet_ends_only_its_connection(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *target = pair.server, *raw = node_open(NULL);
	const struct packet first = {.type = SEGMENT,
				     .place = FIRST,
				     .segment_size = 8,
				     .size = 24,
				     .tag = TAG + 1};
	uint32_t serial = 0;

	OK(fi_trecv(target->ep, NULL, 0, NULL, 0, TAG, 0, context(TAG)));
	capture_start();
	for (size_t i = 0; i < COUNT(bad_packets); i++) {
		const struct bad_packet *bad = &bad_packets[i];
		struct fi_sl_report report = {0};

		connect_and_await_credits(raw, target);
		if (bad->follows_first_segment)
			OK(send_packet(raw, first, HEADER + 8));
		OK(send_packet(raw, bad->packet, bad->len));
		/* This one is sound, but must not be delivered any more. */
		OK(send_packet(raw, (struct packet){0}, HEADER));
		await_event(raw, FI_SHUTDOWN);

		OK(fi_sl_get_report(&target->ep->fid, NULL, &report, NULL));
		CONTAINS(report.text, bad->text);
		assert_int_equal(report.cause, FI_SL_CAUSE_BAD_PACKET);
		assert_int_not_equal(report.serial, serial);
		serial = report.serial;
		transfer_message(pair.client, target, EAGER, false);
	}
	CONTAINS(capture_stop(), bad_packets[0].text);

	connect_by_hand(raw, target);
	OK(send_packet(raw, (struct packet){0}, HEADER));
	expect_entry(target->rx_cq, TAG);
}

static void a_packet_that_is_too_long_ends_only_its_connection(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *raw = node_open(NULL);

	connect_by_hand(raw, pair.server);
	OK(fi_send(raw->ep, raw->tx, HEADER + EAGER_MAX + 1, raw->desc, 0,
		   context(0)));
	assert_int_equal(await_report(pair.server).report.cause,
			 FI_SL_CAUSE_TOO_LONG);
	exchange_many(pair.client, pair.server, 300);
}

static void a_bad_request_is_refused(void **state)
{
	struct pair pair = rdm_pair(NULL);
	struct node *raw = node_open(NULL);
	const size_t offsets[] = {
		offsetof(struct request, version),
		offsetof(struct request, byte_order),
		offsetof(struct request, control_version),
		offsetof(struct request, op_version),
		offsetof(struct request, number),
		offsetof(struct request, eager_size),
	};

	capture_start();
	for (size_t i = 0; i <= COUNT(offsets); i++) {
		struct request request = good_request();
		bool is_short = i == COUNT(offsets);

		if (!is_short)
			((uint8_t *) &request)[offsets[i]]++;
		request_connection(raw, pair.server, &request,
				   sizeof(request) - is_short);
		assert_int_equal(await_event(raw, EVENT_ERROR)->error.err,
				 FI_ECONNREFUSED);
	}
	CONTAINS(capture_stop(), "refused a connection request");
	transfer_message(pair.client, pair.server, TINY, false);
}

static void a_listener_of_another_kind_is_an_error(void **state)
{
	struct node *node = rdm_open(NULL), *raw = node_open(NULL);
	struct sockaddr_storage name = node_listen(raw);
	struct fi_sl_report report = {0};

	node_endpoint(node, node->info);
	RETURNS(fi_av_insert(node->av, &name, 1, &node->peer, 0, NULL), 1);
	RETURNS(fi_inject(node->ep, node->tx, 0, node->peer), -FI_EAGAIN);
	OK(fi_accept(node_endpoint(raw, await_event(raw, FI_CONNREQ)->info),
		     NULL, 0));
	await_event(raw, FI_CONNECTED);
	RETURNS(RETRY(fi_inject(node->ep, node->tx, 0, node->peer)),
		-FI_ECONNREFUSED);
	OK(fi_sl_get_report(&node->ep->fid, NULL, &report, NULL));
	CONTAINS(report.text, "not from an RDM endpoint");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_bad_packet_ends_only_its_connection),
		TEST(a_packet_that_is_too_long_ends_only_its_connection),
		TEST(a_bad_request_is_refused),
		TEST(a_listener_of_another_kind_is_an_error),
	};

	return RUN_TESTS(tests, argc, argv);
}
