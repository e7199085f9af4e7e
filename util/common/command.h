/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Declares a command of fi_sl, and parses its command line. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "overrides.h"

enum cli_status {
	CLI_OK,
	/* A lookup or a check failed, or a suspect link was found. */
	CLI_PROBLEM,
	/* An argument, a setting or a path file is not valid. */
	CLI_USAGE,
	/* No fault was found, but part of the fabric could not be read. */
	CLI_INCOMPLETE,
};

enum cli_format {
	CLI_TABLE,
	CLI_JSON,
	CLI_TSV,
};

#define CLI_MAX_OWN_FLAGS 8

/* A flag that one command has for itself. */
struct cli_own_flag {
	const char *name;
	/* The help shows the value so. It is NULL if the flag takes none. */
	const char *value;
	const char *help;
};

struct cli_options {
	enum cli_format format;
	/* A NULL device or a port of 0 matches any. */
	const char *device;
	int port;
	const char *from;
	bool matrix;
	bool color;
	/* This is the interval of --watch in seconds, or 0 without it. */
	int watch;
	struct cli_overrides overrides;
	/*
	 * The text of each of the command's own flags, by its index. It is NULL
	 * if the flag was not given, and empty if the flag takes no value.
	 */
	const char *own[CLI_MAX_OWN_FLAGS];
	char **operands;
	int operand_count;
};

/* The keys of the flags that choose a port, a path source and the format. */
#define CLI_PATH_KEYS "sodp"

struct cli_command {
	const char *name;
	const char *operands;
	const char *summary;
	/* The command takes the shared flags with these keys, and --help. */
	const char *keys;
	/* The first entry without a name ends them. */
	struct cli_own_flag own[CLI_MAX_OWN_FLAGS];
	/* The command takes --format tsv. */
	bool tsv;
	/* Unless it is NULL, this goes to stdout if the command fails. */
	const char *failure_line;
	/* Lost output gives CLI_INCOMPLETE, as CLI_PROBLEM has one meaning. */
	bool is_health_check;
	enum cli_status (*run)(const struct cli_options *options);
};

/* Returns false if the command must not run. fi_sl then exits with @status. */
bool cli_options_parse(const struct cli_command *command, int argc, char **argv,
		       struct cli_options *options, enum cli_status *status);

/* Says on stderr that the flag @name must be @allowed, and returns false. */
bool cli_refuse_value(const char *name, const char *text, const char *allowed);

/* Prints "out of memory" on stderr, and returns the status to exit with. */
enum cli_status cli_out_of_memory(void);

/* Parses a number from 1 to @max, in decimal or in hex after 0x. */
bool cli_parse_number(const char *text, int max, int *value);

#endif /* CLI_COMMAND_H */
