/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A benchmark: how much faster one fi_av_insert() of 124 addresses is than 124
 * of one, when the SA takes 1 ms. It prints medians, and judges nothing.
 */
#include <time.h>

#include "support/star.h"

#define PEERS 124
#define ROUNDS 9

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

/* Each time with a new resolver, so that its start is counted too. */
static double time_inserts(void **state, int at_once)
{
	struct star *star;
	double took;

	use_source(state);
	star = star_open(1 + PEERS);
	SET_SA(.latency_us = 1000);
	took = -seconds();
	for (int i = 1; i <= PEERS; i += at_once)
		RETURNS(fi_av_insert(star->nodes[0]->av, &star->names[i],
				     at_once, NULL, 0, NULL),
			at_once);
	took += seconds();
	REQUIRE(sim_sa_counts().queries >= PEERS);
	OK(sim_test_end(state));
	return took;
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *) a > *(const double *) b) -
	       (*(const double *) a < *(const double *) b);
}

static double median_ms(double *times)
{
	qsort(times, ROUNDS, sizeof(*times), ascending);
	return 1000 * times[ROUNDS / 2];
}

static void measure(void **state)
{
	double singly[ROUNDS], together[ROUNDS];

	for (int i = 0; i < ROUNDS; i++) {
		singly[i] = time_inserts(state, 1);
		together[i] = time_inserts(state, PEERS);
	}
	printf("# %s: one by one %.1f ms, together %.1f ms, ratio %.1f\n",
	       (const char *) *state, median_ms(singly), median_ms(together),
	       median_ms(singly) / median_ms(together));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {EACH_SOURCE(measure)};

	sim_setup(&(struct sim_config){.hosts = 1 + PEERS});
	return RUN_TESTS(tests, argc, argv);
}
