/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "queue/cq.h"
#include "queue/rq.h"
#include "queue/sq.h"

int sl_progress_init(struct sl_progress *progress, struct ibv_pd *pd, int batch,
		     bool locking)
{
	int ret = ibv_query_device(pd->context, &progress->device);

	if (ret)
		return -abs(ret);
	progress->pd = pd;
	progress->batch = batch;
	progress->locking = locking;
	pthread_mutex_init(&progress->mutex, NULL);
	return 0;
}

void sl_progress_cleanup(struct sl_progress *progress)
{
	struct sl_chain *chain, *next;

	LL_FOREACH_SAFE(progress->spare_chains, chain, next)
		free(chain);
	sl_op_pool_free(&progress->pool);
	pthread_mutex_destroy(&progress->mutex);
}

void sl_progress_run_due(struct sl_progress *progress)
{
	while (progress->due) {
		struct sl_queue *queue = progress->due;

		sl_queue_clear_due(queue);
		queue->run(queue);
	}
}

static void retry_refused(struct sl_progress *progress)
{
	for (struct sl_rq *rq = progress->retries; rq; rq = rq->next_retry) {
		rq->retrying = false;
		sl_queue_set_due(&rq->queue);
	}
	progress->retries = NULL;
}

void sl_progress_restock(struct sl_progress *progress,
			 const struct sl_cq *polled)
{
	struct sl_cq *cq;

	if (progress->backlogs) {
		retry_refused(progress);
		DL_FOREACH(progress->cqs, cq) {
			if (cq != polled && sl_cq_feeds_backlog(cq))
				sl_cq_drain(cq);
		}
	}
	sl_progress_flush(progress);
}
