/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What a domain needs to notice and report failures. ep_diag.h has the part
 * that belongs to one QP.
 */
#ifndef SL_HEALTH_H
#define SL_HEALTH_H

#include "health/path_watch.h"
#include "health/report_store.h"
#include "queue/progress.h"

/* Takes the errors of a port that went down. */
struct sl_port_error_sink {
	/* This is called from any thread, under the report store's lock. */
	void (*post)(struct sl_port_error_sink *sink,
		     const struct sl_failure *failure, uint32_t report);
};

struct sl_health {
	struct sl_progress *progress;
	struct sl_report_store *store;
	int stall_timeout;	      /* ms; 0 for never */
	_Atomic uint32_t last_report; /* a serial number, or 0 */

	/* This changes under both the progress lock and the store's. */
	struct sl_ep_diag *eps;
	/* If this is set, it gets the port errors, and no endpoint does. */
	struct sl_port_error_sink *_Atomic port_errors;

	/* The watchdog's. */
	int64_t next_event_read, next_scan;
	struct sl_path_watch paths;

	/* async.c's. */
	atomic_bool last_wqe_seen, last_wqe_missed;
	struct sl_health *prev, *next;
};

static inline struct ibv_context *
sl_health_device(const struct sl_health *health)
{
	return health->progress->pd->context;
}

/*
 * Sets up @health, which is zeroed, and makes it @progress's watchdog.
 *
 * The watchdog looks for failures that make no completion: device events,
 * halted QPs, stalls and re-routes. It runs under the progress lock, in calls
 * that have nothing else to do. So it needs no thread, and costs a busy program
 * nothing.
 */
void sl_health_init(struct sl_health *health, struct sl_progress *progress,
		    struct sl_report_store *store,
		    const struct sl_settings *settings);

#endif /* SL_HEALTH_H */
