/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "command.h"
#include "text.h"

#define WATCH_DEFAULT 10
#define WATCH_MAX 86400
#define COMMON_KEYS "sodph"

static const struct flag {
	char key;
	const char *name;
	const char *value; /* as the help shows it; NULL if there is none */
	const char *help;
	const char *variable;
} flags[] = {
	{'s', "source", " SOURCE", "auto, cm, umad, qp, file or fixed",
	 "FI_OFI_SL_PATH_SOURCE"},
	{'s', "file", " FILE", "a path file; alone it implies --source file",
	 "FI_OFI_SL_PATH_FILE"},
	{'s', "sl", " N", "a service level; alone it implies --source fixed",
	 "FI_OFI_SL_SERVICE_LEVEL"},
	{'s', "pkey", " N", "the partition", "FI_OFI_SL_PKEY"},
	{'s', "qos-class", " N", "the QoS class", "FI_OFI_SL_QOS_CLASS"},
	{'s', "service-id", " N", "the service ID", "FI_OFI_SL_SERVICE_ID"},
	{'s', "timeout", " TIME", "how long one lookup may take",
	 "FI_OFI_SL_PATH_TIMEOUT"},
	{'d', "device", " NAME", "the local device, such as mlx5_0", NULL},
	{'p', "port", " N", "the local port", NULL},
	{'f', "from", " GID", "the paths' source, or \"all\" for every host",
	 NULL},
	{'m', "matrix", NULL, "draw all pairs' service levels as a grid", NULL},
	{'c', "color", " WHEN", "auto, always or never", NULL},
	{'w', "watch", "[=SECONDS]",
	 "count only what rises in that time (default: 10)", NULL},
	{'o', "format", " FORMAT", "table or json; for paths also tsv", NULL},
	{'h', "help", NULL, "print this", NULL},
};

static bool takes(const struct cli_command *command, const struct flag *flag)
{
	return strchr(COMMON_KEYS, flag->key) ||
	       strchr(command->keys, flag->key);
}

static void help(const struct cli_command *command)
{
	printf("usage: fi_sl %s [OPTION...] %s\n\n%s.\n\n", command->name,
	       command->operands, command->summary);
	for (size_t i = 0; i < SL_COUNT(flags); i++) {
		const struct flag *flag = &flags[i];

		if (takes(command, flag))
			printf("  --%s%-*s%s\n", flag->name,
			       18 - (int) strlen(flag->name),
			       flag->value ? flag->value : "", flag->help);
	}
	printf("\nA host is a GID, a LID, an IP address or a name. The "
	       "FI_OFI_SL_* variables\napply, and options override them. See "
	       "fi_sl-%s(1).\n",
	       command->name);
}

enum cli_status cli_out_of_memory(void)
{
	cli_warn("out of memory");
	return CLI_PROBLEM;
}

bool cli_parse_number(const char *text, int max, int *value)
{
	uint64_t number;

	if (!sl_parse_unsigned(text, &number) || !number ||
	    number > (uint64_t) max)
		return false;
	*value = (int) number;
	return true;
}

static bool refuse(const char *name, const char *text, const char *allowed)
{
	cli_warn("--%s \"%s\" is not valid: it must be %s", name, text,
		 allowed);
	return false;
}

static bool set_format(const struct cli_command *command, const char *text,
		       struct cli_options *options)
{
	bool tsv = command->run == cli_paths;

	if (!strcasecmp(text, "table") || !strcasecmp(text, "text"))
		options->format = CLI_TABLE;
	else if (!strcasecmp(text, "json"))
		options->format = CLI_JSON;
	else if (tsv && !strcasecmp(text, "tsv"))
		options->format = CLI_TSV;
	else
		return refuse("format", text,
			      tsv ? "table, tsv or json" : "table or json");
	return true;
}

static bool set_color(const char *text, struct cli_options *options)
{
	const char *term = getenv("TERM"), *no_color = getenv("NO_COLOR");

	if (!strcmp(text, "auto"))
		options->color = isatty(STDOUT_FILENO) &&
				 !(no_color && *no_color) &&
				 !(term && !strcmp(term, "dumb"));
	else if (!strcmp(text, "always") || !strcmp(text, "never"))
		options->color = !strcmp(text, "always");
	else
		return refuse("color", text, "auto, always or never");
	return true;
}

static bool set_watch(const char *text, struct cli_options *options)
{
	options->watch = WATCH_DEFAULT;
	return !text || cli_parse_number(text, WATCH_MAX, &options->watch) ||
	       refuse("watch", text, "a number of seconds from 1 to 86400");
}

static bool apply(const struct cli_command *command, const struct flag *flag,
		  const char *text, struct cli_options *options)
{
	switch (flag->key) {
	case 'd':
		options->device = text;
		return true;
	case 'p':
		return cli_parse_number(text, 254, &options->port) ||
		       refuse("port", text, "a number from 1 to 254");
	case 'f':
		options->from = text;
		return true;
	case 'm':
		options->matrix = true;
		return true;
	case 'c':
		return set_color(text, options);
	case 'w':
		return set_watch(text, options);
	case 'o':
		return set_format(command, text, options);
	default:
		return !setenv(flag->variable, text, 1);
	}
}

/*
 * A LID is a number too, so the word after a bare --watch is its interval only
 * if there would be a host too many.
 */
static bool claim_interval(const char *word, struct cli_options *options)
{
	char **operands = options->operands;

	for (int i = 0; i < 3 && options->operand_count == 3; i++) {
		if (operands[i] != word)
			continue;
		memmove(operands + i, operands + i + 1,
			(2 - i) * sizeof(*operands));
		options->operand_count--;
		return set_watch(word, options);
	}
	return true;
}

static bool was_given(const struct cli_options *options, const char *name)
{
	for (size_t i = 0; i < SL_COUNT(flags); i++) {
		if (!strcmp(flags[i].name, name))
			return options->given >> i & 1;
	}
	return false;
}

/* A source named by a flag is not bound by what was set for another one. */
static bool settle_source(const struct cli_options *options)
{
	bool file = was_given(options, "file"), sl = was_given(options, "sl");
	const char *source;

	if (!was_given(options, "source")) {
		if (!file && !sl)
			return true;
		if (setenv("FI_OFI_SL_PATH_SOURCE", file ? "file" : "fixed", 1))
			return false;
	}
	source = getenv("FI_OFI_SL_PATH_SOURCE");
	if (!file && source && strcasecmp(source, "file") != 0)
		unsetenv("FI_OFI_SL_PATH_FILE");
	if (!sl && source && strcasecmp(source, "fixed") != 0)
		unsetenv("FI_OFI_SL_SERVICE_LEVEL");
	return true;
}

int cli_settings_read(const struct cli_options *options,
		      struct sl_settings *settings, struct sl_reason *why)
{
	struct sl_reason cause;
	int ret;

	/* No earlier: libfabric forgets all definitions when it starts. */
	sl_settings_define();
	ret = sl_settings_read(settings, &cause);
	if (!ret)
		return 0;
	for (size_t i = 0; i < SL_COUNT(flags); i++) {
		const char *variable = flags[i].variable;

		if (variable && options->given >> i & 1 &&
		    !strncmp(cause.text, variable, strlen(variable)))
			return sl_fail(why, ret, "--%s: %s", flags[i].name,
				       cause.text);
	}
	*why = cause;
	return ret;
}

static void list_options(const struct cli_command *command, struct option *list)
{
	for (size_t i = 0; i < SL_COUNT(flags); i++) {
		const struct flag *flag = &flags[i];

		if (!takes(command, flag))
			continue;
		list->name = flag->name;
		if (flag->value)
			list->has_arg = *flag->value == '[' ? optional_argument
							    : required_argument;
		list++->val = UINT8_MAX + 1 + (int) i;
	}
}

bool cli_options_parse(const struct cli_command *command, int argc, char **argv,
		       struct cli_options *options, enum cli_status *status)
{
	struct option list[SL_COUNT(flags) + 1] = {0};
	const char *after_watch = NULL;
	int found;

	memset(options, 0, sizeof(*options));
	set_color("auto", options);
	list_options(command, list);
	*status = CLI_USAGE;
	while ((found = getopt_long(argc, argv, ":h", list, NULL)) != -1) {
		const struct flag *flag;

		if (found == '?' || found == ':') {
			cli_warn("%s %s; see \"fi_sl %s --help\"",
				 found == ':' ? "no value after"
					      : "no such option:",
				 found == '?' && optopt && optopt <= UINT8_MAX
					 ? (char[]){'-', (char) optopt, 0}
					 : argv[optind - 1],
				 command->name);
			return false;
		}
		flag = found == 'h' ? NULL : &flags[found - UINT8_MAX - 1];
		if (!flag || flag->key == 'h') {
			help(command);
			*status = CLI_OK;
			return false;
		}
		if (!apply(command, flag, optarg, options))
			return false;
		options->given |= 1U << (flag - flags);
		if (flag->key == 'w' && !optarg)
			after_watch = argv[optind];
	}
	if (!settle_source(options))
		return false;

	options->operands = argv + optind;
	options->operand_count = argc - optind;
	return claim_interval(after_watch, options);
}
