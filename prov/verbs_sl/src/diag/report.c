/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A report's text: what was seen first, and then what is only likely. */
#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "diag/report.h"

#define RNR_FOR_EVER 7

static SL_PRINTF(2, 3) void say(struct sl_report *report, const char *fmt, ...)
{
	char *text = report->facts.text;
	size_t used = strlen(text);
	va_list args;

	va_start(args, fmt);
	vsnprintf(text + used, sizeof(report->facts.text) - used, fmt, args);
	va_end(args);
}

static void start_line(struct sl_report *report, const char *label)
{
	say(report, "\n  %-10s", label);
}

/* Without floating point, whose separator is the application's locale's. */
static void say_time(struct sl_report *report, uint64_t us)
{
	unsigned long long unit = us < 1000000 ? 1000 : 1000000;

	if (us < 1000)
		say(report, "%llu us", (unsigned long long) us);
	else
		say(report, "%llu.%llu %s", us / unit, us % unit * 10 / unit,
		    unit == 1000 ? "ms" : "s");
}

static const char *operation(uint64_t flags)
{
	if (flags & FI_ATOMIC)
		return "an atomic operation";
	if (flags & FI_RMA)
		return flags & FI_READ ? "a remote read" : "a remote write";
	return flags & FI_RECV ? "a receive" : "a send";
}

static void say_headline(struct sl_report *report)
{
	static const char *const plain[] = {
		[SL_FAILURE_FLUSH] = "the QP went into the error state",
		[SL_FAILURE_PEER_CLOSED] = "the peer ended the connection",
		[SL_FAILURE_SHUT_DOWN] = "the connection was shut down",
		[SL_FAILURE_SEND_STALL] = "sends have made no progress for ",
		[SL_FAILURE_CREDIT_STALL] = "sends have waited for credit for ",
		[SL_FAILURE_DRY] = "no receive has been posted for ",
		[SL_FAILURE_REFUSALS] =
			"the peer has refused every connection for ",
	};
	const struct fi_sl_report *facts = &report->facts;

	if (report->kind == SL_FAILURE_COMPLETION)
		say(report, "%s failed: %s (status %d, vendor code 0x%x)",
		    operation(facts->op_flags),
		    ibv_wc_status_str(facts->prov_errno), facts->prov_errno,
		    facts->vendor_err);
	else if (report->kind == SL_FAILURE_EVENT)
		say(report, "the device reports: %s (event %d)",
		    ibv_event_type_str(facts->prov_errno), facts->prov_errno);
	else if (report->kind == SL_FAILURE_CONNECT ||
		 report->kind == SL_FAILURE_NO_PATH)
		say(report, "the connection failed: %s (code %d)",
		    fi_strerror(facts->err), facts->prov_errno);
	else
		say(report, "%s", plain[report->kind]);
	if (report->stalled_ms)
		say_time(report, report->stalled_ms * 1000);
	if (*report->detail) {
		start_line(report, "detail:");
		say(report, "%s", report->detail);
	}
}

/* NULL if @end has no GID. */
static const char *gid_text(const struct fi_sl_end *end,
			    char text[INET6_ADDRSTRLEN])
{
	static const uint8_t none[sizeof(end->gid)];

	if (!memcmp(end->gid, none, sizeof(none)))
		return NULL;
	return inet_ntop(AF_INET6, end->gid, text, INET6_ADDRSTRLEN);
}

static void say_end(struct sl_report *report, const char *label,
		    const struct fi_sl_end *end)
{
	char text[INET6_ADDRSTRLEN];
	const char *gid = gid_text(end, text);

	if (!gid && !*end->address)
		return;
	start_line(report, label);
	if (*end->address)
		say(report, "%s port %u%s", end->address, end->ip_port,
		    gid ? ", " : "");
	if (gid)
		say(report, "GID %s", gid);
	if (end->lid)
		say(report, ", LID %u", end->lid);
	if (end->qp_num)
		say(report, ", QP %u", end->qp_num);
}

static void say_port(struct sl_report *report)
{
	const struct fi_sl_path *path = &report->path;

	start_line(report, "device:");
	say(report, "%s", path->device);
	if (path->port)
		say(report, " port %u, state %s", path->port,
		    report->facts.port_state
			    ? ibv_port_state_str(report->facts.port_state)
			    : "unknown");
}

static void say_path(struct sl_report *report)
{
	const struct fi_sl_path *path = &report->path;

	if (!*path->source)
		return;
	start_line(report, "path:");
	say(report, "SL %u (source: %s)", path->sl, path->source);
	if (path->pkey)
		say(report, ", pkey 0x%04x", path->pkey);
	if (path->mtu)
		say(report, ", MTU %u", path->mtu);
	if (report->sa == SL_SA_ANSWERED)
		say(report, "; the SA %s gives SL %d",
		    report->facts.new_sl == path->sl ? "still" : "now",
		    report->facts.new_sl);
	else if (report->sa == SL_SA_NO_PATH)
		say(report, "; the SA now has no path");
	else if (report->sa == SL_SA_SILENT)
		say(report, "; the SA was asked again, with no answer yet");
}

static void say_history(struct sl_report *report)
{
	const struct fi_sl_path *path = &report->path;

	if (!report->connected)
		return;
	start_line(report, "retries:");
	say(report, "%u, each after ", path->retry_count);
	if (report->facts.ack_timeout_us)
		say_time(report, report->facts.ack_timeout_us);
	else
		say(report, "an endless wait");
	if (path->rnr_retry == RNR_FOR_EVER)
		say(report, "; no limit while the peer is not ready");
	else
		say(report, "; %u while the peer is not ready",
		    path->rnr_retry);

	start_line(report, "history:");
	say(report, "connected ");
	say_time(report, report->age_ms * 1000);
	say(report, " earlier");
	if (report->history_known)
		say(report, ", and has %sworked",
		    report->facts.worked ? "" : "never ");
}

static void say_advice(struct sl_report *report)
{
	struct sl_advice advice = sl_report_advice(report);
	const struct fi_sl_path *path = &report->path;
	char local[INET6_ADDRSTRLEN], peer[INET6_ADDRSTRLEN];

	start_line(report, "likely:");
	say(report, "%s", advice.likely);
	start_line(report, "next:");
	if (advice.next)
		say(report, "%s", advice.next);
	else if (report->facts.cause == FI_SL_CAUSE_PORT_DOWN)
		say(report, "fi_sl check --device %s --port %u", path->device,
		    path->port);
	else if (report->infiniband && gid_text(&path->local, local) &&
		 gid_text(&path->peer, peer))
		say(report, "fi_sl explain %s %s", local, peer);
	else if (*path->peer.address && path->mtu)
		say(report, "ping -M do -s %u %s", path->mtu,
		    path->peer.address);
	else
		say(report, "fi_sl check%s%s", *path->peer.address ? " " : "",
		    path->peer.address);
}

void sl_report_finish(struct sl_report *report)
{
	struct fi_sl_report *facts = &report->facts;
	unsigned int timeout = report->path.ack_timeout & 31;

	facts->ack_timeout_us = timeout ? (4096ULL << timeout) / 1000 : 0;
	facts->cause = sl_report_cause(report);
	facts->text[0] = '\0';

	say_headline(report);
	say_end(report, "local:", &report->path.local);
	say_end(report, "peer:", &report->path.peer);
	say_port(report);
	say_path(report);
	say_history(report);
	if (*facts->counters) {
		start_line(report, "counters:");
		say(report, "%s", facts->counters);
	}
	say_advice(report);
}
