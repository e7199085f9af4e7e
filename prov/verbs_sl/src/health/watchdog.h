/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The patrol looks for trouble that makes no completion: device events,
 * halted QPs and stalls. It runs, under the progress's lock, in calls that have
 * nothing else to do, so it needs no thread and costs a busy program nothing.
 */
#ifndef SL_PATROL_H
#define SL_PATROL_H

#include "base/wake.h"

struct sl_domain;

struct sl_patrol {
	int64_t next_events, next_round;
	int alarm_fd; /* wakes sleepers for a round; -1 until one needs it */
};

/* One queue's progress, as of the last round. */
struct sl_vigil {
	int64_t mark, since;
	bool warned;
};

void sl_patrol_init(struct sl_domain *domain);
void sl_patrol_cleanup(struct sl_domain *domain);

/* Has whoever sleeps on @wake woken for each round. Needs the domain's lock. */
int sl_patrol_wake(struct sl_domain *domain, struct sl_wake *wake);

#endif /* SL_PATROL_H */
