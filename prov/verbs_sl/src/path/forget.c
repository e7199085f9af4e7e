/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes a path that may no longer work out of the caches. */
#include "base/clock.h"
#include "path/resolver.h"

bool sl_resolver_forgot_since(struct sl_resolver *resolver,
			      const struct sl_cache_key *key, int64_t time)
{
	const struct sl_cache_entry *entry =
		sl_cache_find(&resolver->forgotten, key);

	SL_ASSERT_HELD(&resolver->lock);
	return resolver->all_forgotten >= time ||
	       (entry && entry->since >= time);
}

/* Keeps the node's cache from giving the old answer back. */
static void resolver_note_forgotten(struct sl_resolver *resolver,
				    const struct sl_cache_key *key, int64_t now)
{
	sl_cache_remove(&resolver->forgotten, key);
	if (!sl_cache_add(&resolver->forgotten, key, "", now))
		resolver->all_forgotten = now;
	if (!resolver->worker || resolver->forked)
		return;
	sl_cache_remove(&resolver->newly_forgotten, key);
	sl_cache_add(&resolver->newly_forgotten, key, "", now);
}

static void resolver_forget_entry(struct sl_resolver *resolver,
				  struct sl_cache *cache,
				  const struct sl_cache_key *key, int64_t now)
{
	struct sl_cache_entry *entry = sl_cache_find(cache, key);

	if (!entry)
		return;
	if (now - entry->since < SL_CACHE_MIN_AGE_MS) {
		sl_cache_mark_forgotten(cache, entry);
		return;
	}
	sl_cache_remove(cache, key);
	atomic_fetch_add(&resolver->epoch, 1);
}

void sl_resolver_forget(struct sl_resolver *resolver,
			const struct sl_path_query *query)
{
	struct sl_path_query completed = *query;
	const struct sl_port *port;
	struct sl_reason why;
	struct sl_cache_key key;
	int source = sl_resolver_source(resolver, query->link, &why);
	int64_t now = sl_now_ms();

	if (source <= SL_SOURCE_AUTO)
		return;
	sl_mutex_lock(&resolver->lock);
	sl_query_apply_settings(resolver, &completed, source);
	port = sl_resolver_get_port(resolver, &completed);
	/*
	 * There are three keys: without LIDs, with LIDs, and that of the
	 * kernel's route, which a fallback may have used.
	 */
	for (int i = 0; port && i < 3; i++) {
		key = sl_query_make_key(&completed, port,
					i == 2 ? SL_SOURCE_FIXED : source,
					i == 1);
		resolver_forget_entry(resolver, &resolver->paths, &key, now);
		resolver_forget_entry(resolver, &resolver->failures, &key, now);
		if (resolver->settings.node_cache &&
		    query->link == SL_LINK_INFINIBAND)
			resolver_note_forgotten(resolver, &key, now);
	}
	/* The worker removes what was too young, and tells the node. */
	if (resolver->worker && !resolver->forked)
		sl_worker_wake(resolver->worker);
	sl_mutex_unlock(&resolver->lock);
}
