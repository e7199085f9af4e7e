/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <infiniband/umad.h>

#include "fabric.h"
#include "hostlist.h"

#define MAD_TIMEOUT_MS 1000
#define MAD_TRIES 3

#define MELLANOX_VENDOR 0x2c9
#define AGGREGATOR_DEVICE 0xcf09
#define AGGREGATOR_DESCRIPTION "Mellanox Technologies Aggregation Node"

/* Finds why the port cannot send MADs, which libibmad would not say. */
static int port_check_umad_access(const struct cli_port *port,
				  struct sl_reason *why)
{
	int fd;

	if (!port->device[0])
		return sl_fail(why, -FI_ENODEV,
			       "this machine has no RDMA device");
	if (port->link != SL_LINK_INFINIBAND)
		return sl_fail(why, -FI_EOPNOTSUPP,
			       "%s port %u is %s, and only InfiniBand switches "
			       "can be asked",
			       port->device, port->number,
			       cli_link_name(port->link));
	if (port->state == IBV_PORT_DOWN)
		return sl_fail(why, -FI_ENETDOWN, "%s port %u is down",
			       port->device, port->number);

	fd = umad_open_port(port->device, port->number);
	if (fd < 0)
		return sl_fail(why, -FI_EACCES,
			       "cannot open the umad device of %s port %u: "
			       "this takes the ib_umad module, and root or "
			       "read and write access to /dev/infiniband/umad*",
			       port->device, port->number);
	umad_close_port(fd);
	return 0;
}

static int port_compare_names(const void *left, const void *right)
{
	const ibnd_port_t *a = *(ibnd_port_t *const *) left;
	const ibnd_port_t *b = *(ibnd_port_t *const *) right;
	int order = strverscmp(a->node->nodedesc, b->node->nodedesc);

	return order ? order : (a->guid > b->guid) - (a->guid < b->guid);
}

/* Compares two names up to their first dot or space. */
static int name_compare_stems(const char *a, const char *b)
{
	size_t a_len = strcspn(a, ". "), b_len = strcspn(b, ". ");

	if (a_len != b_len)
		return a_len < b_len ? -1 : 1;
	return strncasecmp(a, b, a_len);
}

static int port_compare_stems(const void *left, const void *right)
{
	const ibnd_port_t *a = *(ibnd_port_t *const *) left;
	const ibnd_port_t *b = *(ibnd_port_t *const *) right;
	int order = name_compare_stems(a->node->nodedesc, b->node->nodedesc);

	return order ? order : port_compare_names(left, right);
}

bool cli_node_is_aggregator(const ibnd_node_t *node)
{
	return node->type == IB_NODE_CA &&
	       (!strcmp(node->nodedesc, AGGREGATOR_DESCRIPTION) ||
		(cli_mad_field(node->info, IB_NODE_VENDORID_F) ==
			 MELLANOX_VENDOR &&
		 cli_mad_field(node->info, IB_NODE_DEVID_F) ==
			 AGGREGATOR_DEVICE));
}

/* Counts the hosts' ports, and stores them in @hosts unless that is NULL. */
static size_t topology_list_hosts(const ibnd_fabric_t *topology,
				  ibnd_port_t **hosts)
{
	size_t count = 0;

	for (ibnd_node_t *node = topology->nodes; node; node = node->next) {
		if (node->type != IB_NODE_CA || cli_node_is_aggregator(node))
			continue;
		for (int i = 1; i <= node->numports; i++) {
			if (hosts && node->ports[i])
				hosts[count] = node->ports[i];
			count += !!node->ports[i];
		}
	}
	return count;
}

static int fabric_index_hosts(struct cli_fabric *fabric, struct sl_reason *why)
{
	size_t count = topology_list_hosts(fabric->topology, NULL);

	fabric->hosts = calloc(2 * count + 1, sizeof(ibnd_port_t *));
	if (!fabric->hosts)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	fabric->host_count = count;
	fabric->by_name = fabric->hosts + count;
	topology_list_hosts(fabric->topology, fabric->hosts);
	topology_list_hosts(fabric->topology, fabric->by_name);
	qsort(fabric->hosts, count, sizeof(ibnd_port_t *), port_compare_names);
	qsort(fabric->by_name, count, sizeof(ibnd_port_t *),
	      port_compare_stems);
	return 0;
}

int cli_fabric_discover(struct cli_fabric *fabric, struct sl_reason *why)
{
	ibnd_config_t config = {
		.timeout_ms = MAD_TIMEOUT_MS,
		.retries = MAD_TRIES,
	};
	int ret;

	if (fabric->hosts)
		return 0;
	ret = port_check_umad_access(&fabric->port, why);
	if (ret)
		return ret;

	if (!fabric->topology && !fabric->discovery_failed)
		fabric->topology = ibnd_discover_fabric(fabric->port.device,
							fabric->port.number,
							NULL, &config);
	fabric->discovery_failed =
		!fabric->topology || !fabric->topology->from_node;
	if (fabric->discovery_failed)
		return sl_fail(why, -FI_EIO,
			       "cannot discover the fabric from %s port %u",
			       fabric->port.device, fabric->port.number);
	return fabric_index_hosts(fabric, why);
}

int cli_fabric_open_mad_port(struct cli_fabric *fabric, struct sl_reason *why)
{
	int classes[] = {IB_SMI_CLASS, IB_SMI_DIRECT_CLASS, IB_SA_CLASS,
			 IB_PERFORMANCE_CLASS};

	fabric->mad =
		mad_rpc_open_port(fabric->port.device, fabric->port.number,
				  classes, SL_COUNT(classes));
	if (!fabric->mad)
		return sl_fail(why, -FI_EIO,
			       "cannot send management packets from %s port %u",
			       fabric->port.device, fabric->port.number);
	mad_rpc_set_timeout(fabric->mad, MAD_TIMEOUT_MS);
	mad_rpc_set_retries(fabric->mad, MAD_TRIES);
	return 0;
}

void cli_fabric_close(struct cli_fabric *fabric)
{
	if (fabric->mad)
		mad_rpc_close_port(fabric->mad);
	if (fabric->topology)
		ibnd_destroy_fabric(fabric->topology);
	free(fabric->hosts);
}

union ibv_gid cli_fabric_gid(const struct cli_fabric *fabric,
			     const ibnd_port_t *port)
{
	union ibv_gid gid = fabric->port.gid;

	gid.global.interface_id = htobe64(port->guid);
	return gid;
}

/* Matches the first word of @description, with or without a domain. */
static bool description_has_host(const char *description, const char *name,
				 size_t len)
{
	size_t word = strcspn(description, " ");

	if (!len || strncasecmp(description, name, MIN(word, len)) != 0)
		return false;
	return len == word ||
	       (len < word ? description[len] == '.' : name[word] == '.');
}

/*
 * Returns the first index of @fabric->by_name whose stem is not below @name's.
 */
static size_t fabric_find_stem(const struct cli_fabric *fabric,
			       const char *name)
{
	size_t low = 0, high = fabric->host_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (name_compare_stems(fabric->by_name[middle]->node->nodedesc,
				       name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const ibnd_port_t *cli_fabric_next_named(const struct cli_fabric *fabric,
					 const char *name, size_t *next)
{
	/* "node7.example.org,node8" is a list, and not node7 with a domain. */
	bool may_be_host = !strchr(name, ' ') && !cli_is_host_list(name);

	if (!*next)
		*next = fabric_find_stem(fabric, name);
	while (*next < fabric->host_count) {
		const ibnd_port_t *port = fabric->by_name[(*next)++];
		const char *description = port->node->nodedesc;

		if (name_compare_stems(description, name))
			break;
		if (!strcasecmp(description, name) ||
		    (may_be_host &&
		     description_has_host(description, name, strlen(name))))
			return port;
	}
	return NULL;
}

bool cli_ports_share_host(const ibnd_port_t *a, const ibnd_port_t *b)
{
	const char *name = b->node->nodedesc;

	return description_has_host(a->node->nodedesc, name,
				    strcspn(name, " "));
}

bool cli_fabric_query_smp(struct cli_fabric *fabric, const ibnd_port_t *port,
			  unsigned int attribute, unsigned int modifier,
			  uint8_t data[IB_SMP_DATA_SIZE])
{
	const ibnd_fabric_t *topology = fabric->topology;
	const ibnd_port_t *peer = port->remoteport;
	ib_portid_t to = port->node->path_portid;

	/*
	 * A CA answers for the port on which the SMP arrives, so the directed
	 * route must end at that port.
	 */
	if (port->node == topology->from_node &&
	    port->portnum == topology->from_portnum) {
		memset(&to, 0, sizeof(to));
	} else if (port->node->type != IB_NODE_SWITCH && peer) {
		to = peer->node->path_portid;
		if (to.drpath.cnt + 1 >= IB_SUBNET_PATH_HOPS_MAX)
			return false;
		to.drpath.p[++to.drpath.cnt] = peer->portnum;
	}
	memset(data, 0, IB_SMP_DATA_SIZE);
	return smp_query_via(data, &to, attribute, modifier, 0, fabric->mad);
}

ib_portid_t cli_fabric_pma_address(struct cli_fabric *fabric,
				   const ibnd_port_t *port)
{
	ib_portid_t sa = {.lid = fabric->port.sm_lid, .sl = fabric->port.sm_sl};
	ib_portid_t agent = {.lid = port->base_lid, .sl = sa.sl};
	union ibv_gid gid = cli_fabric_gid(fabric, port);
	uint8_t record[IB_MAD_SIZE];

	if (fabric->sa_timed_out || !sa.lid)
		return agent;
	errno = 0;
	if (ib_path_query_via(fabric->mad, fabric->port.gid.raw, gid.raw, &sa,
			      record) > 0)
		agent.sl = cli_mad_field(record, IB_SA_PR_SL_F);
	else if (errno == ETIMEDOUT)
		fabric->sa_timed_out = true;
	return agent;
}
