/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the reports, and finds them by their serial numbers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "health/report_store.h"

#define RELEASED_MAX 256
#define PROBE_WAIT_MS 250

/* This is the err_data of an error that has no report. */
static uint32_t no_serial;

void sl_report_store_init(struct sl_report_store *store,
			  struct sl_resolver *resolver)
{
	store->lock = (struct sl_mutex) SL_SHARED_MUTEX_INIT;
	store->resolver = resolver;
	sl_snapshot_cache_init(&store->baselines);
	sl_snapshot_cache_init(&store->readings);
}

static struct sl_report_entry *store_find(struct sl_report_store *store,
					  uint32_t serial)
{
	struct sl_report_entry *entry;

	SL_ASSERT_HELD(&store->lock);
	HASH_FIND_BYHASHVALUE(hh, store->entries, &serial, sizeof(serial),
			      serial, entry);
	return entry;
}

static void store_end_probe(struct sl_report_store *store,
			    struct sl_report_entry *entry)
{
	if (!entry->probe)
		return;
	sl_lookup_cancel(entry->probe);
	free(entry->probe);
	entry->probe = NULL;
	LL_DELETE2(store->probing, entry, next_probing);
}

static bool entry_is_finished(const struct sl_report_entry *entry)
{
	return !entry->unfinished && !entry->readers;
}

/*
 * Entries are reused and never freed, because a provider above may keep the
 * err_data pointer in a CQ of its own.
 */
static struct sl_report_entry *store_new_entry(struct sl_report_store *store)
{
	struct sl_report_entry *entry = store->released;

	if (store->released_count < RELEASED_MAX || !entry || !store->entries ||
	    !entry_is_finished(entry))
		return calloc(1, sizeof(*entry));
	store_end_probe(store, entry);
	DL_DELETE(store->released, entry);
	store->released_count--;
	HASH_DEL(store->entries, entry);
	return memset(entry, 0, sizeof(*entry));
}

struct sl_report_entry *sl_report_store_add(struct sl_report_store *store)
{
	struct sl_report_entry *entry = store_new_entry(store);
	uint32_t serial = ++store->last_serial;

	SL_ASSERT_HELD(&store->lock);
	if (!entry)
		return NULL;
	entry->report.facts.serial = entry->serial = serial;
	HASH_ADD_BYHASHVALUE(hh, store->entries, report.facts.serial,
			     sizeof(serial), serial, entry);
	if (entry->hh.tbl)
		return entry;
	free(entry);
	return NULL;
}

void sl_report_store_release(struct sl_report_store *store,
			     struct sl_report_entry *entry)
{
	SL_ASSERT_HELD(&store->lock);
	DL_APPEND(store->released, entry);
	store->released_count++;
}

void sl_report_store_probe(struct sl_report_store *store,
			   struct sl_report_entry *entry,
			   const struct sl_path_query *query)
{
	SL_ASSERT_HELD(&store->lock);
	if (entry->probe)
		return;
	entry->probe = calloc(1, sizeof(*entry->probe));
	if (!entry->probe)
		return;
	entry->probed_at = sl_now_ms();
	entry->report.sa = SL_SA_SILENT;
	LL_PREPEND2(store->probing, entry, next_probing);
	sl_lookup_start_keeping(entry->probe, store->resolver, query, NULL,
				entry->report.path.sl);
}

static void store_take_answer(struct sl_report_store *store,
			      struct sl_report_entry *entry, int status)
{
	struct sl_report *report = &entry->report;

	if (!status && entry->probe->path.source != SL_PATH_SOURCE_FALLBACK) {
		report->sa = SL_SA_ANSWERED;
		report->facts.new_sl = sl_path_sl(&entry->probe->path);
	} else if (status == -FI_EHOSTUNREACH) {
		report->sa = SL_SA_NO_PATH;
	}
	/* Do not cache the answer: the SM may not have re-routed yet. */
	sl_resolver_forget(store->resolver, &entry->probe->query);
	store_end_probe(store, entry);
	sl_report_finish(report);

	/* The report was logged before the SA answered, so add a line. */
	if (report->facts.cause == FI_SL_CAUSE_PATH_CHANGED)
		sl_alert(
			FI_LOG_EP_DATA,
			"the SA now gives SL %d for the path to LID %u, which "
			"failed on SL %u: the fabric may have been routed anew",
			report->facts.new_sl, report->path.peer.lid,
			report->path.sl);
}

void sl_report_store_collect_probes(struct sl_report_store *store)
{
	struct sl_report_entry *entry, *next;

	sl_mutex_lock(&store->lock);
	LL_FOREACH_SAFE2(store->probing, entry, next, next_probing) {
		int status = sl_lookup_status(entry->probe);

		if (status != -FI_EINPROGRESS && entry_is_finished(entry))
			store_take_answer(store, entry, status);
	}
	sl_mutex_unlock(&store->lock);
}

static bool entry_is_worth_a_wait(const struct sl_report_entry *entry)
{
	return !entry_is_finished(entry) ||
	       (entry->probe && sl_now_ms() < entry->probed_at + PROBE_WAIT_MS);
}

int sl_report_store_read(struct sl_report_store *store, uint32_t serial,
			 struct fi_sl_report *report, struct fi_sl_path *path)
{
	static const struct timespec pause = {.tv_nsec = 1000000};
	const struct sl_report_entry *entry;

	for (;;) {
		sl_report_store_finish(store);
		sl_report_store_collect_probes(store);
		sl_mutex_lock(&store->lock);
		entry = store_find(store, serial);
		if (!entry || !entry_is_worth_a_wait(entry))
			break;
		sl_mutex_unlock(&store->lock);
		nanosleep(&pause, NULL);
	}
	if (entry) {
		*report = entry->report.facts;
		*path = entry->report.path;
	}
	sl_mutex_unlock(&store->lock);
	return entry ? 0 : -FI_ENOENT;
}

uint32_t *sl_report_store_err_data(struct sl_report_store *store,
				   uint32_t serial)
{
	struct sl_report_entry *entry;

	if (!serial)
		return &no_serial;
	sl_mutex_lock(&store->lock);
	entry = store_find(store, serial);
	sl_mutex_unlock(&store->lock);
	return entry ? &entry->serial : &no_serial;
}

/* It compares addresses only, as the caller's buffer may be uninitialised. */
bool sl_report_store_owns(struct sl_report_store *store, const void *buffer)
{
	const struct sl_report_entry *entry;
	bool owns = buffer == &no_serial;

	sl_mutex_lock(&store->lock);
	for (entry = store->entries; entry && !owns; entry = entry->hh.next)
		owns = buffer == &entry->serial;
	sl_mutex_unlock(&store->lock);
	return owns;
}

const char *sl_report_store_text(struct sl_report_store *store, uint32_t serial,
				 const char *preamble, const char *plain,
				 char *buf, size_t len)
{
	struct fi_sl_report report;
	static _Thread_local char text[sizeof(report.text) + 64];
	struct fi_sl_path path;

	if (sl_report_store_read(store, serial, &report, &path))
		snprintf(text, sizeof(text), "%s", plain);
	else
		snprintf(text, sizeof(text), "%.63s%s", preamble, report.text);
	if (buf && len)
		snprintf(buf, len, "%s", text);
	return text;
}

void sl_report_store_cleanup(struct sl_report_store *store)
{
	struct sl_report_entry *entry, *next;

	SL_ASSERT(!store->unfinished);
	SL_ASSERT(HASH_COUNT(store->entries) == store->released_count);
	sl_snapshot_cache_cleanup(&store->baselines);
	sl_snapshot_cache_cleanup(&store->readings);
	HASH_CLEAR(hh, store->entries);
	DL_FOREACH_SAFE(store->released, entry, next) {
		store_end_probe(store, entry);
		free(entry);
	}
}
