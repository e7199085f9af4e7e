/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The RDM engine with libfabric's rxm as its peer, in both roles. */
#include "support/messages.h"

struct peer {
	bool stacked; /* on ofi_sl, and not on stock verbs */
	bool connects;
	const char *shares_receives;
};

#define PEER(...) (&(const struct peer){__VA_ARGS__})

static struct node *peer_open(const struct peer *peer)
{
	set_env("FI_OFI_RXM_USE_SRX", peer->shares_receives);
	return peer->stacked ? rdm_open_stacked(NULL)
			     : rdm_open(OPTIONS(.provider = STOCK_RDM));
}

static void every_operation_works_both_ways(void **state)
{
	const struct peer *peer = *state;
	struct node *ends[] = {rdm_open(NULL), peer_open(peer)};

	rdm_connect(ends[peer->connects], ends[!peer->connects]);
	assert_int_equal(stats_of(&ends[0]->domain->fid).rdm_native, 1);
	for (int i = 0; i < 2; i++) {
		transfer_every_size(ends[i], ends[!i]);
		transfer_vectors(ends[i], ends[!i]);
		/* Stock verbs 1.17 takes such a write's data for a message. */
		if (i || peer->stacked || !peer->shares_receives)
			transfer_by_rma(ends[i], ends[!i]);
		transfer_by_atomics(ends[i], ends[!i]);
	}
	truncate_every_size(ends[1], ends[0]);
	exchange_many(ends[0], ends[1], 1000);
}

/* The addresses decide whose request wins, so each end gets the higher one. */
static void requests_that_cross_lose_no_message(void **state)
{
	for (int higher = 0; higher < 2; higher++) {
		struct node *ends[] = {rdm_open(NULL), peer_open(*state)};
		struct sockaddr_storage names[2];

		node_introduce(ends[0], ends[1]);
		for (int i = 0; i < 2; i++) {
			names[i] = rdm_name(ends[i]);
			close_now(&ends[i]->ep->fid);
		}
		for (int i = 0; i < 2; i++) {
			bool swap = memcmp(&names[0], &names[1],
					   sizeof(*names)) > 0;

			rdm_start_at(ends[i], names[i ^ swap ^ higher]);
		}
		cross_requests(ends[0], ends[1], 4);
	}
}

static void rxm_takes_a_restarted_engine_back(void **state)
{
	struct node *ours = rdm_open(NULL), *theirs = peer_open(*state);
	struct sockaddr_storage name;

	rdm_connect(ours, theirs);
	name = rdm_name(ours);
	close_now(&ours->ep->fid);
	rdm_start_at(ours, name);
	transfer_message(ours, theirs, SEGMENTED, true);
	transfer_message(theirs, ours, SEGMENTED, true);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(every_operation_works_both_ways, "stock accepts",
			  PEER(.connects = false)),
		TEST_WITH(every_operation_works_both_ways, "stock connects",
			  PEER(.connects = true)),
		TEST_WITH(every_operation_works_both_ways,
			  "stock accepts, shared receives",
			  PEER(.shares_receives = "1")),
		TEST_WITH(every_operation_works_both_ways,
			  "stock connects, shared receives",
			  PEER(.connects = true, .shares_receives = "1")),
		TEST_WITH(every_operation_works_both_ways, "stacked accepts",
			  PEER(.stacked = true)),
		TEST_WITH(every_operation_works_both_ways,
			  "stacked connects, shared receives",
			  PEER(.stacked = true, .connects = true,
			       .shares_receives = "1")),
		TEST_WITH(requests_that_cross_lose_no_message, "stock",
			  PEER(.stacked = false)),
		TEST_WITH(rxm_takes_a_restarted_engine_back, "stacked",
			  PEER(.stacked = true)),
	};

	/*
	 * With the default, stock rxm asks for a larger CQ than Soft-RoCE has.
	 */
	setenv("FI_UNIVERSE_SIZE", "16", 1);
	return RUN_TESTS(tests, argc, argv);
}
