/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The devices' asynchronous events. librdmacm gives all of a process's domains
 * one context for each device, so whoever reads an event reads it for all.
 */
#ifndef SL_ASYNC_H
#define SL_ASYNC_H

#include "base/common.h"

struct sl_domain;
struct sl_ep;

/*
 * Returns a descriptor that is readable while any domain's device has events,
 * and stays open until the matching put.
 */
int sl_async_get(void);
void sl_async_put(void);

/* Between a get and its put. */
int sl_async_add(struct sl_domain *domain);
void sl_async_remove(struct sl_domain *domain);

/*
 * Reports what has come. Any lock but sl_report_lock and an EQ's may be held.
 */
void sl_async_read(void);

/*
 * Halts @ep, and waits until the device says that its QP is done with the
 * shared receive queue. A receive that completed later would vanish with the
 * QP. A device that never says so, like Soft-RoCE, is waited for only once.
 */
void sl_async_await_detach(struct sl_ep *ep);

#endif /* SL_ASYNC_H */
