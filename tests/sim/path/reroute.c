/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What open connections do when the SA gives their path another SL. */
#include "support/breaks.h"
#include "support/paths.h"

#define OUTDATED "is on an outdated service level"

static void reroute_with_port_events(void)
{
	SET_SA(.sl = swept_sl);
	sim_raise_port_event(0, 1, IBV_EVENT_CLIENT_REREGISTER);
	sim_raise_port_event(1, 1, IBV_EVENT_CLIENT_REREGISTER);
}

static bool has_moved(struct pair pair)
{
	return ep_stats(pair.client).rdm_moves &&
	       ep_stats(pair.server).rdm_moves;
}

static bool is_on(int from, int to, int sl)
{
	return sim_flow(from, to).last.sl == sl;
}

/* The runs have writes, which would fail if a move put them in doubt. */
static void expect_move(struct pair pair, int there, int back)
{
	WAIT_WHILE(!has_moved(pair) || !is_on(0, 1, there) ||
		   !is_on(1, 0, back))
		mixed_run(pair, true);
	sim_clear_flows();
	mixed_run(pair, true);
	EXPECT_SL(0, 1, there);
	EXPECT_SL(1, 0, back);
	RETURNS(ep_stats(pair.client).rdm_breaks, 0);
	RETURNS(ep_stats(pair.server).rdm_breaks, 0);
}

static void a_busy_connection_moves_after_a_port_event(void **state)
{
	struct pair pair;

	use_source(state);
	set_env("FI_OFI_SL_PATH_CACHE_AGE", "1h");
	pair = rdm_hosts_pair();
	reroute_with_port_events();
	expect_move(pair, swept_sl(0, 1, NULL), swept_sl(1, 0, NULL));
}

static void a_connection_moves_when_its_path_has_aged(void **state)
{
	struct pair pair;

	use_source(state);
	set_env("FI_OFI_SL_PATH_CACHE_AGE", "200ms");
	pair = rdm_hosts_pair();
	SET_SA(.sl = swept_sl);
	expect_move(pair, swept_sl(0, 1, NULL), swept_sl(1, 0, NULL));
}

static int swept_from_host_1(int from, int to,
			     const struct ibv_path_record *asked)
{
	return from == 1 ? swept_sl(from, to, asked) : sim_default_sl(from, to);
}

static void the_accepting_end_may_be_the_only_one_to_notice(void **state)
{
	struct pair pair = rdm_hosts_pair();

	SET_SA(.sl = swept_from_host_1);
	sim_raise_port_event(1, 1, IBV_EVENT_CLIENT_REREGISTER);
	expect_move(pair, sim_default_sl(0, 1), swept_sl(1, 0, NULL));
}

static void sleepers_move_a_connection(void **state)
{
	struct pair pair = rdm_hosts_pair();
	struct thread *sleepers[2];

	recv_message(pair.client, 1, TINY);
	recv_message(pair.server, 2, TINY);
	sleepers[0] = thread_start(sleep_on_cq, pair.client->rx_cq);
	sleepers[1] = thread_start(sleep_on_cq, pair.server->rx_cq);
	reroute_with_port_events();
	WAIT_UNTIL(has_moved(pair));
	send_message(pair.server, 1, TINY);
	send_message(pair.client, 2, TINY);
	RETURNS(thread_result(sleepers[0]), 1);
	RETURNS(thread_result(sleepers[1]), 1);
}

static void a_move_waits_for_a_peer_that_computes(void **state)
{
	struct pair pair;

	set_env("FI_OFI_SL_RECONNECT_TIMEOUT", "2s");
	pair = rdm_hosts_pair();
	pair.server->paused = true;
	reroute_with_port_events();
	pass_time(2500);
	pair.server->paused = false;
	expect_move(pair, swept_sl(0, 1, NULL), swept_sl(1, 0, NULL));
}

/* The break hits the pause packet, or what is sent around it. */
static void a_break_during_a_move_loses_nothing(void **state)
{
	struct pair pair = rdm_hosts_pair();

	capture_start();
	for (unsigned int round = 0; round < 8; round++) {
		int sl =
			round % 2 ? sim_default_sl(0, 1) : swept_sl(0, 1, NULL);

		SET_SA(.sl = round % 2 ? NULL : swept_sl);
		sim_raise_port_event(0, 1, IBV_EVENT_CLIENT_REREGISTER);
		sim_raise_port_event(1, 1, IBV_EVENT_CLIENT_REREGISTER);
		if (round & 4)
			sim_lose_acknowledgements(!!(round & 2), 1, 1);
		else
			lose_next_send(!!(round & 2));
		pass_time(150);
		do
			mixed_run(pair, false);
		while (!is_on(0, 1, sl));
	}
}

static void a_path_that_stays_moves_nothing(void **state)
{
	struct pair pair;

	set_env("FI_OFI_SL_PATH_CACHE_AGE", "50ms");
	pair = rdm_hosts_pair();
	sim_clear_sa_counts();
	WAIT_WHILE(sim_sa_counts().queries < 10)
		mixed_run(pair, true);
	RETURNS(ep_stats(pair.client).rdm_moves, 0);
}

static void a_silent_sa_leaves_a_connection_alone(void **state)
{
	struct pair pair;

	set_env("FI_OFI_SL_PATH_CACHE_AGE", "50ms");
	set_env("FI_OFI_SL_PATH_TIMEOUT", "50ms");
	pair = rdm_hosts_pair();
	capture_start();
	SET_SA(.stopped = true);
	pass_time(400);
	mixed_run(pair, true);
	RETURNS(ep_stats(pair.client).rdm_moves, 0);

	SET_SA(.sl = swept_sl);
	expect_move(pair, swept_sl(0, 1, NULL), swept_sl(1, 0, NULL));
}

/* The resolver itself remembers a failure for only 2 s. */
static void a_lost_path_is_not_asked_for_again_and_again(void **state)
{
	int64_t start;

	use_source(state);
	capture_start();
	rdm_connect(rdm_on_host(0), rdm_on_host(2));
	SET_SA(.sl = none_to_host_2);
	sim_clear_sa_counts();
	start = now_ms();
	sim_raise_port_event(0, 1, IBV_EVENT_CLIENT_REREGISTER);
	WAIT_WHILE(!sim_sa_counts().queries)
		nodes_progress();
	pass_time(500);
	sim_clear_sa_counts();
	pass_time(2500);
	assert_in_range(sim_sa_counts().queries, 0, (now_ms() - start) / 4000);
}

/* The client is ofi_sl, and the server stock. */
static void a_connection_that_cannot_move_is_reported_once(void **state)
{
	bool is_rdm = *state;
	struct node *a, *b;
	struct told told;

	set_env("FI_OFI_SL_PATH_CACHE_AGE", "50ms");
	if (is_rdm) {
		a = rdm_on_host(0);
		b = rdm_open(OPTIONS(.provider = STOCK_RDM,
				     .address = sim_address(1, 1)));
		rdm_connect(a, b);
	} else {
		struct pair pair = hosts_pair(NULL, OPTIONS(.provider = STOCK));

		a = pair.client;
		b = pair.server;
	}
	capture_start();
	SET_SA(.sl = swept_sl);
	told = await_report(a);
	RETURNS(told.report.cause, FI_SL_CAUSE_PATH_CHANGED);
	RETURNS(told.path.sl, sim_default_sl(0, 1));
	for (int64_t end = now_ms() + 300; now_ms() < end;)
		transfer(a, b, 0, 5);
	RETURNS(occurrences(capture_stop(), OUTDATED), 1);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		EACH_SOURCE(a_busy_connection_moves_after_a_port_event),
		EACH_SOURCE(a_connection_moves_when_its_path_has_aged),
		SIM_TEST(the_accepting_end_may_be_the_only_one_to_notice),
		SIM_TEST(sleepers_move_a_connection),
		SIM_TEST(a_move_waits_for_a_peer_that_computes),
		SIM_TEST(a_break_during_a_move_loses_nothing),
		SIM_TEST(a_path_that_stays_moves_nothing),
		SIM_TEST(a_silent_sa_leaves_a_connection_alone),
		SIM_TEST_WITH(a_lost_path_is_not_asked_for_again_and_again,
			      "umad", "umad"),
		SIM_TEST_WITH(a_connection_that_cannot_move_is_reported_once,
			      "MSG", NULL),
		SIM_TEST_WITH(a_connection_that_cannot_move_is_reported_once,
			      "RDM to stock", "RDM"),
	};

	return RUN_TESTS(tests, argc, argv);
}
