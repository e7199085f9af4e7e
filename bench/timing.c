/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Wall-clock time. The runners take short turns, so that whatever else the
 * machine does falls on all of them, and the report compares turn by turn.
 */
#include "measure.h"
#include "util.h"

/* A turn is well under a time slice, so most turns are not interrupted. */
#define TURN_NS 400000
#define TURNS_MIN 15
#define TURNS_MAX 301
#define POINT_NS (2 * NS_PER_SECOND)

static void run_round(const struct runner *runner)
{
	const struct subject *subject = runner->contender->subject;

	if (runner->point->work == EMPTY_READS)
		subject->read_empty(runner->pair, &runner->load);
	else
		send_window(runner);
}

/* Returns the nanoseconds for one unit. */
static double take_turn(const struct runner *runner)
{
	uint64_t start, elapsed, rounds = 0;

	/* The other runners have emptied the caches. */
	run_round(runner);
	start = now_ns();
	do {
		/* Ever longer batches keep the clock's own cost out. */
		for (uint64_t batch = rounds / 4 + 1; batch; batch--, rounds++)
			run_round(runner);
		elapsed = now_ns() - start;
	} while (elapsed < TURN_NS);
	return (double) elapsed / (double) rounds / round_units(runner);
}

void time_point(const struct runner *runners, int count)
{
	uint64_t end;

	if (runners->point->work == READS_ALONE)
		return;
	for (int i = 0; i < count; i++)
		take_turn(&runners[i]);
	end = now_ns() + POINT_NS;
	for (int turn = 0; turn < TURNS_MAX; turn++) {
		if (turn >= TURNS_MIN && now_ns() > end)
			break;
		for (int i = 0; i < count; i++) {
			/* Reverse the order on every other turn. */
			int next = turn % 2 ? count - 1 - i : i;

			record(&runners[next], "ns", take_turn(&runners[next]));
		}
	}
}
