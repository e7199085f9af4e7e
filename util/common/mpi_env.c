/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The variables that put each MPI on ofi_sl. docs/mpi.md gives the reasons. */
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/settings.h"
#include "mpi.h"
#include "plugin.h"

#define SET(variable, text)                                                    \
	{                                                                      \
		.name = (variable), .value = (text)                            \
	}
#define ADD(variable, text, between)                                           \
	{                                                                      \
		.name = (variable), .value = (text), .delimiter = (between)    \
	}

/*
 * The second name is for a library in the job, such as Mercury, that asks for
 * stock by name. The hook serves it.
 */
#define BOTH_NAMES SET("FI_PROVIDER", "verbs;ofi_sl,verbs;ofi_rxm")

/*
 * Open MPI makes one-sided calls over libfabric only if the provider's name is
 * not rxm's. hcoll and UCC would open QPs of their own.
 */
#define OPEN_MPI                                                               \
	BOTH_NAMES, SET(CLI_OPENMPI_INCLUDE, "verbs;ofi_sl"),                  \
		SET("OMPI_MCA_pml", "cm"), SET("OMPI_MCA_mtl", "ofi"),         \
		SET("OMPI_MCA_btl", "self,ofi"),                               \
		SET("OMPI_MCA_osc", "sm,rdma"),                                \
		SET("OMPI_MCA_coll", "^hcoll,ucc")

#define PMIX_FORWARD "PMIX_MCA_pmdl_ompi_include_envars"

/* Each list ends with an entry that has no name. */
static const struct cli_variable by_kind[][CLI_MAX_VARIABLES - 4] = {
	[CLI_MPI_NONE] = {{.name = "FI_OFI_SL_HOOK_ENDPOINTS",
			   .value = "all",
			   .is_default = true}},
	[CLI_MPI_OPENMPI4] = {OPEN_MPI},
	/* It asks for GPU memory first, and would then see only stock. */
	[CLI_MPI_OPENMPI5] = {OPEN_MPI,
			      SET("OMPI_MCA_mtl_ofi_disable_hmem", "1"),
			      SET("OMPI_MCA_btl_ofi_disable_hmem", "1"),
			      ADD(PMIX_FORWARD, "OMPI_*", ','),
			      ADD(PMIX_FORWARD, "OPAL_*", ','),
			      ADD(PMIX_FORWARD, "FI_*", ',')},
	[CLI_MPI_MPICH] = {BOTH_NAMES,
			   SET("MPIR_CVAR_CH4_NETMOD", "ofi"),
			   {.name = "FI_MR_CACHE_MONITOR",
			    .value = "userfaultfd",
			    .is_default = true}},
	/* Its libfabric does not list ofi_sl, so the hook has to serve it. */
	[CLI_MPI_INTEL] = {SET("FI_PROVIDER", "verbs"),
			   SET("I_MPI_OFI_PROVIDER", "verbs")},
};

bool cli_variable_holds(const struct cli_variable *variable,
			const char *current)
{
	size_t len = strlen(variable->value);

	if (!current || variable->is_default)
		return current;
	if (!variable->delimiter)
		return !strcmp(current, variable->value);
	for (;; current++) {
		const char *end = strchrnul(current, variable->delimiter);

		if ((size_t) (end - current) == len &&
		    !strncmp(current, variable->value, len))
			return true;
		if (!*end || variable->is_first)
			return false;
		current = end;
	}
}

struct cli_variable cli_openmpi4_forward(const char *name)
{
	const char *delimiter = getenv(CLI_OPENMPI4_DELIMITER);

	if (!getenv(CLI_OPENMPI4_LIST))
		return (struct cli_variable) ADD(CLI_OPENMPI4_OTHER_LIST, name,
						 ';');
	if (!delimiter || !*delimiter)
		delimiter = ";";
	return (struct cli_variable) ADD(CLI_OPENMPI4_LIST, name, *delimiter);
}

static void env_add_path(struct cli_mpi_env *env, const char *lead,
			 const char *folder, const char *file)
{
	char *path = env->paths[env->count];

	snprintf(path, sizeof(env->paths[0]), "%s%s%s", lead, folder, file);
	env->variables[env->count++] =
		(struct cli_variable) ADD("FI_PROVIDER_PATH", path, ':');
}

static bool intel_uses_own_libfabric(void)
{
	const char *text = getenv("I_MPI_OFI_LIBRARY_INTERNAL");
	bool is_own;

	if (!text)
		return true;
	return sl_parse_switch(text, &is_own) ? is_own
					      : strcmp(text, "disable") != 0;
}

/* oneAPI has moved the folder once, and the conda package has a third. */
static bool intel_find_providers(const struct cli_mpi *mpi,
				 char folder[PATH_MAX])
{
	const char *root = getenv("I_MPI_ROOT"), *rxm = "librxm-fi.so";
	char launcher[PATH_MAX], list[4 * PATH_MAX];

	if (cli_find_folder(getenv("FI_PROVIDER_PATH"), rxm, R_OK, folder,
			    PATH_MAX))
		return true;
	if (!root && !realpath(mpi->launcher, launcher))
		return false;
	if (!root)
		root = dirname(dirname(launcher));
	snprintf(list, sizeof(list),
		 "%s/opt/mpi/libfabric/lib/prov:%s/libfabric/lib/prov:%s/lib",
		 root, root, root);
	return cli_find_folder(list, rxm, R_OK, folder, PATH_MAX);
}

/* Intel's libfabric looks for plug-ins only in the path's first folder. */
static int env_add_intel_paths(struct cli_mpi_env *env,
			       const struct cli_mpi *mpi,
			       const char *plugin_folder, struct sl_reason *why)
{
	char folder[PATH_MAX];

	if (!intel_find_providers(mpi, folder))
		return sl_fail(why, -FI_ENOENT,
			       "cannot find Intel MPI's librxm-fi.so; load its "
			       "vars.sh first, or set I_MPI_ROOT");
	env_add_path(env, "", folder, "");
	env_add_path(env, "+", plugin_folder, "/" CLI_PROVIDER_PLUGIN);
	env_add_path(env, "+", plugin_folder, "/" CLI_HOOK_PLUGIN);
	return 0;
}

int cli_mpi_env_list(const struct cli_mpi *mpi, const char *plugin_folder,
		     struct cli_mpi_env *env, struct sl_reason *why)
{
	int ret = 0;

	env->count = 0;
	if (mpi->kind == CLI_MPI_INTEL && intel_uses_own_libfabric())
		ret = env_add_intel_paths(env, mpi, plugin_folder, why);
	else
		env_add_path(env, "", plugin_folder, "");
	/* Of two copies of a plug-in, libfabric takes the first. */
	env->variables[0].is_first = true;
	/* A hook that comes later sees the calls to ofi_sl's objects too. */
	env->variables[env->count++] = (struct cli_variable){.name = "FI_HOOK",
							     .value = "sl",
							     .delimiter = ';',
							     .is_first = true};
	for (const struct cli_variable *variable = by_kind[mpi->kind];
	     variable->name; variable++)
		env->variables[env->count++] = *variable;
	return ret;
}
