/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes a report's text. The facts come first, and the likely cause last. */
#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "diag/report.h"

#define RNR_FOR_EVER 7

static SL_PRINTF(2, 3) void report_printf(struct sl_report *report,
					  const char *fmt, ...)
{
	char *text = report->facts.text;
	size_t used = strlen(text);
	va_list args;

	va_start(args, fmt);
	vsnprintf(text + used, sizeof(report->facts.text) - used, fmt, args);
	va_end(args);
}

static void report_start_line(struct sl_report *report, const char *label)
{
	report_printf(report, "\n  %-10s", label);
}

/*
 * This avoids %f, whose decimal separator depends on the application's locale.
 */
static void report_add_time(struct sl_report *report, uint64_t us)
{
	unsigned long long unit = us < 1000000 ? 1000 : 1000000;

	if (us < 1000)
		report_printf(report, "%llu us", (unsigned long long) us);
	else
		report_printf(report, "%llu.%llu %s", us / unit,
			      us % unit * 10 / unit, unit == 1000 ? "ms" : "s");
}

static const char *op_flags_name(uint64_t flags)
{
	if (flags & FI_ATOMIC)
		return "an atomic operation";
	if (flags & FI_RMA)
		return flags & FI_READ ? "a remote read" : "a remote write";
	return flags & FI_RECV ? "a receive" : "a send";
}

static void report_add_headline(struct sl_report *report)
{
	static const char *const headlines[] = {
		[SL_FAILURE_FLUSH] = "the QP went into the error state",
		[SL_FAILURE_PEER_CLOSED] = "the peer ended the connection",
		[SL_FAILURE_SHUT_DOWN] = "the connection was shut down",
		[SL_FAILURE_REPLACED] = "the peer has asked for a new QP",
		[SL_FAILURE_SEND_STALL] = "sends have made no progress for ",
		[SL_FAILURE_CREDIT_STALL] = "sends have waited for credit for ",
		[SL_FAILURE_DRY] = "no receive has been posted for ",
		[SL_FAILURE_REFUSALS] =
			"the peer has refused every connection for ",
		[SL_FAILURE_PROTOCOL] = "this end gave the connection up",
		[SL_FAILURE_REROUTE] =
			"the connection is on an outdated service level",
	};
	const struct fi_sl_report *facts = &report->facts;

	if (report->kind == SL_FAILURE_COMPLETION)
		report_printf(report,
			      "%s failed: %s (status %d, vendor code 0x%x)",
			      op_flags_name(facts->op_flags),
			      ibv_wc_status_str(facts->prov_errno),
			      facts->prov_errno, facts->vendor_err);
	else if (report->kind == SL_FAILURE_EVENT)
		report_printf(report, "the device reports: %s (event %d)",
			      ibv_event_type_str(facts->prov_errno),
			      facts->prov_errno);
	else if (report->kind == SL_FAILURE_CONNECT ||
		 report->kind == SL_FAILURE_NO_PATH)
		report_printf(report, "the connection failed: %s (code %d)",
			      fi_strerror(facts->err), facts->prov_errno);
	else
		report_printf(report, "%s", headlines[report->kind]);
	if (report->stalled_ms)
		report_add_time(report, report->stalled_ms * 1000);
	if (*report->detail) {
		report_start_line(report, "detail:");
		report_printf(report, "%s", report->detail);
	}
}

/* Returns NULL if @end has no GID. */
static const char *end_format_gid(const struct fi_sl_end *end,
				  char text[INET6_ADDRSTRLEN])
{
	static const uint8_t none[sizeof(end->gid)];

	if (!memcmp(end->gid, none, sizeof(none)))
		return NULL;
	return inet_ntop(AF_INET6, end->gid, text, INET6_ADDRSTRLEN);
}

static void report_add_end(struct sl_report *report, const char *label,
			   const struct fi_sl_end *end)
{
	char text[INET6_ADDRSTRLEN];
	const char *gid = end_format_gid(end, text);

	if (!gid && !*end->address)
		return;
	report_start_line(report, label);
	if (*end->address)
		report_printf(report, "%s port %u%s", end->address,
			      end->ip_port, gid ? ", " : "");
	if (gid)
		report_printf(report, "GID %s", gid);
	if (end->lid)
		report_printf(report, ", LID %u", end->lid);
	if (end->qp_num)
		report_printf(report, ", QP %u", end->qp_num);
}

static void report_add_port(struct sl_report *report)
{
	const struct fi_sl_path *path = &report->path;

	report_start_line(report, "device:");
	report_printf(report, "%s", path->device);
	if (path->port)
		report_printf(
			report, " port %u, state %s", path->port,
			report->facts.port_state
				? ibv_port_state_str(report->facts.port_state)
				: "unknown");
}

static void report_add_path(struct sl_report *report)
{
	const struct fi_sl_path *path = &report->path;

	if (!*path->source)
		return;
	report_start_line(report, "path:");
	report_printf(report, "SL %u (source: %s)", path->sl, path->source);
	if (path->pkey)
		report_printf(report, ", pkey 0x%04x", path->pkey);
	if (path->mtu)
		report_printf(report, ", MTU %u", path->mtu);
	if (report->sa == SL_SA_ANSWERED)
		report_printf(report, "; the SA %s gives SL %d",
			      report->facts.new_sl == path->sl ? "still"
							       : "now",
			      report->facts.new_sl);
	else if (report->sa == SL_SA_NO_PATH)
		report_printf(report, "; the SA now has no path");
	else if (report->sa == SL_SA_SILENT)
		report_printf(report,
			      "; the SA was asked again, with no answer yet");
}

static void report_add_history(struct sl_report *report)
{
	const struct fi_sl_path *path = &report->path;

	if (!report->connected)
		return;
	report_start_line(report, "retries:");
	report_printf(report, "%u, each after ", path->retry_count);
	if (report->facts.ack_timeout_us)
		report_add_time(report, report->facts.ack_timeout_us);
	else
		report_printf(report, "an endless wait");
	if (path->rnr_retry == RNR_FOR_EVER)
		report_printf(report, "; no limit while the peer is not ready");
	else
		report_printf(report, "; %u while the peer is not ready",
			      path->rnr_retry);

	report_start_line(report, "history:");
	report_printf(report, "connected ");
	report_add_time(report, report->age_ms * 1000);
	report_printf(report, " earlier");
	if (report->history_known)
		report_printf(report, ", and has %sworked",
			      report->facts.worked ? "" : "never ");
}

static void report_add_short_wait(struct sl_report *report)
{
	report_printf(report,
		      "congestion or a lost packet, as FI_OFI_SL_ACK_TIMEOUT "
		      "(%u) and FI_OFI_SL_RETRY_COUNT (%u) give up after only ",
		      report->path.ack_timeout, report->path.retry_count);
	report_add_time(report, sl_report_patience_us(report));
	report_printf(report, "; else ");
}

static void report_add_advice(struct sl_report *report)
{
	struct sl_advice advice = sl_report_advice(report);
	const struct fi_sl_path *path = &report->path;
	bool early = sl_report_gave_up_early(report);
	char local[INET6_ADDRSTRLEN], peer[INET6_ADDRSTRLEN];

	report_start_line(report, "likely:");
	if (early)
		report_add_short_wait(report);
	report_printf(report, "%s", advice.likely);
	report_start_line(report, "next:");
	if (early)
		report_printf(report,
			      "raise those two settings; if it still fails, ");
	if (advice.next)
		report_printf(report, "%s", advice.next);
	else if (report->facts.cause == FI_SL_CAUSE_PORT_DOWN)
		report_printf(report, "fi_sl check --device %s --port %u",
			      path->device, path->port);
	else if (report->infiniband && end_format_gid(&path->local, local) &&
		 end_format_gid(&path->peer, peer))
		report_printf(report, "fi_sl explain %s %s", local, peer);
	else if (*path->peer.address && path->mtu)
		report_printf(report, "ping -M do -s %u %s", path->mtu,
			      path->peer.address);
	else
		report_printf(report, "fi_sl check%s%s",
			      *path->peer.address ? " " : "",
			      path->peer.address);
}

void sl_report_finish(struct sl_report *report)
{
	struct fi_sl_report *facts = &report->facts;
	unsigned int timeout = report->path.ack_timeout & 31;

	facts->ack_timeout_us = timeout ? (4096ULL << timeout) / 1000 : 0;
	facts->cause = sl_report_cause(report);
	facts->text[0] = '\0';

	report_add_headline(report);
	report_add_end(report, "local:", &report->path.local);
	report_add_end(report, "peer:", &report->path.peer);
	report_add_port(report);
	report_add_path(report);
	report_add_history(report);
	if (*facts->counters) {
		report_start_line(report, "counters:");
		report_printf(report, "%s", facts->counters);
	}
	report_add_advice(report);
}
