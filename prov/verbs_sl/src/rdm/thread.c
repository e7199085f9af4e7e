/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The thread of an endpoint with automatic progress. It sleeps between events.
 */
#include "base/thread.h"
#include "rdm/ep.h"

/* If arming fails, the thread polls at this interval. */
#define RETRY_MS 10

static void *thread_run(void *arg)
{
	struct sl_rdm_ep *ep = arg;

	SL_ASSERT(ep->progress->locking);
	sl_progress_lock(ep->progress);
	while (ep->has_thread) {
		int timeout = sl_rdm_arm(ep) ? RETRY_MS : -1;

		sl_progress_unlock(ep->progress);
		sl_wake_wait(&ep->cq.wake, timeout);
		sl_progress_lock(ep->progress);
	}
	sl_progress_unlock(ep->progress);
	return NULL;
}

int sl_rdm_thread_start(struct sl_rdm_ep *ep)
{
	int ret;

	ep->has_thread = true;
	ret = sl_thread_start(&ep->thread, thread_run, ep);
	if (ret)
		ep->has_thread = false;
	return ret;
}

/*
 * No other thread may arm the endpoint any more, as that would clear its wake.
 */
void sl_rdm_thread_stop(struct sl_rdm_ep *ep)
{
	if (!ep->has_thread)
		return;
	sl_progress_lock(ep->progress);
	ep->has_thread = false;
	sl_wake_raise(&ep->cq.wake);
	sl_progress_unlock(ep->progress);
	pthread_join(ep->thread, NULL);
}
