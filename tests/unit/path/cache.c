/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests what is cached, how much memory it takes, and when it goes stale. */
#include <malloc.h>

#include "rig.h"

static unsigned epoch(void)
{
	return *sl_resolver_epoch(rig.resolver);
}

static void each_part_of_the_key_makes_another_request(void **state)
{
	const struct sl_path_query *queries[] = {
		QUERY(2),
		QUERY(3),
		QUERY(2, .pkey = 0x8005),
		QUERY(2, .qos_class = 7),
		QUERY(2, .service_id = 99),
		QUERY(2, .port = 2),
		&(struct sl_path_query){.sgid = gid(4), .dgid = gid(2)},
	};

	RIG_OPEN({"path_source", "qp"});
	for (size_t i = 0; i < 2 * COUNT(queries); i++) {
		rig.sl = (int) i;
		RETURNS(sl_of(start(queries[i % COUNT(queries)])),
			i % COUNT(queries));
	}
	RETURNS(sl_of(start(QUERY(2, .pkey = 0x0005))), 2);
	RETURNS(rig.sent, COUNT(queries));
	RETURNS(rig_counts().hits, COUNT(queries) + 1);
}

static void accepting_on_other_lids_asks_for_exactly_those(void **state)
{
	RIG_OPEN({"path_source", "qp"});
	RETURNS(sl_of(start(
			QUERY(2, .use = SL_PATH_ACCEPT, .slid = 1, .dlid = 2))),
		3);
	rig.sl = 4;
	RETURNS(sl_of(start(
			QUERY(2, .use = SL_PATH_ACCEPT, .slid = 1, .dlid = 9))),
		4);
	RETURNS(be16toh(record_of(&rig.log[1])->dlid), 9);
	RETURNS(sl_of(start(QUERY(2))), 3);
	RETURNS(rig.sent, 2);
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void a_cached_path_takes_under_256_bytes(void **state)
{
	enum {
		PATHS = 100000,
		AT_ONCE = 1000
	};
	struct sl_lookup *lookups = scratch(AT_ONCE * sizeof(*lookups));
	size_t before, each;

	RIG_OPEN({"path_source", "umad"});
	before = heap_in_use();
	for (int first = 0; first < PATHS; first += AT_ONCE) {
		for (int i = 0; i < AT_ONCE; i++)
			sl_lookup_start(&lookups[i], rig.resolver,
					QUERY(2 + first + i), NULL);
		rig_settle();
		for (int i = 0; i < AT_ONCE; i++)
			sl_lookup_cancel(&lookups[i]);
	}
	RETURNS(rig_counts().cached, PATHS);
	each = (heap_in_use() - before) / PATHS;
	if (!each)
		test_skip("this allocator does not report its heap");
	printf("# %zu bytes a path\n", each);
	assert_in_range(each, sizeof(struct ibv_path_record), 255);
}

static void a_path_goes_stale_with_age(void **state)
{
	RIG_OPEN({"path_cache_age", "1min"});
	start(QUERY(2));
	rig.sl = 4;
	rig_advance(59999);
	RETURNS(sl_of(start(QUERY(2))), 3);
	RETURNS(epoch(), 0);
	rig_advance(1);
	RETURNS(epoch(), 1);
	RETURNS(sl_of(start(QUERY(2))), 4);
}

static void forgetting_a_path_leaves_the_others(void **state)
{
	RIG_OPEN({"path_source", "cm"});
	start(QUERY(2));
	start(QUERY(3));
	rig.sl = 4;
	rig_advance(1000);
	sl_resolver_forget(rig.resolver, QUERY(2));
	RETURNS(epoch(), 1);
	RETURNS(sl_of(start(QUERY(2))), 4);
	RETURNS(sl_of(start(QUERY(3))), 3);
}

static void a_forgotten_answer_stays_until_it_is_a_second_old(void **state)
{
	RIG_OPEN({"path_source", "cm"});
	start(QUERY(2));
	rig_advance(500);
	start(QUERY(3));
	rig.sl = 4;
	sl_resolver_forget(rig.resolver, QUERY(2));
	sl_resolver_forget(rig.resolver, QUERY(3));
	rig_advance(499);
	RETURNS(sl_of(start(QUERY(2))), 3);
	RETURNS(epoch(), 0);
	rig_advance(1);
	RETURNS(epoch(), 1);
	RETURNS(sl_of(start(QUERY(2))), 4);
	RETURNS(sl_of(start(QUERY(3))), 3);
}

static void connections_that_break_together_share_one_query(void **state)
{
	RIG_OPEN({"path_source", "cm"});
	start(QUERY(2));
	rig_advance(5000);
	rig.sl = 4;
	for (int i = 0; i < 1000; i++) {
		sl_resolver_forget(rig.resolver, QUERY(2));
		RETURNS(sl_of(start(QUERY(2))), 4);
		rig_advance(i % 2);
	}
	RETURNS(rig.sent, 2);
}

static void silence_from_an_sm_that_moved_empties_the_cache(void **state)
{
	struct sl_lookup *lookup;

	RIG_OPEN({"path_source", "umad"});
	start(QUERY(2));
	rig.sa = rig_is_silent;
	rig.sm_moved = true;
	lookup = start(QUERY(3));
	rig.sa = rig_answers;
	rig.sl = 4;
	rig_advance(505);
	RETURNS(sl_of(lookup), 4);
	RETURNS(epoch(), 1);
	RETURNS(sl_of(start(QUERY(2))), 4);
}

static void equal_settings_share_a_cache(void **state)
{
	struct sl_resolver *same, *other;
	struct sl_settings settings;
	struct sl_reason why;

	RIG_OPEN({"path_source", "auto"});
	OK(sl_settings_read(&settings, &why));
	OK(sl_resolver_get(&settings, &same, &why));
	settings.qos_class = 1;
	OK(sl_resolver_get(&settings, &other, &why));
	REQUIRE(same == rig.resolver && other != same);
	sl_resolver_put(same);
	sl_resolver_put(other);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(each_part_of_the_key_makes_another_request),
		TEST(accepting_on_other_lids_asks_for_exactly_those),
		TEST(a_cached_path_takes_under_256_bytes),
		TEST(a_path_goes_stale_with_age),
		TEST(forgetting_a_path_leaves_the_others),
		TEST(a_forgotten_answer_stays_until_it_is_a_second_old),
		TEST(connections_that_break_together_share_one_query),
		TEST(silence_from_an_sm_that_moved_empties_the_cache),
		TEST(equal_settings_share_a_cache),
	};

	return RUN_TESTS(tests, argc, argv);
}
