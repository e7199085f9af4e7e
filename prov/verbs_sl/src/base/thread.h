/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starts the provider's own threads. */
#ifndef SL_THREAD_H
#define SL_THREAD_H

#include <pthread.h>

/*
 * Calls pthread_create() with every signal blocked, so that the application's
 * signals go to the application's threads. Returns 0 or a negative errno.
 */
int sl_thread_start(pthread_t *thread, void *(*run)(void *), void *arg);

#endif /* SL_THREAD_H */
