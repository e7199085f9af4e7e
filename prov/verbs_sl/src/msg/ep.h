/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The connected endpoint, FI_EP_MSG. ep.c is the object. cm.c has its
 * connection calls, and joins verbs' events and the seam's hooks to conn/.
 * send.c, rma.c and atomic.c have its data calls.
 *
 * sl_cm_lock guards @conn and what follows it. The seam's hooks run under it.
 */
#ifndef SL_MSG_EP_H
#define SL_MSG_EP_H

#include <rdma/fi_cm.h>

#include "conn/conn.h"
#include "fid/ep.h"

struct sl_msg_ep {
	struct sl_ep ep;
	struct sl_conn conn;
	struct sl_eq *eq;
	bool eq_is_polled; /* its owner keeps reading the EQ after an accept */
	struct sl_eq_client eq_client;
	struct sl_eq_port_errors port_errors;
	struct sl_event *early_events; /* those that came before it had an EQ */
	/* This is made in advance, so that posting it cannot fail. */
	struct sl_event *shutdown_event;

	void *id_context;    /* verbs' own fid, which FI_HOOK hides */
	struct fid *request; /* verbs' handle, until verbs has answered it */
};

static inline struct sl_msg_ep *sl_msg_ep_of(struct fid *fid)
{
	return container_of(fid, struct sl_msg_ep, ep.fid.fid);
}

int sl_msg_ep_open(struct sl_domain *domain, const struct fi_info *info,
		   struct fid_ep **fid, void *context);

/* The rest lets another kind of endpoint build on this one. */

/* Opens an endpoint whose @ep->ep has been through sl_ep_init(). */
int sl_msg_ep_start(struct sl_msg_ep *ep, const struct fi_info *info,
		    const struct sl_conn_owner *owner);

/* Closes @ep, but does not free it. */
void sl_msg_ep_cleanup(struct sl_msg_ep *ep);

/* This binds as fi_ep_bind() does, but an EQ gets no port errors. */
int sl_msg_ep_bind(struct sl_msg_ep *ep, struct fid *other, uint64_t flags);
int sl_msg_ep_enable(struct sl_msg_ep *ep);
int sl_msg_ep_setname(fid_t fid, void *addr, size_t addrlen);
sl_count_fn sl_msg_ep_count;
sl_path_fn sl_msg_ep_get_path;

/* cm.c */
extern struct fi_ops_cm sl_msg_cm_ops;
extern const struct sl_seam_hooks sl_msg_seam_hooks;

int sl_msg_ep_getname(fid_t fid, void *addr, size_t *addrlen);
int sl_msg_ep_getpeer(struct fid_ep *fid, void *addr, size_t *addrlen);
int sl_msg_ep_connect(struct fid_ep *fid, const void *addr, const void *param,
		      size_t paramlen);
int sl_msg_ep_accept(struct fid_ep *fid, const void *param, size_t paramlen);
int sl_msg_ep_shutdown(struct fid_ep *fid, uint64_t flags);

/* Takes sl_cm_lock, and calls sl_conn_abort(). */
void sl_msg_ep_abort(struct sl_msg_ep *ep, int ret);

void sl_msg_ep_deliver(struct sl_event *event);
void sl_msg_ep_qp_failed(struct sl_ep *ep);

/* These three are the entries of struct sl_conn_owner. */
int sl_msg_ep_send_reply(struct sl_conn *conn, const void *data, size_t len);
void sl_msg_ep_post_connected(struct sl_conn *conn, void *event);
void sl_msg_ep_post_end(struct sl_conn *conn, const struct sl_conn_end *end);

/* The data calls. */
extern struct fi_ops_msg sl_msg_ops, sl_msg_ops_locked;
extern struct fi_ops_rma sl_rma_ops;
extern struct fi_ops_atomic sl_atomic_ops;

ssize_t sl_msg_ep_post(struct sl_ep *ep, struct sl_send *send, fi_addr_t dest);
int sl_query_atomic(struct fid_domain *domain, enum fi_datatype datatype,
		    enum fi_op op, struct fi_atomic_attr *attr, uint64_t flags);

#endif /* SL_MSG_EP_H */
