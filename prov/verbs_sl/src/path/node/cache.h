/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The node's cache holds the SA's answers for one port, for all the processes
 * of one user. A process claims a key before it asks the SA, and the others
 * wait for its answer.
 *
 * Only the worker's thread uses it, with no lock held. Times are those of
 * sl_now_ns(). The port number in a key is ignored.
 */
#ifndef SL_NODE_CACHE_H
#define SL_NODE_CACHE_H

#include "path/cache.h"
#include "path/node/watch.h"

/* A claim ends about this long after it was last made, or with its process. */
#define SL_NODE_CLAIM_MS 1000

struct sl_node_cache {
	struct sl_node_file file;
	struct sl_node_watch watch;
};

/* A path, or the SA's refusal of one. */
struct sl_node_answer {
	int64_t asked, answered;
	struct sl_tally tally;
	bool refused;
	bool forgotten; /* a process has found that it may not work */
	union {
		struct ibv_path_record record;
		char cause[160];
	};
};

/*
 * Opens the cache with this @name. The caller is already receiving the port's
 * events. The cache must not move while it is open.
 */
int sl_node_cache_open(struct sl_node_cache *cache, const char *name,
		       struct sl_reason *why);

/* Opens the cache of a port of @context. */
int sl_node_cache_open_port(struct sl_node_cache *cache,
			    struct ibv_context *context, uint8_t port,
			    struct sl_reason *why);
void sl_node_cache_close(struct sl_node_cache *cache);

/* Finds the last answer for @key. The caller decides whether it is stale. */
bool sl_node_cache_find(const struct sl_node_cache *cache,
			const struct sl_cache_key *key,
			struct sl_node_answer *answer);

/* Stores @answer, unless the cache has one that was asked for later. */
void sl_node_cache_store(struct sl_node_cache *cache,
			 const struct sl_cache_key *key,
			 const struct sl_node_answer *answer);

/* Marks the answer for @key as forgotten, if it was asked for by @time. */
void sl_node_cache_forget(struct sl_node_cache *cache,
			  const struct sl_cache_key *key, int64_t time);

/* Makes or renews a claim. Returns false if another process has it. */
bool sl_node_cache_claim(struct sl_node_cache *cache,
			 const struct sl_cache_key *key, int64_t now);
void sl_node_cache_release(struct sl_node_cache *cache,
			   const struct sl_cache_key *key);

#endif /* SL_NODE_CACHE_H */
