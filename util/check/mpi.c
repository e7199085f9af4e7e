/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that a plain mpirun of the MPI on PATH would use ofi_sl. */
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "check.h"
#include "common/mpi.h"
#include "common/plugin.h"
#include "library.h"

/* Returns true if @mpi has a libfabric beside it that is not this process's. */
static bool mpi_has_other_libfabric(const struct cli_mpi *mpi)
{
	char path[PATH_MAX + 32], own[PATH_MAX], loaded[PATH_MAX];

	if (mpi->kind == CLI_MPI_INTEL)
		return !cli_libfabric_is_intels();
	if (!realpath(mpi->launcher, own))
		return false;
	snprintf(path, sizeof(path), "%s/../lib/libfabric.so.1", dirname(own));
	return realpath(path, own) &&
	       realpath(cli_library_path("libfabric.so"), loaded) &&
	       strcmp(own, loaded) != 0;
}

/* Another libfabric has a libfabric.conf of its own. */
static bool mpi_selects_us(const struct cli_check_run *run,
			   const struct cli_mpi *mpi)
{
	if (run->finding[CLI_CHECK_SELECTED].result != CLI_PASSED)
		return false;
	return (!cli_conf_decides(&run->conf, "FI_PROVIDER") &&
		!cli_conf_decides(&run->conf, "FI_HOOK")) ||
	       !mpi_has_other_libfabric(mpi);
}

/* Another libfabric does not look in the default folder of this one. */
static bool mpi_finds_plugin(const struct cli_mpi *mpi)
{
	char folder[PATH_MAX];

	return cli_find_folder(getenv("FI_PROVIDER_PATH"), CLI_PROVIDER_PLUGIN,
			       R_OK, folder, sizeof(folder)) ||
	       !mpi_has_other_libfabric(mpi);
}

/*
 * "fi_sl env" sets more than each job needs. A site may select ofi_sl in
 * another way, and may have the plug-ins where libfabric finds them by itself.
 * Intel MPI leaves no such choice.
 */
static bool variable_is_needed(const struct cli_check_run *run,
			       const struct cli_mpi *mpi,
			       const struct cli_variable *variable)
{
	const char *name = variable->name;

	if (variable->is_default)
		return false;
	if (!strcmp(name, CLI_OPENMPI4_FORWARD))
		return getenv(variable->value);
	if (!strcmp(name, "I_MPI_OFI_PROVIDER"))
		return getenv(name);
	if (mpi->kind == CLI_MPI_INTEL)
		return true;
	if (!strcmp(name, "FI_PROVIDER"))
		return !mpi_selects_us(run, mpi);
	if (!strcmp(name, "FI_PROVIDER_PATH"))
		return !mpi_finds_plugin(mpi);
	return strcmp(name, "FI_HOOK") != 0;
}

static void mpi_list_lacking(const struct cli_check_run *run,
			     const struct cli_mpi *mpi,
			     const struct cli_mpi_env *env,
			     struct cli_text *list)
{
	const char *last = "";

	for (size_t i = 0; i < env->count; i++) {
		const struct cli_variable *variable = &env->variables[i];
		const char *name = variable->name;
		const char *current =
			strncmp(name, "FI_", 3) != 0 ||
					mpi_has_other_libfabric(mpi)
				? getenv(name)
				: cli_conf_getenv(&run->conf, name);

		if (!strcmp(name, last) ||
		    !variable_is_needed(run, mpi, variable) ||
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
	mpi_list_lacking(run, mpi, &env, &lacking);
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
			mpi_has_other_libfabric(mpi)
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
