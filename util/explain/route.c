/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdarg.h>
#include <stdio.h>

#include "route.h"

#define DROP_VL 15

/* Records where the route breaks. It returns NULL for the caller to pass on. */
static SL_PRINTF(4,
		 5) const ibnd_port_t *route_set_broken(struct cli_route *route,
							const ibnd_node_t *node,
							const ibnd_port_t *port,
							const char *fmt, ...)
{
	va_list args;

	route->end = CLI_ROUTE_BROKEN;
	route->node = node;
	route->port = port;
	va_start(args, fmt);
	vsnprintf(route->why.text, sizeof(route->why.text), fmt, args);
	va_end(args);
	return NULL;
}

/* Returns the port to which the switch forwards @dlid, or NULL. */
static const ibnd_port_t *switch_find_out_port(struct cli_tables *tables,
					       const ibnd_port_t *in,
					       uint16_t dlid,
					       struct cli_route *route)
{
	const ibnd_node_t *node = in->node;
	int port = cli_tables_find_port(tables, in, dlid);

	if (port < 0) {
		sl_fail(&route->why, 0, "%s did not give its forwarding table",
			node->nodedesc);
		return NULL;
	}
	if (!port || port > node->numports)
		return route_set_broken(route, node, NULL,
					"%s has no route to LID %u",
					node->nodedesc, dlid);

	for (size_t i = 0; i < route->hops; i++) {
		if (route->hop[i].out->node == node)
			return route_set_broken(
				route, node, route->hop[i].out,
				"packets for LID %u circle back to %s", dlid,
				node->nodedesc);
	}
	if (!node->ports[port])
		sl_fail(&route->why, 0, "%s did not describe its port %d",
			node->nodedesc, port);
	return node->ports[port];
}

static int port_map_sl_to_vl(struct cli_fabric *fabric, const ibnd_port_t *in,
			     const ibnd_port_t *out, int sl)
{
	unsigned int ports = in ? in->portnum << 8 | out->portnum : 0;
	uint8_t table[IB_SMP_DATA_SIZE];

	if (sl < 0 || !cli_fabric_query_smp(fabric, out, IB_ATTR_SLVL_TABLE,
					    ports, table))
		return -1;
	return sl % 2 ? table[sl / 2] & 0xf : table[sl / 2] >> 4;
}

static int port_count_data_vls(const ibnd_port_t *port)
{
	unsigned int code = cli_mad_field(port->info, IB_PORT_OPER_VLS_F);

	return code >= 1 && code <= 4 ? 1 << (code - 1) : DROP_VL;
}

/*
 * Returns the port at the far end of @hop, or NULL if the route breaks there.
 */
static const ibnd_port_t *hop_find_in_port(const struct cli_hop *hop, int sl,
					   struct cli_route *route)
{
	const ibnd_port_t *out = hop->out;
	const ibnd_node_t *node = out->node;
	unsigned int state = cli_mad_field(out->info, IB_PORT_STATE_F);

	if (state != IBV_PORT_ACTIVE)
		return route_set_broken(
			route, node, out,
			"the route leaves %s by port %d, which is %s",
			node->nodedesc, out->portnum, cli_port_state(state));
	if (!out->remoteport)
		return route_set_broken(route, node, out,
					"nothing answers beyond %s port %d",
					node->nodedesc, out->portnum);
	if (hop->vl >= 0 && hop->vl >= port_count_data_vls(out))
		return route_set_broken(
			route, node, out,
			"%s port %d maps SL %d to VL %d, which carries "
			"no data there",
			node->nodedesc, out->portnum, sl, hop->vl);
	return out->remoteport;
}

void cli_route_trace(struct cli_tables *tables, const ibnd_port_t *from,
		     uint16_t dlid, int sl, struct cli_route *route)
{
	const ibnd_port_t *at = from;

	route->hops = 0;
	route->end = CLI_ROUTE_UNSEEN;
	while (at->node->type == IB_NODE_SWITCH ||
	       dlid >> at->lmc != at->base_lid >> at->lmc) {
		const ibnd_port_t *in =
			route->hops || at->node->type == IB_NODE_SWITCH ? at
									: NULL;
		struct cli_hop hop;

		if (in && in->node->type != IB_NODE_SWITCH) {
			route_set_broken(
				route, in->remoteport->node, in->remoteport,
				"packets for LID %u are delivered to %s", dlid,
				in->node->nodedesc);
			return;
		}
		hop.out = in ? switch_find_out_port(tables, in, dlid, route)
			     : from;
		if (!hop.out)
			return;
		if (route->hops == CLI_MAX_HOPS) {
			sl_fail(&route->why, 0, "it has more than %d hops",
				CLI_MAX_HOPS);
			return;
		}
		hop.vl = port_map_sl_to_vl(tables->fabric, in, hop.out, sl);
		route->hop[route->hops++] = hop;
		at = hop_find_in_port(&hop, sl, route);
		if (!at)
			return;
	}
	route->end = CLI_ROUTE_ARRIVES;
}
