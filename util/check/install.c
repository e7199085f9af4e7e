/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that libfabric finds the plug-in, and that a job would get it. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

#define OLDEST FI_VERSION(1, 17)
#define NEWEST FI_VERSION(2, 6)

struct search {
	const char *name;
	const char *path;
};

static int match_library(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct search *search = arg;
	const char *slash = strrchr(info->dlpi_name, '/');

	if (slash && !strncmp(slash + 1, search->name, strlen(search->name)))
		search->path = info->dlpi_name;
	return search->path != NULL;
}

static const char *loaded_from(const char *name)
{
	struct search search = {name, NULL};

	dl_iterate_phdr(match_library, &search);
	return search.path ? search.path : "an unknown file";
}

static const struct fi_info *find_provider(const struct fi_info *list,
					   const char *name)
{
	while (list && strcmp(list->fabric_attr->prov_name, name) != 0)
		list = list->next;
	return list;
}

static void check_libfabric(struct cli_checkup *checkup)
{
	uint32_t version = fi_version();
	enum cli_result result = CLI_FAILED;
	const char *fix = NULL, *remark = "";

	if (version < OLDEST) {
		remark = ", is too old";
		fix = "Install libfabric 1.17 or later.";
	} else if (version > NEWEST) {
		result = CLI_WARNING;
		remark = ", is newer than any that ofi_sl was tested with";
		fix = "If a job misbehaves, try libfabric 2.6.";
	} else {
		result = CLI_PASSED;
	}
	cli_find(checkup, CLI_CHECK_LIBFABRIC, result, fix,
		 "version %u.%u, from %s%s", FI_MAJOR(version),
		 FI_MINOR(version), loaded_from("libfabric.so"), remark);
}

static void check_plugin(struct cli_checkup *checkup,
			 const struct fi_info *providers)
{
	const struct fi_info *ours = find_provider(providers, SL_NAME);
	const char *path = getenv("FI_PROVIDER_PATH");

	if (ours)
		cli_find(checkup, CLI_CHECK_PLUGIN, CLI_PASSED, NULL,
			 "version %u.%u, from %s",
			 FI_MAJOR(ours->fabric_attr->prov_version),
			 FI_MINOR(ours->fabric_attr->prov_version),
			 loaded_from("libverbs_sl-fi"));
	else
		cli_find(checkup, CLI_CHECK_PLUGIN, CLI_FAILED,
			 "Set FI_PROVIDER_PATH to the folder that has it, "
			 "PREFIX/lib/libfabric. If it is there, "
			 "FI_LOG_LEVEL=debug says why it does not load.",
			 "libfabric loaded no libverbs_sl-fi.so from %s",
			 path ? path : "its own provider folder");
}

static void check_selected(struct cli_checkup *checkup)
{
	const char *filter = getenv("FI_PROVIDER");

	if (filter && *filter != '^' && strcasestr(filter, SL_NAME))
		cli_find(checkup, CLI_CHECK_SELECTED, CLI_PASSED, NULL,
			 "FI_PROVIDER is \"%s\"", filter);
	else
		cli_find(checkup, CLI_CHECK_SELECTED, CLI_WARNING,
			 "Run: export FI_PROVIDER=\"" CLI_PROVIDER "\"",
			 "FI_PROVIDER does not select ofi_sl, so only a "
			 "program that asks for it by name gets it");
}

void cli_check_install(struct cli_checkup *checkup)
{
	struct fi_info *providers = NULL;

	/* The other checks hold whatever the filter says. */
	check_selected(checkup);
	unsetenv("FI_PROVIDER");

	if (fi_getinfo(MIN(fi_version(), OLDEST), NULL, NULL, FI_PROV_ATTR_ONLY,
		       NULL, &providers))
		providers = NULL;
	checkup->has_verbs = find_provider(providers, "verbs");
	check_libfabric(checkup);
	check_plugin(checkup, providers);
	fi_freeinfo(providers);
}
