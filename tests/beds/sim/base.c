/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The lock, memory, threads and the end of a process that misbehaved. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "core.h"
#include "thread_name.h"

#define HANG_SECONDS 60

pthread_mutex_t sim_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t settled = PTHREAD_COND_INITIALIZER;

void sim_die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs("simulated adapter: ", stderr);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	/* cmocka would catch it, and carry on with the lock held. */
	signal(SIGABRT, SIG_DFL);
	abort();
}

void *sim_alloc(size_t size)
{
	void *memory = calloc(1, size ? size : 1);

	if (!memory)
		sim_die("out of memory");
	return memory;
}

void *sim_grow(void *memory, size_t size)
{
	void *grown = realloc(memory, size);

	if (!grown)
		sim_die("out of memory");
	return grown;
}

/*
 * A device takes none of the program's signals. @body must hold the lock to
 * allocate or free memory: patch_guard.c says why.
 */
void sim_start_thread(void *(*body)(void *) )
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, body, NULL))
		sim_die("cannot start a thread");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_setname_np(thread, SIM_THREAD_NAME);
	pthread_detach(thread);
}

void sim_await_zero(const unsigned int *count, const char *what)
{
	struct timespec limit;

	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += HANG_SECONDS;
	while (*count) {
		if (pthread_cond_timedwait(&settled, &sim_mutex, &limit))
			sim_die("waited %d s for %s", HANG_SECONDS, what);
	}
}

void sim_settled(void)
{
	pthread_cond_broadcast(&settled);
}
