/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A run of every kind of RDM operation, in both directions at once, and a model
 * of it. The model fails the test on an error entry, and on anything that is
 * lost, doubled or out of order.
 */
#ifndef E2E_MIXED_RUN_H
#define E2E_MIXED_RUN_H

#include "messages.h"

/* Both nodes need this much memory, and a CQ for each direction. */
#define MIXED_WORDS 70000

struct mixed_side {
	struct node *node, *peer;
	size_t posted;
	/* These have a bit for each step that still owes an entry here. */
	uint32_t open_sends, open_receives;
};

struct mixed_run {
	struct mixed_side sides[2];
	bool has_writes; /* it has the plain writes, which a break puts in doubt
			  */
	size_t number;	 /* makes its data differ from the last run's */
};

struct mixed_run mixed_start(struct pair pair, bool has_writes);

/* Posts and reads what it can. Returns false once all operations have ended. */
bool mixed_step(struct mixed_run *run);

/* Checks the memory, and that nothing more arrives. */
void mixed_finish(struct mixed_run *run);

/* Does all three. */
void mixed_run(struct pair pair, bool has_writes);

#endif /* E2E_MIXED_RUN_H */
