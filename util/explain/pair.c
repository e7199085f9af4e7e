/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Traces each route between the ports of two hosts, with its SL and VLs. */
#include <stdlib.h>

#include "explain.h"

/* Lists the routes so that each is followed by its way back. */
static void pair_list_directions(struct cli_explanation *found)
{
	const struct cli_host *ports = found->ports.host;
	struct cli_direction *next = found->listed;

	for (size_t a = 0; a < found->first_port[1]; a++) {
		for (size_t b = found->first_port[1]; b < found->ports.count;
		     b++) {
			next[0].from = next[1].to = &ports[a];
			next[0].to = next[1].from = &ports[b];
			next[1].reverse = true;
			next += 2;
		}
	}
}

static int pair_look_up_paths(struct cli_explanation *found,
			      const struct sl_settings *settings,
			      struct cli_path *paths, struct sl_reason *why)
{
	for (size_t i = 0; i < found->listed_count; i++)
		paths[i] = (struct cli_path){.from = found->listed[i].from,
					     .to = found->listed[i].to};
	return cli_batch_run(paths, found->listed_count, &found->fabric.port,
			     settings, why);
}

/*
 * Finds the SA's SL for each direction. With the file or fixed source, it also
 * finds the SL that a job would use. @answers has room for both.
 */
static int pair_find_sls(struct cli_explanation *found,
			 const struct sl_settings *settings,
			 struct cli_path *answers, struct sl_reason *why)
{
	size_t count = found->listed_count;
	struct cli_path *paths = answers + count;
	struct sl_settings sa = *settings;
	int ret;

	cli_settings_ask_sa(&sa, SL_SOURCE_UMAD);
	ret = pair_look_up_paths(found, &sa, answers, why);
	for (size_t i = 0; !ret && i < count; i++) {
		struct cli_direction *direction = &found->listed[i];

		direction->sl = direction->sa_sl = cli_path_sl(&answers[i]);
		if (!answers[i].status)
			direction->source = "subnet administrator";
		direction->dlid = cli_explain_record_path(found, &answers[i]);
	}
	if (ret || !cli_settings_bypass_sa(settings))
		return ret;

	ret = pair_look_up_paths(found, settings, paths, why);
	if (!ret)
		cli_batch_confirm_sls(answers, paths, count,
				      &found->fabric.port, &sa);
	for (size_t i = 0; !ret && i < count; i++) {
		found->listed[i].sa_sl = cli_path_sl(&answers[i]);
		found->listed[i].sl = cli_path_sl(&paths[i]);
		found->listed[i].source = paths[i].source;
		if (paths[i].status)
			cli_unseen_note(&found->unseen,
					"the job's service level: %s",
					cli_path_error(&paths[i]));
	}
	return ret;
}

int cli_explain_trace_pair(struct cli_explanation *found,
			   const struct sl_settings *settings,
			   struct sl_reason *why)
{
	size_t first = found->first_port[1];
	size_t count = 2 * first * (found->ports.count - first);
	struct cli_path *paths = calloc(2 * count, sizeof(*paths));
	int ret;

	found->listed = calloc(count, sizeof(*found->listed));
	if (!paths || !found->listed) {
		free(paths);
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	}
	found->listed_count = count;
	pair_list_directions(found);
	ret = pair_find_sls(found, settings, paths, why);
	cli_batch_free(paths, 2 * count);
	free(paths);
	if (!ret)
		ret = cli_fabric_open_mad_port(&found->fabric, why);

	for (size_t i = 0; !ret && i < count; i++) {
		struct cli_direction *direction = &found->listed[i];
		struct cli_use use = {1, direction->from, direction->to};

		if (!direction->dlid)
			continue;
		cli_route_trace(&found->tables, direction->from->port,
				direction->dlid, direction->sl,
				&direction->route);
		cli_explain_record_route(found, &direction->route, &use);
	}
	return ret;
}
