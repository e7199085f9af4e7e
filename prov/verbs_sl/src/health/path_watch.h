/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Notices when the SA gives an open connection another service level.
 *
 * Whenever a path leaves the resolver's cache, after a port event or with age,
 * every connection of the domain looks its path up again. The cache answers for
 * those that it still has. The progress lock guards this module.
 */
#ifndef SL_PATH_WATCH_H
#define SL_PATH_WATCH_H

#include "path/path.h"

struct sl_health;
struct sl_ep_diag;

struct sl_path_watch {
	int cache_age;	    /* ms */
	unsigned int epoch; /* the resolver's, at the last scan */
	bool is_behind;	    /* that scan left a connection unfinished */
	int64_t last_scan;
	int64_t next_retry;	   /* the earliest of the connections', or 0 */
	int64_t last_event;	   /* of the device */
	atomic_bool has_new_event; /* any thread sets this */
};

/* One connection's part. */
struct sl_watched_path {
	/* The resolver's, at the last lookup. The store's lock guards it. */
	unsigned int epoch;
	struct sl_lookup *lookup;
	/* After a lookup has failed, the next waits this long. */
	int wait_ms;
	int64_t failed_at;
	bool is_outdated; /* it has been moved or reported, so it is left alone
			   */
};

/* Scans the connections if that is due. It then finishes the reports. */
void sl_path_watch_run(struct sl_health *health, int64_t now);

/* Cancels the connection's lookup, if it has one. */
void sl_path_watch_stop(struct sl_ep_diag *diag);

#endif /* SL_PATH_WATCH_H */
