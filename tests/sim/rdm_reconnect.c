/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a broken RDM connection survives, what it does not, and what is said. */
#include <unistd.h>

#include <rdma/fi_rma.h>

#include "support/breaks.h"
#include "support/paths.h"

#define MANY 1000

static void await_break(struct node *node)
{
	WAIT_WHILE(!ep_stats(node).rdm_breaks)
		nodes_progress();
}

static void expect_delivery(struct pair pair, uint64_t tag, size_t len)
{
	recv_message(pair.server, tag, len);
	expect_message(pair.server, tag, len);
	expect_entry(pair.client->tx_cq, tag);
}

/* The client has message 1 open, and cannot reach the server. */
static struct pair pull_cable(int host)
{
	struct pair pair;

	set_env("FI_OFI_SL_ACK_TIMEOUT", "8");
	pair = rdm_hosts_pair();
	capture_start();
	sim_set_link(host, 1, false);
	send_message(pair.client, 1, SEGMENTED);
	await_break(pair.client);
	return pair;
}

static void a_pulled_cable_is_reported_once_and_survived(void **state)
{
	int host = *state ? 0 : 1;
	struct pair pair = pull_cable(host);
	struct fi_sl_report report = {0};
	const char *log;

	/* The domain's last report may be that of its port. */
	OK(fi_sl_get_report(&pair.client->ep->fid, NULL, &report, NULL));
	RETURNS(-report.err, -FI_ETIMEDOUT);
	pass_time(300);
	expect_no_entry(pair.client->tx_cq);
	sim_set_link(host, 1, true);
	expect_delivery(pair, 1, SEGMENTED);
	mixed_run(pair, true);

	log = capture_stop();
	RETURNS(occurrences(log, "failed: "), 1);
	CONTAINS(log, "retry counter exceeded");
	RETURNS(occurrences(log, "has broken; its operations wait"), 1);
	RETURNS(occurrences(log, "is restored after"), 1);
	RETURNS(ep_stats(pair.client).rdm_breaks, 1);
	RETURNS(ep_stats(pair.client).rdm_replays, 1);
	RETURNS(ep_stats(pair.client).rdm_replayed_requests, 4);
	RETURNS(ep_stats(pair.server).rdm_replays, 1);
}

static void sleepers_restore_a_connection(void **state)
{
	struct pair pair = pull_cable(1);
	struct thread *sender, *receiver;

	recv_message(pair.server, 1, SEGMENTED);
	sender = thread_start(sleep_on_cq, pair.client->tx_cq);
	receiver = thread_start(sleep_on_cq, pair.server->rx_cq);
	usleep(100000);
	sim_set_link(1, 1, true);
	RETURNS(thread_result(sender), 1);
	RETURNS(thread_result(receiver), 1);
	expect_bytes(pair.server, 1, SEGMENTED);
}

static void other_peers_go_on_meanwhile(void **state)
{
	struct pair pair = pull_cable(1);
	fi_addr_t unreachable = pair.client->peer;

	mixed_run(rdm_connect(pair.client, rdm_on_host(2)), true);
	pair.client->peer = unreachable;
	sim_set_link(1, 1, true);
	expect_delivery(pair, 1, SEGMENTED);
}

static void the_new_connection_has_a_fresh_path(void **state)
{
	struct pair pair = pull_cable(1);

	SET_SA(.sl = swept_sl);
	/* A path that is only a moment old counts as fresh. */
	pass_time(1500);
	sim_set_link(1, 1, true);
	expect_delivery(pair, 1, SEGMENTED);
	WAIT_WHILE(sim_flow(0, 1).last.sl != swept_sl(0, 1, NULL))
		mixed_run(pair, true);
	sim_clear_flows();
	mixed_run(pair, true);
	EXPECT_SL(0, 1, swept_sl(0, 1, NULL));
	EXPECT_SL(1, 0, swept_sl(1, 0, NULL));
}

/* It computes for longer than the CM waits for an answer. */
static void a_peer_that_computes_may_answer_late(void **state)
{
	struct pair pair = rdm_hosts_pair();

	capture_start();
	pair.server->paused = true;
	lose_next_send(0);
	send_message(pair.client, 1, TINY);
	pass_time(1500);
	expect_no_entry(pair.client->tx_cq);
	pair.server->paused = false;
	expect_delivery(pair, 1, TINY);
}

static void a_program_that_computes_gets_its_time_to_reconnect(void **state)
{
	struct pair pair;

	set_env("FI_OFI_SL_RECONNECT_TIMEOUT", "2s");
	pair = rdm_hosts_pair();
	capture_start();
	pair.server->paused = true;
	lose_next_send(0);
	send_message(pair.client, 1, SEGMENTED);
	await_break(pair.client);
	usleep(2100000);
	pass_time(50);
	usleep(2100000);
	pair.server->paused = false;
	expect_delivery(pair, 1, SEGMENTED);
}

static void after_the_timeout_each_operation_ends_once(void **state)
{
	struct node *a, *b;
	struct pair pair;
	int64_t start;

	set_env("FI_OFI_SL_RECONNECT_TIMEOUT", "300ms");
	set_env("FI_OFI_SL_ACK_TIMEOUT", "8");
	pair = rdm_hosts_pair();
	a = pair.client;
	b = pair.server;
	send_message(a, 1, SEGMENTED_MAX + 1);
	await_arrival(a, b);
	capture_start();
	start = now_ms();
	sim_set_link(1, 1, false);
	send_message(a, 2, TINY);
	RETURNS(-expect_report(a, a->tx_cq, 2).report.err, -FI_ETIMEDOUT);
	RETURNS(-expect_report(a, a->tx_cq, 1).report.err, -FI_ETIMEDOUT);
	assert_true(now_ms() - start >= 300);
	expect_no_entry(a->tx_cq);
	REQUIRE(capture_has("not reached within FI_OFI_SL_RECONNECT_TIMEOUT"));

	/* The peer has heard of message 1, but can no longer fetch it. */
	sim_set_link(1, 1, true);
	recv_message(b, 1, SEGMENTED_MAX + 1);
	expect_report(b, b->rx_cq, 1);
	mixed_run(pair, true);
	RETURNS(ep_stats(a).rdm_replays, 0);
}

/* Each new QP gets as far as the request that broke the last. */
static void a_path_that_loses_only_data_is_given_up(void **state)
{
	struct fi_cq_data_entry entry;
	struct pair pair;

	set_env("FI_OFI_SL_RECONNECT_TIMEOUT", "300ms");
	pair = rdm_hosts_pair();
	capture_start();
	lose_next_send(0);
	send_message(pair.client, 1, TINY);
	WAIT_WHILE(fi_cq_read(pair.client->tx_cq, &entry, 0) == -FI_EAGAIN) {
		lose_next_send(0);
		fi_cq_read(pair.server->rx_cq, &entry, 0);
	}
	expect_report(pair.client, pair.client->tx_cq, 1);
	assert_true(ep_stats(pair.client).rdm_breaks > 1);
}

static void a_restarted_peer_gets_none_of_the_old_traffic(void **state)
{
	struct pair pair = pull_cable(1);
	struct sockaddr_storage name = rdm_name(pair.server);

	close_now(&pair.server->ep->fid);
	rdm_start_at(pair.server, name);
	recv_message(pair.server, 1, SEGMENTED);
	sim_set_link(1, 1, true);
	expect_report(pair.client, pair.client->tx_cq, 1);
	REQUIRE(capture_has("the peer has restarted or given up"));
	await_arrival(pair.client, pair.server);
	OK(fi_cancel(&pair.server->ep->fid, context(1)));
	expect_canceled(pair.server->rx_cq, 1, 1);
}

static void a_peer_that_has_gone_is_given_up_at_once(void **state)
{
	struct pair pair = pull_cable(1);

	close_now(&pair.server->ep->fid);
	pair.server->ep = NULL;
	sim_set_link(1, 1, true);
	expect_report(pair.client, pair.client->tx_cq, 1);
	REQUIRE(capture_has("the peer has closed its endpoint"));
}

/* The device says that a send has arrived, and the peer never sees it. */
static void counts_that_disagree_fail_loudly(void **state)
{
	struct pair pair = rdm_hosts_pair();
	struct told told;

	capture_start();
	sim_hold_completions(1, true);
	send_message(pair.client, 1, TINY);
	expect_entry(pair.client->tx_cq, 1);
	lose_next_send(0);
	send_message(pair.client, 2, TINY);
	told = expect_report(pair.client, pair.client->tx_cq, 2);
	CONTAINS(capture_stop(), "would be lost or doubled");
	assert_true(told.report.err);
}

static void write_word(struct pair pair, size_t i, uint64_t key)
{
	struct node *a = pair.client;

	OK(RETRY(fi_write(a->ep, &a->tx[i], WORD, a->desc, a->peer,
			  remote(&pair.server->rx[100 + i]), key, context(i))));
}

static void a_write_in_doubt_fails_with_what_follows_it(void **state)
{
	struct pair pair = rdm_hosts_pair();
	struct node *a = pair.client, *b = pair.server;

	capture_start();
	sim_hold_sends(0, true);
	write_word(pair, 0, b->key);
	send_message(a, 1, TINY);
	write_word(pair, 2, b->key);
	send_message(a, 3, TINY);
	sim_lose_acknowledgements(0, 1, 3);
	sim_hold_sends(0, false);
	/* The target takes the word, and uses its memory for something else. */
	assert_int_equal(b->rx[102], word(2));
	b->rx[102] = 0;

	expect_entries(a->tx_cq, 0, 2);
	expect_report(a, a->tx_cq, 2);
	expect_report(a, a->tx_cq, 3);
	CONTAINS(capture_stop(), "FI_OFI_SL_REPEAT_WRITES");
	RETURNS(fi_tinject(a->ep, a->tx, TINY, a->peer, 4), -FI_ECANCELED);
	recv_message(b, 1, TINY);
	expect_message(b, 1, TINY);
	recv_message(b, 3, TINY);
	await_arrival(a, b);
	assert_int_equal(b->rx[102], 0);
}

static void no_flag_follows_an_injected_write_in_doubt(void **state)
{
	struct pair pair = rdm_hosts_pair();
	struct node *a = pair.client, *b = pair.server;

	capture_start();
	lose_next_send(0);
	OK(fi_inject_write(a->ep, a->tx, WORD, a->peer, remote(&b->rx[100]),
			   b->key));
	await_break(a);
	RETURNS(RETRY(fi_inject_write(a->ep, a->tx, WORD, a->peer,
				      remote(&b->rx[101]), b->key)),
		-FI_ECANCELED);
	assert_int_equal(b->rx[101], 0);
	mixed_run(pair, true);
}

static void a_late_flush_puts_no_finished_inject_in_doubt(void **state)
{
	struct pair pair = rdm_hosts_pair();
	struct node *a = pair.client, *b = pair.server;
	uint64_t requests = sim_counts(1).connect_requests;

	capture_start();
	OK(fi_inject_write(a->ep, a->tx, WORD, a->peer, remote(&b->rx[100]),
			   b->key));
	a->paused = true;
	lose_next_send(1);
	send_message(b, 1, TINY);
	WAIT_WHILE(sim_counts(1).connect_requests == requests)
		nodes_progress();
	sim_delay_completions(0, 200);
	a->paused = false;
	expect_delivery((struct pair){b, a}, 1, TINY);
	mixed_run(pair, true);
}

/* A device finds a read's bad descriptor only when the data comes back. */
static void a_write_behind_a_local_error_is_in_doubt(void **state)
{
	struct pair pair = rdm_hosts_pair();
	struct node *a = pair.client, *b = pair.server;

	capture_start();
	sim_hold_sends(0, true);
	OK(fi_read(a->ep, a->rx, WORD, a->desc, a->peer, remote(b->tx), b->key,
		   context(0)));
	write_word(pair, 1, b->key);
	sim_fail_completion(0, SIM_SEND_QUEUE, 1, IBV_WC_LOC_PROT_ERR);
	sim_hold_sends(0, false);
	expect_report(a, a->tx_cq, 0);
	expect_report(a, a->tx_cq, 1);
}

static void a_first_connection_whose_reply_is_lost_is_made_afresh(void **state)
{
	struct node *a = rdm_on_host(0), *b = rdm_on_host(1);

	node_introduce(a, b);
	capture_start();
	sim_fail_call(SIM_CALL_CM_MESSAGE, 2, ETIMEDOUT);
	RETURNS(fi_tinject(a->ep, a->tx, TINY, a->peer, 9), -FI_EAGAIN);
	WAIT_WHILE(!sim_counts(1).qps)
		nodes_progress();
	transfer_message(b, a, SEGMENTED, false);
	REQUIRE(!sim_fail_call(SIM_CALL_CM_MESSAGE, 0, 0));
}

static void a_write_behind_a_lost_packet_is_not_in_doubt(void **state)
{
	struct pair pair = rdm_hosts_pair();

	capture_start();
	sim_hold_sends(0, true);
	send_message(pair.client, 0, TINY);
	write_word(pair, 1, pair.server->key);
	lose_next_send(0);
	sim_hold_sends(0, false);
	expect_entries(pair.client->tx_cq, 0, 2);
	assert_int_equal(pair.server->rx[101], word(1));
}

static void a_bad_key_fails_once_and_the_rest_goes_on(void **state)
{
	struct pair pair = rdm_hosts_pair();
	struct node *a = pair.client;

	capture_start();
	sim_hold_sends(0, true);
	write_word(pair, 0, pair.server->key + 1);
	send_message(a, 1, TINY);
	sim_hold_sends(0, false);
	RETURNS(expect_report(a, a->tx_cq, 0).report.cause,
		FI_SL_CAUSE_BAD_KEY);
	expect_delivery(pair, 1, TINY);
	mixed_run(pair, true);
	RETURNS(ep_stats(a).rdm_breaks, 1);
}

static void a_connection_to_itself_is_restored(void **state)
{
	struct node *node = rdm_on_host(0);
	struct pair pair = rdm_connect(node, node);

	capture_start();
	for (unsigned int nth = 1; nth <= 6; nth++) {
		sim_lose_acknowledgements(0, nth, 2);
		transfer_message(node, node, SEGMENTED, false);
		transfer_message(node, node, SEGMENTED_MAX + 1, true);
		REQUIRE(!sim_lose_acknowledgements(0, 0, 0));
		/* Each of the connection's two ends counts. */
		WAIT_WHILE(ep_stats(node).rdm_replays < 2UL * nth)
			nodes_progress();
	}
	await_arrival(pair.client, pair.server);
}

static void closing_waits_until_an_inject_is_sent_again(void **state)
{
	struct node *a = rdm_on_host(0);
	struct node *b = rdm_open(OPTIONS(.address = sim_address(1, 1),
					  .progress = FI_PROGRESS_AUTO));

	rdm_connect(a, b);
	capture_start();
	recv_message(b, 1, TINY);
	lose_next_send(0);
	OK(fi_tinject(a->ep, message_of(a, 1), TINY, a->peer, 1));
	close_now(&a->ep->fid);
	a->ep = NULL;
	expect_message(b, 1, TINY);
}

static void
without_replay_a_break_fails_and_the_next_send_connects(void **state)
{
	struct node *a = rdm_on_host(0), *b;

	if (!*state)
		set_env("FI_OFI_SL_RECONNECT_TIMEOUT", "0");
	b = rdm_open(OPTIONS(.provider = *state, .address = sim_address(1, 1)));
	rdm_connect(a, b);
	capture_start();
	lose_next_send(0);
	send_message(a, 1, TINY);
	RETURNS(-expect_report(a, a->tx_cq, 1).report.err, -FI_ETIMEDOUT);
	transfer_message(a, b, SEGMENTED, false);
	RETURNS(ep_stats(a).rdm_breaks, 1);
	RETURNS(ep_stats(a).rdm_replays, 0);
}

static size_t read_all(struct fid_cq *cq)
{
	struct fi_cq_data_entry entries[64];
	size_t count = 0;
	ssize_t got;

	while ((got = fi_cq_read(cq, entries, COUNT(entries))) > 0)
		count += got;
	RETURNS(got, -FI_EAGAIN);
	return count;
}

static void send_to_all(struct node *hub, const fi_addr_t *addresses)
{
	for (size_t i = 0; i < MANY; i++)
		OK(RETRY(fi_tsend(hub->ep, hub->tx, TINY, hub->desc,
				  addresses[i], i, NULL)));
}

static void await_all(struct node *hub)
{
	size_t done = 0;

	WAIT_WHILE((done += read_all(hub->tx_cq)) < MANY)
		nodes_progress();
}

/* One endpoint on host 0 talks to MANY on host 1, whose cable is pulled. */
static void many_breaks_storm_neither_the_sa_nor_the_peer(void **state)
{
	struct node *hub, *ranks;
	fi_addr_t addresses[MANY];
	uint64_t requests;
	int64_t start;

	set_env("FI_OFI_SL_ACK_TIMEOUT", "8");
	set_env("FI_OFI_RXM_BUFFER_SIZE", "128");
	set_env("FI_OFI_RXM_MSG_RX_SIZE", "4");
	set_env("FI_OFI_RXM_MSG_TX_SIZE", "4");
	hub = rdm_open(
		OPTIONS(.address = sim_address(0, 1), .tx_size = 2UL * MANY));
	ranks = rdm_open(OPTIONS(.address = sim_address(1, 1), .rx_size = 4,
				 .tx_size = 4));
	for (size_t i = 0; i < MANY; i++) {
		ranks->ep = NULL;
		node_introduce(hub, ranks);
		addresses[i] = hub->peer;
	}
	send_to_all(hub, addresses);
	await_all(hub);

	capture_start();
	sim_clear_sa_counts();
	requests = sim_counts(0).connect_requests;
	start = now_ms();
	sim_set_link(1, 1, false);
	send_to_all(hub, addresses);
	WAIT_WHILE(ep_stats(hub).rdm_breaks < MANY)
		nodes_progress();
	sim_set_link(1, 1, true);
	await_all(hub);

	RETURNS(ep_stats(hub).rdm_replays, MANY);
	assert_in_range(sim_counts(0).connect_requests - requests, MANY,
			16 + now_ms() - start);
	assert_in_range(sim_sa_counts().queries, 1,
			10 + (now_ms() - start) / 100);
	assert_in_range(occurrences(capture_stop(), "\n"), 1, 200);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST_WITH(a_pulled_cable_is_reported_once_and_survived,
			      "the peer's", NULL),
		SIM_TEST_WITH(a_pulled_cable_is_reported_once_and_survived,
			      "its own", "own"),
		SIM_TEST(sleepers_restore_a_connection),
		SIM_TEST(other_peers_go_on_meanwhile),
		SIM_TEST(the_new_connection_has_a_fresh_path),
		SIM_TEST(a_peer_that_computes_may_answer_late),
		SIM_TEST(a_program_that_computes_gets_its_time_to_reconnect),
		SIM_TEST(after_the_timeout_each_operation_ends_once),
		SIM_TEST(a_path_that_loses_only_data_is_given_up),
		SIM_TEST(a_restarted_peer_gets_none_of_the_old_traffic),
		SIM_TEST(a_peer_that_has_gone_is_given_up_at_once),
		SIM_TEST(counts_that_disagree_fail_loudly),
		SIM_TEST(a_write_in_doubt_fails_with_what_follows_it),
		SIM_TEST(no_flag_follows_an_injected_write_in_doubt),
		SIM_TEST(a_late_flush_puts_no_finished_inject_in_doubt),
		SIM_TEST(a_write_behind_a_local_error_is_in_doubt),
		SIM_TEST(a_first_connection_whose_reply_is_lost_is_made_afresh),
		SIM_TEST(a_write_behind_a_lost_packet_is_not_in_doubt),
		SIM_TEST(a_bad_key_fails_once_and_the_rest_goes_on),
		SIM_TEST(a_connection_to_itself_is_restored),
		SIM_TEST(closing_waits_until_an_inject_is_sent_again),
		SIM_TEST_WITH(
			without_replay_a_break_fails_and_the_next_send_connects,
			"it is off at the peer", NULL),
		SIM_TEST_WITH(
			without_replay_a_break_fails_and_the_next_send_connects,
			"the peer is stock", STOCK_RDM),
		SIM_TEST(many_breaks_storm_neither_the_sa_nor_the_peer),
	};

	sim_setup(&(struct sim_config){.cm_timeout_ms = 50,
				       .unread_timeout_ms = 400});
	return RUN_TESTS(tests, argc, argv);
}
