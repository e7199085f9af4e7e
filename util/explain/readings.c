/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads each port's counters once, or once before and once after a watch. */
#include <unistd.h>

#include "explain.h"

static void explain_read_port(struct cli_explanation *found,
			      struct cli_link_end *end, bool again)
{
	const struct cli_port *port = &found->fabric.port;

	end->before = end->now;
	end->watched = again;
	if (end->port)
		cli_perf_read(&found->agents, end->port, &end->now);
	else if (end == &found->local)
		sl_counters_read(&end->now.counters, port->ibdev_path,
				 port->number);
}

static void explain_read_all_ports(struct cli_explanation *found, bool again)
{
	struct cli_progress progress = {.what = "links read"};
	struct cli_suspects *suspects = &found->suspects;

	for (size_t i = 0; i < suspects->count; i++) {
		cli_progress_show(&progress, i, suspects->count);
		explain_read_port(found, &suspects->entry[i]->end[0], again);
		explain_read_port(found, &suspects->entry[i]->end[1], again);
	}
	cli_progress_end(&progress);
	if (found->local_only)
		explain_read_port(found, &found->local, again);
}

static void explain_note_unread_counters(struct cli_explanation *found,
					 const struct cli_link_end *end)
{
	const char *node = end->port->node->nodedesc;

	if (!end->now.counters.present ||
	    (end->watched && !end->before.counters.present)) {
		cli_unseen_note(&found->unseen,
				"the counters of %s port %d: it did not answer",
				node, end->port->portnum);
		return;
	}
	found->saturated_waits += end->sends && cli_end_wait_is_saturated(end);
	for (int id = 0; end->watched && id < SL_COUNTERS; id++) {
		if (sl_counter_saturated(&end->before.counters, id) &&
		    sl_counter_table[id].symptom != SL_SYMPTOM_NONE &&
		    id != SL_XMIT_WAIT)
			cli_unseen_note(&found->unseen,
					"whether %s rose on %s port %d: it is "
					"saturated",
					sl_counter_table[id].name, node,
					end->port->portnum);
	}
}

void cli_explain_read_counters(struct cli_explanation *found)
{
	explain_read_all_ports(found, false);
	if (found->watched) {
		cli_warn("watching the counters for %d s", found->watched);
		for (unsigned int left = found->watched; left;)
			left = sleep(left);
		explain_read_all_ports(found, true);
	}
	for (size_t i = 0; i < 2 * found->suspects.count; i++) {
		const struct cli_link_end *end =
			&found->suspects.entry[i / 2]->end[i % 2];

		if (end->port)
			explain_note_unread_counters(found, end);
	}
}
