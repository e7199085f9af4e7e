/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the tests of broken and moved RDM connections share. */
#ifndef SIM_BREAKS_H
#define SIM_BREAKS_H

#include "failures.h"
#include "mixed_run.h"

static inline struct node *rdm_on_host(int host)
{
	return rdm_open(OPTIONS(.address = sim_address(host, 1),
				.wait = FI_WAIT_FD, .words = MIXED_WORDS));
}

/* The client is on host 0, and the server on host 1. */
static inline struct pair rdm_hosts_pair(void)
{
	struct node *client = rdm_on_host(0);

	return rdm_connect(client, rdm_on_host(1));
}

static inline struct fi_sl_stats ep_stats(const struct node *node)
{
	return stats_of(&node->ep->fid);
}

/* Makes progress on every node for this long. */
static inline void pass_time(int ms)
{
	int64_t end = now_ms() + ms;

	WAIT_WHILE(now_ms() < end)
		nodes_progress();
}

static inline size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

#endif /* SIM_BREAKS_H */
