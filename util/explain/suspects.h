/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Weighs the counters of the links on two routes, and ranks those links. */
#ifndef CLI_SUSPECTS_H
#define CLI_SUSPECTS_H

#include "perf.h"
#include "route.h"

/* The causes are in order of severity, with the worst first. */
enum cli_cause {
	CLI_BROKEN_ROUTE,
	CLI_BAD_LINK,
	CLI_CONGESTION,
	CLI_REFUSED_PACKETS,
	CLI_NO_CAUSE,
};

/* This describes the port at one end of a link. */
struct cli_link_end {
	/* The port is NULL if the link has no such end. */
	const ibnd_port_t *port;
	/* One of the routes leaves by this port. */
	bool sends;
	/* Only the increase since @before counts. */
	bool watched;
	struct cli_reading before, now;
};

/*
 * A suspect is a link on either route, and @end[0] is the end with the worse
 * counters. If a route breaks elsewhere than at a link, both ends are empty.
 */
struct cli_suspect {
	struct cli_link_end end[2];
	/* The fault is at this node. It is NULL if the place is not known. */
	const ibnd_node_t *node;
	enum cli_cause cause;
	double weight;
	/* This describes a fault that no counter shows. */
	const char *fault;
};

/* Each route can add its links, one break and one missing SA path. */
#define CLI_MAX_SUSPECTS (2 * (CLI_MAX_HOPS + 2))

struct cli_suspects {
	struct cli_suspect entry[CLI_MAX_SUSPECTS];
	size_t count;
	/* The first @ranked entries have a cause. */
	size_t ranked;
};

/* These keep pointers to @route and @fault. */
void cli_suspects_add_route(struct cli_suspects *suspects,
			    const struct cli_route *route);
void cli_suspects_add_fault(struct cli_suspects *suspects, enum cli_cause cause,
			    const char *fault);

/* Finds each link's cause and sorts the links. Read their counters first. */
void cli_suspects_rank(struct cli_suspects *suspects);

/* Returns the counter's increase during a watch, or else its value. */
uint64_t cli_end_count(const struct cli_link_end *end, int id);

/* These return a cause's name in JSON, and its name in the text output. */
const char *cli_cause_key(enum cli_cause cause);
const char *cli_cause_name(enum cli_cause cause);
const char *cli_suspect_advice(const struct cli_suspect *suspect);

#endif /* CLI_SUSPECTS_H */
