/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Snapshots of a port's counters. Each costs dozens of firmware commands, so
 * those who ask at about the same time share one. All calls are thread-safe.
 */
#ifndef SL_SNAPSHOT_H
#define SL_SNAPSHOT_H

#include <infiniband/verbs.h>

#include "base/lock.h"
#include "diag/counters.h"

struct sl_snapshot {
	struct sl_counters counters;
	const struct ibv_device *device;
	int port;
	int64_t taken;
	atomic_uint users;
	struct sl_snapshot *next;
};

/* The newest snapshot of each port. */
struct sl_snapshot_cache {
	struct sl_mutex lock;
	struct sl_snapshot *latest;
};

void sl_snapshot_cache_init(struct sl_snapshot_cache *cache);
void sl_snapshot_cache_cleanup(struct sl_snapshot_cache *cache);

/* The caller puts what these two return, which may be NULL. */

/* Returns the port's newest snapshot, however old. It reads nothing. */
struct sl_snapshot *sl_snapshot_find(struct sl_snapshot_cache *cache,
				     const struct ibv_device *device, int port);

/* Reads sysfs if the newest is too old, so no shared lock may be held. */
struct sl_snapshot *sl_snapshot_take(struct sl_snapshot_cache *cache,
				     const struct ibv_device *device, int port,
				     int max_age_ms);

/* These two take NULL too. */
struct sl_snapshot *sl_snapshot_get(struct sl_snapshot *snapshot);
void sl_snapshot_put(struct sl_snapshot *snapshot);

#endif /* SL_SNAPSHOT_H */
