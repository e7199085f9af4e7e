/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * rxm's credit flow control: a message is sent only when the peer has a
 * receive posted for it. rxm carries the credits, and we count them just as
 * verbs does, since the peer may run that. The progress's lock guards the
 * counts.
 */
#ifndef SL_CREDIT_H
#define SL_CREDIT_H

#include "base/common.h"

/* Marks a send of credits, before and since libfabric 2. */
#define SL_CREDIT_FLAGS (1ULL << 22 | 1ULL << 62)

struct sl_ep;

struct sl_credits {
	int64_t left;	   /* receives that the peer has for us */
	int64_t owed;	   /* receives that the peer has not been told of */
	int64_t threshold; /* how many are worth telling */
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

/* Notes that a send has to wait, and returns -FI_EAGAIN. */
SL_COLD int sl_credits_wait(struct sl_ep *ep);

/* The time that sends have waited, with the wait that is going on. */
uint64_t sl_credits_waited_ns(const struct sl_credits *credits);

/* Tells the peer what is owed, if that is enough. Call it without the lock. */
void sl_credits_give(struct sl_ep *ep);

/* rxm's table, or -FI_ENOSYS if @name asks for another. */
int sl_credits_open_ops(const char *name, void **ops);

#endif /* SL_CREDIT_H */
