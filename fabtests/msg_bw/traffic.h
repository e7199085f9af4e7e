/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Runs and times the message exchanges of one end.
 *
 * The client sends a window of messages, and the server replies once it has
 * them all and has reposted their receives. So no message ever finds the
 * receive queue empty. A latency test is a window of one, with a reply as long
 * as the message.
 *
 * Calls return 0 or a negative FI_E* code, and print the reason for a failure.
 */
#ifndef TRAFFIC_H
#define TRAFFIC_H

#include "options.h"

struct result {
	size_t size;
	size_t read_count;
	size_t iterations;
	uint64_t elapsed_ns;
	/*
	 * This counts the CQ reads that returned entries, but not for replies.
	 * It is 0 at a client that injects.
	 */
	uint64_t reads;
	/*
	 * The client read @drained send completions after the reply to their
	 * window had arrived, and that took @drain_ns.
	 */
	uint64_t drained;
	uint64_t drain_ns;
};

/* A queue tracks the sends or the receives. They use its slots in turn. */
struct queue {
	struct fid_cq *cq;
	struct fi_context2 *contexts;
	uint8_t *buffer;
	size_t slots;
	/* The stride is 0 if all slots share one buffer. */
	size_t stride;
	/* The next post uses this slot. */
	size_t next;
	uint64_t posted;
	uint64_t completed;
	uint64_t reads;
};

struct traffic {
	const struct options *options;
	struct conn *conn;
	bool client;
	struct queue tx;
	struct queue rx;
	/* Each receive is posted with this length. */
	size_t rx_size;
	/* The messages that now arrive must have this length. */
	size_t rx_expected;
	struct fi_cq_msg_entry *entries;
	size_t read_count;
};

/* Returns the connection settings that an end needs to run @options. */
struct conn_config traffic_conn_config(const struct options *options,
				       bool client);

/* Posts the first receives. @conn must be open but not yet established. */
int traffic_open(struct traffic *traffic, const struct options *options,
		 struct conn *conn);

/* Warms up, then measures. The peer must make the same calls. */
int traffic_measure(struct traffic *traffic, size_t size, size_t read_count,
		    struct result *result);

/* Waits until every send has completed. */
int traffic_finish_sends(struct traffic *traffic);

/* Call this after conn_close(): the provider owns the contexts until then. */
void traffic_close(struct traffic *traffic);

#endif /* TRAFFIC_H */
