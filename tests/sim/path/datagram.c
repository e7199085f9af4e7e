/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The paths of datagrams, and the qp source's queue. */
#include "support/failures.h"
#include "support/star.h"

#define HOSTS 125

static struct star *star_with_paths(int hosts)
{
	struct star *star = star_open(hosts);

	RETURNS(star_insert(star), hosts - 1);
	return star;
}

static void expect_sa_sls(struct star *star)
{
	for (int to = 1; to < star->hosts; to++) {
		star_send(star, to);
		EXPECT_SA_SL(0, to);
	}
}

static long insert(void *star)
{
	return star_insert(star);
}

static void an_insert_keeps_many_queries_in_flight(void **state)
{
	struct thread *thread;
	struct star *star;

	use_source(state);
	star = star_open(HOSTS);
	SET_SA(.frozen = true);
	thread = thread_start(insert, star);
	/* Retries count too, but one lookup times out long before so many. */
	WAIT_UNTIL(sim_sa_counts().in_flight >= 64);
	SET_SA(0);
	RETURNS(thread_result(thread), HOSTS - 1);
	expect_sa_sls(star);
}

static void an_sa_that_takes_150_ms_is_asked_once(void **state)
{
	struct star *star;
	int64_t start;

	use_source(state);
	star = star_open(2);
	SET_SA(.latency_us = 150000);
	start = now_ms();
	RETURNS(star_insert(star), 1);
	expect_queries(1, start);
}

/* Only the first packet is answered, and only after several more were sent. */
static void a_reply_counts_after_the_query_was_repeated(void **state)
{
	struct thread *thread;
	struct star *star;

	use_source(state);
	set_env("FI_OFI_SL_PATH_TIMEOUT", "30s");
	star = star_open(2);
	SET_SA(.frozen = true);
	thread = thread_start(insert, star);
	WAIT_UNTIL(sim_sa_counts().in_flight);
	SET_SA(.frozen = true, .drop_percent = 100);
	WAIT_UNTIL(sim_sa_counts().dropped >= 2);
	SET_SA(.drop_percent = 100);
	/* After a stall, the kernel may have given up on that packet. */
	WAIT_UNTIL(!sim_sa_counts().in_flight);
	if (sim_sa_counts().queries > 10)
		SET_SA(0);
	RETURNS(thread_result(thread), 1);
}

static void every_lookup_ends_right_with_30_percent_lost(void **state)
{
	use_source(state);
	SET_SA(.drop_percent = 30);
	expect_sa_sls(star_with_paths(17));
	REQUIRE(sim_sa_counts().dropped > 0);
}

static void every_lookup_ends_right_with_30_percent_busy(void **state)
{
	use_source(state);
	SET_SA(.busy_percent = 30);
	expect_sa_sls(star_with_paths(HOSTS));
	REQUIRE(sim_sa_counts().busy > 0);
}

static void duplicate_and_foreign_replies_change_nothing(void **state)
{
	use_source(state);
	SET_SA(.duplicate = true, .foreign = true);
	expect_sa_sls(star_with_paths(HOSTS));
}

static void sync_err_tells_which_addresses_failed(void **state)
{
	struct star *star;

	use_source(state);
	star = star_open(4);
	SET_SA(.sl = none_to_host_2);
	capture_start();
	RETURNS(star_insert(star), 2);
	CONTAINS(capture_stop(), destination(2, *state));
	assert_memory_equal(&star->errors[1], ((int[]){0, FI_EHOSTUNREACH, 0}),
			    3 * sizeof(int));
	REQUIRE(star->addresses[2] == FI_ADDR_NOTAVAIL);
	RETURNS(star_send(star, 3).sl, sim_default_sl(0, 3));
}

static void a_frozen_sm_fails_every_address(void **state)
{
	struct star *star;

	use_source(state);
	set_env("FI_OFI_SL_PATH_TIMEOUT", "100ms");
	star = star_open(HOSTS);
	SET_SA(.frozen = true);
	capture_start();
	RETURNS(star_insert(star), 0);
	CONTAINS(capture_stop(), destination(1, *state));
	for (int to = 1; to < HOSTS; to++)
		RETURNS(star->errors[to], FI_ETIMEDOUT);
}

/*
 * Each window of 256 addresses that got a timeout of its own would send 64
 * queries or more. A stall only lowers the count.
 */
static void a_silent_sm_costs_a_long_insert_one_timeout(void **state)
{
	const uint32_t windows = 16, count = windows * 256;
	char(*names)[NAME_SIZE] = scratch((size_t) count * NAME_SIZE);
	struct star *star;

	use_source(state);
	set_env("FI_OFI_SL_PATH_TIMEOUT", "200ms");
	star = star_open(2);
	for (uint32_t i = 0; i < count; i++) {
		memcpy(names[i], star->names[1], NAME_SIZE);
		/* A name begins with its GID, and this is the GUID's start. */
		memcpy(&names[i][8], &i, sizeof(i));
	}
	SET_SA(.drop_percent = 100);
	capture_start();
	RETURNS(fi_av_insert(star->nodes[0]->av, names, count, NULL, 0, NULL),
		0);
	CONTAINS(capture_stop(), "4096 of 4096 addresses");
	assert_in_range(sim_sa_counts().queries, 0, windows * 64 / 2);
}

static void the_fallback_sl_serves_while_the_sm_is_frozen(void **state)
{
	struct star *star;

	use_source(state);
	set_env("FI_OFI_SL_PATH_TIMEOUT", "200ms");
	set_env("FI_OFI_SL_PATH_CACHE_AGE", "200ms");
	set_env("FI_OFI_SL_FALLBACK_LEVEL", "12");
	SET_SA(.frozen = true);
	capture_start();
	star = star_with_paths(2);
	CONTAINS(capture_stop(), "FI_OFI_SL_FALLBACK_LEVEL=12");
	RETURNS(star_send(star, 1).sl, 12);
	SET_SA(0);
	WAIT_UNTIL(star_send(star, 1).sl == sim_default_sl(0, 1));
}

static void after_a_resweep_datagrams_use_the_new_sls(void **state)
{
	static const enum ibv_event_type events[] = {
		IBV_EVENT_CLIENT_REREGISTER, IBV_EVENT_SM_CHANGE,
		IBV_EVENT_LID_CHANGE,	     IBV_EVENT_PKEY_CHANGE,
		IBV_EVENT_GID_CHANGE,	     IBV_EVENT_PORT_ACTIVE,
	};
	struct star *star;

	use_source(state);
	star = star_with_paths(2);
	for (size_t i = 0; i < COUNT(events); i++) {
		int sl = i % 2 ? sim_default_sl(0, 1) : swept_sl(0, 1, NULL);

		SET_SA(.sl = i % 2 ? NULL : swept_sl);
		sim_raise_port_event(0, 1, events[i]);
		WAIT_UNTIL(star_send(star, 1).sl == sl);
	}
}

static void a_resweep_without_an_event_is_seen_with_age(void **state)
{
	struct star *star;

	use_source(state);
	set_env("FI_OFI_SL_PATH_CACHE_AGE", "50ms");
	star = star_with_paths(2);
	SET_SA(.sl = swept_sl);
	WAIT_UNTIL(star_send(star, 1).sl == swept_sl(0, 1, NULL));
}

static void datagrams_keep_their_path_while_the_sm_is_silent(void **state)
{
	struct star *star;

	use_source(state);
	star = star_with_paths(2);
	SET_SA(.frozen = true);
	sim_raise_port_event(0, 1, IBV_EVENT_SM_CHANGE);
	WAIT_WHILE(!sim_sa_counts().in_flight)
		star_send(star, 1);
	star_send(star, 1);
	EXPECT_SA_SL(0, 1);
}

/* The lookups are short, so a stall may fail the first ones. */
static struct star *star_with_short_lookups(void)
{
	struct star *star;

	set_env("FI_OFI_SL_PATH_TIMEOUT", "200ms");
	star = star_open(2);
	WAIT_UNTIL(star_insert(star) == 1);
	return star;
}

/* Makes the path to host 1 stale, and sends until its lookup has failed. */
static void send_until_the_path_is_kept(struct star *star)
{
	capture_start();
	sim_raise_port_event(0, 1, IBV_EVENT_SM_CHANGE);
	WAIT_WHILE(!capture_has("stay on their last path"))
		star_send(star, 1);
	capture_stop();
}

static void datagrams_keep_their_path_while_the_sm_is_stopped(void **state)
{
	struct star *star;

	use_source(state);
	star = star_with_short_lookups();
	SET_SA(.stopped = true);
	send_until_the_path_is_kept(star);
	star_send(star, 1);
	EXPECT_SA_SL(0, 1);
}

static int no_path(int from, int to, const struct ibv_path_record *asked)
{
	return -1;
}

static void datagrams_fail_once_the_sa_denies_their_path(void **state)
{
	struct node *sender;
	struct star *star;

	use_source(state);
	star = star_with_paths(2);
	sender = star->nodes[0];
	SET_SA(.sl = no_path);
	capture_start();
	sim_raise_port_event(0, 1, IBV_EVENT_SM_CHANGE);
	WAIT_WHILE(fi_inject(sender->ep, sender->tx,
			     sender->info->ep_attr->msg_prefix_size + WORD,
			     star->addresses[1]) != -FI_EHOSTUNREACH)
		fi_cq_read(sender->tx_cq, NULL, 0);
	CONTAINS(capture_stop(), "knows no such path");
}

static void a_path_is_asked_for_again_after_a_timeout(void **state)
{
	struct star *star;

	use_source(state);
	star = star_with_short_lookups();
	SET_SA(.drop_percent = 100);
	send_until_the_path_is_kept(star);
	SET_SA(.sl = swept_sl);
	WAIT_UNTIL(star_send(star, 1).sl == swept_sl(0, 1, NULL));
}

static void the_fallback_sl_does_not_replace_one_that_works(void **state)
{
	struct star *star;

	use_source(state);
	set_env("FI_OFI_SL_FALLBACK_LEVEL", "12");
	star = star_with_short_lookups();
	WAIT_UNTIL(star_send(star, 1).sl == sim_default_sl(0, 1));
	SET_SA(.frozen = true);
	send_until_the_path_is_kept(star);
	RETURNS(star_send(star, 1).sl, sim_default_sl(0, 1));
}

static void an_address_vector_closes_in_the_middle_of_a_lookup(void **state)
{
	struct node *sender;
	struct star *star;

	use_source(state);
	star = star_with_paths(2);
	sender = star->nodes[0];
	SET_SA(.frozen = true);
	sim_raise_port_event(0, 1, IBV_EVENT_CLIENT_REREGISTER);
	WAIT_WHILE(!sim_sa_counts().in_flight)
		fi_inject(sender->ep, sender->tx,
			  sender->info->ep_attr->msg_prefix_size + WORD,
			  star->addresses[1]);
	close_now(&sender->ep->fid);
	close_now(&sender->av->fid);
}

static void lids_path_bits_and_rate_are_the_records(void **state)
{
	struct sim_packet packet;

	use_source(state);
	SET_SA(.path_bits = 3, .rate = IBV_RATE_25_GBPS);
	packet = star_send(star_with_paths(2), 1);
	RETURNS(packet.path_bits, 3);
	RETURNS(packet.slid, sim_lid(0, 1) + 3);
	RETURNS(packet.dlid, sim_lid(1, 1) + 3);
	RETURNS(packet.rate, IBV_RATE_25_GBPS);
	REQUIRE(!packet.global);
}

static void a_new_address_gets_past_a_path_to_its_old_lid(void **state)
{
	struct node *old = host_open(1, OPTIONS(.type = FI_EP_DGRAM)), *new;
	struct node *sender;

	use_source(state);
	sender = host_open(0, OPTIONS(.type = FI_EP_DGRAM));
	node_introduce(sender, old);
	transfer(sender, old, 0, 1);
	let_answers_age();
	sim_set_lid(1, 1, sim_lid(1, 1) + 0x4000);
	new = host_open(1, OPTIONS(.type = FI_EP_DGRAM));
	node_introduce(sender, new);
	transfer(sender, new, 0, 1);
	RETURNS(sim_flow(0, 1).last.dlid, sim_lid(1, 1));
}

static void a_hop_limit_of_1_gives_a_grh(void **state)
{
	use_source(state);
	SET_SA(.hop_limit = 1);
	REQUIRE(star_send(star_with_paths(2), 1).global);
}

static void a_datagram_has_a_grh_if_no_sa_was_asked(void **state)
{
	use_source(state);
	set_env("FI_OFI_SL_SERVICE_LEVEL", "5");
	REQUIRE(star_send(star_with_paths(2), 1).global);
	EXPECT_SL(0, 1, 5);
}

static int stop_requiring_grh(void *unused)
{
	sim_require_grh(0, 1, false);
	return 0;
}

static void a_port_that_requires_a_grh_reaches_the_sa(void **state)
{
	use_source(state);
	defer(stop_requiring_grh, NULL);
	sim_require_grh(0, 1, true);
	REQUIRE(star_send(star_with_paths(2), 1).global);
	EXPECT_SA_SL(0, 1);
}

static void the_second_port_serves_when_the_first_is_down(void **state)
{
	struct sim_packet packet;

	use_source(state);
	sim_set_link(0, 1, false);
	packet = star_send(star_with_paths(2), 1);
	RETURNS(packet.port, 2);
	RETURNS(packet.slid, sim_lid(0, 2));
	RETURNS(packet.sl, sim_default_sl(0, 1));
}

static int leave_partition(void *unused)
{
	sim_set_pkey(0, 1, 2, 0);
	sim_set_pkey(1, 1, 3, 0);
	return 0;
}

static void a_limited_member_sends_in_its_partition(void **state)
{
	struct sim_packet packet;

	use_source(state);
	set_env("FI_OFI_SL_PKEY", "0x8005");
	defer(leave_partition, NULL);
	sim_set_pkey(0, 1, 2, 0x0005);
	sim_set_pkey(1, 1, 3, 0x8005);
	packet = star_send(star_with_paths(2), 1);
	RETURNS(packet.pkey, 0x0005);
	RETURNS(packet.sl, sim_default_sl(0, 1));
}

/* Far more retries, and replies of every kind, than its queue has places. */
static void the_qp_source_keeps_its_receives_posted(void **state)
{
	struct sim_counts before;
	struct star *star;

	use_source(state);
	star = star_open(HOSTS);
	RETURNS(fi_av_insert(star->nodes[0]->av, star->names, 1, NULL, 0, NULL),
		1);
	/* The lookup ends before its receive is posted again. */
	WAIT_UNTIL((before = sim_counts(0)).posted_receives == 128);

	SET_SA(.drop_next = 10, .busy_next = 500, .duplicate = true,
	       .foreign = true);
	RETURNS(star_insert(star), HOSTS - 1);
	REQUIRE(sim_sa_counts().queries > 500);
	WAIT_UNTIL(sim_counts(0).posted_receives == before.posted_receives);
	RETURNS(sim_counts(0).refused_posts, before.refused_posts);
	RETURNS(sim_counts(0).cq_overruns, before.cq_overruns);
	expect_sa_sls(star);
}

static void the_qp_source_outlives_replies_that_come_too_late(void **state)
{
	struct star *star;

	use_source(state);
	set_env("FI_OFI_SL_PATH_TIMEOUT", "1s");
	star = star_open(3);
	SET_SA(.frozen = true);
	capture_start();
	RETURNS(fi_av_insert(star->nodes[0]->av, star->names[2], 1, NULL, 0,
			     NULL),
		0);
	capture_stop();
	SET_SA(0);
	WAIT_UNTIL(!sim_sa_counts().in_flight);
	star->hosts = 2;
	WAIT_UNTIL(star_insert(star) == 1);
	expect_sa_sls(star);
	WAIT_UNTIL(sim_counts(0).posted_receives == 128);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		EACH_SOURCE(an_insert_keeps_many_queries_in_flight),
		EACH_SOURCE(an_sa_that_takes_150_ms_is_asked_once),
		EACH_SOURCE(a_reply_counts_after_the_query_was_repeated),
		EACH_SOURCE(every_lookup_ends_right_with_30_percent_lost),
		EACH_SOURCE(every_lookup_ends_right_with_30_percent_busy),
		EACH_SOURCE(duplicate_and_foreign_replies_change_nothing),
		EACH_SOURCE(sync_err_tells_which_addresses_failed),
		EACH_SOURCE(a_frozen_sm_fails_every_address),
		SIM_TEST_WITH(a_silent_sm_costs_a_long_insert_one_timeout,
			      "umad", "umad"),
		EACH_SOURCE(the_fallback_sl_serves_while_the_sm_is_frozen),
		EACH_SOURCE(the_fallback_sl_does_not_replace_one_that_works),
		EACH_SOURCE(after_a_resweep_datagrams_use_the_new_sls),
		EACH_SOURCE(a_resweep_without_an_event_is_seen_with_age),
		EACH_SOURCE(datagrams_keep_their_path_while_the_sm_is_stopped),
		SIM_TEST_WITH(datagrams_fail_once_the_sa_denies_their_path,
			      "umad", "umad"),
		EACH_SOURCE(a_path_is_asked_for_again_after_a_timeout),
		EACH_SOURCE(an_address_vector_closes_in_the_middle_of_a_lookup),
		EACH_SOURCE(datagrams_keep_their_path_while_the_sm_is_silent),
		EACH_SOURCE(lids_path_bits_and_rate_are_the_records),
		SIM_TEST_WITH(a_new_address_gets_past_a_path_to_its_old_lid,
			      "cm", "cm"),
		EACH_SOURCE(a_hop_limit_of_1_gives_a_grh),
		SIM_TEST_WITH(a_datagram_has_a_grh_if_no_sa_was_asked, "fixed",
			      "fixed"),
		SIM_TEST_WITH(a_port_that_requires_a_grh_reaches_the_sa, "cm",
			      "cm"),
		SIM_TEST_WITH(a_port_that_requires_a_grh_reaches_the_sa, "umad",
			      "umad"),
		EACH_SOURCE(the_second_port_serves_when_the_first_is_down),
		EACH_SOURCE(a_limited_member_sends_in_its_partition),
		SIM_TEST_WITH(the_qp_source_keeps_its_receives_posted, "qp",
			      "qp"),
		SIM_TEST_WITH(the_qp_source_outlives_replies_that_come_too_late,
			      "qp", "qp"),
	};

	sim_setup(&(struct sim_config){.hosts = HOSTS, .lmc = 2});
	return RUN_TESTS(tests, argc, argv);
}
