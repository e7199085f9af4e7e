/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the queues of one domain share: the lock, the pool of operations and
 * the list of queues with work to do.
 *
 * The progress's lock guards every object in queue/, and callers hold it unless
 * a function says otherwise. Under FI_THREAD_DOMAIN it is the application's
 * promise, and costs nothing.
 */
#ifndef SL_PROGRESS_H
#define SL_PROGRESS_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/settings.h"
#include "queue/op.h"

#define SL_PATROL_EVERY 31

struct sl_progress {
	bool locking;
	int batch;
	struct sl_op_pool pool;
	struct sl_queue *due;
	/* Receive queues with more receives than the device takes. */
	unsigned int backlogs, shared_backlogs;

	int idle_calls; /* until the next patrol */
	void (*patrol)(struct sl_progress *progress);
	atomic_bool halted; /* some QP has been, since the last patrol */

	pthread_mutex_t mutex;
	struct ibv_pd *pd;
	struct ibv_device_attr device;
	struct sl_cq *cqs;
	struct sl_chain *spare_chains;
	/* Shared queues whose refill failed: no completion may follow. */
	struct sl_rq *retries;
	struct ibv_wc wc[SL_CQ_BATCH_MAX];
};

int sl_progress_init(struct sl_progress *progress, struct ibv_pd *pd, int batch,
		     bool locking);
void sl_progress_cleanup(struct sl_progress *progress);

SL_INLINE void sl_progress_lock(struct sl_progress *progress)
{
	if (progress->locking)
		pthread_mutex_lock(&progress->mutex);
}

SL_INLINE void sl_progress_unlock(struct sl_progress *progress)
{
	if (progress->locking)
		pthread_mutex_unlock(&progress->mutex);
}

void sl_progress_run_due(struct sl_progress *progress);

/* Posts held chains and refills receive queues. */
SL_INLINE void sl_progress_flush(struct sl_progress *progress)
{
	if (sl_unlikely(progress->due))
		sl_progress_run_due(progress);
}

/* For a call that found nothing to do: now and then, it looks for trouble. */
SL_INLINE void sl_progress_idle(struct sl_progress *progress)
{
	if (sl_unlikely(--progress->idle_calls < 0)) {
		progress->idle_calls = SL_PATROL_EVERY;
		progress->patrol(progress);
	}
}

/* A call that is refused ends FI_MORE, as fi_msg(3) says. Returns @ret. */
SL_INLINE ssize_t sl_progress_refuse(struct sl_progress *progress, ssize_t ret)
{
	sl_progress_flush(progress);
	return ret;
}

/*
 * A backlog moves only as its CQ is polled, and the program may be waiting on
 * another CQ for a peer that waits for those receives. So drain every CQ that
 * a backlog depends on, except @polled, and refill.
 */
void sl_progress_restock(struct sl_progress *progress,
			 const struct sl_cq *polled);

#endif /* SL_PROGRESS_H */
