/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A failure or a stall, as the module that found it describes it. */
#ifndef SL_FAILURE_H
#define SL_FAILURE_H

#include "base/common.h"

enum sl_failure_kind {
	SL_FAILURE_FLUSH, /* the QP is in error, and nothing has said why */
	SL_FAILURE_PEER_CLOSED,
	SL_FAILURE_SHUT_DOWN,
	SL_FAILURE_REPLACED,   /* an RDM connection is getting a new QP */
	SL_FAILURE_COMPLETION, /* prov_errno is an enum ibv_wc_status */
	SL_FAILURE_EVENT,      /* prov_errno is an enum ibv_event_type */
	SL_FAILURE_NO_PATH,
	SL_FAILURE_CONNECT,
	SL_FAILURE_SEND_STALL,
	SL_FAILURE_CREDIT_STALL,
	SL_FAILURE_DRY,
	SL_FAILURE_REFUSALS, /* the peer refuses every connection */
	SL_FAILURE_PROTOCOL, /* the RDM protocol cannot go on; see the detail */
	SL_FAILURE_REROUTE,  /* the connection stays on an outdated SL */
};

struct sl_failure {
	enum sl_failure_kind kind;
	int err; /* positive; a failed completion leaves it to prov_errno */
	int prov_errno;
	uint32_t vendor_err;
	uint64_t op_flags;
	bool fatal;   /* the QP cannot go on */
	bool worked;  /* an earlier operation is known to have succeeded */
	bool bounced; /* the receive that failed had a bounce buffer */
	int64_t stalled_ms;
	uint8_t new_sl;	    /* of a re-route */
	const char *detail; /* a sentence for the report, or NULL */
};

/* Returns whether @kind says only that the QP flushes its work requests. */
static inline bool sl_failure_is_flush(enum sl_failure_kind kind)
{
	return kind == SL_FAILURE_FLUSH || kind == SL_FAILURE_PEER_CLOSED ||
	       kind == SL_FAILURE_SHUT_DOWN || kind == SL_FAILURE_REPLACED;
}

#endif /* SL_FAILURE_H */
