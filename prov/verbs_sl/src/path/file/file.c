/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads a path file, which holds a table under a header, or saquery's output.
 */
#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "path/file/lines.h"
#include "path/file/table.h"

#define REQUIRED                                                               \
	(1U << SL_COLUMN_SGID | 1U << SL_COLUMN_DGID | 1U << SL_COLUMN_SL)
#define DUMP_TITLE "PathRecord dump"

static const char separators[] = "\t,;| ";

struct reader {
	struct sl_table *table;
	const char *name;
	struct sl_lines lines;
	struct sl_cells cells;
	enum {
		IN_TITLE,
		IN_TABLE,
		IN_DUMP
	} state;

	/*
	 * This is the last line of the title that would be a header but for one
	 * missing column.
	 */
	uint32_t partial_header;
	enum sl_column missing;

	char separator;
	size_t width;
	enum sl_column columns[SL_CELLS_MAX];
	char unquoted[SL_LINE_SIZE];

	/*
	 * These hold the record that saquery's output has given so far, and the
	 * fields that it has named.
	 */
	struct sl_row row;
	uint32_t named;

	uint32_t error_line; /* is 0 if the whole file is at fault */
	struct sl_reason why;
};

static uint32_t cells_named_columns(const struct sl_cells *cells)
{
	uint32_t named = 0;

	for (size_t i = 0; i < cells->count; i++)
		named |= 1U << sl_column_find(cells->cell[i]);
	return named;
}

/* Tabs that only align the names leave empty cells between them. */
static bool cells_have_gap(const struct sl_cells *cells)
{
	for (size_t i = 1; i + 1 < cells->count; i++) {
		if (!*cells->cell[i] && *cells->cell[i + 1])
			return true;
	}
	return false;
}

static bool cell_is_address(const char *text)
{
	union ibv_gid gid;

	return !strcmp(text, "*") || sl_gid_parse(text, &gid);
}

/* Returns "" if the line that was split last has no cell in @column. */
static const char *reader_get_cell(const struct reader *reader,
				   enum sl_column column)
{
	for (size_t i = 0; i < MIN(reader->cells.count, reader->width); i++) {
		if (reader->columns[i] == column)
			return reader->cells.cell[i];
	}
	return "";
}

static int reader_count_addresses(const struct reader *reader)
{
	return cell_is_address(reader_get_cell(reader, SL_COLUMN_SGID)) +
	       cell_is_address(reader_get_cell(reader, SL_COLUMN_DGID));
}

/* Returns true if @line, but for its quotes, would be a row by itself. */
static bool reader_line_is_like_row(struct reader *reader, const char *line)
{
	char *out = reader->unquoted;

	for (; *line; line++) {
		if (*line != '"')
			*out++ = *line;
	}
	*out = '\0';
	sl_cells_split_sheet(&reader->cells, reader->unquoted,
			     reader->separator, reader->width);
	return reader_count_addresses(reader) == 2;
}

static bool reader_quote_is_open(struct reader *reader)
{
	sl_cells_split_sheet(&reader->cells, reader->lines.text,
			     reader->separator, reader->width);
	return reader->cells.quote_open;
}

/*
 * Appends lines until the open quote is closed. Two stray quotes would hide the
 * rows between them, so at most @rows_allowed of the lines may look like rows.
 */
static int reader_join_quoted_lines(struct reader *reader, int rows_allowed)
{
	const char *text = reader->lines.text, *line = text;
	int ret;

	for (;;) {
		rows_allowed -= reader_line_is_like_row(reader, line);
		if (rows_allowed < 0)
			return sl_fail(&reader->why, -FI_EINVAL,
				       "the row has a stray quote, which would "
				       "hide the row on line %u",
				       reader->lines.number);
		if (strchr(line, '"') && !reader_quote_is_open(reader))
			return 0;
		line += strlen(line) + 1;
		ret = sl_lines_append_next(&reader->lines, &reader->why);
		if (ret < 0)
			return ret;
		if (!ret)
			return sl_fail(&reader->why, -FI_EINVAL,
				       "the row has a stray quote, which is "
				       "never closed");
	}
}

static int reader_use_header(struct reader *reader, char separator)
{
	const struct sl_cells *cells = &reader->cells;
	uint32_t named = 0;

	reader->state = IN_TABLE;
	reader->separator = separator;
	reader->width = cells->count;
	while (!*cells->cell[reader->width - 1])
		reader->width--;
	for (size_t i = 0; i < reader->width; i++) {
		enum sl_column column = sl_column_find(cells->cell[i]);

		reader->columns[i] = column;
		if (column == SL_COLUMN_OTHER)
			SL_INFO(FI_LOG_FABRIC,
				"%s:%u: skipping column \"%s\"\n", reader->name,
				reader->lines.number, cells->cell[i]);
		else if (named & 1U << column)
			return sl_fail(&reader->why, -FI_EINVAL,
				       "the header names %s twice",
				       sl_column_name(column));
		named |= 1U << column;
	}
	return 1;
}

/* The cells before the header's open quote have named the required columns. */
static int reader_use_wrapped_header(struct reader *reader, char separator)
{
	int ret = reader_use_header(reader, separator);

	if (ret > 0)
		ret = reader_join_quoted_lines(reader, 0);
	if (ret)
		return ret;
	if (!sl_cells_split(&reader->cells, reader->lines.text, separator))
		return sl_fail(&reader->why, -FI_EINVAL,
			       "the header has a stray quote");
	return reader_use_header(reader, separator);
}

/*
 * Returns 1 if the line is a header, 0 if not, or an error. Joined files have
 * several headers.
 */
static int reader_parse_header(struct reader *reader)
{
	struct sl_cells *cells = &reader->cells;

	if (!strcasestr(reader->lines.text, "gid"))
		return 0;
	for (const char *separator = separators; *separator; separator++) {
		if (sl_cells_split(cells, reader->lines.text, *separator) &&
		    (cells_named_columns(cells) & REQUIRED) == REQUIRED &&
		    !(*separator == '\t' && cells_have_gap(cells)))
			return reader_use_header(reader, *separator);
	}
	for (const char *separator = separators; *separator; separator++) {
		sl_cells_split(cells, reader->lines.text, *separator);
		if (cells->quote_open &&
		    (cells_named_columns(cells) & REQUIRED) == REQUIRED)
			return reader_use_wrapped_header(reader, *separator);
	}
	return 0;
}

static void reader_note_partial_header(struct reader *reader)
{
	uint32_t missing = REQUIRED & ~cells_named_columns(&reader->cells);

	if (__builtin_popcount(missing) != 1)
		return;
	reader->partial_header = reader->lines.number;
	reader->missing = __builtin_ctz(missing);
}

static int reader_fail_no_header(struct reader *reader, const char *cause)
{
	if (!reader->partial_header)
		return sl_fail(&reader->why, -FI_EINVAL, "%s", cause);
	reader->error_line = reader->partial_header;
	return sl_fail(&reader->why, -FI_EINVAL, "the header has no %s column",
		       sl_column_name(reader->missing));
}

/* Lines above the header are skipped, unless one looks like a row. */
static int reader_parse_title(struct reader *reader)
{
	struct sl_cells *cells = &reader->cells;

	for (const char *separator = separators; *separator; separator++) {
		if (!sl_cells_split(cells, reader->lines.text, *separator))
			continue;
		reader_note_partial_header(reader);
		for (size_t i = 0; i + 1 < MIN(cells->count, 3); i++) {
			if (cell_is_address(cells->cell[i]) &&
			    cell_is_address(cells->cell[i + 1]) &&
			    cells->count > 2 &&
			    strpbrk(reader->lines.text, "0123456789"))
				return reader_fail_no_header(
					reader, "a row comes before any header "
						"that names sgid, dgid and sl");
		}
	}
	return 0;
}

static bool reader_try_split(struct reader *reader, char separator,
			     size_t error_cells)
{
	struct sl_cells *cells = &reader->cells;

	if (!sl_cells_split_sheet(cells, reader->lines.text, separator,
				  error_cells))
		return false;
	while (cells->count > reader->width && !*cells->cell[cells->count - 1])
		cells->count--;
	return cells->count == reader->width;
}

/* A row added by hand may be spaced differently from the header. */
static int reader_split_row(struct reader *reader, size_t error_cells)
{
	if (reader_try_split(reader, reader->separator, error_cells))
		return 0;
	for (const char *separator = separators; *separator; separator++) {
		if (reader_try_split(reader, *separator, error_cells))
			return 0;
	}
	if (!sl_cells_split_sheet(&reader->cells, reader->lines.text,
				  reader->separator, error_cells))
		return sl_fail(
			&reader->why, -FI_EINVAL,
			"the row has a stray quote, or more than %d cells",
			SL_CELLS_MAX);
	return sl_fail(&reader->why, -FI_EINVAL,
		       "the header has %zu columns, but this row has %zu",
		       reader->width, reader->cells.count);
}

static int reader_parse_cells(struct reader *reader, size_t error_cells,
			      struct sl_row *row)
{
	int ret = reader_split_row(reader, error_cells);
	size_t count = reader->width;

	/* An optional last cell is empty, as when it is read as a comment. */
	if (!ret && error_cells && reader->columns[count - 1] > SL_COLUMN_SL &&
	    sl_text_is_error_value(reader->cells.cell[count - 1]))
		count--;
	*row = (struct sl_row){.line = row->line};
	for (size_t i = 0; !ret && i < count; i++)
		ret = sl_row_parse(row, reader->columns[i],
				   reader->cells.cell[i], &reader->why);
	return ret;
}

/*
 * A "#" starts a comment and a row ends with its line, unless the row is not
 * valid when it is read that way.
 */
static int reader_parse_row(struct reader *reader)
{
	struct sl_row row = {.line = reader->lines.number};
	int ret = reader_parse_cells(reader, 0, &row);

	if (ret && reader_quote_is_open(reader)) {
		ret = reader_join_quoted_lines(reader, 1);
		if (ret)
			return ret;
		ret = reader_parse_cells(reader, 0, &row);
	}
	if (ret)
		ret = reader_parse_cells(reader, reader->width, &row);
	return ret ? ret : sl_table_add(reader->table, &row, &reader->why);
}

/*
 * Tells a row that starts with a spreadsheet's error value from a comment. The
 * row has the table's shape, and a part of a path.
 */
static bool reader_row_starts_with_error(struct reader *reader)
{
	const char *text = reader->lines.text;
	bool spaced = reader->separator == ' ';

	if (reader->state != IN_TABLE ||
	    !sl_text_is_error_value(text + strspn(text, "\t \"")))
		return false;
	if (reader_quote_is_open(reader))
		return reader_count_addresses(reader) ||
		       (!spaced && reader->cells.count);
	if (reader_split_row(reader, reader->width))
		return false;
	return reader_count_addresses(reader) ||
	       (!spaced && isdigit((unsigned char) *reader_get_cell(
				   reader, SL_COLUMN_SL)));
}

/* Parses a line of saquery's output, such as "dlid....50". */
static int reader_parse_dump_field(struct reader *reader)
{
	enum sl_column column;
	char *name, *dots;

	sl_cells_split(&reader->cells, reader->lines.text, '\n');
	name = reader->cells.text;
	dots = reader->cells.count ? strstr(name, "..") : NULL;
	if (!dots)
		return sl_fail(&reader->why, -FI_EINVAL,
			       "this is not a field of a PathRecord as saquery "
			       "prints it");
	*dots++ = '\0';
	column = sl_column_find(name);
	if (column != SL_COLUMN_OTHER && reader->named & 1U << column)
		return sl_fail(&reader->why, -FI_EINVAL,
			       "the record of line %u has %s twice",
			       reader->row.line, sl_column_name(column));
	reader->named |= 1U << column;
	return sl_row_parse(&reader->row, column, dots + strspn(dots, ". \t"),
			    &reader->why);
}

static int reader_end_dump_record(struct reader *reader)
{
	int ret = 0;

	if (reader->row.line)
		ret = sl_table_add(reader->table, &reader->row, &reader->why);
	if (ret)
		reader->error_line = reader->row.line;
	reader->row = (struct sl_row){0};
	reader->named = 0;
	return ret;
}

/*
 * The reader ignores a blank line, a comment, a spreadsheet's empty row, and a
 * rule under the header.
 */
static bool line_is_ignored(const char *text)
{
	const char *rest = text + strspn(text, "\t,;| \"");

	if (!strncmp(rest + (*rest == ':' || *rest == '+'), "--", 2) ||
	    *rest == '=')
		rest += strspn(rest, "\t,;| -=+:");
	return !*rest || (*rest == '#' && rest == text + strspn(text, "\t \""));
}

/* "saquery --src-to-dst" prints this line above its records. */
static bool line_is_dump_caption(const char *text)
{
	int end = 0;

	if (text[strspn(text, " \t")] != 'P')
		return false;
	sscanf(text, " Path record for %*[^\t,;| ] -> %*[^\t,;| ] %n", &end);
	return end && (!text[end] || text[end] == '#');
}

static int reader_parse_line(struct reader *reader)
{
	const char *text = reader->lines.text;
	int ret;

	if (reader_row_starts_with_error(reader))
		return reader_parse_row(reader);
	if (line_is_ignored(text) || line_is_dump_caption(text))
		return 0;
	if (!strncasecmp(text + strspn(text, " \t"), DUMP_TITLE,
			 strlen(DUMP_TITLE))) {
		ret = reader_end_dump_record(reader);
		reader->state = IN_DUMP;
		reader->row.line = reader->lines.number;
		return ret;
	}
	ret = reader_parse_header(reader);
	if (ret)
		return ret < 0 ? ret : reader_end_dump_record(reader);
	if (reader->state == IN_TITLE)
		return reader_parse_title(reader);
	return reader->state == IN_TABLE ? reader_parse_row(reader)
					 : reader_parse_dump_field(reader);
}

static int file_fail_too_large(struct sl_reason *why, const char *name)
{
	return sl_fail(why, -FI_E2BIG,
		       "%.256s: a path file may be at most %ld MiB", name,
		       SL_TABLE_MAX_BYTES >> 20);
}

static int reader_parse_file(struct reader *reader)
{
	int ret;

	for (;;) {
		ret = sl_lines_next(&reader->lines, &reader->why);
		reader->error_line = reader->lines.number;
		if (ret <= 0)
			break;
		ret = reader_parse_line(reader);
		if (ret)
			return ret;
	}
	if (!ret)
		ret = reader_end_dump_record(reader);
	if (ret)
		return ret;

	reader->error_line = 0;
	if (reader->state == IN_TITLE)
		return reader_fail_no_header(
			reader, "found neither a header that names sgid, dgid "
				"and sl, nor saquery's output");
	if (!reader->table->count)
		return sl_fail(&reader->why, -FI_EINVAL,
			       "there are no rows under the header");
	return sl_table_index(reader->table, &reader->error_line, &reader->why);
}

int sl_table_read(struct sl_table *table, FILE *in, const char *name,
		  struct sl_reason *why)
{
	struct reader *reader = calloc(1, sizeof(*reader));
	int ret;

	memset(table, 0, sizeof(*table));
	if (!reader)
		return sl_fail(why, -FI_ENOMEM, "%.256s: out of memory", name);
	reader->table = table;
	reader->name = name;

	ret = sl_input_open(&reader->lines.input, in, SL_TABLE_MAX_BYTES,
			    &reader->why);
	if (!ret)
		ret = reader_parse_file(reader);
	sl_input_close(&reader->lines.input);
	if (reader->lines.input.bytes_left < 0)
		file_fail_too_large(why, name);
	else if (ret && reader->error_line)
		sl_fail(why, ret, "%.256s:%u: %s", name, reader->error_line,
			reader->why.text);
	else if (ret)
		sl_fail(why, ret, "%.256s: %s", name, reader->why.text);
	if (ret)
		sl_table_free(table);
	free(reader);
	return ret;
}

static int file_fail_unreadable(struct sl_reason *why, const char *file)
{
	int ret = sl_errno();

	return sl_fail(why, ret, "%.256s: cannot read the path file: %s", file,
		       strerror(-ret));
}

static int file_check(int fd, const char *file, struct sl_reason *why)
{
	struct stat status;

	if (fstat(fd, &status) || fcntl(fd, F_SETFL, 0))
		return file_fail_unreadable(why, file);
	if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
		return sl_fail(
			why, -FI_EINVAL, "%.256s: a path file cannot be a %s",
			file, S_ISDIR(status.st_mode) ? "directory" : "device");
	return status.st_size > SL_TABLE_MAX_BYTES
		       ? file_fail_too_large(why, file)
		       : 0;
}

int sl_table_load(struct sl_table *table, const char *file,
		  struct sl_reason *why)
{
	FILE *in;
	int fd, ret;

	memset(table, 0, sizeof(*table));
	/* Without O_NONBLOCK, a pipe that has no writer would never open. */
	fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return file_fail_unreadable(why, file);
	ret = file_check(fd, file, why);
	if (ret)
		goto close_fd;
	in = fdopen(fd, "r");
	if (!in) {
		ret = file_fail_unreadable(why, file);
		goto close_fd;
	}
	ret = sl_table_read(table, in, file, why);
	fclose(in);
	return ret;

close_fd:
	close(fd);
	return ret;
}
