/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* After a failure the program can go on, and gets a fresh path. */
#include "support/paths.h"
#include "support/failures.h"

#define RDM OPTIONS(.type = FI_EP_RDM)
#define IN_FLIGHT 20

static void reconnect_and_send(struct node *a, struct node *b)
{
	close_now(&a->ep->fid);
	close_now(&b->ep->fid);
	a->events = b->events = NULL;
	sim_clear_flows();
	connect_nodes(a, b);
	transfer(a, b, 0, 10);
}

static void a_new_connection_gets_the_new_sl_only_after_a_failure(void **state)
{
	struct node *a, *b;

	use_source(state);
	capture_start();
	a = host_open(0, NULL);
	b = host_open(1, NULL);
	connect_nodes(a, b);
	SET_SA(.sl = swept_sl);
	reconnect_and_send(a, b);
	EXPECT_SA_SL(0, 1);

	let_answers_age();
	lose_next_send(0);
	send_words(a, 0, 1);
	expect_error(a->tx_cq, 0);
	event_expect(a, FI_SHUTDOWN);
	reconnect_and_send(a, b);
	EXPECT_SL(0, 1, swept_sl(0, 1, NULL));
}

static void a_failure_leaves_another_peers_connection_and_path(void **state)
{
	struct node *a = host_open(0, NULL), *other = host_open(2, NULL);
	struct pair live = pair_add(a, other);
	uint64_t queries;

	capture_start();
	connect_nodes(a, host_open(1, NULL));
	lose_next_send(0);
	send_words(a, 0, 1);
	expect_error(a->tx_cq, 0);
	event_expect(a, FI_SHUTDOWN);
	transfer(live.client, live.server, 0, 10);

	SET_SA(.ignores = is_host_2);
	queries = sim_sa_counts().dropped;
	connect_nodes(a, other);
	assert_int_equal(sim_sa_counts().dropped, queries);
}

/* Each of the sends that rxm took must end once. Returns how many failed. */
static size_t count_failures(struct node *node, size_t sent)
{
	bool ended[IN_FLIGHT] = {0};
	size_t failures = 0;

	for (size_t n = 0; n < sent; n++) {
		struct fi_cq_err_entry entry = {0};
		ssize_t ret = RETRY(fi_cq_read(node->tx_cq, &entry, 1));
		size_t i;

		if (ret != 1) {
			RETURNS(fi_cq_readerr(node->tx_cq, &entry, 0), 1);
			failures++;
		}
		i = (uintptr_t) entry.op_context - 1;
		REQUIRE(i < sent && !ended[i]);
		ended[i] = true;
	}
	return failures;
}

static void without_replay_rdm_carries_on_on_the_new_sl(void **state)
{
	struct node *a, *b, *other;

	use_source(state);
	capture_start();
	a = host_open(0, RDM);
	b = host_open(1, RDM);
	other = host_open(2, RDM);
	node_introduce(a, other);
	transfer(a, other, 0, 1);
	node_introduce(a, b);
	transfer(a, b, 0, 1);

	let_answers_age();
	SET_SA(.sl = swept_sl);
	sim_hold_sends(0, true);
	send_words(a, 0, IN_FLIGHT);
	sim_fail_completion(0, SIM_SEND_QUEUE, 6, IBV_WC_RETRY_EXC_ERR);
	recv_words(b, 0, 5);
	sim_hold_sends(0, false);
	assert_int_equal(count_failures(a, IN_FLIGHT), IN_FLIGHT - 5);
	expect_entries(b->rx_cq, 0, 5);
	WAIT_UNTIL(cause_at(&a->domain->fid) == FI_SL_CAUSE_PATH_CHANGED);

	sim_clear_flows();
	transfer(a, b, 5, 100);
	EXPECT_SL(0, 1, swept_sl(0, 1, NULL));
	transfer(b, a, 0, 100);
	expect_no_entry(a->tx_cq);

	node_introduce(a, other);
	transfer(a, other, 1, 10);
	EXPECT_SA_SL(0, 2);
}

/* The peer hears nothing of the old connection's end while it is cut off. */
static void without_replay_rdm_resumes_when_a_link_is_back(void **state)
{
	struct pair pair = hosts_pair(RDM, RDM);
	struct node *a = *state ? pair.server : pair.client;
	struct node *b = *state ? pair.client : pair.server;
	struct fi_cq_err_entry error;
	char text[2048];

	capture_start();
	transfer(pair.client, pair.server, 0, 1);
	sim_set_link(!*state, 1, false);
	send_words(a, 1, 1);
	error = expect_error(a->tx_cq, 1);
	assert_int_equal(error.err, FI_ETIMEDOUT);
	CONTAINS(fi_cq_strerror(a->tx_cq, error.prov_errno, error.err_data,
				text, sizeof(text)),
		 "has worked");
	for (int i = 0; i < 100; i++)
		nodes_progress();

	sim_set_link(!*state, 1, true);
	transfer(a, b, 1, 100);
	transfer(b, a, 1, 100);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		EACH_SOURCE(
			a_new_connection_gets_the_new_sl_only_after_a_failure),
		SIM_TEST(a_failure_leaves_another_peers_connection_and_path),
		EACH_SOURCE(without_replay_rdm_carries_on_on_the_new_sl),
		SIM_TEST_WITH(without_replay_rdm_resumes_when_a_link_is_back,
			      "the connecting end sends", NULL),
		SIM_TEST_WITH(without_replay_rdm_resumes_when_a_link_is_back,
			      "the accepting end sends", "accepting"),
	};

	/* rdm_reconnect.c has the tests with replay. */
	setenv("FI_OFI_SL_RECONNECT_TIMEOUT", "0", 1);
	return RUN_TESTS(tests, argc, argv);
}
