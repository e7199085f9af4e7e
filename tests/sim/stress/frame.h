/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the stress programs share: rounds, checks, random choices and faults. */
#ifndef STRESS_FRAME_H
#define STRESS_FRAME_H

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>

#include "support/hosts.h"

#define HOSTS 2
#define MAX_WORKERS 4

enum fault_mode {
	NO_FAULTS,     /* nothing fails but what a worker breaks itself */
	FAILING_OPS,   /* any operation or allocation may fail */
	FAILING_POLLS, /* so may the calls that tell how an operation ended */
	FAULT_MODES
};

/* A fabric and a domain. */
struct site {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
};

struct tally {
	uint64_t opened, messages, successes, errors, faults;
};

/* These change only between rounds. */
extern uint64_t seed;
extern enum fault_mode fault_mode;
extern bool scarce_memory; /* the faults include failed allocations */

_Noreturn void violation(const char *file, int line, const char *text,
			 long got);

#define MUST(condition)                                                        \
	((condition) ? (void) 0 : violation(__FILE__, __LINE__, #condition, 0))

/* Whether the call succeeded. It must, unless it is @excused. */
#define TRY(call, excused) tried(call, excused, __FILE__, __LINE__, #call)
#define ALWAYS(call) TRY(call, false)

/* Repeats a call that a fault has hit. */
#define PERSIST(call)                                                          \
	for (int tries_ = 0;                                                   \
	     !TRY(call, fault_mode != NO_FAULTS && tries_ < 1000);)            \
	tries_++

static inline bool tried(long ret, bool excused, const char *file, int line,
			 const char *call)
{
	if (ret > 0 || (ret && !excused))
		violation(file, line, call, ret);
	return !ret;
}

static inline uint64_t scramble(uint64_t x)
{
	x = word(x);
	x = word(x ^ x >> 31);
	return x ^ x >> 29;
}

/* From 0 to @limit - 1. */
static inline uint32_t draw(uint64_t *random, uint32_t limit)
{
	return scramble((*random)++) % limit;
}

/* frame.c */

/* Runs the rounds that the arguments ask for. @opened names tally.opened. */
int run_rounds(int argc, char **argv, const char *opened,
	       void (*run_round)(uint32_t max_workers, struct tally *tally));
void tally_add(struct tally *sum, const struct tally *part);

/* Chooses the settings that every type of endpoint has. */
void choose_device_settings(uint64_t *random);

void site_find(struct site *site, int host, const struct fi_info *hints);
void site_open(struct site *site);
void site_close(struct site *site);

/* clock.c: the plug-in's clock, which can be put forward. */
void clock_start(void);
void clock_skip_second(void);

/* faults.c */
void faults_start(void);
void faults_arm_one(uint64_t *random, struct tally *tally);
void faults_disarm(void);

#endif /* STRESS_FRAME_H */
