/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A failure report: the facts, the likely cause, and its text. Nothing here
 * keeps state or allocates.
 */
#ifndef SL_REPORT_H
#define SL_REPORT_H

#include <infiniband/verbs.h>
#include <rdma/fi_ext_sl.h>

#include "base/failure.h"
#include "diag/counters.h"

/* What the SA said when it was asked again. */
enum sl_second_opinion {
	SL_SA_NOT_ASKED,
	SL_SA_SILENT,
	SL_SA_NO_PATH,
	SL_SA_ANSWERED, /* with new_sl */
};

struct sl_report {
	struct fi_sl_report facts;
	struct fi_sl_path path;
	enum sl_failure_kind kind;
	enum sl_second_opinion sa;
	unsigned int symptoms; /* a bit for each enum sl_symptom that rose */
	bool infiniband, connected, bounced;
	bool history_known; /* whether facts.worked is */
	int64_t age_ms;	    /* since it connected */
	int64_t stalled_ms; /* for a stall */
	char detail[320];   /* what the resolver or the pool had to add */
};

/* The FI_E* code for an operation with @op_flags that ended in @status. */
int sl_status_errno(enum ibv_wc_status status, uint64_t op_flags);

/* Sets the cause and writes the text, from all the rest. */
void sl_report_finish(struct sl_report *report);

/* cause.c */
struct sl_advice {
	const char *likely;
	const char *next; /* NULL for a command that depends on the path */
};

enum fi_sl_cause sl_report_cause(const struct sl_report *report);
struct sl_advice sl_report_advice(const struct sl_report *report);

static inline bool sl_report_shows(const struct sl_report *report,
				   enum sl_symptom symptom)
{
	return report->symptoms >> symptom & 1;
}

#endif /* SL_REPORT_H */
