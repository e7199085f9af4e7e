/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Splits a path file into lines and cells, in the forms that editors and
 * spreadsheets save.
 */
#ifndef SL_LINES_H
#define SL_LINES_H

#include "path/file/input.h"

/*
 * A line may hold this many bytes. A UTF-16 line gets room for as many code
 * units of any script.
 */
#define SL_LINE_MAX 4096
#define SL_LINE_SIZE (SL_LINE_MAX * SL_INPUT_UTF8_PER_UNIT + 1)
#define SL_CELLS_MAX 128

struct sl_lines {
	struct sl_input input;
	bool after_return; /* the last line ended with a carriage return */
	uint32_t number;
	char text[SL_LINE_SIZE];
};

struct sl_cells {
	size_t count;
	bool quote_open; /* the line ended inside the cell after these */
	const char *cell[SL_CELLS_MAX];
	char text[SL_LINE_SIZE];
};

/*
 * Reads the next line into @lines->text, without its ending. Returns 1, or 0 at
 * the end of the file, or -FI_E2BIG if the file exceeds its size limit, or
 * another error with @why.
 */
int sl_lines_next(struct sl_lines *lines, struct sl_reason *why);

/* Does the same, but adds a space and the next line to @lines->text. */
int sl_lines_append_next(struct sl_lines *lines, struct sl_reason *why);

/* Returns true if @text starts with a spreadsheet's error value, like #N/A. */
bool sl_text_is_error_value(const char *text);

/*
 * Splits @line up to its comment, and trims and unquotes the cells. A space as
 * @separator stands for any run of blanks. Returns false if there are too many
 * cells, or if a quote is left open or is followed by text.
 */
bool sl_cells_split(struct sl_cells *cells, const char *line, char separator);

/*
 * Does the same, but in the first @error_cells cells a spreadsheet's error
 * value is text, and does not start a comment.
 */
bool sl_cells_split_sheet(struct sl_cells *cells, const char *line,
			  char separator, size_t error_cells);

#endif /* SL_LINES_H */
