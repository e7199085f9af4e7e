/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints the findings of "fi_sl explain" as JSON; see fi_sl-explain(1). */
#include <inttypes.h>

#include "common/json.h"
#include "explain.h"

/* Adds the fields that name a port to @json. @node and @port may be NULL. */
static json_t *port_add_fields(json_t *json, const ibnd_node_t *node,
			       const ibnd_port_t *port)
{
	json = cli_json_set(json, "node",
			    cli_json_text(node ? node->nodedesc : NULL));
	json = cli_json_set(json, "guid",
			    node ? json_sprintf("0x%016" PRIx64, node->guid)
				 : json_null());
	return cli_json_set(json, "port",
			    cli_json_optional(port ? port->portnum : -1));
}

static json_t *port_to_json(const ibnd_port_t *port)
{
	if (!port)
		return json_null();
	return port_add_fields(json_object(), port->node, port);
}

static json_t *counter_to_json(const struct cli_link_end *end, int id)
{
	const struct sl_counter *counter = &sl_counter_table[id];
	const struct sl_counters *now = &end->now.counters;
	json_t *json = json_object();

	json = cli_json_set(json, "name", json_string(counter->name));
	json = cli_json_set(json, "value",
			    cli_json_number("%" PRIu64, now->value[id]));
	if (end->watched)
		json = cli_json_set(
			json, "rise",
			cli_json_number("%" PRIu64, cli_end_count(end, id)));
	json = cli_json_set(json, "saturated",
			    json_boolean(sl_counter_saturated(now, id)));
	json = cli_json_set(json, "narrow_saturated",
			    json_boolean(end->now.narrow_saturated >> id & 1));
	return cli_json_set(json, "meaning", cli_json_text(counter->meaning));
}

static json_t *counters_to_json(const struct cli_link_end *end)
{
	json_t *array = json_array();

	for (int id = 0; id < SL_COUNTERS; id++) {
		if (cli_end_counter_is_notable(end, id))
			array = cli_json_append(array,
						counter_to_json(end, id));
	}
	return array;
}

static json_t *host_to_json(const struct cli_host *host)
{
	const union ibv_gid *gid = &host->query.dgid;
	json_t *json = json_object();

	json = cli_json_set(json, "name",
			    cli_json_text(host->name[0] ? host->name : NULL));
	json = cli_json_set(json, "gid",
			    gid->global.interface_id
				    ? json_string(cli_gid_text(gid).text)
				    : json_null());
	json = cli_json_set(json, "lid",
			    cli_json_optional(host->lid ? host->lid : -1));
	return cli_json_set(json, "on_fabric", json_boolean(host->port));
}

static json_t *hop_to_json(const struct cli_hop *hop, int sl)
{
	json_t *json = json_object();

	json = cli_json_set(json, "from", port_to_json(hop->out));
	json = cli_json_set(json, "to", port_to_json(hop->out->remoteport));
	json = cli_json_set(json, "sl", cli_json_optional(sl));
	return cli_json_set(json, "vl", cli_json_optional(hop->vl));
}

static json_t *direction_to_json(const struct cli_direction *direction)
{
	static const char *const states[] = {
		[CLI_ROUTE_UNSEEN] = "unseen",
		[CLI_ROUTE_ARRIVES] = "arrives",
		[CLI_ROUTE_BROKEN] = "broken",
	};
	const struct cli_route *route = &direction->route;
	json_t *json = json_object(), *hops = json_array();

	for (size_t i = 0; i < route->hops; i++)
		hops = cli_json_append(
			hops, hop_to_json(&route->hop[i], direction->sl));

	json = cli_json_set(
		json, "direction",
		json_string(direction->reverse ? "reverse" : "forward"));
	json = cli_json_set(json, "src", host_to_json(direction->from));
	json = cli_json_set(json, "dst", host_to_json(direction->to));
	json = cli_json_set(json, "state", json_string(states[route->end]));
	json = cli_json_set(json, "sl", cli_json_optional(direction->sl));
	json = cli_json_set(json, "sl_source",
			    cli_json_text(direction->source));
	json = cli_json_set(json, "sa_sl", cli_json_optional(direction->sa_sl));
	return cli_json_set(json, "hops", hops);
}

static json_t *routes_to_json(const struct cli_explanation *found)
{
	json_t *array = json_array();

	for (size_t i = 0; i < found->listed_count; i++) {
		if (found->listed[i].dlid)
			array = cli_json_append(
				array, direction_to_json(&found->listed[i]));
	}
	return array;
}

static json_t *ports_to_json(const struct cli_hosts *ports)
{
	json_t *array = json_array();

	for (size_t i = 0; i < ports->count; i++)
		array = cli_json_append(array, host_to_json(&ports->host[i]));
	return array;
}

static json_t *totals_to_json(const struct cli_explanation *found)
{
	const struct {
		const char *name;
		uint64_t count;
	} totals[] = {
		{"hosts", found->host_count},
		{"ports", found->ports.count},
		{"routes", cli_explain_count_routes(found)},
		{"broken_routes", found->routes[CLI_ROUTE_BROKEN]},
		{"unseen_routes", found->routes[CLI_ROUTE_UNSEEN]},
		{"links", found->suspects.links},
		{"saturated_waits", found->saturated_waits},
	};
	json_t *json = json_object();

	for (size_t i = 0; i < SL_COUNT(totals); i++)
		json = cli_json_set(json, totals[i].name,
				    json_integer((json_int_t) totals[i].count));
	return json;
}

static json_t *example_to_json(const struct cli_use *use)
{
	if (!use->routes)
		return json_null();
	return cli_json_set(
		cli_json_set(json_object(), "src", host_to_json(use->from)),
		"dst", host_to_json(use->to));
}

static json_t *peer_to_json(const struct cli_link_end *peer)
{
	if (!peer->port)
		return json_null();
	return cli_json_set(port_to_json(peer->port), "counters",
			    counters_to_json(peer));
}

static json_t *suspect_to_json(const struct cli_suspect *suspect)
{
	json_t *json = json_object();

	json = cli_json_set(json, "cause",
			    json_string(cli_cause_key(suspect->cause)));
	json = port_add_fields(json, suspect->node, suspect->end[0].port);
	json = cli_json_set(json, "counters",
			    counters_to_json(&suspect->end[0]));
	json = cli_json_set(json, "peer", peer_to_json(&suspect->end[1]));
	json = cli_json_set(json, "routes",
			    json_integer((json_int_t) suspect->use.routes));
	json = cli_json_set(json, "example", example_to_json(&suspect->use));
	json = cli_json_set(json, "fault", cli_json_text(suspect->fault));
	return cli_json_set(json, "advice",
			    json_string(cli_suspect_advice(suspect)));
}

static json_t *local_port_to_json(const struct cli_explanation *found)
{
	const struct cli_port *port = &found->fabric.port;
	json_t *json;

	if (!port->device[0])
		return json_null();
	json = cli_json_set(json_object(), "device",
			    cli_json_text(port->device));
	json = cli_json_set(json, "port", json_integer(port->number));
	json = cli_json_set(json, "link",
			    json_string(cli_link_name(port->link)));
	json = cli_json_set(json, "state",
			    json_string(cli_port_state(port->state)));
	json = cli_json_set(json, "gid",
			    json_string(cli_gid_text(&port->gid).text));
	json = cli_json_set(json, "lid",
			    cli_json_optional(port->lid ? port->lid : -1));
	if (found->local_only)
		json = cli_json_set(json, "counters",
				    counters_to_json(&found->local));
	return json;
}

static const char *explanation_verdict(const struct cli_explanation *found)
{
	if (found->suspects.ranked)
		return cli_cause_key(found->suspects.entry[0]->cause);
	return found->unseen.count ? "incomplete" : "clean";
}

bool cli_explain_print_json(const struct cli_explanation *found)
{
	json_t *suspects = json_array(), *unseen = json_array();
	json_t *json = json_object();

	for (size_t i = 0; i < found->suspects.ranked; i++)
		suspects = cli_json_append(
			suspects, suspect_to_json(found->suspects.entry[i]));
	for (const struct cli_note *note = found->unseen.notes; note;
	     note = note->hh.next)
		unseen = cli_json_append(unseen, cli_json_text(note->text));

	json = cli_json_set(json, "verdict",
			    json_string(explanation_verdict(found)));
	json = cli_json_set(
		json, "watch_seconds",
		cli_json_optional(found->watched ? found->watched : -1));
	json = cli_json_set(json, "local_port", local_port_to_json(found));
	for (int side = 0; side < 2; side++)
		json = cli_json_set(
			json, side ? "dst" : "src",
			found->listed_count
				? host_to_json(
					  &found->ports.host
						   [found->first_port[side]])
				: json_null());
	json = cli_json_set(json, "ports", ports_to_json(&found->ports));
	json = cli_json_set(json, "totals", totals_to_json(found));
	json = cli_json_set(json, "routes", routes_to_json(found));
	json = cli_json_set(json, "suspects", suspects);
	json = cli_json_set(json, "unseen", unseen);
	return cli_json_print(json);
}
