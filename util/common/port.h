/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lists the local ports through libibverbs, or else through libibumad. */
#ifndef CLI_PORT_H
#define CLI_PORT_H

#include "path/path.h"

#define CLI_PKEYS_MAX 128

struct cli_port {
	char device[IBV_SYSFS_NAME_MAX];
	char ibdev_path[IBV_SYSFS_PATH_MAX];
	/* libibverbs can open the device, so a job can use it. */
	bool verbs;
	uint8_t number;
	enum sl_link link;
	enum ibv_port_state state;
	uint16_t lid, sm_lid;
	uint8_t sm_sl;
	union ibv_gid gid;
	/* These are the partition table's entries that are in use. */
	uint16_t pkeys[CLI_PKEYS_MAX];
	size_t pkey_count;
};

enum cli_membership {
	CLI_NO_MEMBER,
	CLI_LIMITED_MEMBER, /* has paths only to full members, so not to itself
			     */
	CLI_FULL_MEMBER,
};

struct cli_ports {
	struct cli_port *port;
	size_t count;
	/* This names a device that libibverbs lists but cannot open, if any. */
	struct sl_reason unusable;
};

int cli_ports_list(struct cli_ports *ports);
void cli_ports_free(struct cli_ports *ports);

/*
 * Chooses among the ports that match @device and @number, where NULL and 0
 * match any. It prefers the port with @gid, then an active port, then
 * InfiniBand. If no port matches, it zeroes @port and returns -FI_ENODEV.
 */
int cli_port_choose(struct cli_port *port, const char *device, int number,
		    const union ibv_gid *gid, struct sl_reason *why);

/* Ignores the membership bit of @pkey. */
enum cli_membership cli_port_membership(const struct cli_port *port,
					uint16_t pkey);

const char *cli_port_state(enum ibv_port_state state);
const char *cli_link_name(enum sl_link link);

#endif /* CLI_PORT_H */
