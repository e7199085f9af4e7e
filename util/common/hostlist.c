/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hostlist.h"

#define DIGITS "0123456789"
/* Numbers of this length cannot overflow. */
#define MAX_DIGITS 18
#define MAX_NAME_LENGTH 255
/* Slurm takes a space for one too, but node descriptions have spaces. */
#define SEPARATORS ",\t\r\n"

struct range {
	uint64_t first, last;
	/* As in Slurm, numbers are padded to the length of the first one. */
	int width;
};

/*
 * Reads "7" or "07-16" and moves @text past it. Returns what is wrong, if so.
 */
static const char *range_parse(const char **text, struct range *range)
{
	size_t digits = strspn(*text, DIGITS);

	range->width = (int) digits;
	range->first = range->last = strtoull(*text, NULL, 10);
	if (digits && digits <= MAX_DIGITS && (*text)[digits] == '-') {
		*text += digits + 1;
		digits = strspn(*text, DIGITS);
		range->last = strtoull(*text, NULL, 10);
	}
	*text += digits;
	if (digits > MAX_DIGITS)
		return "a number has more than 18 digits";
	if (!strchr(*text, ']'))
		return "a \"[\" is not closed";
	if (!digits || (**text != ',' && **text != ']'))
		return "brackets take only numbers and ranges, as in [1,4-7]";
	return range->last < range->first ? "a range runs backwards" : NULL;
}

/* Counts stop just above the limit, so that they cannot overflow. */
static uint64_t count_clamp(uint64_t count)
{
	return MIN(count, CLI_MAX_NAMES + 1);
}

/* Moves @text past one entry of a list, and counts the names in it. */
static const char *entry_measure(const char **text, uint64_t *count)
{
	size_t length = 0;

	for (*count = 1; **text && !strchr(SEPARATORS, **text); ++*text) {
		uint64_t choices = 0;
		int longest = 1;

		if (**text == ']')
			return "a \"]\" has no \"[\"";
		for (bool more = **text == '['; more; more = **text == ',') {
			struct range range;
			const char *fault;

			++*text;
			fault = range_parse(text, &range);
			if (fault)
				return fault;
			choices = count_clamp(choices + range.last -
					      range.first + 1);
			longest =
				MAX(longest, snprintf(NULL, 0, "%0*" PRIu64,
						      range.width, range.last));
		}
		*count = count_clamp(*count * MAX(choices, 1));
		length += longest;
	}
	return length > MAX_NAME_LENGTH ? "a name has more than 255 bytes"
					: NULL;
}

/* Like Slurm, this skips empty entries. Returns false at the list's end. */
static bool list_find_entry(const char **text)
{
	*text += strspn(*text, SEPARATORS " ");
	return **text;
}

static const char *list_measure(const char *text, uint64_t *total)
{
	uint64_t count;

	for (*total = 0; list_find_entry(&text);
	     *total = count_clamp(*total + count)) {
		const char *fault = entry_measure(&text, &count);

		if (fault)
			return fault;
	}
	return *total ? NULL : "it is empty";
}

static bool names_append(struct cli_names *names, const char *name,
			 size_t length)
{
	names->name[names->count] = strndup(name, length);
	return names->name[names->count++];
}

/*
 * Appends each name that is the first @length bytes of @name and then the rest
 * of a valid entry. The last bracket varies fastest.
 */
/* NOLINTNEXTLINE(misc-no-recursion): the length of a name bounds the depth. */
static bool names_append_entry(struct cli_names *names, char *name,
			       size_t length, const char *rest)
{
	size_t plain = strcspn(rest, SEPARATORS "[");
	const char *after;

	memcpy(name + length, rest, plain);
	length += plain;
	rest += plain;
	if (*rest != '[') {
		while (name[length - 1] == ' ')
			length--;
		return names_append(names, name, length);
	}
	for (after = strchr(rest, ']') + 1; ++rest < after;) {
		struct range range;

		range_parse(&rest, &range);
		for (uint64_t n = range.first; n <= range.last; n++) {
			int digits = sprintf(name + length, "%0*" PRIu64,
					     range.width, n);

			if (!names_append_entry(names, name, length + digits,
						after))
				return false;
		}
	}
	return true;
}

static bool names_append_list(struct cli_names *names, const char *text)
{
	char name[MAX_NAME_LENGTH + 1];
	uint64_t count;

	while (list_find_entry(&text)) {
		if (!names_append_entry(names, name, 0, text))
			return false;
		entry_measure(&text, &count);
	}
	return true;
}

bool cli_is_host_list(const char *text)
{
	return strpbrk(text, SEPARATORS "[]");
}

static bool text_is_description(struct cli_fabric *fabric, const char *text)
{
	struct sl_reason ignored;
	size_t next = 0;

	return cli_is_host_list(text) &&
	       !cli_fabric_discover(fabric, &ignored) &&
	       cli_fabric_next_named(fabric, text, &next);
}

int cli_names_expand(struct cli_names *names, struct cli_fabric *fabric,
		     const char *const *lists, size_t count,
		     struct sl_reason *why)
{
	uint64_t total = 0, each;

	memset(names, 0, sizeof(*names));
	for (size_t i = 0; i < count; i++) {
		total += list_measure(lists[i], &each) ? 1 : each;
		if (total > CLI_MAX_NAMES)
			return sl_fail(why, -FI_E2BIG,
				       "\"%.200s\" makes too many hosts: the "
				       "limit is %d in all",
				       lists[i], CLI_MAX_NAMES);
	}
	names->name = calloc(total + 1, sizeof(*names->name));
	if (!names->name)
		return sl_fail(why, -FI_ENOMEM, "out of memory");

	for (size_t i = 0; i < count; i++) {
		const char *fault = list_measure(lists[i], &each);
		bool whole = text_is_description(fabric, lists[i]);

		if (fault && !whole)
			return sl_fail(why, -FI_EINVAL,
				       "\"%.200s\" is not a host or a host "
				       "list: %s",
				       lists[i], fault);
		if (whole ? !names_append(names, lists[i], strlen(lists[i]))
			  : !names_append_list(names, lists[i]))
			return sl_fail(why, -FI_ENOMEM, "out of memory");
	}
	return 0;
}

void cli_names_free(struct cli_names *names)
{
	for (size_t i = 0; i < names->count; i++)
		free(names->name[i]);
	free(names->name);
}
