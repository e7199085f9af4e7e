/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Derives a failure's error code, likely cause and advice from its facts. */
#include "diag/report.h"

/* These are the connection manager's reject reasons. verbs negates them. */
#define REJECT_NO_LISTENER 8
#define REJECT_BY_CONSUMER 28

/* Congestion alone can delay an acknowledgement for this long. */
#define CONGESTION_US 250000

static const struct {
	int err;
	enum fi_sl_cause cause;
} statuses[] = {
	[IBV_WC_LOC_LEN_ERR] = {FI_ETRUNC, FI_SL_CAUSE_TOO_LONG},
	[IBV_WC_LOC_PROT_ERR] = {FI_EFAULT, FI_SL_CAUSE_BAD_BUFFER},
	[IBV_WC_WR_FLUSH_ERR] = {FI_ECANCELED, FI_SL_CAUSE_UNKNOWN},
	[IBV_WC_BAD_RESP_ERR] = {FI_EREMOTEIO, FI_SL_CAUSE_PEER_ERROR},
	[IBV_WC_LOC_ACCESS_ERR] = {FI_EACCES, FI_SL_CAUSE_BAD_KEY},
	[IBV_WC_REM_INV_REQ_ERR] = {FI_EREMOTEIO, FI_SL_CAUSE_PEER_ERROR},
	[IBV_WC_REM_ACCESS_ERR] = {FI_EACCES, FI_SL_CAUSE_BAD_KEY},
	[IBV_WC_REM_OP_ERR] = {FI_EREMOTEIO, FI_SL_CAUSE_PEER_ERROR},
	[IBV_WC_RETRY_EXC_ERR] = {FI_ETIMEDOUT, FI_SL_CAUSE_STOPPED},
	[IBV_WC_RNR_RETRY_EXC_ERR] = {FI_ENORX, FI_SL_CAUSE_NOT_READY},
	[IBV_WC_REM_ABORT_ERR] = {FI_ECONNABORTED, FI_SL_CAUSE_PEER_ERROR},
	[IBV_WC_FATAL_ERR] = {FI_EIO, FI_SL_CAUSE_DEVICE},
	[IBV_WC_RESP_TIMEOUT_ERR] = {FI_ETIMEDOUT, FI_SL_CAUSE_STOPPED},
};

static const struct sl_advice advice[] = {
	[FI_SL_CAUSE_UNKNOWN] = {"a request that the device could not carry "
				 "out, here or from the peer",
				 "dmesg here, and the peer's own report"},
	[FI_SL_CAUSE_NEVER_WORKED] =
		{"a path that cannot work, as the peer never answered on it: a "
		 "wrong service level, partition key, GID or MTU",
		 NULL},
	[FI_SL_CAUSE_STOPPED] = {"a link on the route failed, or the peer's "
				 "process or host died",
				 NULL},
	[FI_SL_CAUSE_PATH_CHANGED] =
		{"the fabric was routed anew, and this connection kept its old "
		 "service level; a new one gets the new level. dfsssp also "
		 "varies its answers, so there a failed link or peer is as "
		 "likely",
		 NULL},
	[FI_SL_CAUSE_PORT_DOWN] = {"the local port is not active: its cable, "
				   "its switch port or its network interface",
				   NULL},
	[FI_SL_CAUSE_NO_PATH] =
		{"the peer is not on the fabric or not in the partition, or "
		 "the path source cannot be reached",
		 "fi_sl check, with the peer's address, on both hosts"},
	[FI_SL_CAUSE_REFUSED] = {"nothing listens at that address, or the "
				 "listener rejected the request",
				 "rdma resource show cm_id, on the peer"},
	[FI_SL_CAUSE_NOT_READY] =
		{"the peer has no receive posted",
		 "run the peer with FI_OFI_SL_STATS=1 and look at rx_dry; "
		 "FI_OFI_SL_RX_POOL covers for late receives"},
	[FI_SL_CAUSE_DRY] = {"the program posts no receives; senders then "
			     "wait, and datagrams are lost",
			     "post receives earlier, or set FI_OFI_SL_RX_POOL"},
	[FI_SL_CAUSE_TOO_LONG] =
		{"a message was longer than the buffer that was to receive it",
		 "compare the sizes that the two ends send and post"},
	[FI_SL_CAUSE_BAD_KEY] =
		{"a bad key: the target region is closed, or the key, address, "
		 "length or access right does not fit it",
		 "compare the operation with the target's fi_mr_reg(); "
		 "addresses are virtual, not offsets"},
	[FI_SL_CAUSE_BAD_BUFFER] =
		{"a bad descriptor: the local buffer is outside its region, or "
		 "the region is closed or lacks the access right",
		 "compare the operation with its fi_mr_reg()"},
	[FI_SL_CAUSE_PEER_ERROR] =
		{"the peer could not carry out the request, as with a bad "
		 "receive buffer or a misaligned atomic",
		 "read the peer's own report"},
	[FI_SL_CAUSE_PEER_CLOSED] = {"the peer closed its endpoint, or its "
				     "process ended or was killed",
				     "read the peer's output, and dmesg there "
				     "for an out-of-memory kill"},
	[FI_SL_CAUSE_SHUT_DOWN] = {"this program called fi_shutdown()",
				   "nothing"},
	[FI_SL_CAUSE_DEVICE] =
		{"a fault in the adapter, its firmware or its driver", "dmesg"},
	[FI_SL_CAUSE_FORKED] =
		{"this process came from a fork() after libfabric had opened "
		 "the device, and the kernel refuses its commands on the "
		 "inherited verbs descriptor",
		 "fork before the first fi_getinfo(), or call exec() in the "
		 "child"},
	[FI_SL_CAUSE_BAD_PACKET] =
		{"the peer has other FI_OFI_RXM_ settings, or its memory is "
		 "corrupt",
		 "compare the two ends' settings, and read the peer's output"},
	[FI_SL_CAUSE_NO_MEMORY] =
		{"this process is out of memory, may lock no more of it, or "
		 "gave a buffer that is not mapped",
		 "ulimit -l, and the process's size"},
};

int sl_status_errno(enum ibv_wc_status status, uint64_t op_flags)
{
	if (status == IBV_WC_LOC_LEN_ERR && !(op_flags & FI_RECV))
		return FI_EMSGSIZE;
	return (size_t) status < SL_COUNT(statuses) && statuses[status].err
		       ? statuses[status].err
		       : FI_EIO;
}

static enum fi_sl_cause cause_from_completion(const struct fi_sl_report *facts)
{
	size_t status = facts->prov_errno;

	/*
	 * If a receive buffer is too short, the sender gets REM_INV_REQ_ERR. On
	 * Soft-RoCE, the receiver gets LOC_QP_OP_ERR.
	 */
	if ((status == IBV_WC_REM_INV_REQ_ERR && (facts->op_flags & FI_SEND)) ||
	    (status == IBV_WC_LOC_QP_OP_ERR && (facts->op_flags & FI_RECV)))
		return FI_SL_CAUSE_TOO_LONG;
	return status < SL_COUNT(statuses) ? statuses[status].cause
					   : FI_SL_CAUSE_UNKNOWN;
}

static enum fi_sl_cause cause_from_event(enum ibv_event_type type)
{
	switch (type) {
	case IBV_EVENT_PORT_ERR:
		return FI_SL_CAUSE_PORT_DOWN;
	case IBV_EVENT_QP_ACCESS_ERR:
		return FI_SL_CAUSE_BAD_KEY;
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_FATAL:
		return FI_SL_CAUSE_UNKNOWN;
	default:
		return FI_SL_CAUSE_DEVICE;
	}
}

static enum fi_sl_cause cause_from_protocol(int err)
{
	switch (err) {
	case FI_EREMOTEIO:
		return FI_SL_CAUSE_BAD_PACKET;
	case FI_ETIMEDOUT:
		return FI_SL_CAUSE_STOPPED;
	case FI_ECONNREFUSED:
	case FI_ECONNRESET:
		return FI_SL_CAUSE_PEER_CLOSED;
	default:
		return FI_SL_CAUSE_NO_MEMORY;
	}
}

static enum fi_sl_cause cause_from_kind(const struct sl_report *report)
{
	const struct fi_sl_report *facts = &report->facts;

	switch (report->kind) {
	case SL_FAILURE_COMPLETION:
		return cause_from_completion(facts);
	case SL_FAILURE_EVENT:
		return cause_from_event(facts->prov_errno);
	case SL_FAILURE_CONNECT:
		if (facts->err == FI_ETIMEDOUT)
			return FI_SL_CAUSE_STOPPED;
		return facts->err == FI_ECONNREFUSED ? FI_SL_CAUSE_REFUSED
						     : FI_SL_CAUSE_UNKNOWN;
	case SL_FAILURE_SEND_STALL:
		/* With unlimited retries, a lost link also stalls sends. */
		if (!sl_report_shows(report, SL_SYMPTOM_NO_BUFFER) &&
		    (sl_report_shows(report, SL_SYMPTOM_RETRY) ||
		     sl_report_shows(report, SL_SYMPTOM_LINK)))
			return FI_SL_CAUSE_STOPPED;
		return FI_SL_CAUSE_NOT_READY;
	case SL_FAILURE_CREDIT_STALL:
		return FI_SL_CAUSE_NOT_READY;
	case SL_FAILURE_DRY:
		return FI_SL_CAUSE_DRY;
	case SL_FAILURE_NO_PATH:
		return FI_SL_CAUSE_NO_PATH;
	case SL_FAILURE_PEER_CLOSED:
	case SL_FAILURE_REFUSALS:
		return FI_SL_CAUSE_PEER_CLOSED;
	case SL_FAILURE_PROTOCOL:
		return cause_from_protocol(facts->err);
	case SL_FAILURE_REROUTE:
		return FI_SL_CAUSE_PATH_CHANGED;
	case SL_FAILURE_REPLACED:
		return FI_SL_CAUSE_STOPPED;
	case SL_FAILURE_SHUT_DOWN:
		return FI_SL_CAUSE_SHUT_DOWN;
	default:
		return FI_SL_CAUSE_UNKNOWN;
	}
}

enum fi_sl_cause sl_report_cause(const struct sl_report *report)
{
	const struct fi_sl_report *facts = &report->facts;
	enum fi_sl_cause cause = cause_from_kind(report);
	bool port_down =
		facts->port_state && facts->port_state < IBV_PORT_ACTIVE;

	if (port_down &&
	    (cause == FI_SL_CAUSE_UNKNOWN || cause == FI_SL_CAUSE_STOPPED ||
	     cause == FI_SL_CAUSE_NO_PATH || facts->err == FI_EAGAIN))
		return FI_SL_CAUSE_PORT_DOWN;
	if (cause == FI_SL_CAUSE_UNKNOWN && report->forked)
		return FI_SL_CAUSE_FORKED;
	if (cause != FI_SL_CAUSE_STOPPED)
		return cause;
	if (report->sa == SL_SA_ANSWERED && facts->new_sl != report->path.sl &&
	    !sl_report_shows(report, SL_SYMPTOM_LINK))
		return FI_SL_CAUSE_PATH_CHANGED;
	return facts->worked ? FI_SL_CAUSE_STOPPED : FI_SL_CAUSE_NEVER_WORKED;
}

bool sl_report_gave_up_early(const struct sl_report *report)
{
	uint64_t patience_us = sl_report_patience_us(report);

	if (report->kind != SL_FAILURE_COMPLETION ||
	    report->facts.prov_errno != IBV_WC_RETRY_EXC_ERR || !patience_us)
		return false;
	/* Evidence of a real fault outweighs the settings. */
	if (report->facts.cause == FI_SL_CAUSE_PORT_DOWN ||
	    report->sa == SL_SA_NO_PATH ||
	    sl_report_shows(report, SL_SYMPTOM_LINK))
		return false;
	return patience_us < CONGESTION_US || !report->path.retry_count;
}

struct sl_advice sl_report_advice(const struct sl_report *report)
{
	enum fi_sl_cause cause = report->facts.cause;
	struct sl_advice result = advice[cause];
	bool peer_silent = cause == FI_SL_CAUSE_STOPPED ||
			   cause == FI_SL_CAUSE_NEVER_WORKED;

	SL_ASSERT(result.likely);
	if (peer_silent && sl_report_shows(report, SL_SYMPTOM_LINK))
		result.likely = "this port's own cable or transceiver, as its "
				"link counters rose";
	else if (peer_silent && report->sa == SL_SA_NO_PATH)
		result.likely = "the peer's link or host is down, as the SA no "
				"longer has a path to it";
	else if (peer_silent && report->kind == SL_FAILURE_CONNECT)
		result.likely = "the peer's host is down or its program reads "
				"no events, or the path has a wrong service "
				"level, partition key or GID";
	else if (report->kind == SL_FAILURE_CREDIT_STALL &&
		 cause == FI_SL_CAUSE_NOT_READY)
		result = (struct sl_advice){
			"the peer makes no calls, and so posts no receives",
			"look at what the peer's process is doing"};
	else if (report->kind == SL_FAILURE_SEND_STALL &&
		 cause == FI_SL_CAUSE_NOT_READY &&
		 !sl_report_shows(report, SL_SYMPTOM_NO_BUFFER))
		result.likely = "the peer has no receive posted; else "
				"congestion, a credit loop or a lost link";
	else if (report->kind == SL_FAILURE_REROUTE &&
		 cause == FI_SL_CAUSE_PATH_CHANGED)
		result = (struct sl_advice){
			"the fabric was routed anew. Only an RDM connection "
			"between two ends that replay can move, so this one "
			"keeps its level, which may deadlock the fabric",
			"connect again, or restart the job"};
	else if (cause == FI_SL_CAUSE_REFUSED &&
		 report->facts.prov_errno == -REJECT_NO_LISTENER)
		result.likely = "nothing listens at that address";
	else if (cause == FI_SL_CAUSE_REFUSED &&
		 report->facts.prov_errno == -REJECT_BY_CONSUMER)
		result = (struct sl_advice){"the peer's program rejected the "
					    "request, or closed its listener",
					    "read the peer's output"};
	else if (cause == FI_SL_CAUSE_TOO_LONG && report->bounced)
		result = (struct sl_advice){
			"a message was longer than the buffers of the receive "
			"pool",
			"raise the SIZE in FI_OFI_SL_RX_POOL"};
	return result;
}

const char *sl_cause_name(uint32_t cause)
{
	static const char *const names[] = {
		[FI_SL_CAUSE_UNKNOWN] = "unknown",
		[FI_SL_CAUSE_NEVER_WORKED] = "never_worked",
		[FI_SL_CAUSE_STOPPED] = "stopped",
		[FI_SL_CAUSE_PATH_CHANGED] = "path_changed",
		[FI_SL_CAUSE_PORT_DOWN] = "port_down",
		[FI_SL_CAUSE_NO_PATH] = "no_path",
		[FI_SL_CAUSE_REFUSED] = "refused",
		[FI_SL_CAUSE_NOT_READY] = "not_ready",
		[FI_SL_CAUSE_DRY] = "dry",
		[FI_SL_CAUSE_TOO_LONG] = "too_long",
		[FI_SL_CAUSE_BAD_KEY] = "bad_key",
		[FI_SL_CAUSE_BAD_BUFFER] = "bad_buffer",
		[FI_SL_CAUSE_PEER_ERROR] = "peer_error",
		[FI_SL_CAUSE_PEER_CLOSED] = "peer_closed",
		[FI_SL_CAUSE_SHUT_DOWN] = "shut_down",
		[FI_SL_CAUSE_DEVICE] = "device",
		[FI_SL_CAUSE_FORKED] = "forked",
		[FI_SL_CAUSE_BAD_PACKET] = "bad_packet",
		[FI_SL_CAUSE_NO_MEMORY] = "no_memory",
	};

	return names[cause < SL_COUNT(names) ? cause : FI_SL_CAUSE_UNKNOWN];
}
