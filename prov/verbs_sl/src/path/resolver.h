/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Inside the resolver. lookup.c answers what it can on the caller's thread and
 * turns the rest into questions, which worker.c puts to the askers.
 */
#ifndef SL_RESOLVER_H
#define SL_RESOLVER_H

#include "path/asker.h"
#include "path/file/table.h"

/* On RoCE the SL is the Ethernet priority. */
#define SL_ROCE_LEVEL_MAX 7

/* A local port that was asked from. It lives as long as the resolver. */
struct sl_port {
	struct sl_port *next;
	uint32_t number;
	char device[IBV_SYSFS_NAME_MAX];
	uint8_t port;
};

struct sl_resolver {
	/* Under the lock of the list of resolvers. */
	struct sl_resolver *next;
	int users;

	/* Constant. */
	struct sl_settings settings;
	struct sl_table table;

	atomic_uint epoch;
	atomic_bool fallback_logged, class_logged;

	/*
	 * Taken before @lock. It is held while the worker stops, so that a new
	 * domain cannot hand a request to a worker that is ending.
	 */
	pthread_mutex_t domains_lock;
	int domains;

	pthread_mutex_t lock;
	struct sl_cache paths, failures;
	struct sl_port *ports;
	struct sl_path_request *questions; /* all that are open, by key */
	struct sl_path_request
		*incoming; /* those that the worker has yet to see */
	struct sl_worker *worker;
	struct sl_path_counts counts;
	/* This is a child, and the worker stayed with the parent. */
	bool forked;
};

/* An enum sl_source_id; SL_SOURCE_AUTO leaves the path to the kernel. */
int sl_resolver_source(const struct sl_resolver *resolver, enum sl_link link,
		       struct sl_reason *why);

/* The next three need the lock. */

/* Hands the outcome to the waiters, caches it, and frees @question. */
void sl_question_end(struct sl_resolver *resolver,
		     struct sl_path_request *question,
		     const struct ibv_path_record *record, int error,
		     const char *cause);

/* Fails the pending lookups that a child has inherited. */
void sl_lookups_orphan(struct sl_resolver *resolver);

/* Starts the worker if need be, and tells it of @question. */
int sl_worker_submit(struct sl_resolver *resolver,
		     struct sl_path_request *question);

void sl_worker_stop(struct sl_worker *worker);

#endif /* SL_RESOLVER_H */
