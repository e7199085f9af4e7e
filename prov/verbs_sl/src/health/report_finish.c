/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The second step of a report: reading its port, and logging it. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/record.h"
#include "base/stats_file.h"
#include "health/report_store.h"

/* Connections that fail within this time share one reading of the counters. */
#define READING_MS 50

/* When a switch dies, every connection fails alike, so stderr gets a few. */
#define ALERTS_MAX 8
#define ALERTS_MS 600000

struct port_reading {
	enum ibv_port_state state;
	struct sl_snapshot *before, *after;
};

static void store_queue_entry(struct sl_report_store *store,
			      struct sl_report_entry *entry)
{
	SL_ASSERT_HELD(&store->lock);
	if (!entry->unfinished)
		LL_APPEND2(store->unfinished, entry, next_unfinished);
	entry->unfinished = true;
}

void sl_report_store_read_port(struct sl_report_store *store,
			       struct sl_report_entry *entry,
			       struct ibv_context *context,
			       struct sl_snapshot *baseline)
{
	sl_snapshot_put(entry->baseline);
	entry->baseline = sl_snapshot_get(baseline);
	entry->port_to_read = context;
	store_queue_entry(store, entry);
}

void sl_report_store_log(struct sl_report_store *store,
			 struct sl_report_entry *entry)
{
	entry->to_log = true;
	store_queue_entry(store, entry);
}

static void port_read(struct sl_report_store *store,
		      struct ibv_context *context, int port,
		      struct port_reading *reading)
{
	const struct sl_snapshot *before = reading->before;
	struct ibv_port_attr attr;

	if (port && !ibv_query_port(context, port, &attr))
		reading->state = attr.state;
	/* A shared reading must not be older than the baseline. */
	if (before)
		reading->after = sl_snapshot_take(
			&store->readings, context->device, before->port,
			(int) MIN(READING_MS, sl_now_ms() - before->taken));
}

static void report_add_reading(struct sl_report *report,
			       const struct port_reading *reading)
{
	const struct sl_counters *before, *after;

	report->facts.port_state = reading->state;
	if (!reading->after)
		return;
	before = &reading->before->counters;
	after = &reading->after->counters;
	sl_counters_describe(before, after, report->facts.counters,
			     sizeof(report->facts.counters));
	for (int symptom = SL_SYMPTOM_LINK; symptom <= SL_SYMPTOM_REQUEST;
	     symptom++)
		report->symptoms |= sl_counters_show(before, after, symptom)
				    << symptom;
}

/* This releases the store's lock while it reads. */
static void entry_read_port(struct sl_report_store *store,
			    struct sl_report_entry *entry)
{
	struct port_reading reading = {.before = entry->baseline};
	struct ibv_context *context = entry->port_to_read;
	int port = entry->report.path.port;

	entry->port_to_read = NULL;
	entry->baseline = NULL;
	entry->readers++;
	sl_mutex_unlock(&store->lock);
	port_read(store, context, port, &reading);
	sl_mutex_lock(&store->lock);
	entry->readers--;

	report_add_reading(&entry->report, &reading);
	sl_report_finish(&entry->report);
	sl_snapshot_put(reading.before);
	sl_snapshot_put(reading.after);
}

/* What a healthy job may also see stays off stderr. */
static bool report_is_alarming(const struct sl_report *report)
{
	if (report->kind == SL_FAILURE_REFUSALS)
		return true;
	switch (report->facts.cause) {
	case FI_SL_CAUSE_REFUSED:
	case FI_SL_CAUSE_PEER_CLOSED:
	case FI_SL_CAUSE_SHUT_DOWN:
		return false;
	case FI_SL_CAUSE_DRY:
		return sl_report_shows(report, SL_SYMPTOM_NO_BUFFER);
	default:
		return report->kind != SL_FAILURE_CREDIT_STALL;
	}
}

static void report_note_in_stats_file(const struct sl_report *report)
{
	const char *text = report->facts.text;
	struct sl_stats_file_failure failure = {
		.time = time(NULL),
		.cause = report->facts.cause,
		.is_alarming = report_is_alarming(report),
	};

	snprintf(failure.peer, sizeof(failure.peer), "%s",
		 report->path.peer.address);
	snprintf(failure.text, sizeof(failure.text), "%.*s",
		 (int) strcspn(text, "\n"), text);
	sl_stats_file_note_failure(&failure);
}

static void report_write(const struct sl_report *report, bool alerts)
{
	const struct fi_sl_path *path = &report->path;
	const struct sl_record_field fields[] = {
		{.name = "cause", .text = sl_cause_name(report->facts.cause)},
		{.name = "device", .text = path->device},
		{.name = "peer", .text = path->peer.address},
		{.name = "sl", .number = path->sl},
	};

	/* Only a report that has a path has an SL. */
	sl_record_write(&(struct sl_record){
		.type = SL_RECORD_REPORT,
		.subsystem = FI_LOG_EP_DATA,
		.is_quiet = !alerts,
		.text = report->facts.text,
		.fields = fields,
		.field_count = SL_COUNT(fields) - !*path->source,
	});
}

/* This releases the store's lock while it writes, as stderr may block. */
static void report_log(struct sl_report_store *store,
		       struct sl_report_entry *entry)
{
	struct sl_report report = entry->report;
	char *text = report.facts.text;
	size_t used = strlen(text);
	bool alerts;

	if (sl_now_ms() >= store->alerts_until) {
		store->alerts_until = sl_deadline(ALERTS_MS);
		store->alerts = 0;
	}
	alerts = report_is_alarming(&report) && store->alerts <= ALERTS_MAX;
	if (alerts && store->alerts == ALERTS_MAX)
		snprintf(text + used, sizeof(report.facts.text) - used,
			 "\nFurther reports need FI_LOG_LEVEL=warn, for up to "
			 "ten minutes.");
	store->alerts += alerts;
	entry->was_alert = alerts;

	sl_mutex_unlock(&store->lock);
	SL_ASSERT_MAY_BLOCK();
	report_note_in_stats_file(&report);
	report_write(&report, alerts);
	sl_mutex_lock(&store->lock);
}

void sl_report_store_finish(struct sl_report_store *store)
{
	struct sl_report_entry *entry;

	SL_ASSERT_MAY_BLOCK();
	sl_mutex_lock(&store->lock);
	while ((entry = store->unfinished)) {
		store->unfinished = entry->next_unfinished;
		entry->unfinished = false;
		if (entry->port_to_read)
			entry_read_port(store, entry);
		/* If another thread is still reading the port, it logs. */
		if (entry->to_log && !entry->readers) {
			entry->to_log = false;
			report_log(store, entry);
		}
	}
	sl_mutex_unlock(&store->lock);
}
