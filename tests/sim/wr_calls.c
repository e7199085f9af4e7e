/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends on a device that has the ibv_wr_ calls. */
#include "support/hosts.h"

#define CHAIN 5

static void send_chain(struct node *node, size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		OK(send_word(node, i, i + 1 < first + count ? FI_MORE : 0));
}

static void a_chain_has_one_doorbell_and_one_signal(void **state)
{
	struct pair pair = hosts_pair(NULL, NULL);
	struct sim_counts before = sim_counts(0);

	recv_words(pair.server, 0, CHAIN);
	send_chain(pair.client, 0, CHAIN);
	expect_entries(pair.client->tx_cq, 0, CHAIN);
	expect_entries(pair.server->rx_cq, 0, CHAIN);
	expect_words(pair.server, 0, CHAIN);
	RETURNS(sim_counts(0).wr_doorbells - before.wr_doorbells, 1);
	RETURNS(sim_counts(0).signaled_sends - before.signaled_sends, 1);
}

/* The device takes back the whole batch, so none of its sends flushes. */
static void a_refused_batch_is_canceled_after_earlier_sends(void **state)
{
	struct pair pair = hosts_pair(NULL, NULL);
	size_t count = (uintptr_t) *state;
	struct node *a = pair.client;

	capture_start();
	recv_words(pair.server, 0, CHAIN + count);
	send_chain(a, 0, CHAIN);
	sim_fail_call(SIM_CALL_POST_SEND, count, EIO);
	send_chain(a, CHAIN, count);

	expect_entries(a->tx_cq, 0, CHAIN);
	expect_canceled(a->tx_cq, CHAIN, count);
	expect_no_entry(a->tx_cq);
	event_expect(a, FI_SHUTDOWN);
	expect_entries(pair.server->rx_cq, 0, CHAIN);
	RETURNS(pair.server->rx[CHAIN], 0);
}

/* A read of no entries drains the CQ, which ends a chain's sends one by one. */
static void a_chain_that_completes_after_a_refusal_succeeds(void **state)
{
	struct pair pair = hosts_pair(NULL, NULL);
	struct node *a = pair.client;

	capture_start();
	recv_words(pair.server, 0, CHAIN);
	sim_hold_completions(0, true);
	send_chain(a, 0, CHAIN);
	sim_fail_call(SIM_CALL_POST_SEND, 1, EIO);
	send_chain(a, CHAIN, 1);
	sim_hold_completions(0, false);
	fi_cq_read(a->tx_cq, NULL, 0);

	expect_entries(a->tx_cq, 0, CHAIN);
	expect_canceled(a->tx_cq, CHAIN, 1);
	expect_no_entry(a->tx_cq);
}

static void a_failure_in_a_chain_spares_the_sends_before_it(void **state)
{
	struct pair pair = hosts_pair(NULL, NULL);
	struct node *a = pair.client;

	capture_start();
	recv_words(pair.server, 0, CHAIN);
	sim_fail_completion(0, SIM_SEND_QUEUE, 3, IBV_WC_RETRY_EXC_ERR);
	send_chain(a, 0, CHAIN);

	expect_entries(a->tx_cq, 0, 2);
	RETURNS(expect_error(a->tx_cq, 2).err, FI_ETIMEDOUT);
	expect_canceled(a->tx_cq, 3, CHAIN - 3);
	expect_no_entry(a->tx_cq);
}

static void hns_sends_with_ibv_post_send(void **state)
{
	const uint32_t huawei = 0x19e5;
	uint64_t before = sim_counts(0).wr_doorbells;
	struct pair pair;

	sim_set_vendor(0, huawei);
	pair = hosts_pair(NULL, NULL);
	transfer(pair.client, pair.server, 0, 3);
	RETURNS(sim_counts(0).wr_doorbells, before);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(a_chain_has_one_doorbell_and_one_signal),
		SIM_TEST_WITH(a_refused_batch_is_canceled_after_earlier_sends,
			      "one send", 1),
		SIM_TEST_WITH(a_refused_batch_is_canceled_after_earlier_sends,
			      "a chain", CHAIN),
		SIM_TEST(a_chain_that_completes_after_a_refusal_succeeds),
		SIM_TEST(a_failure_in_a_chain_spares_the_sends_before_it),
		SIM_TEST(hns_sends_with_ibv_post_send),
	};

	sim_setup(&(struct sim_config){.wr_calls = true});
	return RUN_TESTS(tests, argc, argv);
}
