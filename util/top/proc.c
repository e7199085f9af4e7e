/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proc.h"

static FILE *proc_open(pid_t thread, const char *file)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", thread, file);
	return fopen(path, "re");
}

size_t top_proc_read(pid_t thread, const char *file, char *text, size_t room)
{
	FILE *in = proc_open(thread, file);
	size_t len = 0;

	if (in) {
		len = fread(text, 1, room - 1, in);
		fclose(in);
	}
	text[len] = '\0';
	return len;
}

static void status_take_line(struct top_status *status, const char *key,
			     const char *value)
{
	const char *last = strrchr(value, '\t');

	if (!strcmp(key, "Name"))
		snprintf(status->name, sizeof(status->name), "%s", value + 1);
	else if (!strcmp(key, "State"))
		status->is_stopped = value[1] == 'T' || value[1] == 't';
	else if (!strcmp(key, "Tgid"))
		status->pid = status->own_pid = (pid_t) strtol(value, NULL, 10);
	else if (!strcmp(key, "NStgid"))
		status->own_pid = (pid_t) strtol(last, NULL, 10);
	else if (!strcmp(key, "Uid"))
		status->uid = (uid_t) strtoul(value, NULL, 10);
	else if (!strcmp(key, "VmSize"))
		status->is_ending = false;
}

/* The kernel escapes a line break in the name, so a name cannot forge a line.
 */
bool top_proc_status(pid_t thread, struct top_status *status)
{
	FILE *in = proc_open(thread, "status");
	char *line = NULL;
	size_t room;

	*status = (struct top_status){.is_ending = true};
	if (!in)
		return false;
	while (getline(&line, &room, in) > 0) {
		char *value = line, *key = strsep(&value, ":");

		if (value && *value == '\t')
			status_take_line(status, key, strsep(&value, "\n"));
	}
	free(line);
	fclose(in);
	return status->pid;
}

bool top_proc_is_ours(void)
{
	char text[16] = "";

	return readlink("/proc/self", text, sizeof(text) - 1) > 0 &&
	       strtol(text, NULL, 10) == getpid();
}
