/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints a survey for people. What needs action comes first. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "common/text.h"
#include "survey.h"

#define ALARM_COLOR "\033[1;31m"
#define PLAIN_COLOR "\033[0m"

enum column {
	USER,
	PID,
	JOB,
	RANK,
	OFI_SL,
	QPS,
	SLS,
	PEERS,
	SENT,
	RECEIVED,
	WAITS,
	DRY,
	RECONNECTS,
	COLUMNS
};

struct row {
	char cells[COLUMNS][64];
};

static const struct row headings = {{"USER", "PID", "JOB", "RANK", "OFI_SL",
				     "QPS", "SLS", "PEERS", "SENT/S", "RECV/S",
				     "WAITS", "DRY", "RECONN"}};

#define CELL(row, column, ...)                                                 \
	snprintf((row)->cells[column], sizeof((row)->cells[column]),           \
		 __VA_ARGS__)

static void row_set_amount(struct row *row, enum column column, double amount)
{
	static const char units[] = "kMGTPE";
	size_t unit = 0;

	if (amount < 1e4) {
		CELL(row, column, "%.0f", amount);
		return;
	}
	for (amount /= 1000; amount >= 1000 && units[unit + 1]; unit++)
		amount /= 1000;
	CELL(row, column, "%.1f%c", amount, units[unit]);
}

static void row_set_levels(struct row *row, const struct top_figures *figures)
{
	char *text = row->cells[SLS];
	size_t used = 0;

	for (int level = 0; level < SL_LEVELS; level++) {
		if (figures->peers_by_level[level])
			used += snprintf(text + used,
					 sizeof(row->cells[SLS]) - used, "%s%d",
					 used ? "," : "", level);
	}
}

static void row_set_figures(struct row *row, const struct top_process *process)
{
	const struct top_figures *figures = &process->figures;

	row_set_levels(row, figures);
	CELL(row, PEERS, "%" PRIu64, figures->peers);
	if (process->has_rates) {
		row_set_amount(row, SENT, process->sent_rate);
		row_set_amount(row, RECEIVED, process->received_rate);
	}
	row_set_amount(row, WAITS, (double) figures->credit_waits);
	row_set_amount(row, DRY, (double) figures->dry);
	row_set_amount(row, RECONNECTS, (double) figures->reconnects);
}

static void row_fill(struct row *row, const struct top_process *process)
{
	const struct top_description *description = &process->description;
	size_t qps = process->figures.qps;

	for (int column = 0; column < COLUMNS; column++)
		CELL(row, column, "-");
	CELL(row, USER, "%.63s", cli_escape(description->user).text);
	CELL(row, PID, "%d", process->pid);
	if (description->launch.job >= 0)
		CELL(row, JOB, "%lld", description->launch.job);
	if (description->launch.rank >= 0)
		CELL(row, RANK, "%lld", description->launch.rank);
	if (process->verdict <= TOP_PARTLY)
		CELL(row, OFI_SL, process->verdict == TOP_NO ? "NO" : "PARTLY");
	else
		CELL(row, OFI_SL, "%s", top_verdict_name(process->verdict));
	if (qps && process->other_qps)
		CELL(row, QPS, "%zu+%zu", qps, process->other_qps);
	else
		CELL(row, QPS, "%zu", qps + process->other_qps);
	if (process->stats_file == TOP_STATS_FILE_READ)
		row_set_figures(row, process);
}

static void row_widen(const struct row *row, int widths[COLUMNS])
{
	for (int column = 0; column < COLUMNS; column++)
		widths[column] =
			MAX(widths[column], (int) strlen(row->cells[column]));
}

/* A column whose width is 0 is left out. */
static void row_print(FILE *out, const struct row *row,
		      const int widths[COLUMNS])
{
	for (int column = 0; column < COLUMNS; column++) {
		bool is_text =
			column == USER || column == OFI_SL || column == SLS;

		if (widths[column])
			fprintf(out, "%*s ",
				is_text ? -widths[column] : widths[column],
				row->cells[column]);
	}
}

static void failure_print(FILE *out,
			  const struct sl_stats_file_failure *failure)
{
	int64_t age = MAX(time(NULL) - failure->time, 0);

	fputs("  last failure ", out);
	if (age < 120)
		fprintf(out, "%" PRId64 " s ago", age);
	else if (age < 7200)
		fprintf(out, "%" PRId64 " min ago", age / 60);
	else
		fprintf(out, "%" PRId64 " h ago", age / 3600);
	if (*failure->peer)
		fprintf(out, ", peer %s", cli_escape(failure->peer).text);
	fprintf(out, ": %s\n", cli_escape(failure->text).text);
}

static void process_print(FILE *out, const struct top_process *process,
			  const int widths[COLUMNS], bool color)
{
	bool alarms = color && process->verdict <= TOP_PARTLY;
	struct row row;

	row_fill(&row, process);
	fputs(alarms ? ALARM_COLOR : "", out);
	row_print(out, &row, widths);
	fprintf(out, "%s%s%s\n", process->status.is_stopped ? "(stopped) " : "",
		cli_escape(process->description.command).text,
		alarms ? PLAIN_COLOR : "");
	if (process->figures.last_failure.time)
		failure_print(out, &process->figures.last_failure);
}

static void summary_print_gaps(FILE *out, const struct top_survey *survey)
{
	const struct top_process *process;
	bool has_hidden = false, has_unreadable = false;

	TOP_FOREACH(survey, process) {
		if (process->verdict != TOP_UNKNOWN)
			continue;
		has_hidden |= process->stats_file == TOP_STATS_FILE_HIDDEN;
		has_unreadable |= process->stats_file != TOP_STATS_FILE_HIDDEN;
	}
	if (has_hidden)
		fputs("Only root can look into other users' processes.\n", out);
	if (has_unreadable)
		fputs("Some figures are incomplete, or of another release; see "
		      "fi_sl-top(1).\n",
		      out);
	if (survey->unowned_qps)
		fprintf(out,
			"QPs whose process cannot be seen from here: %zu\n",
			survey->unowned_qps);
	if (*survey->error)
		fprintf(out, "Processes may be missing: %s.\n", survey->error);
}

static void summary_print(FILE *out, const struct top_survey *survey,
			  bool color)
{
	size_t round = top_survey_count_round(survey);

	fprintf(out, "Processes on %s: %zu through ofi_sl, %s%zu round it%s",
		sl_origin_get().host, survey->counts[TOP_YES],
		color && round ? ALARM_COLOR : "", round,
		color && round ? PLAIN_COLOR : "");
	for (int verdict = TOP_UNKNOWN; verdict < TOP_VERDICTS; verdict++) {
		if (survey->counts[verdict])
			fprintf(out, ", %zu %s", survey->counts[verdict],
				top_verdict_name(verdict));
	}
	fputc('\n', out);
	if (round)
		fputs("Fix: " TOP_FIX ".\n", out);
	summary_print_gaps(out, survey);
}

void top_print_table(FILE *out, const struct top_survey *survey, bool color)
{
	const struct top_process *process;
	int widths[COLUMNS] = {0};
	bool has_jobs = false;
	struct row row;

	summary_print(out, survey, color);
	if (!survey->processes)
		return;
	row_widen(&headings, widths);
	TOP_FOREACH(survey, process) {
		row_fill(&row, process);
		row_widen(&row, widths);
		has_jobs |= process->description.launch.job >= 0;
	}
	if (!has_jobs)
		widths[JOB] = 0;
	fputc('\n', out);
	row_print(out, &headings, widths);
	fputs("COMMAND\n", out);
	TOP_FOREACH(survey, process)
		process_print(out, process, widths, color);
}
