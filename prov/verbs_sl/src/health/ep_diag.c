/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "fid/ep.h"

/* How long connections that start, or fail, together share the counters. */
#define BASELINE_MS 1000
#define READING_MS 50

/* When a switch dies, every connection has the same story. */
#define ALERTS_MAX 8
#define ALERTS_MS 600000

static struct sl_ledger *ledger_of(const struct sl_domain *domain)
{
	return &domain->fabric->ledger;
}

static struct ibv_context *context_of(const struct sl_domain *domain)
{
	return domain->progress.pd->context;
}

void sl_witness_start(struct sl_ep *ep)
{
	pthread_mutex_lock(&sl_report_lock);
	sl_ep_name_path(ep, "", &ep->witness.path);
	DL_APPEND(ep->domain->eps, ep);
	pthread_mutex_unlock(&sl_report_lock);
}

void sl_witness_stop(struct sl_ep *ep)
{
	pthread_mutex_lock(&sl_report_lock);
	DL_DELETE(ep->domain->eps, ep);
	ep->witness.closing = true;
	ep->witness.worked |= sl_qp_has_worked(&ep->qp);
	pthread_mutex_unlock(&sl_report_lock);
}

void sl_witness_cleanup(struct sl_ep *ep)
{
	pthread_mutex_lock(&sl_report_lock);
	if (ep->witness.first)
		sl_ledger_release(ledger_of(ep->domain), ep->witness.first);
	sl_snapshot_put(ep->witness.baseline);
	pthread_mutex_unlock(&sl_report_lock);
}

void sl_witness_take_baseline(struct sl_ep *ep)
{
	struct sl_witness *witness = &ep->witness;

	if (!witness->baseline)
		witness->baseline =
			sl_snapshot_get(&ledger_of(ep->domain)->baselines,
					context_of(ep->domain)->device,
					witness->path.port, BASELINE_MS);
}

static void read_port(struct sl_report *report, struct sl_domain *domain,
		      const struct sl_snapshot *baseline)
{
	struct ibv_context *context = context_of(domain);
	struct ibv_port_attr port;
	struct sl_snapshot *now;

	if (report->path.port &&
	    !ibv_query_port(context, report->path.port, &port))
		report->facts.port_state = port.state;
	if (!baseline)
		return;
	/* A shared reading must not be older than the baseline. */
	now = sl_snapshot_get(
		&ledger_of(domain)->readings, context->device, baseline->port,
		(int) MIN(READING_MS, sl_now_ms() - baseline->taken));
	if (!now)
		return;
	sl_counters_describe(&baseline->counters, &now->counters,
			     report->facts.counters,
			     sizeof(report->facts.counters));
	for (int symptom = SL_SYMPTOM_LINK; symptom <= SL_SYMPTOM_REQUEST;
	     symptom++)
		report->symptoms |= sl_counters_show(&baseline->counters,
						     &now->counters, symptom)
				    << symptom;
	sl_snapshot_put(now);
}

/* Leaves the serial number alone, as entries may point to it already. */
static void write_sighting(struct sl_report *report,
			   const struct sl_sighting *seen)
{
	report->kind = seen->kind;
	report->facts.err = seen->err;
	report->facts.prov_errno = seen->prov_errno;
	report->facts.vendor_err = seen->vendor_err;
	report->facts.op_flags = seen->op_flags;
	report->facts.new_sl = -1;
	report->bounced = seen->bounced;
	report->stalled_ms = seen->stalled_ms;
	snprintf(report->detail, sizeof(report->detail), "%s",
		 seen->detail ? seen->detail : "");
}

/* What a healthy job may also see stays off stderr. */
static bool is_alarming(const struct sl_report *report)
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

static void tell(struct sl_domain *domain, const struct sl_report *report)
{
	struct sl_ledger *ledger = ledger_of(domain);
	unsigned int *alerts = &ledger->alerts;

	if (sl_now_ms() >= ledger->alerts_until) {
		ledger->alerts_until = sl_deadline(ALERTS_MS);
		*alerts = 0;
	}
	if (!is_alarming(report) || *alerts > ALERTS_MAX)
		SL_WARN(FI_LOG_EP_DATA, "%s\n", report->facts.text);
	else if ((*alerts)++ < ALERTS_MAX)
		sl_alert(FI_LOG_EP_DATA, "%s", report->facts.text);
	else
		sl_alert(FI_LOG_EP_DATA,
			 "%s\nFurther reports need FI_LOG_LEVEL=warn, for up "
			 "to ten minutes.",
			 report->facts.text);
}

static void tell_once(struct sl_ep *ep, const struct sl_report *report)
{
	if (!ep->witness.logged)
		tell(ep->domain, report);
	ep->witness.logged = true;
}

/* Whether the peer went silent, so that the path is in doubt. */
static bool doubts_path(const struct sl_sighting *seen)
{
	return seen->err == FI_ETIMEDOUT &&
	       (seen->kind == SL_FAILURE_COMPLETION ||
		seen->kind == SL_FAILURE_CONNECT);
}

static void fill(struct sl_ep *ep, struct sl_record *record,
		 const struct sl_sighting *seen)
{
	struct sl_witness *witness = &ep->witness;
	struct sl_report *report = &record->report;

	write_sighting(report, seen);
	report->path = witness->path;
	report->facts.worked = witness->worked;
	report->history_known =
		witness->worked || seen->kind != SL_FAILURE_EVENT;
	report->infiniband = witness->infiniband;
	report->connected = witness->connected_at;
	report->age_ms = sl_now_ms() - witness->connected_at;
	read_port(report, ep->domain, witness->baseline);
	if (doubts_path(seen) && witness->query)
		sl_ledger_probe(ledger_of(ep->domain), record, witness->query);
	sl_report_finish(report);
}

/*
 * A flush may be polled before its reason is, so its report may be rewritten.
 */
static uint32_t report_flush(struct sl_ep *ep, const struct sl_sighting *seen)
{
	struct sl_witness *witness = &ep->witness;
	struct sl_sighting ending = *seen;

	/*
	 * A datagram QP that carries on has flushed because of its last error.
	 */
	if (!seen->fatal)
		return ep->ext.report;
	if (!witness->first && (!witness->closing || witness->ending)) {
		witness->first = sl_ledger_add(ledger_of(ep->domain));
		ending.kind = witness->ending;
		if (witness->first)
			fill(ep, witness->first, &ending);
	}
	if (!witness->first)
		return 0;
	/*
	 * Receives are left over at the end of every connection, but sends are
	 * lost.
	 */
	if (witness->first->report.kind == SL_FAILURE_PEER_CLOSED &&
	    !(seen->op_flags & FI_RECV))
		tell_once(ep, &witness->first->report);
	ep->ext.report = witness->first->report.facts.serial;
	return ep->ext.report;
}

uint32_t sl_witness_report_locked(struct sl_ep *ep,
				  const struct sl_sighting *seen)
{
	struct sl_ledger *ledger = ledger_of(ep->domain);
	struct sl_witness *witness = &ep->witness;
	struct sl_record *record = witness->first;
	bool is_first =
		seen->fatal &&
		(!record || record->report.kind < SL_FAILURE_COMPLETION ||
		 (record->report.kind == SL_FAILURE_EVENT &&
		  seen->kind == SL_FAILURE_COMPLETION));

	witness->worked |= seen->worked;
	if (seen->kind == SL_FAILURE_FLUSH)
		return report_flush(ep, seen);
	if (!is_first || !record)
		record = sl_ledger_add(ledger);
	if (!record)
		return 0;
	fill(ep, record, seen);
	if (is_first)
		witness->first = record;
	else
		sl_ledger_release(ledger, record);

	if (is_first || !witness->first)
		ep->ext.report = record->report.facts.serial;
	/* rxm rejects one of every two connections that cross. */
	if (seen->err == FI_ECONNREFUSED && ep->domain->fabric->under_rxm)
		return record->report.facts.serial;
	ep->domain->total.report = record->report.facts.serial;
	if (seen->stalled_ms)
		tell(ep->domain, &record->report);
	else
		tell_once(ep, &record->report);
	return record->report.facts.serial;
}

uint32_t sl_witness_report(struct sl_ep *ep, const struct sl_sighting *seen)
{
	uint32_t serial;

	pthread_mutex_lock(&sl_report_lock);
	serial = sl_witness_report_locked(ep, seen);
	pthread_mutex_unlock(&sl_report_lock);
	return serial;
}

uint32_t sl_witness_report_device(struct sl_domain *domain, int port,
				  const struct sl_snapshot *baseline,
				  const struct sl_sighting *seen)
{
	struct sl_record *record = sl_ledger_add(ledger_of(domain));
	struct sl_report *report;

	if (!record)
		return 0;
	report = &record->report;
	write_sighting(report, seen);
	snprintf(report->path.device, sizeof(report->path.device), "%s",
		 context_of(domain)->device->name);
	report->path.port = port;
	read_port(report, domain, baseline);
	sl_report_finish(report);
	sl_ledger_release(ledger_of(domain), record);
	tell(domain, report);
	domain->total.report = report->facts.serial;
	return report->facts.serial;
}

void sl_witness_expect(struct sl_ep *ep, enum sl_failure_kind ending)
{
	pthread_mutex_lock(&sl_report_lock);
	if (!ep->witness.ending)
		ep->witness.ending = ending;
	pthread_mutex_unlock(&sl_report_lock);
}

void sl_witness_conclude(struct sl_ep *ep, bool worked)
{
	struct sl_record *first;

	pthread_mutex_lock(&sl_report_lock);
	first = ep->witness.first;
	ep->witness.worked |= worked;
	if (first) {
		first->report.facts.worked = ep->witness.worked;
		first->report.history_known = true;
		sl_report_finish(&first->report);
	}
	if (first && first->report.kind == SL_FAILURE_FLUSH) {
		ep->domain->total.report = first->report.facts.serial;
		tell_once(ep, &first->report);
	}
	pthread_mutex_unlock(&sl_report_lock);
}
