/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A row of a path file is a PathRecord of which only some fields are known. */
#ifndef SL_ROW_H
#define SL_ROW_H

#include <stdio.h>

#include "base/log.h"
#include "path/gid.h"
#include "path/record.h"

/* The columns are written in this order. */
enum sl_column {
	SL_COLUMN_SGID,
	SL_COLUMN_DGID,
	SL_COLUMN_SL,
	SL_COLUMN_SLID,
	SL_COLUMN_DLID,
	SL_COLUMN_PKEY,
	SL_COLUMN_MTU,
	SL_COLUMN_RATE,
	SL_COLUMN_PKT_LIFE,
	SL_COLUMN_QOS_CLASS,
	SL_COLUMN_SERVICE_ID,
	SL_COLUMN_TCLASS,
	SL_COLUMN_FLOW_LABEL,
	SL_COLUMN_HOP_LIMIT,
	SL_COLUMNS,
	/*
	 * This is only read. saquery prints the flow label and hop limit as
	 * one.
	 */
	SL_COLUMN_HOP_FLOW = SL_COLUMNS,
	SL_COLUMN_OTHER,
};

struct sl_row {
	struct ibv_path_record record; /* a zero GID stands for "*" */
	uint32_t known;		       /* has a bit for each column */
	uint32_t line;
};

static inline bool sl_row_has(const struct sl_row *row, enum sl_column column)
{
	return row->known & (1U << column);
}

const char *sl_column_name(enum sl_column column);

/* Returns SL_COLUMN_OTHER if no column has @name. */
enum sl_column sl_column_find(const char *name);

/* Returns the number in @column, which must not be a GID. */
uint64_t sl_row_get(const struct sl_row *row, enum sl_column column);

/* Parses one cell. An empty cell or "-" leaves the column unknown. */
int sl_row_parse(struct sl_row *row, enum sl_column column, const char *text,
		 struct sl_reason *why);

/* Returns @buf's text, which sl_row_parse() reads back. */
const char *sl_row_format(const struct sl_row *row, enum sl_column column,
			  struct sl_gid_text *buf);

/* Makes a row that knows the GIDs, the SL, and every field that is not zero. */
void sl_row_from_record(struct sl_row *row,
			const struct ibv_path_record *record);

/* Copies what @row knows about the path into @record. */
void sl_row_apply(const struct sl_row *row, struct ibv_path_record *record);

/*
 * These write cells with tabs between them and no newline, so that the caller
 * may add columns. The reader skips columns that it does not know.
 */
void sl_row_write_header(FILE *out);
void sl_row_write(FILE *out, const struct sl_row *row);

#endif /* SL_ROW_H */
