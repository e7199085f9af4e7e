/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The interface of a source that sends queries: cm, umad or qp. A source makes
 * single attempts on one local port. The worker paces and repeats them. Every
 * call here is made on the worker's thread, with no lock held.
 */
#ifndef SL_SOURCE_H
#define SL_SOURCE_H

#include "path/cache.h"
#include "path/record.h"

/* At most this many attempts await a reply on one port. */
#define SL_QUERY_WINDOW 64

enum sl_path_request_state {
	SL_REQUEST_NEW,	    /* it waits for room to make its first attempt */
	SL_REQUEST_RETRY,   /* it waits for room to make another attempt */
	SL_REQUEST_SENT,    /* it waits for a reply */
	SL_REQUEST_BACKOFF, /* it pauses before the next attempt */
	SL_REQUEST_WAITING, /* it waits for another process of the node */
	SL_REQUEST_STATES
};

/* All pending lookups with the same cache key share one request. */
struct sl_path_request {
	/* The LIDs, QoS class and service ID in this query come from @key. */
	struct sl_path_query query;
	/* The source owns this, from send_query() until release(). */
	void *priv;

	/* The resolver's lock guards these. */
	struct sl_cache_key key;
	UT_hash_handle hh;
	struct sl_lookup *waiters;

	/* Only the worker's thread uses the rest, once it has the request. */
	struct sl_path_request *prev, *next;
	struct sl_source_port *source_port;
	enum sl_path_request_state state;
	int64_t created;
	int64_t deadline; /* the request fails at this time */
	int64_t due;	  /* the present state ends at this time */
	int64_t claimed; /* when its claim in the node's cache was made, or 0 */
	int64_t asked;	 /* the sl_now_ns() of its first attempt, or 0 */
	int attempts, timeouts, backoffs, waits;
	/* The request fails with these if it reaches its deadline. */
	int error;
	const char *cause;
};

struct sl_source {
	const struct sl_source_ops *ops;
	int fd; /* is readable when progress() has work */
};

struct sl_source_ops {
	/* The source may raise @wake to have progress() called. */
	int (*open)(struct sl_source **source, const char *device, uint8_t port,
		    struct sl_wake *wake, struct sl_reason *why);
	/* The worker releases every request before it calls this. */
	void (*close)(struct sl_source *source);
	/*
	 * Starts an attempt, which the worker repeats after @wait ms. Returns
	 * -FI_EALREADY if nothing was sent and the worker should wait as if it
	 * had been, or -FI_EAGAIN if it should back off. Any other error fails
	 * the request with @why.
	 */
	int (*send_query)(struct sl_source *source,
			  struct sl_path_request *request, int wait,
			  struct sl_reason *why);
	/*
	 * Returns whether the kernel or ibacm is still repeating the last
	 * attempt. The worker then leaves it in flight. This may be NULL.
	 */
	bool (*is_repeating)(struct sl_source *source,
			     const struct sl_path_request *request);
	/* Frees @request->priv. Later replies to the request are ignored. */
	void (*release)(struct sl_source *source,
			struct sl_path_request *request);
	/*
	 * Reads replies, and returns how many it ignored. After an error, the
	 * worker closes the source and opens it again.
	 */
	int (*progress)(struct sl_source *source);
	/*
	 * Returns another descriptor that is readable when progress() has work,
	 * or -1. This may be NULL.
	 */
	int (*second_fd)(struct sl_source *source);
	/* Returns whether the SA's address has changed. This may be NULL. */
	bool (*sm_moved)(struct sl_source *source);
	int max_wait_ms; /* limits the wait of one attempt */
};

extern const struct sl_source_ops sl_cm_source_ops, sl_umad_source_ops,
	sl_qp_source_ops;

/* progress() calls these to end @request. Both release and free it. */
void sl_path_request_complete(struct sl_path_request *request,
			      const struct ibv_path_record *record);
void sl_path_request_fail(struct sl_path_request *request, int error,
			  const char *cause);

/* Repeats @request after a pause. @cause must be a constant string. */
void sl_path_request_retry(struct sl_path_request *request, int error,
			   const char *cause);

#endif /* SL_SOURCE_H */
