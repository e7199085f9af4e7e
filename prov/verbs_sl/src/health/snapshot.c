/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "base/clock.h"
#include "health/snapshot.h"

void sl_snapshot_cache_init(struct sl_snapshot_cache *cache)
{
	*cache = (struct sl_snapshot_cache){.lock = SL_SHARED_MUTEX_INIT};
}

void sl_snapshot_cache_cleanup(struct sl_snapshot_cache *cache)
{
	struct sl_snapshot *snapshot, *next;

	LL_FOREACH_SAFE(cache->latest, snapshot, next)
		sl_snapshot_put(snapshot);
}

struct sl_snapshot *sl_snapshot_get(struct sl_snapshot *snapshot)
{
	if (snapshot)
		snapshot->users++;
	return snapshot;
}

void sl_snapshot_put(struct sl_snapshot *snapshot)
{
	if (snapshot && !--snapshot->users)
		free(snapshot);
}

/* Returns the link to the port's snapshot, or the end of the list. */
static struct sl_snapshot **snapshot_link(struct sl_snapshot_cache *cache,
					  const struct ibv_device *device,
					  int port)
{
	struct sl_snapshot **link = &cache->latest;

	SL_ASSERT_HELD(&cache->lock);
	while (*link && ((*link)->device != device || (*link)->port != port))
		link = &(*link)->next;
	return link;
}

struct sl_snapshot *sl_snapshot_find(struct sl_snapshot_cache *cache,
				     const struct ibv_device *device, int port)
{
	struct sl_snapshot *snapshot;

	sl_mutex_lock(&cache->lock);
	snapshot = sl_snapshot_get(*snapshot_link(cache, device, port));
	sl_mutex_unlock(&cache->lock);
	return snapshot;
}

static void snapshot_publish(struct sl_snapshot_cache *cache,
			     struct sl_snapshot *fresh)
{
	struct sl_snapshot **link, *old;

	sl_mutex_lock(&cache->lock);
	link = snapshot_link(cache, fresh->device, fresh->port);
	old = *link;
	fresh->next = old ? old->next : NULL;
	*link = sl_snapshot_get(fresh);
	sl_mutex_unlock(&cache->lock);
	sl_snapshot_put(old);
}

struct sl_snapshot *sl_snapshot_take(struct sl_snapshot_cache *cache,
				     const struct ibv_device *device, int port,
				     int max_age_ms)
{
	struct sl_snapshot *snapshot = sl_snapshot_find(cache, device, port);

	SL_ASSERT_MAY_BLOCK();
	if (snapshot && sl_now_ms() - snapshot->taken < max_age_ms)
		return snapshot;
	sl_snapshot_put(snapshot);

	snapshot = malloc(sizeof(*snapshot));
	if (!snapshot)
		return NULL;
	*snapshot = (struct sl_snapshot){
		.device = device, .port = port, .users = 1};
	sl_counters_read(&snapshot->counters, device->ibdev_path, port);
	snapshot->taken = sl_now_ms();
	snapshot_publish(cache, snapshot);
	return snapshot;
}
