/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The devices' asynchronous events. librdmacm gives all of a process's domains
 * one context for each device, so whoever reads an event reads it for all.
 */
#ifndef SL_ASYNC_H
#define SL_ASYNC_H

#include "base/common.h"

struct sl_domain;

/*
 * Returns a descriptor that is readable while any domain's device has events,
 * and stays open until the matching put.
 */
int sl_async_get(void);
void sl_async_put(void);

/* Between a get and its put. */
int sl_async_add(struct sl_domain *domain);
void sl_async_remove(struct sl_domain *domain);

/* Reports what has come. Any lock but sl_report_lock and an EQ's may be held.
 */
void sl_async_read(void);

#endif /* SL_ASYNC_H */
