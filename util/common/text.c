/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "path/gid.h"
#include "text.h"
#include "utf8.h"

#define PAGE_WIDTH 79
#define PROGRESS_DELAY_MS 1000
#define PROGRESS_TERMINAL_MS 200
#define PROGRESS_LOG_MS 10000

struct cli_text cli_escape(const char *text)
{
	struct cli_text escaped;
	char *out = escaped.text;
	const char *end = out + sizeof(escaped.text) - 4 * sizeof("\\xff");

	while (*text && out < end) {
		const char *byte = text;
		bool escape = cli_is_control(cli_next_char(&text));

		for (; byte < text; byte++) {
			if (escape)
				out += sprintf(out, "\\x%02x", (uint8_t) *byte);
			else
				*out++ = *byte;
		}
	}
	*out = '\0';
	return escaped;
}

struct cli_text cli_gid_text(const union ibv_gid *gid)
{
	struct sl_gid_text buf;
	struct cli_text out;

	snprintf(out.text, sizeof(out.text), "%s", sl_gid_format(gid, &buf));
	return out;
}

bool cli_list_has(const char *list, const char *delimiters, const char *word)
{
	while (list && *list) {
		size_t len = strcspn(list, delimiters);

		if (len == strlen(word) && !strncasecmp(list, word, len))
			return true;
		list += len + (list[len] != '\0');
	}
	return false;
}

void cli_text_append(struct cli_text *list, const char *separator,
		     const char *fmt, ...)
{
	size_t used = strlen(list->text);
	va_list args;

	if (used)
		snprintf(list->text + used, sizeof(list->text) - used, "%s",
			 separator);
	used = strlen(list->text);
	va_start(args, fmt);
	vsnprintf(list->text + used, sizeof(list->text) - used, fmt, args);
	va_end(args);
}

void cli_warn(const char *fmt, ...)
{
	struct cli_text message;
	va_list args;

	va_start(args, fmt);
	vsnprintf(message.text, sizeof(message.text), fmt, args);
	va_end(args);
	fprintf(stderr, "fi_sl: %s\n", cli_escape(message.text).text);
}

/* The stream is unbuffered, so each message arrives by itself. */
static ssize_t stderr_filter_write(void *real, const char *text, size_t size)
{
	static const char prefix[] = "ibwarn: ";

	if (size >= strlen(prefix) && !memcmp(text, prefix, strlen(prefix)))
		return (ssize_t) size;
	return (ssize_t) fwrite(text, 1, size, real);
}

void cli_hide_library_warnings(void)
{
	cookie_io_functions_t calls = {.write = stderr_filter_write};
	FILE *filter;

	if (getenv("FI_LOG_LEVEL"))
		return;
	filter = fopencookie(stderr, "w", calls);
	if (!filter)
		return;
	setvbuf(filter, NULL, _IONBF, 0);
	stderr = filter;
}

void cli_print_paragraph(const char *lead, const char *text)
{
	struct cli_text escaped = cli_escape(text);
	int indent = printf("%s", lead), column = indent;
	char *rest = escaped.text, *word;

	while ((word = strsep(&rest, " "))) {
		if (column > indent && column + strlen(word) >= PAGE_WIDTH)
			column = printf("\n%*s", indent, "") - 1;
		column += printf("%s%s", column > indent ? " " : "", word);
	}
	putchar('\n');
}

void cli_progress_show(struct cli_progress *progress, size_t done, size_t total)
{
	int64_t now = sl_now_ms();

	if (!progress->next_ms)
		progress->next_ms = now + PROGRESS_DELAY_MS;
	if (now < progress->next_ms)
		return;

	progress->on_screen = isatty(STDERR_FILENO);
	progress->next_ms = now + (progress->on_screen ? PROGRESS_TERMINAL_MS
						       : PROGRESS_LOG_MS);
	fprintf(stderr, "fi_sl: %zu of %zu %s%c", done, total, progress->what,
		progress->on_screen ? '\r' : '\n');
}

void cli_progress_end(struct cli_progress *progress)
{
	if (progress->on_screen)
		fputs("\033[K", stderr);
	progress->on_screen = false;
}
