/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the fuzz targets for paths share. */
#ifndef FUZZ_TABLE_H
#define FUZZ_TABLE_H

#include "fuzz.h"
#include "path/file/table.h"

static inline int read_text(struct sl_table *table, const void *text,
			    size_t size, struct sl_reason *why)
{
	FILE *in = fmemopen((void *) text, size, "r");
	int ret;

	MUST(in);
	ret = sl_table_read(table, in, "input", why);
	fclose(in);
	return ret;
}

/* Written out as a path file, @rows must read back the same. */
static inline void check_round_trip(const struct sl_row *rows, size_t count)
{
	struct sl_table again;
	struct sl_reason why;
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	MUST(out);
	sl_row_write_header(out);
	for (size_t i = 0; i < count; i++) {
		fputc('\n', out);
		sl_row_write(out, &rows[i]);
	}
	fclose(out);
	MUST(!read_text(&again, text, size, &why));
	MUST(again.count == count);
	for (size_t i = 0; i < count; i++) {
		const struct ibv_path_record *was = &rows[i].record;
		const struct ibv_path_record *is = &again.rows[i].record;

		MUST(again.rows[i].known == rows[i].known);
		MUST(sl_gid_equal(&is->sgid, &was->sgid));
		MUST(sl_gid_equal(&is->dgid, &was->dgid));
		for (int column = SL_COLUMN_SL; column < SL_COLUMNS; column++)
			MUST(sl_row_get(&again.rows[i], column) ==
			     sl_row_get(&rows[i], column));
	}
	sl_table_free(&again);
	free(text);
}

#endif /* FUZZ_TABLE_H */
