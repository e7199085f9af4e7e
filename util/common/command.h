/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The commands of fi_sl, and their command line. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "overrides.h"

enum cli_status {
	CLI_OK,
	CLI_PROBLEM,	/* a lookup or a check failed, or a suspect was found */
	CLI_USAGE,	/* a bad argument, setting or path file */
	CLI_INCOMPLETE, /* nothing wrong was found, but not all was seen */
};

enum cli_format {
	CLI_TABLE,
	CLI_JSON,
	CLI_TSV,
};

struct cli_options {
	enum cli_format format;
	const char *device; /* NULL for any */
	int port;	    /* 0 for any */
	const char *from;
	bool matrix;
	bool color;
	int watch; /* seconds; 0 for no watch */
	struct cli_overrides overrides;
	char **operands;
	int operand_count;
};

struct cli_command {
	const char *name;
	const char *operands;
	const char *summary;
	/* The keys of the options that it takes beside the common ones. */
	const char *keys;
	bool tsv; /* it takes --format tsv */
	enum cli_status (*run)(const struct cli_options *options);
};

/* False if the command must not run; fi_sl then ends with @status. */
bool cli_options_parse(const struct cli_command *command, int argc, char **argv,
		       struct cli_options *options, enum cli_status *status);

/* Says so on stderr, and returns the status to exit with. */
enum cli_status cli_out_of_memory(void);

/* Decimal, or hex after 0x, from 1 to @max. */
bool cli_parse_number(const char *text, int max, int *value);

#endif /* CLI_COMMAND_H */
