/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A fabric's failure reports. An error entry carries only a report's serial
 * number, as its err_data, since it may be copied and may outlive its endpoint.
 */
#ifndef SL_LEDGER_H
#define SL_LEDGER_H

#include "diag/report.h"
#include "health/snapshot.h"
#include "path/path.h"

/*
 * Guards every ledger and witness, and the reading of device events. Under it
 * only an EQ's lock and the resolver's are taken. Callers here hold it, unless
 * a function says otherwise.
 */
extern pthread_mutex_t sl_report_lock;

struct sl_record {
	struct sl_report report;
	uint32_t token; /* the serial number, for err_data to point to */
	struct sl_lookup *probe; /* while the SA is asked for the path again */
	int64_t probed_at;
	UT_hash_handle hh;
	struct sl_record *prev, *next; /* in @released */
	struct sl_record *next_probing;
};

struct sl_ledger {
	struct sl_resolver *resolver;
	struct sl_record *records, *released, *probing;
	unsigned int released_count;
	uint32_t last_serial;
	unsigned int alerts;  /* reports that went to stderr */
	int64_t alerts_until; /* when that count starts again */
	struct sl_snapshot *baselines, *readings;
};

/* A blank record, which is kept until it is released. NULL without memory. */
struct sl_record *sl_ledger_add(struct sl_ledger *ledger);

/* The record stays readable until many others have been released after it. */
void sl_ledger_release(struct sl_ledger *ledger, struct sl_record *record);

/* Drops the cached path, and asks the SA what it is now. */
void sl_ledger_probe(struct sl_ledger *ledger, struct sl_record *record,
		     const struct sl_path_query *query);

/* The rest take the lock themselves. */

/* Takes in the SA's answers. */
void sl_ledger_settle(struct sl_ledger *ledger);

/*
 * Copies a report out; -FI_ENOENT if it is gone. Just after a failure, this
 * gives the SA a moment to answer, so no other lock may be held.
 */
int sl_ledger_read(struct sl_ledger *ledger, uint32_t serial,
		   struct fi_sl_report *report, struct fi_sl_path *path);

/* Memory that holds @serial, and is not freed before the fabric. */
uint32_t *sl_ledger_token(struct sl_ledger *ledger, uint32_t serial);

/* Whether @buffer is such memory. */
bool sl_ledger_owns(struct sl_ledger *ledger, const void *buffer);

/*
 * What fi_cq_strerror() and fi_eq_strerror() return, valid until this thread's
 * next call: @preamble and the report, or @plain if there is none.
 */
const char *sl_ledger_text(struct sl_ledger *ledger, uint32_t serial,
			   const char *preamble, const char *plain, char *buf,
			   size_t len);

void sl_ledger_cleanup(struct sl_ledger *ledger);

#endif /* SL_LEDGER_H */
