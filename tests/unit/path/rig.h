/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A resolver with a scripted SA and a clock that stands still until the test
 * moves it, so that timers can be checked exactly on any machine. The rig
 * replaces the three transports, clock_gettime() and poll(); the rest is the
 * product's. Each call returns once the resolver's thread has gone back to
 * sleep, and only then may the test touch the rig.
 */
#ifndef UNIT_PATH_RIG_H
#define UNIT_PATH_RIG_H

#include "common.h"

#define RIG_LOG 256

struct rig {
	struct sl_resolver *resolver;
	struct sl_wake wake;

	/* Turns a query into its reply, or returns false for silence. */
	bool (*sa)(struct umad_sa_packet *mad);
	int sl;	       /* what rig_answers() gives */
	bool sm_moved; /* seen after an attempt has gone unanswered */
	int open_error;

	/* The queries that were sent, and the first few with their times. */
	size_t sent;
	struct umad_sa_packet log[RIG_LOG];
	int64_t times[RIG_LOG];
};

extern struct rig rig;

bool rig_answers(struct umad_sa_packet *mad);
bool rig_is_silent(struct umad_sa_packet *mad);

/* Use it as RIG_OPEN({"path_timeout", "1s"}). The SA answers with SL 3. */
#define RIG_OPEN(...)                                                          \
	rig_open((struct sl_override[]){__VA_ARGS__},                          \
		 COUNT(((struct sl_override[]){__VA_ARGS__})))
void rig_open(const struct sl_override *overrides, size_t count);

/* The lookup is cancelled when the test ends. */
struct sl_lookup *start(const struct sl_path_query *query);
struct sl_lookup *start_keeping(const struct sl_path_query *query, int sl);

/* Returns the SL of a lookup that must have succeeded. */
int sl_of(struct sl_lookup *lookup);

void rig_settle(void);
void rig_advance(int ms);
void rig_deliver(const struct umad_sa_packet *mad);
struct sl_path_counts rig_counts(void);

#endif /* UNIT_PATH_RIG_H */
