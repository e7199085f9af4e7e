/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The send queue, for sends, RMA and atomics. sq.c posts single requests, and
 * sq_chain.c holds those with FI_MORE and posts them together.
 *
 * A single request is signalled if it asks for a completion, and otherwise only
 * now and then. In a chain only the last request is signalled, and its
 * completion stands for the others.
 */
#ifndef SL_SQ_H
#define SL_SQ_H

#include <endian.h>

#include "queue/queue.h"

#define SL_CHAIN_MAX 256
#define SL_IOV_MAX 64

struct sl_sq_attr {
	size_t depth, inject_size, iov_limit;
	size_t max_size; /* 0 for no limit but the device's */
};

struct sl_request {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

/*
 * Requests held under FI_MORE. A queue has a chain only while it holds any. The
 * unused requests are linked already, and set up by sl_request_init().
 */
struct sl_chain {
	struct sl_chain *next;
	bool has_general; /* some request is not a send of one buffer */
	size_t copied;
	/* Copies of what the caller may reuse: SGE lists and injected data. */
	_Alignas(struct ibv_sge) char copies[16384];
	struct sl_request requests[SL_CHAIN_MAX];
};

struct sl_sq {
	struct sl_queue queue;
	struct ibv_qp *ibv;
	struct ibv_qp_ex *ibv_ex; /* NULL if the QP lacks the ibv_wr_ calls */
	size_t inject_size, max_size, iov_limit;
	/* The unsignalled sends in a row, and how many may be. */
	uint32_t unsignaled_run, signal_every;
	uint64_t unsignaled;
	struct sl_chain *chain;

	/* sl_sq_try() reuses this, and rewrites only what changes. */
	struct sl_request single;
	struct ibv_send_wr *refused;

	/* These were accepted from the caller, but will never be posted. */
	struct sl_op_list unposted;
};

/* One request. Callers build it in place, so that its constants fold. */
struct sl_send {
	enum ibv_wr_opcode opcode;
	const struct iovec *iov;
	void *const *desc;
	size_t count;
	uint64_t data;
	uint64_t addr, key, compare_add, swap;
	struct ibv_ah *ah; /* NULL except for a datagram */
	uint32_t qpn, qkey;
	uint64_t flags;	   /* FI_COMPLETION, FI_INJECT, FI_MORE, FI_FENCE */
	uint32_t op_flags; /* its entry's, SL_OP_NO_ERROR_ENTRY or _INTERNAL */
	void *context;
};

/* @sq is zeroed. */
void sl_sq_init(struct sl_sq *sq, struct sl_progress *progress,
		const struct sl_sq_attr *attr);

/*
 * After 0, the request ends exactly once. Returns -FI_EAGAIN if the queue is
 * full or not open yet, and -FI_ENOTCONN if it is down.
 */
ssize_t sl_sq_post(struct sl_sq *sq, const struct sl_send *send);

/* Accepts a request for a queue that is down, and cancels it in its turn. */
int sl_sq_post_canceled(struct sl_sq *sq, const struct sl_send *send);

/* Ends what is left, once the QP is destroyed and the CQ drained. */
void sl_sq_cleanup(struct sl_sq *sq);

/* Returns how many of the posted requests the device is known to be past. */
uint64_t sl_sq_finished(const struct sl_sq *sq);

/* Returns whether the device owes a completion. */
bool sl_sq_awaits_completion(const struct sl_sq *sq);

/* Returns whether only a flush would show the fate of some posted request. */
bool sl_sq_needs_flush(const struct sl_sq *sq);

/* Fails the QP, after the device has failed a post with @err. */
SL_COLD void sl_sq_fail(struct sl_sq *sq, int err);

/*
 * Posts an empty, signalled send to a QP that has failed. Its flush shows that
 * the device is past the requests before it, which may have no signal of their
 * own. A datagram needs an address, which it takes from @like. Returns whether
 * the device has it.
 */
SL_COLD bool sl_sq_post_marker(struct sl_sq *sq,
			       const struct ibv_send_wr *like);

/* sq_chain.c */

/* Gives @sq an empty chain. Returns false without memory. */
bool sl_sq_start_chain(struct sl_sq *sq);

/* Holds the chain's next request, which the caller has filled in. */
void sl_sq_extend_chain(struct sl_sq *sq, const struct sl_send *send);

/* Posts the chain, if there is one. */
void sl_sq_flush(struct sl_sq *sq);

/* The rest is the usual send, inline. */

/* These two take the error of a failed post, and return the call's result. */
ssize_t sl_sq_wr_complete_failed(struct sl_sq *sq, int err);
ssize_t sl_sq_post_send_failed(struct sl_sq *sq, int err);

/* These post a send with the ibv_wr_ calls, once wr_id and wr_flags are set. */
SL_INLINE ssize_t sl_sq_wr_post_inline(struct sl_sq *sq, void *buf, size_t len)
{
	struct ibv_qp_ex *qp = sq->ibv_ex;
	int ret;

	ibv_wr_start(qp);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, buf, len);
	ret = ibv_wr_complete(qp);
	return sl_likely(!ret) ? 0 : sl_sq_wr_complete_failed(sq, ret);
}

/* These two are out of line, so that a caller can end with a jump to them. */
ssize_t sl_sq_wr_send_inline(struct sl_sq *sq, void *buf, size_t len);
ssize_t sl_sq_wr_send(struct sl_sq *sq, void *buf, size_t len, uint32_t lkey);

SL_INLINE void sl_sq_fill_op(struct sl_op *op, const struct sl_send *send)
{
	op->context = send->context;
	op->flags = send->op_flags;
	if (sl_unlikely(!(send->flags & FI_COMPLETION)))
		op->flags |= SL_OP_NO_COMPLETION;
}

/* Returns IBV_SEND_SIGNALED or 0, for a request that is in no chain. */
SL_INLINE unsigned int sl_sq_choose_signal(struct sl_sq *sq, uint64_t flags)
{
	if (sl_likely(flags & FI_COMPLETION))
		return IBV_SEND_SIGNALED;
	if (++sq->unsignaled_run < sq->signal_every) {
		sq->unsignaled++;
		return 0;
	}
	sq->unsignaled_run = 0;
	return IBV_SEND_SIGNALED;
}

SL_INLINE void sl_wr_set_ud(struct ibv_send_wr *wr, const struct sl_send *send)
{
	if (send->ah) {
		wr->wr.ud.ah = send->ah;
		wr->wr.ud.remote_qpn = send->qpn;
		wr->wr.ud.remote_qkey = send->qkey;
	}
}

/* Sets @request up as a send of one buffer. */
static inline void sl_request_init(struct sl_request *request)
{
	request->wr.opcode = IBV_WR_SEND;
	request->wr.sg_list = &request->sge;
	request->wr.num_sge = 1;
}

/* Writes what differs between two sends of one buffer. */
SL_INLINE void sl_request_fill(struct sl_request *request, struct sl_op *op,
			       const struct sl_send *send,
			       unsigned int send_flags)
{
	request->wr.wr_id = (uintptr_t) op;
	request->wr.send_flags = send_flags;
	request->sge.addr = (uintptr_t) send->iov->iov_base;
	request->sge.length = (uint32_t) send->iov->iov_len;
	if (!(send_flags & IBV_SEND_INLINE))
		request->sge.lkey = sl_desc_lkey(*send->desc);
	sl_wr_set_ud(&request->wr, send);
}

SL_INLINE ssize_t sl_sq_post_wr(struct sl_sq *sq, struct ibv_send_wr *wr)
{
	int ret = ibv_post_send(sq->ibv, wr, &sq->refused);

	return sl_likely(!ret) ? 0 : sl_sq_post_send_failed(sq, ret);
}

SL_INLINE ssize_t sl_sq_post_ex(struct sl_sq *sq, struct sl_op *op,
				const struct sl_send *send,
				unsigned int send_flags)
{
	const struct iovec *iov = send->iov;

	sq->ibv_ex->wr_id = (uintptr_t) op;
	sq->ibv_ex->wr_flags = send_flags;
	if (send_flags & IBV_SEND_INLINE)
		return sl_sq_wr_send_inline(sq, iov->iov_base, iov->iov_len);
	return sl_sq_wr_send(sq, iov->iov_base, iov->iov_len,
			     sl_desc_lkey(*send->desc));
}

/* Joins a chain that has been started, if that leaves it room for more. */
SL_INLINE bool sl_sq_try_chain(struct sl_sq *sq, struct sl_op *op,
			       const struct sl_send *send,
			       unsigned int inline_flag)
{
	struct sl_queue *queue = &sq->queue;
	struct sl_request *request;

	if (!queue->held || queue->held >= SL_CHAIN_MAX - 1 ||
	    (send->flags & FI_INJECT))
		return false;
	request = &sq->chain->requests[queue->held];
	sl_queue_hold(queue, op);
	sl_sq_fill_op(op, send);
	sl_request_fill(request, op, send, inline_flag);
	return true;
}

/*
 * Works like sl_queue_post(), and counts the request in the domain's figures.
 */
SL_INLINE void sl_sq_note_post(struct sl_sq *sq, struct sl_op *op)
{
	sl_queue_post(&sq->queue, op);
	sq->queue.figures->sent++;
}

/* Uses the spare @op for a request that goes out now, and returns its flags. */
SL_INLINE unsigned int sl_sq_use_spare(struct sl_sq *sq, struct sl_op *op,
				       const struct sl_send *send,
				       unsigned int inline_flag)
{
	sl_sq_note_post(sq, op);
	sl_sq_fill_op(op, send);
	return inline_flag | sl_sq_choose_signal(sq, send->flags);
}

SL_INLINE ssize_t sl_sq_post_single(struct sl_sq *sq, struct sl_op *op,
				    const struct sl_send *send,
				    unsigned int send_flags)
{
	sl_request_fill(&sq->single, op, send, send_flags);
	return sl_sq_post_wr(sq, &sq->single.wr);
}

/*
 * Posts an inline send of one buffer, on an open queue with a spare and no
 * chain.
 */
SL_INLINE ssize_t sl_sq_post_inline(struct sl_sq *sq,
				    const struct sl_send *send)
{
	struct sl_op *op = sl_queue_spare(&sq->queue);
	unsigned int send_flags =
		sl_sq_use_spare(sq, op, send, IBV_SEND_INLINE);

	if (!sq->ibv_ex)
		return sl_sq_post_single(sq, op, send, send_flags);
	sq->ibv_ex->wr_id = (uintptr_t) op;
	sq->ibv_ex->wr_flags = send_flags;
	return sl_sq_wr_post_inline(sq, send->iov->iov_base,
				    send->iov->iov_len);
}

SL_INLINE bool sl_sq_try_as(struct sl_sq *sq, struct sl_op *op,
			    const struct sl_send *send, bool more,
			    unsigned int inline_flag, ssize_t *ret)
{
	unsigned int send_flags;

	if (more) {
		*ret = 0;
		return sl_sq_try_chain(sq, op, send, inline_flag);
	}
	send_flags = sl_sq_use_spare(sq, op, send, inline_flag);
	*ret = sq->ibv_ex ? sl_sq_post_ex(sq, op, send, send_flags)
			  : sl_sq_post_single(sq, op, send, send_flags);
	return true;
}

/* @more is a constant, and says whether the send has FI_MORE. */
SL_INLINE bool sl_sq_try_by_size(struct sl_sq *sq, const struct sl_send *send,
				 bool more, ssize_t *ret)
{
	struct sl_op *op = sl_queue_spare(&sq->queue);
	size_t len = send->iov->iov_len;

	if (sl_unlikely(!sl_queue_has_spare(&sq->queue)))
		return false;
	if (len <= sq->inject_size)
		return sl_sq_try_as(sq, op, send, more, IBV_SEND_INLINE, ret);
	if (len <= sq->max_size && *send->desc && !(send->flags & FI_INJECT))
		return sl_sq_try_as(sq, op, send, more, 0, ret);
	return false;
}

/*
 * Posts an IBV_WR_SEND of one buffer, which has send->desc and no FI_FENCE, and
 * sets @ret. Returns false, changing nothing, if the send needs sl_sq_post().
 */
SL_INLINE bool sl_sq_try(struct sl_sq *sq, const struct sl_send *send,
			 ssize_t *ret)
{
	SL_ASSERT_PROGRESS_LOCKED(sq->queue.progress);
	if (send->flags & FI_MORE)
		return sl_likely(sl_queue_is_open(&sq->queue)) &&
		       sl_sq_try_by_size(sq, send, true, ret);
	return sl_likely(sl_queue_is_clear(&sq->queue)) &&
	       sl_sq_try_by_size(sq, send, false, ret);
}

#endif /* SL_SQ_H */
