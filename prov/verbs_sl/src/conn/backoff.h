/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What is remembered of the failed connections to each peer, for an owner that
 * connects again by itself. The caller serialises.
 */
#ifndef SL_BACKOFF_H
#define SL_BACKOFF_H

#include <sys/socket.h>

#include "base/common.h"

struct sl_backoff;

/* A listener's address, without the parts of a sockaddr that may vary. */
struct sl_peer_key {
	uint8_t address[16];
	uint64_t port;
};

struct sl_peer_key sl_peer_key_of(const struct sockaddr *addr);

/* Notes that a connection has failed with @err, which is positive. */
void sl_backoff_start(struct sl_backoff **table, const struct sl_peer_key *peer,
		      int err);

/*
 * Returns 0 if a new connection may be tried, and else the error of the last.
 * For 2 s after a failure, it refuses every try. If nobody has seen the error
 * by then, it also refuses the first try within 60 s.
 */
int sl_backoff_check(struct sl_backoff *table, const struct sl_peer_key *peer);

/*
 * Counts a refusal, which needs no back-off, as the peer may be starting. Once
 * refusals have gone on for @timeout ms, one call returns for how long. All the
 * others return 0.
 */
int64_t sl_backoff_count_refusal(struct sl_backoff **table,
				 const struct sl_peer_key *peer, int timeout);

void sl_backoff_free(struct sl_backoff **table);

#endif /* SL_BACKOFF_H */
