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

int sl_lines_next(struct sl_lines *lines, struct sl_reason *why)
{
	struct sl_input *input = &lines->input;
	size_t len = 0, max = input->is_utf16 ? SL_LINE_SIZE - 1 : SL_LINE_MAX;
	int c = sl_input_getc(input);

	if (c == '\n' && lines->after_return)
		c = sl_input_getc(input);
	lines->number++;
	for (; c != EOF && c != '\n' && c != '\r'; c = sl_input_getc(input)) {
		if (!c)
			return sl_fail(why, -FI_EINVAL,
				       "this is not text: it holds a NUL byte");
		if (len == max)
			return sl_fail(why, -FI_EINVAL,
				       "the line is longer than %d bytes",
				       SL_LINE_MAX);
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
	return len > 0;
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

bool sl_cells_split(struct sl_cells *cells, const char *line, char separator)
{
	const char *in = line;
	char *out = cells->text, *cell;

	for (cells->count = 0; cells->count < SL_CELLS_MAX; in++) {
		in = cell_skip_padding(in, separator);
		if (separator == ' ' && char_ends_cell(*in, separator))
			return true;
		cell = out;
		if (*in == '"') {
			in = cell_copy_quoted(in, &out);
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
