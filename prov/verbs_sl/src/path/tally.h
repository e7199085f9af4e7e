/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Counts the SLs that the SA has given for one path. dfsssp picks one of a
 * path's valid SLs at random for each answer, so only many answers without an
 * SL show that it is no longer valid.
 */
#ifndef SL_TALLY_H
#define SL_TALLY_H

#include "base/common.h"

/* A lookup that keeps an SL waits for at most this many answers. */
#define SL_TALLY_MAX 128

struct sl_tally {
	uint16_t sls;	  /* has a bit for each SL that was given */
	uint16_t answers; /* stops at SL_TALLY_MAX */
};

/* Counts, over all of a port's paths, answers that only repeated the last. */
struct sl_streak {
	int repeats;
	int64_t last;
};

/* Counts an answer that has just come from the SA. */
void sl_tally_add(struct sl_tally *tally, uint8_t sl);

/* Adds another process's tally, which may count the same answers. */
void sl_tally_merge(struct sl_tally *tally, const struct sl_tally *other);

/* Returns whether merging @other would change @tally. */
bool sl_tally_gains_from(const struct sl_tally *tally,
			 const struct sl_tally *other);

/* Returns whether an SL that is not in @tally may be taken as invalid. */
bool sl_tally_is_complete(const struct sl_tally *tally,
			  const struct sl_streak *streak, int64_t now);

/* Notes that a path's tally has grown. */
void sl_streak_note(struct sl_streak *streak, const struct sl_tally *before,
		    const struct sl_tally *after, int64_t now);

#endif /* SL_TALLY_H */
