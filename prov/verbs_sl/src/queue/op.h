/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An operation, from the call that posts it until its entry is read. It is in
 * one place at a time: a queue's ring, a CQ's pending list, its owner's hands,
 * or the pool. Ending an operation therefore needs no memory, and cannot fail.
 */
#ifndef SL_OP_H
#define SL_OP_H

#include <sys/uio.h>

#include <infiniband/verbs.h>

#include "base/common.h"

/* These share sl_op.flags with the flags of the operation's CQ entry. */
#define SL_OP_NO_COMPLETION (1U << 31)	/* success makes no entry */
#define SL_OP_NO_ERROR_ENTRY (1U << 30) /* failure makes no entry */
#define SL_OP_INTERNAL (1U << 29)	/* it goes to sl_queue.complete */
#define SL_OP_SHARED (1U << 28)		/* it is in a device's SRQ */
#define SL_OP_ENDS_CHAIN (1U << 27)	/* it is signalled for a whole chain */
#define SL_OP_AWAITED (1U << 26)	/* its end makes its queue due */
#define SL_OP_REFUSED (1U << 25)	/* it is in a refused batch */
#define SL_OP_HAS_BUFFER (1U << 23)	/* its owner has set sl_op.buffer */
#define SL_OP_OWNERS_FLAG                                                      \
	(1U << 22) /* the queue's owner gives it a meaning                     \
		    */
#define SL_OP_PRIVATE                                                          \
	(SL_OP_NO_COMPLETION | SL_OP_NO_ERROR_ENTRY | SL_OP_INTERNAL |         \
	 SL_OP_SHARED | SL_OP_ENDS_CHAIN | SL_OP_AWAITED | SL_OP_REFUSED |     \
	 SL_OP_HAS_BUFFER | SL_OP_OWNERS_FLAG)

struct sl_op {
	/*
	 * wr.next links every list of operations, so a run of held receives is
	 * already a chain for the device. wr_id is always the operation's
	 * address. In the pool, sg_list holds @sge alone.
	 */
	struct ibv_recv_wr wr;
	void *context;
	void *buffer; /* the owner frees it, when the operation has ended */
	struct sl_queue *queue;
	uint32_t flags;
	uint32_t status; /* enum ibv_wc_status, once it has ended */
	union {
		/* While a receive is held in software. */
		struct ibv_sge sge;
		/* While it has SL_OP_SHARED: the pointer that points to it. */
		struct ibv_recv_wr **link;
		/* Once it has ended. */
		struct {
			uint32_t len;
			uint32_t data;	 /* remote CQ data, if it succeeded */
			uint32_t olen;	 /* bytes lost, if it failed */
			uint32_t report; /* a serial number, if it failed */
		};
	};
};

struct sl_op_list {
	struct ibv_recv_wr *head;
	struct ibv_recv_wr **tail;
};

struct sl_op_pool {
	struct ibv_recv_wr *free;
	struct sl_op_block *blocks;
	/* These bytes follow each operation, for its owner. They start as 0. */
	size_t extra;
};

SL_INLINE struct sl_op *sl_op_of(struct ibv_recv_wr *wr)
{
	return (struct sl_op *) wr;
}

SL_INLINE struct sl_op *sl_op_of_wc(const struct ibv_wc *wc)
{
	return (struct sl_op *) wc->wr_id;
}

SL_INLINE struct sl_op *sl_op_next(const struct sl_op *op)
{
	return sl_op_of(op->wr.next);
}

/* Such a send is seldom signalled, so its success may never be known. */
SL_INLINE bool sl_op_is_unconfirmed_send(const struct sl_op *op)
{
	return (op->flags & (SL_OP_NO_COMPLETION | FI_RECV)) ==
	       SL_OP_NO_COMPLETION;
}

/* Returns whether nobody needs to hear that this send has succeeded. */
SL_INLINE bool sl_op_is_silent_send(const struct sl_op *op)
{
	return sl_op_is_unconfirmed_send(op) && !(op->flags & SL_OP_INTERNAL);
}

static inline void sl_op_list_init(struct sl_op_list *list)
{
	list->head = NULL;
	list->tail = &list->head;
}

SL_INLINE void sl_op_append(struct sl_op_list *list, struct sl_op *op)
{
	op->wr.next = NULL;
	*list->tail = &op->wr;
	list->tail = &op->wr.next;
}

/* Takes the first operation off a list that is not empty. */
SL_INLINE struct sl_op *sl_op_shift(struct sl_op_list *list)
{
	struct ibv_recv_wr *wr = list->head;

	list->head = wr->next;
	if (!wr->next)
		list->tail = &list->head;
	return sl_op_of(wr);
}

/* Returns NULL if the pool is empty and cannot grow. */
struct sl_op *sl_op_get(struct sl_op_pool *pool);
void sl_op_pool_free(struct sl_op_pool *pool);

/* Returns whether a receive has any buffers but the one in its own @sge. */
static inline bool sl_op_is_multi_sge(const struct sl_op *op)
{
	return op->wr.sg_list != &op->sge || op->wr.num_sge != 1;
}

SL_INLINE void sl_op_put(struct sl_op_pool *pool, struct sl_op *op)
{
	SL_ASSERT(!sl_op_is_multi_sge(op));
	SL_ASSERT(op->wr.wr_id == (uintptr_t) op);
	op->wr.next = pool->free;
	pool->free = &op->wr;
}

/* A descriptor points to its region's local key. */
SL_INLINE uint32_t sl_desc_lkey(const void *desc)
{
	return desc ? *(const uint32_t *) desc : 0;
}

/* Returns whether a receive buffer's length can go into an SGE as it is. */
SL_INLINE bool sl_sge_takes_length(size_t len)
{
	return len > 0 && len <= INT32_MAX;
}

SL_INLINE void sl_sge_fill(struct ibv_sge *sge, void *buf, uint32_t len,
			   const void *desc)
{
	sge->addr = (uintptr_t) buf;
	sge->length = len;
	sge->lkey = sl_desc_lkey(desc);
}

/*
 * Points a receive at @count buffers, and describes them in the caller's @sges.
 * It leaves out empty ones, since some adapters take a length of 0 for 2 GiB.
 */
void sl_op_lend_buffers(struct sl_op *op, struct ibv_sge *sges,
			const struct iovec *iov, void *const *desc,
			size_t count);

/* Undoes sl_op_lend_buffers(). */
static inline void sl_op_reset_buffers(struct sl_op *op)
{
	op->wr.sg_list = &op->sge;
	op->wr.num_sge = 1;
}

/*
 * Like sl_op_lend_buffers(), but the operation owns its SGE list until
 * sl_op_drop_buffers().
 */
int sl_op_keep_buffers(struct sl_op *op, const struct iovec *iov,
		       void *const *desc, size_t count);
void sl_op_drop_buffers(struct sl_op *op);

#endif /* SL_OP_H */
