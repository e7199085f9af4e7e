/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "path/node/cache.h"

/* A key's hash chooses a bucket, and a full bucket drops its oldest entry. */
#define BUCKETS 2048
#define BUCKET_SIZE 8
#define FIRST_BLOCK (SL_NODE_WATCH_BLOCK + 1)

/*
 * A claim is a write lock. Each key has a range of offsets, in which an offset
 * stands for a period of time. The claim covers the periods from now until its
 * end. So the kernel gives it to one process only, and a stopped process's lock
 * is soon in nobody's way. Two keys that share a range are only asked for one
 * after the other.
 */
#define PERIOD_MS 50
#define CLAIM_PERIODS (SL_NODE_CLAIM_MS / PERIOD_MS + 1)
#define RANGE_SIZE (1LL << 31)
#define RANGE_BITS 31

/* A free entry is all zeros. */
struct entry {
	struct sl_cache_key key;
	int64_t asked, answered;
	uint16_t refused, forgotten;
	struct sl_tally tally;
	/* This holds the record, or the cause of a refusal. */
	char content[sizeof(((struct sl_node_answer *) NULL)->cause)];
};

_Static_assert(sizeof(struct entry) == SL_NODE_DATA_SIZE,
	       "a new layout needs a new SL_NODE_VERSION");

struct bucket {
	struct sl_cache_key key; /* as every process writes it */
	uint64_t hash;
	size_t first; /* the index of its first block */
	struct entry entries[BUCKET_SIZE];
};

int sl_node_cache_open(struct sl_node_cache *cache, const char *name,
		       struct sl_reason *why)
{
	int ret = sl_node_file_open(&cache->file, name,
				    FIRST_BLOCK + BUCKETS * BUCKET_SIZE, why);

	if (!ret)
		sl_node_watch_start(&cache->watch, &cache->file, sl_now_ns());
	return ret;
}

/*
 * The name has more than the port's GUID. Virtual functions may all have the
 * same one, and processes in two time namespaces cannot compare their times.
 */
int sl_node_cache_open_port(struct sl_node_cache *cache,
			    struct ibv_context *context, uint8_t port,
			    struct sl_reason *why)
{
	const char *device = context->device->ibdev_path;
	struct stat time_namespace;
	union ibv_gid gid;
	char name[80];

	if (ibv_query_gid(context, port, 0, &gid))
		return sl_fail(why, -FI_EIO, "the port's GUID cannot be read");
	if (stat("/proc/self/ns/time", &time_namespace))
		time_namespace.st_ino = 0;
	snprintf(name, sizeof(name), "%016" PRIx64 "-%u-%016" PRIx64,
		 (uint64_t) be64toh(gid.global.interface_id), port,
		 sl_node_hash(device, strlen(device)) ^
			 (uint64_t) time_namespace.st_ino);
	return sl_node_cache_open(cache, name, why);
}

void sl_node_cache_close(struct sl_node_cache *cache)
{
	sl_node_file_close(&cache->file);
}

/* Each process numbers its ports in its own way. */
static uint64_t key_normalize(const struct sl_cache_key *key,
			      struct sl_cache_key *shared)
{
	*shared = *key;
	shared->port = 0;
	return sl_node_hash(shared, sizeof(*shared));
}

/* Reads the bucket for @key. Returns the index of its entry there, or -1. */
static int bucket_read(struct bucket *bucket, const struct sl_node_cache *cache,
		       const struct sl_cache_key *key)
{
	struct sl_node_block blocks[BUCKET_SIZE];
	struct entry *entries = bucket->entries;
	int64_t now;
	int found = -1;

	bucket->hash = key_normalize(key, &bucket->key);
	bucket->first = FIRST_BLOCK + bucket->hash % BUCKETS * BUCKET_SIZE;
	sl_node_file_read(&cache->file, bucket->first, blocks, BUCKET_SIZE);
	now = sl_now_ns();
	for (int i = 0; i < BUCKET_SIZE; i++) {
		memcpy(&entries[i], blocks[i].data, sizeof(entries[i]));
		if (entries[i].asked <= 0 || entries[i].answered > now ||
		    entries[i].asked > entries[i].answered)
			entries[i] = (struct entry){0};
		else if (!memcmp((const char *) &entries[i].key,
				 (const char *) &bucket->key, sizeof(*key)) &&
			 (found < 0 || entries[i].asked > entries[found].asked))
			found = i;
	}
	return found;
}

/*
 * Keys start the search at different entries, so that two processes that write
 * at once seldom choose the same free one. If they do, one answer is lost.
 */
static int bucket_find_oldest(const struct bucket *bucket)
{
	int start = (int) (bucket->hash / BUCKETS % BUCKET_SIZE);
	int oldest = start;

	for (int step = 1; step < BUCKET_SIZE; step++) {
		int i = (start + step) % BUCKET_SIZE;

		if (bucket->entries[i].asked < bucket->entries[oldest].asked)
			oldest = i;
	}
	return oldest;
}

bool sl_node_cache_find(const struct sl_node_cache *cache,
			const struct sl_cache_key *key,
			struct sl_node_answer *answer)
{
	struct bucket bucket;
	int i = bucket_read(&bucket, cache, key);
	const struct entry *entry;

	if (i < 0)
		return false;
	entry = &bucket.entries[i];
	answer->asked = entry->asked;
	answer->answered = entry->answered;
	answer->tally = entry->tally;
	answer->refused = entry->refused;
	answer->forgotten = entry->forgotten;
	memcpy(answer->cause, entry->content, sizeof(entry->content));
	answer->cause[sizeof(answer->cause) - 1] = '\0';
	return true;
}

void sl_node_cache_store(struct sl_node_cache *cache,
			 const struct sl_cache_key *key,
			 const struct sl_node_answer *answer)
{
	struct entry entry = {.asked = answer->asked,
			      .answered = answer->answered,
			      .refused = answer->refused,
			      .forgotten = answer->forgotten,
			      .tally = answer->tally};
	struct bucket bucket;
	int i = bucket_read(&bucket, cache, key);

	if (i < 0)
		i = bucket_find_oldest(&bucket);
	else if (bucket.entries[i].asked > answer->asked)
		return;
	entry.key = bucket.key;
	if (answer->refused)
		snprintf(entry.content, sizeof(entry.content), "%s",
			 answer->cause);
	else
		memcpy(entry.content, &answer->record, sizeof(answer->record));
	sl_node_file_write(&cache->file, bucket.first + i, &entry,
			   sizeof(entry));
}

void sl_node_cache_forget(struct sl_node_cache *cache,
			  const struct sl_cache_key *key, int64_t time)
{
	struct bucket bucket;
	int i = bucket_read(&bucket, cache, key);

	if (i < 0 || bucket.entries[i].asked > time)
		return;
	bucket.entries[i].forgotten = true;
	sl_node_file_write(&cache->file, bucket.first + i, &bucket.entries[i],
			   sizeof(bucket.entries[i]));
}

static int64_t key_find_range(const struct sl_cache_key *key)
{
	struct sl_cache_key shared;

	return SL_NODE_LOCK_CLAIMS +
	       sl_hash(key_normalize(key, &shared), RANGE_BITS) * RANGE_SIZE;
}

/* If locks fail for another reason, asking twice is better than not at all. */
bool sl_node_cache_claim(struct sl_node_cache *cache,
			 const struct sl_cache_key *key, int64_t now)
{
	int64_t period =
		now / SL_NS_PER_MS / PERIOD_MS % (RANGE_SIZE - CLAIM_PERIODS);

	return sl_node_file_lock(&cache->file, F_WRLCK,
				 key_find_range(key) + period,
				 CLAIM_PERIODS) != -FI_EAGAIN;
}

void sl_node_cache_release(struct sl_node_cache *cache,
			   const struct sl_cache_key *key)
{
	sl_node_file_lock(&cache->file, F_UNLCK, key_find_range(key),
			  RANGE_SIZE);
}
