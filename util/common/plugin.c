/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plugin.h"

static bool folder_has(const char *folder, const char *name, int mode)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/%s", folder, name) <
		       (int) sizeof(path) &&
	       !access(path, mode);
}

bool cli_find_folder(const char *list, const char *name, int mode, char *folder,
		     size_t size)
{
	while (list && *list) {
		int len = (int) strcspn(list, ":");

		if (len &&
		    snprintf(folder, size, "%.*s", len, list) < (int) size &&
		    folder_has(folder, name, mode))
			return true;
		list += len + (list[len] != '\0');
	}
	return false;
}

/* A link is kept, since it may be the name that all hosts have in common. */
static bool folder_make_absolute(const char *name, char folder[PATH_MAX])
{
	if (*name != '/')
		return realpath(name, folder);
	snprintf(folder, PATH_MAX, "%s", name);
	return true;
}

/* The path is relative to the program, so an installation can be moved. */
static bool installation_find_folder(char folder[PATH_MAX])
{
	char program[PATH_MAX], path[2 * PATH_MAX];

	if (!realpath("/proc/self/exe", program))
		return false;
	snprintf(path, sizeof(path), "%s/" CLI_PLUGINS_FROM_BIN,
		 dirname(program));
	return realpath(path, folder) &&
	       folder_has(folder, CLI_HOOK_PLUGIN, R_OK);
}

int cli_plugin_folder(char folder[PATH_MAX], struct sl_reason *why)
{
	char listed[PATH_MAX];

	/* A job may start in another folder, so the name must be absolute. */
	if (cli_find_folder(getenv("FI_PROVIDER_PATH"), CLI_HOOK_PLUGIN, R_OK,
			    listed, sizeof(listed))
		    ? !folder_make_absolute(listed, folder)
		    : !installation_find_folder(folder))
		return sl_fail(why, -FI_ENOENT,
			       CLI_HOOK_PLUGIN
			       " is not installed beside this fi_sl, in "
			       "%s; set FI_PROVIDER_PATH to its folder",
			       CLI_PLUGINS_FROM_BIN);
	if (!folder_has(folder, CLI_PROVIDER_PLUGIN, R_OK))
		return sl_fail(why, -FI_ENOENT,
			       "%s has " CLI_HOOK_PLUGIN
			       " but no " CLI_PROVIDER_PLUGIN,
			       folder);
	if (strchr(folder, ':'))
		return sl_fail(why, -FI_EINVAL,
			       "FI_PROVIDER_PATH cannot hold %s, because of "
			       "the colon in that name",
			       folder);
	return 0;
}
