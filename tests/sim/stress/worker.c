/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A worker's random walk. */
#include <stdio.h>
#include <unistd.h>

#include "stress.h"

static bool is_up(const struct link *link)
{
	return link->ends[0].up && link->ends[1].up;
}

/* A few receives more than messages: shared ones may go to another link. */
static bool lacks_receives(const struct end *end)
{
	return end->shared_rx ||
	       length_of(&end->rx) < end->peer->sent - end->received;
}

/* True if no entry is due. Follows quiet sends with one that makes an entry. */
static bool push(struct end *end)
{
	struct queue *tx = &end->tx;

	while (lacks_receives(end) && post_receive(end))
		continue;
	if (length_of(tx) && op_at(tx, tx->tail - 1)->quiet)
		post_send(end, true);
	return !length_of(tx);
}

static void describe_stuck(struct link *link)
{
	for (int i = 0; i < SIDES; i++) {
		struct end *end = &link->ends[i];
		struct queue *rx = receives_of(end);

		printf("end %d is %s: %u sends and %u of the last %u "
		       "%sreceives "
		       "are open; %u messages sent, %u received\n",
		       i, end->up ? "up" : "not up", length_of(&end->tx),
		       count_open(rx), length_of(rx),
		       end->shared_rx ? "shared " : "", end->sent,
		       end->received);
	}
}

/* Left alone, a link finishes all its work, or says that it is down. */
static void settle_link(struct worker *worker, struct link *link)
{
	int64_t deadline = now_ms() + PATIENCE_MS;

	for (unsigned int turn = 0; !link->down; turn++) {
		bool done = is_up(link);

		for (int i = 0; i < SIDES; i++) {
			done &= is_up(link) && push(&link->ends[i]);
			link_read_events(&worker->sides[i]);
			side_drain(&worker->sides[i]);
		}
		if (done)
			return;
		if (now_ms() >= deadline) {
			describe_stuck(link);
			violation(__FILE__, __LINE__,
				  "a link finishes its work", 0);
		}
		if (turn > 8)
			usleep(50);
	}
}

static void disturb(struct worker *worker, struct end *end)
{
	switch (roll(worker, 4)) {
	case 0:
		link_shut_down(end);
		break;
	case 1:
		link_close_end(end);
		break;
	default:
		if (fault_mode != NO_FAULTS)
			faults_arm_one(&worker->random, &worker->tally);
	}
}

static void step(struct worker *worker)
{
	uint32_t index = roll(worker, LINKS), choice = roll(worker, 100);
	uint32_t burst = 1 + roll(worker, roll(worker, 8) ? 4 : RING);
	struct link *link = worker->links[index];
	struct end *end;

	if (!link) {
		link_open(worker, (int) index);
		return;
	}
	end = &link->ends[roll(worker, SIDES)];
	if (!roll(worker, link->down ? 10 : 300)) {
		link_close(link);
	} else if (choice < 25) {
		side_read(end->side, (int) roll(worker, CQS));
	} else if (choice < 37) {
		link_read_events(end->side);
	} else if (choice < (is_up(link) ? 39 : 60)) {
		settle_link(worker, link);
	} else if (!end->ep) {
		return;
	} else if (choice == 99 || (choice == 98 && fault_mode != NO_FAULTS)) {
		disturb(worker, end);
	} else if (choice % 2) {
		while (burst-- && post_receive(end))
			continue;
	} else {
		while (burst-- && is_up(link) && post_send(end, false))
			continue;
	}
}

static int start_listening(struct side *side, struct fid_pep **pep)
{
	int ret =
		fi_passive_ep(side->site->fabric, side->site->info, pep, NULL);

	if (ret)
		return ret;
	ret = fi_pep_bind(*pep, &side->eq->fid, 0);
	if (!ret)
		ret = fi_listen(*pep);
	if (ret)
		ALWAYS(fi_close(&(*pep)->fid));
	return ret;
}

void worker_run(struct worker *worker, unsigned int steps)
{
	if (fault_mode != NO_FAULTS)
		faults_arm_one(&worker->random, &worker->tally);
	for (int i = 0; i < SIDES; i++)
		side_open(&worker->sides[i]);
	if (!datagrams)
		PERSIST(start_listening(&worker->sides[1], &worker->pep));

	while (steps--)
		step(worker);

	for (int i = 0; i < LINKS; i++) {
		if (worker->links[i])
			link_close(worker->links[i]);
	}
	if (!datagrams)
		ALWAYS(fi_close(&worker->pep->fid));
	for (int i = 0; i < SIDES; i++)
		side_close(&worker->sides[i]);
}
