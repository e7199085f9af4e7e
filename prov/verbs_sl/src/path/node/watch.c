/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>
#include <unistd.h>

#include "path/node/watch.h"

/* After this long, the processes that could confirm count as stopped. */
#define CONFIRM_WAIT_NS 1000000000

/*
 * The port had no event between these times. That stays true, so it does not
 * matter which of several processes writes last.
 */
struct confirmation {
	int64_t since, until;
};

/* The lock tells later processes that one is there to confirm. */
static void watch_end_wait(struct sl_node_watch *watch)
{
	watch->deadline = 0;
	sl_node_file_lock(watch->file, F_RDLCK, SL_NODE_LOCK_WATCH, 1);
}

void sl_node_watch_start(struct sl_node_watch *watch,
			 const struct sl_node_file *file, int64_t now)
{
	*watch = (struct sl_node_watch){
		.file = file, .since = now, .deadline = now + CONFIRM_WAIT_NS};
	sl_node_watch_poll(watch, now);
}

void sl_node_watch_poll(struct sl_node_watch *watch, int64_t now)
{
	struct confirmation confirmation;
	struct sl_node_block block;
	bool watched;

	if (!sl_node_watch_is_pending(watch))
		return;
	/* In this order, because a process confirms just before it leaves. */
	watched = sl_node_file_is_locked(watch->file, SL_NODE_LOCK_WATCH);
	sl_node_file_read(watch->file, SL_NODE_WATCH_BLOCK, &block, 1);
	memcpy(&confirmation, block.data, sizeof(confirmation));

	if (confirmation.until >= watch->since) {
		watch->since = MIN(watch->since, confirmation.since);
		watch_end_wait(watch);
	} else if (!watched || now >= watch->deadline ||
		   (write(watch->file->fifo, "", 1) < 0 && errno != EAGAIN)) {
		watch_end_wait(watch);
	}
}

void sl_node_watch_note_event(struct sl_node_watch *watch, int64_t now)
{
	watch->since = now;
	if (sl_node_watch_is_pending(watch))
		watch_end_wait(watch);
}

int sl_node_watch_fd(const struct sl_node_watch *watch)
{
	return sl_node_watch_is_pending(watch) ? -1 : watch->file->fifo;
}

bool sl_node_watch_take_requests(struct sl_node_watch *watch)
{
	char requests[1024];

	return read(watch->file->fifo, requests, sizeof(requests)) > 0;
}

void sl_node_watch_confirm(struct sl_node_watch *watch, int64_t until)
{
	struct confirmation confirmation = {watch->since, until};

	if (!sl_node_watch_is_pending(watch))
		sl_node_file_write(watch->file, SL_NODE_WATCH_BLOCK,
				   &confirmation, sizeof(confirmation));
}
