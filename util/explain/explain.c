/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* "fi_sl explain": gathers the routes and counters between two hosts. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/batch.h"
#include "explain.h"

static SL_PRINTF(2, 3) void explain_note_unseen(struct cli_explanation *found,
						const char *fmt, ...)
{
	struct sl_reason *note = &found->unseen[found->unseen_count];
	va_list args;

	if (found->unseen_count == SL_COUNT(found->unseen))
		return;
	found->unseen_count++;
	va_start(args, fmt);
	vsnprintf(note->text, sizeof(note->text), fmt, args);
	va_end(args);
}

static void explain_read_port(struct cli_explanation *found,
			      struct cli_link_end *end)
{
	const struct cli_port *port = &found->fabric.port;

	end->before = end->now;
	if (end->port)
		cli_perf_read(&found->fabric, end->port, &end->now);
	else if (end == &found->local && found->local_only && port->device[0])
		sl_counters_read(&end->now.counters, port->ibdev_path,
				 port->number);
}

static void explain_read_all_ports(struct cli_explanation *found, bool again)
{
	for (size_t i = 0; i <= 2 * found->suspects.count; i++) {
		struct cli_link_end *end =
			i < 2 * found->suspects.count
				? &found->suspects.entry[i / 2].end[i % 2]
				: &found->local;

		explain_read_port(found, end);
		end->watched = again;
	}
}

static void explain_read_counters(struct cli_explanation *found)
{
	explain_read_all_ports(found, false);
	if (!found->watched)
		return;
	cli_warn("watching the counters for %d s", found->watched);
	for (unsigned int left = found->watched; left;)
		left = sleep(left);
	explain_read_all_ports(found, true);
}

static void explain_note_unread_counters(struct cli_explanation *found,
					 const struct cli_link_end *end)
{
	const char *node = end->port->node->nodedesc;

	if (!end->now.counters.present ||
	    (end->watched && !end->before.counters.present)) {
		explain_note_unseen(
			found, "the counters of %s port %d: it did not answer",
			node, end->port->portnum);
		return;
	}
	for (int id = 0; end->watched && id < SL_COUNTERS; id++) {
		if (sl_counter_saturated(&end->before.counters, id) &&
		    sl_counter_table[id].symptom != SL_SYMPTOM_NONE)
			explain_note_unseen(
				found,
				"whether %s rose on %s port %d: it is "
				"saturated",
				sl_counter_table[id].name, node,
				end->port->portnum);
	}
}

static void explain_local_port(struct cli_explanation *found, const char *cause)
{
	const struct cli_port *port = &found->fabric.port;
	const struct cli_link_end *end = &found->local;

	found->local_only = true;
	explain_note_unseen(
		found,
		"the routes, the switches' counters and the other host's: "
		"%s",
		cause);
	if (!port->device[0])
		return;
	explain_read_counters(found);
	if (!end->now.counters.present)
		explain_note_unseen(found,
				    "the local port's counters: %s has none",
				    port->ibdev_path);

	if (port->state != IBV_PORT_ACTIVE)
		cli_suspects_add_fault(&found->suspects, CLI_BROKEN_ROUTE,
				       "The local port is not active.");
	else if (sl_counters_show(end->watched ? &end->before.counters : NULL,
				  &end->now.counters, SL_SYMPTOM_LINK))
		cli_suspects_add_fault(&found->suspects, CLI_BAD_LINK,
				       "The local port has link errors.");
	cli_suspects_rank(&found->suspects);
}

/*
 * Finds both hosts. An address that no port has is reported as a broken route.
 * An unknown name is an error, because it may be misspelt.
 */
static int explain_find_hosts(struct cli_explanation *found, char **names,
			      struct sl_reason *why)
{
	for (int side = 0; side < 2; side++) {
		struct cli_host *host = &found->host[side];
		int ret = cli_host_find(&found->fabric, names[side], host, why);

		if (ret && ret != -FI_EADDRNOTAVAIL)
			return ret;
		if (host->port && host->port->node->type != IB_NODE_CA)
			return sl_fail(why, -FI_EINVAL,
				       "%s is the switch %s, not a host",
				       names[side], host->name);
		if (host->port)
			continue;
		sl_fail(&found->missing[side], 0,
			"no port that answers on the fabric has the address "
			"%.256s",
			names[side]);
		cli_suspects_add_fault(&found->suspects, CLI_BROKEN_ROUTE,
				       found->missing[side].text);
	}
	return 0;
}

static int explain_look_up_paths(struct cli_explanation *found,
				 const struct sl_settings *settings,
				 struct cli_path paths[2],
				 struct sl_reason *why)
{
	for (int side = 0; side < 2; side++)
		paths[side] = (struct cli_path){.from = &found->host[side],
						.to = &found->host[!side]};
	return cli_batch_run(paths, 2, &found->fabric.port, settings, why);
}

static void explain_record_sa_path(struct cli_explanation *found, int side,
				   const struct cli_path *path)
{
	struct cli_direction *direction = &found->from[side];

	direction->sl = direction->sa_sl = cli_path_sl(path);
	direction->source = path->status ? NULL : "subnet administrator";
	/* The SA may still know the LID of a host that has just gone. */
	direction->dlid = path->to->query.dlid || path->status
				  ? path->to->lid
				  : be16toh(path->row.record.dlid);
	if (!path->from->port)
		direction->dlid = 0;

	if (!path->status || !path->from->port || !path->to->port)
		return;
	if (path->status != -FI_EHOSTUNREACH) {
		explain_note_unseen(found, "a service level: %s",
				    cli_path_error(path));
		return;
	}
	sl_fail(&direction->no_path, 0, "%s", cli_path_error(path));
	cli_suspects_add_fault(&found->suspects, CLI_BROKEN_ROUTE,
			       direction->no_path.text);
}

/*
 * Finds the SA's SL for each direction. With the file or fixed source, it also
 * finds the SL that a job would use.
 */
static int explain_find_sls(struct cli_explanation *found,
			    const struct sl_settings *settings,
			    struct sl_reason *why)
{
	struct sl_settings sa = *settings;
	struct cli_path answers[2], paths[2];
	int ret;

	cli_settings_ask_sa(&sa, SL_SOURCE_UMAD);
	ret = explain_look_up_paths(found, &sa, answers, why);
	for (int side = 0; !ret && side < 2; side++)
		explain_record_sa_path(found, side, &answers[side]);
	cli_batch_free(answers, 2);
	if (ret || !cli_settings_bypass_sa(settings))
		return ret;

	ret = explain_look_up_paths(found, settings, paths, why);
	if (!ret)
		cli_batch_confirm_sls(answers, paths, 2, &found->fabric.port,
				      &sa);
	for (int side = 0; !ret && side < 2; side++) {
		found->from[side].sa_sl = cli_path_sl(&answers[side]);
		found->from[side].sl = cli_path_sl(&paths[side]);
		found->from[side].source = paths[side].source;
		if (paths[side].status)
			explain_note_unseen(found,
					    "the job's service level: %s",
					    cli_path_error(&paths[side]));
	}
	cli_batch_free(paths, 2);
	return ret;
}

static void explain_trace_route(struct cli_explanation *found, int side)
{
	struct cli_direction *direction = &found->from[side];

	if (!direction->dlid) {
		if (found->host[0].port && found->host[1].port)
			explain_note_unseen(found,
					    "the route to %s: it has no LID",
					    found->host[!side].name);
		return;
	}
	cli_route_trace(&found->fabric, found->host[side].port, direction->dlid,
			direction->sl, &direction->route);
	cli_suspects_add_route(&found->suspects, &direction->route);
	if (direction->route.end == CLI_ROUTE_UNSEEN)
		explain_note_unseen(found, "the rest of the route from %s: %s",
				    found->host[side].name,
				    direction->route.why.text);
}

static enum cli_status explain_collect(struct cli_explanation *found,
				       const struct cli_options *options,
				       struct sl_reason *why)
{
	struct cli_fabric *fabric = &found->fabric;
	struct sl_settings settings;

	if (options->operand_count != 2)
		return sl_fail(why, CLI_USAGE,
			       "explain takes two hosts, SRC and DST");
	if (cli_settings_read(&options->overrides, &settings, why) ||
	    (cli_port_choose(&fabric->port, options->device, options->port,
			     NULL, why) &&
	     (options->device || options->port)))
		return CLI_USAGE;
	if (cli_fabric_discover(fabric, why)) {
		explain_local_port(found, why->text);
		return CLI_OK;
	}
	if (explain_find_hosts(found, options->operands, why) ||
	    explain_find_sls(found, &settings, why))
		return CLI_USAGE;
	if (cli_fabric_open_mad_port(fabric, why))
		return CLI_INCOMPLETE;

	explain_trace_route(found, 0);
	explain_trace_route(found, 1);
	explain_read_counters(found);
	for (size_t i = 0; i < 2 * found->suspects.count; i++) {
		const struct cli_link_end *end =
			&found->suspects.entry[i / 2].end[i % 2];

		if (end->port)
			explain_note_unread_counters(found, end);
	}
	cli_suspects_rank(&found->suspects);
	return CLI_OK;
}

static enum cli_status explain_run(const struct cli_options *options)
{
	struct cli_explanation *found = calloc(1, sizeof(*found));
	enum cli_status status;
	struct sl_reason why;

	if (!found) {
		cli_warn("out of memory");
		return CLI_INCOMPLETE;
	}
	found->watched = options->watch;
	status = explain_collect(found, options, &why);
	if (status != CLI_OK)
		cli_warn("%s", why.text);
	else if (options->format != CLI_JSON)
		cli_explain_print(found);
	else if (!cli_explain_print_json(found))
		status = cli_out_of_memory();

	if (status == CLI_OK && found->suspects.ranked)
		status = CLI_PROBLEM;
	else if (status == CLI_OK && found->unseen_count)
		status = CLI_INCOMPLETE;
	cli_fabric_close(&found->fabric);
	free(found);
	return status;
}

const struct cli_command cli_explain_command = {
	.name = "explain",
	.operands = "SRC DST",
	.summary = "Find the suspect links between two hosts",
	.keys = CLI_PATH_KEYS "w",
	.run = explain_run,
};
