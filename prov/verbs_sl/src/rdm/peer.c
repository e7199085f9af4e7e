/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps track of an endpoint's peers, and decides when to connect to them. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "rdm/post.h"

#define RETRY_MAX_MS 100

/* After this long without a try, the next one starts a new run of tries. */
#define TRIES_GAP_MS 10000

static struct sl_rdm_peer *peer_find(struct sl_rdm_ep *ep,
				     const struct sl_peer_key *key)
{
	struct sl_rdm_peer *peer;

	HASH_FIND(hh, ep->peers, key, sizeof(*key), peer);
	return peer;
}

static int ep_grow_slots(struct sl_rdm_ep *ep)
{
	size_t count = ep->av->room;
	struct sl_rdm_slot *slots;

	if (count <= ep->slot_count)
		return 0;
	slots = reallocarray(ep->slots, count, sizeof(*slots));
	if (!slots)
		return -FI_ENOMEM;
	memset(slots + ep->slot_count, 0,
	       (count - ep->slot_count) * sizeof(*slots));
	ep->slots = slots;
	ep->slot_count = count;
	return 0;
}

/* Without memory the peer stays unlinked, and sl_rdm_peer_at() tries again. */
static void peer_link(struct sl_rdm_ep *ep, struct sl_rdm_peer *peer,
		      const struct sl_rdm_address *address)
{
	if (ep_grow_slots(ep))
		return;
	peer->user_id = address->user_id;
	if (peer->index != FI_ADDR_NOTAVAIL)
		return;
	peer->index = address->index;
	peer->refs++;
	ep->slots[peer->index].peer = peer;
	if (peer->conn)
		sl_rdm_flush(peer->conn);
}

static struct sl_rdm_peer *peer_new(struct sl_rdm_ep *ep, const union sl_ip *ip)
{
	struct sl_rdm_peer *peer = malloc(sizeof(*peer));

	if (!peer)
		return NULL;
	if (++ep->last_peer_number == SL_ANY_SOURCE)
		ep->last_peer_number++;
	*peer = (struct sl_rdm_peer){
		.key = sl_peer_key_of(&ip->sa),
		.ip = *ip,
		.number = ep->last_peer_number,
		.index = FI_ADDR_NOTAVAIL,
		.user_id = FI_ADDR_NOTAVAIL,
		.own_process = sl_rdm_new_process_id(),
	};
	HASH_ADD(hh, ep->peers, key, sizeof(peer->key), peer);
	if (peer->hh.tbl)
		return peer;
	free(peer);
	return NULL;
}

uint32_t sl_rdm_new_process_id(void)
{
	static atomic_uint count;
	uint32_t mixed = (uint32_t) sl_now_ns() ^ (uint32_t) getpid() << 16;

	/* To rxm, 0 means that it does not know. */
	return (mixed + count++) | 1U << 31;
}

struct sl_rdm_peer *sl_rdm_peer_get(struct sl_rdm_ep *ep, const union sl_ip *ip)
{
	struct sl_peer_key key = sl_peer_key_of(&ip->sa);
	const struct sl_rdm_address *address = sl_rdm_av_find(ep->av, &key);
	struct sl_rdm_peer *peer = peer_find(ep, &key);

	if (!peer)
		peer = peer_new(ep, ip);
	if (!peer)
		return NULL;
	peer->refs++;
	if (address)
		peer_link(ep, peer, address);
	return peer;
}

void sl_rdm_peer_put(struct sl_rdm_ep *ep, struct sl_rdm_peer *peer)
{
	SL_ASSERT(peer->refs);
	if (--peer->refs)
		return;
	HASH_DEL(ep->peers, peer);
	free(peer);
}

int sl_rdm_peer_at(struct sl_rdm_ep *ep, fi_addr_t index,
		   struct sl_rdm_peer **peer)
{
	const struct sl_rdm_address *address = sl_rdm_av_at(ep->av, index);
	struct sl_rdm_peer *made;

	if (!address) {
		SL_WARN(FI_LOG_EP_DATA,
			"the address vector has no address %llu\n",
			(unsigned long long) index);
		return -FI_EINVAL;
	}
	if (index >= ep->slot_count || !ep->slots[index].peer) {
		made = sl_rdm_peer_get(ep, &address->ip);
		if (made)
			sl_rdm_peer_put(ep, made);
	}
	*peer = index < ep->slot_count ? ep->slots[index].peer : NULL;
	return *peer ? 0 : -FI_ENOMEM;
}

void sl_rdm_peer_inserted(struct sl_rdm_ep *ep,
			  const struct sl_rdm_address *address)
{
	struct sl_rdm_peer *peer = peer_find(ep, &address->key);

	if (peer)
		peer_link(ep, peer, address);
}

void sl_rdm_peer_removed(struct sl_rdm_ep *ep,
			 const struct sl_rdm_address *address)
{
	struct sl_rdm_peer *peer = peer_find(ep, &address->key);

	if (!peer || peer->index == FI_ADDR_NOTAVAIL)
		return;
	/* The connection may still carry injects, and the peer's own sends. */
	if (peer->conn && ep->domain->config.removal_disconnects) {
		sl_ep_diag_expect_flush(&peer->conn->diag,
					SL_FAILURE_SHUT_DOWN);
		sl_rdm_conn_close(peer->conn);
	}
	ep->slots[peer->index] = (struct sl_rdm_slot){0};
	peer->index = peer->user_id = FI_ADDR_NOTAVAIL;
	sl_rdm_peer_put(ep, peer);
}

void sl_rdm_peers_free(struct sl_rdm_ep *ep)
{
	struct sl_rdm_peer *peer = ep->peers, *next;

	HASH_CLEAR(hh, ep->peers);
	for (; peer; peer = next) {
		next = peer->hh.next;
		free(peer);
	}
	sl_backoff_free(&ep->backoffs);
	free(ep->slots);
}

/* Returns 0 if the caller should come back later. */
static int peer_try_connect(struct sl_rdm_ep *ep, struct sl_rdm_peer *peer)
{
	int64_t now = sl_now_ms();
	int ret = peer->error ? -peer->error
			      : sl_backoff_check(ep->backoffs, &peer->key);

	peer->error = 0;
	if (ret || now < peer->last_try + peer->retry_ms)
		return ret;
	if (!peer->first_try || now - peer->last_try > TRIES_GAP_MS) {
		peer->first_try = now;
		peer->retry_ms = 0;
	}
	peer->last_try = now;
	return sl_rdm_connect(ep, peer);
}

/*
 * The program has not seen the write fail yet, and never will if it was an
 * inject. Its next operation may tell the peer that the write is done.
 */
static int peer_refuse_after_lost_write(struct sl_rdm_peer *peer)
{
	peer->has_lost_write = false;
	if (peer->conn)
		sl_rdm_flush_later(peer->conn);
	return -FI_ECANCELED;
}

int sl_rdm_get_conn(struct sl_rdm_ep *ep, fi_addr_t dest, bool takes_credit,
		    struct sl_rdm_conn **conn)
{
	struct sl_rdm_peer *peer;
	int ret;

	*conn = dest < ep->slot_count ? ep->slots[dest].idle_conn : NULL;
	if (*conn && sl_rdm_can_post(*conn, takes_credit))
		return 0;
	if (!ep->enabled)
		return -FI_EOPBADSTATE;
	ret = sl_rdm_peer_at(ep, dest, &peer);
	if (ret)
		return ret;
	if (!peer->conn || !sl_rdm_can_post(peer->conn, takes_credit))
		sl_rdm_progress(ep);
	if (peer->has_lost_write)
		return peer_refuse_after_lost_write(peer);
	if (!peer->conn)
		ret = peer_try_connect(ep, peer);
	else if (peer->conn->outage.is_on)
		peer->conn->outage.has_refused_send = true;
	if (ret || !peer->conn || !sl_rdm_can_post(peer->conn, takes_credit))
		return ret ? ret : -FI_EAGAIN;
	*conn = peer->conn;
	return 0;
}

static void peer_warn_of_refusals(struct sl_rdm_conn *conn)
{
	struct sl_failure refusals = {.kind = SL_FAILURE_REFUSALS,
				      .err = FI_EAGAIN};
	int timeout = conn->base.settings->stall_timeout;

	if (timeout)
		refusals.stalled_ms = sl_backoff_count_refusal(
			&conn->ep->backoffs, &conn->peer->key, timeout);
	if (refusals.stalled_ms)
		sl_ep_diag_report(&conn->diag, &refusals);
}

/*
 * A peer that refuses may not have started yet, unless it has been reached
 * before. One that does not answer may be computing. A correct MPI program can
 * keep its first sender waiting for any time, so only a peer whose connection
 * has broken is given up for that.
 */
void sl_rdm_peer_connect_failed(struct sl_rdm_conn *conn,
				const struct sl_conn_end *end)
{
	bool refused = end->err == FI_ECONNREFUSED;
	struct sl_rdm_peer *peer = conn->peer;
	int64_t now = sl_now_ms();

	peer->last_try = now;
	peer->retry_ms = MIN(2 * peer->retry_ms + 1, RETRY_MAX_MS);
	if (end->needs_backoff)
		sl_backoff_start(&conn->ep->backoffs, &peer->key, end->err);
	else if (refused && (peer->reached || conn->is_unwanted))
		peer->error = end->err;
	else if ((refused || peer->reached) &&
		 now - peer->first_try >= conn->base.settings->connect_timeout)
		peer->error = end->err ? end->err : FI_ETIMEDOUT;
	else if (refused)
		peer_warn_of_refusals(conn);
	if (!peer->error)
		return;
	peer->retry_ms = 0;
	if (end->report)
		conn->ep->report = conn->diag.health->last_report = end->report;
}
