/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A survey is one look at the node. It joins the kernel's list of QPs with the
 * statistics files of the processes that use ofi_sl.
 *
 *   survey.c   decides whose each QP is    figures.c   reads a statistics file
 *   describe.c adds user, command and rank print_*.c   one format each
 */
#ifndef TOP_SURVEY_H
#define TOP_SURVEY_H

#include <stdio.h>

#include "base/origin.h"
#include "base/stats_file_layout.h"
#include "kernel.h"
#include "proc.h"

#define TOP_FIX                                                                \
	"run eval \"$(fi_sl env)\" before the job is launched; fi_sl check "   \
	"finds other causes"

/* Whether a process goes through ofi_sl. Processes are listed in this order. */
enum top_verdict {
	TOP_NO,
	TOP_PARTLY,
	TOP_YES,
	TOP_UNKNOWN,
	TOP_EXEMPT,
	TOP_VERDICTS
};

enum top_stats_file {
	TOP_STATS_FILE_NONE,
	TOP_STATS_FILE_READ,
	TOP_STATS_FILE_HIDDEN,	/* the process is another user's */
	TOP_STATS_FILE_INVALID, /* empty, damaged, or of another version */
};

/* These are the sums over a statistics file's domains. */
struct top_figures {
	int64_t read_at; /* ms */
	uint64_t sent, received, credit_waits, dry, reconnects, failures;
	uint64_t peers, peers_by_level[SL_LEVELS];
	/* Its strings have their NULs. */
	struct sl_stats_file_failure last_failure;

	/* These say which QPs are ofi_sl's. */
	uint64_t *keys; /* sorted */
	size_t key_count;
	size_t qps, qps_being_made;
	bool has_overflowed;
};

struct top_description {
	bool is_known;
	char user[64], command[256];
	struct sl_launch launch;
};

struct top_process {
	pid_t pid;
	pid_t thread; /* its files are read through this one */
	struct top_status status;
	struct top_description description;
	enum top_stats_file stats_file;
	struct top_figures figures; /* valid with TOP_STATS_FILE_READ */
	size_t other_qps; /* those that its statistics file does not list */
	enum top_verdict verdict;
	bool has_rates;
	double sent_rate, received_rate; /* per second */
	UT_hash_handle hh;
};

struct top_scope {
	const pid_t *pids; /* all processes, if there are none */
	size_t pid_count;
	const char *exempt; /* names, with commas between them, or NULL */
};

struct top_survey {
	struct top_process *processes; /* a hash table, in the order of print */
	size_t counts[TOP_VERDICTS];
	bool has_unjudged_qps; /* an unknown process holds some */
	size_t unowned_qps;    /* no process here could be found for them */
	char error[128];       /* why the list of QPs is incomplete, or empty */
};

/* These two fill a @survey that is zeroed. Free it, even after false. */

/* Reads only the statistics files, so that the next survey has rates. */
bool top_survey_figures(struct top_survey *survey,
			const struct top_scope *scope);

/* Returns false if memory ran out. */
bool top_survey_take(struct top_survey *survey, const struct top_scope *scope,
		     const struct top_survey *before);
void top_survey_free(struct top_survey *survey);

struct top_process *top_survey_find(const struct top_survey *survey, pid_t pid);
const char *top_verdict_name(enum top_verdict verdict);

#define TOP_FOREACH(survey, process)                                           \
	for ((process) = (survey)->processes; (process);                       \
	     (process) = (process)->hh.next)

static inline size_t top_survey_count_round(const struct top_survey *survey)
{
	return survey->counts[TOP_NO] + survey->counts[TOP_PARTLY];
}

/* Returns whether nothing can go round ofi_sl unseen. */
static inline bool top_survey_is_complete(const struct top_survey *survey)
{
	return !survey->has_unjudged_qps && !survey->unowned_qps &&
	       !*survey->error;
}

/* figures.c: the caller frees figures->keys. */
enum top_stats_file top_figures_read(pid_t thread,
				     const struct top_kernel *kernel,
				     struct top_figures *figures);

/* describe.c */
void top_describe_all(struct top_survey *survey,
		      const struct top_survey *before);

void top_print_table(FILE *out, const struct top_survey *survey, bool color);
void top_print_prometheus(const struct top_survey *survey);

/* Returns false if memory ran out. */
bool top_print_json(const struct top_survey *survey);

#endif /* TOP_SURVEY_H */
