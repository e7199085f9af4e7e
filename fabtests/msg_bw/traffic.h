/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The timed exchanges of one end.
 *
 * The client sends a window of messages, and the server answers once it has
 * them all and has reposted their receives. So no message ever finds the
 * receive queue empty. A latency test is a window of one, with an answer as
 * long as the message.
 *
 * Calls return 0 or a negative FI_E* code, and have said why when they fail.
 */
#ifndef TRAFFIC_H
#define TRAFFIC_H

#include "options.h"

struct result {
	size_t size;
	size_t read_count;
	size_t iterations;
	uint64_t elapsed_ns;
	/* Reads that returned completions of the messages, not the answers. */
	uint64_t reads;
	/* Send completions read after their answer came, and how long for. */
	uint64_t drained;
	uint64_t drain_ns;
};

/* The operations of one direction, which use their slots in turn. */
struct lane {
	struct fid_cq *cq;
	struct fi_context2 *contexts;
	uint8_t *buffer;
	size_t slots;
	size_t stride; /* 0 if the slots share their memory */
	size_t next;   /* the slot of the next post */
	uint64_t posted;
	uint64_t completed;
	uint64_t reads;
};

struct traffic {
	const struct options *options;
	struct link *link;
	bool client;
	struct lane tx;
	struct lane rx;
	size_t rx_room;	    /* the length of each posted receive */
	size_t rx_expected; /* the length of the messages now arriving */
	struct fi_cq_msg_entry *entries;
	size_t read_count;
};

/* The settings for the link of an end that is to run these options. */
struct link_config traffic_link_config(const struct options *options,
				       bool client);

/* Posts the first receives, on a link that is open and not yet established. */
int traffic_open(struct traffic *traffic, const struct options *options,
		 struct link *link);

/* Warms up, then measures. The peer must make the same calls. */
int traffic_measure(struct traffic *traffic, size_t size, size_t read_count,
		    struct result *result);

/* Follows link_close(), since the provider owns the contexts until then. */
void traffic_close(struct traffic *traffic);

#endif /* TRAFFIC_H */
