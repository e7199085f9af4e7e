/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "base/clock.h"
#include "fid/ep.h"

#define UNLIMITED INT64_MAX

/* libfabric's struct ofi_ops_flow_ctrl, whose layout its name stands for. */
#define FLOW_CONTROL "ofix_flow_ctrl_v1"
struct flow_control {
	size_t size;
	bool (*available)(struct fid_ep *ep);
	int (*enable)(struct fid_ep *ep, uint64_t threshold);
	void (*add_credits)(struct fid_ep *ep, uint64_t credits);
	void (*set_send_handler)(struct fid_domain *domain,
				 ssize_t (*handler)(struct fid_ep *ep,
						    uint64_t credits));
};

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

int sl_credits_wait(struct sl_ep *ep)
{
	if (!ep->credits.waiting_since) {
		ep->credits.waiting_since = sl_now_ns();
		ep->credits.waits++;
	}
	return (int) sl_progress_refuse(&ep->domain->progress, -FI_EAGAIN);
}

uint64_t sl_credits_waited_ns(const struct sl_credits *credits)
{
	return credits->wait_ns +
	       (credits->waiting_since ? sl_now_ns() - credits->waiting_since
				       : 0);
}

void sl_credits_give(struct sl_ep *ep)
{
	struct sl_progress *progress = &ep->domain->progress;
	struct sl_credits *credits = &ep->credits;
	int64_t given = 0;

	sl_progress_lock(progress);
	if (credits->owed >= credits->threshold &&
	    sl_queue_state(&ep->qp.rq.queue) == SL_QUEUE_OPEN) {
		/* A credit stands for a receive that the device has. */
		sl_rq_submit(&ep->qp.rq);
		given = credits->owed;
		credits->owed = 0;
	}
	sl_progress_unlock(progress);

	if (!given || !ep->domain->send_credits(&ep->fid, given))
		return;
	sl_progress_lock(progress);
	credits->owed += given;
	sl_progress_unlock(progress);
}

/* A shared queue's receives belong to no one peer. */
static bool available(struct fid_ep *fid)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);

	return !ep->qp.shared && ep->domain->send_credits;
}

static int enable(struct fid_ep *fid, uint64_t threshold)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);

	if (!available(fid))
		return -FI_ENOSYS;
	sl_progress_lock(&ep->domain->progress);
	ep->credits.enabled = true;
	ep->credits.left = ep->credits.early;
	ep->credits.threshold = (int64_t) MIN(threshold, INT32_MAX);
	sl_progress_unlock(&ep->domain->progress);
	sl_credits_give(ep);
	return 0;
}

static void add_credits(struct fid_ep *fid, uint64_t count)
{
	struct sl_ep *ep = sl_ep_of(&fid->fid);
	struct sl_credits *credits = &ep->credits;
	int64_t *to;

	sl_progress_lock(&ep->domain->progress);
	to = credits->enabled ? &credits->left : &credits->early;
	*to += (int64_t) MIN(count, (uint64_t) (UNLIMITED - *to));
	credits->wait_ns = sl_credits_waited_ns(credits);
	credits->waiting_since = 0;
	sl_progress_unlock(&ep->domain->progress);
}

static void set_send_handler(struct fid_domain *domain,
			     ssize_t (*handler)(struct fid_ep *ep,
						uint64_t credits))
{
	sl_domain_of(&domain->fid)->send_credits = handler;
}

int sl_credits_open_ops(const char *name, void **ops)
{
	static struct flow_control table = {
		sizeof(table), available, enable, add_credits, set_send_handler,
	};

	if (!name || strcmp(name, FLOW_CONTROL) != 0)
		return -FI_ENOSYS;
	*ops = &table;
	return 0;
}
