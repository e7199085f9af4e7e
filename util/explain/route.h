/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Follows the switches' forwarding tables from one host to another. */
#ifndef CLI_ROUTE_H
#define CLI_ROUTE_H

#include "common/fabric.h"

#define CLI_MAX_HOPS 64

struct cli_hop {
	const ibnd_port_t *out; /* its remoteport is where the hop ends */
	int vl;			/* -1 if it is not known */
};

enum cli_route_end {
	CLI_ROUTE_UNSEEN, /* it could not be followed to its end */
	CLI_ROUTE_ARRIVES,
	CLI_ROUTE_BROKEN,
};

struct cli_route {
	struct cli_hop hop[CLI_MAX_HOPS];
	size_t hops;
	enum cli_route_end end;
	struct sl_reason why; /* unless it arrives */
	/* Where it is broken: the port, if one is to blame, and the node. */
	const ibnd_port_t *port;
	const ibnd_node_t *node;
};

/* @sl is -1 if it is not known. */
void cli_route_walk(struct cli_fabric *fabric, const ibnd_port_t *from,
		    uint16_t dlid, int sl, struct cli_route *route);

#endif /* CLI_ROUTE_H */
