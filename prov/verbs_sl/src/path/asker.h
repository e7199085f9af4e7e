/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A source that takes time: cm, umad or qp. An asker makes single attempts on
 * one port. The worker paces and repeats them, and makes every call here on
 * its own thread, with no lock held.
 */
#ifndef SL_ASKER_H
#define SL_ASKER_H

#include "path/cache.h"
#include "path/record.h"

/* The most attempts that await an answer on one port. */
#define SL_WINDOW 64

/* What one or more lookups want to know. */
struct sl_path_request {
	struct sl_path_query query; /* its LIDs are the key's */
	void *ticket;		    /* the asker's, from ask() until drop() */

	/* Under the resolver's lock. */
	struct sl_key key;
	UT_hash_handle hh;
	struct sl_lookup *waiters;

	/* The worker's. */
	struct sl_path_request *prev, *next;
	struct sl_channel *channel;
	enum sl_question_state {
		SL_QUESTION_READY,
		SL_QUESTION_AGAIN, /* ready for another attempt */
		SL_QUESTION_SENT,
		SL_QUESTION_RESTING,
		SL_QUESTION_STATES
	} state;
	int64_t deadline, due;
	int attempts, silences, refusals;
	int error; /* what to report if time runs out */
	const char *cause;
};

struct sl_asker {
	const struct sl_asker_ops *ops;
	int fd; /* readable when progress() has work */
};

struct sl_asker_ops {
	/* @wake gets progress() called without the descriptor. */
	int (*open)(struct sl_asker **asker, const char *device, uint8_t port,
		    struct sl_wake *wake, struct sl_reason *why);
	/* Every question has been dropped. */
	void (*close)(struct sl_asker *asker);
	/*
	 * Starts an attempt that gets @wait ms. -FI_EALREADY if the last one
	 * has yet to leave, -FI_EAGAIN to be called again in a while.
	 */
	int (*ask)(struct sl_asker *asker, struct sl_path_request *question,
		   int wait, struct sl_reason *why);
	void (*drop)(struct sl_asker *asker, struct sl_path_request *question);
	/* Returns how many replies it ignored, or an error to be reopened. */
	int (*progress)(struct sl_asker *asker);
	/* Whether the SA is no longer where open() found it. May be NULL. */
	bool (*moved)(struct sl_asker *asker);
	int longest_wait;  /* ms */
	bool only_replies; /* so its descriptor matters only while it asks */
};

extern const struct sl_asker_ops sl_cm_asker, sl_umad_asker, sl_qp_asker;

/* What progress() found. Each may drop and free @question. */
void sl_question_answer(struct sl_path_request *question,
			const struct ibv_path_record *record);
void sl_question_fail(struct sl_path_request *question, int error,
		      const char *cause);
/* Asks again after a pause. @cause is a constant. */
void sl_question_retry(struct sl_path_request *question, int error,
		       const char *cause);

#endif /* SL_ASKER_H */
