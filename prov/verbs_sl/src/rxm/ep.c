/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What rxm needs of a connection that has failed or been closed. */
#include <stdlib.h>
#include <string.h>

#include <infiniband/ib.h>

#include "base/clock.h"
#include "conn/conn.h"
#include "fid/cq.h"
#include "fid/nosys.h"

/* A setback fails every try at first, and later only the first try. */
#define PAUSE_MS 2000
#define SETBACK_MS 60000

/* Connections that cross are refused too, but not again and again. */
#define STREAK_MIN 8
#define STREAK_GAP_MS 10000

struct sl_setback {
	struct sl_peer_key peer;
	int err;
	int64_t at;
	bool told;

	int64_t first_refusal, last_refusal;
	uint64_t refusals;
	bool warned;
	UT_hash_handle hh;
};

void sl_conn_note_peer(struct sl_conn *conn, const struct sockaddr *addr)
{
	const struct sockaddr_ib *ib = (const void *) addr;
	const union sl_ip *ip = (const void *) addr;
	struct sl_peer_key *key = &conn->peer;

	memset(key, 0, sizeof(*key));
	if (!addr)
		return;
	conn->connects = true;
	if (addr->sa_family == AF_INET) {
		memcpy(key->address, &ip->in.sin_addr, sizeof(ip->in.sin_addr));
		key->port = ip->in.sin_port;
	} else if (addr->sa_family == AF_INET6) {
		memcpy(key->address, &ip->in6.sin6_addr, sizeof(key->address));
		key->port = ip->in6.sin6_port;
	} else if (addr->sa_family == AF_IB) {
		memcpy(key->address, &ib->sib_addr, sizeof(key->address));
		key->port = ib->sib_sid;
	}
}

static struct sl_setback *find_setback(struct sl_conn *conn)
{
	struct sl_setback *setback = NULL;

	if (conn->connects)
		HASH_FIND(hh, conn->eq->setbacks, &conn->peer,
			  sizeof(conn->peer), setback);
	return setback;
}

static struct sl_setback *need_setback(struct sl_conn *conn)
{
	struct sl_setback *setback = find_setback(conn);

	if (setback || !conn->connects)
		return setback;
	setback = calloc(1, sizeof(*setback));
	if (!setback)
		return NULL;
	setback->peer = conn->peer;
	HASH_ADD(hh, conn->eq->setbacks, peer, sizeof(setback->peer), setback);
	if (setback->hh.tbl)
		return setback;
	free(setback);
	return NULL;
}

int sl_conn_take_setback(struct sl_conn *conn)
{
	struct sl_setback *setback = find_setback(conn);
	bool told;

	if (!setback || !setback->err)
		return 0;
	told = setback->told;
	setback->told = true;
	return sl_now_ms() - setback->at < (told ? PAUSE_MS : SETBACK_MS)
		       ? -setback->err
		       : 0;
}

void sl_conn_keep_setback(struct sl_conn *conn, int err)
{
	struct sl_setback *setback = need_setback(conn);

	if (!setback)
		return;
	setback->err = err == FI_EAGAIN ? FI_EHOSTUNREACH : err;
	setback->at = sl_now_ms();
	setback->told = false;
}

void sl_conn_count_refusal(struct sl_conn *conn)
{
	int timeout = conn->ep.domain->fabric->settings.stall_timeout;
	struct sl_sighting seen = {.kind = SL_FAILURE_REFUSALS,
				   .err = FI_EAGAIN};
	struct sl_setback *setback = timeout ? need_setback(conn) : NULL;
	int64_t now = sl_now_ms();

	if (!setback)
		return;
	if (now - setback->last_refusal > STREAK_GAP_MS) {
		setback->first_refusal = now;
		setback->refusals = 0;
		setback->warned = false;
	}
	setback->last_refusal = now;
	seen.stalled_ms = now - setback->first_refusal;
	if (++setback->refusals < STREAK_MIN || seen.stalled_ms < timeout ||
	    setback->warned)
		return;
	setback->warned = true;
	sl_witness_report(&conn->ep, &seen);
}

void sl_setbacks_free(struct sl_setback **setbacks)
{
	struct sl_setback *setback = *setbacks, *next;

	HASH_CLEAR(hh, *setbacks);
	for (; setback; setback = next) {
		next = setback->hh.next;
		free(setback);
	}
}

/* rxm frees a buffer when its receive is cancelled, not when it is refused. */
static ssize_t closed_recv(struct fid_ep *fid, void *buf, size_t len,
			   void *desc, fi_addr_t src, void *context)
{
	struct sl_conn *conn = sl_conn_of(&fid->fid);
	struct sl_progress *progress = &conn->ep.domain->progress;
	int ret;

	sl_progress_lock(progress);
	ret = sl_op_pool_stock(&progress->pool);
	if (!ret) {
		struct sl_op *op = sl_op_get(&progress->pool);

		op->queue = NULL;
		sl_rq_track(op, context, sl_rq_op_flags(FI_COMPLETION));
		sl_cq_abort(&conn->grave->cq, op, IBV_WC_WR_FLUSH_ERR);
	}
	sl_progress_unlock(progress);
	return ret;
}

static struct fi_ops_msg closed_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = closed_recv,
	.recvv = SL_NOSYS,
	.recvmsg = SL_NOSYS,
	.send = SL_NOTCONN,
	.sendv = SL_NOTCONN,
	.sendmsg = SL_NOTCONN,
	.inject = SL_NOTCONN,
	.senddata = SL_NOTCONN,
	.injectdata = SL_NOTCONN,
};

void sl_conn_bury(struct sl_conn *conn, struct sl_cq_fid *cq)
{
	conn->ep.fid.msg = &closed_msg_ops;
	conn->grave = cq;
	sl_domain_lock(conn->ep.domain);
	free(cq->graves[cq->next_grave]);
	cq->graves[cq->next_grave] = conn;
	cq->next_grave = (cq->next_grave + 1) % SL_COUNT(cq->graves);
	sl_domain_unlock(conn->ep.domain);
}
