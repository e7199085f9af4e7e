/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <strings.h>

#include "common/plugin.h"
#include "common/text.h"
#include "env.h"

enum {
	FLAG_MPI,
	FLAG_FORMAT
};

static int env_choose_mpi(const char *word, struct cli_mpi *mpi,
			  struct sl_reason *why)
{
	enum cli_mpi_kind kind;
	int ret;

	if (!word) {
		ret = cli_mpi_find(mpi, why);
		if (!ret && mpi->kind == CLI_MPI_NONE)
			cli_warn("there is no mpirun on PATH, so this is for "
				 "programs without MPI; --mpi names one");
		return ret;
	}
	cli_mpi_parse(word, &kind);
	/* Intel's launcher shows where its libfabric is. */
	if (kind != CLI_MPI_INTEL || cli_mpi_find(mpi, why) ||
	    mpi->kind != kind)
		*mpi = (struct cli_mpi){.kind = kind};
	return 0;
}

static bool env_flags_are_valid(const struct cli_options *options)
{
	const char *mpi = options->own[FLAG_MPI];
	const char *format = options->own[FLAG_FORMAT];
	enum cli_mpi_kind kind;

	if (mpi && !cli_mpi_parse(mpi, &kind))
		return cli_refuse_value(
			"mpi", mpi, "openmpi4, openmpi5, mpich, intel or none");
	return !format || !strcasecmp(format, "sh") ||
	       !strcasecmp(format, "modulefile") ||
	       cli_refuse_value("format", format, "sh or modulefile");
}

static enum cli_status env_run(const struct cli_options *options)
{
	const char *format = options->own[FLAG_FORMAT];
	struct cli_mpi_env env;
	char folder[PATH_MAX];
	struct sl_reason why;
	struct cli_mpi mpi;

	if (!env_flags_are_valid(options))
		return CLI_USAGE;
	if (env_choose_mpi(options->own[FLAG_MPI], &mpi, &why) ||
	    cli_plugin_folder(folder, &why) ||
	    cli_mpi_env_list(&mpi, folder, &env, &why)) {
		cli_warn("%s", why.text);
		return CLI_PROBLEM;
	}
	if (!format || !strcasecmp(format, "sh"))
		return cli_env_print_shell(&mpi, &env) ? CLI_OK
						       : cli_out_of_memory();
	cli_env_print_modulefile(&mpi, &env);
	return CLI_OK;
}

const struct cli_command cli_env_command = {
	.name = "env",
	.operands = "",
	.summary = "Print the environment that puts a job on ofi_sl",
	.keys = "",
	.own = {[FLAG_MPI] = {"mpi", " NAME",
			      "openmpi4, openmpi5, mpich, intel or none "
			      "(default: mpirun's)"},
		[FLAG_FORMAT] = {"format", " FORMAT", "sh or modulefile"}},
	/* eval drops our status, and the job would start without ofi_sl. */
	.failure_line = "false",
	.run = env_run,
};
