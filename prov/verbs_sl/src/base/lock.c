/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/lock.h"

_Thread_local int sl_shared_mutexes_held;

static void futex_call(struct sl_mutex *mutex, int operation, int value)
{
	int saved_errno = errno;

	syscall(SYS_futex, &mutex->state, operation, value, NULL, NULL, 0);
	errno = saved_errno;
}

/*
 * A thread that wakes cannot know whether others still sleep, so it takes the
 * mutex as contended.
 */
void sl_mutex_wait(struct sl_mutex *mutex)
{
	while (atomic_exchange_explicit(&mutex->state, SL_MUTEX_CONTENDED,
					memory_order_acquire) != SL_MUTEX_FREE)
		futex_call(mutex, FUTEX_WAIT_PRIVATE, SL_MUTEX_CONTENDED);
}

void sl_mutex_wake_waiter(struct sl_mutex *mutex)
{
	futex_call(mutex, FUTEX_WAKE_PRIVATE, 1);
}
