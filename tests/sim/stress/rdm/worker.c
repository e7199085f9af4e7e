/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A worker's random walk. */
#include "stress.h"

/* The adapter ends most requests as they are posted. This lets them pile up. */
static void outage_start(struct worker *worker, int host)
{
	if (worker->outage_steps)
		return;
	worker->outage_host = host;
	worker->outage_steps = 1 + roll(worker, 100);
	worker->link_is_down = fault_mode != NO_FAULTS && !roll(worker, 4);
	if (worker->link_is_down)
		sim_set_link(host, 1, false);
	else
		sim_hold_sends(host, true);
}

static void outage_end(struct worker *worker)
{
	if (!worker->outage_steps)
		return;
	worker->outage_steps = 0;
	if (worker->link_is_down)
		sim_set_link(worker->outage_host, 1, true);
	else
		sim_hold_sends(worker->outage_host, false);
}

static void disturb(struct member *member)
{
	struct worker *worker = member->worker;

	if (replays_breaks && roll(worker, 8)) {
		break_one(worker);
	} else if (!roll(worker, fault_mode == NO_FAULTS ? 4 : 12)) {
		member_stop(member);
	} else if (!roll(worker, 8)) {
		member_forget(member, (int) roll(worker, MEMBERS));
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

	if (worker->outage_steps > 1)
		worker->outage_steps--;
	else
		outage_end(worker);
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
		outage_end(worker);
		settle_all(worker);
	} else {
		outage_start(worker, member->host);
	}
}

void worker_run(struct worker *worker, unsigned int steps)
{
	for (int i = 0; i < MEMBERS; i++)
		member_start(&worker->members[i]);
	while (steps--)
		step(worker);
	outage_end(worker);
	if (roll(worker, 4))
		settle_all(worker);
	for (int i = 0; i < MEMBERS; i++) {
		if (worker->members[i].ep)
			member_stop(&worker->members[i]);
	}
}
