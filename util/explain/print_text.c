/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints the findings of "fi_sl explain" as text. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "explain.h"

static struct cli_text port_label(const ibnd_port_t *port)
{
	struct cli_text label;

	if (port)
		snprintf(label.text, sizeof(label.text), "%s port %d",
			 port->node->nodedesc, port->portnum);
	return cli_escape(port ? label.text : "nothing");
}

static void host_print(const char *role, const struct cli_host *host)
{
	printf("%-4s %s", role, cli_escape(cli_host_label(host).text).text);
	if (host->port)
		printf(", GID %s, LID %u\n",
		       cli_gid_text(&host->query.dgid).text, host->lid);
	else
		puts(", which is not on the fabric");
}

static void direction_print_sl(const struct cli_direction *direction)
{
	if (direction->sl < 0)
		printf("SL unknown");
	else
		printf("SL %d (%s)", direction->sl, direction->source);
	if (direction->sa_sl >= 0 && direction->sa_sl != direction->sl)
		printf(", but the subnet administrator gives SL %d",
		       direction->sa_sl);
	putchar('\n');
}

static void hop_print_suspect_ranks(const struct cli_suspects *suspects,
				    const ibnd_port_t *port)
{
	for (size_t i = 0; i < suspects->ranked; i++) {
		if (suspects->entry[i].end[0].port == port ||
		    suspects->entry[i].end[1].port == port)
			printf("  <- suspect %zu", i + 1);
	}
}

static void hop_print_number(int number)
{
	if (number < 0)
		printf("   ?");
	else
		printf("  %2d", number);
}

static void explain_print_route(const struct cli_explanation *found, int side)
{
	const struct cli_direction *direction = &found->from[side];
	const struct cli_route *route = &direction->route;
	int width = 4;

	if (!direction->dlid)
		return;
	printf("\n%s to ",
	       cli_escape(cli_host_label(&found->host[side]).text).text);
	printf("%s: ",
	       cli_escape(cli_host_label(&found->host[!side]).text).text);
	direction_print_sl(direction);

	for (size_t i = 0; i < route->hops; i++) {
		const ibnd_port_t *out = route->hop[i].out;
		int leaves = (int) strlen(port_label(out).text);
		int enters = (int) strlen(port_label(out->remoteport).text);

		width = MAX(width, MAX(leaves, enters));
	}
	if (route->hops)
		printf("  hop  %-*s  %-*s  SL  VL\n", width, "from", width,
		       "to");
	for (size_t i = 0; i < route->hops; i++) {
		const struct cli_hop *hop = &route->hop[i];

		printf("  %3zu  %-*s  %-*s", i + 1, width,
		       port_label(hop->out).text, width,
		       port_label(hop->out->remoteport).text);
		hop_print_number(direction->sl);
		hop_print_number(hop->vl);
		hop_print_suspect_ranks(&found->suspects, hop->out);
		putchar('\n');
	}
	if (route->end != CLI_ROUTE_ARRIVES)
		cli_print_paragraph("  Ends here: ", route->why.text);
}

static int end_print_counters(const struct cli_link_end *end,
			      const char *heading)
{
	int count = 0;

	for (int id = 0; id < SL_COUNTERS; id++) {
		const struct sl_counter *row = &sl_counter_table[id];
		char lead[128];
		int len;

		if (!cli_end_counter_is_notable(end, id))
			continue;
		if (!count++)
			printf("     %s:\n", heading);
		len = snprintf(lead, sizeof(lead), "       %s%s%" PRIu64,
			       row->name, end->watched ? " +" : "=",
			       cli_end_count(end, id));
		if (sl_counter_saturated(&end->now.counters, id))
			len += sprintf(lead + len, " (saturated)");
		else if (end->now.narrow_saturated >> id & 1)
			len += sprintf(lead + len,
				       " (%u-bit counter saturated)",
				       row->bits);
		sprintf(lead + len, "%*s", MAX(30 - len, 2), "");
		cli_print_paragraph(lead, row->meaning);
	}
	return count;
}

static void suspect_print(const struct cli_suspect *suspect, size_t rank)
{
	const struct cli_link_end *end = suspect->end;

	printf("  %zu. %s", rank, cli_cause_name(suspect->cause));
	if (end[0].port)
		printf(": %s, cabled to %s", port_label(end[0].port).text,
		       port_label(end[1].port).text);
	putchar('\n');
	if (suspect->fault)
		cli_print_paragraph("     ", suspect->fault);
	for (int i = 0; i < 2; i++)
		end_print_counters(&end[i], port_label(end[i].port).text);
	cli_print_paragraph("     ", cli_suspect_advice(suspect));
}

static void explain_print_heading(const char *what, int watched)
{
	if (watched)
		printf("\n%s, by what rose in %d s:\n", what, watched);
	else
		printf("\n%s, by the counts since their last reset:\n", what);
}

static void explain_print_fabric(const struct cli_explanation *found)
{
	const struct cli_suspects *suspects = &found->suspects;

	host_print("From", &found->host[0]);
	host_print("To", &found->host[1]);
	explain_print_route(found, 0);
	explain_print_route(found, 1);

	explain_print_heading("Suspects", found->watched);
	for (size_t i = 0; i < suspects->ranked; i++)
		suspect_print(&suspects->entry[i], i + 1);
	if (!suspects->ranked)
		puts(found->unseen_count
			     ? "  None in what could be seen."
			     : "  None: both routes are whole, and their "
			       "links are clean.");
}

static void explain_print_local_port(const struct cli_explanation *found)
{
	const struct cli_port *port = &found->fabric.port;

	if (!port->device[0]) {
		puts("There is no local port to show.");
		return;
	}
	printf("Local port: %s port %u, %s, %s, GID %s",
	       cli_escape(port->device).text, port->number,
	       cli_link_name(port->link), cli_port_state(port->state),
	       cli_gid_text(&port->gid).text);
	if (port->lid)
		printf(", LID %u", port->lid);
	putchar('\n');
	if (found->local.now.counters.present) {
		explain_print_heading("Its errors", found->watched);
		if (!end_print_counters(&found->local,
					cli_escape(port->device).text))
			puts("  None.");
	}
	if (found->suspects.ranked) {
		puts("\nSuspect:");
		suspect_print(found->suspects.entry, 1);
	}
}

void cli_explain_print(const struct cli_explanation *found)
{
	if (found->local_only)
		explain_print_local_port(found);
	else
		explain_print_fabric(found);

	if (found->unseen_count)
		puts("\nCould not see:");
	for (size_t i = 0; i < found->unseen_count; i++)
		cli_print_paragraph("  - ", found->unseen[i].text);
}
