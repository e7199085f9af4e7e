/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proc.h"

struct proc_path {
	char text[64];
};

static struct proc_path proc_path(pid_t thread, const char *file)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", thread, file);
	return path;
}

/* This avoids stdio, since exit() may wait for a stream whose read blocks. */
size_t top_proc_read(pid_t thread, const char *file, char *text, size_t room)
{
	int fd = open(proc_path(thread, file).text, O_RDONLY | O_CLOEXEC);
	size_t len = 0;
	ssize_t part;

	if (fd >= 0) {
		while ((part = read(fd, text + len, room - 1 - len)) > 0)
			len += part;
		close(fd);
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

/*
 * The kernel escapes a line break in the name, so a name cannot forge a line.
 */
bool top_proc_status(pid_t thread, struct top_status *status)
{
	FILE *in = fopen(proc_path(thread, "status").text, "re");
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

pid_t top_proc_live_thread(pid_t thread)
{
	struct top_status status;
	struct dirent *entry;
	DIR *folder;

	if (!top_proc_status(thread, &status) || !status.is_ending)
		return thread;
	folder = opendir(proc_path(thread, "task").text);
	if (!folder)
		return thread;
	while ((entry = readdir(folder))) {
		pid_t other = (pid_t) strtol(entry->d_name, NULL, 10);

		if (other && top_proc_status(other, &status) &&
		    !status.is_ending) {
			thread = other;
			break;
		}
	}
	closedir(folder);
	return thread;
}

bool top_proc_is_ours(void)
{
	char text[16] = "";

	return readlink("/proc/self", text, sizeof(text) - 1) > 0 &&
	       strtol(text, NULL, 10) == getpid();
}
