/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Weighs the counters of the links on the routes, and ranks those links. */
#ifndef CLI_SUSPECTS_H
#define CLI_SUSPECTS_H

#include "common/host.h"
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

/* This counts the routes that go some way, and names the hosts of one. */
struct cli_use {
	uint64_t routes;
	const struct cli_host *from, *to;
};

/*
 * A suspect is a link on any route, and @end[0] is the end with the worse
 * counters. If a route breaks elsewhere than at a link, both ends are empty.
 */
struct cli_suspect {
	struct cli_link_end end[2];
	/* The fault is at this node. It is NULL if the place is not known. */
	const ibnd_node_t *node;
	enum cli_cause cause;
	double weight;
	/* This describes a fault that no counter shows. */
	char *fault;
	/* The count is 0 if the fault has no place. */
	struct cli_use use;

	/* The key is one of the link's ports, or else the node. */
	const void *key;
	size_t serial;
	UT_hash_handle hh;
};

/* The caller zeroes this. */
struct cli_suspects {
	struct cli_suspect **entry;
	size_t count, room;
	/* The first @ranked entries have a cause. */
	size_t ranked;
	/* So many of the entries are links. */
	size_t links;
	/* An entry or a fault's text is missing. */
	bool out_of_memory;
	struct cli_suspect *by_key;
};

/* Each link has one entry, however many routes take it in either direction. */
struct cli_suspect *cli_suspects_add_link(struct cli_suspects *suspects,
					  const ibnd_port_t *out,
					  const struct cli_use *use);
void cli_suspects_add_route(struct cli_suspects *suspects,
			    const struct cli_route *route,
			    const struct cli_use *use);
/* Adds a fault whose place is not known, and copies its text. */
void cli_suspects_add_fault(struct cli_suspects *suspects, enum cli_cause cause,
			    const char *fault);
void cli_suspects_free(struct cli_suspects *suspects);

/* Finds each link's cause and sorts the links. Read their counters first. */
void cli_suspects_rank(struct cli_suspects *suspects);

/* Returns the counter's increase during a watch, or else its value. */
uint64_t cli_end_count(const struct cli_link_end *end, int id);

/*
 * Returns true if PortXmitWait shows nothing at @end, as every busy port fills
 * its 32 bits in time. A watch still sees the 64-bit counter rise.
 */
bool cli_end_wait_is_saturated(const struct cli_link_end *end);

/* These return a cause's name in JSON, and its name in the text output. */
const char *cli_cause_key(enum cli_cause cause);
const char *cli_cause_name(enum cli_cause cause);
const char *cli_suspect_advice(const struct cli_suspect *suspect);

#endif /* CLI_SUSPECTS_H */
