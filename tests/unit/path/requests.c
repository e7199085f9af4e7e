/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests how requests are merged, paced, retried, timed out and cancelled. */
#include <sys/wait.h>
#include <unistd.h>

#include "path/source/source.h"

#include "rig.h"

#define TIMEOUT_MS 20000

static void open_with(bool (*sa)(struct umad_sa_packet *mad))
{
	RIG_OPEN({"path_source", "umad"});
	rig.sa = sa;
}

static void answer_query(size_t n, int sl)
{
	struct umad_sa_packet mad = rig.log[n];

	mad_answer(&mad, sl);
	rig_deliver(&mad);
}

static bool is_busy(struct umad_sa_packet *mad)
{
	mad_refuse(mad, UMAD_STATUS_BUSY);
	return true;
}

static bool is_stopped(struct umad_sa_packet *mad)
{
	mad_refuse(mad, UMAD_STATUS_ATTR_NOT_SUPPORTED);
	return true;
}

static bool knows_no_path(struct umad_sa_packet *mad)
{
	mad_refuse(mad, 0x0300);
	return true;
}

static bool knows_only_host_2(struct umad_sa_packet *mad)
{
	return be64toh(record_of(mad)->dgid.global.interface_id) == 2 &&
	       rig_answers(mad);
}

static void equal_requests_in_flight_cost_one_query(void **state)
{
	struct sl_lookup *lookups[1000];

	open_with(rig_is_silent);
	for (size_t i = 0; i < COUNT(lookups); i++)
		lookups[i] = start(QUERY(2, .use = i % 3));
	REQUIRE(!sl_wake_clear(&rig.wake));
	answer_query(0, 5);
	REQUIRE(sl_wake_clear(&rig.wake));
	for (size_t i = 0; i < COUNT(lookups); i++)
		RETURNS(sl_of(lookups[i]), 5);
	RETURNS(rig.sent, 1);
}

static void a_window_of_queries_is_in_flight(void **state)
{
	open_with(rig_is_silent);
	for (int i = 0; i < 2 * SL_QUERY_WINDOW; i++)
		start(QUERY(2 + i));
	RETURNS(rig.sent, SL_QUERY_WINDOW);
	answer_query(7, 1);
	RETURNS(rig.sent, SL_QUERY_WINDOW + 1);
}

static void a_new_request_does_not_queue_behind_retries(void **state)
{
	struct sl_lookup *live;

	open_with(knows_only_host_2);
	for (int i = 0; i < 4 * SL_QUERY_WINDOW; i++)
		start(QUERY(3 + i));
	rig_advance(5000);
	live = start(QUERY(2));
	RETURNS(sl_of(live), 3);
}

/* Each pause lies in the upper half of a bound that doubles. */
static void expect_pauses(int first, int longest)
{
	bool jitter = false;
	int bound = first;

	REQUIRE(rig.sent > 10 && rig.sent < RIG_LOG);
	for (size_t i = 1; i < rig.sent; i++) {
		int64_t pause = rig.times[i] - rig.times[i - 1];

		/* The thread's timers may be one tick late. */
		assert_in_range(pause, bound / 2, bound + 4);
		jitter |= bound == longest && pause < bound - 4;
		bound = MIN(2 * bound, longest);
	}
	REQUIRE(jitter);
}

static void expect_timeout(struct sl_lookup *lookup, const char *cause)
{
	rig_advance(TIMEOUT_MS - 1);
	RETURNS(sl_lookup_status(lookup), -FI_EINPROGRESS);
	rig_advance(5);
	RETURNS(sl_lookup_status(lookup), -FI_ETIMEDOUT);
	CONTAINS(lookup->why.text, "from fe80::1 to fe80::2 (umad source)");
	CONTAINS(lookup->why.text, cause);
	CONTAINS(lookup->why.text, "FI_OFI_SL_PATH_TIMEOUT");
}

static void silence_gets_back_off_and_then_a_timeout(void **state)
{
	open_with(rig_is_silent);
	expect_timeout(start(QUERY(2)), "did not answer");
	expect_pauses(500, 1000);
	RETURNS(rig_counts().retries, rig.sent - 1);
}

static void busy_gets_back_off_and_then_a_timeout(void **state)
{
	open_with(is_busy);
	expect_timeout(start(QUERY(2)), "stayed busy");
	expect_pauses(8, 500);
}

static void a_stopped_sa_is_asked_like_a_silent_one(void **state)
{
	open_with(is_stopped);
	expect_timeout(start(QUERY(2)), "is not running");
	expect_pauses(500, 1000);
}

static void a_lookup_that_joins_late_ends_with_the_first(void **state)
{
	struct sl_lookup *early, *late;

	open_with(rig_is_silent);
	early = start(QUERY(2));
	rig_advance(TIMEOUT_MS - 10);
	late = start(QUERY(2));
	rig_advance(100);
	RETURNS(sl_lookup_status(early), -FI_ETIMEDOUT);
	RETURNS(sl_lookup_status(late), -FI_ETIMEDOUT);
}

static void requests_beyond_the_window_time_out_too(void **state)
{
	RIG_OPEN({"path_timeout", "100ms"});
	rig.sa = rig_is_silent;
	for (int i = 0; i < 2 * SL_QUERY_WINDOW; i++)
		start(QUERY(2 + i));
	rig_advance(105);
	RETURNS(rig_counts().failures, 2L * SL_QUERY_WINDOW);
}

static void a_reply_to_an_earlier_attempt_counts(void **state)
{
	struct sl_lookup *lookup;

	open_with(rig_is_silent);
	lookup = start(QUERY(2));
	rig_advance(3000);
	REQUIRE(rig.log[0].mad_hdr.tid != rig.log[1].mad_hdr.tid);
	answer_query(0, 6);
	RETURNS(sl_of(lookup), 6);
}

static void late_duplicate_and_foreign_replies_are_ignored(void **state)
{
	struct sl_lookup *lookup;

	open_with(rig_is_silent);
	lookup = start(QUERY(2));
	/* These IDs name an attempt that was not made, and another request. */
	for (int shift = 0; shift <= 16; shift += 16) {
		rig.log[1] = rig.log[0];
		rig.log[1].mad_hdr.tid ^= htobe64(1 << shift);
		answer_query(1, 9);
	}
	RETURNS(sl_lookup_status(lookup), -FI_EINPROGRESS);
	answer_query(0, 4);
	answer_query(0, 9);
	RETURNS(sl_of(start(QUERY(2))), 4);

	rig_advance(1000);
	sl_resolver_forget(rig.resolver, QUERY(2));
	lookup = start(QUERY(2));
	answer_query(0, 9);
	RETURNS(sl_lookup_status(lookup), -FI_EINPROGRESS);
	RETURNS(rig_counts().ignored, 4);
}

static void a_refusal_is_final_and_remembered_briefly(void **state)
{
	struct sl_lookup *lookup, again;

	open_with(knows_no_path);
	lookup = start(QUERY(2));
	RETURNS(sl_lookup_status(lookup), -FI_EHOSTUNREACH);
	CONTAINS(lookup->why.text, "knows no such path");

	rig.sa = rig_answers;
	rig_advance(1000);
	RETURNS(sl_lookup_start(&again, rig.resolver, QUERY(2), NULL),
		-FI_EHOSTUNREACH);
	assert_string_equal(again.why.text, lookup->why.text);
	RETURNS(rig.sent, 1);
	rig_advance(1000);
	RETURNS(sl_of(start(QUERY(2))), 3);
}

static void a_forgotten_refusal_lasts_only_a_second(void **state)
{
	open_with(knows_no_path);
	RETURNS(sl_lookup_status(start(QUERY(2))), -FI_EHOSTUNREACH);
	rig.sa = rig_answers;
	sl_resolver_forget(rig.resolver, QUERY(2));
	RETURNS(sl_lookup_status(start(QUERY(2))), -FI_EHOSTUNREACH);
	rig_advance(1000);
	RETURNS(sl_of(start(QUERY(2))), 3);
}

static void a_source_that_cannot_open_says_why_and_is_tried_again(void **state)
{
	struct sl_lookup *lookup;

	open_with(rig_answers);
	rig.open_error = -FI_EACCES;
	lookup = start(QUERY(2));
	RETURNS(sl_lookup_status(lookup), -FI_EACCES);
	CONTAINS(lookup->why.text, "the rig will not open");
	rig.open_error = 0;
	rig_advance(2000);
	RETURNS(sl_of(start(QUERY(2))), 3);
}

static void cancelling_one_waiter_leaves_the_others(void **state)
{
	struct sl_lookup *gone, *kept;

	open_with(rig_is_silent);
	gone = start(QUERY(2));
	kept = start(QUERY(2));
	sl_lookup_cancel(gone);
	answer_query(0, 5);
	RETURNS(sl_lookup_status(gone), -FI_ECANCELED);
	RETURNS(sl_of(kept), 5);
}

static void a_request_that_nobody_wants_is_not_repeated(void **state)
{
	open_with(rig_is_silent);
	sl_lookup_cancel(start(QUERY(2)));
	rig_advance(2 * TIMEOUT_MS);
	RETURNS(rig.sent, 1);
	REQUIRE(!sl_wake_clear(&rig.wake));
}

static void the_resolver_closes_with_queries_in_flight(void **state)
{
	open_with(rig_is_silent);
	for (int i = 0; i < 2 * SL_QUERY_WINDOW; i++)
		sl_lookup_cancel(start(QUERY(2 + i)));
	sl_resolver_put(rig.resolver);
	rig.resolver = NULL;
	RETURNS(rig.sent, SL_QUERY_WINDOW);
}

static void a_child_gets_an_error_and_the_parent_its_path(void **state)
{
	struct sl_lookup *lookup, other;
	int status;
	pid_t child;

	open_with(rig_is_silent);
	lookup = start(QUERY(2));
	child = fork();
	if (!child)
		_exit(sl_lookup_status(lookup) != -FI_EOPBADSTATE ||
		      sl_lookup_start(&other, rig.resolver, QUERY(3), NULL) !=
			      -FI_EOPBADSTATE);
	RETURNS(waitpid(child, &status, 0), child);
	RETURNS(status, 0);
	answer_query(0, 5);
	RETURNS(sl_of(lookup), 5);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(equal_requests_in_flight_cost_one_query),
		TEST(a_window_of_queries_is_in_flight),
		TEST(a_new_request_does_not_queue_behind_retries),
		TEST(silence_gets_back_off_and_then_a_timeout),
		TEST(busy_gets_back_off_and_then_a_timeout),
		TEST(a_stopped_sa_is_asked_like_a_silent_one),
		TEST(a_lookup_that_joins_late_ends_with_the_first),
		TEST(requests_beyond_the_window_time_out_too),
		TEST(a_reply_to_an_earlier_attempt_counts),
		TEST(late_duplicate_and_foreign_replies_are_ignored),
		TEST(a_refusal_is_final_and_remembered_briefly),
		TEST(a_forgotten_refusal_lasts_only_a_second),
		TEST(a_source_that_cannot_open_says_why_and_is_tried_again),
		TEST(cancelling_one_waiter_leaves_the_others),
		TEST(a_request_that_nobody_wants_is_not_repeated),
		TEST(the_resolver_closes_with_queries_in_flight),
		TEST(a_child_gets_an_error_and_the_parent_its_path),
	};

	return RUN_TESTS(tests, argc, argv);
}
