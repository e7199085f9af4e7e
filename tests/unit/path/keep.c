/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests lookups that keep an SL for as long as the SA still gives it. */
#include "rig.h"

static unsigned short seed[3];
static int choices;

/* As dfsssp does, this picks one of the SLs that start at @rig.sl. */
static bool answers_at_random(struct umad_sa_packet *mad)
{
	mad_answer(mad, rig.sl + (int) (nrand48(seed) >> 8) % choices);
	return true;
}

static void open_with_choices(int count)
{
	RIG_OPEN({"path_cache_age", "1min"});
	memset(seed, 0, sizeof(seed));
	choices = count;
	rig.sa = answers_at_random;
}

static void an_sl_that_has_not_changed_costs_no_extra_question(void **state)
{
	open_with_choices(1);
	RETURNS(sl_of(start_keeping(QUERY(2), 3)), 3);
	RETURNS(sl_of(start_keeping(QUERY(2), 3)), 3);
	RETURNS(rig.sent, 1);
}

static void a_quiet_fabric_never_seems_to_change_an_sl(void **state)
{
	const int hosts = 20, ages = 50;

	open_with_choices((int) (intptr_t) *state);
	for (int age = 0; age < ages; age++) {
		for (int to = 2; to < 2 + hosts; to++)
			RETURNS(sl_of(start_keeping(QUERY(to),
						    3 + to % choices)),
				3 + to % choices);
		rig_advance(60000);
	}
	printf("# %.1f questions for each lookup\n",
	       (double) rig.sent / hosts / ages);
	assert_in_range(rig.sent, hosts * ages, hosts * ages * (choices + 1));
}

static void a_reroute_is_seen_after_a_bounded_number_of_answers(void **state)
{
	open_with_choices((int) (intptr_t) *state);
	assert_in_range(sl_of(start_keeping(QUERY(2), 2)), 3, 2 + choices);
	RETURNS(rig.sent, MIN(16 * choices + 8, 128));
}

static void a_paths_connections_share_the_answers(void **state)
{
	open_with_choices(2);
	start_keeping(QUERY(2), 9);
	rig.sent = 0;
	RETURNS(sl_of(start_keeping(QUERY(2), 3)), 3);
	RETURNS(sl_of(start_keeping(QUERY(2), 4)), 4);
	assert_in_range(sl_of(start_keeping(QUERY(2), 10)), 3, 4);
	RETURNS(rig.sent, 0);
}

static void a_reroute_of_many_paths_is_confirmed_once(void **state)
{
	open_with_choices(1);
	for (int to = 2; to < 1002; to++)
		RETURNS(sl_of(start_keeping(QUERY(to), 9)), 3);
	RETURNS(rig.sent, 1000 + 24);
}

static void a_reroute_does_not_make_later_answers_look_like_one(void **state)
{
	open_with_choices(1);
	for (int to = 2; to < 12; to++)
		RETURNS(sl_of(start_keeping(QUERY(to), 9)), 3);
	rig_advance(60000);
	choices = 2;
	for (int to = 2; to < 102; to++)
		RETURNS(sl_of(start_keeping(QUERY(to), 4)), 4);
}

static void more_answers_do_not_make_a_path_younger(void **state)
{
	open_with_choices(1);
	start(QUERY(2));
	rig_advance(40000);
	start_keeping(QUERY(2), 9);
	rig.sl = 4;
	rig_advance(20000);
	RETURNS(sl_of(start_keeping(QUERY(2), 3)), 4);
}

static void silence_is_neither_a_reroute_nor_a_fallback(void **state)
{
	struct sl_lookup *lookup;

	RIG_OPEN({"fallback_level", "12"});
	start(QUERY(2));
	rig.sa = rig_is_silent;
	lookup = start_keeping(QUERY(2), 9);
	RETURNS(sl_of(start(QUERY(2))), 3);
	rig_advance(20005);
	RETURNS(sl_lookup_status(lookup), -FI_ETIMEDOUT);
	RETURNS(sl_of(start(QUERY(2))), 3);
}

static void a_fixed_sl_needs_no_confirmation(void **state)
{
	RIG_OPEN({"path_source", "fixed"}, {"service_level", "5"});
	RETURNS(sl_of(start_keeping(QUERY(2), 9)), 5);
	RETURNS(rig.sent, 1);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(an_sl_that_has_not_changed_costs_no_extra_question),
		TEST_WITH(a_quiet_fabric_never_seems_to_change_an_sl, "2 SLs",
			  2),
		TEST_WITH(a_quiet_fabric_never_seems_to_change_an_sl, "8 SLs",
			  8),
		TEST_WITH(a_reroute_is_seen_after_a_bounded_number_of_answers,
			  "1 SL", 1),
		TEST_WITH(a_reroute_is_seen_after_a_bounded_number_of_answers,
			  "3 SLs", 3),
		TEST_WITH(a_reroute_is_seen_after_a_bounded_number_of_answers,
			  "8 SLs", 8),
		TEST(a_paths_connections_share_the_answers),
		TEST(a_reroute_of_many_paths_is_confirmed_once),
		TEST(a_reroute_does_not_make_later_answers_look_like_one),
		TEST(more_answers_do_not_make_a_path_younger),
		TEST(silence_is_neither_a_reroute_nor_a_fallback),
		TEST(a_fixed_sl_needs_no_confirmation),
	};

	return RUN_TESTS(tests, argc, argv);
}
