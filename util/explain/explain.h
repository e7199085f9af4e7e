/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* "fi_sl explain" collects its findings here and then prints them. */
#ifndef CLI_EXPLAIN_H
#define CLI_EXPLAIN_H

#include "common/batch.h"
#include "common/command.h"
#include "common/hostlist.h"
#include "suspects.h"
#include "unseen.h"

struct cli_direction {
	const struct cli_host *from, *to;
	/* The route starts at the second host. */
	bool reverse;
	/* A job would use this SL. It is -1 if it is not known. */
	int sl;
	/* This names where @sl came from. */
	const char *source;
	int sa_sl;
	/* The DLID is 0 if the route cannot be traced. */
	uint16_t dlid;
	struct cli_route route;
};

struct cli_explanation {
	struct cli_fabric fabric;
	struct cli_tables tables;
	struct cli_agents agents;
	bool local_only;
	/* This has the local port's counters if @local_only is set. */
	struct cli_link_end local;
	/* The counters were watched for this many seconds. */
	int watched;

	/*
	 * These are the ports of all @host_count hosts. Those of host i go from
	 * index @first_port[i] to just before @first_port[i + 1].
	 */
	struct cli_hosts ports;
	size_t *first_port;
	size_t host_count;

	/* Each route between two hosts is listed. Those of a job are not. */
	struct cli_direction *listed;
	size_t listed_count;
	/* These count the routes by how they end. */
	uint64_t routes[CLI_ROUTE_ENDS];
	/* This counts the ports whose PortXmitWait can show nothing more. */
	size_t saturated_waits;

	struct cli_suspects suspects;
	struct cli_unseen unseen;
};

static inline uint64_t
cli_explain_count_routes(const struct cli_explanation *found)
{
	return found->routes[CLI_ROUTE_ARRIVES] +
	       found->routes[CLI_ROUTE_BROKEN] +
	       found->routes[CLI_ROUTE_UNSEEN];
}

/* Returns true if the counter @id of @end should be printed. */
static inline bool cli_end_counter_is_notable(const struct cli_link_end *end,
					      int id)
{
	return sl_counter_saturated(&end->now.counters, id) ||
	       end->now.narrow_saturated >> id & 1 ||
	       (cli_end_count(end, id) && id != SL_XMIT_DATA &&
		id != SL_RCV_DATA);
}

/* Fills in @ports, and makes a suspect of each host that is missing. */
int cli_explain_find_hosts(struct cli_explanation *found,
			   const struct cli_names *names,
			   struct sl_reason *why);

/*
 * Records what the SA's answer @path shows. Returns the LID to which to trace
 * the route, or 0.
 */
uint16_t cli_explain_record_path(struct cli_explanation *found,
				 const struct cli_path *path);
void cli_explain_record_route(struct cli_explanation *found,
			      const struct cli_route *route,
			      const struct cli_use *use);

/*
 * These ask the SA, open the MAD port and trace all routes: the first with
 * their SLs and VLs, and the second only for their links.
 */
int cli_explain_trace_pair(struct cli_explanation *found,
			   const struct sl_settings *settings,
			   struct sl_reason *why);
int cli_explain_trace_job(struct cli_explanation *found,
			  const struct sl_settings *settings,
			  struct sl_reason *why);

/* Reads the counters of the links that were traced, or of the local port. */
void cli_explain_read_counters(struct cli_explanation *found);

void cli_explain_print(const struct cli_explanation *found);
/* Returns false if memory ran out. */
bool cli_explain_print_json(const struct cli_explanation *found);

extern const struct cli_command cli_explain_command;

#endif /* CLI_EXPLAIN_H */
