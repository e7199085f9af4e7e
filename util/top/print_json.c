/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <inttypes.h>

#include "common/json.h"
#include "diag/report.h"
#include "survey.h"

static json_t *count_to_json(uint64_t count)
{
	return cli_json_number("%" PRIu64, count);
}

static json_t *optional_to_json(long long value)
{
	return value < 0 ? json_null() : json_integer(value);
}

static json_t *rate_to_json(const struct top_process *process, double rate)
{
	return process->has_rates ? cli_json_number("%.1f", rate) : json_null();
}

static json_t *levels_to_json(const struct top_figures *figures)
{
	json_t *levels = json_array();

	for (int level = 0; level < SL_LEVELS; level++) {
		if (figures->peers_by_level[level])
			levels = cli_json_append(levels, json_integer(level));
	}
	return levels;
}

static json_t *failure_to_json(const struct sl_stats_file_failure *failure)
{
	if (!failure->time)
		return json_null();
	return json_pack("{sI ss so so}", "time", (json_int_t) failure->time,
			 "cause", sl_cause_name(failure->cause), "peer",
			 cli_json_text(*failure->peer ? failure->peer : NULL),
			 "text", cli_json_text(failure->text));
}

static json_t *figures_to_json(const struct top_process *process)
{
	const struct top_figures *figures = &process->figures;
	json_t *out;

	if (process->stats_file != TOP_STATS_FILE_READ)
		return json_null();
	out = cli_json_set(json_object(), "sls", levels_to_json(figures));
	out = cli_json_set(out, "peers", count_to_json(figures->peers));
	out = cli_json_set(out, "sent", count_to_json(figures->sent));
	out = cli_json_set(out, "received", count_to_json(figures->received));
	out = cli_json_set(out, "sent_per_second",
			   rate_to_json(process, process->sent_rate));
	out = cli_json_set(out, "received_per_second",
			   rate_to_json(process, process->received_rate));
	out = cli_json_set(out, "credit_waits",
			   count_to_json(figures->credit_waits));
	out = cli_json_set(out, "dry", count_to_json(figures->dry));
	out = cli_json_set(out, "reconnects",
			   count_to_json(figures->reconnects));
	out = cli_json_set(out, "failures", count_to_json(figures->failures));
	return cli_json_set(out, "last_failure",
			    failure_to_json(&figures->last_failure));
}

static json_t *process_to_json(const struct top_process *process)
{
	const struct top_description *about = &process->description;
	json_t *out = json_pack("{si sI}", "pid", process->pid, "uid",
				(json_int_t) process->status.uid);

	out = cli_json_set(out, "user", cli_json_text(about->user));
	out = cli_json_set(out, "name", cli_json_text(process->status.name));
	out = cli_json_set(out, "command", cli_json_text(about->command));
	out = cli_json_set(out, "rank", optional_to_json(about->launch.rank));
	out = cli_json_set(out, "job", optional_to_json(about->launch.job));
	out = cli_json_set(out, "stopped",
			   json_boolean(process->status.is_stopped));
	out = cli_json_set(out, "ofi_sl",
			   json_string(top_verdict_name(process->verdict)));
	out = cli_json_set(out, "ofi_sl_qps",
			   count_to_json(process->figures.qps));
	out = cli_json_set(out, "other_qps", count_to_json(process->other_qps));
	return cli_json_set(out, "figures", figures_to_json(process));
}

bool top_print_json(const struct top_survey *survey)
{
	size_t round = top_survey_count_round(survey);
	const struct top_process *process;
	json_t *processes = json_array();
	json_t *out = json_pack("{ss sb}", "host", sl_origin_get().host,
				"complete", top_survey_is_complete(survey));

	TOP_FOREACH(survey, process)
		processes =
			cli_json_append(processes, process_to_json(process));
	out = cli_json_set(out, "round", count_to_json(round));
	out = cli_json_set(out, "fix", cli_json_text(round ? TOP_FIX : NULL));
	out = cli_json_set(out, "unowned_qps",
			   count_to_json(survey->unowned_qps));
	out = cli_json_set(
		out, "error",
		cli_json_text(*survey->error ? survey->error : NULL));
	return cli_json_print(cli_json_set(out, "processes", processes));
}
