/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A probe is an empty write. It takes no credit and needs no help from the
 * peer's program, so it fails only if the connection is lost.
 *
 * An operation that waits for a packet has nothing on the device that could
 * fail. Without a probe it would wait for ever if the peer's host died, or if
 * the peer's disconnection was lost with the link.
 */
#include "base/clock.h"
#include "rdm/post.h"

struct sl_rdm_wr *sl_rdm_probe_new(struct sl_rdm_conn *conn)
{
	struct sl_rdm_wr *wr = sl_rdm_rma_new(conn, NULL, IBV_WR_RDMA_WRITE,
					      &(struct sl_iov){0}, 0, 0);

	if (wr)
		wr->is_probe = true;
	return wr;
}

static bool conn_needs_probe(struct sl_rdm_conn *conn)
{
	if (!conn->established || conn->ended ||
	    sl_sq_awaits_completion(&conn->qp.sq))
		return false;
	if (conn->deferred)
		return !conn->deferred->is_probe;
	return conn->awaiting || conn->credit_wait_start || conn->pause.is_on;
}

void sl_rdm_probe_peers(struct sl_rdm_ep *ep)
{
	int interval = ep->domain->domain.fabric->settings.stall_timeout;
	int64_t now = sl_now_coarse_us() / 1000;
	struct sl_rdm_conn *conn;

	if (!interval || now - ep->last_probe_ms < interval)
		return;
	ep->last_probe_ms = now;
	DL_FOREACH(ep->conns, conn) {
		struct sl_rdm_wr *wr =
			conn_needs_probe(conn) ? sl_rdm_probe_new(conn) : NULL;

		if (!wr)
			continue;
		/* It overtakes the packets that wait for credit. */
		DL_PREPEND(conn->deferred, wr);
		sl_rdm_flush(conn);
	}
}
