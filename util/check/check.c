/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* "fi_sl check": runs the checks, and prints their findings. */
#include <stdarg.h>
#include <stdio.h>

#include "check.h"
#include "common/json.h"

static const char *const names[CLI_CHECKS] = {
	[CLI_CHECK_LIBFABRIC] = "libfabric",
	[CLI_CHECK_PLUGIN] = "plugin",
	[CLI_CHECK_SELECTED] = "selected",
	[CLI_CHECK_SETTINGS] = "settings",
	[CLI_CHECK_DEVICES] = "devices",
	[CLI_CHECK_PORT] = "port",
	[CLI_CHECK_MEMLOCK] = "memlock",
	[CLI_CHECK_BOUND] = "bound",
	[CLI_CHECK_CONNECTION] = "connection",
	[CLI_CHECK_SA] = "sa",
	[CLI_CHECK_PATHS] = "paths",
	[CLI_CHECK_LEVELS] = "levels",
	[CLI_CHECK_IBACM] = "ibacm",
	[CLI_CHECK_CONF] = "conf",
	[CLI_CHECK_HOOK] = "hook",
	[CLI_CHECK_MPI] = "mpi",
};

static const char *const results[] = {
	[CLI_SKIPPED] = "skipped",
	[CLI_PASSED] = "ok",
	[CLI_WARNING] = "warning",
	[CLI_FAILED] = "failed",
};

void cli_check_record(struct cli_check_run *run, enum cli_check_id id,
		      enum cli_result result, const char *fix, const char *fmt,
		      ...)
{
	struct cli_finding *finding = &run->finding[id];
	va_list args;

	finding->result = result;
	finding->fix = fix;
	va_start(args, fmt);
	vsnprintf(finding->text, sizeof(finding->text), fmt, args);
	va_end(args);
}

bool cli_check_needs(struct cli_check_run *run, enum cli_check_id id,
		     enum cli_check_id needs)
{
	enum cli_result result = run->finding[needs].result;

	if (result == CLI_PASSED || result == CLI_WARNING)
		return true;
	cli_check_record(run, id, CLI_SKIPPED, NULL, "needs \"%s\" to pass",
			 names[needs]);
	return false;
}

static void check_print_table(const struct cli_check_run *run, const int *count)
{
	char lead[64];

	for (int id = 0; id < CLI_CHECKS; id++) {
		const struct cli_finding *finding = &run->finding[id];

		snprintf(lead, sizeof(lead), "%-9s%-12s",
			 results[finding->result], names[id]);
		cli_print_paragraph(lead, finding->text);
		snprintf(lead, sizeof(lead), "%21s", "Fix: ");
		if (finding->fix)
			cli_print_paragraph(lead, finding->fix);
	}
	printf("\n%s Failed: %d, warnings: %d, skipped: %d.\n",
	       count[CLI_FAILED] ? "A job will not work here."
				 : "Nothing was found that stops a job.",
	       count[CLI_FAILED], count[CLI_WARNING], count[CLI_SKIPPED]);
}

static json_t *check_to_json(const struct cli_check_run *run, const int *count)
{
	json_t *checks = json_array();

	for (int id = 0; id < CLI_CHECKS; id++) {
		const struct cli_finding *finding = &run->finding[id];
		json_t *check = json_object();

		check = cli_json_set(check, "name", json_string(names[id]));
		check = cli_json_set(check, "result",
				     json_string(results[finding->result]));
		check = cli_json_set(check, "detail",
				     cli_json_text(finding->text));
		check = cli_json_set(check, "fix", cli_json_text(finding->fix));
		checks = cli_json_append(checks, check);
	}
	return json_pack("{sb so}", "ok", !count[CLI_FAILED], "checks", checks);
}

static enum cli_status check_and_print(struct cli_check_run *run)
{
	const struct cli_options *options = run->options;
	int count[SL_COUNT(results)] = {0};
	struct sl_reason why;

	cli_conf_load(&run->conf);
	cli_check_conf(run);
	cli_check_hook_is_on(run);
	cli_check_selected(run);
	cli_check_mpi(run);
	if (cli_conf_stop_preferring(&run->conf) ||
	    cli_overrides_export(&options->overrides))
		return cli_out_of_memory();
	cli_check_install(run);
	cli_check_host(run);
	if (cli_names_expand(&run->names, &run->fabric,
			     (const char *const *) options->operands,
			     options->operand_count, &why)) {
		cli_warn("%s", why.text);
		return CLI_USAGE;
	}
	cli_check_paths(run);
	cli_check_ibacm(run);
	cli_check_provider(run);
	cli_check_hook(run);

	for (int id = 0; id < CLI_CHECKS; id++)
		count[run->finding[id].result]++;
	if (options->format != CLI_JSON)
		check_print_table(run, count);
	else if (!cli_json_print(check_to_json(run, count)))
		return cli_out_of_memory();
	return count[CLI_FAILED] ? CLI_PROBLEM : CLI_OK;
}

static enum cli_status check_run(const struct cli_options *options)
{
	struct cli_check_run run = {.options = options};
	enum cli_status status = check_and_print(&run);

	cli_conf_free(&run.conf);
	cli_names_free(&run.names);
	cli_fabric_close(&run.fabric);
	return status;
}

const struct cli_command cli_check_command = {
	.name = "check",
	.operands = "[DEST...]",
	.summary = "Say whether a job will work on this machine",
	.keys = CLI_PATH_KEYS,
	.run = check_run,
};
