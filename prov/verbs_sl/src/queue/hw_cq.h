/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Lanes: the device CQs behind one CQ. Every queue reserves its whole depth on
 * one lane, so no lane can overrun. Lanes grow as needed, and another is added
 * at the device's limit.
 */
#ifndef SL_LANE_H
#define SL_LANE_H

#include "queue/progress.h"

struct sl_lane {
	struct ibv_cq *ibv;
	struct sl_lane *prev, *next; /* a ring */
	uint32_t size, reserved;
};

struct sl_lanes {
	struct sl_lane *first; /* the last that had completions */
	unsigned int count;
	unsigned int stay;   /* reads since one had to search */
	uint32_t first_size; /* the size that the user asked for */
	int vector;
	struct ibv_comp_channel *channel;
};

/*
 * Where a read starts. So that no lane starves, it starts further on once
 * @count reads have needed no search. A search, which may go round all lanes,
 * therefore adds about one poll to each read.
 */
SL_INLINE struct sl_lane *sl_lanes_start(struct sl_lanes *lanes)
{
	if (lanes->stay + 1 < lanes->count) {
		lanes->stay++;
		return lanes->first;
	}
	return lanes->first ? lanes->first->next : NULL;
}

int sl_lanes_reserve(struct sl_lanes *lanes, struct sl_engine *engine,
		     uint32_t depth, struct sl_lane **lane);

/* The queue's completions must have been polled. */
void sl_lanes_release(struct sl_lanes *lanes, struct sl_lane *lane,
		      uint32_t depth);

/* Consumes the channel's events, and asks for one at the next completion. */
int sl_lanes_arm(struct sl_lanes *lanes);
void sl_lanes_free(struct sl_lanes *lanes);

#endif /* SL_LANE_H */
