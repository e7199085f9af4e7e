/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * RDM nodes, and tagged messages of any length between them. The message with
 * the tag t starts at byte t % 64 of tx, so that neighbours differ. It lands at
 * the start of rx. Its send and its receive have the context context(t).
 */
#ifndef E2E_MESSAGES_H
#define E2E_MESSAGES_H

#include "e2e.h"

/* The longest messages that go in one packet, and in segments. */
#define EAGER_MAX 16384
#define SEGMENTED_MAX 131072

/* A length for each way to send, and the most that a node's memory holds. */
#define TINY 8
#define EAGER 5000
#define SEGMENTED 50000
#define LARGE 400000

extern const size_t each_protocol[4];

/* Like node_open(), with FI_EP_RDM and room for LARGE as the defaults. */
struct node *rdm_open(const struct node_options *options);

/* The same on libfabric's rxm, stacked on ofi_sl. */
struct node *rdm_open_stacked(const struct node_options *options);

/* Introduces the nodes, and has @client connect. */
struct pair rdm_connect(struct node *client, struct node *server);
struct pair rdm_pair(const struct node_options *options);

struct sockaddr_storage rdm_name(struct node *node);

/* Opens a new endpoint at @name, which a closed one may have had. */
void rdm_start_at(struct node *node, struct sockaddr_storage name);

/*
 * In rendezvous by write, rxm fails if the last packet comes before the
 * completion of its own answer. Soft-RoCE keeps that order only on one
 * processor, to which this binds the process.
 */
void use_one_processor(void);

/* Opens a counter, and binds it to node.ep, which is not enabled yet. */
struct fid_cntr *rdm_counter(struct node *node, uint64_t flags,
			     enum fi_wait_obj wait);

const char *message_of(const struct node *node, uint64_t tag);
void send_message(struct node *node, uint64_t tag, size_t len);

/* Clears the buffer first, and the word after it. */
void recv_message(struct node *node, uint64_t tag, size_t len);

/* rx must hold @len bytes of the message, and no more. */
void expect_bytes(struct node *node, uint64_t tag, size_t len);

/* The same, after the entry of its receive. */
void expect_message(struct node *node, uint64_t tag, size_t len);

/*
 * Waits until @to has seen all that @from has sent. No entry may come to its
 * receive CQ meanwhile.
 */
void await_arrival(struct node *from, struct node *to);

/* Posts a send and its receive. An @early message arrives before that. */
void start_message(struct node *from, struct node *to, size_t len, size_t room,
		   bool early);
#define STARTED(len, early) ((len) + (early)) /* its tag */

void transfer_message(struct node *from, struct node *to, size_t len,
		      bool early);

/* Each of these transfers early messages, and expected ones. */
void transfer_every_size(struct node *from, struct node *to);
void transfer_vectors(struct node *from, struct node *to);

/* Each of these messages is too long for its receive. */
void truncate_every_size(struct node *from, struct node *to);

/* Both nodes send @count messages at once, of which a few are long. */
void exchange_many(struct node *a, struct node *b, size_t count);

/* Both connect at once, after @a has had @lead calls to itself. */
void cross_requests(struct node *a, struct node *b, int lead);

/* Reads, writes and writes with data. */
void transfer_by_rma(struct node *from, struct node *to);

/* Plain, fetching and comparing atomics, on one element and on many. */
void transfer_by_atomics(struct node *from, struct node *to);

#endif /* E2E_MESSAGES_H */
