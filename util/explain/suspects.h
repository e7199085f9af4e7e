/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Weighs the counters of the links on two routes, and ranks those links. */
#ifndef CLI_SUSPECTS_H
#define CLI_SUSPECTS_H

#include "perf.h"
#include "route.h"

/* The worst first. */
enum cli_cause {
	CLI_BROKEN_ROUTE,
	CLI_BAD_LINK,
	CLI_CONGESTION,
	CLI_REFUSED_PACKETS,
	CLI_NO_CAUSE,
};

/* One end of a cable. */
struct cli_end {
	const ibnd_port_t *port; /* NULL if there is no such end */
	bool sends;		 /* a route leaves by this port */
	bool watched;		 /* only the rise since @before counts */
	struct cli_reading before, now;
};

/*
 * A link on either route, with the end that has more against it first. A break
 * that no link is to blame for has no ends.
 */
struct cli_suspect {
	struct cli_end end[2];
	const ibnd_node_t *node; /* where the trouble is; may be NULL */
	enum cli_cause cause;
	double weight;
	const char *fault; /* what is wrong, if no counter shows it */
};

/* Each route's links, and for each route a break and a missing SA path. */
#define CLI_MAX_SUSPECTS (2 * (CLI_MAX_HOPS + 2))

struct cli_suspects {
	struct cli_suspect entry[CLI_MAX_SUSPECTS];
	size_t count;
	size_t ranked; /* so many, at the front, have a cause */
};

/* These keep pointers to @route and @fault. */
void cli_suspects_add_route(struct cli_suspects *suspects,
			    const struct cli_route *route);
void cli_suspects_add_fault(struct cli_suspects *suspects, enum cli_cause cause,
			    const char *fault);

/* Call it once the ends' counters are read. */
void cli_suspects_rank(struct cli_suspects *suspects);

/* What counts of a counter: its rise during a watch, or else its value. */
uint64_t cli_end_count(const struct cli_end *end, int id);

/* As a JSON value, and in words. */
const char *cli_cause_key(enum cli_cause cause);
const char *cli_cause_name(enum cli_cause cause);
const char *cli_suspect_advice(const struct cli_suspect *suspect);

#endif /* CLI_SUSPECTS_H */
