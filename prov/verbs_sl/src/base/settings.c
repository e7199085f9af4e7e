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
	void (*unset)(void *value);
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

bool sl_parse_unsigned(const char *text, uint64_t *value)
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

	if (!sl_parse_unsigned(text, &number) || number < (uint64_t) row->min ||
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

/* The top bit is only the membership, and partition 0 does not exist. */
static bool parse_pkey(const struct setting *row, const char *text, void *value)
{
	return parse_number(row, text, value) && (*(int *) value & 0x7fff);
}

static void describe_pkey(const struct setting *row, char *buf, size_t len)
{
	snprintf(buf, len, "a number from 0x0001 to 0xffff, but not 0x8000");
}

static bool parse_id(const struct setting *row, const char *text, void *value)
{
	return sl_parse_unsigned(text, value) &&
	       *(uint64_t *) value != (uint64_t) SL_UNSET;
}

static void describe_id(const struct setting *row, char *buf, size_t len)
{
	snprintf(buf, len, "a number from 0 to 0xfffffffffffffffe");
}

static const struct {
	const char *name;
	int ms;
} units[] = {{"h", 3600000}, {"min", 60000}, {"s", 1000}, {"ms", 1}};

/* Not strtod(), whose decimal point depends on the application's locale. */
static bool parse_time(const struct setting *row, const char *text, void *value)
{
	int64_t digits = 0, scale = 1, ms;
	bool fraction = false;

	if (!isdigit((unsigned char) *text))
		return false;
	for (;; text++) {
		if (*text == '.' && !fraction) {
			fraction = true;
			continue;
		}
		if (!isdigit((unsigned char) *text))
			break;
		digits = digits * 10 + (*text - '0');
		scale *= fraction ? 10 : 1;
		if (digits > INT_MAX || scale > INT_MAX)
			return false;
	}
	/* Zero is the same in every unit. */
	if (!digits && !*text)
		text = "s";
	text += *text == ' ';
	for (size_t i = 0; i < SL_COUNT(units); i++) {
		if (strcasecmp(text, units[i].name) != 0)
			continue;
		ms = digits * units[i].ms / scale;
		*(int *) value = (int) ms;
		return ms >= row->min && ms <= row->max;
	}
	return false;
}

static void describe_time(const struct setting *row, char *buf, size_t len)
{
	size_t unit = 0;

	while (row->max % units[unit].ms)
		unit++;
	snprintf(buf, len, "a time from %dms to %d%s, in ms, s, min or h",
		 row->min, row->max / units[unit].ms, units[unit].name);
}

static bool parse_file(const struct setting *row, const char *text, void *value)
{
	return *text && snprintf(value, PATH_MAX, "%s", text) < PATH_MAX;
}

static void describe_file(const struct setting *row, char *buf, size_t len)
{
	snprintf(buf, len, "the name of a file");
}

#define POOL_COUNT_MAX 65536
#define POOL_BYTES_MAX (1 << 30)

/* Decimal only, or the x would be ambiguous. Returns 0 if there is none. */
static uint64_t take_decimal(const char **text)
{
	uint64_t value = 0;

	while (isdigit((unsigned char) **text) && value <= POOL_BYTES_MAX)
		value = value * 10 + (*(*text)++ - '0');
	return value;
}

static bool parse_pool(const struct setting *row, const char *text, void *value)
{
	struct sl_pool_shape *shape = value;
	uint64_t count, size;

	*shape = (struct sl_pool_shape){0};
	if (!strcasecmp(text, "off") || !strcmp(text, "0"))
		return true;
	count = take_decimal(&text);
	if (!count || count > POOL_COUNT_MAX ||
	    tolower((unsigned char) *text++) != 'x')
		return false;
	size = take_decimal(&text);
	if (!strcasecmp(text, "k"))
		size <<= 10;
	else if (!strcasecmp(text, "m"))
		size <<= 20;
	else if (*text)
		return false;
	*shape = (struct sl_pool_shape){count, size};
	return size && size <= POOL_BYTES_MAX / count;
}

static void describe_pool(const struct setting *row, char *buf, size_t len)
{
	snprintf(buf, len,
		 "off, or COUNTxSIZE such as 256x8k, with a COUNT from 1 to %d "
		 "and at most 1 GiB in all",
		 POOL_COUNT_MAX);
}

static bool word_is(const char *text, size_t len, const char *word)
{
	return len == strlen(word) && !strncasecmp(text, word, len);
}

static bool parse_targets(const struct setting *row, const char *text,
			  void *value)
{
	struct sl_log_targets *targets = value;

	*targets = (struct sl_log_targets){0};
	do {
		size_t len = strcspn(text, ",");

		if (word_is(text, len, "stderr"))
			targets->to_stderr = true;
		else if (word_is(text, len, "syslog"))
			targets->to_syslog = true;
		else if (*text == '/' && !*targets->folder &&
			 len < sizeof(targets->folder))
			memcpy(targets->folder, text, len);
		else
			return false;
		text += len;
	} while (*text++);
	return true;
}

static void describe_targets(const struct setting *row, char *buf, size_t len)
{
	snprintf(buf, len,
		 "any of stderr, syslog and one absolute folder for JSON "
		 "files, with commas between them");
}

static void unset_int(void *value)
{
	*(int *) value = SL_UNSET;
}

static void unset_id(void *value)
{
	*(uint64_t *) value = (uint64_t) SL_UNSET;
}

static void unset_file(void *value)
{
	*(char *) value = '\0';
}

static const struct kind number = {parse_number, describe_number, unset_int};
static const struct kind word = {parse_word, describe_word, unset_int};
static const struct kind toggle = {parse_switch, describe_word, unset_int};
static const struct kind partition = {parse_pkey, describe_pkey, unset_int};
static const struct kind identifier = {parse_id, describe_id, unset_id};
static const struct kind duration = {parse_time, describe_time, unset_int};
static const struct kind file = {parse_file, describe_file, unset_file};
static const struct kind pool = {parse_pool, describe_pool, NULL};
static const struct kind target_list = {parse_targets, describe_targets, NULL};

static const char *const switch_words[] = {
	"0", "1", "no", "yes", "off", "on", "false", "true", NULL,
};

bool sl_parse_switch(const char *text, bool *value)
{
	int is_on;

	if (!parse_switch(&(struct setting){.words = switch_words}, text,
			  &is_on))
		return false;
	*value = is_on;
	return true;
}

static const char *const rdm_words[] = {
	[SL_RDM_NATIVE] = "native",
	[SL_RDM_STACKED] = "rxm",
	NULL,
};

static const char *const hook_words[] = {
	[SL_HOOK_RDM] = "rdm",
	[SL_HOOK_ALL] = "all",
	NULL,
};

static const char *const source_words[] = {
	[SL_SOURCE_AUTO] = "auto",
	[SL_SOURCE_FIXED] = "fixed",
	[SL_SOURCE_CM] = "cm",
	[SL_SOURCE_UMAD] = "umad",
	[SL_SOURCE_QP] = "qp",
	[SL_SOURCE_FILE] = "file",
	NULL,
};

const char *sl_source_name(enum sl_source_id source)
{
	return source_words[source];
}

#define FIELD(field) #field, offsetof(struct sl_settings, field)
#define NUMBER(min, max) &number, min, max, NULL
#define WORD(words) &word, 0, 0, words
#define TIME(min, max) &duration, min, max, NULL
#define PARTITION &partition, 1, 0xffff, NULL
#define IDENTIFIER &identifier, 0, 0, NULL
#define FILE_NAME &file, 0, 0, NULL
#define POOL &pool, 0, 0, NULL
#define TARGETS &target_list, 0, 0, NULL
#define SWITCH &toggle, 0, 0, switch_words

static const struct setting table[] = {
	{FIELD(cq_batch), NUMBER(1, SL_CQ_BATCH_MAX), "64",
	 "The most completions that one poll takes from the device"},
	{FIELD(path_source), WORD(source_words), "auto",
	 "Where service levels come from"},
	{FIELD(path_file), FILE_NAME, NULL,
	 "The table that the file path source reads"},
	{FIELD(service_level), NUMBER(0, 15), NULL,
	 "The service level of the fixed path source; at most 7 on RoCE"},
	{FIELD(fallback_level), NUMBER(0, 15), NULL,
	 "The service level to use when a lookup fails; a wrong one can "
	 "deadlock the fabric"},
	{FIELD(pkey), PARTITION, NULL,
	 "The partition to ask for paths in, instead of the endpoint's"},
	{FIELD(qos_class), NUMBER(0, 4095), NULL,
	 "The QoS class to ask for paths with, instead of the endpoint's"},
	{FIELD(service_id), IDENTIFIER, NULL,
	 "The service ID to ask for paths with, instead of the connection's; 0 "
	 "asks with none"},
	{FIELD(path_timeout), TIME(10, SL_LOOKUP_MAX_MS), "20s",
	 "How long a path lookup may take"},
	{FIELD(path_cache_age), TIME(10, 240 * 3600000), "5min",
	 "How long a path is used before it is looked up again"},
	{FIELD(node_cache), SWITCH, "1",
	 "Share the subnet administrator's answers between one user's "
	 "processes on a node"},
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
	{FIELD(rx_pool), POOL, "off",
	 "Keep each MSG or DGRAM endpoint stocked with this many buffers of "
	 "this many bytes, and copy messages out of them"},
	{FIELD(stall_timeout), TIME(0, 24 * 3600000), "30s",
	 "Warn when sends make no progress, or no receive is posted, for this "
	 "long; 0 never warns"},
	{FIELD(stats), SWITCH, "0",
	 "Log each object's statistics when it is closed"},
	{FIELD(log), TARGETS, "stderr",
	 "Where warnings, reports and statistics go"},
	{FIELD(rdm), WORD(rdm_words), "native",
	 "What serves RDM endpoints: ofi_sl's own engine, or libfabric's rxm "
	 "stacked on ofi_sl"},
	{FIELD(connect_timeout), TIME(0, 24 * 3600000), "2min",
	 "How long sends return -FI_EAGAIN before they fail, if their RDM peer "
	 "has not started or cannot be reached again"},
	{FIELD(linger_timeout), TIME(0, 24 * 3600000), "10s",
	 "How long closing an RDM endpoint waits for its peers to acknowledge "
	 "the sends that make no completion"},
	{FIELD(reconnect_timeout), TIME(0, 24 * 3600000), "2min",
	 "How long an RDM endpoint tries to restore a broken connection before "
	 "its operations fail; 0 makes them fail at once"},
	{FIELD(repeat_writes), SWITCH, "0",
	 "Whether an RMA write is repeated if a connection broke and it may "
	 "have been carried out; it fails otherwise"},
	{FIELD(hook_endpoints), WORD(hook_words), "rdm",
	 "What FI_HOOK=sl serves under stock's names: RDM endpoints, or also "
	 "MSG and DGRAM ones"},
	{FIELD(hook_fallback), SWITCH, "1",
	 "Whether a domain that FI_HOOK=sl cannot serve goes to stock, with a "
	 "warning; it fails otherwise"},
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

struct sl_variable_name sl_setting_variable(const char *setting)
{
	struct sl_variable_name name;

	snprintf(name.text, sizeof(name.text), SL_SETTING_PREFIX "%s", setting);
	for (char *c = name.text; *c; c++)
		*c = (char) toupper((unsigned char) *c);
	return name;
}

static int refuse(const struct setting *row, const char *text,
		  struct sl_reason *why)
{
	char range[128];

	row->kind->describe(row, range, sizeof(range));
	return sl_fail(why, -FI_EINVAL,
		       "%s=\"%.64s\" is not valid: it must be %s",
		       sl_setting_variable(row->name).text, text, range);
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
	if (settings->path_source == SL_SOURCE_FILE && !*settings->path_file)
		return sl_fail(why, -FI_EINVAL,
			       "FI_OFI_SL_PATH_SOURCE=file needs "
			       "FI_OFI_SL_PATH_FILE, the name of a path file");
	return 0;
}

int sl_settings_read_with(struct sl_settings *settings,
			  const struct sl_override *overrides, size_t count,
			  struct sl_reason *why)
{
	memset(settings, 0, sizeof(*settings));
	for (size_t i = 0; i < SL_COUNT(table); i++) {
		const struct setting *row = &table[i];
		void *value = (char *) settings + row->offset;
		const char *text = row->preset;
		char *given;

		if (!fi_param_get_str(&sl_prov, row->name, &given))
			text = given;
		for (size_t j = 0; j < count; j++) {
			if (!strcmp(overrides[j].name, row->name))
				text = overrides[j].text ? overrides[j].text
							 : row->preset;
		}
		if (!text)
			row->kind->unset(value);
		else if (!row->kind->parse(row, text, value))
			return refuse(row, text, why);
	}
	return check_together(settings, why);
}

int sl_settings_read(struct sl_settings *settings, struct sl_reason *why)
{
	return sl_settings_read_with(settings, NULL, 0, why);
}
