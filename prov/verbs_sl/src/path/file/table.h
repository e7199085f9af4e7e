/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A table holds the rows of a path file. A loaded table never changes, so it
 * needs no lock. docs/paths.md describes the format.
 */
#ifndef SL_TABLE_H
#define SL_TABLE_H

#include "path/path.h"
#include "path/file/row.h"

#define SL_TABLE_MAX_BYTES (1L << 30)
#define SL_TABLE_MAX_ROWS 10000000

/*
 * A hash index whose chains hold row numbers, counted from 1. It takes a fifth
 * of the memory that uthash would.
 */
struct sl_index {
	uint32_t *first, *next;
	uint32_t mask;
};

struct sl_table {
	struct sl_row *rows; /* in the file's order */
	size_t count, room;
	struct sl_index pairs;
};

/* After a failure, @table is empty and @why names the file, line and cause. */
int sl_table_load(struct sl_table *table, const char *file,
		  struct sl_reason *why);
int sl_table_read(struct sl_table *table, FILE *in, const char *name,
		  struct sl_reason *why);
void sl_table_free(struct sl_table *table);

/*
 * Returns the row that fits @query best, or NULL. The row's LIDs may differ
 * from those of @query.
 */
const struct sl_row *sl_table_find(const struct sl_table *table,
				   const struct sl_path_query *query);

/*
 * The reader adds every row, and then builds the index, which finds conflicts.
 */
int sl_table_add(struct sl_table *table, const struct sl_row *row,
		 struct sl_reason *why);
int sl_table_index(struct sl_table *table, uint32_t *line,
		   struct sl_reason *why);

#endif /* SL_TABLE_H */
