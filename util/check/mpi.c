/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that a plain mpirun of the MPI on PATH would use ofi_sl. */
#include <stdlib.h>

#include "check.h"
#include "common/mpi.h"
#include "common/plugin.h"
#include "library.h"

/*
 * "fi_sl env" sets more than each job needs. A site may select ofi_sl in
 * another way, and may have the plug-ins where libfabric finds them by itself.
 * Intel MPI leaves no such choice.
 */
static bool variable_is_needed(const struct cli_check_run *run,
			       enum cli_mpi_kind kind,
			       const struct cli_variable *variable)
{
	const char *name = variable->name;

	if (variable->is_default)
		return false;
	if (!strcmp(name, CLI_OPENMPI4_FORWARD))
		return getenv(variable->value);
	if (!strcmp(name, "I_MPI_OFI_PROVIDER"))
		return getenv(name);
	if (kind == CLI_MPI_INTEL)
		return true;
	if (!strcmp(name, "FI_PROVIDER"))
		return run->finding[CLI_CHECK_SELECTED].result != CLI_PASSED;
	return strcmp(name, "FI_HOOK") != 0 &&
	       strcmp(name, "FI_PROVIDER_PATH") != 0;
}

static void mpi_list_lacking(const struct cli_check_run *run,
			     enum cli_mpi_kind kind,
			     const struct cli_mpi_env *env,
			     struct cli_text *list)
{
	const char *last = "";

	for (size_t i = 0; i < env->count; i++) {
		const struct cli_variable *variable = &env->variables[i];
		const char *name = variable->name;
		const char *current =
			strncmp(name, "FI_", 3) != 0
				? getenv(name)
				: cli_conf_getenv(&run->conf, name);

		if (!strcmp(name, last) ||
		    !variable_is_needed(run, kind, variable) ||
		    cli_variable_holds(variable, current))
			continue;
		cli_text_append(list, ", ", "%s", name);
		last = name;
	}
}

static void check_mpi_variables(struct cli_check_run *run,
				const struct cli_mpi *mpi)
{
	bool is_intel = mpi->kind == CLI_MPI_INTEL;
	struct cli_text lacking = {""};
	char folder[PATH_MAX] = "";
	struct cli_mpi_env env;
	struct sl_reason why;

	if ((is_intel && cli_plugin_folder(folder, &why)) ||
	    cli_mpi_env_list(mpi, folder, &env, &why)) {
		cli_check_record(run, CLI_CHECK_MPI, CLI_WARNING,
				 "Correct that. " CLI_FIX_ENV, "%s", why.text);
		return;
	}
	mpi_list_lacking(run, mpi->kind, &env, &lacking);
	if (*lacking.text)
		cli_check_record(
			run, CLI_CHECK_MPI, CLI_WARNING, CLI_FIX_ENV,
			"a plain %s (%s) may go round ofi_sl without a "
			"word, as it needs other values of %s",
			mpi->launcher, cli_mpi_title(mpi->kind), lacking.text);
	else
		cli_check_record(
			run, CLI_CHECK_MPI, CLI_PASSED, NULL,
			"%s (%s) has the variables that put it on ofi_sl%s",
			mpi->launcher, cli_mpi_title(mpi->kind),
			is_intel && !cli_libfabric_is_intels()
				? "; to check its own libfabric, put that in "
				  "LD_LIBRARY_PATH"
				: "");
}

void cli_check_mpi(struct cli_check_run *run)
{
	struct sl_reason why;
	struct cli_mpi mpi;
	int ret = cli_mpi_find(&mpi, &why);

	if (ret == -FI_EOPNOTSUPP)
		cli_check_record(run, CLI_CHECK_MPI, CLI_WARNING,
				 "Put such an MPI first on PATH. " CLI_FIX_ENV,
				 "%s", why.text);
	else if (ret)
		cli_check_record(run, CLI_CHECK_MPI, CLI_SKIPPED, NULL, "%s",
				 why.text);
	else if (mpi.kind == CLI_MPI_NONE)
		cli_check_record(run, CLI_CHECK_MPI, CLI_PASSED, NULL,
				 "there is no mpirun on PATH");
	else
		check_mpi_variables(run, &mpi);
}
