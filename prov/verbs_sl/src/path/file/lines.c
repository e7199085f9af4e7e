/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "path/file/lines.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define UTF8_HARD_SPACE "\xc2\xa0"

static int next_byte(struct sl_lines *lines)
{
	int c = getc_unlocked(lines->in);

	return c == EOF || --lines->bytes_left < 0 ? EOF : c;
}

/* All that matters in a path file is ASCII, so UTF-16 is cut down to that. */
static int next_char(struct sl_lines *lines)
{
	int c = next_byte(lines), second;

	if (c == EOF || lines->encoding == SL_BYTES)
		return c;
	second = next_byte(lines);
	if (second == EOF)
		return '?';
	c = lines->encoding == SL_UTF16_LE ? second << 8 | c : c << 8 | second;
	if (c == 0xa0 || c == 0xfeff)
		return ' ';
	return c < 0x80 ? c : '?';
}

static bool drop_suffix(const char *text, size_t *len, const char *suffix)
{
	size_t size = strlen(suffix);

	if (*len < size || memcmp(text + *len - size, suffix, size) != 0)
		return false;
	*len -= size;
	return true;
}

/* Acts on a mark or a hard space that the last byte has completed. */
static size_t decode(struct sl_lines *lines, size_t len)
{
	if (lines->number == 1 && len == 2) {
		if (drop_suffix(lines->text, &len, "\xff\xfe"))
			lines->encoding = SL_UTF16_LE;
		else if (drop_suffix(lines->text, &len, "\xfe\xff"))
			lines->encoding = SL_UTF16_BE;
	}
	if (drop_suffix(lines->text, &len, UTF8_HARD_SPACE))
		lines->text[len++] = ' ';
	else
		drop_suffix(lines->text, &len, UTF8_MARK);
	return len;
}

int sl_lines_next(struct sl_lines *lines, struct sl_reason *why)
{
	int c = next_char(lines);
	size_t len = 0;

	if (c == '\n' && lines->after_return)
		c = next_char(lines);
	lines->number++;
	for (; c != EOF && c != '\n' && c != '\r'; c = next_char(lines)) {
		if (!c)
			return sl_fail(why, -FI_EINVAL,
				       "this is not text: it holds a NUL byte");
		if (len == SL_LINE_MAX)
			return sl_fail(why, -FI_EINVAL,
				       "the line is longer than %d bytes",
				       SL_LINE_MAX);
		/* Messages quote the text, so keep terminal controls out. */
		lines->text[len++] = (char) (c < ' ' && c != '\t' ? '?' : c);
		if (c >= 0x80)
			len = decode(lines, len);
	}
	lines->text[len] = '\0';
	lines->after_return = c == '\r';
	if (c != EOF)
		return 1;
	if (lines->bytes_left < 0)
		return -FI_E2BIG;
	if (ferror(lines->in))
		return sl_fail(why, sl_errno(), "%s", strerror(errno));
	return len > 0;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static bool ends_cell(char c, char separator)
{
	return !c || c == '#' || c == separator ||
	       (separator == ' ' && c == '\t');
}

static const char *skip_padding(const char *in, char separator)
{
	while (is_blank(*in) && (*in != separator || separator == ' '))
		in++;
	return in;
}

/* Returns what follows the closing quote, or NULL if there is none. */
static const char *copy_quoted(const char *in, char **out)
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
		in = skip_padding(in, separator);
		if (separator == ' ' && ends_cell(*in, separator))
			return true;
		cell = out;
		if (*in == '"') {
			in = copy_quoted(in, &out);
			if (in && separator != ' ')
				in = skip_padding(in, separator);
			if (!in || !ends_cell(*in, separator))
				return false;
		}
		while (!ends_cell(*in, separator))
			*out++ = *in++;
		while (out > cell && is_blank(out[-1]))
			out--;
		*out++ = '\0';
		while (is_blank(*cell))
			cell++;
		cells->cell[cells->count++] = cell;
		if (!*in || *in == '#')
			return true;
	}
	return false;
}
