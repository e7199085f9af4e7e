/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Traces the routes from each port of a job to each port of its other hosts.
 *
 * A switch forwards by the destination alone, so the ports on one switch share
 * their routes from there on, and those are traced once for them all. The SA is
 * asked for one path to each port, as all pairs would be millions of queries.
 */
#include <stdlib.h>

#include "explain.h"

struct member {
	const struct cli_host *port;
	/* This is the index of the port's host. */
	size_t host;
	/* The routes to the port lead to this LID. It is 0 if there is none. */
	uint16_t dlid;
	/* The routes from the port are traced from here. It may be NULL. */
	const ibnd_port_t *entry;
};

struct job {
	struct cli_explanation *found;
	/* These are in the order of @found->ports. */
	struct member *members;
	size_t count;
	/*
	 * These have an entry, and are sorted by its switch and then by host.
	 */
	struct member *senders;
	size_t sender_count;
	/* Group i of the senders starts at index @groups[i]. */
	size_t *groups;
	size_t group_count;
};

/* Returns the switch's end of a sound link from @port, and otherwise @port. */
static const ibnd_port_t *port_find_entry(const ibnd_port_t *port)
{
	if (port && port->remoteport &&
	    port->remoteport->node->type == IB_NODE_SWITCH &&
	    cli_mad_field(port->info, IB_PORT_STATE_F) == IBV_PORT_ACTIVE)
		return port->remoteport;
	return port;
}

static int sender_compare(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	uint64_t a_guid = a->entry->node->guid, b_guid = b->entry->node->guid;

	if (a_guid != b_guid)
		return a_guid < b_guid ? -1 : 1;
	return (a->port > b->port) - (a->port < b->port);
}

static void job_list_members(struct job *job)
{
	const struct cli_explanation *found = job->found;

	for (size_t i = 0, host = 0; i < job->count; i++) {
		struct member *member = &job->members[i];

		host += i == found->first_port[host + 1];
		member->port = &found->ports.host[i];
		member->host = host;
		member->dlid = member->port->lid;
		member->entry = port_find_entry(member->port->port);
		if (member->entry)
			job->senders[job->sender_count++] = *member;
	}
}

static void job_group_senders(struct job *job)
{
	qsort(job->senders, job->sender_count, sizeof(*job->senders),
	      sender_compare);
	for (size_t i = 0; i < job->sender_count; i++) {
		const ibnd_node_t *node = job->senders[i].entry->node;

		if (!i || node->type != IB_NODE_SWITCH ||
		    node != job->senders[i - 1].entry->node)
			job->groups[job->group_count++] = i;
	}
	job->groups[job->group_count] = job->sender_count;
}

/*
 * Returns the nearest port before @to that is on the fabric and another host's.
 */
static const struct cli_host *job_find_neighbour(const struct job *job,
						 size_t to)
{
	for (size_t back = 1; back < job->count; back++) {
		const struct member *each =
			&job->members[(to + job->count - back) % job->count];

		if (each->entry && each->host != job->members[to].host)
			return each->port;
	}
	return NULL;
}

/* The answers show a port outside the partition, and a lost port's LID. */
static int job_ask_sa(struct job *job, const struct sl_settings *settings,
		      struct sl_reason *why)
{
	struct cli_path *paths = calloc(job->count, sizeof(*paths));
	struct cli_explanation *found = job->found;
	struct sl_settings sa = *settings;
	size_t count = 0;
	int ret;

	if (!paths)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	for (size_t i = 0; i < job->count; i++) {
		const struct cli_host *to = job->members[i].port;

		if (!to->lid && sl_gid_is_zero(&to->query.dgid))
			continue;
		paths[count].from = job_find_neighbour(job, i);
		paths[count].to = to;
		count += paths[count].from != NULL;
	}
	cli_settings_ask_sa(&sa, SL_SOURCE_UMAD);
	ret = cli_batch_run(paths, count, &found->fabric.port, &sa, why);
	for (size_t i = 0; !ret && i < count; i++)
		job->members[paths[i].to - found->ports.host].dlid =
			cli_explain_record_path(found, &paths[i]);
	cli_batch_free(paths, count);
	free(paths);
	return ret;
}

/* Traces the routes from the senders of @group to @to. */
static void job_trace_group(struct job *job, size_t group,
			    const struct member *to)
{
	const struct member *first = &job->senders[job->groups[group]];
	const struct member *end = &job->senders[job->groups[group + 1]];
	struct cli_use use = {.to = to->port};
	struct cli_route route;

	for (const struct member *each = first; each < end; each++) {
		if (each->host != to->host && !use.routes++)
			use.from = each->port;
	}
	if (!use.routes)
		return;
	cli_route_trace(&job->found->tables, first->entry, to->dlid, -1,
			&route);
	cli_explain_record_route(job->found, &route, &use);
}

/* Adds the link from @from to its switch, which the traces leave out. */
static void job_add_first_hop(struct job *job, const struct member *from,
			      size_t targets)
{
	const size_t *own = &job->found->first_port[from->host];
	struct cli_use use = {.routes = targets, .from = from->port};

	for (size_t i = own[0]; i < own[1]; i++)
		use.routes -= job->members[i].dlid != 0;
	for (size_t i = own[1]; use.routes && !use.to; i++) {
		if (job->members[i % job->count].dlid)
			use.to = job->members[i % job->count].port;
	}
	if (use.routes && from->entry != from->port->port)
		cli_suspects_add_link(&job->found->suspects, from->port->port,
				      &use);
}

static void job_trace_all(struct job *job)
{
	struct cli_progress progress = {.what = "destinations traced"};
	size_t targets = 0;

	for (size_t i = 0; i < job->count; i++) {
		cli_progress_show(&progress, i, job->count);
		if (!job->members[i].dlid)
			continue;
		targets++;
		for (size_t group = 0; group < job->group_count; group++)
			job_trace_group(job, group, &job->members[i]);
	}
	for (size_t i = 0; i < job->sender_count; i++)
		job_add_first_hop(job, &job->senders[i], targets);
	cli_progress_end(&progress);
}

int cli_explain_trace_job(struct cli_explanation *found,
			  const struct sl_settings *settings,
			  struct sl_reason *why)
{
	size_t count = found->ports.count;
	struct job job = {
		.found = found,
		.count = count,
		.members = calloc(count, sizeof(*job.members)),
		.senders = calloc(count, sizeof(*job.senders)),
		.groups = calloc(count + 1, sizeof(*job.groups)),
	};
	int ret;

	if (job.members && job.senders && job.groups) {
		job_list_members(&job);
		job_group_senders(&job);
		ret = job_ask_sa(&job, settings, why);
		if (!ret)
			ret = cli_fabric_open_mad_port(&found->fabric, why);
		if (!ret)
			job_trace_all(&job);
	} else {
		ret = sl_fail(why, -FI_ENOMEM, "out of memory");
	}
	free(job.groups);
	free(job.senders);
	free(job.members);
	return ret;
}
