/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A program sleeps on its send CQ while its receive CQ has a backlog, as when
 * it waits for its own send before it looks at its receives. The sleeper must
 * refill the device when messages come, and must sleep while none does.
 */
#include <poll.h>

#include "support/e2e.h"

#define DEPTH 4
#define MESSAGES 50
/* A stall that uses up this time hides wake-ups, but cannot add any. */
#define QUIET_MS 100

struct scene {
	enum fi_wait_obj rx_wait;
	bool shared_rx;
	bool own_loop; /* the sleeper uses fi_trywait() and poll() */
};

#define SCENE(...) (&(const struct scene){__VA_ARGS__})

static struct node *open_receiver(const struct scene *scene)
{
	struct node *node =
		node_open(OPTIONS(.wait = FI_WAIT_FD, .rx_size = DEPTH,
				  .shared_rx = scene->shared_rx));
	struct fid_cq *tx_cq = node->tx_cq;

	node->options.wait = scene->rx_wait;
	node_open_cqs(node);
	node->tx_cq = tx_cq;
	return node;
}

static struct pair open_scene(const struct scene *scene)
{
	return pair_add(node_open(NULL), open_receiver(scene));
}

static void post_backlog(struct node *node)
{
	recv_words(node, 0, MESSAGES);
	assert_int_equal(stats_of(&node->domain->fid).rx_backlog,
			 MESSAGES - DEPTH);
}

static long sleep_in_read(void *node)
{
	return sleep_on_cq(((struct node *) node)->tx_cq);
}

static long sleep_in_own_loop(void *arg)
{
	struct node *node = arg;
	struct pollfd fd = {.events = POLLIN};
	struct fi_cq_data_entry entry;
	long ret = fi_control(&node->tx_cq->fid, FI_GETWAIT, &fd.fd);

	if (ret)
		return ret;
	while ((ret = fi_cq_read(node->tx_cq, &entry, 1)) == -FI_EAGAIN &&
	       !threads_must_stop) {
		if (!try_wait(node, &node->tx_cq->fid) &&
		    !poll(&fd, 1, 2 * PATIENCE_MS))
			return -FI_ETIMEDOUT;
	}
	return ret;
}

static struct thread *start_tx_sleeper(const struct scene *scene,
				       struct node *node)
{
	return start_sleeper(
		scene->own_loop ? sleep_in_own_loop : sleep_in_read, node);
}

/* Only the sleeper calls @b until all of @a's messages have found a receive. */
static void expect_refills(struct node *a, struct node *b,
			   struct thread *sleeper)
{
	send_words(a, 0, MESSAGES);
	expect_entries(a->tx_cq, 0, MESSAGES);
	assert_false(thread_has_ended(sleeper));

	recv_words(a, 0, 1);
	send_words(b, 0, 1);
	RETURNS(thread_result(sleeper), 1);
	expect_entries(b->rx_cq, 0, MESSAGES);
	expect_words(b, 0, MESSAGES);
}

static void an_idle_backlog_leaves_the_descriptor_unreadable(void **state)
{
	struct node *b = open_scene(*state).server;

	post_backlog(b);
	OK(try_wait(b, &b->tx_cq->fid));
	assert_false(is_readable(&b->tx_cq->fid, QUIET_MS));
}

static void an_idle_backlog_does_not_wake_a_blocking_read(void **state)
{
	struct node *b = open_scene(*state).server;
	struct fi_cq_data_entry entry;
	uint64_t before;

	post_backlog(b);
	before = stats_of(&b->tx_cq->fid).cq_polls;
	RETURNS(fi_cq_sread(b->tx_cq, &entry, 1, NULL, QUIET_MS), -FI_EAGAIN);
	/* It reads and arms before the sleep, and again after the timeout. */
	assert_in_range(stats_of(&b->tx_cq->fid).cq_polls - before, 1, 6);
}

static void a_backlog_that_has_ended_is_no_longer_watched(void **state)
{
	struct pair pair = open_scene(*state);
	struct node *a = pair.client, *b = pair.server;

	post_backlog(b);
	OK(try_wait(b, &b->tx_cq->fid));
	stream(a, b, 0, MESSAGES - 1);
	OK(try_wait(b, &b->tx_cq->fid));
	stream(a, b, MESSAGES - 1, 1);
	assert_false(is_readable(&b->tx_cq->fid, 0));
}

static void a_sleeper_refills_the_backlog_of_another_cq(void **state)
{
	struct pair pair = open_scene(*state);

	post_backlog(pair.server);
	expect_refills(pair.client, pair.server,
		       start_tx_sleeper(*state, pair.server));
}

static void a_sleeper_refills_a_backlog_that_starts_later(void **state)
{
	struct pair pair = open_scene(*state);
	struct thread *sleeper = start_tx_sleeper(*state, pair.server);

	post_backlog(pair.server);
	thread_wait_asleep(sleeper);
	expect_refills(pair.client, pair.server, sleeper);
}

static void a_sleeper_refills_a_shared_backlog_for_a_new_endpoint(void **state)
{
	struct node *a = node_open(NULL), *b = open_receiver(*state);
	struct thread *sleeper;

	post_backlog(b);
	sleeper = start_tx_sleeper(*state, b);
	connect_nodes(a, b);
	thread_wait_asleep(sleeper);
	expect_refills(a, b, sleeper);
}

#define IN_EACH_SCENE(test)                                                    \
	TEST_WITH(test, "wait object", waits),                                 \
		TEST_WITH(test, "no wait object", polled),                     \
		TEST_WITH(test, "shared context", shared)

int main(int argc, char **argv)
{
	const struct scene *waits = SCENE(.rx_wait = FI_WAIT_FD);
	const struct scene *polled = SCENE(.rx_wait = FI_WAIT_NONE);
	const struct scene *shared = SCENE(.shared_rx = true);
	const struct scene *loop = SCENE(.own_loop = true);
	const struct CMUnitTest tests[] = {
		IN_EACH_SCENE(an_idle_backlog_leaves_the_descriptor_unreadable),
		IN_EACH_SCENE(an_idle_backlog_does_not_wake_a_blocking_read),
		IN_EACH_SCENE(a_backlog_that_has_ended_is_no_longer_watched),
		IN_EACH_SCENE(a_sleeper_refills_the_backlog_of_another_cq),
		TEST_WITH(a_sleeper_refills_the_backlog_of_another_cq,
			  "fi_trywait", loop),
		IN_EACH_SCENE(a_sleeper_refills_a_backlog_that_starts_later),
		TEST_WITH(a_sleeper_refills_a_backlog_that_starts_later,
			  "fi_trywait", loop),
		TEST_WITH(a_sleeper_refills_a_shared_backlog_for_a_new_endpoint,
			  "no wait object", shared),
	};

	return RUN_TESTS(tests, argc, argv);
}
