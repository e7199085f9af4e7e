/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "utf8.h"

#define REPLACEMENT_CHAR "\xef\xbf\xbd"

/*
 * cli_json_number() stores its digits in a string that starts with a NUL, which
 * no C string can contain. This is how jansson prints the start of one.
 */
#define NUMBER_MARK "\"\\u0000"

json_t *cli_json_text(const char *text)
{
	char *valid, *end;
	json_t *string;

	if (!text)
		return json_null();
	valid = malloc(strlen(text) * strlen(REPLACEMENT_CHAR) + 1);
	if (!valid)
		return NULL;
	for (end = valid; *text;) {
		const char *start = text;

		if (cli_next_char(&text) < 0)
			end = stpcpy(end, REPLACEMENT_CHAR);
		else
			end = mempcpy(end, start, text - start);
	}
	string = json_stringn(valid, end - valid);
	free(valid);
	return string;
}

json_t *cli_json_number(const char *fmt, ...)
{
	char marked[64] = "";
	va_list args;

	va_start(args, fmt);
	vsnprintf(marked + 1, sizeof(marked) - 1, fmt, args);
	va_end(args);
	return json_stringn(marked, 1 + strlen(marked + 1));
}

json_t *cli_json_optional(int value)
{
	return value < 0 ? json_null() : json_integer(value);
}

json_t *cli_json_set(json_t *object, const char *key, json_t *value)
{
	if (!json_object_set_new(object, key, value))
		return object;
	json_decref(object);
	return NULL;
}

json_t *cli_json_append(json_t *array, json_t *value)
{
	if (!json_array_append_new(array, value))
		return array;
	json_decref(array);
	return NULL;
}

/*
 * Copies jansson's output to stdout. It unquotes the marked numbers, and
 * escapes the characters above U+001F that a terminal would act on.
 */
static void dump_copy_to_stdout(const char *dump, int margin)
{
	while (*dump) {
		const char *start = dump;
		int32_t c = cli_next_char(&dump);

		if (c == '"' &&
		    !strncmp(start, NUMBER_MARK, strlen(NUMBER_MARK))) {
			start += strlen(NUMBER_MARK);
			dump = strchr(start, '"');
			fwrite(start, 1, dump++ - start, stdout);
		} else if (c == '\n') {
			printf("\n%*s", margin, "");
		} else if (cli_is_control(c)) {
			printf("\\u%04x", c);
		} else {
			while (start < dump)
				putchar_unlocked(*start++);
		}
	}
}

bool cli_json_print_part(json_t *value, size_t layout, int margin)
{
	char *dump = value ? json_dumps(value, layout | JSON_ENCODE_ANY) : NULL;

	json_decref(value);
	if (!dump)
		return false;
	flockfile(stdout);
	dump_copy_to_stdout(dump, margin);
	funlockfile(stdout);
	free(dump);
	return true;
}

bool cli_json_print(json_t *document)
{
	if (!cli_json_print_part(document, CLI_JSON_INDENTED, 0))
		return false;
	putchar('\n');
	return true;
}
