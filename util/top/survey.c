/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * QPs come and go during a survey, and a health check must not take that for a
 * job that goes round ofi_sl. A statistics file lists a QP for all of that QP's
 * life. So a QP counts against a process only if the kernel shows it both
 * before and after the statistics file was read.
 */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "common/text.h"
#include "survey.h"

/* The fabric's own daemons hold QPs, and are exempt when root runs them. */
#define DAEMONS "ibacm,opensm,srp_daemon,sharp_am,sharpd"

/* A QP that no statistics file lists. */
struct unlisted_qp {
	uint64_t key;
	struct top_process *owner; /* or NULL */
};

struct scan {
	struct top_survey *survey;
	const struct top_scope *scope;
	struct top_kernel kernel;
	bool is_out_of_memory;
	/* A thread's QPs mostly come in runs. */
	pid_t last_thread;
	struct top_process *last_owner;
};

const char *top_verdict_name(enum top_verdict verdict)
{
	static const char *const names[] = {
		[TOP_NO] = "no",	 [TOP_PARTLY] = "partly",
		[TOP_YES] = "yes",	 [TOP_UNKNOWN] = "unknown",
		[TOP_EXEMPT] = "exempt",
	};

	return names[verdict];
}

struct top_process *top_survey_find(const struct top_survey *survey, pid_t pid)
{
	struct top_process *process;

	HASH_FIND(hh, survey->processes, &pid, sizeof(pid), process);
	return process;
}

static void process_free(struct top_process *process)
{
	free(process->figures.keys);
	free(process);
}

/* Frees a list that is linked through hh.next, and is in no table. */
static void processes_free(struct top_process *list)
{
	struct top_process *process, *next;

	LL_FOREACH_SAFE2(list, process, next, hh.next)
		process_free(process);
}

static bool scope_has(const struct top_scope *scope, pid_t pid)
{
	for (size_t i = 0; i < scope->pid_count; i++) {
		if (scope->pids[i] == pid)
			return true;
	}
	return !scope->pid_count;
}

/*
 * Returns NULL if the thread has ended, or if it @needs_stats_file and has
 * none.
 */
static struct top_process *scan_add(struct scan *scan, pid_t thread,
				    bool needs_stats_file)
{
	struct top_process *process = calloc(1, sizeof(*process));
	bool has_stats_file;

	if (!process) {
		scan->is_out_of_memory = true;
		return NULL;
	}
	thread = top_proc_live_thread(thread);
	process->thread = thread;
	process->stats_file =
		top_figures_read(thread, &scan->kernel, &process->figures);
	has_stats_file = process->stats_file == TOP_STATS_FILE_READ ||
			 process->stats_file == TOP_STATS_FILE_INVALID;
	if ((has_stats_file || !needs_stats_file) &&
	    top_proc_status(thread, &process->status)) {
		process->pid = process->status.pid;
		HASH_ADD(hh, scan->survey->processes, pid, sizeof(process->pid),
			 process);
		if (process->hh.tbl)
			return process;
		scan->is_out_of_memory = true;
	}
	process_free(process);
	return NULL;
}

static void scan_note_error(struct scan *scan, const char *what, int error)
{
	snprintf(scan->survey->error, sizeof(scan->survey->error),
		 "cannot read %s: %s", what, strerror(-error));
}

static void scan_read_stats_files(struct scan *scan)
{
	DIR *folder = opendir("/proc");
	struct dirent *entry;
	uint64_t pid;

	if (!folder) {
		scan_note_error(scan, "/proc", sl_errno());
		return;
	}
	while ((entry = readdir(folder))) {
		if (sl_parse_unsigned(entry->d_name, &pid) &&
		    scope_has(scan->scope, (pid_t) pid))
			scan_add(scan, (pid_t) pid, true);
	}
	closedir(folder);
}

static struct top_process *scan_process_of(struct scan *scan, pid_t thread)
{
	struct top_process *process = top_survey_find(scan->survey, thread);
	struct top_status status;

	if (process || !thread)
		return process;
	if (thread == scan->last_thread)
		return scan->last_owner;
	if (top_proc_status(thread, &status) &&
	    scope_has(scan->scope, status.pid)) {
		process = top_survey_find(scan->survey, status.pid);
		if (!process)
			process = scan_add(scan, status.pid, false);
	}
	scan->last_thread = thread;
	scan->last_owner = process;
	return process;
}

/* If the thread that made a QP has ended, that of its PD may still be there. */
static pid_t qp_find_thread(const struct top_kernel *kernel,
			    const struct top_resource *qp)
{
	const struct top_resource *pd = top_resources_find(
		&kernel->pds, top_key(qp->key >> 32, qp->pd));

	return !qp->thread && qp->has_pd && pd ? pd->thread : qp->thread;
}

static bool process_lists(const struct top_process *process, uint64_t key)
{
	const struct top_figures *figures = &process->figures;

	return figures->key_count &&
	       bsearch(&key, figures->keys, figures->key_count, sizeof(key),
		       top_key_compare);
}

static bool survey_lists(const struct top_survey *survey, uint64_t key)
{
	const struct top_process *process;

	TOP_FOREACH(survey, process) {
		if (process_lists(process, key))
			return true;
	}
	return false;
}

/* A file cannot claim a QP that the kernel gives to another process. */
static size_t scan_find_unlisted(struct scan *scan,
				 struct unlisted_qp *unlisted)
{
	const struct top_resources *qps = &scan->kernel.qps;
	size_t count = 0;

	for (size_t i = 0; i < qps->count; i++) {
		const struct top_resource *qp = &qps->items[i];
		pid_t thread = qp_find_thread(&scan->kernel, qp);
		struct top_process *owner = scan_process_of(scan, thread);

		if (owner && process_lists(owner, qp->key))
			continue;
		if (!qp->thread && survey_lists(scan->survey, qp->key))
			continue;
		/* A QP without a thread may be a named process's too. */
		if (owner || !thread || !scan->scope->pid_count)
			unlisted[count++] =
				(struct unlisted_qp){qp->key, owner};
	}
	return count;
}

static void scan_count_unlisted(struct scan *scan)
{
	struct unlisted_qp *unlisted =
		calloc(scan->kernel.qps.count + 1, sizeof(*unlisted));
	size_t count = unlisted ? scan_find_unlisted(scan, unlisted) : 0;
	struct top_kernel after = {0};
	int ret = count ? top_kernel_read(&after) : 0;

	scan->is_out_of_memory |= !unlisted;
	if (ret)
		scan_note_error(scan, "the kernel's list of QPs", ret);
	for (size_t i = 0; i < count; i++) {
		if (!top_resources_find(&after.qps, unlisted[i].key))
			continue;
		if (unlisted[i].owner)
			unlisted[i].owner->other_qps++;
		else
			scan->survey->unowned_qps++;
	}
	top_kernel_free(&after);
	free(unlisted);
}

static enum top_verdict process_judge(const struct top_process *process,
				      const struct top_scope *scope)
{
	const struct top_status *status = &process->status;

	if (process->stats_file == TOP_STATS_FILE_READ && !process->other_qps)
		return TOP_YES;
	if (cli_list_has(scope->exempt, ",", status->name) ||
	    (!status->uid && cli_list_has(DAEMONS, ",", status->name)))
		return TOP_EXEMPT;
	if (process->stats_file == TOP_STATS_FILE_HIDDEN ||
	    process->stats_file == TOP_STATS_FILE_INVALID ||
	    process->figures.has_overflowed)
		return TOP_UNKNOWN;
	return process->figures.qps ? TOP_PARTLY : TOP_NO;
}

/*
 * A process that ends loses its statistics file first, and its QPs some time
 * later.
 */
static bool process_is_shown(struct top_process *process)
{
	struct top_status now;

	if (process->stats_file == TOP_STATS_FILE_READ)
		return true;
	return (process->other_qps ||
		process->stats_file == TOP_STATS_FILE_INVALID) &&
	       top_proc_status(process->thread, &now) && !now.is_ending;
}

static double rate_of(uint64_t before, uint64_t now, int64_t ms)
{
	/* The figures start again if a process has closed all its domains. */
	return (double) (now < before ? now : now - before) * 1000 /
	       (double) ms;
}

static void process_find_rates(struct top_process *process,
			       const struct top_process *old)
{
	const struct top_figures *now = &process->figures;
	int64_t ms;

	if (!old || old->stats_file != TOP_STATS_FILE_READ ||
	    process->stats_file != TOP_STATS_FILE_READ)
		return;
	ms = MAX(now->read_at - old->figures.read_at, 1);
	process->has_rates = true;
	process->sent_rate = rate_of(old->figures.sent, now->sent, ms);
	process->received_rate =
		rate_of(old->figures.received, now->received, ms);
}

static int process_compare(const struct top_process *a,
			   const struct top_process *b)
{
	return a->verdict != b->verdict ? (int) a->verdict - (int) b->verdict
					: a->pid - b->pid;
}

static void survey_conclude(struct top_survey *survey,
			    const struct top_scope *scope,
			    const struct top_survey *before)
{
	struct top_process *process, *next, *dropped = NULL;

	HASH_ITER(hh, survey->processes, process, next) {
		if (!process_is_shown(process)) {
			HASH_DEL(survey->processes, process);
			LL_PREPEND2(dropped, process, hh.next);
			continue;
		}
		/* A QP that is being made has no number in the file yet. */
		process->other_qps -= MIN(process->other_qps,
					  process->figures.qps_being_made);
		process->verdict = process_judge(process, scope);
		survey->counts[process->verdict]++;
		survey->has_unjudged_qps |=
			process->verdict == TOP_UNKNOWN && process->other_qps;
		process_find_rates(process,
				   top_survey_find(before, process->pid));
	}
	HASH_SORT(survey->processes, process_compare);
	processes_free(dropped);
}

static void survey_note_missing_pids(struct top_survey *survey,
				     const struct top_scope *scope)
{
	struct top_status status;

	for (size_t i = 0; i < scope->pid_count; i++) {
		if (!top_proc_status(scope->pids[i], &status) ||
		    status.pid != scope->pids[i])
			snprintf(survey->error, sizeof(survey->error),
				 "there is no process %d here", scope->pids[i]);
	}
}

bool top_survey_figures(struct top_survey *survey,
			const struct top_scope *scope)
{
	struct scan scan = {.survey = survey, .scope = scope};

	scan_read_stats_files(&scan);
	return !scan.is_out_of_memory;
}

bool top_survey_take(struct top_survey *survey, const struct top_scope *scope,
		     const struct top_survey *before)
{
	struct scan scan = {.survey = survey, .scope = scope};
	int ret = top_kernel_read(&scan.kernel);

	if (ret)
		scan_note_error(&scan, "the kernel's list of QPs", ret);
	survey_note_missing_pids(survey, scope);
	scan_read_stats_files(&scan);
	if (top_proc_is_ours())
		scan_count_unlisted(&scan);
	else
		snprintf(survey->error, sizeof(survey->error),
			 "/proc is not that of this pid namespace");
	top_kernel_free(&scan.kernel);
	survey_conclude(survey, scope, before);
	top_describe_all(survey, before);
	return !scan.is_out_of_memory;
}

void top_survey_free(struct top_survey *survey)
{
	struct top_process *processes = survey->processes;

	HASH_CLEAR(hh, survey->processes);
	processes_free(processes);
}
