/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* "fi_sl explain": gathers the routes and counters between hosts. */
#include <stdlib.h>

#include "explain.h"

/* Two hosts with more adapters than this in all are treated as a job. */
#define LISTED_PORTS_MAX 32

static void explain_local_port(struct cli_explanation *found, const char *cause)
{
	const struct cli_port *port = &found->fabric.port;
	const struct cli_link_end *end = &found->local;

	found->local_only = true;
	cli_unseen_note(
		&found->unseen,
		"the routes, the switches' counters and the other host's: "
		"%s",
		cause);
	if (!port->device[0])
		return;
	cli_explain_read_counters(found);
	if (!end->now.counters.present)
		cli_unseen_note(&found->unseen,
				"the local port's counters: %s has none",
				port->ibdev_path);

	if (port->state != IBV_PORT_ACTIVE)
		cli_suspects_add_fault(&found->suspects, CLI_BROKEN_ROUTE,
				       "The local port is not active.");
	else if (sl_counters_show(end->watched ? &end->before.counters : NULL,
				  &end->now.counters, SL_SYMPTOM_LINK))
		cli_suspects_add_fault(&found->suspects, CLI_BAD_LINK,
				       "The local port has link errors.");
}

static enum cli_status explain_fabric(struct cli_explanation *found,
				      const struct cli_names *names,
				      const struct sl_settings *settings,
				      struct sl_reason *why)
{
	int ret = cli_explain_find_hosts(found, names, why);

	if (!ret && names->count == 2 && found->ports.count <= LISTED_PORTS_MAX)
		ret = cli_explain_trace_pair(found, settings, why);
	else if (!ret)
		ret = cli_explain_trace_job(found, settings, why);
	if (ret)
		return ret == -FI_ENOMEM || ret == -FI_EIO ? CLI_INCOMPLETE
							   : CLI_USAGE;
	cli_explain_read_counters(found);
	return CLI_OK;
}

static enum cli_status explain_collect(struct cli_explanation *found,
				       const struct cli_options *options,
				       struct cli_names *names,
				       struct sl_reason *why)
{
	struct cli_fabric *fabric = &found->fabric;
	enum cli_status status = CLI_OK;
	struct sl_settings settings;

	if (cli_settings_read(&options->overrides, &settings, why) ||
	    (cli_port_choose(&fabric->port, options->device, options->port,
			     NULL, why) &&
	     (options->device || options->port)) ||
	    cli_names_expand(names, fabric,
			     (const char *const *) options->operands,
			     options->operand_count, why))
		return CLI_USAGE;
	if (names->count < 2)
		return sl_fail(why, CLI_USAGE,
			       "explain takes two hosts or more, such as SRC "
			       "DST or node[01-16]");

	if (cli_fabric_discover(fabric, why))
		explain_local_port(found, why->text);
	else
		status = explain_fabric(found, names, &settings, why);
	if (found->suspects.out_of_memory)
		return sl_fail(why, CLI_INCOMPLETE, "out of memory");
	if (status == CLI_OK)
		cli_suspects_rank(&found->suspects);
	return status;
}

static void explanation_free(struct cli_explanation *found)
{
	cli_unseen_free(&found->unseen);
	cli_suspects_free(&found->suspects);
	free(found->listed);
	free(found->first_port);
	free(found->ports.host);
	cli_agents_free(&found->agents);
	cli_tables_free(&found->tables);
	cli_fabric_close(&found->fabric);
}

static enum cli_status explain_run(const struct cli_options *options)
{
	struct cli_explanation found = {.watched = options->watch};
	struct cli_names names = {0};
	enum cli_status status;
	struct sl_reason why;

	found.tables.fabric = found.agents.fabric = &found.fabric;
	status = explain_collect(&found, options, &names, &why);
	if (status != CLI_OK)
		cli_warn("%s", why.text);
	else if (options->format != CLI_JSON)
		cli_explain_print(&found);
	else if (!cli_explain_print_json(&found))
		status = cli_out_of_memory();

	if (status == CLI_OK && found.suspects.ranked)
		status = CLI_PROBLEM;
	else if (status == CLI_OK && found.unseen.count)
		status = CLI_INCOMPLETE;
	cli_names_free(&names);
	explanation_free(&found);
	return status;
}

const struct cli_command cli_explain_command = {
	.name = "explain",
	.operands = "HOST...",
	.summary = "Find the suspect links between two hosts, or a job's",
	.keys = CLI_PATH_KEYS "w",
	.run = explain_run,
};
