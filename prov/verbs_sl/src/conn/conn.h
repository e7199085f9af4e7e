/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The life of one RC connection: its path, its QP's attributes, and how it
 * ends.
 *
 *   IDLE -> RESOLVING_ADDRESS -> [FINDING_PATH] -> CONNECTING -> ESTABLISHED
 *   REQUESTED -> [FINDING_REVERSE_PATH] -> ACCEPTING ----------> ESTABLISHED
 *
 * Any of these can go to ENDED, and a request that ends before it is accepted
 * goes to WITHDRAWN. CLOSED is the last.
 *
 * The owner has the CM id and the QP. It makes the calls that send CM messages,
 * and passes the events on. It serialises all calls but sl_conn_qp_failed(),
 * and calls sl_report_store_finish() once it has released its lock.
 */
#ifndef SL_CONN_H
#define SL_CONN_H

#include <rdma/rdma_cma.h>

#include "health/ep_diag.h"

enum sl_conn_state {
	SL_CONN_IDLE,
	SL_CONN_RESOLVING_ADDRESS,
	SL_CONN_FINDING_PATH,
	SL_CONN_CONNECTING,
	SL_CONN_REQUESTED,
	SL_CONN_FINDING_REVERSE_PATH,
	SL_CONN_ACCEPTING,
	SL_CONN_ESTABLISHED,
	SL_CONN_WITHDRAWN,
	SL_CONN_ENDED,
	SL_CONN_CLOSED,
};

/* How a connection has ended. */
struct sl_conn_end {
	int err; /* positive; 0 if it was shut down, or its QP failed */
	int prov_errno;
	uint32_t report;
	const void *data; /* the peer's reject data */
	size_t len;
	/* It failed here or for lack of a path, so an early retry would too. */
	bool needs_backoff;
};

struct sl_conn;

struct sl_conn_owner {
	/* Sends the reply to the peer's request. */
	int (*accept)(struct sl_conn *conn, const void *data, size_t len);
	/* This gets the argument of sl_conn_established(), and comes first. */
	void (*established)(struct sl_conn *conn, void *event);
	/* This is called at most once, and from any thread if end->err is 0. */
	void (*ended)(struct sl_conn *conn, const struct sl_conn_end *end);
};

struct sl_conn {
	/* The owner sets these, before it connects or accepts. */
	const struct sl_conn_owner *owner;
	struct sl_qp *qp;
	struct sl_ep_diag *diag;
	const struct sl_settings *settings;
	struct rdma_cm_id *id;
	/* The owner resumes this one's waiters whenever it has been raised. */
	struct sl_wake *wake;
	int tos; /* or SL_UNSET */
	/* Listeners have ephemeral ports, so all should share a cached path. */
	bool omits_service_id;

	atomic_int state;
	struct sl_path_query query;
	struct sl_path path;
	_Atomic uint16_t sl_mask; /* its SL's bit, once the QP has one */
	struct sl_lookup *lookup;
	struct sl_waiter waiter; /* it is on @wake while there is a lookup */
	int route_error;	 /* what sl_conn_resolve_route() returned */
	void *reply;		 /* to send once the reverse path is known */
	size_t reply_len;
};

/* @conn is zeroed, and @requested says that it is for a peer's request. */
void sl_conn_init(struct sl_conn *conn, bool requested);

static inline enum sl_conn_state sl_conn_state(struct sl_conn *conn)
{
	return atomic_load(&conn->state);
}

/* Returns whether the owner has begun to connect or accept. */
static inline bool sl_conn_is_started(struct sl_conn *conn)
{
	enum sl_conn_state state = sl_conn_state(conn);

	return state != SL_CONN_IDLE && state != SL_CONN_REQUESTED &&
	       state != SL_CONN_WITHDRAWN;
}

/* What the owner does. */

/* Call this before connecting or accepting, with no shared lock held. */
void sl_conn_prepare(struct sl_conn *conn);

/* The owner is about to resolve @peer. If it cannot start that, it undoes. */
int sl_conn_begin_connect(struct sl_conn *conn, const struct sockaddr *peer);
void sl_conn_undo_connect(struct sl_conn *conn);

/*
 * Stands in for rdma_resolve_route(). After 0, either the route's event
 * follows, or the connection ends.
 */
int sl_conn_resolve_route(struct sl_conn *conn, int timeout);

/*
 * Finds the reverse path, and has the owner send @data as the reply. An error
 * leaves the request as it was. If there is no path, the connection ends.
 */
int sl_conn_accept(struct sl_conn *conn, const void *data, size_t len);

/* Ends the connection with @ret, and rejects an unanswered request. */
void sl_conn_abort(struct sl_conn *conn, int ret);

/*
 * Begins to shut the connection down. Returns true if the owner must go on to
 * disconnect and halt the QP, and false if it was still waiting for a path.
 */
bool sl_conn_shutdown(struct sl_conn *conn);

/* The owner has rejected the request. */
void sl_conn_rejected(struct sl_conn *conn);

/* Afterwards the connection calls its owner no more, and ignores events. */
void sl_conn_close(struct sl_conn *conn);

/* What the owner has seen. */

/* Returns false if the connection has ended already. */
bool sl_conn_established(struct sl_conn *conn, void *event);
void sl_conn_disconnected(struct sl_conn *conn);

/* The CM has reported the error in @end. */
void sl_conn_failed(struct sl_conn *conn, struct sl_conn_end *end);

/* Call this from any thread, after the QP has been halted. */
void sl_conn_qp_failed(struct sl_conn *conn);

/* route.c */

/* Puts the path and the settings into the attributes that @mask selects. */
void sl_conn_modify_qp(struct sl_conn *conn, const struct ibv_qp *qp,
		       struct ibv_qp_attr *attr, int mask);

/* describe.c */

/* Serves fi_sl_get_path(), from any thread. */
int sl_conn_get_path(struct sl_conn *conn, struct fi_sl_path *path);

#endif /* SL_CONN_H */
