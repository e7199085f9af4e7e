/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Something to sleep on: an epoll descriptor that is readable while the wake
 * is raised or a watched descriptor is readable. It has its own lock, and no
 * other lock is taken under it.
 */
#ifndef SL_WAKE_H
#define SL_WAKE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/common.h"

#include <rdma/fi_eq.h>

struct sl_wake {
	int fd;
	int event_fd;
	atomic_bool raised;
	pthread_mutex_t lock;
};

int sl_wake_open(struct sl_wake *wake);
void sl_wake_close(struct sl_wake *wake);
int sl_wake_watch(struct sl_wake *wake, int fd);
void sl_wake_raise(struct sl_wake *wake);

/* Returns whether it was raised. Costs no system call if it was not. */
bool sl_wake_clear(struct sl_wake *wake);

/* 0 when readable, -FI_EAGAIN after @timeout ms, -FI_EINTR on a signal. */
int sl_wake_wait(struct sl_wake *wake, int timeout);

/* The wait object that stands for @asked; -FI_ENOSYS if a wake cannot be it. */
int sl_wake_choose(enum fi_wait_obj asked, enum fi_wait_obj *chosen);

/* Answers FI_GETWAIT and FI_GETWAITOBJ for an object that sleeps on @wake. */
int sl_wake_control(struct sl_wake *wake, enum fi_wait_obj wait_obj,
		    int command, void *arg);

#endif /* SL_WAKE_H */
