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

static enum cli_status cli_run_command(int argc, char **argv)
{
	struct cli_options options;
	enum cli_status status;

	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") ||
	    !strcmp(argv[0], "help")) {
		cli_print_usage(stdout);
		return CLI_OK;
	}
	if (!strcmp(argv[0], "--version")) {
		puts("fi_sl " PACKAGE_VERSION);
		return CLI_OK;
	}
	for (size_t i = 0; i < SL_COUNT(commands); i++) {
		if (strcmp(argv[0], commands[i]->name) != 0)
			continue;
		if (cli_options_parse(commands[i], argc, argv, &options,
				      &status))
			status = commands[i]->run(&options);
		if (status != CLI_OK && commands[i]->failure_line)
			puts(commands[i]->failure_line);
		return status;
	}
	cli_warn("there is no command \"%s\"", argv[0]);
	cli_print_usage(stderr);
	return CLI_USAGE;
}

int main(int argc, char **argv)
{
	enum cli_status status;

	if (argc < 2) {
		cli_print_usage(stderr);
		return CLI_USAGE;
	}
	cli_hide_library_warnings();
	status = cli_run_command(argc - 1, argv + 1);

	/* The command fails if a full disk has truncated its output. */
	if (fflush(stdout) || ferror(stdout)) {
		cli_warn("cannot write the output: %s", strerror(errno));
		return CLI_PROBLEM;
	}
	return status;
}
