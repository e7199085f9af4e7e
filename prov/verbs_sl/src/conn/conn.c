/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A connection's states. */
#include <stdlib.h>
#include <string.h>

#include "conn/route.h"
#include "verbs/internals.h"

#define STATE(name) (1U << SL_CONN_##name)
#define STATES_OVER (STATE(WITHDRAWN) | STATE(ENDED) | STATE(CLOSED))

static const struct {
	const char *name;
	unsigned int
		next; /* the states that may follow, besides the last two */
} states[] = {
	[SL_CONN_IDLE] = {"IDLE", STATE(RESOLVING_ADDRESS)},
	[SL_CONN_RESOLVING_ADDRESS] = {"RESOLVING_ADDRESS",
				       STATE(IDLE) | STATE(FINDING_PATH) |
					       STATE(CONNECTING)},
	[SL_CONN_FINDING_PATH] = {"FINDING_PATH", STATE(CONNECTING)},
	[SL_CONN_CONNECTING] = {"CONNECTING", STATE(ESTABLISHED)},
	[SL_CONN_REQUESTED] = {"REQUESTED", STATE(FINDING_REVERSE_PATH) |
						    STATE(ACCEPTING) |
						    STATE(WITHDRAWN)},
	[SL_CONN_FINDING_REVERSE_PATH] = {"FINDING_REVERSE_PATH",
					  STATE(ACCEPTING)},
	[SL_CONN_ACCEPTING] = {"ACCEPTING", STATE(ESTABLISHED)},
	[SL_CONN_ESTABLISHED] = {"ESTABLISHED", 0},
	[SL_CONN_WITHDRAWN] = {"WITHDRAWN", 0},
	[SL_CONN_ENDED] = {"ENDED", 0},
	[SL_CONN_CLOSED] = {"CLOSED", 0},
};

/* This reject data tells an ofi_sl peer that trying again will not help. */
static const char no_reverse_path[23] = SL_NAME ": no path back";

/*
 * Returns false if the state is not @from. Another thread can change only
 * ESTABLISHED, and only to ENDED.
 */
static bool conn_move(struct sl_conn *conn, enum sl_conn_state from,
		      enum sl_conn_state to)
{
	int expected = from;

	SL_ASSERT(from != SL_CONN_CLOSED);
	SL_ASSERT((states[from].next | STATE(ENDED) | STATE(CLOSED)) >> to & 1);
	if (!atomic_compare_exchange_strong(&conn->state, &expected, to))
		return false;
	SL_DBG(FI_LOG_EP_CTRL, "connection %p: %s -> %s\n", (void *) conn,
	       states[from].name, states[to].name);
	return true;
}

static void conn_set_state(struct sl_conn *conn, enum sl_conn_state to)
{
	while (!conn_move(conn, sl_conn_state(conn), to))
		continue;
}

static bool conn_is_in(struct sl_conn *conn, unsigned int state_mask)
{
	return state_mask >> sl_conn_state(conn) & 1;
}

/* Returns true if it ended the connection, and the owner must be told. */
static bool conn_claim_end(struct sl_conn *conn)
{
	enum sl_conn_state state = sl_conn_state(conn);

	if (STATES_OVER >> state & 1)
		return false;
	return conn_move(conn, state,
			 state == SL_CONN_REQUESTED ? SL_CONN_WITHDRAWN
						    : SL_CONN_ENDED);
}

/* The halt ends what is in flight now, and not when its retries run out. */
static void conn_halt(struct sl_conn *conn)
{
	sl_conn_stop_lookup(conn);
	sl_qp_halt(conn->qp);
}

/* A failure has a @no_path_reason exactly if it is for lack of a path. */
static void conn_report(struct sl_conn *conn, struct sl_conn_end *end,
			const char *no_path_reason)
{
	struct sl_failure failure = {
		.kind = no_path_reason ? SL_FAILURE_NO_PATH
				       : SL_FAILURE_CONNECT,
		.err = end->err,
		.prov_errno = end->prov_errno,
		.fatal = true,
		.detail = no_path_reason,
	};

	end->needs_backoff |= no_path_reason != NULL;
	end->report = sl_ep_diag_report(conn->diag, &failure);
}

static void conn_fail_locally(struct sl_conn *conn, int ret,
			      const char *no_path_reason)
{
	struct sl_conn_end end = {
		.err = -ret, .prov_errno = -ret, .needs_backoff = true};
	bool is_first = conn_claim_end(conn);

	/* The owner has answered a request, so it is more than withdrawn. */
	conn_move(conn, SL_CONN_WITHDRAWN, SL_CONN_ENDED);
	if (is_first)
		conn_report(conn, &end, no_path_reason);
	conn_halt(conn);
	if (is_first)
		conn->owner->ended(conn, &end);
}

static bool conn_owes_reply(struct sl_conn *conn)
{
	return conn_is_in(conn, STATE(REQUESTED) | STATE(FINDING_REVERSE_PATH));
}

static void conn_lookup_failed(struct sl_conn *conn, int ret)
{
	if (conn_owes_reply(conn))
		sl_verbs_reject(conn->id, no_reverse_path,
				sizeof(no_reverse_path));
	conn_fail_locally(conn, ret, conn->lookup->why.text);
}

void sl_conn_abort(struct sl_conn *conn, int ret)
{
	if (conn_is_in(conn, STATE(CLOSED)))
		return;
	if (conn_owes_reply(conn))
		rdma_reject(conn->id, NULL, 0);
	conn_fail_locally(conn, ret, NULL);
}

static int conn_send_reply(struct sl_conn *conn, const void *data, size_t len)
{
	int ret = conn->owner->accept(conn, data, len);

	if (ret)
		return ret;
	conn_set_state(conn, SL_CONN_ACCEPTING);
	sl_qp_start_sending(conn->qp);
	return 0;
}

static int conn_use_path(struct sl_conn *conn)
{
	int ret = sl_conn_set_route(conn);

	if (!ret)
		conn_set_state(conn, SL_CONN_CONNECTING);
	return ret;
}

static void conn_resume(struct sl_waiter *waiter)
{
	struct sl_conn *conn = container_of(waiter, struct sl_conn, waiter);
	int ret = sl_conn_poll_lookup(conn);

	SL_ASSERT(conn_is_in(conn, STATE(FINDING_PATH) |
					   STATE(FINDING_REVERSE_PATH)));
	if (ret == -FI_EINPROGRESS)
		return;
	if (ret) {
		conn_lookup_failed(conn, ret);
		return;
	}
	ret = conn_owes_reply(conn)
		      ? conn_send_reply(conn, conn->reply, conn->reply_len)
		      : conn_use_path(conn);
	if (ret)
		sl_conn_abort(conn, ret);
}

void sl_conn_init(struct sl_conn *conn, bool requested)
{
	atomic_init(&conn->state, requested ? SL_CONN_REQUESTED : SL_CONN_IDLE);
	conn->waiter.resume = conn_resume;
}

/* Until the address is resolved, the id's port may be 0, which means all. */
void sl_conn_prepare(struct sl_conn *conn)
{
	sl_health_refresh_baseline(conn->diag->health, conn->id->port_num);
}

int sl_conn_begin_connect(struct sl_conn *conn, const struct sockaddr *peer)
{
	uint8_t tos = conn->tos;

	if (!conn_is_in(conn, STATE(IDLE)))
		return -FI_EOPBADSTATE;
	if (conn->tos != SL_UNSET &&
	    rdma_set_option(conn->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos,
			    sizeof(tos)))
		return sl_errno();
	if (peer)
		sl_conn_note_peer(conn, peer);
	conn->route_error = 0;
	conn_set_state(conn, SL_CONN_RESOLVING_ADDRESS);
	return 0;
}

void sl_conn_undo_connect(struct sl_conn *conn)
{
	conn_move(conn, SL_CONN_RESOLVING_ADDRESS, SL_CONN_IDLE);
}

int sl_conn_resolve_route(struct sl_conn *conn, int timeout)
{
	int ret;

	if (!conn_is_in(conn, STATE(RESOLVING_ADDRESS)))
		return 0;
	conn->route_error = sl_conn_start_lookup(conn, SL_PATH_CONNECT);
	if (conn->route_error)
		return conn->route_error;

	ret = sl_conn_poll_lookup(conn);
	if (ret == -FI_EINPROGRESS)
		conn_set_state(conn, SL_CONN_FINDING_PATH);
	else if (ret)
		conn_lookup_failed(conn, ret);
	else if (conn->path.source != SL_PATH_SOURCE_KERNEL)
		conn->route_error = conn_use_path(conn);
	else if (rdma_resolve_route(conn->id, timeout))
		return sl_errno();
	else
		conn_set_state(conn, SL_CONN_CONNECTING);
	return conn->route_error;
}

static int conn_hold_reply(struct sl_conn *conn, const void *data, size_t len)
{
	conn->reply = malloc(len + 1);
	if (!conn->reply) {
		sl_conn_stop_lookup(conn);
		return -FI_ENOMEM;
	}
	if (len)
		memcpy(conn->reply, data, len);
	conn->reply_len = len;
	conn_set_state(conn, SL_CONN_FINDING_REVERSE_PATH);
	return 0;
}

int sl_conn_accept(struct sl_conn *conn, const void *data, size_t len)
{
	int ret;

	if (conn_is_in(conn, STATE(WITHDRAWN)))
		return -FI_ECONNABORTED;
	if (!conn_is_in(conn, STATE(REQUESTED)))
		return -FI_EOPBADSTATE;
	ret = sl_conn_start_lookup(conn, SL_PATH_ACCEPT);
	if (ret)
		return ret;

	ret = sl_conn_poll_lookup(conn);
	if (!ret)
		return conn_send_reply(conn, data, len);
	if (ret == -FI_EINPROGRESS)
		return conn_hold_reply(conn, data, len);
	conn_lookup_failed(conn, ret);
	return 0;
}

bool sl_conn_shutdown(struct sl_conn *conn)
{
	if (sl_conn_is_started(conn))
		sl_ep_diag_expect_flush(conn->diag, SL_FAILURE_SHUT_DOWN);
	if (!conn_is_in(conn,
			STATE(FINDING_PATH) | STATE(FINDING_REVERSE_PATH)))
		return true;
	if (conn_owes_reply(conn))
		rdma_reject(conn->id, NULL, 0);
	conn_set_state(conn, SL_CONN_ENDED);
	conn_halt(conn);
	return false;
}

void sl_conn_rejected(struct sl_conn *conn)
{
	conn_set_state(conn, SL_CONN_ENDED);
}

void sl_conn_close(struct sl_conn *conn)
{
	conn_set_state(conn, SL_CONN_CLOSED);
	sl_conn_stop_lookup(conn);
	free(conn->reply);
	conn->reply = NULL;
}

void sl_conn_qp_failed(struct sl_conn *conn)
{
	if (conn_move(conn, SL_CONN_ESTABLISHED, SL_CONN_ENDED))
		conn->owner->ended(conn, &(struct sl_conn_end){0});
}

bool sl_conn_established(struct sl_conn *conn, void *event)
{
	if (!conn_is_in(conn, STATE(CONNECTING) | STATE(ACCEPTING)))
		return false;
	sl_qp_start_sending(conn->qp);
	conn->owner->established(conn, event);
	conn_set_state(conn, SL_CONN_ESTABLISHED);
	/* A reader of the CQ may have seen the QP fail before this. */
	if (sl_qp_is_halted(conn->qp))
		sl_conn_qp_failed(conn);
	return true;
}

void sl_conn_disconnected(struct sl_conn *conn)
{
	bool is_first;

	if (conn_is_in(conn, STATE(CLOSED)))
		return;
	is_first = conn_claim_end(conn);
	sl_ep_diag_expect_flush(conn->diag, SL_FAILURE_PEER_CLOSED);
	conn_halt(conn);
	if (is_first)
		conn->owner->ended(conn, &(struct sl_conn_end){0});
}

/* Reports a failure of the CM's, and picks out those for lack of a path. */
static void conn_report_cm_failure(struct sl_conn *conn,
				   struct sl_conn_end *end)
{
	bool refused = end->err == FI_ECONNREFUSED;
	const char *no_path_reason = NULL;

	if (refused && end->len == sizeof(no_reverse_path) &&
	    !memcmp(end->data, no_reverse_path, end->len)) {
		end->err = end->prov_errno = FI_EHOSTUNREACH;
		end->len = 0;
		no_path_reason = "the peer found no path back to this port";
	} else if (!refused && conn->id && conn->query.link != SL_LINK_IWARP &&
		   !conn->id->route.num_paths) {
		no_path_reason = "the kernel could not resolve the peer's "
				 "address or route";
	}
	conn_report(conn, end, no_path_reason);
}

void sl_conn_failed(struct sl_conn *conn, struct sl_conn_end *end)
{
	bool is_first;

	if (conn_is_in(conn, STATE(CLOSED)))
		return;
	/* The owner may pass on our own failure, without its cause. */
	if (conn->route_error) {
		conn_fail_locally(conn, conn->route_error, NULL);
		return;
	}
	is_first = conn_claim_end(conn);
	if (is_first)
		conn_report_cm_failure(conn, end);
	conn_halt(conn);
	if (is_first)
		conn->owner->ended(conn, end);
}
