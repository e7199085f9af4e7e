/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "base/clock.h"
#include "health/ep_diag.h"

#define SCAN_MS 50

/* The resolver's thread may hear of a port event this much later than we do. */
#define PORT_EVENT_MS 1000

/* A sleeper wakes this often in each FI_OFI_SL_PATH_CACHE_AGE. */
#define WAKES_PER_AGE 16

/* The wait after a failed lookup doubles from this up to the cache age. */
#define RETRY_MIN_MS 4000

void sl_path_watch_stop(struct sl_ep_diag *diag)
{
	struct sl_watched_path *watched = &diag->watched;

	if (watched->lookup)
		sl_lookup_cancel(watched->lookup);
	free(watched->lookup);
	watched->lookup = NULL;
}

static bool diag_start_lookup(struct sl_ep_diag *diag, unsigned int epoch)
{
	struct sl_watched_path *watched = &diag->watched;

	watched->lookup = calloc(1, sizeof(*watched->lookup));
	if (!watched->lookup)
		return false;
	watched->epoch = epoch;
	sl_lookup_start_keeping(watched->lookup, diag->health->store->resolver,
				diag->query, NULL, diag->path.sl);
	return true;
}

/*
 * Without an answer the connection keeps its level. If its path is really gone,
 * it breaks.
 */
static void diag_take_answer(struct sl_ep_diag *diag)
{
	struct sl_watched_path *watched = &diag->watched;
	struct sl_lookup *lookup = watched->lookup;
	struct sl_failure reroute = {.kind = SL_FAILURE_REROUTE,
				     .err = FI_EAGAIN,
				     .worked = sl_qp_has_worked(diag->qp),
				     .new_sl = sl_path_sl(&lookup->path)};

	if (sl_lookup_status(lookup) ||
	    lookup->path.source == SL_PATH_SOURCE_FALLBACK) {
		watched->failed_at = sl_now_ms();
		watched->wait_ms = MIN(MAX(2 * watched->wait_ms, RETRY_MIN_MS),
				       diag->health->paths.cache_age);
		return;
	}
	watched->wait_ms = 0;
	if (reroute.new_sl == diag->path.sl)
		return;
	watched->is_outdated = true;
	if (!diag->move || !diag->move(diag))
		sl_ep_diag_report_locked(diag, &reroute);
}

/* A port event ends the wait, as the fabric has changed. */
static bool diag_waits_to_retry(struct sl_ep_diag *diag)
{
	const struct sl_watched_path *watched = &diag->watched;
	struct sl_path_watch *watch = &diag->health->paths;
	int64_t due = watched->failed_at + watched->wait_ms;

	if (!watched->wait_ms || watch->last_event > watched->failed_at ||
	    watch->last_scan >= due)
		return false;
	watch->next_retry =
		watch->next_retry ? MIN(watch->next_retry, due) : due;
	return true;
}

/* Returns false if the connection needs another scan. */
static bool diag_check_path(struct sl_ep_diag *diag, unsigned int epoch)
{
	struct sl_watched_path *watched = &diag->watched;

	if (!diag->query || watched->is_outdated || sl_qp_is_halted(diag->qp))
		return true;
	if (!watched->lookup) {
		if (watched->wait_ms ? diag_waits_to_retry(diag)
				     : watched->epoch == epoch)
			return true;
		if (!diag->reachable)
			return false;
		if (!diag->path_is_from_sa)
			return true;
		if (!diag_start_lookup(diag, epoch))
			return false;
	}
	if (sl_lookup_status(watched->lookup) == -FI_EINPROGRESS)
		return false;
	diag_take_answer(diag);
	sl_path_watch_stop(diag);
	return watched->epoch == epoch && !watched->wait_ms;
}

static void watch_scan(struct sl_health *health, unsigned int epoch)
{
	struct sl_path_watch *watch = &health->paths;
	struct sl_ep_diag *diag;

	watch->epoch = epoch;
	watch->is_behind = false;
	watch->next_retry = 0;
	DL_FOREACH(health->eps, diag) {
		sl_ep_diag_lock(diag);
		watch->is_behind |= !diag_check_path(diag, epoch);
		sl_ep_diag_unlock(diag);
	}
	sl_report_store_finish(health->store);
}

void sl_path_watch_run(struct sl_health *health, int64_t now)
{
	unsigned int epoch = *sl_resolver_epoch(health->store->resolver);
	struct sl_path_watch *watch = &health->paths;
	int interval = MAX(watch->cache_age / WAKES_PER_AGE, SCAN_MS);

	SL_ASSERT_PROGRESS_LOCKED(health->progress);
	if (watch->has_new_event &&
	    atomic_exchange(&watch->has_new_event, false))
		watch->last_event = now;
	if (watch->next_retry &&
	    (now >= watch->next_retry || watch->last_event == now))
		watch->is_behind = true;
	if ((watch->is_behind || epoch != watch->epoch) &&
	    now - watch->last_scan >= SCAN_MS) {
		watch->last_scan = now;
		watch_scan(health, epoch);
	}
	if (watch->is_behind || epoch != watch->epoch ||
	    now - watch->last_event < PORT_EVENT_MS)
		interval = SCAN_MS;
	health->progress->watchdog_due = MIN(health->next_scan, now + interval);
}
