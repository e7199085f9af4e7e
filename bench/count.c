/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells callgrind what to count: the calls into a subject, and no waiting. */
#include <stdio.h>
#include <unistd.h>

#include <valgrind/callgrind.h>

#include "measure.h"
#include "tally.h"

/* Enough to take in what happens only when a queue wraps or runs low. */
#define SMALL_MESSAGES 1536
#define ROUNDS_MIN 4
#define ROUNDS_MAX 384
#define BYTES_MAX (2 << 20)

/* Lets the device finish, so that a read finds all that it can. */
#define SETTLE_US 200

#define COUNTED(statement)                                                     \
	do {                                                                   \
		CALLGRIND_TOGGLE_COLLECT;                                      \
		statement;                                                     \
		CALLGRIND_TOGGLE_COLLECT;                                      \
	} while (0)

static void run_round(const struct runner *runner)
{
	const struct subject *subject = runner->contender->subject;
	unsigned int turns = 0;
	bool done;

	if (runner->point->work == EMPTY_READS) {
		COUNTED(subject->read_empty(runner->pair, &runner->load));
		return;
	}
	if (runner->point->work == READS_ALONE)
		post_window(runner);
	else
		COUNTED(post_window(runner));
	do {
		keep_waiting(&turns);
		usleep(SETTLE_US);
		COUNTED(done = subject->drain(runner->pair, &runner->load));
	} while (!done);
}

static int choose_rounds(const struct load *load)
{
	size_t messages = SMALL_MESSAGES, rounds;

	if (messages * load->size > BYTES_MAX)
		messages = BYTES_MAX / load->size;
	rounds = messages / load->window;
	if (rounds < ROUNDS_MIN)
		return ROUNDS_MIN;
	return rounds > ROUNDS_MAX ? ROUNDS_MAX : (int) rounds;
}

static void run_rounds(const struct runner *runner, int rounds)
{
	while (rounds--)
		run_round(runner);
}

static void count_runner(const struct runner *runner)
{
	int rounds = choose_rounds(&runner->load);
	int units = rounds * round_units(runner);
	struct tally tally;
	char label[128];

	/*
	 * The first rounds pay for lazy binding and for growing pools. A dump
	 * clears them all, where zeroing would keep the cost of PLT entries.
	 */
	run_rounds(runner, rounds / 4);
	CALLGRIND_DUMP_STATS_AT("warm-up");
	run_rounds(runner, rounds);
	snprintf(label, sizeof(label), "%s %s %s %d", runner->point->section,
		 runner->point->name, runner->contender->name, units);
	CALLGRIND_DUMP_STATS_AT(label);

	/* A tally costs instructions, so it has rounds of its own. */
	if (!runner->point->tallied)
		return;
	tally_start();
	run_rounds(runner, rounds);
	tally = tally_stop();
	record(runner, "polls", (double) tally.polls / units);
	record(runner, "send-doorbells", (double) tally.sends / units);
	record(runner, "receive-doorbells", (double) tally.receives / units);
}

void count_point(const struct runner *runners, int count)
{
	CALLGRIND_START_INSTRUMENTATION;
	for (int i = 0; i < count; i++)
		count_runner(&runners[i]);
}

void count_pause(void)
{
	CALLGRIND_STOP_INSTRUMENTATION;
}
