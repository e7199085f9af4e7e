/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lookups through the provider's resolver, with many in flight. */
#ifndef CLI_BATCH_H
#define CLI_BATCH_H

#include "host.h"
#include "path/file/row.h"

/* One path. Whoever asks sets @from and @to. */
struct cli_path {
	const struct cli_host *from, *to; /* NULL for a row of a file */
	int status;
	struct sl_row row;  /* if @status is 0 */
	const char *source; /* the same */
	char *error;	    /* if it is not; see cli_path_error() */
};

/*
 * A source that cannot answer for these paths, where umad can, is replaced by
 * umad if the user left the choice open.
 *
 * Fails only if no lookup can be made, as with a bad path file.
 */
int cli_batch_run(struct cli_path *paths, size_t count,
		  const struct cli_port *port,
		  const struct sl_settings *settings, struct sl_reason *why);
void cli_batch_free(struct cli_path *paths, size_t count);

/* Makes @settings give the SA's answers, through @source, and nothing else. */
static inline void cli_settings_ask_sa(struct sl_settings *settings, int source)
{
	settings->path_source = source;
	settings->path_file[0] = '\0';
	settings->service_level = settings->fallback_level = SL_UNSET;
}

static inline bool cli_settings_bypass_sa(const struct sl_settings *settings)
{
	return settings->path_source == SL_SOURCE_FILE ||
	       settings->path_source == SL_SOURCE_FIXED;
}

static inline const char *cli_path_error(const struct cli_path *path)
{
	return path->error ? path->error : "out of memory";
}

/* -1 if the lookup failed. */
static inline int cli_path_level(const struct cli_path *path)
{
	return path->status
		       ? -1
		       : (int) sl_record_get(&path->row.record, SL_COLUMN_SL);
}

#endif /* CLI_BATCH_H */
