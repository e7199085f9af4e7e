/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Timers, run by one thread that starts with the first of them. */
#include <time.h>

#include "core.h"

#define SECOND (1000 * SIM_MS)

static struct sim_timer *timers; /* the earliest first */
static pthread_cond_t changed;
static bool started;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static void run_first(void)
{
	struct sim_timer *first = timers;

	if (!first) {
		pthread_cond_wait(&changed, &sim_mutex);
	} else if (first->due > now()) {
		struct timespec due = {(time_t) (first->due / SECOND),
				       (long) (first->due % SECOND)};

		pthread_cond_timedwait(&changed, &sim_mutex, &due);
	} else {
		sim_timer_stop(first);
		first->expired(first);
	}
}

static void *run(void *unused)
{
	for (;;) {
		sim_lock();
		run_first();
		sim_unlock();
	}
	return NULL;
}

static void start_thread(void)
{
	pthread_condattr_t attr;

	pthread_condattr_init(&attr);
	pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
	pthread_cond_init(&changed, &attr);
	sim_start_thread(run);
	started = true;
}

void sim_timer_start(struct sim_timer *timer, uint64_t nanoseconds,
		     void (*expired)(struct sim_timer *))
{
	struct sim_timer *later;

	if (!started)
		start_thread();
	sim_timer_stop(timer);
	timer->expired = expired;
	timer->due = now() + nanoseconds;
	for (later = timers; later && later->due <= timer->due;)
		later = later->next;
	DL_PREPEND_ELEM(timers, later, timer);
	if (timers == timer)
		pthread_cond_signal(&changed);
}

void sim_timer_stop(struct sim_timer *timer)
{
	if (timer->due)
		DL_DELETE(timers, timer);
	timer->due = 0;
}
