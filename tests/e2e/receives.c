/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Receives that the device has no room for yet, and shared receive contexts. */
#include "support/e2e.h"

#define BACKLOG_LIMIT 1048576

static struct fi_sl_stats rx_stats(struct node *node)
{
	return stats_of(node->srx ? &node->srx->fid : &node->ep->fid);
}

static void check_backlog(size_t count, bool shared)
{
	struct pair pair;
	size_t depth;

	spy_start();
	pair = pair_open(OPTIONS(.words = count),
			 OPTIONS(.words = count, .shared_rx = shared));
	depth = pair.server->info->rx_attr->size;
	recv_words(pair.server, 0, count);
	assert_int_equal(spy_calls.recvs, depth);
	assert_int_equal(rx_stats(pair.server).rx_backlog, count - depth);

	spy_clear_calls();
	stream(pair.client, pair.server, 0, count);
	assert_int_equal(spy_calls.recvs, count - depth);
	assert_in_range(spy_calls.recv_doorbells, 1, count / 16);
	assert_int_equal(rx_stats(pair.server).rx_backlog, 0);
	assert_int_equal(rx_stats(pair.server).rx_backlog_max, count - depth);
}

static void receives_by_the_70000_fill_in_order_and_in_chains(void **state)
{
	check_backlog(70000, false);
}

static void a_shared_context_has_a_backlog_too(void **state)
{
	check_backlog(2000, true);
}

static ssize_t recv_into_first(struct node *node, size_t i)
{
	return fi_recv(node->ep, node->rx, WORD, node->desc, 0, context(i));
}

static void past_the_limit_a_receive_must_wait(void **state)
{
	struct pair pair = pair_open(NULL, OPTIONS(.rx_size = 16));
	struct node *a = pair.client, *b = pair.server;
	size_t posted = 0;

	while (posted < BACKLOG_LIMIT + 16)
		OK(recv_into_first(b, posted++));
	RETURNS(recv_into_first(b, posted), -FI_EAGAIN);
	assert_int_equal(rx_stats(b).rx_backlog, BACKLOG_LIMIT);

	/* Retrying alone must find the room, without a read of the CQ. */
	send_words(a, 0, 16);
	WAIT_UNTIL(recv_into_first(b, posted) == 0);
	expect_entries(b->rx_cq, 0, 16);
}

static void receives_may_be_posted_before_the_qp_exists(void **state)
{
	const struct node_options *options = OPTIONS(.rx_size = 32);
	struct node *a = node_open(options), *b = node_open(options);
	struct fi_info *info = info_towards(a, b);

	node_bind_endpoint(a, info);
	recv_words(a, 0, 50);
	OK(fi_enable(a->ep));
	recv_words(a, 50, 25);
	OK(fi_connect(a->ep, info->dest_addr, NULL, 0));
	recv_words(a, 75, 25);

	node_bind_endpoint(b, event_expect(b, FI_CONNREQ)->info);
	recv_words(b, 0, 100);
	OK(fi_accept(b->ep, NULL, 0));
	event_expect(a, FI_CONNECTED);
	event_expect(b, FI_CONNECTED);
	stream(a, b, 0, 100);
	stream(b, a, 0, 100);
}

static void a_waiting_receive_keeps_its_own_vector(void **state)
{
	struct pair pair = pair_open(NULL, *state);
	struct node *a = pair.client, *b = pair.server;
	void *desc[] = {b->desc, b->desc};
	struct iovec iov[2];

	for (size_t i = 0; i < 40; i++) {
		char *slot = (char *) &b->rx[i];

		iov[0] = (struct iovec){slot, 3};
		iov[1] = (struct iovec){slot + 3, WORD - 3};
		if (i % 3)
			OK(fi_recvv(b->srx ? b->srx : b->ep, iov, desc, 2, 0,
				    context(i)));
		else
			recv_words(b, i, 1);
	}
	memset(iov, 0, sizeof(iov));
	stream(a, b, 0, 40);
}

/* As when a program waits for its own send before it looks at its receives. */
static void the_backlog_moves_while_another_cq_is_read(void **state)
{
	struct pair pair = pair_open(NULL, *state);
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 0, 100);
	send_words(a, 0, 100);
	WAIT_WHILE(!__atomic_load_n(&b->rx[99], __ATOMIC_ACQUIRE))
		expect_no_entry(b->tx_cq);
	expect_entries(b->rx_cq, 0, 100);
	expect_words(b, 0, 100);
}

static void silent_receives_are_refilled_too(void **state)
{
	struct pair pair =
		pair_open(NULL, OPTIONS(.rx_size = 4, .selective = true));
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 0, 99);
	OK(recv_word(b, 99, FI_COMPLETION));
	send_words(a, 0, 100);
	expect_entry(b->rx_cq, 99);
	expect_words(b, 0, 100);
}

/* The hardware queue has room again, though no entry has been read. */
static void a_receive_takes_the_place_of_one_that_completed(void **state)
{
	struct pair pair = pair_open(NULL, OPTIONS(.rx_size = 8));
	struct node *a = pair.client, *b = pair.server;

	for (size_t i = 0; i < 40; i++) {
		recv_words(b, i, 1);
		send_words(a, i, 1);
		expect_entry(a->tx_cq, i);
	}
	expect_entries(b->rx_cq, 0, 40);
}

static void endpoints_share_receives_and_keep_their_own_cqs(void **state)
{
	struct node *a = node_open(NULL);
	struct node *b = node_open(OPTIONS(.shared_rx = true, .rx_size = 8));
	struct pair links[3];

	links[0] = pair_add(a, b);
	links[1] = pair_add(a, b);
	node_open_cqs(b);
	links[2] = pair_add(a, b);

	recv_words(b, 0, 60);
	for (size_t i = 0; i < 60; i += 5)
		stream(links[i % 3].client, links[i % 3].server, i, 5);
	expect_no_entry(links[0].server->rx_cq);
	expect_no_entry(links[2].server->rx_cq);
	transfer(links[1].server, links[1].client, 0, 5);
}

static void shared_receives_outlive_an_endpoint(void **state)
{
	struct node *a = node_open(NULL);
	struct node *b = node_open(OPTIONS(.shared_rx = true));
	struct pair first, second;

	recv_words(b, 0, 10);
	first = pair_add(a, b);
	second = pair_add(a, b);
	send_words(first.client, 0, 2);
	expect_entries(a->tx_cq, 0, 2);
	settle(first.client, b);
	close_now(&first.server->ep->fid);

	expect_entries(b->rx_cq, 0, 2);
	stream(second.client, b, 2, 5);
	expect_no_entry(b->rx_cq);
}

static void an_endpoint_with_shared_receives_takes_none_itself(void **state)
{
	struct node *b = pair_open(NULL, OPTIONS(.shared_rx = true)).server;
	ssize_t ret = fi_recv(b->ep, b->rx, WORD, b->desc, 0, NULL);

	assert_true(ret < 0 && ret != -FI_EAGAIN);
	RETURNS(fi_send(b->srx, b->tx, WORD, b->desc, 0, NULL), -FI_ENOSYS);
}

int main(int argc, char **argv)
{
	const struct node_options *own = OPTIONS(.rx_size = 4);
	const struct node_options *shared =
		OPTIONS(.rx_size = 4, .shared_rx = true);
	const struct CMUnitTest tests[] = {
		TEST(receives_by_the_70000_fill_in_order_and_in_chains),
		TEST(a_shared_context_has_a_backlog_too),
		TEST(past_the_limit_a_receive_must_wait),
		TEST(receives_may_be_posted_before_the_qp_exists),
		TEST_WITH(a_waiting_receive_keeps_its_own_vector, "own", own),
		TEST_WITH(a_waiting_receive_keeps_its_own_vector, "shared",
			  shared),
		TEST_WITH(the_backlog_moves_while_another_cq_is_read, "own",
			  own),
		TEST_WITH(the_backlog_moves_while_another_cq_is_read, "shared",
			  shared),
		TEST(silent_receives_are_refilled_too),
		TEST(a_receive_takes_the_place_of_one_that_completed),
		TEST(endpoints_share_receives_and_keep_their_own_cqs),
		TEST(shared_receives_outlive_an_endpoint),
		TEST(an_endpoint_with_shared_receives_takes_none_itself),
	};

	return RUN_TESTS(tests, argc, argv);
}
