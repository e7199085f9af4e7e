/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The parts of a connection that conn.c uses. They are private to conn/. */
#ifndef SL_ROUTE_H
#define SL_ROUTE_H

#include "conn/conn.h"

/* route.c */

/* Starts to look the path up. If the kernel chooses it, there is no lookup. */
int sl_conn_start_lookup(struct sl_conn *conn, enum sl_path_use use);

/*
 * Returns -FI_EINPROGRESS, or 0 once conn->path is set. After a failure,
 * conn->lookup stays, and says why.
 */
int sl_conn_poll_lookup(struct sl_conn *conn);
void sl_conn_stop_lookup(struct sl_conn *conn);

/* Has the kernel connect on conn->path. */
int sl_conn_set_route(struct sl_conn *conn);

/* describe.c: these note what reports and fi_sl_get_path() will say. */
void sl_conn_note_peer(struct sl_conn *conn, const struct sockaddr *addr);
void sl_conn_note_query(struct sl_conn *conn, const struct sl_path_query *query,
			uint16_t lid);
void sl_conn_note_path(struct sl_conn *conn);
void sl_conn_note_attributes(struct sl_conn *conn, const struct ibv_qp *qp,
			     const struct ibv_qp_attr *attr, int mask);

#endif /* SL_ROUTE_H */
