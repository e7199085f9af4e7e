/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the ports of the hosts that "fi_sl explain" is given. */
#include <search.h>
#include <stdlib.h>
#include <strings.h>

#include "explain.h"

static int host_refuse_switch(const struct cli_host *host, const char *name,
			      struct sl_reason *why)
{
	const ibnd_port_t *port = host->port;

	if (port->node->type != IB_NODE_CA)
		return sl_fail(why, -FI_EINVAL,
			       "%s is the switch %s, not a host", name,
			       host->name);
	if (cli_node_is_aggregator(port->node))
		return sl_fail(
			why, -FI_EINVAL,
			"%s is the aggregation node of %s, not a host", name,
			port->remoteport ? port->remoteport->node->nodedesc
					 : "a switch");
	return 0;
}

/*
 * An address that no port has is a broken route. So is an unknown name in a
 * @job, where one dead link must not hide the others. Of two hosts it is an
 * error, because it may be misspelt.
 */
static int explain_add_host(struct cli_explanation *found, const char *name,
			    bool job, struct sl_reason *why)
{
	struct cli_host host;
	int ret = cli_host_find(&found->fabric, name, &host, why);

	if (ret && ret != -FI_EADDRNOTAVAIL &&
	    (!job || (ret != -FI_ENOENT && ret != -FI_EHOSTUNREACH)))
		return ret;
	if (host.port && host_refuse_switch(&host, name, why))
		return -FI_EINVAL;
	if (host.port) {
		size_t first = found->ports.count;

		ret = cli_hosts_add_adapters(&found->ports, &found->fabric,
					     name, &host, why);
		/* A whole description asks for no other adapter. */
		if (!ret && strchr(name, ' '))
			found->ports.host[first].named = false;
		return ret;
	}

	if (!ret || ret == -FI_EADDRNOTAVAIL)
		sl_fail(why, 0,
			"no port that answers on the fabric has the address "
			"%.256s",
			name);
	cli_suspects_add_fault(&found->suspects, CLI_BROKEN_ROUTE, why->text);
	return cli_hosts_add(&found->ports, &host, why);
}

/* Drops the ports from index @first on whose LID is in @seen already. */
static void ports_drop_repeats(struct cli_hosts *ports, size_t first,
			       bool *seen)
{
	size_t kept = first;

	for (size_t i = first; i < ports->count; i++) {
		uint16_t lid = ports->host[i].lid;

		if (!lid || !seen[lid])
			ports->host[kept++] = ports->host[i];
		seen[lid] = true;
	}
	ports->count = kept;
}

static bool ports_have_one_on_fabric(const struct cli_hosts *ports)
{
	for (size_t i = 0; i < ports->count; i++) {
		if (ports->host[i].port)
			return true;
	}
	return false;
}

static int name_compare(const void *left, const void *right)
{
	return strcasecmp(left, right);
}

static void name_keep(void *name)
{
}

/* A list of a job's tasks has each host many times, and by any of its names. */
static int explain_add_hosts(struct cli_explanation *found,
			     const struct cli_names *names, bool job,
			     struct sl_reason *why)
{
	bool seen_lids[UINT16_MAX + 1] = {0};
	void *seen_names = NULL;
	int ret = 0;

	for (size_t i = 0; i < names->count && !ret; i++) {
		char **seen =
			tsearch(names->name[i], &seen_names, name_compare);
		size_t first = found->ports.count;

		if (job && seen && *seen != names->name[i])
			continue;
		ret = explain_add_host(found, names->name[i], job, why);
		if (job)
			ports_drop_repeats(&found->ports, first, seen_lids);
		if (found->ports.count > first)
			found->first_port[++found->host_count] =
				found->ports.count;
	}
	tdestroy(seen_names, name_keep);
	return ret;
}

static size_t host_count_ports(const struct cli_explanation *found, size_t host)
{
	return found->first_port[host + 1] - found->first_port[host];
}

/*
 * Returns the greatest number of ports that more than half of the hosts have.
 */
static size_t hosts_find_usual_ports(const struct cli_explanation *found)
{
	for (size_t ports = 1;; ports++) {
		size_t have_more = 0;

		for (size_t i = 0; i < found->host_count; i++)
			have_more += host_count_ports(found, i) > ports;
		if (2 * have_more <= found->host_count)
			return ports;
	}
}

/* Discovery does not find an adapter whose link is down. */
static void explain_note_missing_ports(struct cli_explanation *found)
{
	size_t usual = hosts_find_usual_ports(found);

	for (size_t i = 0; i < found->host_count; i++) {
		const struct cli_host *host =
			&found->ports.host[found->first_port[i]];

		if (host->port && host->named &&
		    host_count_ports(found, i) < usual)
			cli_unseen_note(&found->unseen,
					"whether a link of %.*s is down: it "
					"has %zu of the %zu ports that most of "
					"these hosts have on the fabric",
					(int) strcspn(host->name, " "),
					host->name, host_count_ports(found, i),
					usual);
	}
}

int cli_explain_find_hosts(struct cli_explanation *found,
			   const struct cli_names *names, struct sl_reason *why)
{
	bool job = names->count > 2;
	int ret;

	found->first_port = calloc(names->count + 1, sizeof(size_t));
	if (!found->first_port)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	found->fabric.descriptions_first = true;

	ret = explain_add_hosts(found, names, job, why);
	if (ret)
		return ret;
	if (job && !ports_have_one_on_fabric(&found->ports))
		return sl_fail(why, -FI_ENOENT,
			       "none of the %zu hosts is on the fabric, where "
			       "a name is the first word of a node description",
			       names->count);
	if (found->host_count < 2)
		return sl_fail(why, -FI_EINVAL,
			       "explain takes two hosts or more, and these are "
			       "all the same");
	explain_note_missing_ports(found);
	return 0;
}
