/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_OFI_SL_RX_POOL: messages that arrive before their receives. */
#include "support/e2e.h"

#define POOL 32
#define SIZE 64

/* Only the server has a pool. A send that finds no buffer fails at once. */
static struct pair open_pooled(const struct node_options *options, bool patient)
{
	struct pair pair;

	if (!patient)
		set_env("FI_OFI_SL_RNR_RETRY", "0");
	pair.client = node_open(options);
	set_env("FI_OFI_SL_RX_POOL", "32x64");
	pair.server = node_open(options);
	if (pair.client->av)
		node_introduce(pair.client, pair.server);
	else
		connect_nodes(pair.client, pair.server);
	return pair;
}

static void await_held(struct node *node, size_t count)
{
	WAIT_WHILE(stats_of(&node->ep->fid).rx_pool_held != count)
		expect_no_entry(node->rx_cq);
}

static void a_late_receiver_loses_and_stalls_nothing(void **state)
{
	struct pair pair = open_pooled(*state, false);
	struct node *a = pair.client, *b = pair.server;

	/* Every round uses each buffer again. */
	for (size_t first = 0; first < 3UL * POOL; first += POOL) {
		send_words(a, first, POOL);
		expect_entries(a->tx_cq, first, POOL);
		await_held(b, POOL);
		recv_words(b, first, POOL);
		expect_entries(b->rx_cq, first, POOL);
		expect_words(b, first, POOL);
	}
	assert_int_equal(stats_of(&b->ep->fid).rx_pool_held, 0);
	assert_int_equal(stats_of(&b->ep->fid).rx_pool_copies, 3 * POOL);
}

static void a_full_pool_holds_the_sender_back(void **state)
{
	struct pair pair = open_pooled(NULL, true);
	struct node *a = pair.client, *b = pair.server;

	send_words(a, 0, 200);
	expect_entries(a->tx_cq, 0, POOL);
	await_held(b, POOL);
	expect_no_entry(a->tx_cq);
	assert_true(stats_of(&b->ep->fid).rx_dry > 0);

	recv_words(b, 0, 200);
	expect_entries(b->rx_cq, 0, 200);
	expect_entries(a->tx_cq, POOL, 200 - POOL);
	expect_words(b, 0, 200);
}

static void a_message_of_the_full_size_fits(void **state)
{
	struct pair pair = open_pooled(*state, false);
	struct node *a = pair.client, *b = pair.server;
	size_t prefix = b->av ? PREFIX : 0;
	struct fi_cq_data_entry entry;

	OK(fi_recv(b->ep, b->rx, prefix + SIZE, b->desc, 0, context(0)));
	OK(fi_senddata(a->ep, a->tx, SIZE, a->desc, 7, a->peer, context(0)));
	entry = expect_entry(b->rx_cq, 0);
	assert_int_equal(entry.len, prefix + SIZE);
	assert_int_equal(entry.flags, FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA);
	assert_int_equal(entry.data, 7);
	assert_memory_equal((char *) b->rx + prefix, a->tx, SIZE);
}

static void a_write_with_data_takes_its_turn(void **state)
{
	struct pair pair = open_pooled(NULL, false);
	struct node *a = pair.client, *b = pair.server;
	struct fi_cq_data_entry entry;

	send_words(a, 0, 1);
	OK(fi_writedata(a->ep, &a->tx[100], 100 * WORD, a->desc, 7, 0,
			remote(&b->rx[100]), b->key, context(1)));
	await_held(b, 2);
	recv_words(b, 0, 2);
	expect_entry(b->rx_cq, 0);
	entry = expect_entry(b->rx_cq, 1);
	assert_int_equal(entry.flags,
			 FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
	assert_int_equal(b->rx[1], 0);
	expect_words(b, 100, 100);
}

static void a_short_receive_is_truncated_and_the_endpoint_lives(void **state)
{
	struct pair pair = open_pooled(*state, false);
	struct node *a = pair.client, *b = pair.server;
	struct fi_cq_err_entry error;

	recv_words(b, 0, 1);
	OK(fi_inject(a->ep, a->tx, 3 * WORD, a->peer));
	error = expect_error(b->rx_cq, 0);
	assert_int_equal(error.err, FI_ETRUNC);
	assert_int_equal(error.len, (b->av ? PREFIX : 0) + WORD);
	assert_int_equal(error.olen, 2 * WORD);
	expect_words(b, 0, 1);
	assert_int_equal(b->rx[1], 0);
	transfer(a, b, 1, 5);
}

static void a_message_larger_than_the_buffers_fails(void **state)
{
	struct pair pair = open_pooled(NULL, false);
	struct node *a = pair.client, *b = pair.server;

	OK(fi_recv(b->ep, b->rx, 2UL * SIZE, b->desc, 0, context(0)));
	OK(fi_send(a->ep, a->tx, SIZE + 1, a->desc, 0, context(0)));
	assert_int_not_equal(expect_error(b->rx_cq, 0).err, FI_ECANCELED);
	expect_error(a->tx_cq, 0);
	event_expect(b, FI_SHUTDOWN);
}

static void held_messages_outlive_the_connection(void **state)
{
	struct pair pair = open_pooled(NULL, false);
	struct node *a = pair.client, *b = pair.server;

	send_words(a, 0, 5);
	expect_entries(a->tx_cq, 0, 5);
	close_now(&a->ep->fid);
	event_expect(b, FI_SHUTDOWN);
	recv_words(b, 0, 7);
	expect_entries(b->rx_cq, 0, 5);
	expect_canceled(b->rx_cq, 5, 2);
	expect_words(b, 0, 5);
}

static void close_cancels_only_the_receives_of_the_program(void **state)
{
	struct node *b = open_pooled(*state, false).server;

	recv_words(b, 0, 3);
	close_now(&b->ep->fid);
	expect_canceled(b->rx_cq, 0, 3);
	expect_no_entry(b->rx_cq);
}

static void a_held_message_makes_a_new_receive_ready(void **state)
{
	struct pair pair = open_pooled(OPTIONS(.wait = FI_WAIT_FD), false);
	struct node *b = pair.server;
	struct fid *cq = &b->rx_cq->fid;

	send_words(pair.client, 0, 1);
	await_held(b, 1);
	OK(fi_trywait(b->fabric, &cq, 1));
	recv_words(b, 0, 1);
	RETURNS(fi_trywait(b->fabric, &cq, 1), -FI_EAGAIN);
	expect_entry(b->rx_cq, 0);
}

static void without_the_setting_nothing_is_copied(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct fi_sl_stats stats;

	for (size_t i = 0; i < 3; i++)
		transfer(pair.client, pair.server, i, 1);
	stats = stats_of(&pair.server->ep->fid);
	assert_int_equal(stats.rx_pool_copies, 0);
	assert_int_equal(stats.rx_dry, 3);
}

#define BOTH_TYPES(test)                                                       \
	TEST_WITH(test, "connected", NULL),                                    \
		TEST_WITH(test, "datagrams", OPTIONS(.type = FI_EP_DGRAM))

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BOTH_TYPES(a_late_receiver_loses_and_stalls_nothing),
		TEST(a_full_pool_holds_the_sender_back),
		BOTH_TYPES(a_message_of_the_full_size_fits),
		TEST(a_write_with_data_takes_its_turn),
		BOTH_TYPES(a_short_receive_is_truncated_and_the_endpoint_lives),
		TEST(a_message_larger_than_the_buffers_fails),
		TEST(held_messages_outlive_the_connection),
		BOTH_TYPES(close_cancels_only_the_receives_of_the_program),
		TEST(a_held_message_makes_a_new_receive_ready),
		TEST(without_the_setting_nothing_is_copied),
	};

	return RUN_TESTS(tests, argc, argv);
}
