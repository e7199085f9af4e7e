/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Device contexts of the resolver's own. Every context gets its own copy of a
 * port's events, so reading them here takes none from the application.
 */
#ifndef SL_PATH_DEVICE_H
#define SL_PATH_DEVICE_H

#include <infiniband/verbs.h>

#include "base/common.h"

/* NULL, with errno set, if it cannot be opened. */
struct ibv_context *sl_device_open(const char *name);

/* Reads the pending events. 1 if paths from @port may have changed. */
int sl_device_changed(struct ibv_context *context, uint8_t port);

#endif /* SL_PATH_DEVICE_H */
