/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The rows of a path file. A loaded table never changes, so it needs no lock.
 * docs/paths.md describes the format.
 */
#ifndef SL_TABLE_H
#define SL_TABLE_H

#include "path/path.h"
#include "path/file/row.h"

#define SL_TABLE_MAX_BYTES (1L << 30)
#define SL_TABLE_MAX_ROWS 10000000

/* Chains of row numbers, counted from 1: a fifth of the size of uthash's. */
struct sl_index {
	uint32_t *first, *next;
	uint32_t mask;
};

struct sl_table {
	struct sl_row *rows; /* in the file's order */
	size_t count, room;
	struct sl_index pairs;
};

/* @why names the file, the line and the cause. A failure leaves it empty. */
int sl_table_load(struct sl_table *table, const char *file,
		  struct sl_reason *why);
int sl_table_read(struct sl_table *table, FILE *in, const char *name,
		  struct sl_reason *why);
void sl_table_free(struct sl_table *table);

/* The row that fits @query best, or NULL. Its LIDs may differ from @query's. */
const struct sl_row *sl_table_find(const struct sl_table *table,
				   const struct sl_path_query *query);

/* For the reader: add every row, and then index them to find conflicts. */
int sl_table_add(struct sl_table *table, const struct sl_row *row,
		 struct sl_reason *why);
int sl_table_index(struct sl_table *table, uint32_t *line,
		   struct sl_reason *why);

#endif /* SL_TABLE_H */
