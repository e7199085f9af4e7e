/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "base/clock.h"
#include "health/snapshot.h"

void sl_snapshot_put(struct sl_snapshot *snapshot)
{
	if (snapshot && !--snapshot->users)
		free(snapshot);
}

struct sl_snapshot *sl_snapshot_get(struct sl_snapshot **latest,
				    const struct ibv_device *device, int port,
				    int max_age_ms)
{
	struct sl_snapshot *old, *fresh;

	while (*latest &&
	       ((*latest)->device != device || (*latest)->port != port))
		latest = &(*latest)->next;
	old = *latest;
	if (old && sl_now_ms() - old->taken < max_age_ms) {
		old->users++;
		return old;
	}

	fresh = malloc(sizeof(*fresh));
	if (!fresh)
		return NULL;
	*fresh = (struct sl_snapshot){.device = device,
				      .port = port,
				      .users = 2,
				      .next = old ? old->next : NULL};
	sl_counters_read(&fresh->counters, device->ibdev_path, port);
	fresh->taken = sl_now_ms();
	*latest = fresh;
	sl_snapshot_put(old);
	return fresh;
}

void sl_snapshots_clear(struct sl_snapshot **latest)
{
	struct sl_snapshot *snapshot, *next;

	LL_FOREACH_SAFE(*latest, snapshot, next)
		sl_snapshot_put(snapshot);
	*latest = NULL;
}
