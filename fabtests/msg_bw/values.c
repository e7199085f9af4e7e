/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses the values of options. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util.h"
#include "values.h"

#define MAX_PORT 65535

_Noreturn void usage_fail(const char *reason)
{
	if (reason)
		log_line("%s", reason);
	fputs("Try 'fi_msg_bw --help'.\n", stderr);
	exit(EXIT_USAGE);
}

_Noreturn void usage_fail_value(const char *flag, const char *text,
				const char *wanted)
{
	log_line("%s: \"%s\" is not %s", flag, text, wanted);
	usage_fail(NULL);
}

/* Reads a number with an optional k, m or g, and moves @text past it. */
static bool number_scan(const char **text, size_t min, size_t max,
			size_t *value)
{
	static const char suffixes[] = "kmg";
	unsigned long long number;
	const char *suffix;
	size_t unit = 1;
	char *end;

	if (!isdigit((unsigned char) **text))
		return false;
	errno = 0;
	number = strtoull(*text, &end, 10);
	suffix = *end ? strchr(suffixes, tolower((unsigned char) *end)) : NULL;
	if (suffix) {
		unit <<= 10 * (suffix - suffixes + 1);
		end++;
	}
	if (errno || number > max / unit || number * unit < min)
		return false;
	*text = end;
	*value = number * unit;
	return true;
}

bool list_scan(const char *text, size_t min, size_t max, struct list *list)
{
	list->count = 0;
	do {
		if (list->count == LIST_MAX ||
		    !number_scan(&text, min, max, &list->value[list->count++]))
			return false;
	} while (*text++ == ',');
	return !text[-1];
}

static bool range_scan(const char *text, struct list *sizes)
{
	size_t first, step, last;

	if (!list_scan(text, 0, GIB, sizes) || sizes->count != 3)
		return false;
	first = sizes->value[0];
	step = sizes->value[1];
	last = sizes->value[2];
	if (!step || first > last || (last - first) / step >= LIST_MAX)
		return false;
	sizes->count = 0;
	for (size_t size = first; size <= last; size += step)
		sizes->value[sizes->count++] = size;
	return true;
}

void sizes_parse(const char *text, struct list *sizes)
{
	const char *list = strncmp(text, "l:", 2) ? text : text + 2;

	if (!strcmp(text, "all")) {
		sizes->count = 0;
		for (size_t size = 1; size <= 8 * MIB; size *= 2)
			sizes->value[sizes->count++] = size;
	} else if (!strncmp(text, "r:", 2)) {
		if (!range_scan(text + 2, sizes))
			usage_fail_value(
				"-S", text,
				"r:FIRST,STEP,LAST with 1 to 1024 sizes "
				"from 0 to 1g");
	} else if (!list_scan(list, 0, GIB, sizes)) {
		usage_fail_value(
			"-S", text,
			"a list of sizes from 0 to 1g, a range or \"all\"");
	}
}

size_t number_parse(const char *flag, const char *text, size_t min, size_t max)
{
	const char *rest = text;
	char wanted[64];
	size_t value;

	if (number_scan(&rest, min, max, &value) && !*rest)
		return value;
	snprintf(wanted, sizeof(wanted), "a number from %zu to %zu", min, max);
	usage_fail_value(flag, text, wanted);
}

/* A port goes to libfabric as text, so it may have no suffix. */
const char *port_parse(const char *flag, const char *text, size_t min)
{
	number_parse(flag, text, min, MAX_PORT);
	if (text[strspn(text, "0123456789")])
		usage_fail_value(flag, text, "a port number");
	return text;
}

const char *name_parse(const char *flag, const char *text)
{
	if (!*text)
		usage_fail_value(flag, text, "a name");
	return text;
}

static bool cpus_scan(const char *text, cpu_set_t *cpus)
{
	size_t first, last;

	CPU_ZERO(cpus);
	do {
		if (!number_scan(&text, 0, CPU_SETSIZE - 1, &first))
			return false;
		last = first;
		if (*text == '-') {
			text++;
			if (!number_scan(&text, first, CPU_SETSIZE - 1, &last))
				return false;
		}
		for (size_t cpu = first; cpu <= last; cpu++)
			CPU_SET(cpu, cpus);
	} while (*text++ == ',');
	return !text[-1];
}

void cpus_parse(const char *flag, const char *text, cpu_set_t *cpus)
{
	if (!cpus_scan(text, cpus))
		usage_fail_value(flag, text, "a list of CPUs such as 0,2-4");
}

int keyword_parse(const char *flag, const char *text,
		  const struct keyword *keywords)
{
	char wanted[128] = "";

	for (const struct keyword *word = keywords; word->name; word++) {
		const char *joint = word[1].name ? ", " : " or ";
		size_t used = strlen(wanted);

		if (!strcasecmp(text, word->name))
			return word->value;
		snprintf(wanted + used, sizeof(wanted) - used, "%s%s",
			 used ? joint : "", word->name);
	}
	usage_fail_value(flag, text, wanted);
}

const char *keyword_name(const struct keyword *keywords, int value)
{
	while (keywords->name && keywords->value != value)
		keywords++;
	return keywords->name ?: "other";
}

size_t list_max(const struct list *list)
{
	size_t max = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (list->value[i] > max)
			max = list->value[i];
	}
	return max;
}
