/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Completion queues: formats, sharing, and that none ever overruns. */
#include "support/e2e.h"

struct format {
	enum fi_cq_format format;
	size_t size;
};

#define FORMAT(name, type)                                                     \
	(&(const struct format){FI_CQ_FORMAT_##name, sizeof(struct type)})

static void check_entry(const void *bytes, size_t size, size_t i, bool data)
{
	struct fi_cq_tagged_entry want = {
		.op_context = context(i),
		.flags = FI_MSG | FI_RECV | (data ? FI_REMOTE_CQ_DATA : 0),
		.len = WORD,
		.data = data ? i : 0,
	};

	assert_memory_equal(bytes, &want, size);
}

static void a_read_fills_its_entries_and_no_more(void **state)
{
	const struct format *format = *state;
	struct pair pair = pair_open(NULL, OPTIONS(.format = format->format));
	struct node *a = pair.client, *b = pair.server;
	size_t size = format->size;
	uint8_t *buf = scratch(8 * size);

	recv_words(b, 0, 7);
	for (size_t i = 0; i < 7; i++)
		OK(send_word(a, i, i == 2 ? FI_REMOTE_CQ_DATA : 0));
	expect_entries(a->tx_cq, 0, 7);
	settle(a, b);

	memset(buf, 0xa5, 8 * size);
	RETURNS(fi_cq_read(b->rx_cq, buf, 5), 5);
	assert_int_equal(buf[5 * size], 0xa5);
	RETURNS(fi_cq_read(b->rx_cq, buf + 5 * size, 3), 2);
	assert_int_equal(buf[7 * size], 0xa5);
	for (size_t i = 0; i < 7; i++)
		check_entry(buf + i * size, size, i, i == 2);
	RETURNS(fi_cq_read(b->rx_cq, buf, 8), -FI_EAGAIN);
}

static void an_empty_cq_has_no_entry_and_no_error(void **state)
{
	struct node *node = node_open(NULL);
	struct fi_cq_err_entry error = {0};
	struct fi_cq_data_entry entry;

	RETURNS(fi_cq_read(node->rx_cq, &entry, 1), -FI_EAGAIN);
	RETURNS(fi_cq_readerr(node->rx_cq, &error, 0), -FI_EAGAIN);
}

static void a_read_of_no_entries_takes_none(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;
	ssize_t ret;

	recv_words(b, 0, 1);
	OK(fi_inject(a->ep, a->tx, WORD, 0));
	settle(a, b);
	ret = fi_cq_read(b->rx_cq, NULL, 0);
	assert_true(ret == 0 || ret == -FI_EAGAIN);
	expect_entry(b->rx_cq, 0);
}

static void one_cq_serves_both_directions_of_many_endpoints(void **state)
{
	struct node *hub = node_open(OPTIONS(.one_cq = true));
	struct node *peer = node_open(NULL);
	uint64_t seen[40] = {0};

	for (size_t i = 0; i < COUNT(seen); i += 10) {
		struct pair pair = pair_add(peer, hub);

		recv_words(pair.client, i, 10);
		recv_words(pair.server, i, 10);
		send_words(pair.client, i, 10);
		send_words(pair.server, i, 10);
	}
	for (size_t n = 0; n < 2 * COUNT(seen); n++) {
		struct fi_cq_data_entry entry;
		uint64_t kind;
		size_t i;

		WAIT_UNTIL(poll_entries(hub->rx_cq, &entry, 1));
		i = (uintptr_t) entry.op_context - 1;
		kind = entry.flags & (FI_SEND | FI_RECV);
		REQUIRE(i < COUNT(seen) && kind && !(seen[i] & kind));
		REQUIRE(i % 10 == 0 || (seen[i - 1] & kind));
		seen[i] |= kind;
	}
	expect_no_entry(hub->rx_cq);
	expect_words(hub, 0, COUNT(seen));
}

static void cqs_of_8_take_200_unread_messages(void **state)
{
	const struct node_options *options = OPTIONS(.cq_size = 8);
	struct pair pair = pair_open(options, options);
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 0, 200);
	send_words(a, 0, 200);
	await_word(b, 199);
	expect_entries(a->tx_cq, 0, 200);
	expect_entries(b->rx_cq, 0, 200);
	expect_words(b, 0, 200);
}

static void a_cq_may_be_larger_than_the_device_allows(void **state)
{
	struct node *a, *b;

	spy_start();
	a = node_open(NULL);
	b = node_open(
		OPTIONS(.one_cq = true,
			.cq_size = 4 * (size_t) spy_device_attr().max_cqe));
	connect_nodes(a, b);
	transfer(a, b, 0, 10);
}

/* Reads all of @links' entries; those of each link must be in order. */
static void expect_interleaved(struct fid_cq *cq, size_t links, size_t each)
{
	size_t *next = scratch(links * sizeof(*next));

	for (size_t left = links * each, got; left; left -= got) {
		struct fi_cq_data_entry entries[50];

		WAIT_UNTIL(got = poll_entries(cq, entries, COUNT(entries)));
		REQUIRE(got <= left);
		for (size_t n = 0; n < got; n++) {
			size_t i = (uintptr_t) entries[n].op_context - 1;

			REQUIRE(i < links * each);
			assert_int_equal(i % each, next[i / each]++);
		}
	}
	expect_no_entry(cq);
}

/* The spy lowers the limit: an adapter's is millions of entries. */
static void more_connections_than_one_device_cq_holds(void **state)
{
	const size_t links = 7, each = 100;
	const struct node_options *options =
		OPTIONS(.cq_size = 8, .tx_size = each, .rx_size = each);
	struct pair *pairs = scratch(links * sizeof(*pairs));
	struct node *a, *b;

	spy_start();
	spy.max_cqe = 256;
	spy.fixed_cqs = *state;
	a = node_open(options);
	b = node_open(options);

	/* The CQs grow while they hold entries. */
	for (size_t i = 0; i < links; i++) {
		pairs[i] = pair_add(a, b);
		recv_words(b, i * each, each);
		send_words(a, i * each, each);
		await_word(b, (i + 1) * each - 1);
	}
	assert_true(stats_of(&b->rx_cq->fid).cq_device_cqs >= 3);
	expect_interleaved(a->tx_cq, links, each);
	expect_interleaved(b->rx_cq, links, each);
	expect_words(b, 0, links * each);

	for (size_t i = 1; i < links; i++)
		close_now(&pairs[i].server->ep->fid);
	assert_int_equal(stats_of(&b->rx_cq->fid).cq_device_cqs, 1);
	transfer(pairs[0].client, pairs[0].server, 0, 10);
}

static void a_busy_connection_does_not_starve_the_others(void **state)
{
	const struct node_options *options =
		OPTIONS(.cq_size = 8, .tx_size = 64, .rx_size = 64);
	struct fi_cq_data_entry entry;
	struct node *a, *b;
	size_t reads = 0;

	spy_start();
	spy.max_cqe = 64;
	a = node_open(options);
	b = node_open(options);
	for (size_t i = 0; i < 2; i++) {
		size_t count = i ? 1 : 60;

		connect_nodes(a, b);
		recv_words(b, 100 * i, count);
		send_words(a, 100 * i, count);
		expect_entries(a->tx_cq, 100 * i, count);
		settle(a, b);
	}
	do {
		RETURNS(fi_cq_read(b->rx_cq, &entry, 1), 1);
		reads++;
	} while (entry.op_context != context(100));
	assert_in_range(reads, 1, 2);
}

static void idle_connections_add_few_polls_to_a_message(void **state)
{
	const size_t links = 16, messages = 64;
	const struct node_options *options =
		OPTIONS(.cq_size = 8, .tx_size = 64, .rx_size = 64);
	struct fi_cq_data_entry entries[4];
	struct node *a, *b;
	uint64_t polls;

	spy_start();
	spy.max_cqe = 64;
	a = node_open(options);
	b = node_open(options);
	for (size_t i = 0; i < links; i++)
		connect_nodes(a, b);
	RETURNS(stats_of(&b->rx_cq->fid).cq_device_cqs, links);

	recv_words(b, 0, messages);
	send_words(a, 0, messages);
	expect_entries(a->tx_cq, 0, messages);
	settle(a, b);
	polls = stats_of(&b->rx_cq->fid).cq_polls;
	for (size_t i = 0; i < messages; i += COUNT(entries))
		RETURNS(fi_cq_read(b->rx_cq, entries, COUNT(entries)),
			COUNT(entries));
	/* Allow a poll for each read, and two scans of the device CQs. */
	assert_in_range(stats_of(&b->rx_cq->fid).cq_polls - polls, 1,
			messages / COUNT(entries) + 2 * links);
}

static void a_program_that_only_injects_never_reads(void **state)
{
	struct pair pair = pair_open(OPTIONS(.tx_size = 16, .cq_size = 8),
				     OPTIONS(.rx_size = 500));
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 0, 500);
	for (size_t i = 0; i < 500; i++)
		OK(RETRY(fi_inject(a->ep, &a->tx[i], WORD, 0)));
	expect_entries(b->rx_cq, 0, 500);
	expect_words(b, 0, 500);
	expect_no_entry(a->tx_cq);
}

static void a_full_send_queue_keeps_the_entries_that_it_drains(void **state)
{
	struct pair pair =
		pair_open(OPTIONS(.tx_size = 16, .cq_size = 8), NULL);
	struct node *a = pair.client, *b = pair.server;

	/* Without a receive, none of these can complete. */
	send_words(a, 0, 16);
	RETURNS(send_word(a, 16, 0), -FI_EAGAIN);

	recv_words(b, 0, 200);
	for (size_t i = 16; i < 200; i++)
		OK(RETRY(send_word(a, i, 0)));
	expect_entries(a->tx_cq, 0, 200);
	expect_entries(b->rx_cq, 0, 200);
}

static void an_error_in_a_batch_loses_no_entry(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	struct pair live = pair_add(a, b), doomed = pair_add(a, b);
	struct fi_cq_err_entry error = {0};
	struct fi_cq_data_entry entries[16];

	recv_words(live.server, 0, 3);
	recv_words(doomed.server, 3, 1);
	recv_words(live.server, 4, 3);

	send_words(live.client, 0, 3);
	expect_entries(a->tx_cq, 0, 3);
	settle(live.client, b);
	OK(fi_shutdown(doomed.server->ep, 0));
	event_expect(a, FI_SHUTDOWN);
	send_words(live.client, 4, 3);
	expect_entries(a->tx_cq, 4, 3);
	settle(live.client, b);

	assert_int_equal(poll_in_order(b->rx_cq, 0, 2), 2);
	RETURNS(fi_cq_readerr(b->rx_cq, &error, 0), -FI_EAGAIN);
	assert_int_equal(poll_in_order(b->rx_cq, 2, 16), 1);
	RETURNS(fi_cq_read(b->rx_cq, entries, 16), -FI_EAVAIL);
	RETURNS(fi_cq_read(b->rx_cq, entries, 16), -FI_EAVAIL);
	expect_canceled(b->rx_cq, 3, 1);
	assert_int_equal(poll_in_order(b->rx_cq, 4, 16), 3);
	expect_no_entry(b->rx_cq);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(a_read_fills_its_entries_and_no_more, "context",
			  FORMAT(CONTEXT, fi_cq_entry)),
		TEST_WITH(a_read_fills_its_entries_and_no_more, "msg",
			  FORMAT(MSG, fi_cq_msg_entry)),
		TEST_WITH(a_read_fills_its_entries_and_no_more, "data",
			  FORMAT(DATA, fi_cq_data_entry)),
		TEST_WITH(a_read_fills_its_entries_and_no_more, "tagged",
			  FORMAT(TAGGED, fi_cq_tagged_entry)),
		TEST(an_empty_cq_has_no_entry_and_no_error),
		TEST(a_read_of_no_entries_takes_none),
		TEST(one_cq_serves_both_directions_of_many_endpoints),
		TEST(cqs_of_8_take_200_unread_messages),
		TEST(a_cq_may_be_larger_than_the_device_allows),
		TEST(more_connections_than_one_device_cq_holds),
		TEST_WITH(more_connections_than_one_device_cq_holds,
			  "a device that cannot resize", "fixed"),
		TEST(a_busy_connection_does_not_starve_the_others),
		TEST(idle_connections_add_few_polls_to_a_message),
		TEST(a_program_that_only_injects_never_reads),
		TEST(a_full_send_queue_keeps_the_entries_that_it_drains),
		TEST(an_error_in_a_batch_loses_no_entry),
	};

	return RUN_TESTS(tests, argc, argv);
}
