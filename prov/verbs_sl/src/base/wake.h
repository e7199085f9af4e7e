/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A wake is something to sleep on. Its epoll descriptor is readable while the
 * wake is raised, its timer has expired or a watched descriptor is readable. It
 * has its own lock, and no other lock is taken under that.
 *
 * The kernel limits how many nested epoll sets may lead to one descriptor. So
 * no descriptor should be watched by an unbounded number of wakes.
 */
#ifndef SL_WAKE_H
#define SL_WAKE_H

#include "base/lock.h"

#include <rdma/fi_eq.h>

/* Work that may be able to go on once a wake has been raised. */
struct sl_waiter {
	void (*resume)(struct sl_waiter *waiter);
	struct sl_waiter *prev, *next;
};

struct sl_wake {
	int fd;
	int event_fd;
	atomic_bool raised;
	struct sl_mutex lock;

	/* The wake's owner serialises the use of these. */
	int timer_fd; /* -1 if it has no timer */
	int64_t timer_deadline;
	struct sl_waiter *waiters;
};

int sl_wake_open(struct sl_wake *wake);
void sl_wake_close(struct sl_wake *wake);
int sl_wake_watch(struct sl_wake *wake, int fd);
void sl_wake_unwatch(struct sl_wake *wake, int fd);
void sl_wake_raise(struct sl_wake *wake);

int sl_wake_add_timer(struct sl_wake *wake);

/* @deadline replaces the earlier one, even if that has passed. */
void sl_wake_set_timer(struct sl_wake *wake, int64_t deadline);

/* Calls every waiter. Each may take itself off the list. */
void sl_wake_resume_waiters(struct sl_wake *wake);

/* Returns whether it was raised. Costs no system call if it was not. */
bool sl_wake_clear(struct sl_wake *wake);

/* Returns 0 once readable, -FI_EAGAIN after @timeout ms, or -FI_EINTR. */
int sl_wake_wait(struct sl_wake *wake, int timeout);

/* Chooses the wait object for @asked. -FI_ENOSYS if a wake cannot be one. */
int sl_wake_choose(enum fi_wait_obj asked, enum fi_wait_obj *chosen);

/* Answers FI_GETWAIT and FI_GETWAITOBJ for an object that sleeps on @wake. */
int sl_wake_control(struct sl_wake *wake, enum fi_wait_obj wait_obj,
		    int command, void *arg);

#endif /* SL_WAKE_H */
