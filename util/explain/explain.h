/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* "fi_sl explain" collects its findings here and then prints them. */
#ifndef CLI_EXPLAIN_H
#define CLI_EXPLAIN_H

#include "common/command.h"
#include "common/host.h"
#include "common/text.h"
#include "suspects.h"

struct cli_direction {
	/* A job would use this SL. It is -1 if it is not known. */
	int sl;
	/* This names where @sl came from. */
	const char *source;
	int sa_sl;
	/* The DLID is 0 if the route cannot be traced. */
	uint16_t dlid;
	struct sl_reason no_path;
	struct cli_route route;
};

struct cli_explanation {
	struct cli_fabric fabric;
	bool local_only;
	/* This has the local port's counters if @local_only is set. */
	struct cli_link_end local;
	/* The counters were watched for this many seconds. */
	int watched;

	struct cli_host host[2];
	struct sl_reason missing[2];
	/* Entry i leads from @host[i] to the other host. */
	struct cli_direction from[2];
	struct cli_suspects suspects;

	struct sl_reason unseen[2 * CLI_MAX_SUSPECTS + 8];
	size_t unseen_count;
};

/* Returns true if the counter @id of @end should be printed. */
static inline bool cli_end_counter_is_notable(const struct cli_link_end *end,
					      int id)
{
	return sl_counter_saturated(&end->now.counters, id) ||
	       end->now.narrow_saturated >> id & 1 ||
	       (cli_end_count(end, id) && id != SL_XMIT_DATA &&
		id != SL_RCV_DATA);
}

void cli_explain_print(const struct cli_explanation *found);
/* Returns false if memory ran out. */
bool cli_explain_print_json(const struct cli_explanation *found);

extern const struct cli_command cli_explain_command;

#endif /* CLI_EXPLAIN_H */
