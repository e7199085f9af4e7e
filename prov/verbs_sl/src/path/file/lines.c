/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <ctype.h>
#include <string.h>

#include "path/file/lines.h"

#define BYTE_ORDER_MARK u8"\ufeff"
#define NO_BREAK_SPACE u8"\u00a0"

static bool text_drop_suffix(const char *text, size_t *len, const char *suffix)
{
	size_t size = strlen(suffix);

	if (*len < size || memcmp(text + *len - size, suffix, size) != 0)
		return false;
	*len -= size;
	return true;
}

/*
 * Appends @c, and returns the new length. A no-break space becomes a space. A
 * byte-order mark is dropped on any line, as joined files have several.
 */
static size_t text_append(char *text, size_t len, int c)
{
	/* Error messages quote the text, so replace terminal controls. */
	text[len++] = (char) (c < ' ' && c != '\t' ? '?' : c);
	if (isascii(c))
		return len;
	if (text_drop_suffix(text, &len, NO_BREAK_SPACE))
		text[len++] = ' ';
	else
		text_drop_suffix(text, &len, BYTE_ORDER_MARK);
	return len;
}

static size_t lines_max_len(const struct sl_lines *lines)
{
	return lines->input.is_utf16 ? SL_LINE_SIZE - 1 : SL_LINE_MAX;
}

static int lines_fail_too_long(struct sl_reason *why)
{
	return sl_fail(why, -FI_EINVAL, "the line is longer than %d bytes",
		       SL_LINE_MAX);
}

/* Reads a line into @lines->text from @start on. */
static int lines_read(struct sl_lines *lines, size_t start,
		      struct sl_reason *why)
{
	struct sl_input *input = &lines->input;
	size_t len = start, max = lines_max_len(lines);
	int c = sl_input_getc(input);

	if (c == '\n' && lines->after_return)
		c = sl_input_getc(input);
	lines->number++;
	for (; c != EOF && c != '\n' && c != '\r'; c = sl_input_getc(input)) {
		if (!c)
			return sl_fail(why, -FI_EINVAL,
				       "this is not text: it holds a NUL byte");
		if (len == max)
			return lines_fail_too_long(why);
		len = text_append(lines->text, len, c);
	}
	lines->text[len] = '\0';
	lines->after_return = c == '\r';
	if (c != EOF)
		return 1;
	if (input->bytes_left < 0)
		return -FI_E2BIG;
	if (input->error)
		return sl_fail(why, input->error, "%s",
			       strerror(-input->error));
	return len > start;
}

int sl_lines_next(struct sl_lines *lines, struct sl_reason *why)
{
	return lines_read(lines, 0, why);
}

int sl_lines_append_next(struct sl_lines *lines, struct sl_reason *why)
{
	size_t len = strlen(lines->text);

	if (len == lines_max_len(lines))
		return lines_fail_too_long(why);
	lines->text[len] = ' ';
	return lines_read(lines, len + 1, why);
}

/*
 * In every language, most error values are capitals and then "!" or "?", like
 * #DIV/0! and #NAME?. The others are listed.
 */
bool sl_text_is_error_value(const char *text)
{
	static const char *const unmarked[] = {
		"#N/A", "#N/B", "#N/D",		 "#I/T",
		"#NV",	"#YOK", "#GETTING_DATA", u8"#\u041d/\u0414",
	};
	size_t len;

	if (*text != '#')
		return false;
	len = strcspn(text, "\t,;| \"");
	for (size_t i = 0; i < SL_COUNT(unmarked); i++) {
		if (len == strlen(unmarked[i]) &&
		    !memcmp(text, unmarked[i], len))
			return true;
	}
	for (size_t i = 1; i + 1 < len; i++) {
		if (isascii(text[i]) && (text[i] < 'A' || text[i] > 'Z') &&
		    !strchr("/0_.", text[i]))
			return false;
	}
	return len > 3 && strchr("!?", text[len - 1]);
}

static bool char_is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static bool char_ends_cell(char c, char separator)
{
	return !c || c == '#' || c == separator ||
	       (separator == ' ' && c == '\t');
}

static const char *cell_skip_padding(const char *in, char separator)
{
	while (char_is_blank(*in) && (*in != separator || separator == ' '))
		in++;
	return in;
}

/* Returns what follows the closing quote, or NULL if there is none. */
static const char *cell_copy_quoted(const char *in, char **out)
{
	char quote = *in++;

	for (; *in; in++) {
		if (*in == quote && *++in != quote)
			return in;
		*(*out)++ = *in;
	}
	return NULL;
}

bool sl_cells_split_sheet(struct sl_cells *cells, const char *line,
			  char separator, size_t error_cells)
{
	const char *in = line;
	char *out = cells->text, *cell;

	cells->quote_open = false;
	for (cells->count = 0; cells->count < SL_CELLS_MAX; in++) {
		in = cell_skip_padding(in, separator);
		cell = out;
		if (cells->count < error_cells && sl_text_is_error_value(in)) {
			*out++ = *in++;
		} else if (separator == ' ' && char_ends_cell(*in, separator)) {
			return true;
		} else if (*in == '"') {
			in = cell_copy_quoted(in, &out);
			cells->quote_open = !in;
			if (in && separator != ' ')
				in = cell_skip_padding(in, separator);
			if (!in || !char_ends_cell(*in, separator))
				return false;
		}
		while (!char_ends_cell(*in, separator))
			*out++ = *in++;
		while (out > cell && char_is_blank(out[-1]))
			out--;
		*out++ = '\0';
		while (char_is_blank(*cell))
			cell++;
		cells->cell[cells->count++] = cell;
		if (!*in || *in == '#')
			return true;
	}
	return false;
}

bool sl_cells_split(struct sl_cells *cells, const char *line, char separator)
{
	return sl_cells_split_sheet(cells, line, separator, 0);
}
