/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The devices' asynchronous events. librdmacm gives all of a process's domains
 * one context for each device, so whoever reads an event reads it for all.
 *
 * One lock guards this module for the whole process. Callers may hold any lock
 * but a report store's or an EQ's.
 */
#ifndef SL_ASYNC_H
#define SL_ASYNC_H

#include "health/ep_diag.h"

/* verbs' domain must be open from the add until after the remove. */
int sl_async_add(struct sl_health *health);
void sl_async_remove(struct sl_health *health);

/*
 * Writes reports for the events that have come, and halts the QPs that they
 * end. Each domain finishes its own reports, in its next call.
 */
void sl_async_read(void);

/* A wake that is raised whenever a device has a new event. */
struct sl_async_sleeper {
	struct sl_wake *_Atomic wake; /* NULL until it is added */
	struct sl_async_sleeper *prev, *next;
};

/* Both do nothing the second time. The first add starts a thread. */
int sl_async_add_sleeper(struct sl_async_sleeper *sleeper,
			 struct sl_wake *wake);
void sl_async_remove_sleeper(struct sl_async_sleeper *sleeper);

/*
 * Halts a QP, and waits until the device says that it is done with its shared
 * receive queue. A receive that completed later would vanish with the QP. If a
 * device never says so, like Soft-RoCE, only the first QP waits. No lock may be
 * held.
 */
void sl_async_await_last_wqe(struct sl_ep_diag *diag);

/* async_event.c: acts on one event for one domain. */
void sl_health_handle_event(struct sl_health *health,
			    const struct ibv_async_event *event);

#endif /* SL_ASYNC_H */
