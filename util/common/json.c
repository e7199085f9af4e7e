/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <inttypes.h>
#include <stdio.h>

#include "json.h"
#include "text.h"

static uint64_t arrays; /* a bit for each open level, the innermost lowest */
static int depth;
static bool empty = true;

static void begin_value(const char *key)
{
	if (depth)
		printf("%s\n%*s", empty ? "" : ",", 2 * depth, "");
	if (key)
		printf("\"%s\": ", key);
	empty = false;
}

static void open_level(const char *key, bool array)
{
	begin_value(key);
	putchar(array ? '[' : '{');
	arrays = arrays << 1 | array;
	depth++;
	empty = true;
}

void cli_json_object(const char *key)
{
	open_level(key, false);
}

void cli_json_array(const char *key)
{
	open_level(key, true);
}

void cli_json_end(void)
{
	depth--;
	if (!empty)
		printf("\n%*s", 2 * depth, "");
	printf("%c%s", arrays & 1 ? ']' : '}', depth ? "" : "\n");
	arrays >>= 1;
	empty = false;
}

void cli_json_string(const char *key, const char *value)
{
	begin_value(key);
	if (!value) {
		fputs("null", stdout);
		return;
	}
	putchar('"');
	while (*value) {
		const char *start = value;
		int32_t c = cli_next_char(&value);

		if (cli_is_control(c))
			printf("\\u%04x", c < 0 ? 0xfffd : c);
		else if (c == '"' || c == '\\')
			printf("\\%c", c);
		else
			fwrite(start, 1, value - start, stdout);
	}
	putchar('"');
}

void cli_json_number(const char *key, uint64_t value)
{
	begin_value(key);
	printf("%" PRIu64, value);
}

void cli_json_optional(const char *key, int value)
{
	if (value < 0)
		cli_json_string(key, NULL);
	else
		cli_json_number(key, value);
}

void cli_json_bool(const char *key, bool value)
{
	begin_value(key);
	fputs(value ? "true" : "false", stdout);
}
