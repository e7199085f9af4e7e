/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A mutex that costs one atomic instruction to take and one to release, inline.
 * A thread that has to wait sleeps on a futex. A zeroed mutex is unlocked, and
 * none needs destroying. It is not recursive.
 */
#ifndef SL_LOCK_H
#define SL_LOCK_H

#include <stdatomic.h>

#include "base/common.h"

enum sl_mutex_state {
	SL_MUTEX_FREE,
	SL_MUTEX_HELD,
	SL_MUTEX_CONTENDED, /* held, and another thread may be asleep on it */
};

struct sl_mutex {
	atomic_int state;
	/* More than one domain takes it, so its holder must do nothing slow. */
	bool shared;
	const void *_Atomic holder; /* kept only for assertions */
};

/* Initialises a mutex that more than one domain takes. */
#define SL_SHARED_MUTEX_INIT                                                   \
	{                                                                      \
		.shared = true                                                 \
	}

/* How many shared mutexes this thread holds. It is kept only for assertions. */
extern _Thread_local int sl_shared_mutexes_held;

SL_COLD void sl_mutex_wait(struct sl_mutex *mutex);
SL_COLD void sl_mutex_wake_waiter(struct sl_mutex *mutex);

/* The address of a thread-local variable identifies the thread. */
static inline bool sl_mutex_is_held(struct sl_mutex *mutex)
{
	return atomic_load_explicit(&mutex->holder, memory_order_relaxed) ==
	       &sl_shared_mutexes_held;
}

#define SL_ASSERT_HELD(mutex) SL_ASSERT(sl_mutex_is_held(mutex))

/* Goes before a sleep or a read of sysfs. */
#define SL_ASSERT_MAY_BLOCK() SL_ASSERT(!sl_shared_mutexes_held)

SL_INLINE void sl_mutex_note_holder(struct sl_mutex *mutex, bool held)
{
	if (!SL_DEBUG)
		return;
	atomic_store_explicit(&mutex->holder,
			      held ? &sl_shared_mutexes_held : NULL,
			      memory_order_relaxed);
	if (mutex->shared)
		sl_shared_mutexes_held += held ? 1 : -1;
}

/* Takes the mutex if it is free, and returns whether it did. */
SL_INLINE bool sl_mutex_trylock(struct sl_mutex *mutex)
{
	int expected = SL_MUTEX_FREE;

	SL_ASSERT(!sl_mutex_is_held(mutex));
	if (sl_unlikely(!atomic_compare_exchange_strong_explicit(
		    &mutex->state, &expected, SL_MUTEX_HELD,
		    memory_order_acquire, memory_order_relaxed)))
		return false;
	sl_mutex_note_holder(mutex, true);
	return true;
}

SL_INLINE void sl_mutex_lock(struct sl_mutex *mutex)
{
	if (sl_likely(sl_mutex_trylock(mutex)))
		return;
	sl_mutex_wait(mutex);
	sl_mutex_note_holder(mutex, true);
}

SL_INLINE void sl_mutex_unlock(struct sl_mutex *mutex)
{
	SL_ASSERT_HELD(mutex);
	sl_mutex_note_holder(mutex, false);
	if (sl_unlikely(atomic_exchange_explicit(&mutex->state, SL_MUTEX_FREE,
						 memory_order_release) ==
			SL_MUTEX_CONTENDED))
		sl_mutex_wake_waiter(mutex);
}

#endif /* SL_LOCK_H */
