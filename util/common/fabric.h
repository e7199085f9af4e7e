/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Discovers the subnet from a local port, and sends single MADs to its nodes.
 * These functions change nothing on the fabric. They need access to a umad
 * device.
 */
#ifndef CLI_FABRIC_H
#define CLI_FABRIC_H

#include <infiniband/ibnetdisc.h>

#include "port.h"

/* The caller zeroes this and sets @port. */
struct cli_fabric {
	struct cli_port port;
	ibnd_fabric_t *topology;
	/* These are the hosts' ports, sorted by node description. */
	ibnd_port_t **hosts;
	size_t host_count;
	/* These are the same ports, sorted for cli_fabric_next_named(). */
	ibnd_port_t **by_name;
	/* A name is tried as a node description before it is resolved. */
	bool descriptions_first;
	/* A discovery that has failed is not repeated. */
	bool discovery_failed;

	struct ibmad_port *mad;
	bool sa_timed_out;
};

/* Fills in @topology and @hosts, unless that was done before. */
int cli_fabric_discover(struct cli_fabric *fabric, struct sl_reason *why);

/* Opens the MAD port, which the functions that query a node need. */
int cli_fabric_open_mad_port(struct cli_fabric *fabric, struct sl_reason *why);
void cli_fabric_close(struct cli_fabric *fabric);

union ibv_gid cli_fabric_gid(const struct cli_fabric *fabric,
			     const ibnd_port_t *port);

/*
 * Returns true for the node inside a switch that runs SHARP's reductions. It
 * calls itself a channel adapter, but no job runs on it.
 */
bool cli_node_is_aggregator(const ibnd_node_t *node);

/*
 * Returns each host port that @name names in turn, and then NULL. @next starts
 * at 0. The node description "node7 mlx5_0" matches itself, "node7" and
 * "node7.example.org".
 */
const ibnd_port_t *cli_fabric_next_named(const struct cli_fabric *fabric,
					 const char *name, size_t *next);

/* Returns true if the ports' descriptions begin with the same host name. */
bool cli_ports_share_host(const ibnd_port_t *a, const ibnd_port_t *b);

/* Reads an SMP attribute by directed route. Returns false if that fails. */
bool cli_fabric_query_smp(struct cli_fabric *fabric, const ibnd_port_t *port,
			  unsigned int attribute, unsigned int modifier,
			  uint8_t data[IB_SMP_DATA_SIZE]);

/*
 * Returns the address of @port's performance management agent, with the SL that
 * the SA gives for the path to it.
 */
ib_portid_t cli_fabric_pma_address(struct cli_fabric *fabric,
				   const ibnd_port_t *port);

/* Wraps mad_get_field(), which does not take a const pointer. */
static inline unsigned int cli_mad_field(const uint8_t *data,
					 enum MAD_FIELDS field)
{
	return mad_get_field((void *) data, 0, field);
}

#endif /* CLI_FABRIC_H */
