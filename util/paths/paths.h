/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* "fi_sl paths" collects its results here and then prints them. */
#ifndef CLI_PATHS_H
#define CLI_PATHS_H

#include "common/batch.h"
#include "common/command.h"
#include "path/file/table.h"

/* For a grid, @path has a row of @to.count entries for each of @from. */
struct cli_listing {
	struct cli_hosts from, to;
	struct cli_path *path;
	size_t count;
};

/*
 * Lists the rows of @table that match @listing's hosts, or all rows if it has
 * no hosts. With @grid, it lists the row that applies to each pair of hosts,
 * and takes missing hosts from the file.
 */
int cli_listing_from_table(struct cli_listing *listing,
			   const struct sl_table *table, bool grid,
			   struct sl_reason *why);

/* Allocates a path for each pair of @listing's hosts, and looks none up. */
int cli_listing_make_pairs(struct cli_listing *listing, struct sl_reason *why);

/* Returns false if memory ran out. */
bool cli_listing_print(const struct cli_listing *listing,
		       enum cli_format format);
void cli_listing_draw(const struct cli_listing *listing, bool color);

extern const struct cli_command cli_paths_command;

#endif /* CLI_PATHS_H */
