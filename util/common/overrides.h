/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The flags of fi_sl that override FI_OFI_SL_* settings, such as --sl. */
#ifndef CLI_OVERRIDES_H
#define CLI_OVERRIDES_H

#include "base/settings.h"

#define CLI_MAX_OVERRIDES 16

/* The list starts zeroed, and has at most one entry for each setting. */
struct cli_overrides {
	struct sl_override entry[CLI_MAX_OVERRIDES];
	/* The flag that gave each entry, or NULL if other flags imply it. */
	const char *flag[CLI_MAX_OVERRIDES];
	size_t count;
};

/* Records that --@flag gives @setting the value @text. It copies no string. */
void cli_overrides_set(struct cli_overrides *overrides, const char *flag,
		       const char *setting, const char *text);

/*
 * Adds what the flags imply, so call it after the last flag. --file and --sl
 * each imply their source. Once the flags have chosen a source, a file or SL
 * that the environment sets for another source is ignored.
 */
void cli_overrides_add_implied(struct cli_overrides *overrides);

/*
 * Reads the settings from the environment and the flags. If a flag has a bad
 * value, @why names that flag. Call it only once in a process.
 */
int cli_settings_read(const struct cli_overrides *overrides,
		      struct sl_settings *settings, struct sl_reason *why);

/*
 * Copies the overrides to the environment. Only a command that loads the
 * plug-in needs this, because the plug-in reads its own settings from there.
 */
int cli_overrides_export(const struct cli_overrides *overrides);

#endif /* CLI_OVERRIDES_H */
