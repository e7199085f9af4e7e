/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Several processes that share the node's cache. Each has an SA of its own, so
 * an SL shows whose answer was used.
 */
#include <sys/resource.h>
#include <unistd.h>

#include "path/node/cache.h"

#include "support/paths.h"
#include "support/rank.h"

#define RANKS 8
#define OLD_SL(to) sim_default_sl(0, to)
#define NEW_SL(to) swept_sl(0, to, NULL)
#define RANK_SA(rank, ...) rank_set_sa(rank, &(struct sim_sa){__VA_ARGS__})

static struct rank *rank_with_new_sls(void)
{
	struct rank *rank = rank_start();

	RANK_SA(rank, .sl = swept_sl);
	return rank;
}

/* Returns a rank that has the old path to host 1, and goes on watching. */
static struct rank *rank_with_old_path(void)
{
	struct rank *rank = rank_start();

	RETURNS(rank_sl(rank, 1), OLD_SL(1));
	return rank;
}

/* Returns a rank that is asking a frozen SA about host @to. */
static struct rank *rank_that_asks(int to)
{
	struct rank *rank = rank_start();

	RANK_SA(rank, .frozen = true, .sl = none_to_host_2);
	rank_look_up(rank, to);
	WAIT_UNTIL(rank_state(rank).packets);
	return rank;
}

static struct rank *rank_that_waits(int to)
{
	struct rank *rank = rank_with_new_sls();

	rank_look_up(rank, to);
	WAIT_UNTIL(rank_state(rank).counts.node_waits);
	return rank;
}

static uint64_t first_attempts(struct rank *rank)
{
	struct sl_path_counts counts = rank_state(rank).counts;

	return counts.queries - counts.retries;
}

/* Returns the name of host 0's cache file. */
static const char *cache_path(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = ibv_open_device(devices[0]);
	struct sl_node_cache *cache = scratch(sizeof(*cache));
	struct sl_reason why;

	OK(sl_node_cache_open_port(cache, context, 1, &why));
	sl_node_cache_close(cache);
	ibv_close_device(context);
	ibv_free_device_list(devices);
	return cache->file.path;
}

static void eight_processes_ask_once_for_each_host(void **state)
{
	struct rank *ranks[RANKS];
	uint64_t asked = 0, taken = 0;

	rank_setting("path_source", *state);
	for (int i = 0; i < RANKS; i++) {
		ranks[i] = rank_start();
		RANK_SA(ranks[i], .latency_us = 20000);
	}
	for (int to = 1; to <= 3; to++) {
		for (int i = 0; i < RANKS; i++)
			rank_look_up(ranks[i], to);
		for (int i = 0; i < RANKS; i++)
			RETURNS(rank_result(ranks[i]).sl, OLD_SL(to));
	}
	for (int i = 0; i < RANKS; i++) {
		asked += first_attempts(ranks[i]);
		taken += rank_state(ranks[i]).counts.node_hits;
	}
	RETURNS(asked, 3);
	RETURNS(taken, 3LL * (RANKS - 1));
}

static void a_later_process_takes_the_answer_of_an_idle_one(void **state)
{
	struct rank *first = rank_with_old_path();
	struct rank *second = rank_with_new_sls();

	RETURNS(rank_sl(second, 1), OLD_SL(1));
	rank_end(first);
	RETURNS(rank_sl(rank_with_new_sls(), 1), OLD_SL(1));
}

static void the_setting_turns_it_off(void **state)
{
	rank_with_old_path();
	rank_setting("node_cache", "0");
	RETURNS(rank_sl(rank_with_new_sls(), 1), NEW_SL(1));
	RETURNS(rank_sl(rank_start(), 1), OLD_SL(1));
}

static void another_question_gets_its_own_answer(void **state)
{
	rank_with_old_path();
	rank_setting("service_id", "7");
	RETURNS(rank_sl(rank_with_new_sls(), 1), NEW_SL(1));
}

static void a_slow_sa_is_asked_by_one_process_only(void **state)
{
	struct rank *asker = rank_that_asks(1), *waiter = rank_that_waits(1);

	/* This outlasts a claim that is not renewed. */
	rank_wait_until(asker, now_ms() + 2LL * SL_NODE_CLAIM_MS);
	RANK_SA(asker, 0);
	RETURNS(rank_result(waiter).sl, OLD_SL(1));
	RETURNS(rank_state(waiter).packets, 0);
}

static void a_refusal_is_shared_and_then_expires(void **state)
{
	struct rank *asker, *waiter;
	struct rank_state result;

	rank_setting("path_source", *state);
	asker = rank_that_asks(2);
	waiter = rank_that_waits(2);
	RANK_SA(asker, .sl = none_to_host_2);
	result = rank_result(waiter);
	RETURNS(result.status, -FI_EHOSTUNREACH);
	CONTAINS(result.why.text, "knows no such path");
	RETURNS(result.packets, 0);
	WAIT_WHILE(rank_result(waiter).status)
		rank_look_up(waiter, 2);
	RETURNS(rank_state(waiter).sl, NEW_SL(2));
}

static void one_process_takes_over_from_a_lost_asker(void **state)
{
	struct rank *asker = rank_that_asks(1);
	struct rank *waiters[] = {rank_that_waits(1), rank_that_waits(1),
				  rank_that_waits(1)};
	uint64_t asked = 0;
	int64_t start;

	rank_signal(asker, (int) (intptr_t) *state);
	start = now_ms();
	for (size_t i = 0; i < COUNT(waiters); i++) {
		RETURNS(rank_result(waiters[i]).sl, NEW_SL(1));
		asked += first_attempts(waiters[i]);
	}
	printf("# the others had the path after %d ms\n",
	       (int) (now_ms() - start));
	assert_in_range(now_ms() - start, 0, 2000);
	RETURNS(asked, 1);
}

static void a_cancelled_lookup_leaves_the_question_to_another(void **state)
{
	struct rank *asker = rank_that_asks(1), *waiter = rank_that_waits(1);

	rank_look_up(asker, 3);
	RETURNS(rank_result(waiter).sl, NEW_SL(1));
}

static void a_short_timeout_is_not_spent_on_a_stopped_asker(void **state)
{
	struct rank *asker = rank_that_asks(1), *waiter;

	rank_setting("path_timeout", "700ms");
	waiter = rank_with_new_sls();
	rank_signal(asker, SIGSTOP);
	RETURNS(rank_sl(waiter, 1), NEW_SL(1));
}

static void a_timeout_says_that_another_process_was_asking(void **state)
{
	struct rank_state result;

	rank_that_asks(1);
	rank_setting("path_timeout", "2s");
	result = rank_result(rank_that_waits(1));
	RETURNS(result.status, -FI_ETIMEDOUT);
	CONTAINS(result.why.text, "did not answer (another process");
}

/* The second process starts after the event, and so never gets it. */
static void an_event_at_another_process_makes_answers_stale(void **state)
{
	rank_raise_event(rank_with_old_path(), IBV_EVENT_CLIENT_REREGISTER);
	RETURNS(rank_sl(rank_with_new_sls(), 1), NEW_SL(1));
}

/* The first process has yet to get the event. */
static void an_event_here_makes_the_nodes_answers_stale(void **state)
{
	struct rank *second;

	rank_with_old_path();
	second = rank_with_new_sls();
	rank_sl(second, 2);
	rank_raise_event(second, IBV_EVENT_SM_CHANGE);
	RETURNS(rank_sl(second, 1), NEW_SL(1));
}

static void an_answer_that_was_asked_for_before_an_event_is_stale(void **state)
{
	struct rank *asker = rank_that_asks(1), *waiter = rank_that_waits(1);

	rank_raise_event(waiter, IBV_EVENT_SM_CHANGE);
	RANK_SA(asker, 0);
	RETURNS(rank_result(waiter).sl, NEW_SL(1));
}

static void a_lost_watchers_answers_are_not_used(void **state)
{
	rank_signal(rank_with_old_path(), (int) (intptr_t) *state);
	RETURNS(rank_sl(rank_with_new_sls(), 1), NEW_SL(1));
}

static void let_answers_age(struct rank *rank)
{
	rank_wait_until(rank, now_ms() + SL_CACHE_MIN_AGE_MS);
}

static void a_forgotten_path_is_asked_for_again(void **state)
{
	struct rank *second;

	rank_with_old_path();
	second = rank_with_new_sls();
	RETURNS(rank_sl(second, 1), OLD_SL(1));
	let_answers_age(second);
	rank_forget(second, 1);
	RETURNS(rank_sl(second, 1), NEW_SL(1));
	RETURNS(rank_sl(rank_start(), 1), NEW_SL(1));
}

static void processes_that_forget_together_ask_once(void **state)
{
	struct rank *ranks[] = {rank_with_old_path(), rank_with_old_path(),
				rank_with_old_path()};
	uint64_t asked = 0;

	let_answers_age(ranks[0]);
	for (size_t i = 0; i < COUNT(ranks); i++) {
		asked -= first_attempts(ranks[i]);
		RANK_SA(ranks[i], .sl = swept_sl);
		rank_forget(ranks[i], 1);
		RETURNS(rank_sl(ranks[i], 1), NEW_SL(1));
		asked += first_attempts(ranks[i]);
	}
	RETURNS(asked, 1);
}

static void a_port_event_drops_even_a_young_answer(void **state)
{
	struct rank *rank = rank_with_old_path();

	RANK_SA(rank, .sl = swept_sl);
	rank_forget(rank, 1);
	RETURNS(rank_sl(rank, 1), OLD_SL(1));
	rank_raise_event(rank, IBV_EVENT_CLIENT_REREGISTER);
	/* The resolver's thread reads the events before it asks. */
	rank_sl(rank, 2);
	RETURNS(rank_sl(rank, 1), NEW_SL(1));
}

static void an_answer_asked_for_before_forgetting_soon_expires(void **state)
{
	struct rank *asker = rank_that_asks(1), *waiter = rank_that_waits(1);

	rank_forget(waiter, 1);
	RANK_SA(asker, 0);
	rank_result(waiter);
	WAIT_UNTIL(rank_sl(waiter, 1) == NEW_SL(1));
}

static void processes_share_the_answers_that_confirm_a_reroute(void **state)
{
	struct rank *ranks[RANKS];
	uint64_t asked = 0;

	for (int i = 0; i < RANKS; i++)
		ranks[i] = rank_with_new_sls();
	for (int i = 0; i < RANKS; i++)
		rank_look_up_keeping(ranks[i], 1, OLD_SL(1));
	for (int i = 0; i < RANKS; i++) {
		RETURNS(rank_result(ranks[i]).sl, NEW_SL(1));
		asked += first_attempts(ranks[i]);
	}
	RETURNS(asked, 24);
}

static void an_sl_that_another_process_was_given_is_kept(void **state)
{
	struct rank *first = rank_with_old_path(),
		    *second = rank_with_new_sls();

	rank_look_up_keeping(second, 1, NEW_SL(1));
	RETURNS(rank_result(second).sl, NEW_SL(1));
	rank_look_up_keeping(first, 1, NEW_SL(1));
	RETURNS(rank_result(first).sl, NEW_SL(1));
	RETURNS(first_attempts(first) + first_attempts(second), 2);
}

static void a_later_process_does_not_get_a_forgotten_path(void **state)
{
	struct rank *first = rank_with_old_path(), *second = rank_start();

	RETURNS(rank_sl(first, 2), OLD_SL(2));
	RETURNS(rank_sl(second, 1), OLD_SL(1));
	let_answers_age(second);
	rank_forget(second, 1);
	rank_end(second);
	second = rank_with_new_sls();
	RETURNS(rank_sl(second, 1), NEW_SL(1));
	RETURNS(rank_sl(second, 2), OLD_SL(2));
}

static void a_path_ages_from_the_sas_answer(void **state)
{
	struct rank *second;
	int64_t start, taken;

	rank_with_old_path();
	start = now_ms();
	rank_setting("path_cache_age", "3s");
	second = rank_with_new_sls();
	rank_wait_until(second, start + 1500);
	taken = now_ms();
	RETURNS(rank_sl(second, 1), OLD_SL(1));
	WAIT_UNTIL(rank_sl(second, 1) == NEW_SL(1));
	assert_in_range(now_ms() - taken, 0, 2700);
}

static void a_damaged_file_costs_only_queries(void **state)
{
	static char noise[1 << 20];
	struct rank *first = rank_with_old_path(), *second;
	int fd = open(cache_path(), O_WRONLY);

	REQUIRE(fd >= 0);
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (char) (i * i >> 5);
	for (int i = 0; *state && i < 5; i++)
		RETURNS(write(fd, noise, sizeof(noise)), sizeof(noise));
	if (!*state)
		OK(ftruncate(fd, 0));
	close(fd);
	RETURNS(rank_sl(first, 2), OLD_SL(2));
	second = rank_with_new_sls();
	RETURNS(rank_sl(second, 1), NEW_SL(1));
	RETURNS(rank_sl(second, 2), OLD_SL(2));
}

static int remove_file(void *path)
{
	return unlink(path);
}

static void lookups_work_without_a_usable_file(void **state)
{
	const char *path = cache_path();

	OK(symlink("absent", path));
	defer(remove_file, (void *) path);
	rank_with_old_path();
	RETURNS(rank_sl(rank_with_new_sls(), 1), NEW_SL(1));
}

static void a_limit_on_file_sizes_raises_no_signal(void **state)
{
	struct rlimit old, small;
	struct rank *rank;

	OK(getrlimit(RLIMIT_FSIZE, &old));
	small = (struct rlimit){1 << 20, old.rlim_max};
	sim_hosts();
	OK(setrlimit(RLIMIT_FSIZE, &small));
	rank = rank_start();
	OK(setrlimit(RLIMIT_FSIZE, &old));
	RETURNS(rank_sl(rank, 1), OLD_SL(1));
	rank_end(rank);
}

#define SOURCES(test)                                                          \
	TEST_WITH(test, "cm", "cm"), TEST_WITH(test, "umad", "umad"),          \
		TEST_WITH(test, "qp", "qp")
#define SIGNALS(test)                                                          \
	TEST_WITH(test, "killed", SIGKILL), TEST_WITH(test, "stopped", SIGSTOP)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SOURCES(eight_processes_ask_once_for_each_host),
		TEST(a_later_process_takes_the_answer_of_an_idle_one),
		TEST(the_setting_turns_it_off),
		TEST(another_question_gets_its_own_answer),
		TEST(a_slow_sa_is_asked_by_one_process_only),
		SOURCES(a_refusal_is_shared_and_then_expires),
		SIGNALS(one_process_takes_over_from_a_lost_asker),
		TEST(a_cancelled_lookup_leaves_the_question_to_another),
		TEST(a_short_timeout_is_not_spent_on_a_stopped_asker),
		TEST(a_timeout_says_that_another_process_was_asking),
		TEST(an_event_at_another_process_makes_answers_stale),
		TEST(an_event_here_makes_the_nodes_answers_stale),
		TEST(an_answer_that_was_asked_for_before_an_event_is_stale),
		SIGNALS(a_lost_watchers_answers_are_not_used),
		TEST(a_forgotten_path_is_asked_for_again),
		TEST(processes_that_forget_together_ask_once),
		TEST(a_port_event_drops_even_a_young_answer),
		TEST(an_answer_asked_for_before_forgetting_soon_expires),
		TEST(processes_share_the_answers_that_confirm_a_reroute),
		TEST(an_sl_that_another_process_was_given_is_kept),
		TEST(a_later_process_does_not_get_a_forgotten_path),
		TEST(a_path_ages_from_the_sas_answer),
		TEST_WITH(a_damaged_file_costs_only_queries, "truncated", 0),
		TEST_WITH(a_damaged_file_costs_only_queries, "overwritten", 1),
		TEST(lookups_work_without_a_usable_file),
		TEST(a_limit_on_file_sizes_raises_no_signal),
	};

	return RUN_TESTS(tests, argc, argv);
}
