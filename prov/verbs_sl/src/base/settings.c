/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/settings.h"

struct setting;

struct kind {
	bool (*parse)(const struct setting *row, const char *text, void *value);
	void (*describe)(const struct setting *row, char *buf, size_t len);
};

struct setting {
	const char *name;
	size_t offset;
	const struct kind *kind;
	int min, max;
	const char *const *words;
	const char *preset; /* NULL leaves it SL_UNSET */
	const char *help;
};

/* Decimal, or hex after 0x. A leading zero does not mean octal. */
static bool parse_unsigned(const char *text, uint64_t *value)
{
	bool hex = !strncasecmp(text, "0x", 2);
	char *end;

	if (!isdigit((unsigned char) *text))
		return false;
	errno = 0;
	*value = strtoull(text, &end, hex ? 16 : 10);
	return !errno && !*end;
}

static bool parse_number(const struct setting *row, const char *text,
			 void *value)
{
	uint64_t number;

	if (!parse_unsigned(text, &number) || number < (uint64_t) row->min ||
	    number > (uint64_t) row->max)
		return false;
	*(int *) value = (int) number;
	return true;
}

static void describe_number(const struct setting *row, char *buf, size_t len)
{
	snprintf(buf, len, "a number from %d to %d", row->min, row->max);
}

static bool parse_word(const struct setting *row, const char *text, void *value)
{
	for (int i = 0; row->words[i]; i++) {
		if (!strcasecmp(text, row->words[i])) {
			*(int *) value = i;
			return true;
		}
	}
	return false;
}

static void describe_word(const struct setting *row, char *buf, size_t len)
{
	size_t used = 0;

	for (int i = 0; row->words[i] && used < len; i++)
		used += snprintf(buf + used, len - used, "%s%s",
				 i ? ", " : "one of ", row->words[i]);
}

static bool parse_switch(const struct setting *row, const char *text,
			 void *value)
{
	if (!parse_word(row, text, value))
		return false;
	*(int *) value %= 2;
	return true;
}

static const struct kind number = {parse_number, describe_number};
static const struct kind word = {parse_word, describe_word};
static const struct kind toggle = {parse_switch, describe_word};

static const char *const switch_words[] = {
	"0", "1", "no", "yes", "off", "on", "false", "true", NULL,
};

static const char *const source_words[] = {
	[SL_SOURCE_AUTO] = "auto",
	[SL_SOURCE_FIXED] = "fixed",
	NULL,
};

#define FIELD(field) #field, offsetof(struct sl_settings, field)
#define NUMBER(min, max) &number, min, max, NULL
#define WORD(words) &word, 0, 0, words
#define SWITCH &toggle, 0, 0, switch_words

static const struct setting table[] = {
	{FIELD(cq_batch), NUMBER(1, SL_CQ_BATCH_MAX), "64",
	 "The most completions that one poll takes from the device"},
	{FIELD(path_source), WORD(source_words), "auto",
	 "Where service levels come from"},
	{FIELD(service_level), NUMBER(0, 15), NULL,
	 "The service level of the fixed path source; at most 7 on RoCE"},
	{FIELD(retry_count), NUMBER(0, 7), NULL,
	 "How often an unacknowledged packet is sent again"},
	{FIELD(ack_timeout), NUMBER(0, 31), NULL,
	 "Wait 4.096 us * 2^N for an acknowledgement; 0 waits for ever"},
	{FIELD(rnr_retry), NUMBER(0, 7), NULL,
	 "How often a send is tried again when the peer has posted no "
	 "receive; 7 tries for ever"},
	{FIELD(rnr_timer), NUMBER(0, 31), NULL,
	 "How long a peer waits when no receive is posted here, in "
	 "InfiniBand's code: 1 is 10 us, 12 is 0.64 ms, 31 is 492 ms and 0 is "
	 "655 ms"},
	{FIELD(stats), SWITCH, "0",
	 "Print each object's statistics on stderr when it is closed"},
};

/*
 * All are strings to libfabric, whose own integer parser reads "abc" as 0 and
 * reports no error.
 */
void sl_settings_define(void)
{
	char range[128];

	for (size_t i = 0; i < SL_COUNT(table); i++) {
		const struct setting *row = &table[i];

		row->kind->describe(row, range, sizeof(range));
		fi_param_define(&sl_prov, row->name, FI_PARAM_STRING,
				"%s (%s; default: %s)", row->help, range,
				row->preset ? row->preset : "not set");
	}
}

static int refuse(const struct setting *row, const char *text,
		  struct sl_reason *why)
{
	char name[32], range[128];

	snprintf(name, sizeof(name), "%s", row->name);
	for (char *c = name; *c; c++)
		*c = (char) toupper((unsigned char) *c);
	row->kind->describe(row, range, sizeof(range));
	return sl_fail(why, -FI_EINVAL,
		       "FI_OFI_SL_%s=\"%.64s\" is not valid: it must be %s",
		       name, text, range);
}

static int check_together(const struct sl_settings *settings,
			  struct sl_reason *why)
{
	if (settings->path_source == SL_SOURCE_FIXED &&
	    settings->service_level == SL_UNSET)
		return sl_fail(
			why, -FI_EINVAL,
			"FI_OFI_SL_PATH_SOURCE=fixed needs "
			"FI_OFI_SL_SERVICE_LEVEL, a number from 0 to 15");
	return 0;
}

int sl_settings_read(struct sl_settings *settings, struct sl_reason *why)
{
	memset(settings, 0, sizeof(*settings));
	for (size_t i = 0; i < SL_COUNT(table); i++) {
		const struct setting *row = &table[i];
		void *value = (char *) settings + row->offset;
		const char *text = row->preset;
		char *given;

		if (!fi_param_get_str(&sl_prov, row->name, &given))
			text = given;
		if (!text)
			*(int *) value = SL_UNSET;
		else if (!row->kind->parse(row, text, value))
			return refuse(row, text, why);
	}
	return check_together(settings, why);
}
