/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/ib.h>

#include "base/clock.h"
#include "conn/backoff.h"

#define PAUSE_MS 2000
#define UNSEEN_ERROR_MS 60000

/* One of two connections that cross is refused too, but not many in a row. */
#define REFUSALS_MIN 8
#define REFUSALS_GAP_MS 10000

struct sl_backoff {
	struct sl_peer_key peer;
	int err;
	int64_t failed_at;
	bool error_seen;

	int64_t first_refusal, last_refusal;
	uint64_t refusals;
	bool warned;
	UT_hash_handle hh;
};

struct sl_peer_key sl_peer_key_of(const struct sockaddr *addr)
{
	const struct sockaddr_in6 *in6 = (const void *) addr;
	const struct sockaddr_in *in = (const void *) addr;
	const struct sockaddr_ib *ib = (const void *) addr;
	struct sl_peer_key key = {0};

	if (addr->sa_family == AF_INET) {
		memcpy(key.address, &in->sin_addr, sizeof(in->sin_addr));
		key.port = in->sin_port;
	} else if (addr->sa_family == AF_INET6) {
		memcpy(key.address, &in6->sin6_addr, sizeof(key.address));
		key.port = in6->sin6_port;
	} else if (addr->sa_family == AF_IB) {
		memcpy(key.address, &ib->sib_addr, sizeof(key.address));
		key.port = ib->sib_sid;
	}
	return key;
}

static struct sl_backoff *backoff_find(struct sl_backoff *table,
				       const struct sl_peer_key *peer)
{
	struct sl_backoff *backoff;

	HASH_FIND(hh, table, peer, sizeof(*peer), backoff);
	return backoff;
}

static struct sl_backoff *backoff_find_or_add(struct sl_backoff **table,
					      const struct sl_peer_key *peer)
{
	struct sl_backoff *backoff = backoff_find(*table, peer);

	if (backoff)
		return backoff;
	backoff = calloc(1, sizeof(*backoff));
	if (!backoff)
		return NULL;
	backoff->peer = *peer;
	HASH_ADD(hh, *table, peer, sizeof(backoff->peer), backoff);
	if (backoff->hh.tbl)
		return backoff;
	free(backoff);
	return NULL;
}

void sl_backoff_start(struct sl_backoff **table, const struct sl_peer_key *peer,
		      int err)
{
	struct sl_backoff *backoff = backoff_find_or_add(table, peer);

	if (!backoff)
		return;
	/* A program would take FI_EAGAIN as a reason to try for ever. */
	backoff->err = err == FI_EAGAIN ? FI_EHOSTUNREACH : err;
	backoff->failed_at = sl_now_ms();
	backoff->error_seen = false;
}

int sl_backoff_check(struct sl_backoff *table, const struct sl_peer_key *peer)
{
	struct sl_backoff *backoff = backoff_find(table, peer);
	int lasts;

	if (!backoff || !backoff->err)
		return 0;
	lasts = backoff->error_seen ? PAUSE_MS : UNSEEN_ERROR_MS;
	backoff->error_seen = true;
	return sl_now_ms() - backoff->failed_at < lasts ? -backoff->err : 0;
}

int64_t sl_backoff_count_refusal(struct sl_backoff **table,
				 const struct sl_peer_key *peer, int timeout)
{
	struct sl_backoff *backoff = backoff_find_or_add(table, peer);
	int64_t now = sl_now_ms();

	if (!backoff)
		return 0;
	if (now - backoff->last_refusal > REFUSALS_GAP_MS) {
		backoff->first_refusal = now;
		backoff->refusals = 0;
		backoff->warned = false;
	}
	backoff->last_refusal = now;
	if (++backoff->refusals < REFUSALS_MIN || backoff->warned ||
	    now - backoff->first_refusal < timeout)
		return 0;
	backoff->warned = true;
	return now - backoff->first_refusal;
}

void sl_backoff_free(struct sl_backoff **table)
{
	struct sl_backoff *backoff = *table, *next;

	HASH_CLEAR(hh, *table);
	for (; backoff; backoff = next) {
		next = backoff->hh.next;
		free(backoff);
	}
}
