/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "path/cache.h"

/*
 * Entries expire in batches, because each batch makes datagram senders check
 * their address handles. So an entry may expire early, by up to age / BATCHES.
 */
#define BATCHES 16

struct sl_cache_entry *sl_cache_find(struct sl_cache *cache,
				     const struct sl_cache_key *key)
{
	struct sl_cache_entry *entry;

	HASH_FIND(hh, cache->entries, key, sizeof(*key), entry);
	return entry;
}

static int entry_max_age(const struct sl_cache *cache,
			 const struct sl_cache_entry *entry)
{
	return entry->forgotten ? MIN(cache->age, SL_CACHE_MIN_AGE_MS)
				: cache->age;
}

static int64_t entry_expiry(const struct sl_cache *cache,
			    const struct sl_cache_entry *entry)
{
	return entry->since + entry_max_age(cache, entry);
}

struct sl_cache_entry *sl_cache_add(struct sl_cache *cache,
				    const struct sl_cache_key *key,
				    const char *cause, int64_t since)
{
	size_t len = strlen(cause) + 1;
	struct sl_cache_entry *entry =
		calloc(1, MAX(sizeof(*entry),
			      offsetof(struct sl_cache_entry, cause) + len));

	SL_ASSERT(!sl_cache_find(cache, key));
	if (!entry)
		return NULL;
	entry->key = *key;
	entry->since = since;
	cache->next_expiry =
		MIN(sl_cache_next_expiry(cache), entry_expiry(cache, entry));
	memcpy(entry->cause, cause, len);
	HASH_ADD(hh, cache->entries, key, sizeof(*key), entry);
	if (entry->hh.tbl)
		return entry;
	free(entry);
	return NULL;
}

/* An entry that the next batch would remove is included. */
bool sl_cache_expires_soon(const struct sl_cache *cache, int64_t since,
			   int64_t now)
{
	return since + cache->age <= now + cache->age / BATCHES * 2LL;
}

void sl_cache_mark_forgotten(struct sl_cache *cache,
			     struct sl_cache_entry *entry)
{
	entry->forgotten = true;
	cache->next_expiry =
		MIN(cache->next_expiry, entry_expiry(cache, entry));
}

static void cache_remove_entry(struct sl_cache *cache,
			       struct sl_cache_entry *entry)
{
	/* The analyser wrongly assumes that the head has a predecessor. */
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc) */
	HASH_DEL(cache->entries, entry);
	free(entry);
}

bool sl_cache_remove(struct sl_cache *cache, const struct sl_cache_key *key)
{
	struct sl_cache_entry *entry = sl_cache_find(cache, key);

	if (!entry)
		return false;
	cache_remove_entry(cache, entry);
	return true;
}

bool sl_cache_remove_port(struct sl_cache *cache, uint32_t port)
{
	struct sl_cache_entry *entry, *next;
	bool removed = false;

	HASH_ITER(hh, cache->entries, entry, next) {
		if (entry->key.port == port) {
			cache_remove_entry(cache, entry);
			removed = true;
		}
	}
	return removed;
}

static bool cache_remove_until(struct sl_cache *cache, int64_t time)
{
	struct sl_cache_entry *entry, *next;
	bool removed = false;

	cache->next_expiry = SL_NEVER;
	HASH_ITER(hh, cache->entries, entry, next) {
		int64_t expiry = entry_expiry(cache, entry);

		if (expiry - entry_max_age(cache, entry) / BATCHES > time) {
			cache->next_expiry = MIN(cache->next_expiry, expiry);
		} else {
			cache_remove_entry(cache, entry);
			removed = true;
		}
	}
	return removed;
}

int64_t sl_cache_next_expiry(const struct sl_cache *cache)
{
	return cache->entries ? cache->next_expiry : SL_NEVER;
}

bool sl_cache_expire(struct sl_cache *cache, int64_t now)
{
	return sl_cache_next_expiry(cache) <= now &&
	       cache_remove_until(cache, now);
}

void sl_cache_clear(struct sl_cache *cache)
{
	cache_remove_until(cache, SL_NEVER);
}
