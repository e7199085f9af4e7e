/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Says which process a line comes from: its host, pid, rank and batch job. */
#ifndef SL_ORIGIN_H
#define SL_ORIGIN_H

#include <limits.h>
#include <sys/types.h>

/* What a launcher has told a process. Each is -1 if none has. */
struct sl_launch {
	long long rank, job;
};

struct sl_origin {
	/* It has only letters, digits, dots, hyphens and underscores. */
	char host[HOST_NAME_MAX + 1];
	pid_t pid;
	struct sl_launch launch;
};

/* Returns the value of a process's variable, or NULL. */
typedef const char *sl_variable_fn(const char *name, const void *process);

struct sl_launch sl_launch_of(sl_variable_fn *variable, const void *process);

/* Describes the calling process. */
struct sl_origin sl_origin_get(void);

#endif /* SL_ORIGIN_H */
