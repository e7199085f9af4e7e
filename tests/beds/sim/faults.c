/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Failures that a test has asked for. */
#include "core.h"

struct sim_call_fault sim_call_faults[SIM_CALL_KINDS];

bool sim_fail_call(enum sim_call call, unsigned int nth, int error)
{
	bool waiting;

	sim_enter();
	waiting = sim_call_faults[call].countdown;
	sim_call_faults[call] = (struct sim_call_fault){nth, error};
	sim_unlock();
	return waiting;
}

bool sim_fail_completion(int host, enum sim_queue queue, unsigned int nth,
			 enum ibv_wc_status status)
{
	bool waiting;

	sim_enter();
	waiting = sim_host(host)->faults[queue].countdown;
	sim_host(host)->faults[queue].countdown = nth;
	sim_host(host)->faults[queue].status = status;
	sim_unlock();
	return waiting;
}

bool sim_lose_acknowledgements(int host, unsigned int nth, unsigned int count)
{
	bool waiting;

	sim_enter();
	waiting = sim_host(host)->ack_loss.countdown;
	sim_host(host)->ack_loss.countdown = nth;
	sim_host(host)->ack_loss.count = count;
	sim_unlock();
	return waiting;
}

void *sim_new_object(size_t size)
{
	int error;

	sim_enter();
	error = sim_fault(SIM_CALL_ALLOCATE);
	sim_unlock();
	if (!error)
		return sim_alloc(size);
	errno = error;
	return NULL;
}
