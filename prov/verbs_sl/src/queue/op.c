/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "queue/op.h"

#define BLOCK_OPS 256

struct sl_op_block {
	struct sl_op_block *next;
	_Alignas(struct sl_op) char ops[];
};

static void op_pool_grow(struct sl_op_pool *pool)
{
	size_t op_size = sizeof(struct sl_op) + pool->extra;
	struct sl_op_block *block =
		calloc(1, sizeof(*block) + BLOCK_OPS * op_size);

	if (!block)
		return;
	LL_PREPEND(pool->blocks, block);
	for (int i = BLOCK_OPS - 1; i >= 0; i--) {
		struct sl_op *op = (void *) &block->ops[i * op_size];

		op->wr.wr_id = (uintptr_t) op;
		sl_op_reset_buffers(op);
		sl_op_put(pool, op);
	}
}

struct sl_op *sl_op_get(struct sl_op_pool *pool)
{
	struct ibv_recv_wr *wr;

	if (!pool->free)
		op_pool_grow(pool);
	wr = pool->free;
	if (wr)
		pool->free = wr->next;
	return sl_op_of(wr);
}

void sl_op_pool_free(struct sl_op_pool *pool)
{
	struct sl_op_block *block, *next;

	LL_FOREACH_SAFE(pool->blocks, block, next)
		free(block);
}

void sl_op_lend_buffers(struct sl_op *op, struct ibv_sge *sges,
			const struct iovec *iov, void *const *desc,
			size_t count)
{
	op->wr.sg_list = sges;
	op->wr.num_sge = 0;
	for (size_t i = 0; i < count; i++) {
		/* Clamp the length: a cast would turn 4 GiB + 8 into 8. */
		uint32_t len = (uint32_t) MIN(iov[i].iov_len, INT32_MAX);

		if (len)
			sl_sge_fill(&sges[op->wr.num_sge++], iov[i].iov_base,
				    len, desc ? desc[i] : NULL);
	}
}

int sl_op_keep_buffers(struct sl_op *op, const struct iovec *iov,
		       void *const *desc, size_t count)
{
	struct ibv_sge *sges =
		count == 1 ? &op->sge : calloc(MAX(count, 1), sizeof(*sges));

	if (!sges)
		return -FI_ENOMEM;
	sl_op_lend_buffers(op, sges, iov, desc, count);
	return 0;
}

void sl_op_drop_buffers(struct sl_op *op)
{
	if (op->wr.sg_list != &op->sge)
		free(op->wr.sg_list);
	sl_op_reset_buffers(op);
}
