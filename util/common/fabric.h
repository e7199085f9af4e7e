/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The subnet as a local port sees it: its topology, and single questions to
 * its nodes. Everything here only reads, and needs access to a umad device.
 */
#ifndef CLI_FABRIC_H
#define CLI_FABRIC_H

#include <infiniband/ibnetdisc.h>

#include "port.h"

/* Zero it and set @port. */
struct cli_fabric {
	struct cli_port port;
	ibnd_fabric_t *topology;
	ibnd_port_t **hosts; /* the adapters' ports, sorted by name */
	size_t host_count;

	struct ibmad_port *mad;
	bool sa_is_silent;
};

/* Fills in @topology and @hosts, unless that was done before. */
int cli_fabric_discover(struct cli_fabric *fabric, struct sl_reason *why);

/* Needed for the questions below. */
int cli_fabric_connect(struct cli_fabric *fabric, struct sl_reason *why);
void cli_fabric_close(struct cli_fabric *fabric);

union ibv_gid cli_fabric_gid(const struct cli_fabric *fabric,
			     const ibnd_port_t *port);

/* "node7 mlx5_0" goes by that name, and by "node7" with or without a domain. */
bool cli_fabric_is_named(const ibnd_port_t *host, const char *name);

/* Reads a subnet management attribute by directed route; false if it fails. */
bool cli_fabric_get(struct cli_fabric *fabric, const ibnd_port_t *port,
		    unsigned int attribute, unsigned int modifier,
		    uint8_t data[IB_SMP_DATA_SIZE]);

/* The address of @port's performance agent, on the SL that the SA gives. */
ib_portid_t cli_fabric_agent(struct cli_fabric *fabric,
			     const ibnd_port_t *port);

/* libibmad's decoder takes no const pointer. */
static inline unsigned int cli_field(const uint8_t *data, enum MAD_FIELDS field)
{
	return mad_get_field((void *) data, 0, field);
}

#endif /* CLI_FABRIC_H */
