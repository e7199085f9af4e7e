/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the folder of ofi_sl's two plug-ins. */
#ifndef CLI_PLUGIN_H
#define CLI_PLUGIN_H

#include <limits.h>

#include "base/log.h"

#define CLI_PROVIDER_PLUGIN "libverbs_sl-fi.so"
#define CLI_HOOK_PLUGIN "libhook_sl-fi.so"

/*
 * Writes the first folder of @list, which ':' divides and which may be NULL,
 * that has a file @name with the access() mode @mode.
 */
bool cli_find_folder(const char *list, const char *name, int mode, char *folder,
		     size_t size);

/* Takes the one in FI_PROVIDER_PATH, or else that of this installation. */
int cli_plugin_folder(char folder[PATH_MAX], struct sl_reason *why);

#endif /* CLI_PLUGIN_H */
