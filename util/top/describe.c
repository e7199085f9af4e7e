/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds each process's user, command and rank. The last two are in its memory,
 * and reading that blocks for as long as a hung process holds its memory map.
 * So a thread reads them, and is left behind if it takes too long.
 */
#include <pthread.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "survey.h"

#define READ_TIMEOUT_S 5
#define ENVIRONMENT_MAX (2 << 20)

struct reading {
	pthread_t reader;
	pid_t pid, thread;
	struct top_description found;
	struct reading *next;
};

struct environment {
	char *text;
	size_t len;
};

static const char *environment_find(const char *name, const void *process)
{
	const struct environment *all = process;
	size_t len = strlen(name);

	for (size_t at = 0; at < all->len; at += strlen(all->text + at) + 1) {
		const char *entry = all->text + at;

		if (!strncmp(entry, name, len) && entry[len] == '=')
			return entry + len + 1;
	}
	return NULL;
}

static void command_read(pid_t thread, char *text, size_t room)
{
	size_t len = top_proc_read(thread, "cmdline", text, room);

	while (len && !text[len - 1])
		len--;
	while (len--) {
		if (!text[len])
			text[len] = ' ';
	}
}

static void *reading_run(void *arg)
{
	struct environment all = {.text = malloc(ENVIRONMENT_MAX)};
	struct reading *reading = arg;
	struct top_description *found = &reading->found;

	command_read(reading->thread, found->command, sizeof(found->command));
	if (all.text)
		all.len = top_proc_read(reading->thread, "environ", all.text,
					ENVIRONMENT_MAX);
	found->launch = sl_launch_of(environment_find, &all);
	free(all.text);
	return NULL;
}

static struct reading *reading_start(const struct top_process *process)
{
	struct reading *reading = calloc(1, sizeof(*reading));

	if (!reading)
		return NULL;
	reading->pid = process->pid;
	reading->thread = process->thread;
	if (!pthread_create(&reading->reader, NULL, reading_run, reading))
		return reading;
	free(reading);
	return NULL;
}

static void reading_finish(struct reading *reading, struct top_survey *survey,
			   const struct timespec *deadline)
{
	struct top_description *description =
		&top_survey_find(survey, reading->pid)->description;

	if (pthread_timedjoin_np(reading->reader, NULL, deadline)) {
		/*
		 * The thread may yet write to @reading, so that is not freed.
		 */
		pthread_detach(reading->reader);
		return;
	}
	if (*reading->found.command)
		memcpy(description->command, reading->found.command,
		       sizeof(description->command));
	description->launch = reading->found.launch;
	free(reading);
}

static void process_describe_plainly(struct top_process *process)
{
	struct top_description *description = &process->description;
	const struct passwd *account = getpwuid(process->status.uid);

	*description =
		(struct top_description){.is_known = true, .launch = {-1, -1}};
	if (account)
		snprintf(description->user, sizeof(description->user), "%s",
			 account->pw_name);
	else
		snprintf(description->user, sizeof(description->user), "%u",
			 process->status.uid);
	snprintf(description->command, sizeof(description->command), "%s",
		 process->status.name);
}

static bool process_reuse_description(struct top_process *process,
				      const struct top_survey *before)
{
	const struct top_process *old = top_survey_find(before, process->pid);

	if (!old || !old->description.is_known ||
	    old->status.uid != process->status.uid ||
	    strcmp(old->status.name, process->status.name) != 0)
		return false;
	process->description = old->description;
	return true;
}

void top_describe_all(struct top_survey *survey,
		      const struct top_survey *before)
{
	struct reading *readings = NULL, *reading, *next;
	struct top_process *process;
	struct timespec deadline;

	TOP_FOREACH(survey, process) {
		if (process_reuse_description(process, before))
			continue;
		process_describe_plainly(process);
		reading = reading_start(process);
		if (reading)
			LL_PREPEND(readings, reading);
	}
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += READ_TIMEOUT_S;
	LL_FOREACH_SAFE(readings, reading, next)
		reading_finish(reading, survey, &deadline);
}
