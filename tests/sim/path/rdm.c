/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The paths of RDM endpoints, whose connections rxm makes. */
#include "support/paths.h"

#define RANKS 8

static struct node *rank_on(int host)
{
	return host_open(host, OPTIONS(.type = FI_EP_RDM, .caps = FI_MSG,
				       .one_cq = true, .tx_size = 16,
				       .rx_size = 16, .words = 16));
}

/* The first result of a send that is not -FI_EAGAIN. */
static ssize_t try_sending(struct node *from, struct node *to)
{
	ssize_t ret;

	WAIT_WHILE((ret = send_word(from, 0, FI_COMPLETION)) == -FI_EAGAIN) {
		expect_no_entry(from->tx_cq);
		expect_no_entry(to->rx_cq);
	}
	return ret;
}

static void deliver(struct node *from, struct node *to)
{
	recv_words(to, 0, 1);
	OK(try_sending(from, to));
	expect_entry(to->rx_cq, 0);
	expect_entry(from->tx_cq, 0);
	expect_words(to, 0, 1);
}

static void ranks_on_one_host_share_one_query_each_way(void **state)
{
	struct node *sender;
	uint64_t queries = 0;

	use_source(state);
	sender = rank_on(0);
	for (int i = 0; i < RANKS; i++) {
		struct node *rank = rank_on(1);
		int64_t start = now_ms();

		node_introduce(sender, rank);
		deliver(sender, rank);
		deliver(rank, sender);
		if (!i)
			queries = expect_queries(2, start);
	}
	EXPECT_SA_SL(0, 1);
	EXPECT_SA_SL(1, 0);
	RETURNS(sim_sa_counts().queries, queries);
}

static struct pair fail_to_send(void **state, int from, int to)
{
	struct node *sender, *receiver;

	use_source(state);
	sender = rank_on(from);
	receiver = rank_on(to);
	node_introduce(sender, receiver);
	SET_SA(.sl = none_to_host_2);
	capture_start();
	RETURNS(try_sending(sender, receiver), -FI_EHOSTUNREACH);
	CONTAINS(capture_stop(), destination(2, *state));
	return (struct pair){sender, receiver};
}

static void sends_succeed_once_the_path_is_back(void **state)
{
	struct pair pair = fail_to_send(state, 0, 2);

	SET_SA(0);
	capture_start();
	WAIT_UNTIL(!try_sending(pair.client, pair.server));
	capture_stop();
	recv_words(pair.server, 0, 1);
	expect_entry(pair.server->rx_cq, 0);
}

static void a_send_fails_while_there_is_no_path(void **state)
{
	fail_to_send(state, 0, 2);
}

static void a_send_fails_while_there_is_no_way_back(void **state)
{
	fail_to_send(state, 2, 0);
}

static void a_send_fails_while_the_sm_is_frozen(void **state)
{
	struct node *sender, *receiver;

	use_source(state);
	set_env("FI_OFI_SL_PATH_TIMEOUT", "100ms");
	sender = rank_on(0);
	receiver = rank_on(1);
	node_introduce(sender, receiver);
	SET_SA(.frozen = true);
	capture_start();
	RETURNS(try_sending(sender, receiver), -FI_ETIMEDOUT);
	CONTAINS(capture_stop(), destination(1, *state));
}

/* rxm posts a queue of receives for each attempt to connect. */
static void failing_sends_pile_up_neither_buffers_nor_messages(void **state)
{
	struct node *sender = fail_to_send(state, 0, 2).client;
	uint64_t before = stats_of(&sender->domain->fid).rx_requests;
	int64_t start = now_ms(), rounds;
	int lines = 0;

	capture_start();
	for (int i = 0; i < 200; i++)
		REQUIRE(send_word(sender, 0, FI_COMPLETION) < 0);
	for (const char *c = capture_stop(); *c; c++)
		lines += *c == '\n';
	/* A failure holds for two seconds, so a stall brings more attempts. */
	rounds = 1 + (now_ms() - start) / 2000;
	assert_in_range(lines, 0, rounds * 20);
	assert_in_range(stats_of(&sender->domain->fid).rx_requests - before, 0,
			rounds * 20 * 16);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		EACH_SOURCE(ranks_on_one_host_share_one_query_each_way),
		EACH_SOURCE(a_send_fails_while_there_is_no_path),
		EACH_SOURCE(a_send_fails_while_there_is_no_way_back),
		EACH_SOURCE(a_send_fails_while_the_sm_is_frozen),
		SIM_TEST_WITH(sends_succeed_once_the_path_is_back, "qp", "qp"),
		SIM_TEST_WITH(
			failing_sends_pile_up_neither_buffers_nor_messages,
			"umad", "umad"),
	};

	/* rxm reads its settings once. */
	setenv("FI_OFI_RXM_MSG_RX_SIZE", "16", 1);
	sim_setup(&(struct sim_config){.cm_timeout_ms = PATIENCE_MS});
	return RUN_TESTS(tests, argc, argv);
}
