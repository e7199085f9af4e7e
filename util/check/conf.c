/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "conf.h"
#include "library.h"

/* Splits @text, whose newline is gone, at its first "=". */
static struct cli_conf_line *line_create(const char *text)
{
	size_t size = strlen(text) + 1;
	struct cli_conf_line *line = calloc(1, sizeof(*line) + size);
	char *equals;

	if (!line)
		return NULL;
	memcpy(line->name, text, size);
	equals = strchr(line->name, '=');
	if (equals) {
		*equals = '\0';
		line->value = equals + 1;
	}
	return line;
}

static int conf_read_lines(struct cli_conf *conf, FILE *file)
{
	char text[CLI_CONF_LINE_MAX + 1];

	for (size_t number = 1;;) {
		struct cli_conf_line *line;
		size_t len = 0;
		int c = 0;

		while (len < CLI_CONF_LINE_MAX && (c = getc(file)) != EOF &&
		       c != '\n')
			text[len++] = (char) c;
		if (c == EOF && !len)
			return ferror(file) ? errno : 0;
		text[len] = '\0';
		line = line_create(text);
		if (!line)
			return ENOMEM;
		line->number = number;
		line->has_nul = strlen(text) < len;
		line->is_cut = len == CLI_CONF_LINE_MAX;
		DL_APPEND(conf->lines, line);
		number += c == '\n';
	}
}

void cli_conf_load(struct cli_conf *conf)
{
	const char *prefer;
	FILE *file;

	*conf = (struct cli_conf){.path = cli_libfabric_conf_path()};
	if (!conf->path)
		return;
	file = fopen(conf->path, "re");
	if (!file) {
		conf->error = errno;
		return;
	}
	conf->error = conf_read_lines(conf, file);
	fclose(file);

	prefer = cli_conf_getenv(conf, "FI_PREFER_SYSCONFIG");
	if (prefer)
		sl_parse_switch(prefer, &conf->is_preferred);
}

void cli_conf_free(struct cli_conf *conf)
{
	struct cli_conf_line *line, *next;

	DL_FOREACH_SAFE(conf->lines, line, next)
		free(line);
	conf->lines = NULL;
}

const struct cli_conf_line *cli_conf_find(const struct cli_conf *conf,
					  const char *name)
{
	const struct cli_conf_line *line = conf->lines;

	while (line && (!line->value || strcmp(line->name, name) != 0))
		line = line->next;
	return line;
}

bool cli_conf_decides(const struct cli_conf *conf, const char *name)
{
	return cli_conf_find(conf, name) &&
	       (conf->is_preferred || !getenv(name));
}

const char *cli_conf_getenv(const struct cli_conf *conf, const char *name)
{
	return cli_conf_decides(conf, name) ? cli_conf_find(conf, name)->value
					    : getenv(name);
}

int cli_conf_stop_preferring(struct cli_conf *conf)
{
	const struct cli_conf_line *line;

	if (!conf->is_preferred)
		return 0;
	DL_FOREACH(conf->lines, line) {
		/* Without the variable, libfabric takes the line anyway. */
		if (!strncmp(line->name, "FI_", 3) && line->value &&
		    unsetenv(line->name))
			return sl_errno();
	}
	conf->is_preferred = false;
	return setenv("FI_PREFER_SYSCONFIG", "0", 1) ? sl_errno() : 0;
}
