/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks whether ibacm's cache stands between the job and the SA. */
#include <stdio.h>
#include <stdlib.h>

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "check.h"
#include "path/source/ibacm.h"

/* A line starts with the socket, its protocol, its port and its groups. */
static bool netlink_line_takes_path_queries(char *line)
{
	char *rest = line + strcspn(line, " ");
	long protocol = strtol(rest, &rest, 10);

	strtoul(rest, &rest, 10);
	return protocol == NETLINK_RDMA &&
	       strtoul(rest, NULL, 16) >> (RDMA_NL_GROUP_LS - 1) & 1;
}

/* The kernel offers each path query to whoever listens for them. */
static bool kernel_asks_ibacm(void)
{
	FILE *sockets = fopen("/proc/net/netlink", "re");
	bool found = false;
	char line[256];

	if (!sockets)
		return false;
	while (!found && fgets(line, sizeof(line), sockets))
		found = netlink_line_takes_path_queries(line);
	fclose(sockets);
	return found;
}

static bool ibacm_serves_programs(void)
{
	struct sl_ibacm ibacm = SL_IBACM_INIT;
	int ret = sl_ibacm_connect(&ibacm);

	sl_ibacm_disconnect(&ibacm);
	return !ret || ret == -FI_EAGAIN;
}

void cli_check_ibacm(struct cli_check_run *run)
{
	int source = run->settings.path_source;

	if (!cli_check_needs(run, CLI_CHECK_IBACM, CLI_CHECK_PORT) ||
	    !cli_check_needs(run, CLI_CHECK_IBACM, CLI_CHECK_SETTINGS))
		return;
	if (run->fabric.port.link != SL_LINK_INFINIBAND ||
	    (source != SL_SOURCE_AUTO && source != SL_SOURCE_CM))
		cli_check_record(run, CLI_CHECK_IBACM, CLI_PASSED, NULL,
				 "the job's service levels cannot come from "
				 "ibacm");
	else if (ibacm_serves_programs())
		cli_check_record(run, CLI_CHECK_IBACM, CLI_PASSED, NULL,
				 "ibacm runs, and is asked to pass each query "
				 "on to the subnet administrator");
	else if (!kernel_asks_ibacm())
		cli_check_record(run, CLI_CHECK_IBACM, CLI_PASSED, NULL,
				 "no ibacm is seen here");
	else
		cli_check_record(
			run, CLI_CHECK_IBACM, CLI_WARNING,
			"Set \"acme_plus_kernel_only no\" in ibacm_opts.cfg "
			"and restart ibacm. If systemd's ibacm.socket starts "
			"it, that unit needs \"Symlinks=/run/ibacm.sock\" "
			"instead. A container needs /run/ibacm.sock. The umad "
			"and qp sources do not use ibacm. \"route_timeout 0\" "
			"cures only the old service levels.",
			"the kernel takes routes from ibacm's cache, and this "
			"process cannot reach ibacm to get past it; the cache "
			"ignores the service ID and the QoS class, and keeps "
			"old service levels after a re-route");
}
