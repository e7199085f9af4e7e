/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The resolver's internals. lookup.c answers what it can on the caller's
 * thread, and makes a request for the rest. The worker of worker.h sends the
 * requests through the sources, unless share.c finds that another process has
 * asked.
 */
#ifndef SL_RESOLVER_H
#define SL_RESOLVER_H

#include "base/lock.h"
#include "path/file/table.h"
#include "path/source/source.h"

/* On RoCE the SL is the Ethernet priority. */
#define SL_ROCE_SL_MAX 7

/* A local port that a lookup has used. It lives as long as the resolver. */
struct sl_port {
	struct sl_port *next;
	uint32_t number; /* identifies the port in cache keys */
	char device[IBV_SYSFS_NAME_MAX];
	uint8_t port;
	struct sl_streak streak;
};

struct sl_resolver {
	/* The lock of the process's list of resolvers guards these. */
	struct sl_resolver *next;
	int users;

	/* These do not change once the resolver is in use. */
	struct sl_settings settings;
	struct sl_table table;

	atomic_uint epoch;
	atomic_bool fallback_logged, class_logged;

	/*
	 * This is held while the path file loads and while the worker stops,
	 * and is taken before @lock. Only callers that need the outcome wait
	 * for it: another fabric with the same file, or a first domain, which
	 * must not give a request to a worker that is ending.
	 */
	struct sl_mutex setup_lock;
	bool table_loaded;
	int domains;

	/* Every domain takes this, and it guards the rest. */
	struct sl_mutex lock;
	struct sl_cache paths, failures;
	/*
	 * These two have the keys that were forgotten. The worker empties the
	 * second, and marks its keys in the node's cache.
	 */
	struct sl_cache forgotten, newly_forgotten;
	int64_t all_forgotten; /* stands in for a key if memory was short */
	struct sl_port *ports;
	struct sl_path_request *requests; /* hashes all pending ones by key */
	struct sl_path_request *incoming; /* the worker has yet to take these */
	struct sl_worker *worker;
	struct sl_path_counts counts;
	/* The process is a child of fork(), and the worker is in the parent. */
	bool forked;
};

/*
 * Returns the enum sl_source_id that serves @link, or -FI_EINVAL if the
 * settings do not fit it. SL_SOURCE_AUTO means that the kernel chooses the
 * path.
 */
int sl_resolver_source(const struct sl_resolver *resolver, enum sl_link link,
		       struct sl_reason *why);

/* How a request ended. It has either a record or an error with its cause. */
struct sl_outcome {
	const struct ibv_path_record *record;
	int error;
	const char *cause;
	/* These are 0 unless it comes from the node's cache. */
	int64_t asked, answered;
	struct sl_tally tally;
	bool forgotten;
};

/* Fills in what the settings and the link decide. */
void sl_query_apply_settings(struct sl_resolver *resolver,
			     struct sl_path_query *query, int source);

/*
 * The key matches any path between the two ends. With @exact, it matches only a
 * path between the query's LIDs.
 */
struct sl_cache_key sl_query_make_key(const struct sl_path_query *query,
				      const struct sl_port *port, int source,
				      bool exact);

/* The caller of the next six functions holds the resolver's lock. */

/* Finds or adds the local port of @query. Returns NULL if memory is short. */
struct sl_port *sl_resolver_get_port(struct sl_resolver *resolver,
				     const struct sl_path_query *query);

/* Caches the outcome, gives it to the waiting lookups, and frees @request. */
void sl_path_request_end(struct sl_resolver *resolver,
			 struct sl_path_request *request,
			 const struct sl_outcome *outcome);

/* Returns whether sl_resolver_forget() has named @key at @time or later. */
bool sl_resolver_forgot_since(struct sl_resolver *resolver,
			      const struct sl_cache_key *key, int64_t time);

/* Fails the pending lookups that a child has inherited. */
void sl_lookups_fail_inherited(struct sl_resolver *resolver);

/* Passes @request to the worker, and starts the worker if there is none. */
int sl_worker_submit(struct sl_resolver *resolver,
		     struct sl_path_request *request);

void sl_worker_wake(struct sl_worker *worker);

/* Cancels every request, waits for the thread to end, and frees @worker. */
void sl_worker_stop(struct sl_worker *worker);

#endif /* SL_RESOLVER_H */
