/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/fork.h"
#include "health/ep_diag.h"

/* Connections that start within this time share one baseline. */
#define BASELINE_MS 1000

static void path_name_device(struct fi_sl_path *path,
			     const struct sl_health *health)
{
	snprintf(path->device, sizeof(path->device), "%s",
		 sl_health_device(health)->device->name);
}

void sl_ep_diag_start(struct sl_ep_diag *diag, struct sl_health *health,
		      struct sl_qp *qp,
		      void (*qp_failed)(struct sl_ep_diag *diag))
{
	SL_ASSERT_PROGRESS_LOCKED(health->progress);
	diag->health = health;
	diag->qp = qp;
	diag->qp_failed = qp_failed;
	path_name_device(&diag->path, health);
	sl_ep_diag_lock(diag);
	DL_APPEND(health->eps, diag);
	sl_ep_diag_unlock(diag);
}

void sl_ep_diag_begin_close(struct sl_ep_diag *diag)
{
	SL_ASSERT_PROGRESS_LOCKED(diag->health->progress);
	diag->halt_examined = true;
	sl_ep_diag_lock(diag);
	diag->closing = true;
	diag->worked |= sl_qp_has_worked(diag->qp);
	sl_ep_diag_unlock(diag);
}

void sl_ep_diag_stop(struct sl_ep_diag *diag)
{
	SL_ASSERT_PROGRESS_LOCKED(diag->health->progress);
	sl_ep_diag_lock(diag);
	SL_ASSERT(diag->closing);
	DL_DELETE(diag->health->eps, diag);
	sl_path_watch_stop(diag);
	sl_ep_diag_unlock(diag);
}

void sl_ep_diag_cleanup(struct sl_ep_diag *diag)
{
	sl_ep_diag_lock(diag);
	if (diag->first)
		sl_report_store_release(diag->health->store, diag->first);
	sl_ep_diag_unlock(diag);
	sl_snapshot_put(diag->baseline);
}

void sl_health_refresh_baseline(struct sl_health *health, int port)
{
	int last = port ? port : health->progress->device.phys_port_cnt;

	for (int i = port ? port : 1; i <= last; i++)
		sl_snapshot_put(sl_snapshot_take(
			&health->store->baselines,
			sl_health_device(health)->device, i, BASELINE_MS));
}

void sl_ep_diag_take_baseline(struct sl_ep_diag *diag)
{
	struct sl_health *health = diag->health;

	SL_ASSERT_HELD(&health->store->lock);
	if (!diag->baseline)
		diag->baseline = sl_snapshot_find(
			&health->store->baselines,
			sl_health_device(health)->device, diag->path.port);
}

/* It leaves the serial number alone, as entries may carry that already. */
static void report_set_failure(struct sl_report *report,
			       const struct sl_failure *failure)
{
	report->kind = failure->kind;
	report->facts.err = failure->err ? failure->err
					 : sl_status_errno(failure->prov_errno,
							   failure->op_flags);
	report->facts.prov_errno = failure->prov_errno;
	report->facts.vendor_err = failure->vendor_err;
	report->facts.op_flags = failure->op_flags;
	report->facts.new_sl = -1;
	if (failure->kind == SL_FAILURE_REROUTE) {
		report->facts.new_sl = failure->new_sl;
		report->sa = SL_SA_ANSWERED;
	}
	report->bounced = failure->bounced;
	report->stalled_ms = failure->stalled_ms;
	report->forked = sl_is_forked_child();
	snprintf(report->detail, sizeof(report->detail), "%s",
		 failure->detail ? failure->detail : "");
}

static void diag_log_once(struct sl_ep_diag *diag,
			  struct sl_report_entry *entry)
{
	if (!diag->logged)
		sl_report_store_log(diag->health->store, entry);
	diag->logged = true;
}

static void diag_set_last_report(struct sl_ep_diag *diag, uint32_t serial)
{
	diag->health->last_report = serial;
	if (diag->owners_report)
		*diag->owners_report = serial;
}

/* If the peer went silent, the path may have changed, so look it up again. */
static void diag_recheck_path(struct sl_ep_diag *diag,
			      struct sl_report_entry *entry)
{
	struct sl_report_store *store = diag->health->store;
	const struct sl_report *report = &entry->report;

	if (!diag->query || report->facts.err != FI_ETIMEDOUT ||
	    (report->kind != SL_FAILURE_COMPLETION &&
	     report->kind != SL_FAILURE_CONNECT))
		return;
	sl_resolver_forget(store->resolver, diag->query);
	if (diag->path_is_from_sa)
		sl_report_store_probe(store, entry, diag->query);
}

static void diag_write_report(struct sl_ep_diag *diag,
			      struct sl_report_entry *entry,
			      const struct sl_failure *failure)
{
	struct sl_report *report = &entry->report;

	report_set_failure(report, failure);
	report->path = diag->path;
	report->facts.worked = diag->worked;
	report->history_known =
		diag->worked || failure->kind != SL_FAILURE_EVENT;
	report->infiniband =
		diag->query && diag->query->link == SL_LINK_INFINIBAND;
	report->connected = diag->connected_at;
	report->age_ms = sl_now_ms() - diag->connected_at;
	diag_recheck_path(diag, entry);
	sl_report_store_read_port(diag->health->store, entry,
				  sl_health_device(diag->health),
				  diag->baseline);
}

/* All flushes share one report, which is rewritten if their reason turns up. */
static uint32_t diag_report_flush(struct sl_ep_diag *diag,
				  const struct sl_failure *failure)
{
	struct sl_failure flush = *failure;

	/* A datagram QP that goes on has flushed because of its last error. */
	if (!failure->fatal)
		return diag->report;
	if (!diag->first &&
	    (!diag->closing || diag->flush_kind != SL_FAILURE_FLUSH)) {
		diag->first = sl_report_store_add(diag->health->store);
		flush.kind = diag->flush_kind;
		if (diag->first)
			diag_write_report(diag, diag->first, &flush);
	}
	if (!diag->first)
		return 0;
	/* Flushed receives are normal at a close, so log only lost sends. */
	if (diag->first->report.kind == SL_FAILURE_PEER_CLOSED &&
	    !(failure->op_flags & FI_RECV))
		diag_log_once(diag, diag->first);
	diag->report = diag->first->serial;
	return diag->report;
}

/* A failed completion says more than an event, and either more than a flush. */
static bool failure_explains_more(const struct sl_failure *failure,
				  const struct sl_report_entry *first)
{
	if (!failure->fatal)
		return false;
	return !first || sl_failure_is_flush(first->report.kind) ||
	       (first->report.kind == SL_FAILURE_EVENT &&
		failure->kind == SL_FAILURE_COMPLETION);
}

uint32_t sl_ep_diag_report_locked(struct sl_ep_diag *diag,
				  const struct sl_failure *failure)
{
	struct sl_report_store *store = diag->health->store;
	bool is_first = failure_explains_more(failure, diag->first);
	struct sl_report_entry *entry;

	SL_ASSERT_HELD(&store->lock);
	diag->worked |= failure->worked;
	if (failure->kind == SL_FAILURE_FLUSH)
		return diag_report_flush(diag, failure);

	entry = is_first && diag->first ? diag->first
					: sl_report_store_add(store);
	if (!entry)
		return 0;
	diag_write_report(diag, entry, failure);
	if (is_first)
		diag->first = entry;
	else
		sl_report_store_release(store, entry);

	if (is_first || !diag->first)
		diag->report = entry->serial;
	if (diag->expects_failures ||
	    (failure->err == FI_ECONNREFUSED && diag->expects_refusals))
		return entry->serial;
	diag_set_last_report(diag, entry->serial);
	if (failure->stalled_ms || failure->kind == SL_FAILURE_REROUTE)
		sl_report_store_log(store, entry);
	else
		diag_log_once(diag, entry);
	return entry->serial;
}

uint32_t sl_ep_diag_report(struct sl_ep_diag *diag,
			   const struct sl_failure *failure)
{
	uint32_t serial;

	sl_ep_diag_lock(diag);
	serial = sl_ep_diag_report_locked(diag, failure);
	sl_ep_diag_unlock(diag);
	return serial;
}

uint32_t sl_health_report_port(struct sl_health *health, int port,
			       struct sl_snapshot *baseline,
			       const struct sl_failure *failure)
{
	struct sl_report_store *store = health->store;
	struct sl_report_entry *entry = sl_report_store_add(store);

	if (!entry)
		return 0;
	report_set_failure(&entry->report, failure);
	path_name_device(&entry->report.path, health);
	entry->report.path.port = port;
	sl_report_store_read_port(store, entry, sl_health_device(health),
				  baseline);
	sl_report_store_log(store, entry);
	sl_report_store_release(store, entry);
	health->last_report = entry->serial;
	return entry->serial;
}

void sl_ep_diag_expect_flush(struct sl_ep_diag *diag, enum sl_failure_kind kind)
{
	SL_ASSERT(sl_failure_is_flush(kind));
	sl_ep_diag_lock(diag);
	if (diag->flush_kind == SL_FAILURE_FLUSH)
		diag->flush_kind = kind;
	sl_ep_diag_unlock(diag);
}

void sl_ep_diag_conclude(struct sl_ep_diag *diag, bool worked)
{
	struct sl_report_entry *first;

	sl_ep_diag_lock(diag);
	first = diag->first;
	diag->worked |= worked;
	if (first) {
		first->report.facts.worked = diag->worked;
		first->report.history_known = true;
		sl_report_finish(&first->report);
	}
	if (first && first->report.kind == SL_FAILURE_FLUSH &&
	    !diag->expects_failures) {
		diag_set_last_report(diag, first->serial);
		diag_log_once(diag, first);
	}
	sl_ep_diag_unlock(diag);
}

static bool diag_has_failure(const struct sl_ep_diag *diag)
{
	return diag->first && !sl_failure_is_flush(diag->first->report.kind);
}

bool sl_ep_diag_has_failure(struct sl_ep_diag *diag)
{
	bool has_failure;

	sl_ep_diag_lock(diag);
	has_failure = diag_has_failure(diag);
	sl_ep_diag_unlock(diag);
	return has_failure;
}

struct sl_report_entry *sl_ep_diag_take_failure(struct sl_ep_diag *diag)
{
	struct sl_report_entry *entry = NULL;

	sl_ep_diag_lock(diag);
	if (diag_has_failure(diag)) {
		entry = diag->first;
		diag->first = NULL;
	}
	sl_ep_diag_unlock(diag);
	return entry;
}
