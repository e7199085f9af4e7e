/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A break at every request of a mixed run loses, doubles and reorders nothing.
 */
#include "support/breaks.h"

enum fault_kind {
	NOTHING,
	REQUEST_LOST,
	ACKS_LOST,
	CM_MESSAGE_LOST
};

struct fault {
	enum fault_kind kind;
	unsigned int nth;
	unsigned int acks; /* how many are lost */
	int host;
};

struct plan {
	struct fault first;
	struct fault again; /* is armed once an end has seen the first break */
	bool is_tight; /* few credits, plain writes, and rendezvous by write */
};

static void fault_arm(const struct fault *fault)
{
	if (fault->kind == REQUEST_LOST)
		sim_fail_completion(fault->host, SIM_SEND_QUEUE, fault->nth,
				    IBV_WC_RETRY_EXC_ERR);
	else if (fault->kind == ACKS_LOST)
		sim_lose_acknowledgements(fault->host, fault->nth, fault->acks);
	else if (fault->kind == CM_MESSAGE_LOST)
		sim_fail_call(SIM_CALL_CM_MESSAGE, fault->nth, ETIMEDOUT);
}

/* Returns whether the fault had struck. */
static bool fault_disarm(const struct fault *fault)
{
	if (fault->kind == REQUEST_LOST)
		return !sim_fail_completion(fault->host, SIM_SEND_QUEUE, 0, 0);
	if (fault->kind == ACKS_LOST)
		return !sim_lose_acknowledgements(fault->host, 0, 0);
	return fault->kind && !sim_fail_call(SIM_CALL_CM_MESSAGE, 0, 0);
}

static uint64_t breaks_of(struct pair pair)
{
	return ep_stats(pair.client).rdm_breaks +
	       ep_stats(pair.server).rdm_breaks;
}

static bool is_restored(const struct node *node)
{
	return ep_stats(node).rdm_replays == ep_stats(node).rdm_breaks;
}

/* Returns how many of the plan's two faults have struck. */
static int run_with_faults(struct pair pair, const struct plan *plan)
{
	struct mixed_run run = mixed_start(pair, plan->is_tight);
	uint64_t before = breaks_of(pair);
	bool has_broken = false;
	int struck;

	fault_arm(&plan->first);
	WAIT_WHILE(mixed_step(&run)) {
		if (!has_broken && breaks_of(pair) > before) {
			has_broken = true;
			fault_arm(&plan->again);
		}
	}
	struck = has_broken ? 1 + fault_disarm(&plan->again)
			    : fault_disarm(&plan->first);
	WAIT_WHILE(struck &&
		   (breaks_of(pair) == before || !is_restored(pair.client) ||
		    !is_restored(pair.server)))
		nodes_progress();
	mixed_finish(&run);
	return struck;
}

static void a_break_at_any_request_is_survived(void **state)
{
	struct plan plan = *(const struct plan *) *state;
	unsigned int second_faults = 0;
	struct pair pair;

	if (plan.is_tight) {
		set_env("FI_OFI_RXM_MSG_RX_SIZE", "6");
		set_env("FI_OFI_RXM_USE_RNDV_WRITE", "1");
		set_env("FI_OFI_SL_REPEAT_WRITES", "1");
	}
	pair = rdm_hosts_pair();
	capture_start();
	for (plan.first.host = 0; plan.first.host < 2; plan.first.host++) {
		int struck;

		for (plan.first.nth = 1;
		     (struck = run_with_faults(pair, &plan));
		     plan.first.nth++) {
			second_faults += struck == 2;
			plan.again.host = !plan.again.host;
		}
		assert_true(plan.first.nth > 20);
	}
	assert_true(!plan.again.kind || second_faults > 20);
	assert_true(ep_stats(pair.client).rdm_replayed_requests > 20);
}

#define PLAN(label, ...)                                                       \
	SIM_TEST_WITH(a_break_at_any_request_is_survived, label,               \
		      (&(const struct plan){__VA_ARGS__}))

#define BEFORE_DELIVERY .first = {.kind = REQUEST_LOST}
#define AFTER_DELIVERY(count) .first = {.kind = ACKS_LOST, .acks = (count)}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		PLAN("before delivery", BEFORE_DELIVERY),
		PLAN("before delivery, tight", BEFORE_DELIVERY,
		     .is_tight = true),
		PLAN("after delivery", AFTER_DELIVERY(1)),
		PLAN("after delivery, tight", AFTER_DELIVERY(1),
		     .is_tight = true),
		PLAN("after 5 deliveries", AFTER_DELIVERY(5)),
		PLAN("after 50 deliveries, tight", AFTER_DELIVERY(50),
		     .is_tight = true),
		PLAN("and the CM's request is lost", AFTER_DELIVERY(2),
		     .again = {.kind = CM_MESSAGE_LOST, .nth = 1}),
		PLAN("and the CM's reply is lost", AFTER_DELIVERY(2),
		     .again = {.kind = CM_MESSAGE_LOST, .nth = 2}),
		PLAN("and the CM's confirmation is lost", AFTER_DELIVERY(2),
		     .again = {.kind = CM_MESSAGE_LOST, .nth = 3}),
		PLAN("and the next request is lost", AFTER_DELIVERY(2),
		     .again = {.kind = REQUEST_LOST, .nth = 1}),
		PLAN("and a repeated request is lost", BEFORE_DELIVERY,
		     .again = {.kind = REQUEST_LOST, .nth = 2}),
		PLAN("and the repeats are not acknowledged", BEFORE_DELIVERY,
		     .again = {.kind = ACKS_LOST, .nth = 2, .acks = 3},
		     .is_tight = true),
	};

	sim_setup(&(struct sim_config){.cm_timeout_ms = 20});
	return RUN_TESTS(tests, argc, argv);
}
