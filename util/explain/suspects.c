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

static bool suspects_make_room(struct cli_suspects *suspects)
{
	size_t room = 2 * suspects->room + 16;
	struct cli_suspect **grown;

	if (suspects->count < suspects->room)
		return true;
	grown = reallocarray(suspects->entry, room,
			     sizeof(struct cli_suspect *));
	if (grown) {
		suspects->entry = grown;
		suspects->room = room;
	}
	return grown;
}

/* Returns the entry with @key, or else a new one. A NULL key is always new. */
static struct cli_suspect *suspects_get(struct cli_suspects *suspects,
					const void *key)
{
	struct cli_suspect *suspect;

	HASH_FIND_PTR(suspects->by_key, &key, suspect);
	if (suspect)
		return suspect;
	if (suspects_make_room(suspects))
		suspect = calloc(1, sizeof(*suspect));
	if (!suspect) {
		suspects->out_of_memory = true;
		return NULL;
	}
	suspect->cause = CLI_NO_CAUSE;
	suspect->key = key;
	suspect->serial = suspects->count;
	suspects->entry[suspects->count++] = suspect;
	if (key) {
		HASH_ADD_PTR(suspects->by_key, key, suspect);
		suspects->out_of_memory |= !suspect->hh.tbl;
	}
	return suspect;
}

static void suspect_add_use(struct cli_suspect *suspect,
			    const struct cli_use *use)
{
	if (suspect->use.routes)
		suspect->use.routes += use->routes;
	else
		suspect->use = *use;
}

static void suspect_swap_ends(struct cli_suspect *link)
{
	struct cli_link_end other = link->end[0];

	link->end[0] = link->end[1];
	link->end[1] = other;
}

struct cli_suspect *cli_suspects_add_link(struct cli_suspects *suspects,
					  const ibnd_port_t *out,
					  const struct cli_use *use)
{
	const ibnd_port_t *in = out->remoteport;
	struct cli_suspect *link = suspects_get(
		suspects, (uintptr_t) in > (uintptr_t) out ? in : out);

	if (!link)
		return NULL;
	if (!link->end[0].port) {
		link->end[0].port = out;
		link->end[1].port = in;
		suspects->links++;
	}
	link->end[link->end[0].port != out].sends = true;
	suspect_add_use(link, use);
	return link;
}

static void suspects_set_fault(struct cli_suspects *suspects,
			       struct cli_suspect *suspect,
			       enum cli_cause cause, const char *fault)
{
	suspect->cause = cause;
	suspect->fault = strdup(fault);
	suspects->out_of_memory |= !suspect->fault;
}

/* The first route that breaks at a place describes the fault there. */
static void suspects_add_break(struct cli_suspects *suspects,
			       const struct cli_route *route,
			       const struct cli_use *use)
{
	/* A port at which a route breaks is on one of its hops already. */
	struct cli_use counted = {0, use->from, use->to};
	struct cli_suspect *suspect =
		route->port
			? cli_suspects_add_link(suspects, route->port, &counted)
			: suspects_get(suspects, route->node);

	if (suspect && !route->port)
		suspect_add_use(suspect, use);
	if (!suspect || suspect->fault)
		return;
	if (suspect->end[0].port != route->port)
		suspect_swap_ends(suspect);
	suspect->node = route->node;
	suspect->use.from = use->from;
	suspect->use.to = use->to;
	suspects_set_fault(suspects, suspect, CLI_BROKEN_ROUTE,
			   route->why.text);
}

void cli_suspects_add_route(struct cli_suspects *suspects,
			    const struct cli_route *route,
			    const struct cli_use *use)
{
	for (size_t i = 0; i < route->hops; i++)
		cli_suspects_add_link(suspects, route->hop[i].out, use);
	if (route->end == CLI_ROUTE_BROKEN)
		suspects_add_break(suspects, route, use);
}

void cli_suspects_add_fault(struct cli_suspects *suspects, enum cli_cause cause,
			    const char *fault)
{
	struct cli_suspect *suspect = suspects_get(suspects, NULL);

	if (suspect)
		suspects_set_fault(suspects, suspect, cause, fault);
}

void cli_suspects_free(struct cli_suspects *suspects)
{
	HASH_CLEAR(hh, suspects->by_key);
	for (size_t i = 0; i < suspects->count; i++) {
		free(suspects->entry[i]->fault);
		free(suspects->entry[i]);
	}
	free(suspects->entry);
}

uint64_t cli_end_count(const struct cli_link_end *end, int id)
{
	return sl_counter_rise(end->watched ? &end->before.counters : NULL,
			       &end->now.counters, id);
}

bool cli_end_wait_is_saturated(const struct cli_link_end *end)
{
	if (end->watched)
		return sl_counter_saturated(&end->before.counters,
					    SL_XMIT_WAIT);
	return sl_counter_saturated(&end->now.counters, SL_XMIT_WAIT) ||
	       end->now.narrow_saturated >> SL_XMIT_WAIT & 1;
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
	if (id == SL_XMIT_WAIT &&
	    (count < ORDINARY_WAIT || cli_end_wait_is_saturated(end)))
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
		if (second > first)
			suspect_swap_ends(link);
		link->node = link->end[0].port->node;
		link->cause = cause;
		link->weight = first + second;
		return;
	}
}

static int suspect_compare(const void *left, const void *right)
{
	const struct cli_suspect *a = *(struct cli_suspect *const *) left;
	const struct cli_suspect *b = *(struct cli_suspect *const *) right;

	if (a->cause != b->cause)
		return (int) a->cause - (int) b->cause;
	/* A break at a known node ranks above one whose place is not known. */
	if (!a->node != !b->node)
		return a->node ? -1 : 1;
	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	if (a->use.routes != b->use.routes)
		return a->use.routes > b->use.routes ? -1 : 1;
	return (a->serial > b->serial) - (a->serial < b->serial);
}

void cli_suspects_rank(struct cli_suspects *suspects)
{
	for (size_t i = 0; i < suspects->count; i++) {
		struct cli_suspect *suspect = suspects->entry[i];

		if (suspect->cause == CLI_NO_CAUSE)
			suspect_find_cause(suspect);
		suspects->ranked += suspect->cause != CLI_NO_CAUSE;
	}
	if (suspects->count)
		qsort(suspects->entry, suspects->count,
		      sizeof(struct cli_suspect *), suspect_compare);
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
