/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Watches the calls that reach libibverbs, whoever makes them, so that a test
 * need not take the provider's word. It also shows what a device may drop:
 * Soft-RoCE forgets the SL. The program must be linked with -export-dynamic.
 */
#ifndef E2E_SPY_H
#define E2E_SPY_H

#include <stdatomic.h>

#include <infiniband/verbs.h>

#include "test.h"

#define SPY_RECORDS 64

/* What a QP was given on its way to RTS. */
struct spy_qp {
	struct ibv_qp *qp; /* valid while its endpoint is open */
	uint32_t number;
	struct ibv_ah_attr path;
	uint8_t timeout, retry_cnt, rnr_retry, min_rnr_timer;
};

struct spy {
	/* The connected QPs, in order: an accepting end precedes its peer. */
	struct spy_qp qps[SPY_RECORDS];
	size_t qp_count;
	struct ibv_ah_attr ahs[SPY_RECORDS];
	size_t ah_count;
	struct ibv_context *device; /* of the domain that was opened last */

	/* For the test to set: a lower max_cqe, and no ibv_resize_cq(). */
	int max_cqe;
	bool fixed_cqs;
};

struct spy_calls {
	atomic_size_t polls;
	atomic_size_t send_doorbells, sends, signaled, reads;
	atomic_size_t recv_doorbells, recvs, shared_recvs;
};

extern struct spy spy;
extern struct spy_calls spy_calls;

/* Clears both. Call it before the nodes are opened. */
void spy_start(void);
void spy_clear_calls(void);

/* The QP stops answering, and tells nobody: as if its host had lost power. */
void spy_silence(const struct spy_qp *seen);

struct ibv_device_attr spy_device_attr(void);
bool spy_is_roce(void);

/* Skips the test on another kind of adapter. */
void require_roce(void);

#endif /* E2E_SPY_H */
