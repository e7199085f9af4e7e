/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded into every program on the simulated adapter.
 *
 * libfabric's memory hooks rewrite the code of munmap(), madvise() and others
 * when the first domain opens, and again when the last one closes. Another
 * thread that is inside such a function then crashes, but only now and then.
 * This guard makes it certain: it ends the program if another thread exists
 * while code is made writable.
 *
 * The simulator's own threads stand for hardware, and never end. They allocate
 * and free memory only under sim_mutex, so the guard holds that meanwhile.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "thread_name.h"

/* PF_EXITING, in a task's flags: the thread runs no more user code. */
#define TASK_EXITING 0x4
#define EXIT_RACE 99

static _Thread_local pthread_mutex_t *held;

/* Returns false if the thread has ended. */
static bool thread_read_name(const char *id, char name[16])
{
	char path[300], line[512] = "", *field;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%s/stat", id);
	file = fopen(path, "re");
	if (!file)
		return false;
	field = fgets(line, sizeof(line), file) ? strrchr(line, ')') : NULL;
	fclose(file);
	if (!field)
		return false;
	*field = '\0';
	snprintf(name, 16, "%s", strchr(line, '(') + 1);
	/* The flags are the seventh field after the name. */
	for (int i = 0; i < 7 && field; i++)
		field = strchr(field + 1, ' ');
	return field && !(strtoul(field, NULL, 10) & TASK_EXITING);
}

/* Returns whether the simulator has a thread. */
static bool threads_check(void)
{
	DIR *tasks = opendir("/proc/self/task");
	bool simulator_runs = false;
	struct dirent *task;
	char name[16];

	while (tasks && (task = readdir(tasks))) {
		long id = strtol(task->d_name, NULL, 10);

		if (!id || id == gettid() ||
		    !thread_read_name(task->d_name, name))
			continue;
		if (strcmp(name, SIM_THREAD_NAME) != 0) {
			printf("# libfabric patches libc while the thread "
			       "\"%s\" runs: keep a domain open for as long as "
			       "the thread lives\n",
			       name);
			fflush(stdout);
			_exit(EXIT_RACE);
		}
		simulator_runs = true;
	}
	if (tasks)
		closedir(tasks);
	return simulator_runs;
}

static pthread_mutex_t *simulator_find_mutex(void)
{
	void *library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);

	return library ? dlsym(library, "sim_mutex") : NULL;
}

/* libfabric adds PROT_WRITE before each patch, and removes it afterwards. */
__attribute__((visibility("default"))) int mprotect(void *addr, size_t len,
						    int prot)
{
	if (held) {
		pthread_mutex_unlock(held);
		held = NULL;
	}
	if (prot & PROT_EXEC && prot & PROT_WRITE && threads_check())
		held = simulator_find_mutex();
	if (held)
		pthread_mutex_lock(held);
	return (int) syscall(SYS_mprotect, addr, len, prot);
}
