/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A worker's random walk. */
#include "stress.h"

static void disturb(struct member *member)
{
	struct worker *worker = member->worker;

	if (!roll(worker, fault_mode == NO_FAULTS ? 4 : 12)) {
		member_stop(member);
	} else if (hosts_die && !roll(worker, 20)) {
		worker->tally.faults++;
		kill_host(member->host);
	} else if (fault_mode != NO_FAULTS) {
		faults_arm_one(&worker->random, &worker->tally);
	}
}

/* This takes no entry, so the neighbour's model stays its own. */
static void nudge_neighbour(struct worker *worker)
{
	struct member *member =
		&worker->neighbour->members[roll(worker, MEMBERS)];
	ssize_t ret = fi_cq_read(member->cqs[roll(worker, 2)], NULL, 0);

	TRY(ret, ret == -FI_EAGAIN || ret == -FI_EAVAIL);
}

static void step(struct worker *worker)
{
	struct member *member = &worker->members[roll(worker, MEMBERS)];
	uint32_t burst = 1 + roll(worker, roll(worker, 8) ? 4 : 100);
	uint32_t choice = roll(worker, 100);
	int peer = (int) roll(worker, MEMBERS);

	if (member_is_dead(member))
		member_stop(member);
	if (!member->ep) {
		if (choice < 20)
			member_start(member);
	} else if (choice < 30) {
		member_read(member, (int) roll(worker, 2));
	} else if (choice < 60) {
		while (burst-- && post_send(member, peer))
			continue;
	} else if (choice < 80) {
		while (burst-- && post_receive(member))
			continue;
	} else if (choice < 90) {
		hasten_receive(&member->receives[roll(worker, OPS)]);
	} else if (choice < 97) {
		if (worker->neighbour)
			nudge_neighbour(worker);
	} else if (choice < 99) {
		disturb(member);
	} else if (roll(worker, 2)) {
		settle_all(worker);
	}
}

void worker_run(struct worker *worker, unsigned int steps)
{
	for (int i = 0; i < MEMBERS; i++)
		member_start(&worker->members[i]);
	while (steps--)
		step(worker);
	if (roll(worker, 4))
		settle_all(worker);
	for (int i = 0; i < MEMBERS; i++) {
		if (worker->members[i].ep)
			member_stop(&worker->members[i]);
	}
}
