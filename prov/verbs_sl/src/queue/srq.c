/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "queue/qp.h"

int sl_srq_open(struct sl_srq *srq, struct sl_progress *progress,
		const struct sl_rq_attr *attr)
{
	struct ibv_srq_init_attr init = {0};

	if (!progress->device.max_srq)
		return -FI_ENOSYS;
	sl_rq_init(&srq->rq, progress, attr, progress->device.max_srq_wr);
	init.attr.max_wr = srq->rq.queue.depth;
	init.attr.max_sge = srq->rq.iov_limit;
	srq->ibv = ibv_create_srq(progress->pd, &init);
	if (!srq->ibv)
		return sl_errno();
	sl_queue_open(&srq->rq.queue);
	return 0;
}

int sl_srq_close(struct sl_srq *srq)
{
	struct sl_progress *progress = srq->rq.queue.progress;
	struct ibv_recv_wr *wr, *next;
	int ret = ibv_destroy_srq(srq->ibv);

	SL_ASSERT_PROGRESS_LOCKED(progress);
	if (ret)
		return -abs(ret);
	LL_FOREACH_SAFE(srq->in_device, wr, next)
		sl_op_put(&progress->op_pool, sl_op_of(wr));
	sl_rq_discard_held(&srq->rq);
	if (srq->retrying)
		LL_DELETE2(progress->retries, srq, next_retry);
	sl_queue_cleanup(&srq->rq.queue);
	return 0;
}

uint32_t sl_srq_post_owned(struct sl_srq *srq, struct ibv_recv_wr **list,
			   uint32_t count)
{
	struct sl_queue *queue = &srq->rq.queue;
	struct ibv_recv_wr *refused = NULL;

	if (!ibv_post_srq_recv(srq->ibv, *list, &refused))
		refused = NULL;
	*list = refused;
	for (; refused; refused = refused->next)
		count--;
	queue->above_mark += (int32_t) count;
	queue->posted += count;
	queue->chained += count;
	queue->chains++;
	return count;
}

void sl_srq_retry_later(struct sl_srq *srq)
{
	if (srq->retrying)
		return;
	srq->retrying = true;
	LL_PREPEND2(srq->rq.queue.progress->retries, srq, next_retry);
}

void sl_srq_retry_all(struct sl_progress *progress)
{
	struct sl_srq *srq;

	LL_FOREACH2(progress->retries, srq, next_retry) {
		srq->retrying = false;
		sl_queue_set_due(&srq->rq.queue);
	}
	progress->retries = NULL;
}

struct sl_qp *sl_srq_find_user(struct sl_srq *srq, uint32_t number)
{
	struct sl_qp *user;

	DL_FOREACH(srq->users, user) {
		if (user->ibv && user->number == number)
			return user;
	}
	return NULL;
}
