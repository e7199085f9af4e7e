/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the parts of "fi_sl check" share. */
#ifndef CLI_CHECK_H
#define CLI_CHECK_H

#include "common/batch.h"
#include "common/command.h"

#define CLI_PROVIDER "verbs;" SL_NAME

/* In the order in which they are printed. */
enum cli_check_id {
	CLI_CHECK_LIBFABRIC,
	CLI_CHECK_PLUGIN,
	CLI_CHECK_SELECTED,
	CLI_CHECK_SETTINGS,
	CLI_CHECK_DEVICES,
	CLI_CHECK_PORT,
	CLI_CHECK_MEMLOCK,
	CLI_CHECK_BOUND,
	CLI_CHECK_CONNECTION,
	CLI_CHECK_SA,
	CLI_CHECK_PATHS,
	CLI_CHECK_LEVELS,
	CLI_CHECKS
};

enum cli_result {
	CLI_SKIPPED,
	CLI_PASSED,
	CLI_WARNING,
	CLI_FAILED,
};

struct cli_checkup {
	const struct cli_options *options;
	struct sl_settings settings;
	struct cli_fabric fabric;
	bool has_verbs; /* it stays unlisted if it finds no device */
	struct cli_finding {
		enum cli_result result;
		const char *fix;
		char text[1024];
	} finding[CLI_CHECKS];
};

/* A warning or a failure has a @fix, which must last. */
void cli_find(struct cli_checkup *checkup, enum cli_check_id id,
	      enum cli_result result, const char *fix, const char *fmt, ...)
	SL_PRINTF(5, 6);

/* Whether the check @needs went well enough; if not, @id is skipped. */
bool cli_check_needs(struct cli_checkup *checkup, enum cli_check_id id,
		     enum cli_check_id needs);

/* In the order in which they must run. */
void cli_check_install(struct cli_checkup *checkup);
void cli_check_host(struct cli_checkup *checkup);
void cli_check_paths(struct cli_checkup *checkup);
void cli_check_provider(struct cli_checkup *checkup);

/* Runs "fi_sl check". */
enum cli_status cli_check(const struct cli_options *options);

#endif /* CLI_CHECK_H */
