/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Numbered messages, and the completions that they must make. Message i is the
 * word tx[i]; receive i fills rx[i]; both have the context context(i). CQs must
 * have the data format.
 */
#ifndef E2E_TRAFFIC_H
#define E2E_TRAFFIC_H

#include "node.h"

#define WORD sizeof(uint64_t)

static inline void *context(size_t i)
{
	return (void *) (uintptr_t) (i + 1);
}

/* The address that a peer uses for RMA and atomics. */
static inline uint64_t remote(const void *buf)
{
	return (uintptr_t) buf;
}

/* fi_sendmsg() and fi_recvmsg(), the latter on node.srx if there is one. */
ssize_t send_word(struct node *node, size_t i, uint64_t flags);
ssize_t recv_word(struct node *node, size_t i, uint64_t flags);

/* fi_send() and fi_recv() for @count numbers. Only RDM may refuse at first. */
void send_words(struct node *node, size_t first, size_t count);
void recv_words(struct node *node, size_t first, size_t count);

/* rx[i] must hold message i. */
void expect_words(struct node *node, size_t first, size_t count);

/* Reads what is ready, which may be nothing, but must not be an error. */
size_t poll_entries(struct fid_cq *cq, void *entries, size_t count);

/* The same for entries that must be numbered from @first. */
size_t poll_in_order(struct fid_cq *cq, size_t first, size_t count);

/* Each waits for the next entry, or entries, and checks the context. */
struct fi_cq_data_entry expect_entry(struct fid_cq *cq, size_t i);
void expect_entries(struct fid_cq *cq, size_t first, size_t count);
struct fi_cq_err_entry expect_error(struct fid_cq *cq, size_t i);
void expect_canceled(struct fid_cq *cq, size_t first, size_t count);

void expect_no_entry(struct fid_cq *cq);

/* Sends @count messages to receives that are posted, reading both CQs. */
void stream(struct node *from, struct node *to, size_t first, size_t count);

/* Posts the receives too. */
void transfer(struct node *from, struct node *to, size_t first, size_t count);

/* One tagged message, of the first @words words. */
void transfer_tagged(struct node *from, struct node *to, size_t words);

/* Tagged messages of up to RDM_WORDS, which both nodes must have. */
#define RDM_WORDS 40000
void transfer_by_every_protocol(struct node *from, struct node *to);

/* Waits until rx[i] holds message i, without any call. */
void await_word(struct node *node, size_t i);

/*
 * Waits until all that @from has sent has made its entries at @to, without
 * reading a CQ of @to. The sender's own entries must have been read.
 */
void settle(struct node *from, struct node *to);

#endif /* E2E_TRAFFIC_H */
