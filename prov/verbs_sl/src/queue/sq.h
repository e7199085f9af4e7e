/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The send queue: sends, RMA and atomics, singly or in chains. */
#ifndef SL_SQ_H
#define SL_SQ_H

#include <endian.h>
#include <sys/uio.h>

#include "queue/queue.h"

#define SL_CHAIN_MAX 256
#define SL_IOV_MAX 64
#define SL_QKEY 0x11111111 /* verbs' own, for every datagram */

struct sl_chain_slot {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

/* Requests held under FI_MORE. A queue borrows one only while it holds any. */
struct sl_chain {
	struct sl_chain *next;
	size_t kept;
	/* Copies of what the caller may reuse: SGE lists and injected data. */
	_Alignas(struct ibv_sge) char keep[16384];
	struct sl_chain_slot slots[SL_CHAIN_MAX];
};

struct sl_sq {
	struct sl_queue queue;
	struct ibv_qp *ibv;
	struct sl_chain_slot *slot; /* the chain's next; NULL without one */
	struct sl_chain *chain;
	size_t inject_size, max_size, iov_limit;
	uint32_t quiet_run, quiet_limit;
	uint64_t singles, chained, chains, unsignaled;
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
	uint32_t op_flags; /* for its entry, and SL_OP_INJECT */
	void *context;
};

void sl_sq_init(struct sl_sq *sq, struct sl_engine *engine,
		const struct fi_info *info);
void sl_sq_flush(struct sl_sq *sq);

/* Ends what is left, once the QP is gone and the CQ drained. */
void sl_sq_cancel(struct sl_sq *sq);

/* How many requests the device has been given, and how many it is done with. */
static inline uint64_t sl_sq_given(const struct sl_sq *sq)
{
	return sq->singles + sq->chained;
}

static inline uint64_t sl_sq_done(const struct sl_sq *sq)
{
	uint64_t held = sq->chain ? sq->slot - sq->chain->slots : 0;

	return sl_sq_given(sq) + held - sq->queue.used;
}

/* sl_sq_post() out of line, for any request. */
ssize_t sl_sq_post_any(struct sl_sq *sq, const struct sl_send *send);

/* The rest serves sl_sq_post(). */
int sl_sq_make_room(struct sl_sq *sq, bool quiet);
bool sl_sq_start_chain(struct sl_sq *sq);
bool sl_sq_keep(struct sl_sq *sq, struct ibv_send_wr *wr, bool data);
SL_COLD int sl_sq_refuse(struct sl_sq *sq, size_t len, uint64_t flags);
SL_COLD int sl_sq_take_back(struct sl_sq *sq, struct ibv_send_wr *wr,
			    struct ibv_send_wr *bad, int err);

SL_INLINE bool sl_send_is_atomic(const struct sl_send *send)
{
	return send->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       send->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

/* Checks the buffers, and says whether their data goes into the request. */
SL_INLINE int sl_sq_check(struct sl_sq *sq, const struct sl_send *send,
			  bool *is_inline)
{
	bool fetches =
		send->opcode == IBV_WR_RDMA_READ || sl_send_is_atomic(send);
	bool registered = true;
	size_t len = 0;

	for (size_t i = 0; i < send->count; i++) {
		if (__builtin_add_overflow(len, send->iov[i].iov_len, &len))
			return -FI_EMSGSIZE;
	}
	*is_inline = !fetches && len <= sq->inject_size;
	if (*is_inline)
		return 0;

	for (size_t i = 0; i < send->count; i++) {
		if (send->iov[i].iov_len && !(send->desc && send->desc[i]))
			registered = false;
	}
	if (sl_unlikely(!registered || len > sq->max_size ||
			(!fetches && (send->flags & FI_INJECT))))
		return sl_sq_refuse(sq, len, fetches ? 0 : send->flags);
	return 0;
}

/* Writes only the fields that the opcode uses: a whole request is 128 bytes. */
SL_INLINE void sl_sq_fill(struct ibv_send_wr *wr, struct ibv_sge *sge,
			  const struct sl_send *send, bool is_inline)
{
	for (size_t i = 0; i < send->count; i++) {
		sge[i].addr = (uintptr_t) send->iov[i].iov_base;
		sge[i].length = (uint32_t) send->iov[i].iov_len;
		sge[i].lkey = is_inline || !send->desc
				      ? 0
				      : sl_desc_lkey(send->desc[i]);
	}
	wr->sg_list = sge;
	wr->num_sge = (int) send->count;
	wr->opcode = send->opcode;

	if (send->opcode == IBV_WR_SEND_WITH_IMM ||
	    send->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		wr->imm_data = htobe32((uint32_t) send->data);
	if (sl_send_is_atomic(send)) {
		wr->wr.atomic.remote_addr = send->addr;
		wr->wr.atomic.rkey = (uint32_t) send->key;
		wr->wr.atomic.compare_add = send->compare_add;
		wr->wr.atomic.swap = send->swap;
	} else if (!(send->op_flags & FI_MSG)) {
		wr->wr.rdma.remote_addr = send->addr;
		wr->wr.rdma.rkey = (uint32_t) send->key;
	} else if (send->ah) {
		wr->wr.ud.ah = send->ah;
		wr->wr.ud.remote_qpn = send->qpn;
		wr->wr.ud.remote_qkey = SL_QKEY;
	}
}

/* Takes a slot of the queue, and decides whether the request is signalled. */
SL_INLINE void sl_sq_track(struct sl_sq *sq, struct ibv_send_wr *wr,
			   const struct sl_send *send, bool is_inline)
{
	struct sl_op *op = sl_op_get(&sq->queue.engine->pool);
	unsigned int flags = is_inline ? IBV_SEND_INLINE : 0;
	bool quiet = !(send->flags & FI_COMPLETION);

	op->context = send->context;
	op->queue = &sq->queue;
	op->flags = send->op_flags | (quiet ? SL_OP_QUIET : 0);
	sl_op_append(&sq->queue.posted, op);
	sq->queue.used++;

	if (sl_unlikely(send->flags & FI_FENCE))
		flags |= IBV_SEND_FENCE;
	if (quiet && ++sq->quiet_run < sq->quiet_limit) {
		sq->unsignaled++;
	} else {
		sq->quiet_run = 0;
		flags |= IBV_SEND_SIGNALED;
	}
	wr->wr_id = (uintptr_t) op;
	wr->send_flags = flags;
}

SL_INLINE void sl_sq_add_to_chain(struct sl_sq *sq, struct ibv_sge *sges,
				  const struct sl_send *send, bool is_inline)
{
	struct sl_chain_slot *slot = sq->slot++;
	bool copy = is_inline && (send->flags & FI_INJECT);

	sl_sq_fill(&slot->wr, send->count > 1 ? sges : &slot->sge, send,
		   is_inline);
	sl_sq_track(sq, &slot->wr, send, is_inline);

	/* What cannot be kept goes now, while the caller's memory is valid. */
	if (!(send->flags & FI_MORE) ||
	    sq->slot == sq->chain->slots + SL_CHAIN_MAX ||
	    ((copy || send->count > 1) && !sl_sq_keep(sq, &slot->wr, copy)))
		sl_sq_flush(sq);
}

/* @sges has room for send->count entries. */
SL_INLINE ssize_t sl_sq_post(struct sl_sq *sq, const struct sl_send *send,
			     struct ibv_sge *sges)
{
	struct sl_queue *queue = &sq->queue;
	struct ibv_send_wr wr, *bad;
	bool is_inline;
	int ret = sl_sq_check(sq, send, &is_inline);

	if (sl_unlikely(ret))
		return ret;
	if (sl_unlikely(sl_queue_state(queue) != SL_QUEUE_OPEN ||
			queue->used == queue->depth ||
			!queue->engine->pool.free)) {
		ret = sl_sq_make_room(sq, !(send->flags & FI_COMPLETION));
		if (ret)
			return ret;
	}

	if (sq->slot || ((send->flags & FI_MORE) && sl_sq_start_chain(sq))) {
		sl_sq_add_to_chain(sq, sges, send, is_inline);
		return 0;
	}

	sl_sq_fill(&wr, sges, send, is_inline);
	sl_sq_track(sq, &wr, send, is_inline);
	wr.next = NULL;
	ret = ibv_post_send(sq->ibv, &wr, &bad);
	if (sl_unlikely(ret))
		return sl_sq_take_back(sq, &wr, bad, ret);
	sq->singles++;
	return 0;
}

#endif /* SL_SQ_H */
