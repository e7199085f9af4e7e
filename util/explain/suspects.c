/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "suspects.h"

/* Every busy port waits for credits now and then. */
#define ORDINARY_WAIT 1000

/*
 * A counter adds its weight each time that its count doubles, so one LinkDowned
 * outweighs several SymbolErrors.
 */
static const double weights[SL_STANDARD_COUNTERS] = {
	[SL_LINK_DOWNED] = 8,
	[SL_LINK_RECOVERIES] = 5,
	[SL_LINK_INTEGRITY_ERRORS] = 5,
	[SL_RCV_ERRORS] = 4,
	[SL_BUFFER_OVERRUNS] = 3,
	[SL_SYMBOL_ERRORS] = 2,
	[SL_INACTIVE_DISCARDS] = 1,
	[SL_HOQ_DISCARDS] = 8,
	[SL_LIFETIME_DISCARDS] = 6,
	[SL_XMIT_DISCARDS] = 4,
	[SL_XMIT_WAIT] = 0.1,
	[SL_MTU_DISCARDS] = 4,
	[SL_XMIT_CONSTRAINT_ERRORS] = 4,
	[SL_RCV_CONSTRAINT_ERRORS] = 4,
	[SL_RELAY_ERRORS] = 1,
};

static const struct {
	const char *key, *name;
	enum sl_symptom symptom;
} causes[] = {
	[CLI_BROKEN_ROUTE] = {"broken_route", "broken route", SL_SYMPTOM_NONE},
	[CLI_BAD_LINK] = {"bad_link", "bad link", SL_SYMPTOM_LINK},
	[CLI_CONGESTION] = {"congestion", "congestion", SL_SYMPTOM_CONGESTION},
	[CLI_REFUSED_PACKETS] = {"refused_packets", "refused packets",
				 SL_SYMPTOM_REFUSED},
};

const char *cli_cause_key(enum cli_cause cause)
{
	return causes[cause].key;
}

const char *cli_cause_name(enum cli_cause cause)
{
	return causes[cause].name;
}

static struct cli_suspect *suspects_append(struct cli_suspects *suspects)
{
	struct cli_suspect *suspect = &suspects->entry[suspects->count++];

	suspect->cause = CLI_NO_CAUSE;
	return suspect;
}

/* Returns the entry for the link at @out, and adds one if there is none. */
static struct cli_suspect *suspects_add_link(struct cli_suspects *suspects,
					     const ibnd_port_t *out)
{
	struct cli_suspect *link;

	for (size_t i = 0; i < 2 * suspects->count; i++) {
		link = &suspects->entry[i / 2];
		if (link->end[i % 2].port == out) {
			link->end[i % 2].sends = true;
			return link;
		}
	}
	link = suspects_append(suspects);
	link->end[0].port = out;
	link->end[0].sends = true;
	link->end[1].port = out->remoteport;
	return link;
}

static void suspect_set_broken(struct cli_suspect *suspect,
			       const ibnd_node_t *node, const char *fault)
{
	suspect->cause = CLI_BROKEN_ROUTE;
	suspect->node = node;
	suspect->fault = fault;
}

void cli_suspects_add_route(struct cli_suspects *suspects,
			    const struct cli_route *route)
{
	for (size_t i = 0; i < route->hops; i++)
		suspects_add_link(suspects, route->hop[i].out);
	if (route->end == CLI_ROUTE_BROKEN)
		suspect_set_broken(
			route->port ? suspects_add_link(suspects, route->port)
				    : suspects_append(suspects),
			route->node, route->why.text);
}

void cli_suspects_add_fault(struct cli_suspects *suspects, enum cli_cause cause,
			    const char *fault)
{
	struct cli_suspect *suspect = suspects_append(suspects);

	suspect->cause = cause;
	suspect->fault = fault;
}

uint64_t cli_end_count(const struct cli_link_end *end, int id)
{
	return sl_counter_rise(end->watched ? &end->before.counters : NULL,
			       &end->now.counters, id);
}

static uint64_t end_relevant_count(const struct cli_link_end *end, int id)
{
	uint64_t count = cli_end_count(end, id);

	/*
	 * Congestion counts only on a port by which one of the routes leaves.
	 */
	if (sl_counter_table[id].symptom == SL_SYMPTOM_CONGESTION &&
	    !end->sends)
		return 0;
	if (id == SL_XMIT_WAIT && count < ORDINARY_WAIT)
		return 0;
	/* The total includes discards that have other causes. */
	if (id == SL_XMIT_DISCARDS)
		count -=
			MIN(count, cli_end_count(end, SL_INACTIVE_DISCARDS) +
					   cli_end_count(end, SL_MTU_DISCARDS));
	return count;
}

static double end_weigh_cause(const struct cli_link_end *end,
			      enum cli_cause cause)
{
	double weight = 0;

	for (int id = 0; id < SL_STANDARD_COUNTERS; id++) {
		if (sl_counter_table[id].symptom == causes[cause].symptom)
			weight +=
				weights[id] *
				log2(1 + (double) end_relevant_count(end, id));
	}
	return weight;
}

static void suspect_find_cause(struct cli_suspect *link)
{
	for (int cause = CLI_BAD_LINK; cause < CLI_NO_CAUSE; cause++) {
		double first = end_weigh_cause(&link->end[0], cause);
		double second = end_weigh_cause(&link->end[1], cause);

		if (first + second <= 0)
			continue;
		if (second > first) {
			struct cli_link_end other = link->end[0];

			link->end[0] = link->end[1];
			link->end[1] = other;
		}
		link->node = link->end[0].port->node;
		link->cause = cause;
		link->weight = first + second;
		return;
	}
}

static int suspect_compare(const void *left, const void *right)
{
	const struct cli_suspect *a = left, *b = right;

	if (a->cause != b->cause)
		return (int) a->cause - (int) b->cause;
	/* A break at a known node ranks above one whose place is not known. */
	if (!a->node != !b->node)
		return a->node ? -1 : 1;
	return (a->weight < b->weight) - (a->weight > b->weight);
}

void cli_suspects_rank(struct cli_suspects *suspects)
{
	for (size_t i = 0; i < suspects->count; i++) {
		struct cli_suspect *suspect = &suspects->entry[i];

		if (suspect->cause == CLI_NO_CAUSE)
			suspect_find_cause(suspect);
		suspects->ranked += suspect->cause != CLI_NO_CAUSE;
	}
	qsort(suspects->entry, suspects->count, sizeof(*suspects->entry),
	      suspect_compare);
}

static bool suspect_has_count(const struct cli_suspect *link, int id)
{
	return end_relevant_count(&link->end[0], id) ||
	       end_relevant_count(&link->end[1], id);
}

const char *cli_suspect_advice(const struct cli_suspect *suspect)
{
	switch (suspect->cause) {
	case CLI_BROKEN_ROUTE:
		if (suspect->end[0].port && !suspect->end[0].port->remoteport)
			return "Likely a pulled or dead cable, or the node "
			       "beyond it is off. Check both, and that the "
			       "subnet manager is sweeping.";
		return "Likely a host that is down or in another partition, or "
		       "tables that the subnet manager has not set right. See "
		       "ibstat on both hosts, and the subnet manager's log.";
	case CLI_BAD_LINK:
		return "Likely a bad cable or transceiver. Reseat both ends, "
		       "and replace the cable if the counters go on rising.";
	case CLI_CONGESTION:
		if (suspect_has_count(suspect, SL_HOQ_DISCARDS) ||
		    suspect_has_count(suspect, SL_LIFETIME_DISCARDS) ||
		    suspect_has_count(suspect, SL_XMIT_DISCARDS))
			return "Likely a credit loop, or severe congestion: "
			       "packets were dropped on a sound link. Check "
			       "that every job uses the service levels that "
			       "\"fi_sl paths\" shows.";
		return "Likely ordinary congestion: packets waited, but none "
		       "was dropped. Look for a slow or oversubscribed "
		       "receiver beyond this port.";
	default:
		return "Likely a sender with a stale LID, or the wrong "
		       "partition key or MTU. Compare the job's settings with "
		       "\"fi_sl paths\".";
	}
}
