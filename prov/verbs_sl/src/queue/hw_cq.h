/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Lanes: the device CQs behind one CQ. Every queue reserves its whole depth on
 * one hw_cq, so no hw_cq can overrun. Lanes grow as needed, and another is
 * added at the device's limit.
 */
#ifndef SL_LANE_H
#define SL_LANE_H

#include "queue/progress.h"

struct sl_hw_cq {
	struct ibv_cq *ibv;
	struct sl_hw_cq *prev, *next; /* a ring */
	uint32_t size, reserved;
};

struct sl_hw_cqs {
	struct sl_hw_cq *first; /* the last that had completions */
	unsigned int count;
	unsigned int stay;   /* reads since one had to search */
	uint32_t first_size; /* the size that the user asked for */
	int vector;
	struct ibv_comp_channel *channel;
};

/*
 * Where a read starts. So that no hw_cq starves, it starts further on once
 * @count reads have needed no search. A search, which may go round all hw_cqs,
 * therefore adds about one poll to each read.
 */
SL_INLINE struct sl_hw_cq *sl_hw_cqs_start(struct sl_hw_cqs *hw_cqs)
{
	if (hw_cqs->stay + 1 < hw_cqs->count) {
		hw_cqs->stay++;
		return hw_cqs->first;
	}
	return hw_cqs->first ? hw_cqs->first->next : NULL;
}

int sl_hw_cqs_reserve(struct sl_hw_cqs *hw_cqs, struct sl_progress *progress,
		      uint32_t depth, struct sl_hw_cq **hw_cq);

/* The queue's completions must have been polled. */
void sl_hw_cqs_release(struct sl_hw_cqs *hw_cqs, struct sl_hw_cq *hw_cq,
		       uint32_t depth);

/* Consumes the channel's events, and asks for one at the next completion. */
int sl_hw_cqs_arm(struct sl_hw_cqs *hw_cqs);
void sl_hw_cqs_free(struct sl_hw_cqs *hw_cqs);

#endif /* SL_LANE_H */
