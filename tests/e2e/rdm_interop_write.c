/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Rendezvous by write, with libfabric's rxm as the peer. rxm reads that setting
 * once in a process, so this is a program of its own.
 */
#include "support/messages.h"

static void large_messages_are_written_both_ways(void **state)
{
	/* Under FI_MR_LOCAL, rxm offers no buffer to write to, to any peer. */
	const struct node_options *options =
		OPTIONS(.provider = *state, .no_mr_local = true);
	struct node *ours = rdm_open(NULL), *theirs;

	theirs = *state ? rdm_open(options) : rdm_open_stacked(options);
	rdm_connect(ours, theirs);
	transfer_every_size(ours, theirs);
	transfer_every_size(theirs, ours);
	transfer_vectors(ours, theirs);
	transfer_vectors(theirs, ours);
	truncate_every_size(theirs, ours);
	exchange_many(ours, theirs, 400);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(large_messages_are_written_both_ways, "stock",
			  STOCK_RDM),
		TEST_WITH(large_messages_are_written_both_ways, "stacked",
			  NULL),
	};

	setenv("FI_OFI_RXM_USE_RNDV_WRITE", "1", 1);
	/*
	 * With the default, stock rxm asks for a larger CQ than Soft-RoCE has.
	 */
	setenv("FI_UNIVERSE_SIZE", "16", 1);
	use_one_processor();
	return RUN_TESTS(tests, argc, argv);
}
