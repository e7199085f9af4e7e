/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "thread.h"

struct thread {
	pthread_t handle;
	long (*body)(void *arg);
	void *arg;
	long result;
	atomic_int id;
	atomic_bool ended;
};

atomic_bool threads_must_stop;

static void *run(void *arg)
{
	struct thread *thread = arg;

	thread->id = gettid();
	thread->result = thread->body(thread->arg);
	thread->ended = true;
	return NULL;
}

static int join(void *arg)
{
	struct thread *thread = arg;

	threads_must_stop = true;
	return pthread_join(thread->handle, NULL);
}

struct thread *thread_start(long (*body)(void *arg), void *arg)
{
	struct thread *thread = scratch(sizeof(*thread));

	threads_must_stop = false;
	thread->body = body;
	thread->arg = arg;
	REQUIRE(!pthread_create(&thread->handle, NULL, run, thread));
	defer(join, thread);
	return thread;
}

static bool read_task_file(int id, const char *name, char *text, int size)
{
	FILE *file;
	bool found;

	snprintf(text, size, "/proc/self/task/%d/%s", id, name);
	file = fopen(text, "r");
	if (!file)
		return false;
	found = fgets(text, size, file);
	fclose(file);
	return found;
}

/* A thread that waits for a mutex has not reached its intended sleep yet. */
static bool is_asleep(int id)
{
	char text[512];
	const char *name_end;

	if (!read_task_file(id, "stat", text, sizeof(text)))
		return false;
	name_end = strrchr(text, ')');
	if (!name_end || name_end[2] != 'S')
		return false;
	/* Where this file exists, it says "running" or a call's number. */
	if (!read_task_file(id, "syscall", text, sizeof(text)))
		return true;
	return isdigit(text[0]) && strtol(text, NULL, 10) != SYS_futex;
}

void thread_wait_asleep(struct thread *thread)
{
	WAIT_UNTIL(thread->ended || is_asleep(thread->id));
}

bool thread_has_ended(struct thread *thread)
{
	return thread->ended;
}

long thread_result(struct thread *thread)
{
	WAIT_UNTIL(thread->ended);
	return thread->result;
}
