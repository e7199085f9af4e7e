/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Threads for tests. A thread must not assert: it returns what it found. */
#ifndef E2E_THREAD_H
#define E2E_THREAD_H

#include <stdatomic.h>

#include "test.h"

struct thread;

/* Set when the test ends. A thread that loops must look at it. */
extern atomic_bool threads_must_stop;

struct thread *thread_start(long (*body)(void *arg), void *arg);

/* Waits until the thread sleeps, other than on a mutex, or has ended. */
void thread_wait_asleep(struct thread *thread);
bool thread_has_ended(struct thread *thread);

/* Waits for what the body returns. */
long thread_result(struct thread *thread);

#endif /* E2E_THREAD_H */
