/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * QPs come and go during a survey, and a health check must not take that for a
 * job that goes round ofi_sl. A board lists a QP for all of that QP's life. So
 * a QP counts against a process only if the kernel shows it both before and
 * after the board was read.
 */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "survey.h"

/* The fabric's own daemons hold QPs, and are exempt when root runs them. */
#define DAEMONS "ibacm,opensm,srp_daemon,sharp_am,sharpd"

/* A QP that no board lists. */
struct stray {
	uint64_t key;
	struct top_process *owner; /* or NULL */
};

struct surveyor {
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

/* Returns NULL if the thread has ended, or if it @needs_board and has none. */
static struct top_process *surveyor_add(struct surveyor *surveyor, pid_t thread,
					bool needs_board)
{
	struct top_process *process = calloc(1, sizeof(*process));
	bool has_board;

	if (!process) {
		surveyor->is_out_of_memory = true;
		return NULL;
	}
	process->thread = thread;
	process->board =
		top_figures_read(thread, &surveyor->kernel, &process->figures);
	has_board = process->board == TOP_BOARD_READ ||
		    process->board == TOP_BOARD_INVALID;
	if ((has_board || !needs_board) &&
	    top_proc_status(thread, &process->status)) {
		process->pid = process->status.pid;
		HASH_ADD(hh, surveyor->survey->processes, pid,
			 sizeof(process->pid), process);
		if (process->hh.tbl)
			return process;
		surveyor->is_out_of_memory = true;
	}
	process_free(process);
	return NULL;
}

static void surveyor_note_error(struct surveyor *surveyor, const char *what,
				int error)
{
	snprintf(surveyor->survey->error, sizeof(surveyor->survey->error),
		 "cannot read %s: %s", what, strerror(-error));
}

static void surveyor_read_boards(struct surveyor *surveyor)
{
	DIR *folder = opendir("/proc");
	struct dirent *entry;
	uint64_t pid;

	if (!folder) {
		surveyor_note_error(surveyor, "/proc", sl_errno());
		return;
	}
	while ((entry = readdir(folder))) {
		if (sl_parse_unsigned(entry->d_name, &pid) &&
		    scope_has(surveyor->scope, (pid_t) pid))
			surveyor_add(surveyor, (pid_t) pid, true);
	}
	closedir(folder);
}

static struct top_process *surveyor_process_of(struct surveyor *surveyor,
					       pid_t thread)
{
	struct top_process *process = top_survey_find(surveyor->survey, thread);
	struct top_status status;

	if (process || !thread)
		return process;
	if (thread == surveyor->last_thread)
		return surveyor->last_owner;
	if (top_proc_status(thread, &status) &&
	    scope_has(surveyor->scope, status.pid)) {
		process = top_survey_find(surveyor->survey, status.pid);
		if (!process)
			process = surveyor_add(surveyor, thread, false);
	}
	surveyor->last_thread = thread;
	surveyor->last_owner = process;
	return process;
}

/* If the thread that made a QP has ended, that of its PD may still be there. */
static struct top_process *surveyor_find_owner(struct surveyor *surveyor,
					       const struct top_resource *qp)
{
	const struct top_resource *pd = top_resources_find(
		&surveyor->kernel.pds, top_key(qp->key >> 32, qp->pd));

	return surveyor_process_of(surveyor, !qp->thread && qp->has_pd && pd
						     ? pd->thread
						     : qp->thread);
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

/* A board cannot claim a QP that the kernel gives to another process. */
static size_t surveyor_find_strays(struct surveyor *surveyor,
				   struct stray *strays)
{
	const struct top_resources *qps = &surveyor->kernel.qps;
	size_t count = 0;

	for (size_t i = 0; i < qps->count; i++) {
		const struct top_resource *qp = &qps->items[i];
		struct top_process *owner = surveyor_find_owner(surveyor, qp);

		if (owner && process_lists(owner, qp->key))
			continue;
		if (!qp->thread && survey_lists(surveyor->survey, qp->key))
			continue;
		if (owner || !surveyor->scope->pid_count)
			strays[count++] = (struct stray){qp->key, owner};
	}
	return count;
}

static void surveyor_count_strays(struct surveyor *surveyor)
{
	struct stray *strays =
		calloc(surveyor->kernel.qps.count + 1, sizeof(*strays));
	size_t count = strays ? surveyor_find_strays(surveyor, strays) : 0;
	struct top_kernel after = {0};
	int ret = count ? top_kernel_read(&after) : 0;

	surveyor->is_out_of_memory |= !strays;
	if (ret)
		surveyor_note_error(surveyor, "the kernel's list of QPs", ret);
	for (size_t i = 0; i < count; i++) {
		if (!top_resources_find(&after.qps, strays[i].key))
			continue;
		if (strays[i].owner)
			strays[i].owner->other_qps++;
		else
			surveyor->survey->unowned_qps++;
	}
	top_kernel_free(&after);
	free(strays);
}

static bool list_has(const char *list, const char *name)
{
	while (list && *list) {
		size_t len = strcspn(list, ",");

		if (len && len == strlen(name) && !strncmp(list, name, len))
			return true;
		list += len + (list[len] == ',');
	}
	return false;
}

static enum top_verdict process_judge(const struct top_process *process,
				      const struct top_scope *scope)
{
	const struct top_status *status = &process->status;

	if (process->board == TOP_BOARD_READ && !process->other_qps)
		return TOP_YES;
	if (list_has(scope->exempt, status->name) ||
	    (!status->uid && list_has(DAEMONS, status->name)))
		return TOP_EXEMPT;
	if (process->board == TOP_BOARD_HIDDEN ||
	    process->board == TOP_BOARD_INVALID ||
	    process->figures.has_overflowed)
		return TOP_UNKNOWN;
	return process->figures.qps ? TOP_PARTLY : TOP_NO;
}

/* A process that ends loses its board first, and its QPs some time later. */
static bool process_is_shown(struct top_process *process)
{
	struct top_status now;

	if (process->board == TOP_BOARD_READ)
		return true;
	return (process->other_qps || process->board == TOP_BOARD_INVALID) &&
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

	if (!old || old->board != TOP_BOARD_READ ||
	    process->board != TOP_BOARD_READ)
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
		/* A QP that is being made has no number on the board yet. */
		process->other_qps -= MIN(process->other_qps,
					  process->figures.unnumbered_qps);
		process->verdict = process_judge(process, scope);
		survey->counts[process->verdict]++;
		process_find_rates(process,
				   top_survey_find(before, process->pid));
	}
	HASH_SORT(survey->processes, process_compare);
	processes_free(dropped);
}

bool top_survey_boards(struct top_survey *survey, const struct top_scope *scope)
{
	struct surveyor surveyor = {.survey = survey, .scope = scope};

	surveyor_read_boards(&surveyor);
	return !surveyor.is_out_of_memory;
}

bool top_survey_take(struct top_survey *survey, const struct top_scope *scope,
		     const struct top_survey *before)
{
	struct surveyor surveyor = {.survey = survey, .scope = scope};
	int ret = top_kernel_read(&surveyor.kernel);

	if (ret)
		surveyor_note_error(&surveyor, "the kernel's list of QPs", ret);
	surveyor_read_boards(&surveyor);
	if (top_proc_is_ours())
		surveyor_count_strays(&surveyor);
	else
		snprintf(survey->error, sizeof(survey->error),
			 "/proc is not that of this pid namespace");
	top_kernel_free(&surveyor.kernel);
	survey_conclude(survey, scope, before);
	top_describe_all(survey, before);
	return !surveyor.is_out_of_memory;
}

void top_survey_free(struct top_survey *survey)
{
	struct top_process *processes = survey->processes;

	HASH_CLEAR(hh, survey->processes);
	processes_free(processes);
}
