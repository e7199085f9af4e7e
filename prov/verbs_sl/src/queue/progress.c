/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "queue/cq.h"
#include "queue/rq.h"
#include "queue/sq.h"

int sl_engine_init(struct sl_engine *engine, struct ibv_pd *pd, int batch,
		   bool locking)
{
	int ret = ibv_query_device(pd->context, &engine->device);

	if (ret)
		return -abs(ret);
	engine->pd = pd;
	engine->batch = batch;
	engine->locking = locking;
	pthread_mutex_init(&engine->mutex, NULL);
	return 0;
}

void sl_engine_cleanup(struct sl_engine *engine)
{
	struct sl_chain *chain, *next;

	LL_FOREACH_SAFE(engine->spare_chains, chain, next)
		free(chain);
	sl_op_pool_free(&engine->pool);
	pthread_mutex_destroy(&engine->mutex);
}

void sl_engine_run_due(struct sl_engine *engine)
{
	while (engine->due) {
		struct sl_queue *queue = engine->due;

		sl_queue_clear_due(queue);
		queue->run(queue);
	}
}

static void retry_refused(struct sl_engine *engine)
{
	for (struct sl_rq *rq = engine->retries; rq; rq = rq->next_retry) {
		rq->retrying = false;
		sl_queue_set_due(&rq->queue);
	}
	engine->retries = NULL;
}

void sl_engine_restock(struct sl_engine *engine, const struct sl_cq *polled)
{
	struct sl_cq *cq;

	if (engine->backlogs) {
		retry_refused(engine);
		DL_FOREACH(engine->cqs, cq) {
			if (cq != polled && sl_cq_feeds_backlog(cq))
				sl_cq_drain(cq);
		}
	}
	sl_engine_flush(engine);
}
