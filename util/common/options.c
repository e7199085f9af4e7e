/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <assert.h>
#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "command.h"
#include "hostlist.h"
#include "text.h"

#define WATCH_DEFAULT 10
#define WATCH_MAX 86400
/* getopt_long() returns a flag's index plus one of these. */
#define SHARED_FLAGS (UINT8_MAX + 1)
#define OWN_FLAGS (2 * SHARED_FLAGS)

static const struct flag {
	char key;
	const char *name;
	/* The help shows the value so. It is NULL if the flag takes none. */
	const char *value;
	const char *help;
	/* The flag overrides this setting, unless it is NULL. */
	const char *setting;
} flags[] = {
	{'s', "source", " SOURCE", "auto, cm, umad, qp, file or fixed",
	 "path_source"},
	{'s', "file", " FILE", "a path file; alone it implies --source file",
	 "path_file"},
	{'s', "sl", " N", "a service level; alone it implies --source fixed",
	 "service_level"},
	{'s', "pkey", " N", "the partition", "pkey"},
	{'s', "qos-class", " N", "the QoS class", "qos_class"},
	{'s', "service-id", " N", "the service ID", "service_id"},
	{'s', "timeout", " TIME", "how long one lookup may take",
	 "path_timeout"},
	{'d', "device", " NAME", "the local device, such as mlx5_0", NULL},
	{'p', "port", " N", "the local port", NULL},
	{'f', "from", " HOST", "the paths' sources, or \"all\" for every host",
	 NULL},
	{'m', "matrix", NULL, "draw all pairs' service levels as a grid", NULL},
	{'c', "color", " WHEN", "auto, always or never", NULL},
	{'w', "watch", "[=SECONDS]",
	 "count only what rises in that time (default: 10)", NULL},
	{'o', "format", " FORMAT", "table or json; for paths also tsv", NULL},
	{'h', "help", NULL, "print this", NULL},
};

static_assert(SL_COUNT(flags) <= CLI_MAX_OVERRIDES,
	      "every flag must fit in struct cli_overrides");

static bool command_takes_flag(const struct cli_command *command,
			       const struct flag *flag)
{
	return flag->key == 'h' || strchr(command->keys, flag->key);
}

static int command_count_own_flags(const struct cli_command *command)
{
	int count = 0;

	while (count < CLI_MAX_OWN_FLAGS && command->own[count].name)
		count++;
	return count;
}

static void flag_print_help(const char *name, const char *value,
			    const char *help)
{
	printf("  --%s%-*s%s\n", name, 18 - (int) strlen(name),
	       value ? value : "", help);
}

static void command_print_help(const struct cli_command *command)
{
	printf("usage: fi_sl %s [OPTION...]%s%s\n\n%s.\n\n", command->name,
	       *command->operands ? " " : "", command->operands,
	       command->summary);
	for (int i = 0; i < command_count_own_flags(command); i++)
		flag_print_help(command->own[i].name, command->own[i].value,
				command->own[i].help);
	for (size_t i = 0; i < SL_COUNT(flags); i++) {
		if (command_takes_flag(command, &flags[i]))
			flag_print_help(flags[i].name, flags[i].value,
					flags[i].help);
	}
	putchar('\n');
	if (strchr(command->keys, 's'))
		printf("A host is a GID, a LID, an IP address, a name or a "
		       "list "
		       "like node[01-16],login1.\nThe FI_OFI_SL_* variables "
		       "apply, and options override them.\n");
	printf("See fi_sl-%s(1).\n", command->name);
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

bool cli_refuse_value(const char *name, const char *text, const char *allowed)
{
	cli_warn("--%s \"%s\" is not valid: it must be %s", name, text,
		 allowed);
	return false;
}

static bool options_set_format(const struct cli_command *command,
			       const char *text, struct cli_options *options)
{
	if (!strcasecmp(text, "table") || !strcasecmp(text, "text"))
		options->format = CLI_TABLE;
	else if (!strcasecmp(text, "json"))
		options->format = CLI_JSON;
	else if (command->tsv && !strcasecmp(text, "tsv"))
		options->format = CLI_TSV;
	else
		return cli_refuse_value("format", text,
					command->tsv ? "table, tsv or json"
						     : "table or json");
	return true;
}

static bool options_set_color(const char *text, struct cli_options *options)
{
	const char *term = getenv("TERM"), *no_color = getenv("NO_COLOR");

	if (!strcmp(text, "auto"))
		options->color = isatty(STDOUT_FILENO) &&
				 !(no_color && *no_color) &&
				 !(term && !strcmp(term, "dumb"));
	else if (!strcmp(text, "always") || !strcmp(text, "never"))
		options->color = !strcmp(text, "always");
	else
		return cli_refuse_value("color", text, "auto, always or never");
	return true;
}

static bool options_set_watch(const char *text, struct cli_options *options)
{
	options->watch = WATCH_DEFAULT;
	return !text || cli_parse_number(text, WATCH_MAX, &options->watch) ||
	       cli_refuse_value("watch", text,
				"a number of seconds from 1 to 86400");
}

static bool options_apply_flag(const struct cli_command *command,
			       const struct flag *flag, const char *text,
			       struct cli_options *options)
{
	switch (flag->key) {
	case 'd':
		options->device = text;
		return true;
	case 'p':
		return cli_parse_number(text, 254, &options->port) ||
		       cli_refuse_value("port", text, "a number from 1 to 254");
	case 'f':
		options->from = text;
		return true;
	case 'm':
		options->matrix = true;
		return true;
	case 'c':
		return options_set_color(text, options);
	case 'w':
		return options_set_watch(text, options);
	case 'o':
		return options_set_format(command, text, options);
	default:
		cli_overrides_set(&options->overrides, flag->name,
				  flag->setting, text);
		return true;
	}
}

/* "5s" and "1.5" count too, so that they are refused as intervals. */
static bool word_is_number(const char *word)
{
	return isdigit((unsigned char) *word) && !strchr(word, ':') &&
	       strchr(word, '.') == strrchr(word, '.') &&
	       !cli_is_host_list(word);
}

/*
 * Accepts "--watch 5" as well as "--watch=5". getopt_long() leaves the @word
 * after a bare --watch among the operands. A LID is a number too, so @word is
 * the interval only if two hosts or a host list remain without it.
 */
static bool options_take_watch_operand(const char *word,
				       struct cli_options *options)
{
	char **operands = options->operands;
	int count = options->operand_count;

	for (int i = 0; word && i < count && count >= 2; i++) {
		if (operands[i] != word || !word_is_number(word) ||
		    (count == 2 && !cli_is_host_list(operands[!i])))
			continue;
		memmove(operands + i, operands + i + 1,
			(count - i - 1) * sizeof(*operands));
		options->operand_count--;
		return options_set_watch(word, options);
	}
	return true;
}

static void command_list_options(const struct cli_command *command,
				 struct option *list)
{
	for (size_t i = 0; i < SL_COUNT(flags); i++) {
		const struct flag *flag = &flags[i];

		if (!command_takes_flag(command, flag))
			continue;
		list->name = flag->name;
		if (flag->value)
			list->has_arg = *flag->value == '[' ? optional_argument
							    : required_argument;
		list++->val = SHARED_FLAGS + (int) i;
	}
	for (int i = 0; i < command_count_own_flags(command); i++) {
		list->name = command->own[i].name;
		if (command->own[i].value)
			list->has_arg = required_argument;
		list++->val = OWN_FLAGS + i;
	}
}

bool cli_options_parse(const struct cli_command *command, int argc, char **argv,
		       struct cli_options *options, enum cli_status *status)
{
	struct option list[SL_COUNT(flags) + CLI_MAX_OWN_FLAGS + 1] = {0};
	const char *after_watch = NULL;
	int found;

	memset(options, 0, sizeof(*options));
	options_set_color("auto", options);
	command_list_options(command, list);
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
		if (found >= OWN_FLAGS) {
			found -= OWN_FLAGS;
			options->own[found] =
				command->own[found].value ? optarg : "";
			continue;
		}
		flag = found == 'h' ? NULL : &flags[found - SHARED_FLAGS];
		if (!flag || flag->key == 'h') {
			command_print_help(command);
			*status = CLI_OK;
			return false;
		}
		if (!options_apply_flag(command, flag, optarg, options))
			return false;
		if (flag->key == 'w' && !strchr(argv[optind - 1], '='))
			after_watch = argv[optind];
	}
	cli_overrides_add_implied(&options->overrides);

	options->operands = argv + optind;
	options->operand_count = argc - optind;
	if (options->operand_count && !*command->operands) {
		cli_warn("%s takes no argument, but \"%s\" was given",
			 command->name, *options->operands);
		return false;
	}
	return options_take_watch_operand(after_watch, options);
}
