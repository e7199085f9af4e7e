/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "path/tally.h"

/* A streak is forgotten this long after its last repeat. */
#define STREAK_MS 10000

void sl_tally_add(struct sl_tally *tally, uint8_t sl)
{
	tally->sls |= 1U << sl;
	tally->answers = MIN(tally->answers + 1, SL_TALLY_MAX);
}

void sl_tally_merge(struct sl_tally *tally, const struct sl_tally *other)
{
	tally->sls |= other->sls;
	tally->answers = MAX(tally->answers, other->answers);
}

bool sl_tally_gains_from(const struct sl_tally *tally,
			 const struct sl_tally *other)
{
	return other->sls & ~tally->sls || other->answers > tally->answers;
}

/*
 * If there are @sls + 1 equally likely SLs, this many answers miss one of them
 * about once in ten million times.
 */
static int answers_needed(int sls)
{
	return MIN(16 * sls + 8, SL_TALLY_MAX);
}

static bool streak_has_lapsed(const struct sl_streak *streak, int64_t now)
{
	return now - streak->last >= STREAK_MS;
}

/*
 * A path is asked for again only if its SL seems to have changed. On a quiet
 * fabric such a path has several SLs, so a long streak is as unlikely over many
 * paths as on one. It shows a re-route, and the other paths are then spared
 * their questions.
 */
bool sl_tally_is_complete(const struct sl_tally *tally,
			  const struct sl_streak *streak, int64_t now)
{
	int sls = __builtin_popcount(tally->sls);

	return tally->answers >= answers_needed(sls) ||
	       (sls == 1 && streak->repeats >= answers_needed(1) &&
		!streak_has_lapsed(streak, now));
}

void sl_streak_note(struct sl_streak *streak, const struct sl_tally *before,
		    const struct sl_tally *after, int64_t now)
{
	bool varies = __builtin_popcount(after->sls) > 1;

	if (varies || streak_has_lapsed(streak, now))
		streak->repeats = 0;
	if (!varies)
		streak->repeats =
			MIN(streak->repeats + after->answers - before->answers,
			    SL_TALLY_MAX);
	streak->last = now;
}
