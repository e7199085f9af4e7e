/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Path resolution finds the PathRecord to use from a local port to a
 * destination.
 *
 * No call here waits for the subnet administrator (SA), and none makes a fi_*
 * call other than logging. All are thread-safe. The only lock that is taken
 * under the resolver's is that of a lookup's wake.
 */
#ifndef SL_PATH_H
#define SL_PATH_H

#include <netinet/in.h>

#include <infiniband/sa.h>
#include <infiniband/verbs.h>

#include "base/settings.h"
#include "base/wake.h"

/* A RoCE path has this hop limit unless a record gives another. */
#define SL_ROCE_HOP_LIMIT 64

struct sl_resolver;

enum sl_link {
	SL_LINK_INFINIBAND,
	SL_LINK_ROCE,
	SL_LINK_IWARP
};

static inline enum sl_link sl_link_of(const struct ibv_context *context,
				      const struct ibv_port_attr *port)
{
	if (context->device->transport_type == IBV_TRANSPORT_IWARP)
		return SL_LINK_IWARP;
	return port->link_layer == IBV_LINK_LAYER_ETHERNET ? SL_LINK_ROCE
							   : SL_LINK_INFINIBAND;
}

/* The use of a path decides which of its fields the lookup must find. */
enum sl_path_use {
	SL_PATH_CONNECT,  /* a whole record, for RDMA_OPTION_IB_PATH */
	SL_PATH_ACCEPT,	  /* the SL alone, between exactly @slid and @dlid */
	SL_PATH_DATAGRAM, /* an address handle's fields; @dlid is a hint */
};

union sl_ip {
	struct sockaddr sa; /* AF_UNSPEC if there is none */
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/*
 * Numbers are in host order, and are 0 if they are not known. The umad and qp
 * sources accept any port at either end, and accept a LID without a GID. For
 * umad, an empty @device means the first active port, and a zero source means
 * the local port.
 */
struct sl_path_query {
	enum sl_path_use use;
	enum sl_link link;
	char device[IBV_SYSFS_NAME_MAX];
	uint8_t port;
	union ibv_gid sgid, dgid;
	uint16_t slid, dlid;
	/* On InfiniBand, the settings with these names override them. */
	uint16_t pkey;
	uint16_t qos_class; /* on RoCE, the traffic class */
	uint64_t service_id;
	union sl_ip src, dst;
	/*
	 * The caller has a path that works, so the fallback SL does not serve a
	 * lookup that is inconclusive.
	 */
	bool has_last_path;
};

/*
 * This says where a path's SL came from. The values that FI_OFI_SL_PATH_SOURCE
 * can name equal those of the setting. A zeroed struct sl_path has the kernel
 * as its source.
 */
enum sl_path_source {
	SL_PATH_SOURCE_KERNEL = SL_SOURCE_AUTO,
	SL_PATH_SOURCE_FIXED = SL_SOURCE_FIXED,
	SL_PATH_SOURCE_CM = SL_SOURCE_CM,
	SL_PATH_SOURCE_UMAD = SL_SOURCE_UMAD,
	SL_PATH_SOURCE_QP = SL_SOURCE_QP,
	SL_PATH_SOURCE_FILE = SL_SOURCE_FILE,
	SL_PATH_SOURCE_FALLBACK, /* the lookup failed, and a fallback is set */
};

/* Returns the released text for fi_sl_path.source and for JSON. */
const char *sl_path_source_name(enum sl_path_source source);

struct sl_path {
	struct ibv_path_record record; /* in network order */
	enum sl_path_source source;
};

/*
 * The caller owns a lookup, and must not move or free it while it is pending.
 */
struct sl_lookup {
	struct sl_path path;  /* is set if the lookup succeeded */
	struct sl_reason why; /* is set if it failed */
	bool timed_out; /* is also set if the fallback SL then served it */

	/* Only the resolver uses the rest. */
	struct sl_resolver *resolver;
	struct sl_wake *wake;
	struct sl_path_request *request;
	struct sl_lookup *prev, *next;
	struct sl_path_query query;
	const struct sl_row *row;
	enum sl_source_id source;
	bool falling_back;
	int kept_sl; /* or SL_UNSET */
	int answers; /* that it has waited for */
	int64_t started, deadline;
	atomic_int status;
};

/*
 * Callers with equal settings share one resolver, and so one cache. Get may
 * read the path file, and put may wait for a thread, so call neither under a
 * shared lock. The same holds for sl_resolver_remove_domain().
 */
int sl_resolver_get(const struct sl_settings *settings,
		    struct sl_resolver **resolver, struct sl_reason *why);
void sl_resolver_put(struct sl_resolver *resolver);

/*
 * libfabric's memory hooks rewrite the code of munmap(), madvise() and others
 * when the process's first verbs domain opens, and when its last one closes.
 * A thread that is inside such a function crashes. So the resolver's threads
 * must exist only while a domain is open.
 *
 * Call add once a verbs domain is open, and remove before it is closed. Start
 * lookups only between the two. Removing the last domain cancels the pending
 * lookups, waits for the threads to end, and empties the cache.
 *
 * A program that opens no domain while it has a resolver needs neither call.
 */
void sl_resolver_add_domain(struct sl_resolver *resolver);
void sl_resolver_remove_domain(struct sl_resolver *resolver);

/*
 * Returns 1 if the resolver gives the paths on @link, 0 if the kernel does, and
 * -FI_EINVAL if the settings do not fit @link.
 */
int sl_resolver_serves(const struct sl_resolver *resolver, enum sl_link link,
		       struct sl_reason *why);

/*
 * Returns a counter that changes whenever a cached path goes stale. It lives as
 * long as the resolver, and is cheap enough to read for every datagram.
 */
const atomic_uint *sl_resolver_epoch(const struct sl_resolver *resolver);

struct sl_path_counts {
	uint64_t lookups;
	uint64_t hits;	  /* lookups that the cache answered at once */
	uint64_t queries; /* sent to the SA or the kernel, retries included */
	uint64_t retries;
	uint64_t ignored;    /* late, duplicate and foreign replies */
	uint64_t failures;   /* lookups that failed */
	uint64_t fallbacks;  /* lookups that got the fallback SL */
	uint64_t cached;     /* paths in the cache now */
	uint64_t node_hits;  /* answers taken from the node's cache */
	uint64_t node_waits; /* requests that waited for another process */
};

/* Gives the totals of all callers that share the resolver. */
void sl_resolver_counts(struct sl_resolver *resolver,
			struct sl_path_counts *counts);

/*
 * Drops the answer to @query, as after a retry-exceeded error, from the caches
 * of the process and of the node. An answer stays until it is 1 s old, so that
 * connections that break together share the next query. A port event drops
 * answers of any age.
 */
void sl_resolver_forget(struct sl_resolver *resolver,
			const struct sl_path_query *query);

/*
 * Returns what sl_lookup_status() would. If that is -FI_EINPROGRESS, @wake,
 * unless it is NULL, is raised once the lookup has ended.
 */
int sl_lookup_start(struct sl_lookup *lookup, struct sl_resolver *resolver,
		    const struct sl_path_query *query, struct sl_wake *wake);

/*
 * Like sl_lookup_start(), but a query that it causes ends at @deadline, if that
 * comes before its timeout.
 */
int sl_lookup_start_until(struct sl_lookup *lookup,
			  struct sl_resolver *resolver,
			  const struct sl_path_query *query,
			  struct sl_wake *wake, int64_t deadline);

/*
 * Like sl_lookup_start(), for a caller that is using @sl. If the SA still gives
 * that SL, the path has it, even if the SA also gives others. So a path with
 * another SL shows a re-route. This may take up to 128 answers, which all the
 * lookups of the path share, and all within one timeout. It implies
 * @query->has_last_path.
 */
int sl_lookup_start_keeping(struct sl_lookup *lookup,
			    struct sl_resolver *resolver,
			    const struct sl_path_query *query,
			    struct sl_wake *wake, uint8_t sl);

/* Returns 0, -FI_EINPROGRESS, or the error that the lookup failed with. */
static inline int sl_lookup_status(struct sl_lookup *lookup)
{
	return atomic_load(&lookup->status);
}

/*
 * Returns whether @error leaves it open that the path is still there. That
 * includes the cm source's refusals, which a stopped SA causes too.
 */
static inline bool sl_path_error_is_inconclusive(int error,
						 enum sl_path_source source)
{
	return error == -FI_ETIMEDOUT ||
	       (error == -FI_EHOSTUNREACH && source == SL_PATH_SOURCE_CM);
}

static inline bool sl_lookup_is_inconclusive(struct sl_lookup *lookup)
{
	return sl_path_error_is_inconclusive(sl_lookup_status(lookup),
					     lookup->path.source);
}

/*
 * After this call, the resolver uses neither @lookup nor its wake. Call it
 * before freeing either of them or putting the resolver, even if the lookup has
 * ended. It accepts a zeroed lookup.
 */
void sl_lookup_cancel(struct sl_lookup *lookup);

static inline uint8_t sl_path_sl(const struct sl_path *path)
{
	return be16toh(path->record.qosclass_sl) & 0xf;
}

#endif /* SL_PATH_H */
