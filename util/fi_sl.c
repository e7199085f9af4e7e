/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "config.h"

#include <stdio.h>
#include <string.h>

#include "check/check.h"
#include "common/command.h"
#include "common/text.h"
#include "env/env.h"
#include "explain/explain.h"
#include "paths/paths.h"
#include "top/top.h"

static const struct cli_command *const commands[] = {
	&cli_paths_command, &cli_explain_command, &cli_check_command,
	&cli_env_command,   &cli_top_command,
};

static void cli_print_usage(FILE *out)
{
	fputs("usage: fi_sl COMMAND [OPTION...] [ARGUMENT...]\n\n", out);
	for (size_t i = 0; i < SL_COUNT(commands); i++)
		fprintf(out, "  %-8s %-10s %s\n", commands[i]->name,
			commands[i]->operands, commands[i]->summary);
	fputs("\n\"fi_sl COMMAND --help\" lists a command's options.\n", out);
}

static const struct cli_command *cli_find_command(const char *name)
{
	for (size_t i = 0; i < SL_COUNT(commands); i++) {
		if (!strcmp(name, commands[i]->name))
			return commands[i];
	}
	return NULL;
}

static enum cli_status cli_run_command(const struct cli_command *command,
				       int argc, char **argv)
{
	struct cli_options options;
	enum cli_status status;

	if (cli_options_parse(command, argc, argv, &options, &status))
		status = command->run(&options);
	if (status != CLI_OK && command->failure_line)
		puts(command->failure_line);
	return status;
}

static enum cli_status cli_answer_other_word(const char *word)
{
	if (!strcmp(word, "--help") || !strcmp(word, "-h") ||
	    !strcmp(word, "help")) {
		cli_print_usage(stdout);
		return CLI_OK;
	}
	if (!strcmp(word, "--version")) {
		puts("fi_sl " PACKAGE_VERSION);
		return CLI_OK;
	}
	cli_warn("there is no command \"%s\"", word);
	cli_print_usage(stderr);
	return CLI_USAGE;
}

int main(int argc, char **argv)
{
	const struct cli_command *command;
	enum cli_status status;

	if (argc < 2) {
		cli_print_usage(stderr);
		return CLI_USAGE;
	}
	cli_hide_library_warnings();
	command = cli_find_command(argv[1]);
	status = command ? cli_run_command(command, argc - 1, argv + 1)
			 : cli_answer_other_word(argv[1]);

	/* The command fails if a full disk has truncated its output. */
	if (fflush(stdout) || ferror(stdout)) {
		cli_warn("cannot write the output: %s", strerror(errno));
		return command && command->is_health_check ? CLI_INCOMPLETE
							   : CLI_PROBLEM;
	}
	return status;
}
