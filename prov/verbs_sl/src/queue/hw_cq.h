/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The device CQs behind one CQ. Every queue reserves its whole depth on one of
 * them, so none can overrun. They grow as needed, and another is added when one
 * reaches the device's limit.
 */
#ifndef SL_HW_CQ_H
#define SL_HW_CQ_H

#include "queue/progress.h"

struct sl_hw_cq {
	struct ibv_cq *ibv;
	struct sl_hw_cq *prev, *next; /* a circular list */
	uint32_t size, reserved;
};

struct sl_hw_cqs {
	struct sl_hw_cq *first; /* the last one that had completions */
	unsigned int count;
	unsigned int reads_without_search;
	uint32_t first_size; /* the size that the program asked for */
	int vector;
	struct ibv_comp_channel *channel;
};

/*
 * Returns where a read starts, which is usually the device CQ that last had
 * completions. After @count reads in a row have found entries there, a read
 * starts at the next one, so that none starves. The search that follows may
 * poll them all, which adds about one poll to each read on average.
 */
SL_INLINE struct sl_hw_cq *sl_hw_cqs_start(struct sl_hw_cqs *hw_cqs)
{
	if (hw_cqs->reads_without_search + 1 < hw_cqs->count) {
		hw_cqs->reads_without_search++;
		return hw_cqs->first;
	}
	return hw_cqs->first ? hw_cqs->first->next : NULL;
}

int sl_hw_cqs_reserve(struct sl_hw_cqs *hw_cqs, struct sl_progress *progress,
		      uint32_t depth, struct sl_hw_cq **hw_cq);

/* The queue's completions must have been polled. */
void sl_hw_cqs_release(struct sl_hw_cqs *hw_cqs, struct sl_hw_cq *hw_cq,
		       uint32_t depth);

/* Asks for an event on the channel at the next completion. */
int sl_hw_cqs_notify(struct sl_hw_cqs *hw_cqs);

/* Every reservation must have been released. The channel is the caller's. */
void sl_hw_cqs_free(struct sl_hw_cqs *hw_cqs);

#endif /* SL_HW_CQ_H */
