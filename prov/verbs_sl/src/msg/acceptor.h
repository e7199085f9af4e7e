/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sends the replies of the fi_accept() calls that had to wait for their path.
 * After that call a program may read only its CQ, or nothing, so an EQ read
 * cannot do it.
 *
 * A domain gets its acceptor with its first accept, and the thread only when
 * one has to wait.
 */
#ifndef SL_ACCEPTOR_H
#define SL_ACCEPTOR_H

#include "conn/conn.h"
#include "fid/domain.h"

/* Serves fi_accept(), as sl_conn_accept() does. Needs sl_cm_lock. */
int sl_acceptor_accept(struct sl_domain *domain, struct sl_conn *conn,
		       const void *data, size_t len);

/* Ends the thread, once the domain has no endpoints. No lock may be held. */
void sl_acceptor_close(struct sl_domain *domain);

#endif /* SL_ACCEPTOR_H */
