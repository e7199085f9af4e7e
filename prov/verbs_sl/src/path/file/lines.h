/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lines and cells of text, however an editor or a spreadsheet saved them. */
#ifndef SL_LINES_H
#define SL_LINES_H

#include <stdio.h>

#include "base/log.h"

#define SL_LINE_MAX 4096
#define SL_CELLS_MAX 128

struct sl_lines {
	FILE *in;
	long bytes_left;
	enum {
		SL_BYTES,
		SL_UTF16_LE,
		SL_UTF16_BE
	} encoding;
	bool after_return;
	uint32_t number;
	char text[SL_LINE_MAX + 1];
};

struct sl_cells {
	size_t count;
	const char *cell[SL_CELLS_MAX];
	char text[SL_LINE_MAX + 1];
};

/*
 * The next line, without its ending or a byte-order mark. Returns 1, or 0 at
 * the end of the file, or -FI_E2BIG once @bytes_left is used up.
 */
int sl_lines_next(struct sl_lines *lines, struct sl_reason *why);

/*
 * Splits @line up to its comment, and trims and unquotes the cells. A space as
 * @separator stands for any run of blanks. False if there are too many cells,
 * or a quote is left open or followed by text.
 */
bool sl_cells_split(struct sl_cells *cells, const char *line, char separator);

#endif /* SL_LINES_H */
