/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <pthread.h>
#include <stdio.h>

#include "stress.h"

#define STEPS 3000

uint32_t eager_size;
bool hosts_die;
bool replays_breaks;

static void *work(void *worker)
{
	worker_run(worker, STEPS);
	return NULL;
}

static void set_number(const char *name, uint32_t value)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", value);
	set_env(name, text);
}

static void choose_settings(uint64_t *random)
{
	static const uint32_t eager_sizes[] = {128, 250, 1000, 4096, 16384};

	choose_device_settings(random);
	eager_size = eager_sizes[draw(random, COUNT(eager_sizes))];
	set_number("FI_OFI_RXM_BUFFER_SIZE", eager_size);
	if (draw(random, 2))
		set_number("FI_OFI_RXM_SAR_LIMIT",
			   eager_size * draw(random, 4));
	if (draw(random, 3))
		set_number("FI_AV_REMOVE_CLEANUP", draw(random, 2));
	set_number("FI_OFI_RXM_MSG_TX_SIZE", 1 + draw(random, 12));
	if (draw(random, 3))
		set_number("FI_OFI_RXM_MSG_RX_SIZE", 1 + draw(random, 16));
	set_number("FI_OFI_RXM_USE_RNDV_WRITE", !draw(random, 3));
	set_number("FI_OFI_RXM_CM_PROGRESS_INTERVAL", 0);
	/* A member that lingers keeps its worker from serving its peers. */
	set_env("FI_OFI_SL_LINGER_TIMEOUT", "1ms");
	/* The stall timer finds lost peers, but would hide a lost wake-up. */
	set_env("FI_OFI_SL_STALL_TIMEOUT",
		fault_mode == NO_FAULTS ? "60min" : "20ms");

	replays_breaks = fault_mode == NO_FAULTS && draw(random, 3);
	set_number("FI_OFI_SL_REPEAT_WRITES",
		   replays_breaks || draw(random, 2));
	/* Without this, a dead host would hold its peers up for minutes. */
	if (fault_mode != NO_FAULTS)
		set_env("FI_OFI_SL_RECONNECT_TIMEOUT",
			draw(random, 3) ? "50ms" : "0");

	scarce_memory = fault_mode != NO_FAULTS && draw(random, 2);
	hosts_die = fault_mode != NO_FAULTS && !draw(random, 3);
	/* A QP that asks for paths would stay dead, as the domain lives on. */
	if (hosts_die)
		set_env("FI_OFI_SL_PATH_SOURCE",
			draw(random, 2) ? "cm" : "umad");
}

static void find_site(struct site *site, int host, enum fi_threading threading,
		      uint64_t *random)
{
	struct fi_info *hints = node_hints(
		OPTIONS(.type = FI_EP_RDM, .threading = threading,
			.domain = sim_device_name(host),
			.caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC |
				FI_DIRECTED_RECV | FI_MULTI_RECV | FI_SOURCE,
			.progress = draw(random, 3) ? FI_PROGRESS_MANUAL
						    : FI_PROGRESS_AUTO));

	if (draw(random, 2))
		hints->domain_attr->mr_mode &= ~FI_MR_LOCAL;
	site_find(site, host, hints);
}

static void open_members(struct worker *worker, struct site sites[HOSTS])
{
	worker->sleeps = roll(worker, 2);
	for (int i = 0; i < MEMBERS; i++) {
		struct member *member = &worker->members[i];

		member->worker = worker;
		member->number = i;
		member->host = (i + worker->number) % HOSTS;
		member->site = &sites[member->host];
	}
	for (int i = 0; i < MEMBERS; i++)
		member_open(&worker->members[i]);
}

static void run_round(uint32_t max_workers, struct tally *tally)
{
	uint64_t random = scramble(seed);
	uint32_t count = 1 + draw(&random, MAX_WORKERS) % max_workers;
	bool share = draw(&random, 3);
	uint32_t domains = share ? 1 : count;
	struct worker *workers = scratch(count * sizeof(*workers));
	struct site sites[MAX_WORKERS][HOSTS];
	pthread_t threads[MAX_WORKERS];

	choose_settings(&random);
	for (uint32_t i = 0; i < domains * HOSTS; i++)
		find_site(&sites[i / HOSTS][i % HOSTS], (int) (i % HOSTS),
			  share ? FI_THREAD_SAFE : FI_THREAD_DOMAIN, &random);
	/* libfabric 1.17 leaks rxm's list if a fault hits fi_getinfo(). */
	if (fault_mode != NO_FAULTS)
		faults_arm_one(&random, tally);
	for (uint32_t i = 0; i < domains * HOSTS; i++)
		site_open(&sites[i / HOSTS][i % HOSTS]);
	for (uint32_t i = 0; i < count; i++) {
		workers[i].random = scramble(random + i + 1);
		workers[i].number = (int) i;
		workers[i].neighbour = share ? &workers[(i + 1) % count] : NULL;
		open_members(&workers[i], sites[i % domains]);
	}

	for (uint32_t i = 0; i < count; i++)
		ALWAYS(pthread_create(&threads[i], NULL, work, &workers[i]));
	for (uint32_t i = 0; i < count; i++) {
		ALWAYS(pthread_join(threads[i], NULL));
		tally_add(tally, &workers[i].tally);
	}
	for (uint32_t i = 0; i < count * MEMBERS; i++)
		member_close(&workers[i / MEMBERS].members[i % MEMBERS]);
	for (uint32_t i = 0; i < domains * HOSTS; i++)
		site_close(&sites[i / HOSTS][i % HOSTS]);
}

int main(int argc, char **argv)
{
	patterns_init();
	return run_rounds(argc, argv, "endpoints", run_round);
}
