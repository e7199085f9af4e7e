/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The facts about one QP that a report needs, and the making of its reports.
 * Any thread may find a failure, so the report store's lock guards these facts.
 * Functions take that lock themselves, unless they say otherwise.
 */
#ifndef SL_EP_DIAG_H
#define SL_EP_DIAG_H

#include "health/health.h"
#include "queue/qp.h"

/* One queue's progress, as of the watchdog's last scan. */
struct sl_stall_timer {
	uint64_t position;
	int64_t since; /* 0 unless the queue is waiting */
	bool warned;
};

struct sl_ep_diag {
	struct sl_health *health;
	struct sl_qp *qp;
	/* Any thread may call this, when a device event has ended the QP. */
	void (*qp_failed)(struct sl_ep_diag *diag);
	/* The owner may set these six before the QP is in use. */
	/*
	 * Starts to move the connection to its new path, or returns false if it
	 * cannot. It is called under the progress lock and the store's.
	 */
	bool (*move)(struct sl_ep_diag *diag);
	struct sl_port_error_sink *_Atomic port_errors;
	const int64_t *credit_wait_start; /* 0 unless sends wait for credit */
	bool expects_refusals; /* a refused connection is no news to the user */
	atomic_bool expects_failures; /* nor is any other failure */
	/* This gets what health->last_report does. */
	_Atomic uint32_t *owners_report;

	struct fi_sl_path path;
	const struct sl_path_query *query; /* a connection's, once it has one */
	bool path_is_from_sa;
	struct sl_snapshot *baseline;
	int64_t connected_at; /* 0 if it never did */
	bool worked, logged, closing;
	enum sl_failure_kind
		flush_kind;	       /* why its QP flushes, if none failed */
	struct sl_report_entry *first; /* the failure that ended it */
	_Atomic uint32_t report;       /* the serial for fi_sl_get_report() */

	atomic_bool reachable;	      /* a peer may send to it */
	atomic_bool last_wqe_reached; /* it takes no more shared receives */

	/* The watchdog's, under the progress lock. */
	bool halt_examined;
	struct sl_stall_timer sends, receives;
	struct sl_watched_path watched;
	struct sl_ep_diag *prev, *next;
};

static inline void sl_ep_diag_lock(struct sl_ep_diag *diag)
{
	sl_mutex_lock(&diag->health->store->lock);
}

static inline void sl_ep_diag_unlock(struct sl_ep_diag *diag)
{
	sl_mutex_unlock(&diag->health->store->lock);
}

/*
 * These four need the progress lock, and follow each other in this order.
 * Device events find the QP from start to stop. After begin_close, a flush is
 * no failure. Call cleanup once every operation has ended.
 */
void sl_ep_diag_start(struct sl_ep_diag *diag, struct sl_health *health,
		      struct sl_qp *qp,
		      void (*qp_failed)(struct sl_ep_diag *diag));
void sl_ep_diag_begin_close(struct sl_ep_diag *diag);
void sl_ep_diag_stop(struct sl_ep_diag *diag);
void sl_ep_diag_cleanup(struct sl_ep_diag *diag);

/*
 * Reads the counters of @port, or of every port if that is 0, unless they were
 * read a moment ago. No shared lock may be held.
 */
void sl_health_refresh_baseline(struct sl_health *health, int port);

/* Takes those counters as the baseline of diag->path.port. Needs the lock. */
void sl_ep_diag_take_baseline(struct sl_ep_diag *diag);

/*
 * These three write the facts of a report, and return its serial number, or 0
 * without memory. The caller then owes a call of sl_report_store_finish().
 */
uint32_t sl_ep_diag_report(struct sl_ep_diag *diag,
			   const struct sl_failure *failure);
uint32_t sl_ep_diag_report_locked(struct sl_ep_diag *diag,
				  const struct sl_failure *failure);

/* This one is for the failure of a whole @port. It needs the lock. */
uint32_t sl_health_report_port(struct sl_health *health, int port,
			       struct sl_snapshot *baseline,
			       const struct sl_failure *failure);

/* Says why the QP is about to flush. */
void sl_ep_diag_expect_flush(struct sl_ep_diag *diag,
			     enum sl_failure_kind kind);

/*
 * Call this after draining both CQs of a halted QP. It notes whether the QP had
 * @worked, which a device event does not say, and logs a flush that still has
 * no reason.
 */
void sl_ep_diag_conclude(struct sl_ep_diag *diag, bool worked);

/* Returns whether a failure has ended the QP, and not only a flush. */
bool sl_ep_diag_has_failure(struct sl_ep_diag *diag);

/* Takes that failure's report, which the caller releases, or returns NULL. */
struct sl_report_entry *sl_ep_diag_take_failure(struct sl_ep_diag *diag);

#endif /* SL_EP_DIAG_H */
