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

static bool mpi_is_open_mpi(const struct cli_mpi *mpi)
{
	return mpi->kind == CLI_MPI_OPENMPI4 || mpi->kind == CLI_MPI_OPENMPI5;
}

/* Another libfabric has a libfabric.conf of its own. */
static const char *mpi_getenv(const struct cli_check_run *run,
			      const struct cli_mpi *mpi, const char *name)
{
	if (strncmp(name, "FI_", 3) != 0 || mpi_has_other_libfabric(mpi))
		return getenv(name);
	return cli_conf_getenv(&run->conf, name);
}

static bool mpi_selects_us(const struct cli_check_run *run,
			   const struct cli_mpi *mpi)
{
	if (run->finding[CLI_CHECK_SELECTED].result != CLI_PASSED)
		return false;
	/* Open MPI makes no one-sided calls over stock's name. */
	if (mpi_is_open_mpi(mpi))
		return cli_list_has(mpi_getenv(run, mpi, "FI_PROVIDER"), ",",
				    CLI_PROVIDER);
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
	const char *filter = mpi_getenv(run, mpi, "FI_PROVIDER");
	bool has_only_us = filter && !strcmp(filter, CLI_PROVIDER);
	const char *name = variable->name;

	if (variable->is_default)
		return false;
	/* These keep Open MPI from choosing stock's name. */
	if (!strcmp(name, CLI_OPENMPI_INCLUDE))
		return !has_only_us || getenv(name);
	if (strstr(name, "_disable_hmem"))
		return !has_only_us;
	if (!strcmp(name, "I_MPI_OFI_PROVIDER"))
		return getenv(name);
	if (mpi->kind == CLI_MPI_INTEL)
		return true;
	if (!strcmp(name, "FI_PROVIDER"))
		return !mpi_selects_us(run, mpi);
	if (!strcmp(name, "FI_PROVIDER_PATH"))
		return !mpi_finds_plugin(mpi);
	/* MPICH takes stock's name where it is allowed. */
	if (!strcmp(name, "FI_HOOK"))
		return mpi->kind == CLI_MPI_MPICH &&
		       cli_list_has(filter, ",", CLI_STOCK_PROVIDER);
	return true;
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

		if (!strcmp(name, last) ||
		    !variable_is_needed(run, mpi, variable) ||
		    cli_variable_holds(variable, mpi_getenv(run, mpi, name)))
			continue;
		cli_text_append(list, ", ", "%s", name);
		last = name;
	}
}

/* Open MPI 4 would start the ranks of other hosts without such a variable. */
static void openmpi4_list_unforwarded(struct cli_text *list)
{
	static const char *const names[] = {"FI_PROVIDER", "FI_PROVIDER_PATH"};

	for (size_t i = 0; i < SL_COUNT(names); i++) {
		struct cli_variable item = cli_openmpi4_forward(names[i]);

		if (getenv(names[i]) &&
		    !cli_variable_holds(&item, getenv(item.name))) {
			cli_text_append(list, ", ", "%s", item.name);
			return;
		}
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
	if (mpi->kind == CLI_MPI_OPENMPI4)
		openmpi4_list_unforwarded(&lacking);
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
