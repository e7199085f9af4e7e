/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns the SA's answers and the traced routes into suspects and notes. */
#include "explain.h"

uint16_t cli_explain_record_path(struct cli_explanation *found,
				 const struct cli_path *path)
{
	const struct cli_host *from = path->from, *to = path->to;

	if (!from->port)
		return 0;
	/* The SA may still know the LID of a host that has just gone. */
	if (!path->status)
		return to->query.dlid ? to->lid
				      : be16toh(path->row.record.dlid);
	if (!to->port)
		return to->lid;

	if (path->status == -FI_EHOSTUNREACH)
		cli_suspects_add_fault(&found->suspects, CLI_BROKEN_ROUTE,
				       cli_path_error(path));
	else if (found->listed)
		cli_unseen_note(&found->unseen, "a service level: %s",
				cli_path_error(path));
	else
		cli_unseen_note(
			&found->unseen,
			"whether the subnet administrator has paths: %s",
			path->status == -FI_ETIMEDOUT ? "it did not answer"
						      : cli_path_error(path));
	if (!to->lid)
		cli_unseen_note(&found->unseen,
				"the route to %s: it has no LID", to->name);
	return to->lid;
}

void cli_explain_record_route(struct cli_explanation *found,
			      const struct cli_route *route,
			      const struct cli_use *use)
{
	found->routes[route->end] += use->routes;
	cli_suspects_add_route(&found->suspects, route, use);
	if (route->end != CLI_ROUTE_UNSEEN)
		return;
	if (found->listed)
		cli_unseen_note(&found->unseen,
				"the rest of the route from %s: %s",
				use->from->name, route->why.text);
	else
		cli_unseen_note(&found->unseen, "the rest of some routes: %s",
				route->why.text);
}
