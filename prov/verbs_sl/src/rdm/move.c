/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Moves a connection to a new service level, which takes a new QP.
 *
 * Each end holds back its work, and sends a pause packet. Once its own has been
 * acknowledged and the peer's has arrived, every write of both ends is known to
 * be done. It then connects again as after a break, with nothing in doubt.
 */
#include "rdm/post.h"

/* This leaves the posting to the next progress, so the watchdog may call it. */
static void conn_pause(struct sl_rdm_conn *conn)
{
	conn->pause.is_on = true;
	sl_rdm_flush_later(conn);
}

bool sl_rdm_move(struct sl_rdm_conn *conn)
{
	if (conn->ended)
		return true;
	if (!conn->replays)
		return false;
	conn_pause(conn);
	/* An idle endpoint posts what waits only with its events. */
	conn->ep->last_cm_us = 0;
	sl_cq_wake_sleepers(&conn->ep->cq);
	return true;
}

static void conn_end_if_drained(struct sl_rdm_conn *conn)
{
	if (!conn->pause.is_acknowledged || !conn->pause.has_arrived)
		return;
	sl_ep_diag_expect_flush(&conn->diag, SL_FAILURE_REPLACED);
	sl_rdm_conn_end(conn);
}

void sl_rdm_pause_sent(struct sl_rdm_conn *conn)
{
	/* A replay also ends the pause packet of an earlier QP. */
	if (!conn->established || conn->ended)
		return;
	conn->pause.is_acknowledged = true;
	conn_end_if_drained(conn);
}

const char *sl_rdm_pause_arrived(struct sl_rdm_conn *conn)
{
	if (!conn->remote.replay.id || !conn->replay_id)
		return "a pause packet came from a peer that does not replay";
	conn_pause(conn);
	conn->pause.has_arrived = true;
	conn_end_if_drained(conn);
	return NULL;
}
