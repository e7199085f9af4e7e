/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_sl env: prints the environment that puts a job on ofi_sl. */
#ifndef CLI_ENV_H
#define CLI_ENV_H

#include "common/command.h"
#include "common/mpi.h"

extern const struct cli_command cli_env_command;

/*
 * Prints lines for a POSIX shell that has this process's environment. It
 * changes that environment, and returns false if it has no memory to do so.
 */
bool cli_env_print_shell(const struct cli_mpi *mpi,
			 const struct cli_mpi_env *env);

/* Prints a Tcl modulefile, which suits any user's environment. */
void cli_env_print_modulefile(const struct cli_mpi *mpi,
			      const struct cli_mpi_env *env);

#endif /* CLI_ENV_H */
