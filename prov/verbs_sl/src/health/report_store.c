/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "health/report_store.h"

#define RELEASED_MAX 256
#define PROBE_WAIT_MS 250

pthread_mutex_t sl_report_lock = PTHREAD_MUTEX_INITIALIZER;

static uint32_t none;

static struct sl_record *find(struct sl_ledger *ledger, uint32_t serial)
{
	struct sl_record *record;

	HASH_FIND_BYHASHVALUE(hh, ledger->records, &serial, sizeof(serial),
			      serial, record);
	return record;
}

static void end_probe(struct sl_ledger *ledger, struct sl_record *record)
{
	if (!record->probe)
		return;
	sl_lookup_cancel(record->probe);
	free(record->probe);
	record->probe = NULL;
	LL_DELETE2(ledger->probing, record, next_probing);
}

/* Reused, never freed: rxm keeps pointers to err_data in its own CQ. */
static struct sl_record *recycle(struct sl_ledger *ledger)
{
	struct sl_record *record = ledger->released;

	if (!record || !ledger->records)
		return NULL;
	end_probe(ledger, record);
	DL_DELETE(ledger->released, record);
	ledger->released_count--;
	HASH_DEL(ledger->records, record);
	memset(record, 0, sizeof(*record));
	return record;
}

struct sl_record *sl_ledger_add(struct sl_ledger *ledger)
{
	struct sl_record *record = ledger->released_count >= RELEASED_MAX
					   ? recycle(ledger)
					   : calloc(1, sizeof(*record));
	uint32_t serial = ++ledger->last_serial;

	if (!record)
		return NULL;
	record->report.facts.serial = record->token = serial;
	HASH_ADD_BYHASHVALUE(hh, ledger->records, report.facts.serial,
			     sizeof(serial), serial, record);
	if (record->hh.tbl)
		return record;
	free(record);
	return NULL;
}

void sl_ledger_release(struct sl_ledger *ledger, struct sl_record *record)
{
	DL_APPEND(ledger->released, record);
	ledger->released_count++;
}

/* Returns whether the probe has ended. */
static bool take_answer(struct sl_ledger *ledger, struct sl_record *record)
{
	struct sl_report *report = &record->report;
	int ret = sl_lookup_status(record->probe);

	if (ret == -FI_EINPROGRESS)
		return false;
	if (!ret && record->probe->path.source != SL_PATH_SOURCE_FALLBACK) {
		report->sa = SL_SA_ANSWERED;
		report->facts.new_sl = sl_path_sl(&record->probe->path);
	} else if (ret == -FI_EHOSTUNREACH) {
		report->sa = SL_SA_NO_PATH;
	}
	/* The SM may not have routed round the fault yet. */
	sl_resolver_forget(ledger->resolver, &record->probe->query);
	end_probe(ledger, record);
	sl_report_finish(report);
	return true;
}

void sl_ledger_probe(struct sl_ledger *ledger, struct sl_record *record,
		     const struct sl_path_query *query)
{
	const char *source = record->report.path.source;

	sl_resolver_forget(ledger->resolver, query);
	if (query->link != SL_LINK_INFINIBAND || !*source ||
	    !strcmp(source, "file") || !strcmp(source, "fixed") ||
	    record->probe)
		return;
	record->probe = calloc(1, sizeof(*record->probe));
	if (!record->probe)
		return;
	record->probed_at = sl_now_ms();
	record->report.sa = SL_SA_SILENT;
	LL_PREPEND2(ledger->probing, record, next_probing);
	sl_lookup_start(record->probe, ledger->resolver, query, NULL);
}

/* The report itself was logged at once, as the program may not live long. */
static void settle(struct sl_ledger *ledger)
{
	struct sl_record *record, *next;

	LL_FOREACH_SAFE2(ledger->probing, record, next, next_probing)
	{
		const struct sl_report *report = &record->report;

		if (take_answer(ledger, record) &&
		    report->facts.cause == FI_SL_CAUSE_PATH_CHANGED)
			sl_alert(FI_LOG_EP_DATA,
				 "the SA now gives SL %d for the path to LID "
				 "%u, which failed on SL %u: the fabric may "
				 "have been routed anew",
				 report->facts.new_sl, report->path.peer.lid,
				 report->path.sl);
	}
}

void sl_ledger_settle(struct sl_ledger *ledger)
{
	pthread_mutex_lock(&sl_report_lock);
	settle(ledger);
	pthread_mutex_unlock(&sl_report_lock);
}

int sl_ledger_read(struct sl_ledger *ledger, uint32_t serial,
		   struct fi_sl_report *report, struct fi_sl_path *path)
{
	static const struct timespec moment = {.tv_nsec = 1000000};
	const struct sl_record *record;

	for (;;) {
		pthread_mutex_lock(&sl_report_lock);
		settle(ledger);
		record = find(ledger, serial);
		if (!record || !record->probe ||
		    sl_now_ms() >= record->probed_at + PROBE_WAIT_MS)
			break;
		pthread_mutex_unlock(&sl_report_lock);
		nanosleep(&moment, NULL);
	}
	if (record) {
		*report = record->report.facts;
		*path = record->report.path;
	}
	pthread_mutex_unlock(&sl_report_lock);
	return record ? 0 : -FI_ENOENT;
}

uint32_t *sl_ledger_token(struct sl_ledger *ledger, uint32_t serial)
{
	struct sl_record *record;

	if (!serial)
		return &none;
	pthread_mutex_lock(&sl_report_lock);
	record = find(ledger, serial);
	pthread_mutex_unlock(&sl_report_lock);
	return record ? &record->token : &none;
}

/*
 * Compares addresses only, as the caller's own buffer may not be initialised.
 */
bool sl_ledger_owns(struct sl_ledger *ledger, const void *buffer)
{
	const struct sl_record *record;
	bool owns = buffer == &none;

	pthread_mutex_lock(&sl_report_lock);
	for (record = ledger->records; record && !owns;
	     record = record->hh.next)
		owns = buffer == &record->token;
	pthread_mutex_unlock(&sl_report_lock);
	return owns;
}

const char *sl_ledger_text(struct sl_ledger *ledger, uint32_t serial,
			   const char *preamble, const char *plain, char *buf,
			   size_t len)
{
	struct fi_sl_report report;
	static _Thread_local char text[sizeof(report.text) + 64];
	struct fi_sl_path path;

	if (sl_ledger_read(ledger, serial, &report, &path))
		snprintf(text, sizeof(text), "%s", plain);
	else
		snprintf(text, sizeof(text), "%.63s%s", preamble, report.text);
	if (buf && len)
		snprintf(buf, len, "%s", text);
	return text;
}

void sl_ledger_cleanup(struct sl_ledger *ledger)
{
	struct sl_record *record, *next;

	sl_snapshots_clear(&ledger->baselines);
	sl_snapshots_clear(&ledger->readings);
	HASH_CLEAR(hh, ledger->records);
	DL_FOREACH_SAFE(ledger->released, record, next) {
		end_probe(ledger, record);
		free(record);
	}
}
