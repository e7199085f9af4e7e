/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A fabric's failure reports. An error entry carries only a report's serial
 * number, as its err_data, since the entry may be copied and may outlive its
 * endpoint.
 *
 * A report is made in two steps. Whoever finds the failure writes the facts,
 * under whatever locks it holds. sl_report_store_finish() then reads the port's
 * counters from sysfs and logs the report, with no shared lock held.
 */
#ifndef SL_REPORT_STORE_H
#define SL_REPORT_STORE_H

#include "diag/report.h"
#include "health/snapshot.h"
#include "path/path.h"

struct sl_report_entry {
	struct sl_report report;
	uint32_t serial; /* err_data points here */
	UT_hash_handle hh;
	struct sl_report_entry *prev, *next; /* in store->released */

	/* What sl_report_store_finish() has yet to do. */
	struct ibv_context *port_to_read; /* the device of report.path.port */
	struct sl_snapshot *baseline;
	bool to_log;
	bool was_alert;	      /* it has gone to stderr */
	bool unfinished;      /* it is in store->unfinished */
	unsigned int readers; /* threads that are reading its port */
	struct sl_report_entry *next_unfinished;

	struct sl_lookup *probe; /* while the SA is asked for the path again */
	int64_t probed_at;
	struct sl_report_entry *next_probing;
};

struct sl_report_store {
	/*
	 * This guards the store, and the sl_ep_diag of the fabric's endpoints.
	 * Only an EQ's lock and the resolver's are taken under it.
	 */
	struct sl_mutex lock;
	struct sl_resolver *resolver;
	struct sl_report_entry *entries, *released, *unfinished, *probing;
	unsigned int released_count;
	uint32_t last_serial;
	unsigned int alerts;  /* reports that went to stderr */
	int64_t alerts_until; /* when that count starts again */
	struct sl_snapshot_cache baselines, readings;
};

/* @store is zeroed. */
void sl_report_store_init(struct sl_report_store *store,
			  struct sl_resolver *resolver);

/* Every entry must have been released. */
void sl_report_store_cleanup(struct sl_report_store *store);

/* The next five need the store's lock. */

/* Returns a blank entry, which stays until it is released, or NULL. */
struct sl_report_entry *sl_report_store_add(struct sl_report_store *store);

/* The entry stays readable until many others have been released after it. */
void sl_report_store_release(struct sl_report_store *store,
			     struct sl_report_entry *entry);

/*
 * Has the report completed with the state of its port, and with the counters
 * that have risen since @baseline, if there is one.
 */
void sl_report_store_read_port(struct sl_report_store *store,
			       struct sl_report_entry *entry,
			       struct ibv_context *context,
			       struct sl_snapshot *baseline);

/* Has the report logged, once it is complete. */
void sl_report_store_log(struct sl_report_store *store,
			 struct sl_report_entry *entry);

/* Asks the SA what the path is now, for the report. */
void sl_report_store_probe(struct sl_report_store *store,
			   struct sl_report_entry *entry,
			   const struct sl_path_query *query);

/* The rest take the lock themselves. */

/* Completes and logs the new reports. No shared lock may be held. */
void sl_report_store_finish(struct sl_report_store *store);

/* Adds the SA's answers to their reports. */
void sl_report_store_collect_probes(struct sl_report_store *store);

/*
 * Copies a report out, or returns -FI_ENOENT if it is gone. Just after a
 * failure it waits up to 250 ms for the SA, so no other lock may be held.
 */
int sl_report_store_read(struct sl_report_store *store, uint32_t serial,
			 struct fi_sl_report *report, struct fi_sl_path *path);

/* Returns memory that holds @serial, and is not freed before the fabric. */
uint32_t *sl_report_store_err_data(struct sl_report_store *store,
				   uint32_t serial);

/* Returns whether @buffer is such memory. */
bool sl_report_store_owns(struct sl_report_store *store, const void *buffer);

/*
 * Returns the text for fi_cq_strerror() and fi_eq_strerror(): @preamble and the
 * report, or @plain if there is none. It is valid until this thread's next
 * call.
 */
const char *sl_report_store_text(struct sl_report_store *store, uint32_t serial,
				 const char *preamble, const char *plain,
				 char *buf, size_t len);

#endif /* SL_REPORT_STORE_H */
