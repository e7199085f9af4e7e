/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The ways of measuring one point. Each prints lines on stdout, of the form
 * "SECTION POINT CONTENDER METRIC VALUE", for bench/run to collect.
 */
#ifndef MEASURE_H
#define MEASURE_H

#include "plan.h"

/* A contender that is ready for a point. */
struct runner {
	const struct contender *contender;
	const struct point *point;
	struct load load;
	void *pair;
};

static inline void post_window(const struct runner *runner)
{
	const struct subject *subject = runner->contender->subject;

	if (runner->point->work == CHAINED_MESSAGES)
		subject->post_chained(runner->pair, &runner->load);
	else if (runner->point->work == CHAINED_SENDS)
		subject->post_chained_sends(runner->pair, &runner->load);
	else
		subject->post(runner->pair, &runner->load);
}

/* Posts a window, and spins until it has arrived. */
static inline void send_window(const struct runner *runner)
{
	const struct subject *subject = runner->contender->subject;
	unsigned int turns = 0;

	post_window(runner);
	while (!subject->drain(runner->pair, &runner->load))
		keep_waiting(&turns);
}

/* The messages, completions or empty reads in one round. */
static inline int round_units(const struct runner *runner)
{
	return runner->load.window *
	       (runner->point->work == READS_ALONE ? 2 : 1);
}

void record(const struct runner *runner, const char *metric, double value);

/*
 * Under callgrind: has it write a profile for each runner, labelled "SECTION
 * POINT CONTENDER UNITS", and records the calls into the driver.
 */
void count_point(const struct runner *runners, int count);

/* Lets a long set-up run faster under callgrind, until the next point. */
void count_pause(void);

/* Records the time for one unit several times, with the runners in turn. */
void time_point(const struct runner *runners, int count);

#endif /* MEASURE_H */
