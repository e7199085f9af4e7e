/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "queue/hw_cq.h"

static uint32_t clamp_size(const struct sl_engine *engine, uint64_t size)
{
	return MIN(size, (uint64_t) engine->device.max_cqe);
}

/* Doubles, so that many connections cost few resizes. */
static bool grow(struct sl_lane *lane, const struct sl_engine *engine,
		 uint32_t depth)
{
	uint64_t need = (uint64_t) lane->reserved + depth;
	uint32_t size = clamp_size(engine, MAX(need, 2ULL * lane->size));

	if (size < need || ibv_resize_cq(lane->ibv, (int) size))
		return false;
	lane->size = size;
	return true;
}

static struct sl_lane *find_room(struct sl_lanes *lanes,
				 const struct sl_engine *engine, uint32_t depth)
{
	struct sl_lane *lane;

	CDL_FOREACH(lanes->first, lane) {
		if (lane->size - lane->reserved >= depth)
			return lane;
	}
	CDL_FOREACH(lanes->first, lane) {
		if (grow(lane, engine, depth))
			return lane;
	}
	return NULL;
}

/* As large as all the others, for devices that cannot resize a CQ. */
static uint32_t next_size(const struct sl_lanes *lanes,
			  const struct sl_engine *engine, uint32_t depth)
{
	const struct sl_lane *lane;
	uint64_t total = 0;

	CDL_FOREACH(lanes->first, lane)
		total += lane->size;
	return clamp_size(engine,
			  MAX(depth, total ? total : lanes->first_size));
}

static int add_lane(struct sl_lanes *lanes, struct sl_engine *engine,
		    uint32_t depth, struct sl_lane **added)
{
	struct sl_lane *lane = calloc(1, sizeof(*lane));
	int ret;

	if (!lane)
		return -FI_ENOMEM;
	lane->size = next_size(lanes, engine, depth);
	lane->ibv = ibv_create_cq(engine->pd->context, (int) lane->size, NULL,
				  lanes->channel, lanes->vector);
	if (!lane->ibv) {
		ret = sl_errno();
		SL_WARN(FI_LOG_CQ,
			"cannot create a device CQ of %u entries: %s\n",
			lane->size, strerror(-ret));
		goto free_lane;
	}
	/* Someone may be asleep on the channel already. */
	ret = lanes->channel ? -abs(ibv_req_notify_cq(lane->ibv, 0)) : 0;
	if (ret)
		goto destroy_cq;

	CDL_APPEND(lanes->first, lane);
	lanes->count++;
	*added = lane;
	return 0;

destroy_cq:
	ibv_destroy_cq(lane->ibv);
free_lane:
	free(lane);
	return ret;
}

static void remove_lane(struct sl_lanes *lanes, struct sl_lane *lane)
{
	CDL_DELETE(lanes->first, lane);
	lanes->count--;
	ibv_destroy_cq(lane->ibv);
	free(lane);
}

int sl_lanes_reserve(struct sl_lanes *lanes, struct sl_engine *engine,
		     uint32_t depth, struct sl_lane **lane)
{
	int ret = 0;

	*lane = find_room(lanes, engine, depth);
	if (!*lane)
		ret = add_lane(lanes, engine, depth, lane);
	if (!ret)
		(*lane)->reserved += depth;
	return ret;
}

void sl_lanes_release(struct sl_lanes *lanes, struct sl_lane *lane,
		      uint32_t depth)
{
	lane->reserved -= depth;
	/* Every lane costs an empty read a poll. */
	if (!lane->reserved && lanes->count > 1)
		remove_lane(lanes, lane);
}

int sl_lanes_arm(struct sl_lanes *lanes)
{
	struct sl_lane *lane;
	struct ibv_cq *cq;
	void *context;

	while (!ibv_get_cq_event(lanes->channel, &cq, &context))
		ibv_ack_cq_events(cq, 1);
	CDL_FOREACH(lanes->first, lane) {
		int ret = ibv_req_notify_cq(lane->ibv, 0);

		if (ret)
			return -abs(ret);
	}
	return 0;
}

/* With nothing reserved, at most one lane is left. */
void sl_lanes_free(struct sl_lanes *lanes)
{
	if (lanes->first)
		remove_lane(lanes, lanes->first);
	if (lanes->channel)
		ibv_destroy_comp_channel(lanes->channel);
}
