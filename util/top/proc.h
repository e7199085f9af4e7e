/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads a process's files in /proc. A thread's id serves as well as a pid. */
#ifndef TOP_PROC_H
#define TOP_PROC_H

#include "base/common.h"

struct top_status {
	pid_t pid;
	pid_t own_pid; /* in the process's own namespace */
	uid_t uid;
	bool is_stopped;
	bool is_ending; /* it has given up its memory, and soon its QPs */
	char name[64];
};

/* Returns false if the thread has ended, or is hidden. */
bool top_proc_status(pid_t thread, struct top_status *status);

/*
 * A main thread that has ended shows no descriptors and no memory. Then this
 * returns another thread of its process, if there is one, and otherwise
 * @thread.
 */
pid_t top_proc_live_thread(pid_t thread);

/*
 * Reads what fits, adds a NUL, and returns the length. It is 0 after an error.
 */
size_t top_proc_read(pid_t thread, const char *file, char *text, size_t room);

/*
 * Returns whether /proc shows the pids that the kernel gives to this process.
 */
bool top_proc_is_ours(void);

#endif /* TOP_PROC_H */
