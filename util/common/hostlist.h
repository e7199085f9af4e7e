/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Expands Slurm's host lists, such as "node[01-16],login1". */
#ifndef CLI_HOSTLIST_H
#define CLI_HOSTLIST_H

#include "fabric.h"

/* This is more than a subnet has LIDs. */
#define CLI_MAX_NAMES 65536

struct cli_names {
	char **name;
	size_t count;
};

/* Returns true if @text has a comma, a tab, a line break or a bracket. */
bool cli_is_host_list(const char *text);

/*
 * Fills @names with the names in @lists, in order and with any repeats. A list
 * that is a whole node description on @fabric stays as it is.
 *
 * Returns -FI_EINVAL for bad syntax, and -FI_E2BIG for more than CLI_MAX_NAMES
 * names. The latter takes no time, however large the ranges are. The caller
 * frees @names after a failure too.
 */
int cli_names_expand(struct cli_names *names, struct cli_fabric *fabric,
		     const char *const *lists, size_t count,
		     struct sl_reason *why);
void cli_names_free(struct cli_names *names);

#endif /* CLI_HOSTLIST_H */
