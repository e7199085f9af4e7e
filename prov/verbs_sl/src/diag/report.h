/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A report holds the facts of a failure, its likely cause, and its text.
 * Nothing here keeps state or allocates.
 */
#ifndef SL_REPORT_H
#define SL_REPORT_H

#include <infiniband/verbs.h>
#include <rdma/fi_ext_sl.h>

#include "base/failure.h"
#include "diag/counters.h"

/* After a failure, the SA is asked for the path again. This is the outcome. */
enum sl_sa_recheck {
	SL_SA_NOT_ASKED,
	SL_SA_SILENT,
	SL_SA_NO_PATH,
	SL_SA_ANSWERED, /* facts.new_sl holds the answer */
};

struct sl_report {
	struct fi_sl_report facts;
	struct fi_sl_path path;
	enum sl_failure_kind kind;
	enum sl_sa_recheck sa;
	unsigned int symptoms; /* has a bit for each enum sl_symptom seen */
	bool infiniband, connected, bounced;
	bool forked; /* the process has inherited its verbs descriptors */
	bool history_known; /* facts.worked is valid */
	int64_t age_ms;	    /* the time since it connected */
	int64_t stalled_ms; /* the length of a stall */
	char detail[320];   /* more about the cause, or "" */
};

/* Returns the FI_E* code for an operation with @op_flags that got @status. */
int sl_status_errno(enum ibv_wc_status status, uint64_t op_flags);

/* Derives the cause and the text from the other fields. */
void sl_report_finish(struct sl_report *report);

/* Returns the word for an enum fi_sl_cause that scripts see, for any value. */
const char *sl_cause_name(uint32_t cause);

/* The rest is for report.c, and is defined in cause.c. */
struct sl_advice {
	const char *likely;
	const char *next; /* is NULL if the command depends on the path */
};

enum fi_sl_cause sl_report_cause(const struct sl_report *report);
struct sl_advice sl_report_advice(const struct sl_report *report);

/* Returns true if the QP gave up so soon that a sound path could fail too. */
bool sl_report_gave_up_early(const struct sl_report *report);

/* Returns how long the QP waits for an answer in all, or 0 if for ever. */
static inline uint64_t sl_report_patience_us(const struct sl_report *report)
{
	return report->facts.ack_timeout_us * (report->path.retry_count + 1);
}

static inline bool sl_report_shows(const struct sl_report *report,
				   enum sl_symptom symptom)
{
	return report->symptoms >> symptom & 1;
}

#endif /* SL_REPORT_H */
