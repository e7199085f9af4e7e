/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The parts of "fi_sl check" share these declarations. */
#ifndef CLI_CHECK_H
#define CLI_CHECK_H

#include "common/batch.h"
#include "common/command.h"
#include "common/hostlist.h"
#include "conf.h"

#define CLI_PROVIDER "verbs;" SL_NAME
#define CLI_STOCK_PROVIDER "verbs;ofi_rxm"
#define CLI_HOOK "ofi_hook_sl"
#define CLI_FIX_ENV "Run: eval \"$(fi_sl env)\""

/*
 * The checks are printed in this order. Scripts rely on it, so add at the end.
 */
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
	CLI_CHECK_IBACM,
	CLI_CHECK_CONF,
	CLI_CHECK_HOOK,
	CLI_CHECK_MPI,
	CLI_CHECKS
};

enum cli_result {
	CLI_SKIPPED,
	CLI_PASSED,
	CLI_WARNING,
	CLI_FAILED,
};

struct cli_check_run {
	const struct cli_options *options;
	struct cli_conf conf;
	struct sl_settings settings;
	struct cli_fabric fabric;
	/* These are the destinations that the user named. */
	struct cli_names names;
	/* libfabric lists verbs, which it does only if verbs finds a device. */
	bool has_verbs;
	/* FI_HOOK names our hook, and libfabric has loaded its plug-in. */
	bool uses_hook, has_hook;
	/* This host's address towards the first IP address named, if any. */
	union sl_ip source;
	struct cli_finding {
		enum cli_result result;
		const char *fix;
		char text[1024];
	} finding[CLI_CHECKS];
};

/*
 * Records the result of check @id. A warning or a failure must have a @fix,
 * which is not copied.
 */
void cli_check_record(struct cli_check_run *run, enum cli_check_id id,
		      enum cli_result result, const char *fix, const char *fmt,
		      ...) SL_PRINTF(5, 6);

/*
 * Returns true if the check @needs passed or only warned. Otherwise it records
 * @id as skipped.
 */
bool cli_check_needs(struct cli_check_run *run, enum cli_check_id id,
		     enum cli_check_id needs);

/* Returns the fix for a plug-in that libfabric has not loaded. */
const char *cli_check_plugin_fix(void);

/*
 * These must run in this order. The first four look at the job's environment.
 * The fifth changes that, and starts libfabric.
 */
void cli_check_conf(struct cli_check_run *run);
void cli_check_hook_is_on(struct cli_check_run *run);
void cli_check_selected(struct cli_check_run *run);
void cli_check_mpi(struct cli_check_run *run);
void cli_check_install(struct cli_check_run *run);
void cli_check_host(struct cli_check_run *run);
void cli_check_paths(struct cli_check_run *run);
void cli_check_ibacm(struct cli_check_run *run);
void cli_check_provider(struct cli_check_run *run);
void cli_check_hook(struct cli_check_run *run);

extern const struct cli_command cli_check_command;

#endif /* CLI_CHECK_H */
