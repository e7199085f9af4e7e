/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks libfabric's version, and that it finds the plug-in. */
#include <stdlib.h>

#include "check.h"
#include "library.h"

#define LIBFABRIC_OLDEST FI_VERSION(1, 17)
#define LIBFABRIC_NEWEST FI_VERSION(2, 6)

static const struct fi_info *provider_find(const struct fi_info *list,
					   const char *name)
{
	while (list && strcmp(list->fabric_attr->prov_name, name) != 0)
		list = list->next;
	return list;
}

static void check_libfabric(struct cli_check_run *run)
{
	uint32_t version = fi_version();
	enum cli_result result = CLI_FAILED;
	const char *fix = NULL, *remark = "";

	if (version < LIBFABRIC_OLDEST) {
		remark = ", is too old";
		fix = "Install libfabric 1.17 or later.";
	} else if (version > LIBFABRIC_NEWEST) {
		result = CLI_WARNING;
		remark = ", is newer than any that ofi_sl was tested with";
		fix = "If a job misbehaves, try libfabric 2.6.";
	} else {
		result = CLI_PASSED;
	}
	cli_check_record(run, CLI_CHECK_LIBFABRIC, result, fix,
			 "version %u.%u%s, from %s%s", FI_MAJOR(version),
			 FI_MINOR(version),
			 cli_libfabric_is_intels() ? " of Intel MPI" : "",
			 cli_library_path("libfabric.so"), remark);
}

const char *cli_check_plugin_fix(void)
{
	if (cli_libfabric_is_intels())
		return "Intel's libfabric looks only in the first folder of "
		       "FI_PROVIDER_PATH, and at files named after a "
		       "\"+\". " CLI_FIX_ENV;
	return "Set FI_PROVIDER_PATH to the folder that has it, "
	       "PREFIX/lib/libfabric. If it is there, FI_LOG_LEVEL=debug says "
	       "why it does not load.";
}

static void check_plugin(struct cli_check_run *run,
			 const struct fi_info *providers)
{
	const struct fi_info *ours = provider_find(providers, SL_NAME);
	const char *path = cli_conf_getenv(&run->conf, "FI_PROVIDER_PATH");

	if (ours)
		cli_check_record(run, CLI_CHECK_PLUGIN, CLI_PASSED, NULL,
				 "version %u.%u, from %s",
				 FI_MAJOR(ours->fabric_attr->prov_version),
				 FI_MINOR(ours->fabric_attr->prov_version),
				 cli_library_path("libverbs_sl-fi"));
	else
		cli_check_record(
			run, CLI_CHECK_PLUGIN, CLI_FAILED,
			cli_check_plugin_fix(),
			"libfabric loaded no libverbs_sl-fi.so from %s",
			path ? path : "its own provider folder");
}

void cli_check_install(struct cli_check_run *run)
{
	struct fi_info *providers = NULL;

	/*
	 * The other checks must find ofi_sl even if the job's filter hides it.
	 * Unsetting the variable would leave the one in libfabric.conf.
	 */
	setenv("FI_PROVIDER", "verbs", 1);
	unsetenv("I_MPI_OFI_PROVIDER");

	if (fi_getinfo(MIN(fi_version(), LIBFABRIC_OLDEST), NULL, NULL,
		       FI_PROV_ATTR_ONLY, NULL, &providers))
		providers = NULL;
	run->has_verbs = provider_find(providers, "verbs");
	run->has_hook = provider_find(providers, CLI_HOOK);
	check_libfabric(run);
	check_plugin(run, providers);
	fi_freeinfo(providers);
}
