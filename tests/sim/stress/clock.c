/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Lets a round skip the provider's pauses, in place of sleeping through them.
 */
#include <pthread.h>
#include <sys/timerfd.h>

#include "frame.h"
#include "verbs/seam/imports.h"

/* Relaxed, so that it orders no threads for ThreadSanitizer. */
static atomic_long skipped;

void clock_skip_second(void)
{
	atomic_fetch_add_explicit(&skipped, 1, memory_order_relaxed);
}

static int early_clock_gettime(clockid_t clock, struct timespec *now)
{
	int ret = clock_gettime(clock, now);

	if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE)
		now->tv_sec +=
			atomic_load_explicit(&skipped, memory_order_relaxed);
	return ret;
}

/* A time of zero disarms a timer, so it stays, and no other becomes zero. */
static struct timespec real_time(struct timespec time)
{
	long seconds = atomic_load_explicit(&skipped, memory_order_relaxed);

	if (time.tv_sec)
		time.tv_sec = time.tv_sec > seconds ? time.tv_sec - seconds : 1;
	return time;
}

static int early_timerfd_settime(int fd, int flags,
				 const struct itimerspec *value,
				 struct itimerspec *old)
{
	struct itimerspec real = *value;

	if (flags & TFD_TIMER_ABSTIME)
		real.it_value = real_time(real.it_value);
	return timerfd_settime(fd, flags, &real, old);
}

static int early_pthread_cond_timedwait(pthread_cond_t *cond,
					pthread_mutex_t *mutex,
					const struct timespec *until)
{
	struct timespec real = real_time(*until);

	return pthread_cond_timedwait(cond, mutex, &real);
}

void clock_start(void)
{
	static const struct sl_import imports[] = {
		{"clock_gettime", (void (*)(void)) early_clock_gettime, true},
		{"timerfd_settime", (void (*)(void)) early_timerfd_settime,
		 false},
		{"pthread_cond_timedwait",
		 (void (*)(void)) early_pthread_cond_timedwait, false},
	};
	static const char *const plugin[] = {"libverbs_sl-fi", NULL};
	struct sl_reason why;

	ALWAYS(sl_imports_rebind(plugin, imports, COUNT(imports), &why));
}
