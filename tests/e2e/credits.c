/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * RDM with small queues: receive credits, and stock rxm as the peer. rxm reads
 * most of its settings once, so main() sets them for every test.
 */
#include "support/e2e.h"

#define DEPTH 32
#define FLOOD 1000

static struct node *open_rdm(const char *provider)
{
	return node_open(OPTIONS(.type = FI_EP_RDM, .provider = provider,
				 .words = RDM_WORDS));
}

/* On ofi_sl, a send that finds no receive fails at once. */
static struct pair open_strict(const char *client, const char *server)
{
	struct pair pair;

	set_env("FI_OFI_SL_RNR_RETRY", "0");
	spy_start();
	pair.client = open_rdm(client);
	pair.server = open_rdm(server);
	node_introduce(pair.client, pair.server);
	transfer(pair.client, pair.server, 0, 1);
	return pair;
}

static void the_settings_of_rxm_apply(void **state)
{
	struct pair pair = open_strict(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;

	/* The queue has the peer's window, and as many buffers to repost. */
	assert_int_equal(stats_of(&b->domain->fid).rx_requests, 2 * DEPTH);
	/*
	 * The buffer size makes this a rendezvous, in which the receiver reads.
	 */
	transfer_tagged(a, b, 1500);
	assert_int_equal(spy_calls.reads, 1);
}

static void every_protocol_works_with_a_stock_peer(void **state)
{
	struct pair pair = *state ? open_strict(STOCK_RDM, NULL)
				  : open_strict(NULL, STOCK_RDM);

	transfer_by_every_protocol(pair.client, pair.server);
	transfer_by_every_protocol(pair.server, pair.client);
}

static void a_slow_receiver_makes_the_sender_wait_for_credit(void **state)
{
	struct pair pair = open_strict(NULL, *state);
	struct node *a = pair.client, *b = pair.server;
	struct fi_sl_stats before = stats_of(&a->domain->fid), after;
	size_t sent = 0;
	ssize_t ret;

	recv_words(b, 0, 200);
	while (!(ret = send_word(a, sent, 0)))
		sent++;
	RETURNS(ret, -FI_EAGAIN);
	assert_in_range(sent, 1, DEPTH);
	after = stats_of(&a->domain->fid);
	assert_int_equal(after.tx_credit_waits, before.tx_credit_waits + 1);

	send_words(a, sent, 200 - sent);
	expect_entries(a->tx_cq, 0, 200);
	expect_entries(b->rx_cq, 0, 200);
	expect_words(b, 0, 200);
	assert_true(stats_of(&a->domain->fid).tx_credit_wait_ns >
		    after.tx_credit_wait_ns);
	assert_int_equal(spy.qp_count, 2);
}

/* Sends until it is refused, and says whether it has sent everything. */
static bool flood(struct node *node, size_t *sent)
{
	ssize_t ret = 0;

	while (*sent < FLOOD && !(ret = send_word(node, *sent, 0)))
		++*sent;
	REQUIRE(!ret || ret == -FI_EAGAIN);
	return *sent == FLOOD;
}

/* No receive is posted until both ends have sent everything. */
static void floods_in_both_directions_never_deadlock(void **state)
{
	struct pair pair = open_strict(NULL, *state);
	struct node *ends[] = {pair.client, pair.server};
	size_t sent[2] = {0};

	WAIT_WHILE(flood(ends[0], &sent[0]) + flood(ends[1], &sent[1]) < 2)
		nodes_progress();
	for (size_t n = 0; n < 2; n++) {
		expect_entries(ends[n]->tx_cq, 0, FLOOD);
		recv_words(ends[n], 0, FLOOD);
		expect_entries(ends[n]->rx_cq, 0, FLOOD);
		expect_words(ends[n], 0, FLOOD);
	}
	assert_int_equal(spy.qp_count, 2);
}

static void reposts_go_to_the_device_in_chains(void **state)
{
	struct pair pair = open_strict(NULL, NULL);
	struct fi_sl_stats stats;

	for (size_t i = 0; i < 320; i++)
		transfer(pair.client, pair.server, i, 1);
	stats = stats_of(&pair.server->domain->fid);
	assert_true(stats.rx_requests >= 320);
	assert_in_range(stats.rx_doorbells, 1, DEPTH + stats.rx_requests / 4);
	assert_int_equal(stats.rx_dry, 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(the_settings_of_rxm_apply),
		TEST_WITH(every_protocol_works_with_a_stock_peer,
			  "which accepts", NULL),
		TEST_WITH(every_protocol_works_with_a_stock_peer,
			  "which connects", "client"),
		TEST(a_slow_receiver_makes_the_sender_wait_for_credit),
		TEST_WITH(a_slow_receiver_makes_the_sender_wait_for_credit,
			  "stock peer", STOCK_RDM),
		TEST(floods_in_both_directions_never_deadlock),
		TEST_WITH(floods_in_both_directions_never_deadlock,
			  "stock peer", STOCK_RDM),
		TEST(reposts_go_to_the_device_in_chains),
	};

	/* Stock rxm would ask for a larger CQ than Soft-RoCE has. */
	setenv("FI_UNIVERSE_SIZE", "16", 1);
	setenv("FI_OFI_RXM_MSG_RX_SIZE", "32", 1);
	setenv("FI_OFI_RXM_BUFFER_SIZE", "1024", 1);
	return RUN_TESTS(tests, argc, argv);
}
