/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "queue/hw_cq.h"

static uint32_t hw_cq_clamp_size(const struct sl_progress *progress,
				 uint64_t size)
{
	return MIN(size, (uint64_t) progress->device.max_cqe);
}

/* A driver may give more entries than it was asked for, as mlx5 does. */
static void hw_cq_read_size(struct sl_hw_cq *hw_cq,
			    const struct sl_progress *progress)
{
	hw_cq->size = hw_cq_clamp_size(
		progress, MAX(hw_cq->size, (uint32_t) hw_cq->ibv->cqe));
}

/* The size doubles, so that many connections cost few resizes. */
static bool hw_cq_grow(struct sl_hw_cq *hw_cq,
		       const struct sl_progress *progress, uint32_t depth)
{
	uint64_t need = (uint64_t) hw_cq->reserved + depth;
	uint32_t size =
		hw_cq_clamp_size(progress, MAX(need, 2ULL * hw_cq->size));

	if (size < need || progress->resize_unsafe ||
	    ibv_resize_cq(hw_cq->ibv, (int) size))
		return false;
	hw_cq->size = size;
	hw_cq_read_size(hw_cq, progress);
	return true;
}

static struct sl_hw_cq *hw_cqs_find_room(struct sl_hw_cqs *hw_cqs,
					 const struct sl_progress *progress,
					 uint32_t depth)
{
	struct sl_hw_cq *hw_cq;

	CDL_FOREACH(hw_cqs->first, hw_cq) {
		if (hw_cq->size - hw_cq->reserved >= depth)
			return hw_cq;
	}
	CDL_FOREACH(hw_cqs->first, hw_cq) {
		if (hw_cq_grow(hw_cq, progress, depth))
			return hw_cq;
	}
	return NULL;
}

/* A new one is as large as all the others, as some devices cannot resize. */
static uint32_t hw_cqs_next_size(const struct sl_hw_cqs *hw_cqs,
				 const struct sl_progress *progress,
				 uint32_t depth)
{
	const struct sl_hw_cq *hw_cq;
	uint64_t total = 0;

	CDL_FOREACH(hw_cqs->first, hw_cq)
		total += hw_cq->size;
	return hw_cq_clamp_size(progress,
				MAX(depth, total ? total : hw_cqs->first_size));
}

static int hw_cqs_add(struct sl_hw_cqs *hw_cqs, struct sl_progress *progress,
		      uint32_t depth, struct sl_hw_cq **added)
{
	struct sl_hw_cq *hw_cq = calloc(1, sizeof(*hw_cq));
	int ret;

	if (!hw_cq)
		return -FI_ENOMEM;
	hw_cq->size = hw_cqs_next_size(hw_cqs, progress, depth);
	hw_cq->ibv = ibv_create_cq(progress->pd->context, (int) hw_cq->size,
				   NULL, hw_cqs->channel, hw_cqs->vector);
	if (!hw_cq->ibv) {
		ret = sl_errno();
		SL_WARN(FI_LOG_CQ,
			"cannot create a device CQ of %u entries: %s\n",
			hw_cq->size, strerror(-ret));
		goto free_hw_cq;
	}
	hw_cq_read_size(hw_cq, progress);
	/* A thread may be asleep on the channel already. */
	ret = -abs(ibv_req_notify_cq(hw_cq->ibv, 0));
	if (ret)
		goto destroy_cq;

	CDL_APPEND(hw_cqs->first, hw_cq);
	hw_cqs->count++;
	*added = hw_cq;
	return 0;

destroy_cq:
	ibv_destroy_cq(hw_cq->ibv);
free_hw_cq:
	free(hw_cq);
	return ret;
}

static void hw_cqs_remove(struct sl_hw_cqs *hw_cqs, struct sl_hw_cq *hw_cq)
{
	CDL_DELETE(hw_cqs->first, hw_cq);
	hw_cqs->count--;
	ibv_destroy_cq(hw_cq->ibv);
	free(hw_cq);
}

int sl_hw_cqs_reserve(struct sl_hw_cqs *hw_cqs, struct sl_progress *progress,
		      uint32_t depth, struct sl_hw_cq **hw_cq)
{
	int ret = 0;

	*hw_cq = hw_cqs_find_room(hw_cqs, progress, depth);
	if (!*hw_cq)
		ret = hw_cqs_add(hw_cqs, progress, depth, hw_cq);
	if (!ret)
		(*hw_cq)->reserved += depth;
	return ret;
}

void sl_hw_cqs_release(struct sl_hw_cqs *hw_cqs, struct sl_hw_cq *hw_cq,
		       uint32_t depth)
{
	SL_ASSERT(hw_cq->reserved >= depth);
	hw_cq->reserved -= depth;
	/* An empty read polls every device CQ, so unused ones must go. */
	if (!hw_cq->reserved && hw_cqs->count > 1)
		hw_cqs_remove(hw_cqs, hw_cq);
}

int sl_hw_cqs_notify(struct sl_hw_cqs *hw_cqs)
{
	struct sl_hw_cq *hw_cq;

	CDL_FOREACH(hw_cqs->first, hw_cq) {
		int ret = ibv_req_notify_cq(hw_cq->ibv, 0);

		if (ret)
			return -abs(ret);
	}
	return 0;
}

void sl_hw_cqs_free(struct sl_hw_cqs *hw_cqs)
{
	SL_ASSERT(hw_cqs->count <= 1);
	if (hw_cqs->first)
		hw_cqs_remove(hw_cqs, hw_cqs->first);
}
