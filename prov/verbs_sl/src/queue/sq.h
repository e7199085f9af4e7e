/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The send queue: sends, RMA and atomics, singly or in chains. */
#ifndef SL_SQ_H
#define SL_SQ_H

#include <endian.h>

#include "queue/queue.h"

#define SL_CHAIN_MAX 256
#define SL_IOV_MAX 64
#define SL_QKEY 0x11111111 /* verbs' own, for every datagram */

struct sl_request {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

/* Requests held under FI_MORE. A queue borrows one only while it holds any. */
struct sl_chain {
	struct sl_chain *next;
	size_t kept;
	/* Copies of what the caller may reuse: SGE lists and injected data. */
	_Alignas(struct ibv_sge) char keep[16384];
	struct sl_request requests[SL_CHAIN_MAX];
};

struct sl_sq {
	struct sl_queue queue;
	struct ibv_qp *ibv;
	size_t inject_size, max_size, iov_limit;
	uint32_t quiet_run, quiet_limit;
	uint64_t singles, chained, chains, unsignaled;
	struct sl_chain *chain; /* while any requests are held */

	/* sl_sq_try()'s, in which what never changes stays written. */
	struct sl_request single;
	struct ibv_send_wr *refused;

	/* Accepted, but never given to the device. */
	struct sl_op_list stranded;
};

/* One request. Callers build it in place, so that constants fold. */
struct sl_send {
	enum ibv_wr_opcode opcode;
	const struct iovec *iov;
	void *const *desc;
	size_t count;
	uint64_t data;
	uint64_t addr, key, compare_add, swap;
	struct ibv_ah *ah; /* for a datagram */
	uint32_t qpn;
	uint64_t flags;	   /* FI_COMPLETION, FI_INJECT, FI_MORE, FI_FENCE */
	uint32_t op_flags; /* for its entry, and SL_OP_NO_ERROR_ENTRY */
	void *context;
};

void sl_sq_init(struct sl_sq *sq, struct sl_progress *progress,
		const struct fi_info *info);
ssize_t sl_sq_post(struct sl_sq *sq, const struct sl_send *send);
void sl_sq_flush(struct sl_sq *sq);

/* Ends what is left, once the QP is gone and the CQ drained. */
void sl_sq_cancel(struct sl_sq *sq);

/* How many requests the device has been given, and how many it is done with. */
static inline uint64_t sl_sq_given(const struct sl_sq *sq)
{
	return sq->singles + sq->chained;
}

uint64_t sl_sq_done(const struct sl_sq *sq);

/* Whether the device has a request that it is bound to signal. */
bool sl_sq_is_waiting(const struct sl_sq *sq);

/* Whether the device may hold a send that makes an entry only if it fails. */
bool sl_sq_may_owe_error(const struct sl_sq *sq);

/* The rest is the usual send, inline. */

SL_COLD ssize_t sl_sq_take_back(struct sl_sq *sq, int err);

/* Fills in the spare @op, and decides whether its request is signalled. */
SL_INLINE void sl_sq_track(struct sl_sq *sq, struct sl_op *op,
			   struct ibv_send_wr *wr, const struct sl_send *send,
			   unsigned int send_flags)
{
	op->context = send->context;
	wr->wr_id = (uintptr_t) op;
	if (sl_likely(send->flags & FI_COMPLETION)) {
		op->flags = send->op_flags;
		wr->send_flags = send_flags | IBV_SEND_SIGNALED;
		return;
	}
	op->flags = send->op_flags | SL_OP_NO_COMPLETION;
	if (++sq->quiet_run < sq->quiet_limit) {
		sq->unsignaled++;
		wr->send_flags = send_flags;
	} else {
		sq->quiet_run = 0;
		wr->send_flags = send_flags | IBV_SEND_SIGNALED;
	}
}

SL_INLINE void sl_sq_address(struct ibv_send_wr *wr, const struct sl_send *send)
{
	if (send->ah) {
		wr->wr.ud.ah = send->ah;
		wr->wr.ud.remote_qpn = send->qpn;
		wr->wr.ud.remote_qkey = SL_QKEY;
	}
}

SL_INLINE ssize_t sl_sq_ring(struct sl_sq *sq, struct ibv_send_wr *wr)
{
	int ret;

	sq->singles++;
	ret = ibv_post_send(sq->ibv, wr, &sq->refused);
	return sl_likely(!ret) ? 0 : sl_sq_take_back(sq, ret);
}

/* Describes the one buffer. False, with no harm done, if that takes thought. */
SL_INLINE bool sl_sq_describe(struct sl_sq *sq, struct sl_op *op,
			      struct sl_request *request,
			      const struct sl_send *send)
{
	size_t len = send->iov->iov_len;

	if (len <= sq->inject_size) {
		sl_sq_track(sq, op, &request->wr, send, IBV_SEND_INLINE);
	} else if (len <= sq->max_size && *send->desc &&
		   !(send->flags & FI_INJECT)) {
		request->sge.lkey = sl_desc_lkey(*send->desc);
		sl_sq_track(sq, op, &request->wr, send, 0);
	} else {
		return false;
	}
	request->sge.addr = (uintptr_t) send->iov->iov_base;
	request->sge.length = (uint32_t) len;
	sl_sq_address(&request->wr, send);
	return true;
}

/* Joins a chain that has been started, and will not be full. */
SL_INLINE bool sl_sq_try_chain(struct sl_sq *sq, struct sl_op *op,
			       const struct sl_send *send)
{
	struct sl_queue *queue = &sq->queue;
	struct sl_request *request;

	if (queue->held - 1 >= SL_CHAIN_MAX - 2 || (send->flags & FI_INJECT))
		return false;
	request = &sq->chain->requests[queue->held];
	if (!sl_sq_describe(sq, op, request, send))
		return false;
	request->wr.sg_list = &request->sge;
	request->wr.num_sge = 1;
	request->wr.opcode = IBV_WR_SEND;
	queue->held++;
	queue->last = op;
	return true;
}

/*
 * Posts an IBV_WR_SEND of one buffer, with send->desc set and without FI_FENCE.
 * Returns false if the request needs sl_sq_post(), and else sets @ret.
 */
SL_INLINE bool sl_sq_try(struct sl_sq *sq, const struct sl_send *send,
			 ssize_t *ret)
{
	struct sl_queue *queue = &sq->queue;
	struct sl_op *op = sl_queue_spare(queue);

	if (sl_unlikely(op == queue->done))
		return false;
	if (send->flags & FI_MORE) {
		*ret = 0;
		return sl_queue_state(queue) == SL_QUEUE_OPEN &&
		       sl_sq_try_chain(sq, op, send);
	}
	if (sl_unlikely((sl_queue_state(queue) | queue->held) ||
			!sl_sq_describe(sq, op, &sq->single, send)))
		return false;
	queue->last = op;
	*ret = sl_sq_ring(sq, &sq->single.wr);
	return true;
}

#endif /* SL_SQ_H */
