/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Resolves an IP address through the RDMA CM, as a job's connection does. */
#ifndef CLI_KERNEL_H
#define CLI_KERNEL_H

#include "path/path.h"

/* Fills in the port that reaches @ip, and both ends' addresses. */
int cli_kernel_address(const union sl_ip *ip, struct sl_path_query *query);

/*
 * Gets the kernel's path to @query->dst. Use it on a link where the provider
 * does not look up paths itself.
 */
int cli_kernel_path(const struct sl_path_query *query, struct sl_path *path,
		    struct sl_reason *why);

#endif /* CLI_KERNEL_H */
