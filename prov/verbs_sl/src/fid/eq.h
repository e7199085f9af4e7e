/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The event queue. It has its own list of events and errors, which it fills
 * from verbs' EQ as it is read, and one descriptor to wait for both.
 */
#ifndef SL_EQ_H
#define SL_EQ_H

#include "fid/fabric.h"
#include "health/async.h"

/*
 * This is held to read verbs' EQs, and to connect, accept or close. There is
 * one for the process, since a request's events move from its listener's EQ to
 * its endpoint's, and those may belong to different fabrics.
 */
extern struct sl_mutex sl_cm_lock;

struct sl_event {
	struct sl_event *prev, *next;
	struct fid *about;  /* NULL if the program wrote it */
	struct fid *blamed; /* what an error names, if that is not @about */
	uint32_t type, report;
	int err, prov_errno; /* if @err is set, @data is the err_data */
	struct fi_eq_entry operation; /* one that failed, if its fid is set */
	size_t len;
	_Alignas(max_align_t) char data[];
};

/* This is the context of each of verbs' objects that has events. */
struct sl_eq_client {
	struct fid *fid; /* our object that stands for verbs' */
	/* Takes over an event about @fid, under sl_cm_lock. */
	void (*deliver)(struct sl_event *event);
};

struct sl_eq {
	struct fid_eq fid;
	struct fid_eq *core;
	struct sl_fabric *fabric;
	enum fi_wait_obj wait_obj;
	atomic_int users;
	void (*release)(struct sl_eq *eq); /* frees it, when it is closed */
	/*
	 * This is raised while there are events, when a lookup ends, and when a
	 * device has an event. sl_cm_lock guards its waiters.
	 */
	struct sl_wake wake;
	struct sl_async_sleeper sleeper;
	struct sl_event *blank; /* for verbs' next event; under sl_cm_lock */
	_Atomic uint32_t last_port_report;

	struct sl_mutex lock; /* guards the rest */
	/* These two are of the last error read, for fi_eq_strerror(). */
	uint32_t report;
	int prov_errno;
	struct sl_event *events;
	struct sl_event *last_error; /* keeps its err_data valid */
};

/* Turns a port's errors into error entries that name the domain. */
struct sl_eq_port_errors {
	struct sl_port_error_sink sink;
	struct sl_eq *eq;
	struct fid *owner; /* whose close removes the unread ones */
	struct fid *domain;
};

int sl_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr,
	       struct fid_eq **fid, void *context);

/* Chooses the wait object of an EQ with @attr, which may be NULL. */
int sl_eq_choose_wait(const struct fi_eq_attr *attr, enum fi_wait_obj *chosen);

/* Opens @eq, which is zeroed, and may be part of something larger. */
int sl_eq_init(struct sl_eq *eq, struct sl_fabric *fabric,
	       const struct fi_eq_attr *attr, void (*release)(struct sl_eq *eq),
	       void *context);

bool sl_is_eq(const struct fid *fid);
int sl_eq_trywait(struct fid *fid);

static inline struct sl_eq *sl_eq_of(struct fid *fid)
{
	return container_of(fid, struct sl_eq, fid.fid);
}

/* eq_event.c */

/* Copies @data. The event is the caller's to free() until it is posted. */
struct sl_event *sl_event_new(uint32_t type, struct fid *about,
			      const void *data, size_t len);
void sl_eq_post(struct sl_eq *eq, struct sl_event *event);

/* Takes out the oldest event about @fid, if there is one. */
struct sl_event *sl_eq_withdraw(struct sl_eq *eq, const struct fid *fid);
void sl_eq_purge(struct sl_eq *eq, const struct fid *fid);

/* Sets up @errors, and returns its sink. */
struct sl_port_error_sink *
sl_eq_port_errors_init(struct sl_eq_port_errors *errors, struct sl_eq *eq,
		       struct fid *owner, struct fid *domain);

/*
 * eq_pump.c: resumes the waiters of the EQ's wake, and takes verbs' events
 * until one is ready or none is left.
 */
int sl_eq_pump(struct sl_eq *eq);

#endif /* SL_EQ_H */
