/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <pthread.h>
#include <stdio.h>

#include "stress.h"

#define STEPS 3000

bool datagrams, pooled;

static void *work(void *worker)
{
	worker_run(worker, STEPS);
	return NULL;
}

static void choose_settings(struct worker *rng)
{
	datagrams = !roll(rng, 4);
	pooled = !roll(rng, 4);
	if (pooled)
		set_env("FI_OFI_SL_RX_POOL", roll(rng, 2) ? "2x400" : "30x400");
	choose_device_settings(&rng->random);
}

static void open_site(struct site *site, int host, enum fi_threading threading)
{
	char name[IBV_SYSFS_NAME_MAX];

	snprintf(name, sizeof(name), "%s%s", sim_device_name(host),
		 datagrams ? "-dgram" : "");
	site_find(site, host,
		  node_hints(OPTIONS(.threading = threading, .domain = name,
				     .type = datagrams ? FI_EP_DGRAM
						       : FI_EP_MSG)));
	site_open(site);
}

static void run_round(uint32_t max_workers, struct tally *tally)
{
	struct worker *workers = scratch(MAX_WORKERS * sizeof(*workers));
	struct site sites[MAX_WORKERS][SIDES];
	pthread_t threads[MAX_WORKERS];
	uint32_t count, domains;

	for (int i = 0; i < MAX_WORKERS; i++)
		workers[i].random = scramble(seed * MAX_WORKERS + i);
	count = 1 + roll(workers, MAX_WORKERS) % max_workers;
	domains = roll(workers, 3) ? 1 : count;
	choose_settings(workers);
	if (fault_mode != NO_FAULTS)
		faults_arm_one(&workers->random, tally);

	for (uint32_t i = 0; i < count; i++) {
		for (int host = 0; host < SIDES; host++) {
			if (i < domains)
				open_site(&sites[i][host], host,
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
		tally_add(tally, &workers[i].tally);
	}
	for (uint32_t i = 0; i < domains * SIDES; i++)
		site_close(&sites[i / SIDES][i % SIDES]);
}

int main(int argc, char **argv)
{
	return run_rounds(argc, argv, "links", run_round);
}
