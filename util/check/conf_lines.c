/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Names the lines of libfabric.conf that do not do what they seem to. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "check.h"

#define FAULTS_SHOWN 5
#define BLANKS " \t\r"
#define NO_BREAK_SPACE "\xc2\xa0"
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool text_starts(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static bool text_ends(const char *text, const char *end)
{
	size_t len = strlen(text);

	return len >= strlen(end) && !strcmp(text + len - strlen(end), end);
}

/* libfabric knows no comments, but no variable has a name that starts so. */
static bool line_is_remark(const struct cli_conf_line *line)
{
	const char *text = line->name;

	if (text_starts(text, "\xef\xbb\xbf"))
		text += 3;
	text += strspn(text, BLANKS);
	return *text == '#' || *text == ';' || (!*text && !line->value);
}

static const char *name_find_fault(const char *name)
{
	if (text_starts(name, "\xef\xbb\xbf"))
		return "is ignored, as it begins with a byte order mark";
	if (text_starts(name, "export "))
		return "is ignored, as it begins with \"export\"";
	if (strpbrk(name, BLANKS) || strstr(name, NO_BREAK_SPACE))
		return "is ignored, as there is a space before its \"=\"";
	if (strncasecmp(name, "FI_", 3) != 0)
		return "is ignored, as the file sets only FI_ variables";
	if (name[strspn(name, NAME_LETTERS)])
		return "is ignored, as a name has only capitals, digits and _";
	return NULL;
}

static const char *value_find_fault(const char *value)
{
	/* The last two are the curly quotes of word processors. */
	static const char *const quotes[] = {"\"", "'", "\xe2\x80\x9c",
					     "\xe2\x80\x98"};

	if (strchr(value, '\r'))
		return "keeps a carriage return (CRLF) in its value";
	for (size_t i = 0; i < SL_COUNT(quotes); i++) {
		if (text_starts(value, quotes[i]))
			return "keeps the quotes in its value";
	}
	if (strstr(value, " #") || strstr(value, "\t#"))
		return "keeps the comment in its value";
	if (isblank((unsigned char) *value) || text_ends(value, " ") ||
	    text_ends(value, "\t") || text_starts(value, NO_BREAK_SPACE) ||
	    text_ends(value, NO_BREAK_SPACE))
		return "keeps the space around its value";
	if (*value == '~' || strchr(value, '$'))
		return "keeps its $ or ~, as nothing is expanded";
	return NULL;
}

static const char *line_find_fault(const struct cli_conf *conf,
				   const struct cli_conf_line *line)
{
	const char *fault, *carriage = strchr(line->name, '\r');

	if (line->has_nul)
		return "has NUL bytes, as a file in UTF-16 has";
	if (line->is_cut)
		return "is cut after 2047 bytes";
	if (carriage && (carriage[1] || line->value))
		return "runs on, as a carriage return alone ends no line";
	if (line_is_remark(line))
		return NULL;
	if (!line->value)
		return "is ignored, as it has no \"=\"";
	fault = name_find_fault(line->name);
	if (!fault && cli_conf_find(conf, line->name) != line)
		return "is ignored, as an earlier line sets that variable";
	return fault ? fault : value_find_fault(line->value);
}

/* Returns the number of faulty lines, and describes the first in @list. */
static size_t conf_list_faults(const struct cli_conf *conf,
			       struct cli_text *list)
{
	const struct cli_conf_line *line;
	size_t count = 0, last = 0;

	DL_FOREACH(conf->lines, line) {
		const char *fault = line_find_fault(conf, line);

		if (!fault || line->number == last)
			continue;
		last = line->number;
		if (count++ < FAULTS_SHOWN)
			cli_text_append(list, "; ", "line %zu %s", last, fault);
	}
	if (count > FAULTS_SHOWN)
		cli_text_append(list, "; ", "and %zu more",
				count - FAULTS_SHOWN);
	return count;
}

/* Lists the variables to which the file and the environment give two values. */
static void conf_list_conflicts(const struct cli_conf *conf,
				struct cli_text *list)
{
	const struct cli_conf_line *line;

	DL_FOREACH(conf->lines, line) {
		const char *other = line->value ? getenv(line->name) : NULL;

		if (other && strcmp(other, line->value) != 0)
			cli_text_append(list, ", ", "%s", line->name);
	}
}

static void check_sound_conf(struct cli_check_run *run)
{
	const struct cli_conf *conf = &run->conf;
	struct cli_text names = {""}, conflicts = {""};
	const struct cli_conf_line *line;

	DL_FOREACH(conf->lines, line) {
		if (!line_is_remark(line))
			cli_text_append(&names, ", ", "%s", line->name);
	}
	conf_list_conflicts(conf, &conflicts);
	if (*conflicts.text && conf->is_preferred)
		cli_check_record(run, CLI_CHECK_CONF, CLI_WARNING,
				 "Unset those variables, or export "
				 "FI_PREFER_SYSCONFIG=0 to make them count.",
				 "under FI_PREFER_SYSCONFIG, %s overrides the "
				 "environment's %s",
				 conf->path, conflicts.text);
	else
		cli_check_record(
			run, CLI_CHECK_CONF, CLI_PASSED, NULL, "%s sets %s%s%s",
			conf->path, *names.text ? names.text : "nothing",
			*conflicts.text ? "; the environment overrides " : "",
			conflicts.text);
}

void cli_check_conf(struct cli_check_run *run)
{
	const struct cli_conf *conf = &run->conf;
	struct cli_text faults = {""};

	if (!conf->path)
		cli_check_record(run, CLI_CHECK_CONF, CLI_PASSED, NULL,
				 "this libfabric reads no libfabric.conf");
	else if (conf->error == ENOENT)
		cli_check_record(run, CLI_CHECK_CONF, CLI_PASSED, NULL,
				 "there is no %s", conf->path);
	else if (conf->error)
		cli_check_record(
			run, CLI_CHECK_CONF, CLI_WARNING,
			"Make it a file that every user can read.",
			"libfabric ignores %s, which cannot be read: %s",
			conf->path, strerror(conf->error));
	else if (conf_list_faults(conf, &faults))
		cli_check_record(
			run, CLI_CHECK_CONF, CLI_WARNING,
			"Write each variable once, as FI_NAME=value with "
			"no quotes, spaces or comment. Save the file "
			"with Unix line ends, as UTF-8 without a byte "
			"order mark.",
			"libfabric misreads %s: %s", conf->path, faults.text);
	else
		check_sound_conf(run);
}
