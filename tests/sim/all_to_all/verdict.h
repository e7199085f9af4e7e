/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Judges the service levels that traffic has used, as the fabric is routed now.
 */
#ifndef ALL_TO_ALL_VERDICT_H
#define ALL_TO_ALL_VERDICT_H

#include "support/hosts.h"

struct levels {
	int pairs; /* those that have carried a message */
	uint16_t of[SIM_MAX_HOSTS][SIM_MAX_HOSTS]; /* a bit for each SL */
};

/* Returns what has been sent since sim_clear_flows(). */
const struct levels *levels_in_use(void);

/* Counts the pairs that have used an SL which the SA does not give them. */
int count_wrong(const struct levels *levels);

/* Prints a line of the program's table. */
void print_verdict(const char *traffic, const char *variant,
		   const struct levels *levels);

#endif /* ALL_TO_ALL_VERDICT_H */
