/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the ports of the hosts that "fi_sl explain" is given. */
#include <stdlib.h>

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
	if (host.port)
		return cli_hosts_add_adapters(&found->ports, &found->fabric,
					      name, &host, why);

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

int cli_explain_find_hosts(struct cli_explanation *found,
			   const struct cli_names *names, struct sl_reason *why)
{
	bool seen[UINT16_MAX + 1] = {0}, job = names->count > 2;

	found->first_port = calloc(names->count + 1, sizeof(size_t));
	if (!found->first_port)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	found->fabric.descriptions_first = true;

	for (size_t i = 0; i < names->count; i++) {
		size_t first = found->ports.count;
		int ret = explain_add_host(found, names->name[i], job, why);

		if (ret)
			return ret;
		/* A list of a job's tasks has each host many times. */
		if (job)
			ports_drop_repeats(&found->ports, first, seen);
		if (found->ports.count > first)
			found->first_port[++found->host_count] =
				found->ports.count;
	}
	if (job && !ports_have_one_on_fabric(&found->ports))
		return sl_fail(why, -FI_ENOENT,
			       "none of the %zu hosts is on the fabric, where "
			       "a name is the first word of a node description",
			       names->count);
	if (found->host_count < 2)
		return sl_fail(why, -FI_EINVAL,
			       "explain takes two hosts or more, and these are "
			       "all the same");
	return 0;
}
