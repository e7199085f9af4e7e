/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "frame.h"

static const char usage[] =
	"usage: %s [-s SEED] [-n ROUNDS] [-j THREADS] [-f] [-w]\n"
	"Runs rounds with the seeds from SEED (1) on: 30, or ROUNDS. A round\n"
	"has up to THREADS (4) workers. With -f, a CQ cannot be resized.\n"
	"With -w, the device has the ibv_wr_ calls.\n";

uint64_t seed = 1;
enum fault_mode fault_mode;
bool scarce_memory = true;

void violation(const char *file, int line, const char *text, long got)
{
	printf("%s:%d: %s: %s\nThe round was: -s %" PRIu64 " -n 1\n", file,
	       line, text, got ? fi_strerror((int) labs(got)) : "does not hold",
	       seed);
	fflush(stdout);
	signal(SIGABRT, SIG_DFL);
	abort();
}

void tally_add(struct tally *sum, const struct tally *part)
{
	sum->opened += part->opened;
	sum->messages += part->messages;
	sum->successes += part->successes;
	sum->errors += part->errors;
	sum->faults += part->faults;
}

void choose_device_settings(uint64_t *random)
{
	static const char *const batches[] = {"1", "2", "7", "64"};
	static const char *const sources[] = {"cm", "umad", "qp"};

	set_env("FI_OFI_SL_CQ_BATCH", batches[draw(random, COUNT(batches))]);
	set_env("FI_OFI_SL_PATH_SOURCE", sources[draw(random, COUNT(sources))]);
	/* Retries that take microseconds. */
	set_env("FI_OFI_SL_ACK_TIMEOUT", "3");
	set_env("FI_OFI_SL_RNR_TIMER", "8");
}

void site_find(struct site *site, int host, const struct fi_info *hints)
{
	bool named = hints->ep_attr->type != FI_EP_DGRAM;

	PERSIST(fi_getinfo(API_VERSION, named ? sim_address(host, 1) : NULL,
			   NULL, named ? FI_SOURCE : 0, hints, &site->info));
}

void site_open(struct site *site)
{
	PERSIST(fi_fabric(site->info->fabric_attr, &site->fabric, NULL));
	PERSIST(fi_domain(site->fabric, site->info, &site->domain, NULL));
}

void site_close(struct site *site)
{
	ALWAYS(fi_close(&site->domain->fid));
	ALWAYS(fi_close(&site->fabric->fid));
	fi_freeinfo(site->info);
}

static void check_device(int descriptors)
{
	for (int host = 0; host < HOSTS; host++) {
		struct sim_counts counts = sim_counts(host);

		MUST(!counts.cq_overruns && !counts.refused_posts);
		MUST(!counts.empty_buffers);
		MUST(!counts.qps && !counts.cqs && !counts.mrs && !counts.ahs);
	}
	MUST(!sim_cm_ids());
	MUST(open_descriptors() == descriptors);
}

static uint64_t number(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);

	if (*end || *text < '1' || *text > '9') {
		fprintf(stderr, usage, program_invocation_short_name);
		exit(2);
	}
	return value;
}

int run_rounds(int argc, char **argv, const char *opened,
	       void (*run_round)(uint32_t max_workers, struct tally *tally))
{
	struct sim_config config = {.hosts = HOSTS, .cm_timeout_ms = 20};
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
	clock_start();
	descriptors = open_descriptors();
	for (; rounds--; seed++) {
		fault_mode = seed % FAULT_MODES;
		run_round(MIN(threads, MAX_WORKERS), &tally);
		faults_disarm();
		check_device(descriptors);
	}
	printf("%" PRIu64 " %s, %" PRIu64 " messages, %" PRIu64
	       " successes, %" PRIu64 " errors, %" PRIu64 " faults\n",
	       tally.opened, opened, tally.messages, tally.successes,
	       tally.errors, tally.faults);
	return 0;
}
