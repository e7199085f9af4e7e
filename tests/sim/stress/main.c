/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "stress.h"

#define MAX_WORKERS 4
#define STEPS 3000

static const char usage[] =
	"usage: stress [-s SEED] [-n ROUNDS] [-j THREADS] [-f] [-w]\n"
	"Runs rounds with the seeds from SEED (1) on: 30, or ROUNDS. A round\n"
	"has up to THREADS (4) workers. With -f, a CQ cannot be resized.\n"
	"With -w, the device has the ibv_wr_ calls.\n";

enum fault_mode fault_mode;
bool datagrams, pooled;
static uint64_t seed = 1;

void violation(const char *file, int line, const char *text, long got)
{
	printf("%s:%d: %s: %s\nThe round was: -s %" PRIu64 " -n 1\n", file,
	       line, text, got ? fi_strerror((int) labs(got)) : "does not hold",
	       seed);
	fflush(stdout);
	signal(SIGABRT, SIG_DFL);
	abort();
}

static void *work(void *worker)
{
	worker_run(worker, STEPS);
	return NULL;
}

static void choose_settings(struct worker *rng)
{
	static const char *const batches[] = {"1", "2", "7", "64"};
	static const char *const sources[] = {"cm", "umad", "qp"};

	datagrams = !roll(rng, 4);
	pooled = !roll(rng, 4);
	if (pooled)
		set_env("FI_OFI_SL_RX_POOL", roll(rng, 2) ? "2x400" : "30x400");
	set_env("FI_OFI_SL_CQ_BATCH", batches[roll(rng, COUNT(batches))]);
	set_env("FI_OFI_SL_PATH_SOURCE", sources[roll(rng, COUNT(sources))]);
	/* Retries that take microseconds. */
	set_env("FI_OFI_SL_ACK_TIMEOUT", "3");
	set_env("FI_OFI_SL_RNR_TIMER", "8");
}

static void add(struct tally *sum, const struct tally *part)
{
	sum->links += part->links;
	sum->messages += part->messages;
	sum->successes += part->successes;
	sum->errors += part->errors;
	sum->faults += part->faults;
}

static void run_round(uint32_t max_workers, struct tally *tally)
{
	struct worker *workers = scratch(MAX_WORKERS * sizeof(*workers));
	struct site sites[MAX_WORKERS][SIDES];
	pthread_t threads[MAX_WORKERS];
	uint32_t count, domains;

	for (int i = 0; i < MAX_WORKERS; i++)
		workers[i].random = scramble(seed * MAX_WORKERS + i);
	fault_mode = seed % FAULT_MODES;
	count = 1 + roll(workers, MAX_WORKERS) % max_workers;
	domains = roll(workers, 3) ? 1 : count;
	choose_settings(workers);
	if (fault_mode != NO_FAULTS)
		faults_arm_one(workers);

	for (uint32_t i = 0; i < count; i++) {
		for (int host = 0; host < SIDES; host++) {
			if (i < domains)
				site_open(&sites[i][host], host,
					  domains == count ? FI_THREAD_DOMAIN
							   : FI_THREAD_SAFE);
			workers[i].sides[host].worker = &workers[i];
			workers[i].sides[host].site = &sites[i % domains][host];
		}
	}
	for (uint32_t i = 0; i < count; i++)
		ALWAYS(pthread_create(&threads[i], NULL, work, &workers[i]));
	for (uint32_t i = 0; i < count; i++) {
		ALWAYS(pthread_join(threads[i], NULL));
		add(tally, &workers[i].tally);
	}
	for (uint32_t i = 0; i < domains * SIDES; i++)
		site_close(&sites[i / SIDES][i % SIDES]);
	faults_disarm();
}

static void check_device(int descriptors)
{
	for (int host = 0; host < SIDES; host++) {
		struct sim_counts counts = sim_counts(host);

		MUST(!counts.cq_overruns && !counts.refused_posts);
		MUST(!counts.empty_buffers);
		MUST(!counts.qps && !counts.cqs && !counts.mrs && !counts.ahs);
	}
	MUST(open_descriptors() == descriptors);
}

static uint64_t number(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);

	if (*end || *text < '1' || *text > '9') {
		fputs(usage, stderr);
		exit(2);
	}
	return value;
}

int main(int argc, char **argv)
{
	struct sim_config config = {.hosts = SIDES, .cm_timeout_ms = 20};
	uint64_t rounds = 30, threads = MAX_WORKERS;
	struct tally tally = {0};
	int descriptors;

	for (int option; (option = getopt(argc, argv, "s:n:j:fw")) != -1;) {
		if (option == 's')
			seed = number(optarg);
		else if (option == 'n')
			rounds = number(optarg);
		else if (option == 'j')
			threads = number(optarg);
		else if (option == 'f')
			config.no_resize_cq = true;
		else if (option == 'w')
			config.wr_calls = true;
		else
			number("");
	}
	sim_setup(&config);
	faults_start();
	descriptors = open_descriptors();
	for (; rounds--; seed++) {
		run_round(MIN(threads, MAX_WORKERS), &tally);
		check_device(descriptors);
	}
	printf("%" PRIu64 " links, %" PRIu64 " messages, %" PRIu64
	       " successes, %" PRIu64 " errors, %" PRIu64 " faults\n",
	       tally.links, tally.messages, tally.successes, tally.errors,
	       tally.faults);
	return 0;
}
