/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "overrides.h"

/* Returns the index of @setting's entry, or the count if it has none. */
static size_t overrides_find(const struct cli_overrides *overrides,
			     const char *setting)
{
	size_t i = 0;

	while (i < overrides->count &&
	       strcmp(overrides->entry[i].name, setting) != 0)
		i++;
	return i;
}

/* Returns the value that the flags give @setting, or NULL. */
static const char *overrides_get(const struct cli_overrides *overrides,
				 const char *setting)
{
	size_t i = overrides_find(overrides, setting);

	return i < overrides->count ? overrides->entry[i].text : NULL;
}

void cli_overrides_set(struct cli_overrides *overrides, const char *flag,
		       const char *setting, const char *text)
{
	size_t i = overrides_find(overrides, setting);

	overrides->entry[i] = (struct sl_override){setting, text};
	overrides->flag[i] = flag;
	if (i == overrides->count)
		overrides->count++;
}

void cli_overrides_add_implied(struct cli_overrides *overrides)
{
	const char *source = overrides_get(overrides, "path_source");
	const char *file = overrides_get(overrides, "path_file");
	const char *sl = overrides_get(overrides, "service_level");

	if (!source) {
		if (!file && !sl)
			return;
		source = file ? "file" : "fixed";
		cli_overrides_set(overrides, NULL, "path_source", source);
	}
	if (!file && strcasecmp(source, "file") != 0)
		cli_overrides_set(overrides, NULL, "path_file", NULL);
	if (!sl && strcasecmp(source, "fixed") != 0)
		cli_overrides_set(overrides, NULL, "service_level", NULL);
}

/*
 * Finds the cause of a failed read. It starts with the overridden settings at
 * their defaults, and applies the flags one by one until the read fails. The
 * source goes last, because it may need the file or SL of another flag.
 *
 * Returns the bad flag, or NULL if the environment is at fault.
 */
static const char *overrides_find_bad_flag(const struct cli_overrides *all,
					   struct sl_reason *why)
{
	size_t source = overrides_find(all, "path_source");
	struct sl_override applied[CLI_MAX_OVERRIDES];
	struct sl_settings settings;

	for (size_t i = 0; i < all->count; i++)
		applied[i] = (struct sl_override){all->entry[i].name, NULL};
	if (sl_settings_read_with(&settings, applied, all->count, why))
		return NULL;

	for (size_t i = 0; i < all->count; i++) {
		if (i == source)
			continue;
		applied[i] = all->entry[i];
		if (sl_settings_read_with(&settings, applied, all->count, why))
			return all->flag[i];
	}
	sl_settings_read_with(&settings, all->entry, all->count, why);
	return source < all->count ? all->flag[source] : NULL;
}

int cli_settings_read(const struct cli_overrides *overrides,
		      struct sl_settings *settings, struct sl_reason *why)
{
	struct sl_reason cause;
	const char *flag;
	int ret;

	/* libfabric drops the definitions that are made before it starts. */
	sl_settings_define();
	ret = sl_settings_read_with(settings, overrides->entry,
				    overrides->count, &cause);
	if (!ret)
		return 0;
	flag = overrides_find_bad_flag(overrides, &cause);
	if (flag)
		return sl_fail(why, ret, "--%s: %s", flag, cause.text);
	*why = cause;
	return ret;
}

int cli_overrides_export(const struct cli_overrides *overrides)
{
	for (size_t i = 0; i < overrides->count; i++) {
		const struct sl_override *entry = &overrides->entry[i];
		struct sl_variable_name name = sl_setting_variable(entry->name);

		if (entry->text ? setenv(name.text, entry->text, 1)
				: unsetenv(name.text))
			return sl_errno();
	}
	return 0;
}
