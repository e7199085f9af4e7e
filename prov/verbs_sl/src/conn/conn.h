/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The connected endpoint. conn.c is the object, conn_cm.c its connection calls
 * and events, and conn_path.c puts its path and settings on the QP. Under rxm,
 * rxm_msg.c has its data calls and rxm_conn.c what outlasts it.
 *
 * sl_cm_lock guards what is not atomic, and the seam's hooks run under it.
 */
#ifndef SL_CONN_H
#define SL_CONN_H

#include "fid/ep.h"
#include "fid/eq.h"

/* The bits of sl_conn.news. */
enum {
	SL_CONN_UP = 1,	  /* FI_CONNECTED is posted */
	SL_CONN_DOWN = 2, /* it can carry nothing more */
	SL_CONN_OVER = 4, /* its last event is posted */
};

/* A listener's address, without the parts of a sockaddr that may vary. */
struct sl_peer_key {
	uint8_t address[16];
	uint64_t port;
};

struct sl_conn {
	struct sl_ep ep;
	struct sl_eq *eq;
	struct sl_event *early; /* what came before it had an EQ */
	atomic_uint news;
	/* Made in advance, so that the end can always be told. */
	struct sl_event *farewell;
	bool started;  /* by fi_connect() or fi_accept() */
	bool connects; /* to @peer, for rxm */
	struct sl_peer_key peer;
	struct sl_cq_fid *grave;

	/* verbs' own fid, which is not ep.core under FI_HOOK. */
	void *id_context;
	/*
	 * verbs' handle, until it is accepted or rejected. Its context is this
	 * connection, and once that is closed the handle itself.
	 */
	struct fid *request;
	struct sl_event *answer; /* the data of a held fi_accept() */

	struct sl_path_query query;
	struct sl_path path;
	_Atomic uint16_t levels;     /* its SL's bit, once it has one */
	struct sl_lookup *lookup;    /* while it is pending, or if it failed */
	int route_error;	     /* what the seam's hook told verbs */
	struct sl_conn *prev, *next; /* in eq->resolving, if prev is set */
};

static inline struct sl_conn *sl_conn_of(struct fid *fid)
{
	return container_of(fid, struct sl_conn, ep.fid.fid);
}

int sl_conn_open(struct sl_domain *domain, const struct fi_info *info,
		 struct fid_ep **fid, void *context);
int sl_conn_enable(struct sl_conn *conn);
int sl_conn_setname(fid_t fid, void *addr, size_t addrlen);

/* conn_cm.c */
extern struct fi_ops_cm sl_conn_cm_ops;

/* Takes over an event about a connected endpoint. */
void sl_conn_deliver(struct sl_event *event);

/* Carries on with those connections of @eq whose lookups have ended. */
void sl_conn_resume(struct sl_eq *eq);

/* Posts FI_SHUTDOWN, once, and not before FI_CONNECTED. Needs no lock. */
void sl_conn_went_down(struct sl_ep *ep);

/* conn_path.c */
extern const struct sl_seam_hooks sl_conn_hooks;

/*
 * Starts to look for the connection's path. After -FI_EINPROGRESS, ask
 * sl_conn_path_status() whenever the EQ is woken.
 */
int sl_conn_find_path(struct sl_conn *conn, enum sl_path_use use);
int sl_conn_path_status(struct sl_conn *conn);
void sl_conn_cancel_path(struct sl_conn *conn);

/* Has the kernel connect on conn->path. */
int sl_conn_set_route(struct sl_conn *conn);

/*
 * conn_facts.c: what reports and fi_sl_get_path() will say of the connection.
 */
void sl_conn_note_listener(struct sl_conn *conn, const struct sockaddr *addr);
void sl_conn_note_query(struct sl_conn *conn, const struct sl_path_query *query,
			uint16_t lid);
void sl_conn_note_path(struct sl_conn *conn);
void sl_conn_note_attributes(struct sl_conn *conn,
			     const struct ibv_qp_attr *attr, int mask);
sl_path_fn sl_conn_get_path;

/* rxm_msg.c */
extern struct fi_ops_msg sl_rxm_msg_ops;

/*
 * rxm_conn.c: rxm connects again for ever, unless one of its calls fails.
 * So a failure to find a path is kept, and fails the peer's next fi_enable(),
 * which comes before rxm has posted any receives.
 */
void sl_conn_note_peer(struct sl_conn *conn, const struct sockaddr *addr);
void sl_conn_keep_setback(struct sl_conn *conn, int err);
int sl_conn_take_setback(struct sl_conn *conn);

/* Refusals are tried again, as the peer may be starting. Warns if they last. */
void sl_conn_count_refusal(struct sl_conn *conn);
void sl_setbacks_free(struct sl_setback **setbacks);

/*
 * rxm goes on calling an endpoint that it has closed, while it drains @cq. So
 * the CQ keeps the bare struct for a while, and frees it.
 */
void sl_conn_bury(struct sl_conn *conn, struct sl_cq_fid *cq);

#endif /* SL_CONN_H */
