/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A scripted device in place of libibverbs. It records what is posted, and
 * completes only what the test tells it to. It fails the test if a queue or a
 * CQ overruns.
 */
#ifndef QUEUE_DEVICE_H
#define QUEUE_DEVICE_H

#include <infiniband/verbs.h>

#include "support/test.h"

#define FAKE_RECORDS 1024
#define FAKE_INLINE 16
#define FAKE_SGES 2

struct fake_request {
	uint64_t wr_id;
	enum ibv_wr_opcode opcode;
	unsigned int flags;
	int num_sge;
	struct ibv_sge sges[FAKE_SGES];
	char data[FAKE_INLINE]; /* of an inline send */
	bool by_wr_calls;
};

/* The post that meets a fault fails with @err, which uses the fault up. */
struct fake_fault {
	int err;
	size_t after; /* the requests that are taken first */
	bool queued;  /* the post fails, although it takes every request */
};

struct fake_queue {
	struct fake_request requests[FAKE_RECORDS];
	size_t posted, done, depth, doorbells;
	struct fake_fault fault;
};

struct fake_qp {
	struct ibv_qp_ex ex;
	struct fake_queue sends, receives;
	size_t staged; /* since ibv_wr_start() */
	bool has_wr_calls, in_error;
};

struct fake_srq {
	struct ibv_srq ibv;
	struct fake_queue receives;
};

struct fake_device {
	struct ibv_pd *pd;
	int max_cqe;
	int least_cqe; /* a new CQ has at least this many entries */
	bool cannot_resize, cannot_create_cq, cannot_register;
	int resizes;
	int objects; /* how many are open, of all kinds */
};

extern struct fake_device fake;

void fake_reset(void);
struct fake_qp *fake_create_qp(const struct ibv_qp_init_attr *attr,
			       bool has_wr_calls);
void fake_destroy_qp(struct fake_qp *qp);

/* Returns the queue that the QP receives from: its own or the shared one. */
struct fake_queue *fake_receives(struct fake_qp *qp);

/* The oldest sends succeed. Only the signalled ones make a completion. */
void fake_finish_sends(struct fake_qp *qp, size_t count);

/* The oldest request fails, and the QP goes to the error state. */
void fake_fail_send(struct fake_qp *qp, enum ibv_wc_status status);
void fake_fail_receive(struct fake_qp *qp, enum ibv_wc_status status);

/* Flushes the queues of a QP that is in the error state. */
void fake_flush(struct fake_qp *qp);

/* Fills the oldest receive with @text. The test may add to the completion. */
struct ibv_wc *fake_deliver(struct fake_qp *qp, const char *text);

#endif /* QUEUE_DEVICE_H */
