/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "base/clock.h"
#include "rxm/ep.h"

#define UNLIMITED INT64_MAX

typedef ssize_t send_credits_fn(struct fid_ep *ep, uint64_t credits);

/* This is libfabric's struct ofi_ops_flow_ctrl. Its name fixes its layout. */
#define FLOW_CONTROL "ofix_flow_ctrl_v1"
struct flow_control {
	size_t size;
	bool (*available)(struct fid_ep *ep);
	int (*enable)(struct fid_ep *ep, uint64_t threshold);
	void (*add_credits)(struct fid_ep *ep, uint64_t credits);
	void (*set_send_handler)(struct fid_domain *domain,
				 send_credits_fn *handler);
};

/* rxm gives every domain the same function. */
static send_credits_fn *_Atomic rxm_send_credits;

void sl_credits_init(struct sl_credits *credits)
{
	/* Each end starts out believing that the other has one receive. */
	*credits = (struct sl_credits){
		.left = UNLIMITED,
		.owed = -1,
		.threshold = UNLIMITED,
		.early = 1,
	};
}

void sl_credits_start_waiting(struct sl_rxm_ep *ep)
{
	struct sl_credits *credits = &ep->credits;

	if (!credits->waiting_since) {
		credits->waiting_since = sl_now_ns();
		credits->waits++;
		ep->msg.ep.qp.sq.queue.figures->credit_waits++;
	}
}

uint64_t sl_credits_waited_ns(const struct sl_credits *credits)
{
	return credits->wait_ns +
	       (credits->waiting_since ? sl_now_ns() - credits->waiting_since
				       : 0);
}

void sl_credits_grant(struct sl_rxm_ep *ep)
{
	struct sl_progress *progress = &ep->msg.ep.domain->progress;
	struct sl_credits *credits = &ep->credits;
	struct sl_rq *rq = &ep->msg.ep.qp.rq;
	/* gcc makes no atomic load for a call through an atomic pointer. */
	send_credits_fn *send_credits = atomic_load(&rxm_send_credits);
	int64_t granted = credits->owed;
	ssize_t ret;

	SL_ASSERT_PROGRESS_LOCKED(progress);
	if (!granted || granted < credits->threshold ||
	    !sl_queue_is_open(&rq->queue))
		return;
	/* A credit stands for a receive that the device has. */
	sl_rq_submit(rq);
	credits->owed = 0;

	sl_progress_unlock(progress);
	ret = send_credits(&ep->msg.ep.fid, granted);
	sl_progress_lock(progress);
	if (ret)
		credits->owed += granted;
}

/* A shared queue's receives belong to no one peer. */
static bool credits_available(struct fid_ep *fid)
{
	return !sl_ep_of(&fid->fid)->qp.srq && rxm_send_credits;
}

static int credits_enable(struct fid_ep *fid, uint64_t threshold)
{
	struct sl_rxm_ep *ep = sl_rxm_ep_of(&fid->fid);
	struct sl_progress *progress = &ep->msg.ep.domain->progress;

	if (!credits_available(fid))
		return -FI_ENOSYS;
	sl_progress_lock(progress);
	ep->credits.enabled = true;
	ep->credits.left = ep->credits.early;
	ep->credits.threshold = (int64_t) MIN(threshold, INT32_MAX);
	sl_credits_grant(ep);
	sl_progress_unlock(progress);
	return 0;
}

static void credits_add(struct fid_ep *fid, uint64_t count)
{
	struct sl_rxm_ep *ep = sl_rxm_ep_of(&fid->fid);
	struct sl_progress *progress = &ep->msg.ep.domain->progress;
	struct sl_credits *credits = &ep->credits;
	int64_t *to;

	sl_progress_lock(progress);
	to = credits->enabled ? &credits->left : &credits->early;
	*to += (int64_t) MIN(count, (uint64_t) (UNLIMITED - *to));
	credits->wait_ns = sl_credits_waited_ns(credits);
	credits->waiting_since = 0;
	sl_progress_unlock(progress);
}

static void credits_set_send_handler(struct fid_domain *domain,
				     send_credits_fn *handler)
{
	rxm_send_credits = handler;
}

int sl_credits_open_ops(const char *name, void **ops)
{
	static struct flow_control table = {
		.size = sizeof(table),
		.available = credits_available,
		.enable = credits_enable,
		.add_credits = credits_add,
		.set_send_handler = credits_set_send_handler,
	};

	if (!name || strcmp(name, FLOW_CONTROL) != 0)
		return -FI_ENOSYS;
	*ops = &table;
	return 0;
}
