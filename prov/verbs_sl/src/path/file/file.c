/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads a path file: a table under a header, or what saquery prints. */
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

	/* The last line of the title that lacks only one name of a header. */
	uint32_t near_header;
	enum sl_column lacking;

	char separator;
	size_t width;
	enum sl_column columns[SL_CELLS_MAX];

	/* In a dump: the record so far, and the fields that it has named. */
	struct sl_row row;
	uint32_t named;

	uint32_t blamed; /* the line at fault, or 0 for the whole file */
	struct sl_reason why;
};

static uint32_t named_columns(const struct sl_cells *cells)
{
	uint32_t named = 0;

	for (size_t i = 0; i < cells->count; i++)
		named |= 1U << sl_column_find(cells->cell[i]);
	return named;
}

/* Tabs that only align the names leave empty cells between them. */
static bool has_gap(const struct sl_cells *cells)
{
	for (size_t i = 1; i + 1 < cells->count; i++) {
		if (!*cells->cell[i] && *cells->cell[i + 1])
			return true;
	}
	return false;
}

static int adopt_header(struct reader *reader, char separator)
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

/* 1 if the line is a header. Files that were joined have several. */
static int read_header(struct reader *reader)
{
	struct sl_cells *cells = &reader->cells;

	if (!strcasestr(reader->lines.text, "gid"))
		return 0;
	for (const char *separator = separators; *separator; separator++) {
		if (sl_cells_split(cells, reader->lines.text, *separator) &&
		    (named_columns(cells) & REQUIRED) == REQUIRED &&
		    !(*separator == '\t' && has_gap(cells)))
			return adopt_header(reader, *separator);
	}
	return 0;
}

static bool is_address(const char *text)
{
	union ibv_gid gid;

	return !strcmp(text, "*") || sl_gid_parse(text, &gid);
}

static void note_near_header(struct reader *reader)
{
	uint32_t lacking = REQUIRED & ~named_columns(&reader->cells);

	if (__builtin_popcount(lacking) != 1)
		return;
	reader->near_header = reader->lines.number;
	reader->lacking = __builtin_ctz(lacking);
}

static int no_header(struct reader *reader, const char *cause)
{
	if (!reader->near_header)
		return sl_fail(&reader->why, -FI_EINVAL, "%s", cause);
	reader->blamed = reader->near_header;
	return sl_fail(&reader->why, -FI_EINVAL, "the header has no %s column",
		       sl_column_name(reader->lacking));
}

/* A title may say anything, but a row must not be lost as one. */
static int read_title(struct reader *reader)
{
	struct sl_cells *cells = &reader->cells;

	for (const char *separator = separators; *separator; separator++) {
		if (!sl_cells_split(cells, reader->lines.text, *separator))
			continue;
		note_near_header(reader);
		for (size_t i = 0; i + 1 < MIN(cells->count, 3); i++) {
			if (is_address(cells->cell[i]) &&
			    is_address(cells->cell[i + 1]) &&
			    cells->count > 2 &&
			    strpbrk(reader->lines.text, "0123456789"))
				return no_header(
					reader, "a row comes before any header "
						"that names sgid, dgid and sl");
		}
	}
	return 0;
}

static bool split_row(struct reader *reader, char separator)
{
	struct sl_cells *cells = &reader->cells;

	if (!sl_cells_split(cells, reader->lines.text, separator))
		return false;
	while (cells->count > reader->width && !*cells->cell[cells->count - 1])
		cells->count--;
	return cells->count == reader->width;
}

/* A row added by hand may be spaced differently from the header. */
static int split_any_row(struct reader *reader)
{
	if (split_row(reader, reader->separator))
		return 0;
	for (const char *separator = separators; *separator; separator++) {
		if (split_row(reader, *separator))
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

static int read_row(struct reader *reader)
{
	struct sl_row row = {.line = reader->lines.number};
	int ret = split_any_row(reader);

	for (size_t i = 0; !ret && i < reader->width; i++)
		ret = sl_row_parse(&row, reader->columns[i],
				   reader->cells.cell[i], &reader->why);
	return ret ? ret : sl_table_add(reader->table, &row, &reader->why);
}

/* "dlid....50" */
static int read_field(struct reader *reader)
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

static int end_record(struct reader *reader)
{
	int ret = 0;

	if (reader->row.line)
		ret = sl_table_add(reader->table, &reader->row, &reader->why);
	if (ret)
		reader->blamed = reader->row.line;
	reader->row = (struct sl_row){0};
	reader->named = 0;
	return ret;
}

/* Blank, a comment, a spreadsheet's empty row, or a rule under the header. */
static bool says_nothing(const char *text)
{
	const char *rest = text + strspn(text, "\t,;| \"");

	if (!strncmp(rest + (*rest == ':' || *rest == '+'), "--", 2) ||
	    *rest == '=')
		rest += strspn(rest, "\t,;| -=+:");
	return !*rest || (*rest == '#' && rest == text + strspn(text, "\t \""));
}

static int read_line(struct reader *reader)
{
	const char *text = reader->lines.text;
	int ret;

	if (says_nothing(text))
		return 0;
	if (!strncasecmp(text + strspn(text, " \t"), DUMP_TITLE,
			 strlen(DUMP_TITLE))) {
		ret = end_record(reader);
		reader->state = IN_DUMP;
		reader->row.line = reader->lines.number;
		return ret;
	}
	ret = read_header(reader);
	if (ret)
		return ret < 0 ? ret : end_record(reader);
	if (reader->state == IN_TITLE)
		return read_title(reader);
	return reader->state == IN_TABLE ? read_row(reader)
					 : read_field(reader);
}

static int too_large(struct sl_reason *why, const char *name)
{
	return sl_fail(why, -FI_E2BIG,
		       "%.256s: a path file may be at most %ld MiB", name,
		       SL_TABLE_MAX_BYTES >> 20);
}

static int read_all(struct reader *reader)
{
	int ret;

	for (;;) {
		ret = sl_lines_next(&reader->lines, &reader->why);
		reader->blamed = reader->lines.number;
		if (ret <= 0)
			break;
		ret = read_line(reader);
		if (ret)
			return ret;
	}
	if (!ret)
		ret = end_record(reader);
	if (ret)
		return ret;

	reader->blamed = 0;
	if (reader->state == IN_TITLE)
		return no_header(reader,
				 "found neither a header that names sgid, dgid "
				 "and sl, nor saquery's output");
	if (!reader->table->count)
		return sl_fail(&reader->why, -FI_EINVAL,
			       "there are no rows under the header");
	return sl_table_index(reader->table, &reader->blamed, &reader->why);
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
		ret = read_all(reader);
	sl_input_close(&reader->lines.input);
	if (reader->lines.input.bytes_left < 0)
		too_large(why, name);
	else if (ret && reader->blamed)
		sl_fail(why, ret, "%.256s:%u: %s", name, reader->blamed,
			reader->why.text);
	else if (ret)
		sl_fail(why, ret, "%.256s: %s", name, reader->why.text);
	if (ret)
		sl_table_free(table);
	free(reader);
	return ret;
}

static int cannot_read(struct sl_reason *why, const char *file)
{
	int ret = sl_errno();

	return sl_fail(why, ret, "%.256s: cannot read the path file: %s", file,
		       strerror(-ret));
}

static int check_file(int fd, const char *file, struct sl_reason *why)
{
	struct stat status;

	if (fstat(fd, &status) || fcntl(fd, F_SETFL, 0))
		return cannot_read(why, file);
	if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
		return sl_fail(
			why, -FI_EINVAL, "%.256s: a path file cannot be a %s",
			file, S_ISDIR(status.st_mode) ? "directory" : "device");
	return status.st_size > SL_TABLE_MAX_BYTES ? too_large(why, file) : 0;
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
		return cannot_read(why, file);
	ret = check_file(fd, file, why);
	if (ret)
		goto close_fd;
	in = fdopen(fd, "r");
	if (!in) {
		ret = cannot_read(why, file);
		goto close_fd;
	}
	ret = sl_table_read(table, in, file, why);
	fclose(in);
	return ret;

close_fd:
	close(fd);
	return ret;
}
