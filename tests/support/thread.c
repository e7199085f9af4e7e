/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <pthread.h>
#include <stdio.h>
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

static bool is_asleep(int id)
{
	char text[512];
	const char *state = NULL;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/self/task/%d/stat", id);
	file = fopen(text, "r");
	if (!file)
		return false;
	if (fgets(text, sizeof(text), file))
		state = strrchr(text, ')');
	fclose(file);
	return state && state[2] == 'S';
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
