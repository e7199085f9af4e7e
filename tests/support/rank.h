/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A rank is a child process with a resolver on host 0 of the simulated adapter.
 * The ranks of one test program share that host's node cache, but each has its
 * own copy of the adapter and its SA. The parent must start no lookup itself,
 * because the adapter's thread would be missing in later children.
 *
 * The ranks and now_ms() read a clock that runs only while the parent talks to
 * a rank, so that a stall of the machine does not look like a stopped rank. The
 * program must be linked with --wrap=clock_gettime.
 */
#ifndef SIM_RANK_H
#define SIM_RANK_H

#include <signal.h>

#include "path/path.h"

#include "beds/sim/sim.h"

struct rank;

struct rank_state {
	/* These three are of the last lookup. */
	int status, sl;
	struct sl_reason why;
	struct sl_path_counts counts;
	uint64_t packets; /* that its SA got */
};

/* Gives one setting to the ranks that this test starts from now on. */
void rank_setting(const char *name, const char *text);

/* The rank ends with the test. */
struct rank *rank_start(void);

/* Waits until the rank has closed its resolver and ended with status 0. */
void rank_end(struct rank *rank);

/* Sends SIGKILL, SIGSTOP or SIGCONT, and waits for it to take effect. */
void rank_signal(struct rank *rank, int number);

void rank_set_sa(struct rank *rank, const struct sim_sa *sa);
void rank_raise_event(struct rank *rank, enum ibv_event_type event);
void rank_forget(struct rank *rank, int to);

/* Cancels the last lookup, and starts one for the path to host @to. */
void rank_look_up(struct rank *rank, int to);
void rank_look_up_keeping(struct rank *rank, int to, int sl);
struct rank_state rank_state(struct rank *rank);

/* Keeps the clock running until now_ms() reaches @time. */
void rank_wait_until(struct rank *rank, int64_t time);

/* Waits for the last lookup to end. */
struct rank_state rank_result(struct rank *rank);

/* Makes a whole lookup, which must succeed, and returns its SL. */
int rank_sl(struct rank *rank, int to);

#endif /* SIM_RANK_H */
