/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The event queue. It has its own list of events and errors, which it fills
 * from verbs' EQ as it is read, and one descriptor to wait for both.
 */
#ifndef SL_EQ_H
#define SL_EQ_H

#include "fid/fabric.h"

/*
 * Held to read verbs' EQs, and to connect, accept or close. It is one for the
 * process, since a request's events move from its listener's EQ to its
 * endpoint's, and those may belong to different fabrics.
 */
extern pthread_mutex_t sl_cm_lock;

struct sl_event {
	struct sl_event *prev, *next;
	struct fid *about;  /* NULL if the program wrote it */
	struct fid *blamed; /* what an error names, if that is not @about */
	uint32_t type, report;
	int err, prov_errno; /* if @err is set, @data is the err_data */
	size_t len;
	_Alignas(max_align_t) char data[];
};

struct sl_eq {
	struct fid_eq fid;
	struct fid_eq *core;
	struct sl_fabric *fabric;
	enum fi_wait_obj wait_obj;
	atomic_int users;
	/* Raised while there are events, and when a lookup ends. */
	struct sl_wake wake;
	struct sl_conn *resolving;   /* under sl_cm_lock */
	struct sl_setback *setbacks; /* likewise */
	struct sl_event *blank;	     /* likewise; for verbs' next event */
	int tos; /* of the RDM endpoint that it serves, or SL_UNSET */

	uint32_t last_report; /* of a port; under sl_report_lock */

	pthread_mutex_t lock; /* for the rest */
	/* Of the last error read, for fi_eq_strerror(). */
	uint32_t report;
	int prov_errno;
	struct sl_event *events;
	struct sl_event *last_error; /* keeps its err_data valid */
};

int sl_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr,
	       struct fid_eq **fid, void *context);
bool sl_is_eq(const struct fid *fid);
int sl_eq_trywait(struct fid *fid);

static inline struct sl_eq *sl_eq_of(struct fid *fid)
{
	return container_of(fid, struct sl_eq, fid.fid);
}

/* Copies @data. The event is the caller's to free() until it is posted. */
struct sl_event *sl_event_new(uint32_t type, struct fid *about,
			      const void *data, size_t len);
void sl_eq_post(struct sl_eq *eq, struct sl_event *event);

/* Takes out the oldest event about @fid, if there is one. */
struct sl_event *sl_eq_withdraw(struct sl_eq *eq, const struct fid *fid);
void sl_eq_purge(struct sl_eq *eq, const struct fid *fid);

/*
 * eq_pump.c: carries on with the connections whose lookups have ended, and
 * takes verbs' events until one is ready or none is left.
 */
int sl_eq_pump(struct sl_eq *eq);

#endif /* SL_EQ_H */
