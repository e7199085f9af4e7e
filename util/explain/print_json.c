/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <inttypes.h>
#include <stdio.h>

#include "common/json.h"
#include "explain.h"

static void put_node(const ibnd_node_t *node, const ibnd_port_t *port)
{
	char guid[sizeof("0x0123456789abcdef")];

	if (node)
		snprintf(guid, sizeof(guid), "0x%016" PRIx64, node->guid);
	cli_json_string("node", node ? node->nodedesc : NULL);
	cli_json_string("guid", node ? guid : NULL);
	cli_json_optional("port", port ? port->portnum : -1);
}

static void put_port(const char *key, const ibnd_port_t *port)
{
	if (!port) {
		cli_json_string(key, NULL);
		return;
	}
	cli_json_object(key);
	put_node(port->node, port);
	cli_json_end();
}

static void put_counters(const struct cli_end *end)
{
	cli_json_array("counters");
	for (int id = 0; id < SL_COUNTERS; id++) {
		if (!cli_end_shows(end, id))
			continue;
		cli_json_object(NULL);
		cli_json_string("name", sl_counter_table[id].name);
		cli_json_number("value", end->now.counters.value[id]);
		if (end->watched)
			cli_json_number("rise", cli_end_count(end, id));
		cli_json_bool("saturated",
			      sl_counter_saturated(&end->now.counters, id));
		cli_json_bool("narrow_saturated", end->now.outgrown >> id & 1);
		cli_json_string("meaning", sl_counter_table[id].meaning);
		cli_json_end();
	}
	cli_json_end();
}

static void put_host(const char *key, const struct cli_host *host)
{
	const union ibv_gid *gid = &host->query.dgid;

	cli_json_object(key);
	cli_json_string("name", host->name[0] ? host->name : NULL);
	cli_json_string("gid", gid->global.interface_id ? cli_gid_text(gid).text
							: NULL);
	cli_json_optional("lid", host->lid ? host->lid : -1);
	cli_json_bool("on_fabric", host->port);
	cli_json_end();
}

static void put_route(const struct cli_direction *direction, const char *name)
{
	static const char *const ends[] = {
		[CLI_ROUTE_UNSEEN] = "unseen",
		[CLI_ROUTE_ARRIVES] = "arrives",
		[CLI_ROUTE_BROKEN] = "broken",
	};
	const struct cli_route *route = &direction->route;

	cli_json_object(NULL);
	cli_json_string("direction", name);
	cli_json_string("state", ends[route->end]);
	cli_json_optional("sl", direction->sl);
	cli_json_string("sl_source", direction->source);
	cli_json_optional("sa_sl", direction->sa_sl);
	cli_json_array("hops");
	for (size_t i = 0; i < route->hops; i++) {
		cli_json_object(NULL);
		put_port("from", route->hop[i].out);
		put_port("to", route->hop[i].out->remoteport);
		cli_json_optional("sl", direction->sl);
		cli_json_optional("vl", route->hop[i].vl);
		cli_json_end();
	}
	cli_json_end();
	cli_json_end();
}

static void put_suspect(const struct cli_suspect *suspect)
{
	const struct cli_end *peer = &suspect->end[1];

	cli_json_object(NULL);
	cli_json_string("cause", cli_cause_key(suspect->cause));
	put_node(suspect->node, suspect->end[0].port);
	put_counters(&suspect->end[0]);
	if (peer->port) {
		cli_json_object("peer");
		put_node(peer->port->node, peer->port);
		put_counters(peer);
		cli_json_end();
	} else {
		cli_json_string("peer", NULL);
	}
	cli_json_string("fault", suspect->fault);
	cli_json_string("advice", cli_suspect_advice(suspect));
	cli_json_end();
}

static void put_local(const struct cli_explanation *found)
{
	const struct cli_port *port = &found->fabric.port;

	if (!port->device[0]) {
		cli_json_string("local_port", NULL);
		return;
	}
	cli_json_object("local_port");
	cli_json_string("device", port->device);
	cli_json_number("port", port->number);
	cli_json_string("link", cli_link_name(port->link));
	cli_json_string("state", cli_port_state(port->state));
	cli_json_string("gid", cli_gid_text(&port->gid).text);
	cli_json_optional("lid", port->lid ? port->lid : -1);
	if (found->local_only)
		put_counters(&found->local);
	cli_json_end();
}

static const char *verdict(const struct cli_explanation *found)
{
	if (found->suspects.ranked)
		return cli_cause_key(found->suspects.entry[0].cause);
	return found->unseen_count ? "incomplete" : "clean";
}

void cli_explain_print_json(const struct cli_explanation *found)
{
	cli_json_object(NULL);
	cli_json_string("verdict", verdict(found));
	cli_json_optional("watch_seconds",
			  found->watched ? found->watched : -1);
	put_local(found);
	if (found->local_only) {
		cli_json_string("src", NULL);
		cli_json_string("dst", NULL);
	} else {
		put_host("src", &found->host[0]);
		put_host("dst", &found->host[1]);
	}

	cli_json_array("routes");
	for (int side = 0; side < 2; side++) {
		if (found->from[side].dlid)
			put_route(&found->from[side],
				  side ? "reverse" : "forward");
	}
	cli_json_end();

	cli_json_array("suspects");
	for (size_t i = 0; i < found->suspects.ranked; i++)
		put_suspect(&found->suspects.entry[i]);
	cli_json_end();

	cli_json_array("unseen");
	for (size_t i = 0; i < found->unseen_count; i++)
		cli_json_string(NULL, found->unseen[i].text);
	cli_json_end();
	cli_json_end();
}
