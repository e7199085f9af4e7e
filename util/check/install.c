/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that libfabric finds the plug-in, and that a job would get it. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

#define LIBFABRIC_OLDEST FI_VERSION(1, 17)
#define LIBFABRIC_NEWEST FI_VERSION(2, 6)

struct library_search {
	const char *name;
	const char *path;
};

static int library_match(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct library_search *search = arg;
	const char *slash = strrchr(info->dlpi_name, '/');

	if (slash && !strncmp(slash + 1, search->name, strlen(search->name)))
		search->path = info->dlpi_name;
	return search->path != NULL;
}

static const char *library_find_path(const char *name)
{
	struct library_search search = {name, NULL};

	dl_iterate_phdr(library_match, &search);
	return search.path ? search.path : "an unknown file";
}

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
			 "version %u.%u, from %s%s", FI_MAJOR(version),
			 FI_MINOR(version), library_find_path("libfabric.so"),
			 remark);
}

static void check_plugin(struct cli_check_run *run,
			 const struct fi_info *providers)
{
	const struct fi_info *ours = provider_find(providers, SL_NAME);
	const char *path = getenv("FI_PROVIDER_PATH");

	if (ours)
		cli_check_record(run, CLI_CHECK_PLUGIN, CLI_PASSED, NULL,
				 "version %u.%u, from %s",
				 FI_MAJOR(ours->fabric_attr->prov_version),
				 FI_MINOR(ours->fabric_attr->prov_version),
				 library_find_path("libverbs_sl-fi"));
	else
		cli_check_record(
			run, CLI_CHECK_PLUGIN, CLI_FAILED,
			"Set FI_PROVIDER_PATH to the folder that has it, "
			"PREFIX/lib/libfabric. If it is there, "
			"FI_LOG_LEVEL=debug says why it does not load.",
			"libfabric loaded no libverbs_sl-fi.so from %s",
			path ? path : "its own provider folder");
}

static void check_selected(struct cli_check_run *run)
{
	const char *filter = getenv("FI_PROVIDER");

	if (filter && *filter != '^' && strcasestr(filter, SL_NAME))
		cli_check_record(run, CLI_CHECK_SELECTED, CLI_PASSED, NULL,
				 "FI_PROVIDER is \"%s\"", filter);
	else
		cli_check_record(
			run, CLI_CHECK_SELECTED, CLI_WARNING,
			"Run: export FI_PROVIDER=\"" CLI_PROVIDER "\"",
			"FI_PROVIDER does not select ofi_sl, so only a "
			"program that asks for it by name gets it");
}

void cli_check_install(struct cli_check_run *run)
{
	struct fi_info *providers = NULL;

	/* The other checks must find ofi_sl even if FI_PROVIDER hides it. */
	check_selected(run);
	unsetenv("FI_PROVIDER");

	if (fi_getinfo(MIN(fi_version(), LIBFABRIC_OLDEST), NULL, NULL,
		       FI_PROV_ATTR_ONLY, NULL, &providers))
		providers = NULL;
	run->has_verbs = provider_find(providers, "verbs");
	check_libfabric(run);
	check_plugin(run, providers);
	fi_freeinfo(providers);
}
