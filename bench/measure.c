/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes the contenders through the plan. bench/run starts it. */
#include <err.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "measure.h"

#define CONTENDERS_MAX 16

/* A contender keeps its pair for as long as it suits the points. */
struct entrant {
	void *pair;
	enum fi_threading threading;
	enum usage usage;
	int connections;
};

struct memory {
	double heap, resident;
};

static struct entrant entrants[CONTENDERS_MAX];
static const char *address;
static bool counting;

void record(const struct runner *runner, const char *metric, double value)
{
	printf("%s %s %s %s %.4f\n", runner->point->section,
	       runner->point->name, runner->contender->name, metric, value);
}

static struct memory memory_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();
	FILE *file = fopen("/proc/self/smaps_rollup", "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (strncmp(line, "Rss:", 4) != 0)
			continue;
		fclose(file);
		return (struct memory){
			.heap = (double) (heap.uordblks + heap.hblkhd),
			.resident = strtod(line + 4, NULL) * 1024,
		};
	}
	errx(EXIT_FAILURE, "cannot read /proc/self/smaps_rollup");
}

static void grow(struct entrant *entrant, const struct runner *runner)
{
	int connections = runner->point->connections;
	int endpoints = 2 * (connections - entrant->connections);
	const struct subject *subject = runner->contender->subject;
	struct memory before, after;

	count_pause();
	if (subject->open_peers)
		subject->open_peers(entrant->pair, connections);
	before = memory_in_use();
	subject->grow(entrant->pair, connections);
	entrant->connections = connections;
	/* A connection sets some things up when it is first used. */
	for (int sent = 0; sent < 2 * connections; sent += runner->load.window)
		send_window(runner);
	if (counting)
		return;
	after = memory_in_use();
	record(runner, "heap", (after.heap - before.heap) / endpoints);
	record(runner, "resident",
	       (after.resident - before.resident) / endpoints);
}

static void open_entrant(struct entrant *entrant,
			 const struct contender *contender,
			 const struct point *point)
{
	struct setup setup = {
		.address = address,
		.variant = contender->variant,
		.threading = point->threading,
		.usage = point->usage,
		.size_max = contender->size_max,
	};

	if (contender->setting)
		setenv(contender->setting, contender->value, 1);
	*entrant = (struct entrant){
		.pair = contender->subject->open(&setup),
		.threading = point->threading,
		.usage = point->usage,
		.connections = 1,
	};
	if (contender->setting)
		unsetenv(contender->setting);
}

static struct runner get_ready(int index, const struct point *point)
{
	const struct contender *contender = &contenders[index];
	struct entrant *entrant = &entrants[index];
	struct runner runner = {contender, point, point->load, NULL};

	if (!entrant->pair || entrant->threading != point->threading ||
	    entrant->usage != point->usage)
		open_entrant(entrant, contender, point);
	if (runner.load.window > contender->subject->window_max)
		runner.load.window = contender->subject->window_max;
	runner.pair = entrant->pair;
	if (point->connections > entrant->connections)
		grow(entrant, &runner);
	return runner;
}

static void measure_point(const struct point *point, const char *names)
{
	struct runner runners[CONTENDERS_MAX];
	int count = 0;

	for (int i = 0; i < CONTENDERS_MAX && contenders[i].name; i++) {
		if (listed(names, contenders[i].name) &&
		    takes_part(&contenders[i], point))
			runners[count++] = get_ready(i, point);
	}
	if (count)
		(counting ? count_point : time_point)(runners, count);
}

static void *do_nothing(void *arg)
{
	return arg;
}

/*
 * glibc's locks and system calls cost less until the first thread starts, and
 * only some contenders start one.
 */
static void have_had_a_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, do_nothing, NULL))
		errx(EXIT_FAILURE, "cannot start a thread");
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	if (argc != 5 || !listed("count,time", argv[1]))
		errx(2, "usage: measure count|time ADDRESS SECTION,...|all "
			"CONTENDER,...|all");
	counting = !strcmp(argv[1], "count");
	address = argv[2];
	have_had_a_thread();

	for (const struct point *point = points; point->name; point++) {
		if (listed(argv[3], point->section))
			measure_point(point, argv[4]);
	}
	if (fflush(stdout) || ferror(stdout))
		errx(EXIT_FAILURE, "could not write the results");
	/* The libraries' exit handlers expect their objects to be closed. */
	_exit(EXIT_SUCCESS);
}
