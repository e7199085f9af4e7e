/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Looks up many paths at once through the provider's resolver. */
#ifndef CLI_BATCH_H
#define CLI_BATCH_H

#include "host.h"
#include "path/file/row.h"

/* The caller sets @from and @to, and cli_batch_run() fills in the rest. */
struct cli_path {
	/* Both are NULL if the path is a row of a file. */
	const struct cli_host *from, *to;
	int status;
	/* @row and @source are valid if @status is 0. */
	struct sl_row row;
	const char *source;
	/* cli_path_error() returns this text if @status is not 0. */
	char *error;
};

/*
 * Looks up each of @paths. The auto source becomes umad if a path starts
 * elsewhere than at a local verbs device.
 *
 * A failed lookup sets its path's status. The call itself fails only if no
 * lookup can start, as with a bad path file.
 */
int cli_batch_run(struct cli_path *paths, size_t count,
		  const struct cli_port *port,
		  const struct sl_settings *settings, struct sl_reason *why);
void cli_batch_free(struct cli_path *paths, size_t count);

/*
 * dfsssp answers with any of a path's valid SLs, at random. So an SL of @job
 * that differs from the answer in @sa may still be right. This asks again with
 * @settings until the SA gives that SL, or gives no more new ones. Each SL that
 * is confirmed replaces the one in @sa.
 */
void cli_batch_confirm_sls(struct cli_path *sa, const struct cli_path *job,
			   size_t count, const struct cli_port *port,
			   const struct sl_settings *settings);

/* Changes @settings so that every path comes from the SA through @source. */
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

/* Returns the path's SL, or -1 if its lookup failed. */
static inline int cli_path_sl(const struct cli_path *path)
{
	return path->status
		       ? -1
		       : (int) sl_record_get(&path->row.record, SL_RECORD_SL);
}

static inline bool cli_path_sls_differ(const struct cli_path *a,
				       const struct cli_path *b)
{
	return !a->status && !b->status && cli_path_sl(a) != cli_path_sl(b);
}

#endif /* CLI_BATCH_H */
