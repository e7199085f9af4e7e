/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the switches' forwarding tables, and asks for each block only once. */
#ifndef CLI_TABLES_H
#define CLI_TABLES_H

#include "common/fabric.h"

#define CLI_NO_PORT 255

/* The caller zeroes this and sets @fabric. */
struct cli_tables {
	struct cli_fabric *fabric;
	struct cli_table *by_switch;
};

/*
 * Returns the number of the port to which @in's switch forwards @dlid, or
 * CLI_NO_PORT, or -1 if that cannot be read. A switch that has failed to answer
 * is not asked again.
 */
int cli_tables_find_port(struct cli_tables *tables, const ibnd_port_t *in,
			 uint16_t dlid);
void cli_tables_free(struct cli_tables *tables);

#endif /* CLI_TABLES_H */
