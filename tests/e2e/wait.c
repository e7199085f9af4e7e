/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A thread that sleeps on a CQ or an EQ must wake when an entry is ready.
 * RUN_TESTS() postpones the stall timer, so nothing else wakes it.
 */
#include "support/e2e.h"

static void a_message_wakes_a_blocking_read(void **state)
{
	struct pair pair = pair_open(NULL, *state);

	recv_words(pair.server, 0, 3);
	for (size_t i = 0; i < 3; i++) {
		struct thread *sleeper =
			start_sleeper(sleep_on_cq, pair.server->rx_cq);

		send_words(pair.client, i, 1);
		RETURNS(thread_result(sleeper), 1);
	}
}

static void a_message_makes_the_descriptor_readable(void **state)
{
	struct pair pair = pair_open(NULL, *state);
	struct node *a = pair.client, *b = pair.server;
	struct fid *cq = &b->rx_cq->fid;

	recv_words(b, 0, 3);
	for (size_t i = 0; i < 3; i++) {
		OK(try_wait(b, cq));
		assert_false(is_readable(cq, 0));
		send_words(a, i, 1);
		assert_true(is_readable(cq, PATIENCE_MS));
		RETURNS(try_wait(b, cq), -FI_EAGAIN);
		expect_entry(b->rx_cq, i);
	}
}

static void a_blocking_read_ends_at_its_timeout(void **state)
{
	struct node *b = pair_open(NULL, OPTIONS(.wait = FI_WAIT_FD)).server;
	struct fi_cq_data_entry entry;
	int64_t start = now_ms();

	RETURNS(fi_cq_sread(b->rx_cq, &entry, 1, NULL, 30), -FI_EAGAIN);
	assert_true(now_ms() - start >= 29);
	RETURNS(fi_cq_sread(b->rx_cq, &entry, 1, NULL, 0), -FI_EAGAIN);
}

static void a_signal_wakes_a_blocking_read(void **state)
{
	struct pair pair = pair_open(NULL, OPTIONS(.wait = FI_WAIT_UNSPEC));
	struct fid_cq *cq = pair.server->rx_cq;
	struct thread *sleeper = start_sleeper(sleep_on_cq, cq);

	OK(fi_cq_signal(cq));
	RETURNS(thread_result(sleeper), -FI_EAGAIN);

	/* The signal is used up. */
	sleeper = start_sleeper(sleep_on_cq, cq);
	recv_words(pair.server, 0, 1);
	send_words(pair.client, 0, 1);
	RETURNS(thread_result(sleeper), 1);
}

/* A program cannot know whether its reader has gone to sleep yet. */
static void a_signal_before_the_read_is_not_lost(void **state)
{
	struct node *node = node_open(OPTIONS(.wait = FI_WAIT_FD));

	OK(fi_cq_signal(node->rx_cq));
	assert_true(is_readable(&node->rx_cq->fid, 0));
	RETURNS(thread_result(thread_start(sleep_on_cq, node->rx_cq)),
		-FI_EAGAIN);
}

static void entries_taken_from_the_device_count_as_ready(void **state)
{
	struct pair pair = pair_open(NULL, OPTIONS(.wait = FI_WAIT_FD));
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 0, 6);
	send_words(a, 0, 6);
	expect_entries(a->tx_cq, 0, 6);
	settle(a, b);

	/* fi_trywait() must poll the device to find these entries. */
	RETURNS(try_wait(b, &b->rx_cq->fid), -FI_EAGAIN);
	expect_entry(b->rx_cq, 0);
	RETURNS(try_wait(b, &b->rx_cq->fid), -FI_EAGAIN);
	RETURNS(thread_result(thread_start(sleep_on_cq, b->rx_cq)), 4);
	expect_entry(b->rx_cq, 5);
	OK(try_wait(b, &b->rx_cq->fid));
}

static void entries_that_close_makes_wake_a_sleeper(void **state)
{
	struct node *a = node_open(OPTIONS(.wait = FI_WAIT_FD));
	struct thread *sleeper;

	node_bind_endpoint(a, info_towards(a, node_open(NULL)));
	recv_words(a, 0, 1);
	sleeper = start_sleeper(sleep_on_cq, a->rx_cq);
	close_now(&a->ep->fid);
	RETURNS(thread_result(sleeper), -FI_EAVAIL);
	RETURNS(try_wait(a, &a->rx_cq->fid), -FI_EAGAIN);
	expect_canceled(a->rx_cq, 0, 1);
}

static void a_sleeper_hears_of_connections_made_meanwhile(void **state)
{
	struct node *a = node_open(NULL);
	struct node *b = node_open(OPTIONS(.wait = FI_WAIT_FD));
	struct thread *sleeper = start_sleeper(sleep_on_cq, b->rx_cq);

	connect_nodes(a, b);
	recv_words(b, 0, 1);
	send_words(a, 0, 1);
	RETURNS(thread_result(sleeper), 1);
}

static void a_sleeper_refills_silent_receives(void **state)
{
	struct pair pair =
		pair_open(NULL, OPTIONS(.wait = FI_WAIT_FD, .rx_size = 4,
					.selective = true));
	struct thread *sleeper;

	recv_words(pair.server, 0, 49);
	OK(recv_word(pair.server, 49, FI_COMPLETION));
	sleeper = start_sleeper(sleep_on_cq, pair.server->rx_cq);
	send_words(pair.client, 0, 50);
	RETURNS(thread_result(sleeper), 1);
	expect_words(pair.server, 0, 50);
}

static long sleep_for_three(void *cq)
{
	struct fi_cq_data_entry entries[4];
	fi_addr_t sources[COUNT(entries)];

	return fi_cq_sreadfrom(cq, entries, COUNT(entries), sources, (void *) 3,
			       2 * PATIENCE_MS);
}

static void a_threshold_keeps_a_blocking_read_asleep(void **state)
{
	struct pair pair =
		pair_open(NULL, OPTIONS(.wait = FI_WAIT_FD,
					.wait_cond = FI_CQ_COND_THRESHOLD));
	struct node *a = pair.client, *b = pair.server;
	struct thread *sleeper = start_sleeper(sleep_for_three, b->rx_cq);

	recv_words(b, 0, 3);
	for (size_t i = 0; i < 3; i++) {
		send_words(a, i, 1);
		expect_entry(a->tx_cq, i);
		thread_wait_asleep(sleeper);
	}
	RETURNS(thread_result(sleeper), 3);
}

static void a_cq_without_a_wait_object_cannot_be_slept_on(void **state)
{
	struct node *node = node_open(NULL);
	struct fi_cq_data_entry entry;
	int fd;

	RETURNS(fi_cq_sread(node->rx_cq, &entry, 1, NULL, 1), -FI_ENOSYS);
	RETURNS(fi_control(&node->rx_cq->fid, FI_GETWAIT, &fd), -FI_ENODATA);
	RETURNS(try_wait(node, &node->rx_cq->fid), -FI_EINVAL);
}

static void a_shutdown_wakes_a_blocking_eq_read(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct thread *sleeper = start_sleeper(sleep_on_eq, pair.server->eq);

	OK(fi_shutdown(pair.client->ep, 0));
	RETURNS(thread_result(sleeper), FI_SHUTDOWN);
}

static void a_failure_in_the_cq_wakes_a_blocking_eq_read(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client;
	struct thread *sleeper = start_sleeper(sleep_on_eq, a->eq);

	OK(fi_write(a->ep, a->tx, WORD, a->desc, 0, remote(NULL),
		    pair.server->key, context(0)));
	expect_error(a->tx_cq, 0);
	RETURNS(thread_result(sleeper), FI_SHUTDOWN);
}

static void an_event_makes_the_eq_descriptor_readable(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *b = pair.server;
	uint64_t buf[64];
	uint32_t type;

	RETURNS(fi_eq_sread(b->eq, &type, buf, sizeof(buf), 5, 0), -FI_EAGAIN);
	OK(try_wait(b, &b->eq->fid));
	assert_false(is_readable(&b->eq->fid, 0));
	OK(fi_shutdown(pair.client->ep, 0));
	assert_true(is_readable(&b->eq->fid, PATIENCE_MS));
	event_expect(b, FI_SHUTDOWN);
	OK(try_wait(b, &b->eq->fid));
	assert_false(is_readable(&b->eq->fid, 0));
}

static void a_written_event_is_ready_until_it_is_read(void **state)
{
	struct node *node = node_open(NULL);
	struct fi_eq_entry in = {&node->domain->fid, context(1), 7}, out;
	uint32_t type;

	RETURNS(fi_eq_write(node->eq, FI_NOTIFY, &in, sizeof(in), 0),
		sizeof(in));
	for (int peek = 1; peek >= 0; peek--) {
		RETURNS(try_wait(node, &node->eq->fid), -FI_EAGAIN);
		memset(&out, 0, sizeof(out));
		RETURNS(fi_eq_sread(node->eq, &type, &out, sizeof(out),
				    PATIENCE_MS, peek ? FI_PEEK : 0),
			sizeof(out));
		assert_int_equal(type, FI_NOTIFY);
		assert_memory_equal(&out, &in, sizeof(in));
	}
	OK(try_wait(node, &node->eq->fid));
}

int main(int argc, char **argv)
{
	const struct node_options *fd = OPTIONS(.wait = FI_WAIT_FD);
	const struct node_options *pollfd = OPTIONS(.wait = FI_WAIT_POLLFD);
	const struct node_options *unspec = OPTIONS(.wait = FI_WAIT_UNSPEC);
	const struct CMUnitTest tests[] = {
		TEST_WITH(a_message_wakes_a_blocking_read, "fd", fd),
		TEST_WITH(a_message_wakes_a_blocking_read, "pollfd", pollfd),
		TEST_WITH(a_message_wakes_a_blocking_read, "unspec", unspec),
		TEST_WITH(a_message_makes_the_descriptor_readable, "fd", fd),
		TEST_WITH(a_message_makes_the_descriptor_readable, "pollfd",
			  pollfd),
		TEST(a_blocking_read_ends_at_its_timeout),
		TEST(a_signal_wakes_a_blocking_read),
		TEST(a_signal_before_the_read_is_not_lost),
		TEST(entries_taken_from_the_device_count_as_ready),
		TEST(entries_that_close_makes_wake_a_sleeper),
		TEST(a_sleeper_hears_of_connections_made_meanwhile),
		TEST(a_sleeper_refills_silent_receives),
		TEST(a_threshold_keeps_a_blocking_read_asleep),
		TEST(a_cq_without_a_wait_object_cannot_be_slept_on),
		TEST(a_shutdown_wakes_a_blocking_eq_read),
		TEST(a_failure_in_the_cq_wakes_a_blocking_eq_read),
		TEST(an_event_makes_the_eq_descriptor_readable),
		TEST(a_written_event_is_ready_until_it_is_read),
	};

	return RUN_TESTS(tests, argc, argv);
}
