/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Answers that expire, oldest first. The resolver's lock guards a cache. */
#ifndef SL_CACHE_H
#define SL_CACHE_H

#include <infiniband/sa.h>

#include "base/common.h"

/* Hashed as bytes, so it has no padding. */
struct sl_key {
	union ibv_gid sgid, dgid;
	uint64_t service_id;
	uint16_t pkey, qos_class;
	uint16_t slid, dlid; /* 0 unless only these LIDs will do */
	uint32_t port;	     /* the number of a struct sl_port */
	uint32_t source;
};

struct sl_entry {
	UT_hash_handle hh;
	struct sl_key key;
	int64_t expires;
	struct ibv_path_record record;
	int error;
	char cause[]; /* of the error */
};

struct sl_cache {
	struct sl_entry *entries;
	int age; /* ms */
};

struct sl_entry *sl_cache_find(struct sl_cache *cache,
			       const struct sl_key *key);

/* Adds an entry for a key that has none. NULL if memory is short. */
struct sl_entry *sl_cache_add(struct sl_cache *cache, const struct sl_key *key,
			      const char *cause, int64_t now);

/* These return whether they removed anything. */
bool sl_cache_remove(struct sl_cache *cache, const struct sl_key *key);
bool sl_cache_remove_port(struct sl_cache *cache, uint32_t port);
bool sl_cache_expire(struct sl_cache *cache, int64_t now);

int64_t sl_cache_next_expiry(const struct sl_cache *cache);
void sl_cache_clear(struct sl_cache *cache);

#endif /* SL_CACHE_H */
