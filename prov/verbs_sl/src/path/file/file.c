/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads a path file, which holds a table under a header, or saquery's output.
 */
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
	return 0;
}

static bool cell_is_address(const char *text)
{
	union ibv_gid gid;

	return !strcmp(text, "*") || sl_gid_parse(text, &gid);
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

static bool reader_try_split(struct reader *reader, char separator)
{
	struct sl_cells *cells = &reader->cells;

	if (!sl_cells_split(cells, reader->lines.text, separator))
		return false;
	while (cells->count > reader->width && !*cells->cell[cells->count - 1])
		cells->count--;
	return cells->count == reader->width;
}

/* A row added by hand may be spaced differently from the header. */
static int reader_split_row(struct reader *reader)
{
	if (reader_try_split(reader, reader->separator))
		return 0;
	for (const char *separator = separators; *separator; separator++) {
		if (reader_try_split(reader, *separator))
			return 0;
	}
	if (!sl_cells_split(&reader->cells, reader->lines.text,
			    reader->separator))
		return sl_fail(
			&reader->why, -FI_EINVAL,
			"the row has a stray quote, or more than %d cells",
			SL_CELLS_MAX);
	return sl_fail(&reader->why, -FI_EINVAL,
		       "the header has %zu columns, but this row has %zu",
		       reader->width, reader->cells.count);
}

static int reader_parse_row(struct reader *reader)
{
	struct sl_row row = {.line = reader->lines.number};
	int ret = reader_split_row(reader);

	for (size_t i = 0; !ret && i < reader->width; i++)
		ret = sl_row_parse(&row, reader->columns[i],
				   reader->cells.cell[i], &reader->why);
	return ret ? ret : sl_table_add(reader->table, &row, &reader->why);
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

static int reader_parse_line(struct reader *reader)
{
	const char *text = reader->lines.text;
	int ret;

	if (line_is_ignored(text))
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
