/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Snapshots of a port's counters, shared by those who ask at about the same
 * time, as each costs dozens of firmware commands. The caller serialises.
 */
#ifndef SL_SNAPSHOT_H
#define SL_SNAPSHOT_H

#include <infiniband/verbs.h>

#include "diag/counters.h"

struct sl_snapshot {
	struct sl_counters counters;
	const struct ibv_device *device;
	int port;
	int64_t taken;
	unsigned int users;
	struct sl_snapshot *next;
};

/* @latest lists each port's newest. NULL without memory. */
struct sl_snapshot *sl_snapshot_get(struct sl_snapshot **latest,
				    const struct ibv_device *device, int port,
				    int max_age_ms);
void sl_snapshot_put(struct sl_snapshot *snapshot);
void sl_snapshots_clear(struct sl_snapshot **latest);

#endif /* SL_SNAPSHOT_H */
