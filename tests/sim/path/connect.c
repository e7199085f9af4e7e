/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The paths of connections. */
#include "support/paths.h"

#define HOSTS 9

static struct node *on_host(int host)
{
	return host_open(host, OPTIONS(.tx_size = 4, .rx_size = 4, .words = 4));
}

static void talk(struct node *client, struct node *server)
{
	transfer(client, server, 0, 1);
	transfer(server, client, 0, 1);
}

static void connect_and_talk(struct node *client, struct node *server)
{
	connect_nodes(client, server);
	talk(client, server);
}

/* Reads the node's EQ until the SA has been asked @queries times in all. */
static void await_queries(struct node *node, uint64_t queries)
{
	WAIT_WHILE(sim_sa_counts().queries < queries)
		REQUIRE(!event_poll(node));
}

/* Leaves the server in the middle of the lookup of its way back. */
static void accept_while_frozen(struct node *client, struct node *server)
{
	struct event *request;
	uint64_t queries;

	connect_start(client, server);
	request = event_expect(server, FI_CONNREQ);
	SET_SA(.frozen = true);
	queries = sim_sa_counts().queries;
	OK(fi_accept(node_endpoint(server, request->info), NULL, 0));
	await_queries(server, queries + 1);
}

static void each_direction_has_its_own_sl(void **state)
{
	use_source(state);
	connect_and_talk(on_host(0), on_host(1));
	EXPECT_SA_SL(0, 1);
	EXPECT_SA_SL(1, 0);
}

static int sl_of_service(int from, int to, const struct ibv_path_record *asked)
{
	return asked->service_id ? 5 : 2;
}

static void a_services_sl_holds_in_both_directions(void **state)
{
	use_source(state);
	SET_SA(.sl = sl_of_service);
	connect_and_talk(on_host(0), on_host(1));
	EXPECT_SL(0, 1, 5);
	EXPECT_SL(1, 0, 5);
}

static int sl_of_class(int from, int to, const struct ibv_path_record *asked)
{
	return be16toh(asked->qosclass_sl) >> 4;
}

static void the_qos_class_reaches_the_sa(void **state)
{
	use_source(state);
	set_env("FI_OFI_SL_QOS_CLASS", "11");
	SET_SA(.sl = sl_of_class);
	connect_and_talk(on_host(0), on_host(1));
	EXPECT_SL(0, 1, 11);
	EXPECT_SL(1, 0, 11);
}

static int sl_of_lid(int from, int to, const struct ibv_path_record *asked)
{
	return 1 + (be16toh(asked->dlid) & 3) + 4 * from;
}

/* The SA's first choice for the way back has other LIDs than the request. */
static void the_way_back_is_for_the_lids_of_the_request(void **state)
{
	struct node *client, *server;
	struct event *request;

	use_source(state);
	client = on_host(0);
	server = on_host(1);
	SET_SA(.sl = sl_of_lid, .path_bits = 2);
	connect_start(client, server);
	request = event_expect(server, FI_CONNREQ);
	SET_SA(.sl = sl_of_lid);
	capture_start();
	OK(fi_accept(node_endpoint(server, request->info), NULL, 0));
	if (!strcmp(*state, "cm")) {
		event_expect(server, EVENT_ERROR);
		WAIT_UNTIL(capture_has("the kernel cannot ask by LID"));
		return;
	}
	event_expect(client, FI_CONNECTED);
	event_expect(server, FI_CONNECTED);
	talk(client, server);
	EXPECT_SL(0, 1, 3);
	EXPECT_SL(1, 0, 7);
}

static int leave_partition(void *unused)
{
	sim_set_pkey(0, 1, 1, 0);
	sim_set_pkey(1, 1, 1, 0);
	return 0;
}

static void a_partition_other_than_the_ip_addresses_is_named(void **state)
{
	struct node *client;
	const char *message;

	use_source(state);
	set_env("FI_OFI_SL_PKEY", "0x8005");
	defer(leave_partition, NULL);
	sim_set_pkey(0, 1, 1, 0x8005);
	sim_set_pkey(1, 1, 1, 0x8005);
	client = on_host(0);
	capture_start();
	connect_start(client, on_host(1));
	RETURNS(-event_expect(client, EVENT_ERROR)->error.err, -FI_EINVAL);
	message = capture_stop();
	CONTAINS(message, "FI_OFI_SL_PKEY is 0x8005");
	CONTAINS(message, "in partition 0xffff");
	CONTAINS(message, "FI_VERBS_IFACE");
}

static void the_ip_addresses_own_partition_may_be_set(void **state)
{
	use_source(state);
	set_env("FI_OFI_SL_PKEY", "0x7fff");
	connect_and_talk(on_host(0), on_host(1));
	EXPECT_SA_SL(0, 1);
}

static void a_routed_request_is_accepted_without_its_lids(void **state)
{
	use_source(state);
	SET_SA(.hop_limit = 2, .path_bits = 2);
	connect_and_talk(on_host(0), on_host(1));
	EXPECT_SA_SL(0, 1);
	EXPECT_SA_SL(1, 0);
}

static void omni_paths_large_mtus_are_valid(void **state)
{
	use_source(state);
	for (int host = 1; host <= 2; host++) {
		SET_SA(.mtu = IBV_MTU_4096 + host);
		connect_and_talk(on_host(0), on_host(host));
		EXPECT_SA_SL(0, host);
	}
}

static void a_thousand_connections_cost_one_query_each_way(void **state)
{
	struct node *client, *server;
	uint64_t queries;
	int64_t start;

	use_source(state);
	client = on_host(0);
	server = on_host(1);
	start = now_ms();
	connect_nodes(client, server);
	queries = expect_queries(2, start);
	for (int i = 1; i < 1000; i++)
		connect_nodes(client, server);
	talk(client, server);
	EXPECT_SA_SL(0, 1);
	EXPECT_SA_SL(1, 0);
	RETURNS(sim_sa_counts().queries, queries);
}

static int close_file(void *file)
{
	return fclose(file);
}

/* It has whole records between hosts 0 and 1. */
static void use_file(void **state)
{
	FILE *file = tmpfile();
	char name[32];

	REQUIRE(file);
	defer(close_file, file);
	fputs("sgid dgid slid dlid sl mtu rate pkt_life\n", file);
	for (int from = 0; from < 2; from++)
		fprintf(file, "%s %s %u %u %d 2048 16 14\n", gid_text(from),
			gid_text(!from), sim_lid(from, 1), sim_lid(!from, 1),
			13 + from);
	OK(fflush(file));
	snprintf(name, sizeof(name), "/proc/self/fd/%d", fileno(file));
	set_env("FI_OFI_SL_PATH_FILE", name);
	use_source(state);
}

static void a_file_with_whole_records_needs_no_sa(void **state)
{
	use_file(state);
	connect_and_talk(on_host(0), on_host(1));
	EXPECT_SL(0, 1, 13);
	EXPECT_SL(1, 0, 14);
	RETURNS(sim_sa_counts().queries, 0);
}

static void a_lookup_that_fails_at_once_keeps_its_cause(void **state)
{
	struct node *client;
	const char *message;

	use_file(state);
	client = on_host(0);
	capture_start();
	connect_start(client, on_host(2));
	RETURNS(-event_expect(client, EVENT_ERROR)->error.err,
		-FI_EHOSTUNREACH);
	message = capture_stop();
	CONTAINS(message, destination(2, *state));
	CONTAINS(message, getenv("FI_OFI_SL_PATH_FILE"));
}

static void connect_all_pairs(void)
{
	struct node *hosts[HOSTS];

	for (int to = 0; to < HOSTS; to++) {
		hosts[to] = on_host(to);
		for (int from = 0; from < to; from++) {
			connect_and_talk(hosts[from], hosts[to]);
			EXPECT_SA_SL(from, to);
			EXPECT_SA_SL(to, from);
		}
	}
}

static void busy_answers_change_nothing(void **state)
{
	use_source(state);
	SET_SA(.busy_percent = 30, .busy_next = 2);
	connect_all_pairs();
	REQUIRE(sim_sa_counts().busy > 2);
}

static void lost_queries_change_nothing(void **state)
{
	use_source(state);
	SET_SA(.drop_next = 1);
	connect_and_talk(on_host(0), on_host(1));
	EXPECT_SA_SL(0, 1);
	RETURNS(sim_sa_counts().dropped, 1);
}

static void a_frozen_sm_fails_the_connection_with_its_cause(void **state)
{
	struct node *client, *server;
	const char *message;

	use_source(state);
	set_env("FI_OFI_SL_PATH_TIMEOUT", "100ms");
	client = on_host(0);
	server = on_host(1);
	SET_SA(.frozen = true);
	capture_start();
	connect_start(client, server);
	RETURNS(-event_expect(client, EVENT_ERROR)->error.err, -FI_ETIMEDOUT);
	message = capture_stop();
	CONTAINS(message, destination(1, *state));
	CONTAINS(message, "the subnet administrator did not answer");
}

static void no_way_back_fails_both_ends(void **state)
{
	struct node *client, *server;
	const char *logged;

	use_source(state);
	client = on_host(2);
	server = on_host(1);
	capture_start();
	accept_while_frozen(client, server);
	SET_SA(.sl = none_to_host_2);
	RETURNS(-event_expect(server, EVENT_ERROR)->error.err,
		-FI_EHOSTUNREACH);
	RETURNS(-event_expect(client, EVENT_ERROR)->error.err,
		-FI_EHOSTUNREACH);
	/*
	 * The thread that finishes the accept logs after it has posted the
	 * event.
	 */
	logged = destination(2, *state);
	WAIT_UNTIL(capture_has(logged));
}

static void the_fallback_sl_serves_a_way_back_that_is_not_found(void **state)
{
	use_source(state);
	set_env("FI_OFI_SL_FALLBACK_LEVEL", "12");
	SET_SA(.sl = none_to_host_2);
	capture_start();
	connect_and_talk(on_host(2), on_host(1));
	CONTAINS(capture_stop(), "FI_OFI_SL_FALLBACK_LEVEL=12");
	EXPECT_SA_SL(2, 1);
	EXPECT_SL(1, 2, 12);
}

static void a_dead_peer_does_not_hold_up_a_live_one(void **state)
{
	struct node *client;

	use_source(state);
	set_env("FI_OFI_SL_PATH_TIMEOUT", "30s");
	client = on_host(0);
	SET_SA(.ignores = is_host_2);
	connect_start(client, on_host(2));
	await_queries(client, 1);
	/* Its events would not come before the dead peer's error otherwise. */
	connect_and_talk(client, on_host(1));
	REQUIRE(!event_poll(client));
}

static bool uses_swept_sls(struct node *client, struct node *server)
{
	sim_clear_flows();
	connect_and_talk(client, server);
	return sim_flow(0, 1).sls == 1 << swept_sl(0, 1, NULL) &&
	       sim_flow(1, 0).sls == 1 << swept_sl(1, 0, NULL);
}

static void after_a_resweep_new_connections_use_the_new_sls(void **state)
{
	struct node *client, *server;

	use_source(state);
	client = on_host(0);
	server = on_host(1);
	connect_nodes(client, server);
	SET_SA(.sl = swept_sl);
	REQUIRE(!uses_swept_sls(client, server));
	sim_raise_port_event(0, 1, IBV_EVENT_CLIENT_REREGISTER);
	sim_raise_port_event(1, 1, IBV_EVENT_CLIENT_REREGISTER);
	WAIT_UNTIL(uses_swept_sls(client, server));
}

static void exceeding_the_retries_makes_the_path_stale(void **state)
{
	struct node *client, *server;

	use_source(state);
	client = on_host(0);
	server = on_host(1);
	connect_nodes(client, server);
	SET_SA(.sl = swept_sl);
	sim_fail_completion(0, SIM_SEND_QUEUE, 1, IBV_WC_RETRY_EXC_ERR);
	capture_start();
	send_words(client, 0, 1);
	expect_error(client->tx_cq, 0);
	event_expect(client, FI_SHUTDOWN);
	capture_stop();

	sim_clear_flows();
	connect_and_talk(on_host(0), on_host(1));
	EXPECT_SL(0, 1, swept_sl(0, 1, NULL));
}

static void a_lookup_outlives_the_sm_that_it_asked(void **state)
{
	struct node *client, *server;

	use_source(state);
	client = on_host(0);
	server = on_host(1);
	SET_SA(.drop_percent = 100);
	connect_start(client, server);
	await_queries(client, 1);
	SET_SA(.sl = swept_sl);
	sim_raise_port_event(0, 1, IBV_EVENT_SM_CHANGE);
	connect_finish(client, server);
	talk(client, server);
	EXPECT_SL(0, 1, swept_sl(0, 1, NULL));
}

static void an_endpoint_closes_while_it_looks_for_its_path(void **state)
{
	struct node *client, *server;

	use_source(state);
	client = on_host(0);
	server = on_host(1);
	SET_SA(.frozen = true);
	connect_start(client, server);
	await_queries(client, 1);
	close_now(&client->ep->fid);
	SET_SA(0);
	connect_and_talk(client, server);
	REQUIRE(!event_poll(client) && !event_poll(server));
}

static void closing_a_held_accept_tells_the_peer(void **state)
{
	struct node *client, *server;

	use_source(state);
	client = on_host(0);
	server = on_host(1);
	accept_while_frozen(client, server);
	close_now(&server->ep->fid);
	event_expect(client, EVENT_ERROR);
	SET_SA(0);
	connect_and_talk(client, server);
}

static void a_held_accept_needs_no_further_call(void **state)
{
	struct node *client, *server;

	use_source(state);
	client = on_host(0);
	server = on_host(1);
	accept_while_frozen(client, server);
	SET_SA(0);
	WAIT_WHILE(!event_poll(client))
		continue;
	event_expect(client, FI_CONNECTED);
}

static void a_fabric_closes_with_a_query_in_flight(void **state)
{
	use_source(state);
	accept_while_frozen(on_host(0), on_host(1));
	OK(test_end(state));
	REQUIRE(sim_sa_counts().in_flight > 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		EACH_SOURCE(each_direction_has_its_own_sl),
		EACH_SOURCE(a_services_sl_holds_in_both_directions),
		EACH_SOURCE(the_qos_class_reaches_the_sa),
		EACH_SOURCE(the_way_back_is_for_the_lids_of_the_request),
		EACH_SOURCE(a_partition_other_than_the_ip_addresses_is_named),
		EACH_SOURCE(the_ip_addresses_own_partition_may_be_set),
		EACH_SOURCE(a_routed_request_is_accepted_without_its_lids),
		EACH_SOURCE(omni_paths_large_mtus_are_valid),
		EACH_SOURCE(a_thousand_connections_cost_one_query_each_way),
		SIM_TEST_WITH(a_file_with_whole_records_needs_no_sa, "file",
			      "file"),
		SIM_TEST_WITH(a_lookup_that_fails_at_once_keeps_its_cause,
			      "file", "file"),
		EACH_SOURCE(busy_answers_change_nothing),
		EACH_SOURCE(lost_queries_change_nothing),
		EACH_SOURCE(a_frozen_sm_fails_the_connection_with_its_cause),
		EACH_SOURCE(no_way_back_fails_both_ends),
		EACH_SOURCE(
			the_fallback_sl_serves_a_way_back_that_is_not_found),
		EACH_SOURCE(a_dead_peer_does_not_hold_up_a_live_one),
		EACH_SOURCE(after_a_resweep_new_connections_use_the_new_sls),
		EACH_SOURCE(exceeding_the_retries_makes_the_path_stale),
		EACH_SOURCE(a_lookup_outlives_the_sm_that_it_asked),
		EACH_SOURCE(an_endpoint_closes_while_it_looks_for_its_path),
		EACH_SOURCE(a_held_accept_needs_no_further_call),
		EACH_SOURCE(closing_a_held_accept_tells_the_peer),
		EACH_SOURCE(a_fabric_closes_with_a_query_in_flight),
	};

	sim_setup(&(struct sim_config){
		.hosts = HOSTS, .lmc = 2, .cm_timeout_ms = PATIENCE_MS});
	return RUN_TESTS(tests, argc, argv);
}
