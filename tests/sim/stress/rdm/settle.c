/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Left alone, the members reach each other again and finish all their work.
 * Each stage returns false if a host has died, and settling then starts afresh.
 */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "stress.h"

struct wait {
	struct worker *worker;
	const char *what;
	int64_t deadline;
	unsigned int idle_turns;
};

static struct wait wait_for(struct worker *worker, const char *what)
{
	return (struct wait){worker, what, now_ms() + PATIENCE_MS, 0};
}

static void describe_ops(const struct member *member, const struct op *ops)
{
	for (const struct op *op = ops; op < ops + OPS; op++) {
		if (op->open)
			printf("member %d has open: kind %d, peer %d, %zu "
			       "bytes%s\n",
			       member->number, op->kind, op->peer,
			       op->buffer.size, op->quiet ? ", quiet" : "");
	}
}

static void give_up(const struct wait *wait)
{
	for (int i = 0; i < MEMBERS; i++) {
		const struct member *member = &wait->worker->members[i];

		describe_ops(member, member->sends);
		describe_ops(member, member->receives);
		for (int peer = 0; peer < MEMBERS; peer++) {
			if (!member->flows[peer].fenced)
				printf("member %d has not reached %d\n", i,
				       peer);
		}
	}
	violation(__FILE__, __LINE__, wait->what, 0);
}

/* A lost wake-up makes this sleep until the deadline. */
static void sleep_on_cqs(const struct wait *wait)
{
	struct pollfd fds[2 * MEMBERS];

	for (size_t i = 0; i < COUNT(fds); i++) {
		struct member *member = &wait->worker->members[i / 2];
		struct fid *cq = &member->cqs[i % 2]->fid;
		int ret = fi_trywait(member->site->fabric, &cq, 1);

		if (ret == -FI_EAGAIN || !TRY(ret, fault_mode != NO_FAULTS))
			return;
		fds[i].events = POLLIN;
		ALWAYS(fi_control(cq, FI_GETWAIT, &fds[i].fd));
	}
	if (!poll(fds, COUNT(fds), PATIENCE_MS))
		give_up(wait);
}

/*
 * Reads all CQs. @entry_is_due says that it may sleep until one has an entry.
 */
static bool take_turn(struct wait *wait, bool entry_is_due)
{
	struct worker *worker = wait->worker;
	bool found = false;

	for (int i = 0; i < MEMBERS; i++) {
		if (member_is_dead(&worker->members[i]))
			return false;
		found |= member_drain(&worker->members[i]);
	}
	wait->idle_turns = found ? 0 : wait->idle_turns + 1;
	if (now_ms() >= wait->deadline)
		give_up(wait);
	/* Nothing wakes the dead. */
	if (!found && entry_is_due && worker->sleeps && !hosts_die)
		sleep_on_cqs(wait);
	else if (wait->idle_turns > 8)
		usleep(50);
	return true;
}

static bool has_open_fence(const struct member *member, int peer)
{
	for (const struct op *op = member->sends; op < member->sends + OPS;
	     op++) {
		if (op->open && op->is_fence && op->peer == peer)
			return true;
	}
	return false;
}

/* Afterwards, all that was sent before has arrived or is lost for good. */
static bool fence(struct worker *worker)
{
	struct wait wait = wait_for(worker, "the members reach each other");
	bool done, all_posted;

	for (int i = 0; i < MEMBERS * MEMBERS; i++) {
		struct flow *flow =
			&worker->members[i / MEMBERS].flows[i % MEMBERS];

		flow->fenced = !flow->used && !flow->shaken;
	}
	do {
		done = all_posted = true;
		for (int i = 0; i < MEMBERS * MEMBERS; i++) {
			struct member *member = &worker->members[i / MEMBERS];
			int peer = i % MEMBERS;

			if (member->flows[peer].fenced)
				continue;
			done = false;
			all_posted &= has_open_fence(member, peer) ||
				      post_fence(member, peer);
		}
	} while (!done && take_turn(&wait, all_posted));
	return done;
}

static bool end_receives(struct member *member)
{
	struct wait wait = wait_for(member->worker, "every receive ends");
	bool done, all_posted;

	do {
		done = all_posted = true;
		for (struct op *op = member->receives;
		     op < member->receives + OPS; op++) {
			hasten_receive(op);
			done &= !op->open;
			all_posted &= !op->open || op->kind != OP_CLAIMED;
		}
	} while (!done && take_turn(&wait, all_posted));
	return done;
}

static bool take_waiting_messages(struct member *member, uint64_t kind)
{
	for (;;) {
		struct op *op = post_catch_all(member, kind);

		if (!end_receives(member))
			return false;
		if (op && op->was_cancelled)
			return true;
		MUST(member->spoilt <= MAX_MESSAGES);
	}
}

static bool receive_everything(struct worker *worker)
{
	bool alive = true;

	worker->all_arrived = true;
	for (int i = 0; i < MEMBERS && alive; i++) {
		struct member *member = &worker->members[i];

		alive = end_receives(member) &&
			take_waiting_messages(member, FI_TAGGED) &&
			take_waiting_messages(member, FI_MSG);
	}
	worker->all_arrived = false;
	return alive;
}

static bool end_loud_sends(struct worker *worker)
{
	struct wait wait = wait_for(worker, "every send ends");
	bool done;

	do {
		done = true;
		for (int i = 0; i < MEMBERS * OPS; i++) {
			struct op *op =
				&worker->members[i / OPS].sends[i % OPS];

			done &= !op->open || op->quiet;
		}
	} while (!done && take_turn(&wait, true));
	return done;
}

static void revive(struct member *member)
{
	if (member_is_dead(member))
		member_stop(member);
	if (!member->ep)
		member_start(member);
}

/*
 * A large quiet send that was discarded may need two round trips to end, hence
 * the last two fences.
 */
static bool try_settle(struct worker *worker)
{
	for (int i = 0; i < MEMBERS; i++)
		revive(&worker->members[i]);
	return fence(worker) && receive_everything(worker) &&
	       end_loud_sends(worker) && fence(worker) && fence(worker);
}

void settle_all(struct worker *worker)
{
	while (!try_settle(worker))
		continue;
	for (int i = 0; i < MEMBERS * OPS; i++) {
		struct op *op = &worker->members[i / OPS].sends[i % OPS];

		if (op->open)
			model_quiet_end(op);
	}
	model_settled(worker);
}
