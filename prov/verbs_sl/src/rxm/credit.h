/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * rxm's credit flow control. A message is sent only when the peer has a receive
 * posted for it. rxm carries the credits, and ofi_sl counts them exactly as
 * verbs does, since the peer may run verbs. The progress lock guards the
 * counts.
 */
#ifndef SL_CREDIT_H
#define SL_CREDIT_H

#include "base/common.h"

/* These flags mark a send of credits, before and since libfabric 2. */
#define SL_CREDIT_FLAGS (1ULL << 22 | 1ULL << 62)

struct sl_rxm_ep;

struct sl_credits {
	int64_t left;	   /* receives that the peer has for us */
	int64_t owed;	   /* receives that the peer has not been told of */
	int64_t threshold; /* how many are worth a packet */
	int64_t early;	   /* granted before flow control was enabled */
	bool enabled;

	int64_t waiting_since; /* ns; 0 unless a send was refused */
	uint64_t waits, wait_ns;
};

void sl_credits_init(struct sl_credits *credits);

/* The last credit is kept for sending credits, or both ends could get stuck. */
SL_INLINE bool sl_credits_allow(const struct sl_credits *credits,
				uint64_t flags)
{
	return sl_likely(credits->left > 1) ||
	       (credits->left && (flags & SL_CREDIT_FLAGS));
}

/* Counts a new receive, and returns whether it is time to grant credits. */
SL_INLINE bool sl_credits_owe_one(struct sl_credits *credits)
{
	return sl_unlikely(++credits->owed >= credits->threshold);
}

SL_COLD void sl_credits_start_waiting(struct sl_rxm_ep *ep);

/* Returns the time that sends have waited, including a wait that goes on. */
uint64_t sl_credits_waited_ns(const struct sl_credits *credits);

/*
 * Sends the peer the credits that it is owed, if they are enough. rxm does the
 * sending, so this releases the progress lock for that time.
 */
void sl_credits_grant(struct sl_rxm_ep *ep);

/* Gives rxm's table, or returns -FI_ENOSYS if @name asks for another. */
int sl_credits_open_ops(const char *name, void **ops);

#endif /* SL_CREDIT_H */
