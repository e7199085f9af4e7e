/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The MPI that a job would use, and the variables that put it on ofi_sl. */
#ifndef CLI_MPI_H
#define CLI_MPI_H

#include <limits.h>

#include "base/log.h"

enum cli_mpi_kind {
	CLI_MPI_NONE,
	CLI_MPI_OPENMPI4,
	CLI_MPI_OPENMPI5,
	CLI_MPI_MPICH,
	CLI_MPI_INTEL,
};

struct cli_mpi {
	enum cli_mpi_kind kind;
	/* This is the mpirun on PATH. It is empty if none was looked for. */
	char launcher[PATH_MAX];
};

/*
 * Asks the mpirun on PATH what it is. Without one, the kind is CLI_MPI_NONE.
 * It fails for an MPI that it does not know, or that cannot use libfabric.
 */
int cli_mpi_find(struct cli_mpi *mpi, struct sl_reason *why);

/* Takes the word of "fi_sl env --mpi". */
bool cli_mpi_parse(const char *word, enum cli_mpi_kind *kind);

/* Returns a name for people, such as "Open MPI 4". */
const char *cli_mpi_title(enum cli_mpi_kind kind);

/* mpi_env.c */

#define CLI_MAX_VARIABLES 20

/*
 * Open MPI 4 passes the variables in these lists to the other hosts, and takes
 * no pattern there. It refuses the first list beside "mpirun -x", and the two
 * lists together. So the second is used unless the first is set.
 */
#define CLI_OPENMPI4_LIST "OMPI_MCA_mca_base_env_list"
#define CLI_OPENMPI4_OTHER_LIST CLI_OPENMPI4_LIST "_internal"
#define CLI_OPENMPI4_DELIMITER CLI_OPENMPI4_LIST "_delimiter"

#define CLI_OPENMPI_INCLUDE "OMPI_MCA_opal_common_ofi_provider_include"

struct cli_variable {
	const char *name;
	const char *value;
	/* With this, the variable is a list and @value one of its items. */
	char delimiter;
	/* The item must be the first of its list. */
	bool is_first;
	/* A value that the user has set is kept. */
	bool is_default;
};

struct cli_mpi_env {
	struct cli_variable variables[CLI_MAX_VARIABLES];
	size_t count;
	/* The items of FI_PROVIDER_PATH point here. */
	char paths[3][PATH_MAX + 32];
};

/* Lists what a job of @mpi needs, if our plug-ins are in @plugin_folder. */
int cli_mpi_env_list(const struct cli_mpi *mpi, const char *plugin_folder,
		     struct cli_mpi_env *env, struct sl_reason *why);

/* Returns whether @current, which may be NULL, already is as it must be. */
bool cli_variable_holds(const struct cli_variable *variable,
			const char *current);

/* Returns the item that makes Open MPI 4 pass on the variable @name. */
struct cli_variable cli_openmpi4_forward(const char *name);

#endif /* CLI_MPI_H */
