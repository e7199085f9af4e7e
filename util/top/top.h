/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_sl top shows the node's processes, and whether they go through ofi_sl. */
#ifndef CLI_TOP_H
#define CLI_TOP_H

#include "common/command.h"

extern const struct cli_command cli_top_command;

#endif /* CLI_TOP_H */
