/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A cache of paths or of failures. The resolver's lock guards it. */
#ifndef SL_CACHE_H
#define SL_CACHE_H

#include <infiniband/sa.h>

#include "path/tally.h"

/* An entry that is forgotten stays until it is this old. */
#define SL_CACHE_MIN_AGE_MS 1000

/* The key is hashed as bytes, so it must have no padding. */
struct sl_cache_key {
	union ibv_gid sgid, dgid;
	uint64_t service_id;
	uint16_t pkey, qos_class;
	uint16_t slid, dlid; /* are 0 if any LIDs will do */
	uint32_t port;	     /* the number of a struct sl_port */
	uint32_t source;     /* an enum sl_source_id */
};

struct sl_cache_entry {
	UT_hash_handle hh;
	struct sl_cache_key key;
	int64_t since; /* its age counts from this time */
	struct ibv_path_record record;
	struct sl_tally tally;
	int error;
	bool forgotten;
	char cause[]; /* explains @error */
};

struct sl_cache {
	struct sl_cache_entry *entries;
	int age;	     /* an entry expires after this many ms */
	int64_t next_expiry; /* no entry expires before this time */
};

struct sl_cache_entry *sl_cache_find(struct sl_cache *cache,
				     const struct sl_cache_key *key);

/*
 * Adds an entry, whose age counts from @since, for a key that has none. Returns
 * NULL if memory is short.
 */
struct sl_cache_entry *sl_cache_add(struct sl_cache *cache,
				    const struct sl_cache_key *key,
				    const char *cause, int64_t since);

/* Returns whether an entry that dates from @since is hardly worth adding. */
bool sl_cache_expires_soon(const struct sl_cache *cache, int64_t since,
			   int64_t now);

/* Has @entry expire when it is SL_CACHE_MIN_AGE_MS old. */
void sl_cache_mark_forgotten(struct sl_cache *cache,
			     struct sl_cache_entry *entry);

/* These return whether they removed anything. */
bool sl_cache_remove(struct sl_cache *cache, const struct sl_cache_key *key);
bool sl_cache_remove_port(struct sl_cache *cache, uint32_t port);
bool sl_cache_expire(struct sl_cache *cache, int64_t now);

int64_t sl_cache_next_expiry(const struct sl_cache *cache);
void sl_cache_clear(struct sl_cache *cache);

#endif /* SL_CACHE_H */
