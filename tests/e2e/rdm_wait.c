/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sleeping on RDM CQs, counters and sets, and automatic progress. */
#include "support/messages.h"

#define SLEEPER(kind) OPTIONS(.wait = (kind), .threading = FI_THREAD_SAFE)

/* Only its sleeper, or the test's own calls, move this node. */
static struct node *open_unattended(const struct node_options *options)
{
	struct node *node = rdm_open(options);

	node->paused = true;
	return node;
}

/* The first message also needs the sleeper to accept the connection. */
static void every_protocol_wakes_a_blocking_read(void **state)
{
	struct node *a = rdm_open(NULL), *b = open_unattended(*state);

	node_introduce(a, b);
	for (size_t i = 0; i < COUNT(each_protocol); i++) {
		struct thread *sleeper;

		recv_message(b, i, each_protocol[i]);
		sleeper = b->options.wait == FI_WAIT_YIELD
				  ? thread_start(sleep_on_cq, b->rx_cq)
				  : start_sleeper(sleep_on_cq, b->rx_cq);
		send_message(a, i, each_protocol[i]);
		expect_entry(a->tx_cq, i);
		RETURNS(thread_result(sleeper), 1);
		expect_bytes(b, i, each_protocol[i]);
	}
}

/* Reads an entry as an event loop would, and only when it is told to. */
static void await_entry_by_descriptor(struct node *node, struct fid_cq *cq,
				      size_t i)
{
	while (!try_wait(node, &cq->fid)) {
		WAIT_WHILE(!is_readable(&cq->fid, 0))
			nodes_progress();
	}
	expect_entry(cq, i);
}

static void a_descriptor_is_readable_when_there_is_work(void **state)
{
	struct node *a = rdm_open(NULL), *b = rdm_open(SLEEPER(FI_WAIT_FD));

	rdm_connect(a, b);
	b->paused = true;
	for (size_t i = 0; i < COUNT(each_protocol); i++) {
		recv_message(b, i, each_protocol[i]);
		WAIT_WHILE(try_wait(b, &b->rx_cq->fid) ||
			   is_readable(&b->rx_cq->fid, 0))
			continue;
		send_message(a, i, each_protocol[i]);
		await_entry_by_descriptor(b, b->rx_cq, i);
		expect_entry(a->tx_cq, i);

		recv_message(a, i, each_protocol[i]);
		send_message(b, i, each_protocol[i]);
		await_entry_by_descriptor(b, b->tx_cq, i);
		expect_message(a, i, each_protocol[i]);
	}
}

static void another_threads_call_wakes_a_sleeper(void **state)
{
	struct node *a = rdm_open(NULL), *b = rdm_open(SLEEPER(FI_WAIT_FD));
	struct thread *sleeper;

	rdm_connect(a, b);
	send_message(a, 1, TINY);
	await_arrival(a, b);
	b->paused = true;
	sleeper = start_sleeper(sleep_on_cq, b->rx_cq);
	recv_message(b, 1, TINY);
	RETURNS(thread_result(sleeper), 1);

	sleeper = start_sleeper(sleep_on_cq, b->rx_cq);
	OK(fi_cq_signal(b->rx_cq));
	RETURNS(thread_result(sleeper), -FI_EAGAIN);

	recv_message(b, 2, TINY);
	sleeper = start_sleeper(sleep_on_cq, b->rx_cq);
	OK(fi_cancel(&b->ep->fid, context(2)));
	RETURNS(thread_result(sleeper), -FI_EAVAIL);
}

static void a_peers_departure_wakes_a_sleeping_sender(void **state)
{
	struct node *a = rdm_open(*state), *b = rdm_open(NULL);
	struct thread *sleeper;

	rdm_connect(a, b);
	send_message(a, 1, LARGE);
	await_arrival(a, b);
	sleeper = start_sleeper(sleep_on_cq, a->tx_cq);
	close_now(&b->ep->fid);
	RETURNS(thread_result(sleeper), -FI_EAVAIL);
}

static void waits_end_at_their_timeout(void **state)
{
	struct node *node = rdm_open(SLEEPER(FI_WAIT_UNSPEC));
	struct fid_cntr *counter = rdm_counter(node, FI_RECV, FI_WAIT_UNSPEC);
	struct fi_cq_data_entry entry;
	int64_t start = now_ms();

	OK(fi_enable(node->ep));
	RETURNS(fi_cq_sread(node->rx_cq, &entry, 1, NULL, 30), -FI_EAGAIN);
	RETURNS(fi_cntr_wait(counter, 1, 30), -FI_ETIMEDOUT);
	assert_true(now_ms() - start >= 58);
}

static long wait_for_three(void *counter)
{
	return fi_cntr_wait(counter, 3, 2 * PATIENCE_MS);
}

static void a_counter_wakes_at_its_threshold_or_an_error(void **state)
{
	struct node *a = rdm_open(NULL), *b = open_unattended(*state);
	struct fid_cntr *counter = rdm_counter(b, FI_RECV, FI_WAIT_FD);
	struct thread *sleeper;

	OK(fi_enable(b->ep));
	node_introduce(a, b);
	recv_words(b, 0, 3);
	sleeper = start_sleeper(wait_for_three, counter);
	send_words(a, 0, 2);
	expect_entries(a->tx_cq, 0, 2);
	thread_wait_asleep(sleeper);
	assert_false(thread_has_ended(sleeper));
	send_words(a, 2, 1);
	OK(thread_result(sleeper));
	expect_words(b, 0, 3);

	OK(fi_cntr_set(counter, 1));
	OK(fi_cntr_add(counter, 1));
	assert_int_equal(fi_cntr_read(counter), 2);
	recv_message(b, 5, 1);
	sleeper = start_sleeper(wait_for_three, counter);
	send_message(a, 5, 2);
	RETURNS(thread_result(sleeper), -FI_EAVAIL);
}

static long sleep_on_set(void *set)
{
	return fi_wait(set, 2 * PATIENCE_MS);
}

static void a_wait_set_wakes_for_each_member(void **state)
{
	struct node *a = rdm_open(NULL), *b = open_unattended(NULL);
	struct fi_wait_attr attr = {.wait_obj = FI_WAIT_FD};
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_DATA,
				     .wait_obj = FI_WAIT_SET};
	struct fi_cntr_attr cntr_attr = {.wait_obj = FI_WAIT_SET};
	struct fid_cntr *counter;
	struct thread *sleeper;
	struct fid_wait *set;

	OK(fi_wait_open(b->fabric, &attr, &set));
	own(&set->fid);
	cq_attr.wait_set = cntr_attr.wait_set = set;
	OK(fi_cq_open(b->domain, &cq_attr, &b->rx_cq, NULL));
	own(&b->rx_cq->fid);
	OK(fi_cntr_open(b->domain, &cntr_attr, &counter, NULL));
	own(&counter->fid);
	OK(fi_ep_bind(node_bind_endpoint(b, b->info), &counter->fid,
		      FI_REMOTE_WRITE));
	OK(fi_enable(b->ep));
	node_introduce(a, b);
	RETURNS(fi_wait(set, 1), -FI_ETIMEDOUT);
	RETURNS(fi_close(&set->fid), -FI_EBUSY);

	recv_message(b, 1, LARGE);
	sleeper = start_sleeper(sleep_on_set, set);
	send_message(a, 1, LARGE);
	OK(thread_result(sleeper));
	RETURNS(try_wait(b, &set->fid), -FI_EAGAIN);
	expect_message(b, 1, LARGE);

	sleeper = start_sleeper(sleep_on_set, set);
	OK(RETRY(fi_inject_atomic(a->ep, a->tx, 1, a->peer, remote(b->rx),
				  b->key, FI_UINT64, FI_SUM)));
	OK(thread_result(sleeper));
	assert_int_equal(fi_cntr_read(counter), 1);
}

static void a_poll_set_names_the_members_with_news(void **state)
{
	struct node *a = rdm_open(NULL), *b = rdm_open(NULL);
	struct fi_poll_attr attr = {0};
	struct fid_cntr *counter;
	struct fid_poll *set;
	void *found[3];

	counter = rdm_counter(b, FI_REMOTE_WRITE, FI_WAIT_NONE);
	counter->fid.context = counter;
	OK(fi_enable(b->ep));
	rdm_connect(a, b);
	b->paused = true;
	OK(fi_poll_open(b->domain, &attr, &set));
	own(&set->fid);
	OK(fi_poll_add(set, &b->rx_cq->fid, 0));
	OK(fi_poll_add(set, &counter->fid, 0));
	RETURNS(fi_poll(set, found, 3), 0);

	start_message(a, b, LARGE, LARGE, false);
	WAIT_UNTIL(fi_poll(set, found, 3) == 1);
	assert_ptr_equal(found[0], b);
	OK(fi_poll_del(set, &b->rx_cq->fid, 0));
	RETURNS(fi_poll(set, found, 3), 0);

	OK(RETRY(fi_inject_atomic(a->ep, a->tx, 1, a->peer, remote(b->rx),
				  b->key, FI_UINT64, FI_SUM)));
	WAIT_UNTIL(fi_poll(set, found, 3) == 1);
	assert_ptr_equal(found[0], counter);
	RETURNS(fi_poll(set, found, 3), 0);
}

static void automatic_progress_serves_a_program_that_makes_no_call(void **state)
{
	struct node *a = rdm_open(NULL), *b;

	set_env("FI_OFI_RXM_DATA_AUTO_PROGRESS", *state);
	b = open_unattended(OPTIONS(.no_mr_local = true,
				    .progress = *state ? FI_PROGRESS_UNSPEC
						       : FI_PROGRESS_AUTO));
	node_introduce(a, b);
	recv_message(b, 1, LARGE);
	send_message(a, 1, LARGE);
	expect_entry(a->tx_cq, 1);
	for (size_t i = 0; i < 300; i++)
		OK(RETRY(fi_inject_atomic(a->ep, a->tx, 1, a->peer,
					  remote(b->tx + 9999), b->key,
					  FI_UINT64, FI_BXOR)));
	OK(RETRY(fi_fetch_atomic(a->ep, a->tx, 1, a->desc, a->rx, a->desc,
				 a->peer, remote(b->tx + 9999), b->key,
				 FI_UINT64, FI_ATOMIC_READ, context(2))));
	expect_entry(a->tx_cq, 2);
	assert_int_equal(a->rx[0], word(9999));
	expect_message(b, 1, LARGE);
}

#define ROUNDS 200

/* Answers each message, and sleeps in between. Returns the rounds done. */
static long echo(void *arg)
{
	struct node *node = arg;
	long round = 0;

	for (; round < ROUNDS && !threads_must_stop; round++) {
		ssize_t ret;

		if (fi_recv(node->ep, node->rx, WORD, node->desc, 0, NULL) ||
		    sleep_on_cq(node->rx_cq) != 1)
			break;
		do
			ret = fi_inject(node->ep, node->rx, WORD, node->peer);
		while (ret == -FI_EAGAIN && !threads_must_stop);
	}
	return round;
}

/* The progress thread and the sleeper compete for each event. */
static void no_wake_up_is_lost_beside_automatic_progress(void **state)
{
	const struct node_options *options =
		OPTIONS(.wait = FI_WAIT_FD, .progress = FI_PROGRESS_AUTO);
	struct pair pair = rdm_pair(options);
	struct thread *thread = thread_start(echo, pair.server);
	struct node *a = pair.client;

	for (size_t i = 0; i < ROUNDS; i++) {
		recv_words(a, i, 1);
		OK(RETRY(fi_inject(a->ep, &a->tx[i], WORD, a->peer)));
		await_entry_by_descriptor(a, a->rx_cq, i);
	}
	RETURNS(thread_result(thread), ROUNDS);
	expect_words(a, 0, ROUNDS);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(every_protocol_wakes_a_blocking_read, "FI_WAIT_FD",
			  SLEEPER(FI_WAIT_FD)),
		TEST_WITH(every_protocol_wakes_a_blocking_read, "FI_WAIT_YIELD",
			  SLEEPER(FI_WAIT_YIELD)),
		TEST(a_descriptor_is_readable_when_there_is_work),
		TEST(another_threads_call_wakes_a_sleeper),
		TEST_WITH(a_peers_departure_wakes_a_sleeping_sender, "manual",
			  SLEEPER(FI_WAIT_FD)),
		TEST_WITH(a_peers_departure_wakes_a_sleeping_sender,
			  "automatic",
			  OPTIONS(.wait = FI_WAIT_FD,
				  .progress = FI_PROGRESS_AUTO)),
		TEST(waits_end_at_their_timeout),
		TEST_WITH(a_counter_wakes_at_its_threshold_or_an_error,
			  "FI_THREAD_DOMAIN",
			  OPTIONS(.threading = FI_THREAD_DOMAIN)),
		TEST_WITH(a_counter_wakes_at_its_threshold_or_an_error,
			  "FI_THREAD_SAFE",
			  OPTIONS(.threading = FI_THREAD_SAFE)),
		TEST(a_wait_set_wakes_for_each_member),
		TEST(a_poll_set_names_the_members_with_news),
		TEST(automatic_progress_serves_a_program_that_makes_no_call),
		TEST_WITH(
			automatic_progress_serves_a_program_that_makes_no_call,
			"FI_OFI_RXM_DATA_AUTO_PROGRESS", "1"),
		TEST(no_wake_up_is_lost_beside_automatic_progress),
	};

	return RUN_TESTS(tests, argc, argv);
}
