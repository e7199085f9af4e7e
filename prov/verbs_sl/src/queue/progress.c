/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "base/clock.h"
#include "queue/cq.h"
#include "queue/sq.h"
#include "queue/srq.h"

static void progress_no_watchdog(struct sl_progress *progress)
{
}

int sl_progress_init(struct sl_progress *progress,
		     const struct sl_progress_attr *attr)
{
	int ret = ibv_query_device(attr->pd->context, &progress->device);

	if (ret)
		return -abs(ret);
	progress->pd = attr->pd;
	progress->batch = attr->batch;
	progress->locking = attr->locking;
	progress->acks_late = attr->acks_late;
	progress->resize_unsafe = attr->resize_unsafe;
	progress->watchdog = progress_no_watchdog;
	progress->watchdog_due = SL_NEVER;
	sl_stats_file_join(&progress->stats_file,
			   attr->pd->context->device->name);
	return 0;
}

void sl_progress_cleanup(struct sl_progress *progress)
{
	struct sl_chain *chain, *next;

	SL_ASSERT(!progress->cqs && !progress->due && !progress->backlogs);
	LL_FOREACH_SAFE(progress->spare_chains, chain, next)
		free(chain);
	sl_op_pool_free(&progress->op_pool);
	sl_stats_file_leave(&progress->stats_file);
}

void sl_progress_run_due(struct sl_progress *progress)
{
	SL_ASSERT_PROGRESS_LOCKED(progress);
	while (progress->due) {
		struct sl_queue *queue = progress->due;

		sl_queue_clear_due(queue);
		queue->run(queue);
	}
}

void sl_progress_restock(struct sl_progress *progress,
			 const struct sl_cq *polled)
{
	struct sl_cq *cq;

	if (progress->backlogs) {
		sl_srq_retry_all(progress);
		DL_FOREACH(progress->cqs, cq) {
			if (cq != polled && sl_cq_feeds_backlog(cq))
				sl_cq_drain(cq);
		}
	}
	sl_progress_flush(progress);
}
