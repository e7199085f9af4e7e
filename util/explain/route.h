/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Follows the switches' forwarding tables from one host to another. */
#ifndef CLI_ROUTE_H
#define CLI_ROUTE_H

#include "tables.h"

#define CLI_MAX_HOPS 64

struct cli_hop {
	/* The hop leads from this port to its remoteport. */
	const ibnd_port_t *out;
	/* The VL is -1 if it is not known. */
	int vl;
};

enum cli_route_end {
	/* The route could not be followed to its end. */
	CLI_ROUTE_UNSEEN,
	CLI_ROUTE_ARRIVES,
	CLI_ROUTE_BROKEN,
	CLI_ROUTE_ENDS
};

struct cli_route {
	struct cli_hop hop[CLI_MAX_HOPS];
	size_t hops;
	enum cli_route_end end;
	/* This says why the route does not arrive. */
	struct sl_reason why;
	/* A broken route ends at @node, and at @port if that is not NULL. */
	const ibnd_port_t *port;
	const ibnd_node_t *node;
};

/*
 * Follows the route to @dlid from the host's port @from, or from the port by
 * which it enters a switch. @sl is -1 if it is not known.
 */
void cli_route_trace(struct cli_tables *tables, const ibnd_port_t *from,
		     uint16_t dlid, int sl, struct cli_route *route);

#endif /* CLI_ROUTE_H */
