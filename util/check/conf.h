/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads libfabric.conf exactly as libfabric does, mistakes included. */
#ifndef CLI_CONF_H
#define CLI_CONF_H

#include "base/common.h"

/* libfabric takes what a line has beyond this many bytes for another line. */
#define CLI_CONF_LINE_MAX 2047

struct cli_conf_line {
	struct cli_conf_line *prev, *next;
	size_t number;
	bool is_cut, has_nul;
	/* This is what follows the first "=", or NULL if there is none. */
	const char *value;
	/* This is all that comes before, or else the whole line. */
	char name[];
};

struct cli_conf {
	/* The path is NULL if this libfabric reads no file. */
	const char *path;
	/* This is the errno with which the file could not be read, or 0. */
	int error;
	struct cli_conf_line *lines;
	/* FI_PREFER_SYSCONFIG puts the file above the environment. */
	bool is_preferred;
};

void cli_conf_load(struct cli_conf *conf);
void cli_conf_free(struct cli_conf *conf);

/* Returns the first line that sets @name, which is the one that counts. */
const struct cli_conf_line *cli_conf_find(const struct cli_conf *conf,
					  const char *name);

/* Returns true if libfabric takes the variable @name from the file. */
bool cli_conf_decides(const struct cli_conf *conf, const char *name);

/*
 * Returns the value that libfabric gets for @name from either place, or NULL.
 */
const char *cli_conf_getenv(const struct cli_conf *conf, const char *name);

/*
 * Unsets the variables that the file overrides, and turns FI_PREFER_SYSCONFIG
 * off. libfabric then gets the same values, but setenv() can change them.
 */
int cli_conf_stop_preferring(struct cli_conf *conf);

#endif /* CLI_CONF_H */
