/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints the findings of "fi_sl explain" as text. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "explain.h"

/* A job can have thousands of suspects and notes. JSON has them all. */
#define SHOWN_MAX 20

static struct cli_text host_label(const struct cli_host *host)
{
	return cli_escape(cli_host_label(host).text);
}

static void list_print_rest(size_t count)
{
	if (count > SHOWN_MAX)
		printf("  There are %zu more, which --format json lists.\n",
		       count - SHOWN_MAX);
}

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
	printf("%-4s %s", role, host_label(host).text);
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
		if (suspects->entry[i]->end[0].port == port ||
		    suspects->entry[i]->end[1].port == port)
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

static void explain_print_route(const struct cli_explanation *found,
				const struct cli_direction *direction)
{
	const struct cli_route *route = &direction->route;
	int width = 4;

	if (!direction->dlid)
		return;
	printf("\n%s to %s: ", host_label(direction->from).text,
	       host_label(direction->to).text);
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

static void use_print(const struct cli_use *use, uint64_t all)
{
	struct cli_text line;

	snprintf(line.text, sizeof(line.text),
		 "On %" PRIu64 " of the %" PRIu64
		 " routes, such as from %.256s to %.256s.",
		 use->routes, all, cli_host_label(use->from).text,
		 cli_host_label(use->to).text);
	cli_print_paragraph("     ", line.text);
}

static void explain_print_suspect(const struct cli_explanation *found,
				  size_t index)
{
	const struct cli_suspect *suspect = found->suspects.entry[index];
	const struct cli_link_end *end = suspect->end;

	printf("  %zu. %s", index + 1, cli_cause_name(suspect->cause));
	if (end[0].port)
		printf(": %s, cabled to %s", port_label(end[0].port).text,
		       port_label(end[1].port).text);
	putchar('\n');
	if (suspect->fault)
		cli_print_paragraph("     ", suspect->fault);
	if (!found->listed && suspect->use.routes)
		use_print(&suspect->use, cli_explain_count_routes(found));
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

static void explain_print_pair(const struct cli_explanation *found)
{
	for (size_t i = 0; i < found->ports.count; i++)
		host_print(i < found->first_port[1] ? "From" : "To",
			   &found->ports.host[i]);
	for (size_t i = 0; i < found->listed_count; i++)
		explain_print_route(found, &found->listed[i]);
}

static void explain_print_job(const struct cli_explanation *found)
{
	printf("%zu hosts with %zu ports have %" PRIu64
	       " routes over %zu links.\n",
	       found->host_count, found->ports.count,
	       cli_explain_count_routes(found), found->suspects.links);
	if (found->routes[CLI_ROUTE_BROKEN])
		printf("%" PRIu64 " of the routes are broken.\n",
		       found->routes[CLI_ROUTE_BROKEN]);
	puts("Name two of the hosts to see their hops, service levels and "
	     "lanes.");
}

static void explain_print_fabric(const struct cli_explanation *found)
{
	size_t ranked = found->suspects.ranked;

	if (found->listed)
		explain_print_pair(found);
	else
		explain_print_job(found);

	explain_print_heading("Suspects", found->watched);
	for (size_t i = 0; i < MIN(ranked, SHOWN_MAX); i++)
		explain_print_suspect(found, i);
	list_print_rest(ranked);
	if (!ranked && found->unseen.count)
		puts("  None in what could be seen.");
	else if (!ranked)
		printf("  None: %s routes are whole, and their links are "
		       "clean.\n",
		       found->listed_count == 2 ? "both" : "all");
	if (found->saturated_waits)
		printf("\nPortXmitWait is saturated on %zu of the ports, as on "
		       "any busy fabric.\nThat is not counted.\n",
		       found->saturated_waits);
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
		explain_print_suspect(found, 0);
	}
}

void cli_explain_print(const struct cli_explanation *found)
{
	const struct cli_note *note = found->unseen.notes;

	if (found->local_only)
		explain_print_local_port(found);
	else
		explain_print_fabric(found);

	if (found->unseen.count)
		puts("\nCould not see:");
	for (int i = 0; note && i < SHOWN_MAX; i++, note = note->hh.next)
		cli_print_paragraph("  - ", note->text);
	list_print_rest(found->unseen.count);
}
