/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What CQs and counters have in common. Reading one makes progress on the
 * endpoints that are bound to it, and a thread can sleep on it.
 */
#ifndef SL_WAITABLE_H
#define SL_WAITABLE_H

#include "rdm/domain.h"

struct sl_rdm_ep;
struct sl_wait_set;

struct sl_waitable {
	struct sl_progress *progress;
	struct sl_rdm_ep **eps;
	size_t ep_count;
	unsigned int users; /* its bindings and poll sets */
	/* Returns whether the program has something new to read. */
	bool (*is_ready)(struct sl_waitable *waitable);

	enum fi_wait_obj wait_obj;
	bool sleeps; /* @wake is open, and watches the endpoints */
	bool armed;  /* a thread may be asleep on @wake */
	struct sl_wake wake;
	struct sl_wait_set *wait_set;
	struct sl_waitable *prev, *next; /* in @wait_set */
};

/* Returns NULL if @fid is no CQ or counter of an RDM domain. */
struct sl_waitable *sl_waitable_of(struct fid *fid);

/* These two need no lock. @waitable is zeroed. */
int sl_waitable_init(struct sl_waitable *waitable, struct sl_domain *domain,
		     enum fi_wait_obj wait_obj, struct fid_wait *wait_set,
		     bool (*is_ready)(struct sl_waitable *waitable));
void sl_waitable_cleanup(struct sl_waitable *waitable);

/* Both do nothing the second time. The endpoint is enabled. */
int sl_waitable_add_ep(struct sl_waitable *waitable, struct sl_rdm_ep *ep);
void sl_waitable_remove_ep(struct sl_waitable *waitable, struct sl_rdm_ep *ep);

void sl_rdm_progress(struct sl_rdm_ep *ep);

SL_INLINE void sl_waitable_progress(struct sl_waitable *waitable)
{
	for (size_t i = 0; i < waitable->ep_count; i++)
		sl_rdm_progress(waitable->eps[i]);
}

/* Call this when the program has something new to read. */
SL_INLINE void sl_waitable_wake(struct sl_waitable *waitable)
{
	if (sl_unlikely(waitable->armed)) {
		waitable->armed = false;
		sl_wake_raise(&waitable->wake);
	}
}

/* Makes progress, and prepares for a sleep. The caller then looks again. */
int sl_waitable_arm(struct sl_waitable *waitable);

/* The rest are called without the lock. */

int sl_waitable_trywait(struct sl_waitable *waitable);

/* Sleeps until the wake is readable or the time is up, or only yields. */
int sl_waitable_sleep(struct sl_waitable *waitable, int timeout);

int sl_waitable_control(struct sl_waitable *waitable, int command, void *arg);

#endif /* SL_WAITABLE_H */
