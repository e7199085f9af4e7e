/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the queues of one domain share: the lock, the pool of operations and
 * the list of queues that have work to do.
 *
 * The progress lock guards every object in queue/, and callers hold it unless
 * a function says otherwise. Under FI_THREAD_DOMAIN the application serialises
 * its calls, so the lock is not taken.
 *
 * Posting and polling call each other. A post polls when its queue is full,
 * and a read of a CQ posts the receives for which the device now has room. They
 * never nest: while completions are being handled, a queue is only marked as
 * due, and it runs after the last of them.
 */
#ifndef SL_PROGRESS_H
#define SL_PROGRESS_H

#include "base/lock.h"
#include "base/settings.h"
#include "base/stats_file.h"
#include "queue/op.h"

/* The watchdog runs in one of this many calls that find nothing to do. */
#define SL_WATCHDOG_CALLS 32

struct sl_progress_attr {
	struct ibv_pd *pd;
	int batch;    /* the most completions that one poll takes */
	bool locking; /* false under FI_THREAD_DOMAIN */
	/* The device completes a receive before it acknowledges the message. */
	bool acks_late;
	bool resize_unsafe; /* its CQs must keep their size */
};

struct sl_progress {
	bool locking;
	int batch;
	struct sl_mutex mutex;
	struct sl_op_pool op_pool;
	struct sl_queue *due;
	/* These count the receive queues that have a backlog. */
	unsigned int backlogs, shared_backlogs;

	int calls_until_watchdog;
	void (*watchdog)(struct sl_progress *progress); /* never NULL */
	void *watchdog_context;
	int64_t watchdog_due; /* when a sleeper must wake to run it */
	atomic_bool halted;   /* a QP was halted since the watchdog last ran */

	struct ibv_pd *pd;
	struct ibv_device_attr device;
	bool acks_late, resize_unsafe;
	struct sl_cq *cqs;
	/* The CQs that have no wait object share this channel. */
	struct ibv_comp_channel *shared_channel;
	struct sl_chain *spare_chains;
	/* The device refused to refill these, and no completion may follow. */
	struct sl_srq *retries;
	struct ibv_wc wc[SL_CQ_BATCH_MAX];
	struct sl_stats_file_user stats_file;
};

#define SL_ASSERT_PROGRESS_LOCKED(progress)                                    \
	SL_ASSERT(!(progress)->locking || sl_mutex_is_held(&(progress)->mutex))

/* @progress is zeroed. */
int sl_progress_init(struct sl_progress *progress,
		     const struct sl_progress_attr *attr);
void sl_progress_cleanup(struct sl_progress *progress);

SL_INLINE void sl_progress_lock(struct sl_progress *progress)
{
	if (progress->locking)
		sl_mutex_lock(&progress->mutex);
}

SL_INLINE void sl_progress_unlock(struct sl_progress *progress)
{
	if (progress->locking)
		sl_mutex_unlock(&progress->mutex);
}

void sl_progress_run_due(struct sl_progress *progress);

/* Posts the chains that are held, and refills the receive queues. */
SL_INLINE void sl_progress_flush(struct sl_progress *progress)
{
	if (sl_unlikely(progress->due))
		sl_progress_run_due(progress);
}

/* A call that found nothing to do calls this, to give the watchdog its turn. */
SL_INLINE void sl_progress_idle(struct sl_progress *progress)
{
	if (sl_unlikely(--progress->calls_until_watchdog <= 0)) {
		progress->calls_until_watchdog = SL_WATCHDOG_CALLS;
		progress->watchdog(progress);
	}
}

/* A call that is refused ends FI_MORE, as fi_msg(3) says. Returns @ret. */
SL_INLINE ssize_t sl_progress_refuse(struct sl_progress *progress, ssize_t ret)
{
	sl_progress_flush(progress);
	return ret;
}

/*
 * Drains every CQ that a backlog depends on, except @polled, and refills the
 * receive queues. A backlog moves only when its CQ is polled, and the program
 * may be waiting on another CQ for a peer that needs those receives.
 */
void sl_progress_restock(struct sl_progress *progress,
			 const struct sl_cq *polled);

#endif /* SL_PROGRESS_H */
