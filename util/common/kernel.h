/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel does with an IP address when a job connects to it. */
#ifndef CLI_KERNEL_H
#define CLI_KERNEL_H

#include "path/path.h"

/* Fills in the port that reaches @ip, and both ends' addresses. */
int cli_kernel_address(const union sl_ip *ip, struct sl_path_query *query);

/* The path to @query->dst on a link whose paths the provider leaves alone. */
int cli_kernel_path(const struct sl_path_query *query, struct sl_path *path,
		    struct sl_reason *why);

#endif /* CLI_KERNEL_H */
