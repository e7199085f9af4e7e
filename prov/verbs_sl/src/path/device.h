/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The resolver opens its own device contexts. Every context gets a copy of a
 * port's events, so reading them here takes none from the application.
 */
#ifndef SL_PATH_DEVICE_H
#define SL_PATH_DEVICE_H

#include <infiniband/verbs.h>

#include "base/common.h"

/* Returns NULL and sets errno if the device cannot be opened. */
struct ibv_context *sl_device_open(const char *name);

/*
 * Reads the pending events. Returns 1 if paths from @port may have changed, 0
 * if not, or an error.
 */
int sl_device_changed(struct ibv_context *context, uint8_t port);

#endif /* SL_PATH_DEVICE_H */
