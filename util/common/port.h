/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This machine's ports, from libibverbs or, failing that, from libibumad. */
#ifndef CLI_PORT_H
#define CLI_PORT_H

#include "path/path.h"
#include "path/path.h"

struct cli_port {
	char device[IBV_SYSFS_NAME_MAX];
	char ibdev_path[IBV_SYSFS_PATH_MAX];
	bool verbs; /* jobs can open it */
	uint8_t number;
	enum sl_link link;
	enum ibv_port_state state;
	uint16_t lid, sm_lid;
	uint8_t sm_sl;
	union ibv_gid gid;
};

struct cli_ports {
	struct cli_port *port;
	size_t count;
	/* A device that libibverbs lists but cannot open, if there is one. */
	struct sl_reason unusable;
};

int cli_ports_list(struct cli_ports *ports);
void cli_ports_free(struct cli_ports *ports);

/*
 * The best port that has the @device and @number given, where they are: the
 * one with @gid, else an active one, and InfiniBand before the rest. Fails
 * with -FI_ENODEV and a zeroed @port.
 */
int cli_port_choose(struct cli_port *port, const char *device, int number,
		    const union ibv_gid *gid, struct sl_reason *why);

const char *cli_port_state(enum ibv_port_state state);
const char *cli_link_name(enum sl_link link);

#endif /* CLI_PORT_H */
