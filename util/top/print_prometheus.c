/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Prints a survey in Prometheus's text format, in which a metric is one block.
 */
#include <inttypes.h>

#include "common/text.h"
#include "diag/report.h"
#include "survey.h"

#define PREFIX "ofi_sl_"
#define FIGURE(field) offsetof(struct top_figures, field)

static const struct counter {
	const char *name;
	size_t offset;
	const char *help;
} counters[] = {
	{"sent_total", FIGURE(sent), "Requests given to the device."},
	{"received_total", FIGURE(received), "Packets received."},
	{"credit_waits_total", FIGURE(credit_waits),
	 "Times that sends had to wait for credit."},
	{"dry_total", FIGURE(dry), "Times that a receive queue ran dry."},
	{"reconnects_total", FIGURE(reconnects),
	 "RDM connections restored after a break or a re-route."},
	{"failures_total", FIGURE(failures), "Failures and stalls reported."},
};

static void metric_start(const char *name, const char *type, const char *help)
{
	printf("# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help,
	       name, type);
}

/* The caller adds any other labels, the closing brace and the value. */
static void sample_start(const char *name, const struct top_process *process)
{
	printf(PREFIX "%s{pid=\"%d\"", name, process->pid);
}

/* A label must be valid UTF-8, which cli_escape() sees to. */
static void label_print(const char *name, const char *value)
{
	struct cli_text escaped = cli_escape(value);

	printf(",%s=\"", name);
	for (const char *c = escaped.text; *c; c++) {
		if (*c == '\\' || *c == '"')
			putchar('\\');
		putchar(*c);
	}
	putchar('"');
}

static void node_print(const struct top_survey *survey)
{
	metric_start("processes", "gauge",
		     "Processes, by whether they go through ofi_sl.");
	for (int verdict = 0; verdict < TOP_VERDICTS; verdict++)
		printf(PREFIX "processes{ofi_sl=\"%s\"} %zu\n",
		       top_verdict_name(verdict), survey->counts[verdict]);
	metric_start("unowned_qps", "gauge",
		     "QPs whose process cannot be seen.");
	printf(PREFIX "unowned_qps %zu\n", survey->unowned_qps);
	metric_start("complete", "gauge",
		     "Whether every QP's process could be judged.");
	printf(PREFIX "complete %d\n", top_survey_is_complete(survey));
}

/* Prometheus keeps the label "job" for itself. */
static void descriptions_print(const struct top_survey *survey)
{
	const struct top_process *process;

	metric_start("process_info", "gauge", "Says what a pid stands for.");
	TOP_FOREACH(survey, process) {
		const struct top_description *about = &process->description;

		sample_start("process_info", process);
		label_print("user", about->user);
		label_print("name", process->status.name);
		label_print("command", about->command);
		if (about->launch.rank >= 0)
			printf(",rank=\"%lld\"", about->launch.rank);
		if (about->launch.job >= 0)
			printf(",slurm_job=\"%lld\"", about->launch.job);
		label_print("ofi_sl", top_verdict_name(process->verdict));
		puts("} 1");
	}
}

static void qps_print(const struct top_survey *survey)
{
	const struct top_process *process;

	metric_start("qps", "gauge", "QPs, by what has made them.");
	TOP_FOREACH(survey, process) {
		sample_start("qps", process);
		printf(",made_by=\"ofi_sl\"} %zu\n", process->figures.qps);
		sample_start("qps", process);
		printf(",made_by=\"other\"} %zu\n", process->other_qps);
	}
}

static void peers_print(const struct top_survey *survey)
{
	const struct top_process *process;

	metric_start("peers", "gauge",
		     "Connections and datagram addresses on each SL.");
	TOP_FOREACH(survey, process) {
		const uint64_t *peers = process->figures.peers_by_level;

		for (int level = 0; level < SL_LEVELS; level++) {
			if (!peers[level])
				continue;
			sample_start("peers", process);
			printf(",sl=\"%d\"} %" PRIu64 "\n", level,
			       peers[level]);
		}
	}
}

static void counter_print(const struct top_survey *survey,
			  const struct counter *counter)
{
	const struct top_process *process;

	metric_start(counter->name, "counter", counter->help);
	TOP_FOREACH(survey, process) {
		const char *figures = (const char *) &process->figures;

		if (process->stats_file != TOP_STATS_FILE_READ)
			continue;
		sample_start(counter->name, process);
		printf("} %" PRIu64 "\n",
		       *(const uint64_t *) (figures + counter->offset));
	}
}

static void failures_print(const struct top_survey *survey)
{
	static const char name[] = "last_failure_timestamp_seconds";
	const struct top_process *process;

	metric_start(name, "gauge", "When the last failure was reported.");
	TOP_FOREACH(survey, process) {
		const struct sl_stats_file_failure *failure =
			&process->figures.last_failure;

		if (!failure->time)
			continue;
		sample_start(name, process);
		label_print("cause", sl_cause_name(failure->cause));
		label_print("peer", failure->peer);
		printf("} %" PRId64 "\n", failure->time);
	}
}

void top_print_prometheus(const struct top_survey *survey)
{
	node_print(survey);
	descriptions_print(survey);
	qps_print(survey);
	peers_print(survey);
	for (size_t i = 0; i < SL_COUNT(counters); i++)
		counter_print(survey, &counters[i]);
	failures_print(survey);
}
