/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What an endpoint knows that a report needs, and the making of its reports.
 * Any thread may find the trouble, so sl_report_lock guards all of it.
 */
#ifndef SL_WITNESS_H
#define SL_WITNESS_H

#include "health/report_store.h"

struct sl_ep;
struct sl_domain;

struct sl_witness {
	struct fi_sl_path path;
	const struct sl_path_query *query; /* a connection's, once it has one */
	struct sl_snapshot *baseline;
	int64_t connected_at; /* 0 if it never did */
	bool infiniband, worked, logged, closing;
	enum sl_failure_kind ending; /* why its QP flushes, if nothing failed */
	struct sl_record *first;     /* what ended it */
	struct sl_eq *eq; /* where a port's errors go if the domain has none */
};

/* One piece of trouble, as its finder saw it. */
struct sl_sighting {
	enum sl_failure_kind kind;
	int err, prov_errno;
	uint32_t vendor_err;
	uint64_t op_flags;
	bool fatal; /* it ends the endpoint */
	bool worked, bounced;
	int64_t stalled_ms;
	const char *detail;
};

/* Events find the endpoint between these two, which need the domain's lock. */
void sl_witness_start(struct sl_ep *ep);
void sl_witness_stop(struct sl_ep *ep);

/* Once every operation has ended. */
void sl_witness_cleanup(struct sl_ep *ep);

/* Notes the port's counters, once witness.path has the port. Needs the lock. */
void sl_witness_take_baseline(struct sl_ep *ep);

/* These two need the lock, and return the report's serial number, or 0. */
uint32_t sl_witness_report_locked(struct sl_ep *ep,
				  const struct sl_sighting *seen);

/* For trouble with a whole device, or with @port of it. */
uint32_t sl_witness_report_device(struct sl_domain *domain, int port,
				  const struct sl_snapshot *baseline,
				  const struct sl_sighting *seen);

/* The rest take the lock themselves. */
uint32_t sl_witness_report(struct sl_ep *ep, const struct sl_sighting *seen);

/* Says why the QP is about to flush. */
void sl_witness_expect(struct sl_ep *ep, enum sl_failure_kind ending);

/*
 * After a look everywhere: adds whether it @worked, which an event does not
 * tell, and logs a flush for which no reason was found.
 */
void sl_witness_conclude(struct sl_ep *ep, bool worked);

#endif /* SL_WITNESS_H */
