/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What breaks a connection, and what the provider may do about it. */
#include "stress.h"

/* Relaxed, so that they order no threads for ThreadSanitizer. */
static atomic_uint deaths[HOSTS];

static int other_sl(int from, int to, const struct ibv_path_record *asked)
{
	return 8 + sim_default_sl(from, to);
}

void break_one(struct worker *worker)
{
	int host = (int) roll(worker, HOSTS);
	unsigned int nth = 1 + roll(worker, 40);
	uint32_t choice = roll(worker, 5);

	worker->tally.faults++;
	if (choice < 2) {
		sim_fail_completion(host, SIM_SEND_QUEUE, nth,
				    IBV_WC_RETRY_EXC_ERR);
	} else if (choice < 4) {
		sim_lose_acknowledgements(host, nth, 1 + roll(worker, 20));
	} else {
		sim_set_sa(&(struct sim_sa){.sl = nth % 2 ? other_sl : NULL});
		sim_raise_port_event(host, 1, IBV_EVENT_CLIENT_REREGISTER);
	}
}

void kill_host(int host)
{
	sim_kill(host);
	atomic_fetch_add_explicit(&deaths[host], 1, memory_order_relaxed);
}

unsigned int host_deaths(int host)
{
	return atomic_load_explicit(&deaths[host], memory_order_relaxed);
}

void breaks_note(struct member *member, int peer)
{
	member->flows[peer].shaken = true;
	member->worker->members[peer].flows[member->number].shaken = true;
}

void breaks_note_close(struct member *member)
{
	struct worker *worker = member->worker;

	for (int i = 0; i < MEMBERS; i++)
		breaks_note(member, i);
	for (uint32_t i = 0; i < worker->message_count; i++)
		worker->messages[i].orphaned |=
			worker->messages[i].to == member->number;
}

/*
 * Any fault may break any connection, and a break may fail what is open on it.
 */
bool may_fail(const struct member *member, int peer)
{
	bool shaken = false;

	for (int i = 0; i < MEMBERS; i++)
		shaken |= member->flows[i].shaken &&
			  (peer == i || peer == ANYONE);
	return shaken || fault_mode != NO_FAULTS;
}

/*
 * A send succeeds once the peer's device has it. The peer can still lose it, if
 * it has no memory or cannot poll the device.
 */
bool may_be_lost(const struct worker *worker, const struct message *message)
{
	if (message->orphaned)
		return true;
	if (message->succeeded)
		return scarce_memory || fault_mode == FAILING_POLLS;
	return may_fail(&worker->members[message->from], message->to);
}
