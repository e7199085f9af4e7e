/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the time since which a port is known to have had no event. Only an
 * answer that was asked for after that time may be used.
 *
 * A process knows this only from when it opened the device. For the time before
 * that, it needs a confirmation: it writes to the FIFO, and another process
 * reads its own port events and then writes to the file for how long it has
 * seen none. A process that is stopped or gone confirms nothing, so its entries
 * are not used.
 *
 * Times are those of sl_now_ns().
 */
#ifndef SL_NODE_WATCH_H
#define SL_NODE_WATCH_H

#include "path/node/file.h"

/* The confirmation is in this block of the file. */
#define SL_NODE_WATCH_BLOCK 0

struct sl_node_watch {
	const struct sl_node_file *file;
	int64_t since;
	/* It waits for a confirmation until then. This is 0 afterwards. */
	int64_t deadline;
};

/* The caller has been receiving the port's events since before @now. */
void sl_node_watch_start(struct sl_node_watch *watch,
			 const struct sl_node_file *file, int64_t now);

/* Returns whether @watch->since may yet become earlier. */
static inline bool sl_node_watch_is_pending(const struct sl_node_watch *watch)
{
	return watch->deadline;
}

/* Looks for the confirmation. Call it every few ms while that is pending. */
void sl_node_watch_poll(struct sl_node_watch *watch, int64_t now);

void sl_node_watch_note_event(struct sl_node_watch *watch, int64_t now);

/* Returns what is readable when another process wants a confirmation, or -1. */
int sl_node_watch_fd(const struct sl_node_watch *watch);

/* Empties that descriptor. Returns false if another process was quicker. */
bool sl_node_watch_take_requests(struct sl_node_watch *watch);

/* The caller has read, and noted, all the port's events up to @until. */
void sl_node_watch_confirm(struct sl_node_watch *watch, int64_t until);

#endif /* SL_NODE_WATCH_H */
