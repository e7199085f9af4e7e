/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What "fi_sl paths" has found, for its printers. */
#ifndef CLI_PATHS_H
#define CLI_PATHS_H

#include "common/batch.h"
#include "common/command.h"
#include "path/file/table.h"

struct cli_hosts {
	struct cli_host *host;
	size_t count;
};

/* For a grid, @path has a row of @to.count entries for each of @from. */
struct cli_listing {
	struct cli_hosts from, to;
	struct cli_path *path;
	size_t count;
};

/*
 * Lists the rows of @table that apply to @listing's hosts, where it has any;
 * as a grid, it lists the row that each pair of the file's hosts gets.
 */
int cli_listing_from_table(struct cli_listing *listing,
			   const struct sl_table *table, bool grid,
			   struct sl_reason *why);

/* Makes a path for each pair of @listing's hosts, with no answer yet. */
int cli_listing_pair_up(struct cli_listing *listing, struct sl_reason *why);

/* Returns false if memory ran out. */
bool cli_listing_print(const struct cli_listing *listing,
		       enum cli_format format);
void cli_listing_draw(const struct cli_listing *listing, bool color);

/* Runs "fi_sl paths". */
enum cli_status cli_paths(const struct cli_options *options);

#endif /* CLI_PATHS_H */
