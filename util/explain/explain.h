/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What "fi_sl explain" has found, for its two printers. */
#ifndef CLI_EXPLAIN_H
#define CLI_EXPLAIN_H

#include "common/command.h"
#include "common/host.h"
#include "common/text.h"
#include "suspects.h"

struct cli_direction {
	int sl;		    /* what a job would use; -1 if it is not known */
	const char *source; /* of @sl */
	int sa_sl;
	uint16_t dlid; /* 0 if the route cannot be walked */
	struct sl_reason no_path;
	struct cli_route route;
};

struct cli_explanation {
	struct cli_fabric fabric;
	bool local_only;
	struct cli_end local; /* the local port's counters, if @local_only */
	int watched;	      /* seconds */

	struct cli_host host[2];
	struct sl_reason missing[2];
	struct cli_direction from[2]; /* from @host[i] to the other */
	struct cli_suspects suspects;

	struct sl_reason unseen[2 * CLI_MAX_SUSPECTS + 8];
	size_t unseen_count;
};

/* Whether a counter of @end is worth printing. */
static inline bool cli_end_shows(const struct cli_end *end, int id)
{
	return sl_counter_saturated(&end->now.counters, id) ||
	       end->now.outgrown >> id & 1 ||
	       (cli_end_count(end, id) && id != SL_XMIT_DATA &&
		id != SL_RCV_DATA);
}

void cli_explain_print(const struct cli_explanation *found);
/* Returns false if memory ran out. */
bool cli_explain_print_json(const struct cli_explanation *found);

/* Runs "fi_sl explain". */
enum cli_status cli_explain(const struct cli_options *options);

#endif /* CLI_EXPLAIN_H */
