/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Polls, doorbells and signals, counted at libibverbs and by the provider. */
#include "support/e2e.h"

static struct pair watched_pair(const struct node_options *client,
				const struct node_options *server)
{
	struct pair pair;

	spy_start();
	pair = pair_open(client, server);
	spy_clear_calls();
	return pair;
}

static void make_ready(struct pair pair, size_t count)
{
	recv_words(pair.server, 0, count);
	send_words(pair.client, 0, count);
	expect_entries(pair.client->tx_cq, 0, count);
	settle(pair.client, pair.server);
	spy_clear_calls();
}

static void reading_64_ready_entries_takes_at_most_4_polls(void **state)
{
	struct pair pair = watched_pair(NULL, *state);

	make_ready(pair, 64);
	assert_int_equal(poll_in_order(pair.server->rx_cq, 0, 64), 64);
	assert_in_range(spy_calls.polls, 1, 4);
}

static void the_batch_setting_sizes_the_polls(void **state)
{
	struct pair pair;

	set_env("FI_OFI_SL_CQ_BATCH", *state);
	pair = watched_pair(NULL, NULL);
	make_ready(pair, 128);
	assert_int_equal(poll_in_order(pair.server->rx_cq, 0, 128), 128);
	assert_int_equal(spy_calls.polls, 128 / strtoul(*state, NULL, 10));
}

static void single_and_empty_reads_take_one_poll(void **state)
{
	struct pair pair = watched_pair(NULL, NULL);

	make_ready(pair, 1);
	assert_int_equal(poll_in_order(pair.server->rx_cq, 0, 1), 1);
	assert_int_equal(spy_calls.polls, 1);
	assert_int_equal(poll_in_order(pair.server->rx_cq, 1, 64), 0);
	assert_int_equal(spy_calls.polls, 2);
}

static void fi_more_chains_requests_into_one_doorbell(void **state)
{
	struct pair pair = watched_pair(NULL, *state);
	struct node *a = pair.client, *b = pair.server;

	for (size_t i = 0; i < 64; i++)
		OK(recv_word(b, i, i < 63 ? FI_MORE : 0));
	assert_int_equal(spy_calls.recvs, 64);
	assert_int_equal(spy_calls.recv_doorbells, 1);

	for (size_t i = 0; i < 64; i++)
		OK(send_word(a, i, i < 63 ? FI_MORE : 0));
	assert_int_equal(spy_calls.sends, 64);
	assert_int_equal(spy_calls.send_doorbells, 1);
	assert_int_equal(spy_calls.signaled, 1);

	expect_entries(a->tx_cq, 0, 64);
	expect_entries(b->rx_cq, 0, 64);
	expect_words(b, 0, 64);
}

static void without_fi_more_nothing_is_held(void **state)
{
	struct pair pair = watched_pair(NULL, NULL);

	for (size_t i = 0; i < 10; i++) {
		recv_words(pair.server, i, 1);
		assert_int_equal(spy_calls.recvs, i + 1);
		send_words(pair.client, i, 1);
		assert_int_equal(spy_calls.sends, i + 1);
	}
}

static void read_other_cq(struct node *node)
{
	expect_no_entry(node->rx_cq);
}

static void sleep_on_other_cq(struct node *node)
{
	struct fi_cq_data_entry entry;

	RETURNS(fi_cq_sread(node->rx_cq, &entry, 1, NULL, 1), -FI_EAGAIN);
}

static void try_to_wait(struct node *node)
{
	struct fid *fid = &node->rx_cq->fid;

	OK(fi_trywait(node->fabric, &fid, 1));
}

static void any_progress_call_flushes_held_work(void **state)
{
	void (*const calls[])(struct node *) = {read_other_cq,
						sleep_on_other_cq, try_to_wait};
	struct pair pair = watched_pair(OPTIONS(.wait = FI_WAIT_FD), NULL);
	struct node *a = pair.client;

	for (size_t i = 0; i < COUNT(calls); i++) {
		OK(send_word(a, i, FI_MORE));
		OK(recv_word(a, i, FI_MORE));
		assert_int_equal(spy_calls.sends + spy_calls.recvs, 2 * i);
		calls[i](a);
		assert_int_equal(spy_calls.sends, i + 1);
		assert_int_equal(spy_calls.recvs, i + 1);
	}
}

static void a_full_queue_flushes_held_sends(void **state)
{
	struct node *a = watched_pair(OPTIONS(.tx_size = 8), NULL).client;

	for (size_t i = 0; i < 8; i++)
		OK(send_word(a, i, FI_MORE));
	RETURNS(send_word(a, 8, FI_MORE), -FI_EAGAIN);
	assert_int_equal(spy_calls.sends, 8);
}

/* fi_msg(3) asks this of every error, since the chain's end may never come. */
static void a_refused_call_flushes_held_work(void **state)
{
	struct node *a = watched_pair(NULL, NULL).client;
	size_t over = a->info->tx_attr->inject_size + 1;
	struct iovec iov[128] = {0};

	OK(send_word(a, 0, FI_MORE));
	RETURNS(fi_inject(a->ep, a->tx, over, 0), -FI_EMSGSIZE);
	assert_int_equal(spy_calls.sends, 1);

	OK(send_word(a, 1, FI_MORE));
	RETURNS(fi_sendv(a->ep, iov, NULL, COUNT(iov), 0, NULL), -FI_EINVAL);
	assert_int_equal(spy_calls.sends, 2);

	OK(send_word(a, 2, FI_MORE));
	RETURNS(fi_atomic(a->ep, a->tx, 2, a->desc, 0, 0, 0, FI_UINT64,
			  FI_ATOMIC_WRITE, NULL),
		-FI_E2BIG);
	assert_int_equal(spy_calls.sends, 3);

	OK(recv_word(a, 0, FI_MORE));
	RETURNS(fi_recvv(a->ep, iov, NULL, COUNT(iov), 0, NULL), -FI_EINVAL);
	assert_int_equal(spy_calls.recvs, 1);
}

/* Too many requests, and too much data, for the provider to hold at once. */
static void long_chains_keep_their_order_and_their_data(void **state)
{
	const size_t count = 600;
	const struct node_options *options =
		OPTIONS(.tx_size = count, .rx_size = count, .words = 8 * count);
	struct pair pair = watched_pair(options, options);
	struct node *a = pair.client, *b = pair.server;
	size_t words = *state ? 8 : 2;
	void *desc[] = {a->desc, a->desc};
	uint64_t copy[8];

	for (size_t i = 0; i < count; i++)
		OK(fi_recv(b->ep, &b->rx[i * words], words * WORD, b->desc, 0,
			   context(i)));
	for (size_t i = 0; i < count; i++) {
		uint64_t *from = &a->tx[i * words];
		uint64_t flags = i + 1 < count ? FI_MORE : 0;
		struct iovec iov[2];
		struct fi_msg msg = {iov, desc, 2, 0, context(i), 0};

		if (*state) {
			from = memcpy(copy, from, sizeof(copy));
			flags |= FI_INJECT;
		}
		iov[0] = (struct iovec){from, WORD};
		iov[1] = (struct iovec){from + 1, (words - 1) * WORD};
		OK(fi_sendmsg(a->ep, &msg, flags));
	}
	assert_in_range(spy_calls.send_doorbells, 1, count / 32);
	expect_entries(a->tx_cq, 0, count);
	expect_entries(b->rx_cq, 0, count);
	expect_words(b, 0, count * words);
}

static void silent_sends_are_seldom_signalled(void **state)
{
	struct pair pair = watched_pair(OPTIONS(.selective = true), NULL);
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 0, 256);
	send_words(a, 0, 128);
	for (size_t i = 128; i < 256; i++)
		OK(fi_inject(a->ep, &a->tx[i], WORD, 0));
	assert_int_equal(spy_calls.sends, 256);
	assert_in_range(spy_calls.signaled, 0, 256 / 32);
	expect_entries(b->rx_cq, 0, 256);
	settle(a, b);
}

/* One chain of 4, 3 single sends and 3 injects, read in one call. */
static void make_known_traffic(struct pair pair)
{
	struct node *a = pair.client, *b = pair.server;

	for (size_t i = 0; i < 10; i++)
		OK(recv_word(b, i, i < 5 ? FI_MORE : 0));
	for (size_t i = 0; i < 7; i++)
		OK(send_word(a, i, i < 3 ? FI_MORE : 0));
	for (size_t i = 7; i < 10; i++)
		OK(fi_inject(a->ep, &a->tx[i], WORD, 0));
	expect_entries(a->tx_cq, 0, 7);
	expect_entries(b->rx_cq, 0, 10);
}

static void statistics_agree_with_the_device(void **state)
{
	struct pair pair = watched_pair(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;
	struct fi_sl_stats tx, rx, tx_cq, rx_cq;

	make_known_traffic(pair);
	tx = stats_of(&a->ep->fid);
	rx = stats_of(&b->ep->fid);
	tx_cq = stats_of(&a->tx_cq->fid);
	rx_cq = stats_of(&b->rx_cq->fid);

	assert_int_equal(tx.tx_requests, spy_calls.sends);
	assert_int_equal(tx.tx_doorbells, spy_calls.send_doorbells);
	assert_int_equal(tx.tx_signaled, spy_calls.signaled);
	assert_int_equal(rx.rx_requests, spy_calls.recvs);
	assert_int_equal(rx.rx_doorbells, spy_calls.recv_doorbells);
	assert_int_equal(tx_cq.cq_polls + rx_cq.cq_polls, spy_calls.polls);
	/* The chain makes one completion. */
	assert_int_equal(tx_cq.cq_entries, 4);
	assert_int_equal(rx_cq.cq_entries, 10);
	assert_int_equal(rx_cq.cq_device_cqs, 1);
}

static void a_domain_sums_open_and_closed_objects(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client;
	struct fi_sl_stats sum;

	make_known_traffic(pair);
	close_now(&a->ep->fid);
	close_now(&a->tx_cq->fid);
	close_now(&a->rx_cq->fid);
	node_open_cqs(a);
	pair.server = node_open(NULL);
	connect_nodes(a, pair.server);
	make_known_traffic(pair);

	sum = stats_of(&a->domain->fid);
	assert_int_equal(sum.tx_requests, 20);
	assert_int_equal(sum.tx_doorbells, 14);
	assert_int_equal(sum.cq_entries, 8);
	assert_int_equal(sum.cq_device_cqs, 2);
}

static void statistics_suit_older_and_newer_programs(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct fid *cq = &pair.server->rx_cq->fid;
	struct {
		struct fi_sl_stats known;
		uint64_t later;
	} stats;
	struct fi_sl_ops *ops;

	make_known_traffic(pair);
	OK(fi_open_ops(cq, FI_SL_OPS, 0, (void **) &ops, NULL));
	memset(&stats, 0xff, sizeof(stats));
	OK(ops->get_stats(ops, &stats.known, 2 * WORD));
	assert_int_equal(stats.known.cq_entries, 10);
	assert_int_equal(stats.known.cq_device_cqs, UINT64_MAX);
	OK(ops->get_stats(ops, &stats.known, sizeof(stats)));
	assert_int_equal(stats.later, 0);

	RETURNS(fi_open_ops(cq, "ofi_sl_ops_v0", 0, (void **) &ops, NULL),
		-FI_ENOSYS);
	RETURNS(fi_sl_get_stats(&pair.server->eq->fid, &stats.known),
		-FI_ENOSYS);
}

static const char *said_on_close(struct fid *fid)
{
	capture_start();
	close_now(fid);
	return capture_stop();
}

static void statistics_are_printed_at_close_on_request(void **state)
{
	struct pair pair = {node_open(NULL), NULL};
	const char *text;
	struct node *b;

	set_env("FI_OFI_SL_STATS", "1");
	b = pair.server = node_open(OPTIONS(.shared_rx = true));
	connect_nodes(pair.client, b);
	make_known_traffic(pair);

	assert_string_equal(said_on_close(&pair.client->ep->fid), "");
	CONTAINS(said_on_close(&b->ep->fid),
		 "ofi_sl stats: endpoint tx_requests=0 ");
	CONTAINS(said_on_close(&b->srx->fid),
		 "ofi_sl stats: srx rx_requests=10 rx_doorbells=5 ");
	text = said_on_close(&b->rx_cq->fid);
	CONTAINS(text, "ofi_sl stats: cq cq_polls=");
	CONTAINS(text, " cq_entries=10 ");
	said_on_close(&b->tx_cq->fid);
	close_now(&b->mr->fid);
	text = said_on_close(&b->domain->fid);
	CONTAINS(text, "ofi_sl stats: domain ");
	CONTAINS(text, " cq_entries=10 ");
	CONTAINS(text, " rx_requests=10 ");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(reading_64_ready_entries_takes_at_most_4_polls),
		TEST_WITH(reading_64_ready_entries_takes_at_most_4_polls,
			  "shared receives", OPTIONS(.shared_rx = true)),
		TEST_WITH(the_batch_setting_sizes_the_polls, "1", "1"),
		TEST_WITH(the_batch_setting_sizes_the_polls, "16", "16"),
		TEST_WITH(the_batch_setting_sizes_the_polls, "128", "128"),
		TEST(single_and_empty_reads_take_one_poll),
		TEST(fi_more_chains_requests_into_one_doorbell),
		TEST_WITH(fi_more_chains_requests_into_one_doorbell,
			  "shared receives", OPTIONS(.shared_rx = true)),
		TEST(without_fi_more_nothing_is_held),
		TEST(any_progress_call_flushes_held_work),
		TEST(a_full_queue_flushes_held_sends),
		TEST(a_refused_call_flushes_held_work),
		TEST(long_chains_keep_their_order_and_their_data),
		TEST_WITH(long_chains_keep_their_order_and_their_data,
			  "FI_INJECT", "inject"),
		TEST(silent_sends_are_seldom_signalled),
		TEST(statistics_agree_with_the_device),
		TEST(a_domain_sums_open_and_closed_objects),
		TEST(statistics_suit_older_and_newer_programs),
		TEST(statistics_are_printed_at_close_on_request),
	};

	return RUN_TESTS(tests, argc, argv);
}
