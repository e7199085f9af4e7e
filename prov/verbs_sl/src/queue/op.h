/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An operation, from the call that posts it until its entry is read. It is in
 * one place at a time: a queue's ring, a CQ's stash, or the pool. Ending an
 * operation therefore needs no memory, and cannot fail.
 */
#ifndef SL_OP_H
#define SL_OP_H

#include <sys/uio.h>

#include <infiniband/verbs.h>

#include "base/common.h"

/* In sl_op.flags, above the completion flags. SL_OP_SHARED is the lowest. */
#define SL_OP_NO_COMPLETION (1U << 31)	/* no entry if it succeeds */
#define SL_OP_NO_ERROR_ENTRY (1U << 30) /* no entry if it fails, either */
#define SL_OP_SHARED (1U << 29) /* in a shared queue, and so in no ring */
#define SL_OP_PRIVATE                                                          \
	(SL_OP_NO_COMPLETION | SL_OP_NO_ERROR_ENTRY | SL_OP_SHARED)

struct sl_op {
	/*
	 * wr.next links every list, so a run of held receives is already a
	 * chain for the device. In the pool, wr_id is the operation's address
	 * and sg_list holds @sge alone.
	 */
	struct ibv_recv_wr wr;
	void *context;
	struct sl_queue *queue;
	uint32_t flags;
	uint32_t status; /* enum ibv_wc_status, once it has ended */
	union {
		struct ibv_sge sge;
		struct { /* once it has ended */
			uint32_t len, data, report;
		};
		struct ibv_recv_wr **link; /* while in a shared device queue */
	};
};

struct sl_op_list {
	struct ibv_recv_wr *head;
	struct ibv_recv_wr **tail;
};

struct sl_op_pool {
	struct ibv_recv_wr *free;
	struct sl_op_block *blocks;
};

SL_INLINE struct sl_op *sl_op_of(struct ibv_recv_wr *wr)
{
	return (struct sl_op *) wr;
}

SL_INLINE struct sl_op *sl_op_next(const struct sl_op *op)
{
	return sl_op_of(op->wr.next);
}

SL_INLINE bool sl_op_is_quiet_send(const struct sl_op *op)
{
	return (op->flags & (SL_OP_NO_COMPLETION | FI_RECV)) ==
	       SL_OP_NO_COMPLETION;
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

/* The list must not be empty. */
SL_INLINE struct sl_op *sl_op_shift(struct sl_op_list *list)
{
	struct ibv_recv_wr *wr = list->head;

	list->head = wr->next;
	if (!wr->next)
		list->tail = &list->head;
	return sl_op_of(wr);
}

/* The pool must not be empty. */
SL_INLINE struct sl_op *sl_op_get(struct sl_op_pool *pool)
{
	struct ibv_recv_wr *wr = pool->free;

	pool->free = wr->next;
	return sl_op_of(wr);
}

SL_INLINE void sl_op_put(struct sl_op_pool *pool, struct sl_op *op)
{
	op->wr.next = pool->free;
	pool->free = &op->wr;
}

/* Makes sure that the pool is not empty. */
int sl_op_pool_stock(struct sl_op_pool *pool);
void sl_op_pool_free(struct sl_op_pool *pool);

/* A descriptor points to its region's local key. */
SL_INLINE uint32_t sl_desc_lkey(const void *desc)
{
	return desc ? *(const uint32_t *) desc : 0;
}

/* No message is longer, and a plain cast could leave a few bytes. */
SL_INLINE uint32_t sl_op_clamp(size_t len)
{
	return (uint32_t) MIN(len, INT32_MAX);
}

SL_INLINE void sl_op_fill_sge(struct ibv_sge *sge, void *buf, uint32_t len,
			      const void *desc)
{
	sge->addr = (uintptr_t) buf;
	sge->length = len;
	sge->lkey = sl_desc_lkey(desc);
}

/*
 * Points a receive at @count buffers, which are described in @sges. It leaves
 * out empty ones, since some adapters take a length of 0 for 2 GiB.
 */
void sl_op_lend_buffers(struct sl_op *op, struct ibv_sge *sges,
			const struct iovec *iov, void *const *desc,
			size_t count);

static inline void sl_op_reset_buffers(struct sl_op *op)
{
	op->wr.sg_list = &op->sge;
	op->wr.num_sge = 1;
}

/* Whether it has anything but the one buffer in @sge. */
static inline bool sl_op_is_wide(const struct sl_op *op)
{
	return op->wr.sg_list != &op->sge || op->wr.num_sge != 1;
}

/*
 * As sl_op_lend_buffers(), for a receive that waits, and so needs a list of its
 * own.
 */
int sl_op_keep_buffers(struct sl_op *op, const struct iovec *iov,
		       void *const *desc, size_t count);
void sl_op_drop_buffers(struct sl_op *op);

#endif /* SL_OP_H */
