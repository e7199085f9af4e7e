/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "queue/op.h"

#define BLOCK_OPS 256

struct sl_op_block {
	struct sl_op_block *next;
	struct sl_op ops[BLOCK_OPS];
};

int sl_op_pool_stock(struct sl_op_pool *pool)
{
	struct sl_op_block *block;

	if (pool->free)
		return 0;
	block = calloc(1, sizeof(*block));
	if (!block)
		return -FI_ENOMEM;
	LL_PREPEND(pool->blocks, block);

	for (int i = BLOCK_OPS - 1; i >= 0; i--) {
		struct sl_op *op = &block->ops[i];

		op->wr.wr_id = (uintptr_t) op;
		op->wr.sg_list = &op->sge;
		op->wr.num_sge = 1;
		sl_op_put(pool, op);
	}
	return 0;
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
		if (iov[i].iov_len)
			sl_op_fill_sge(&sges[op->wr.num_sge++], iov[i].iov_base,
				       sl_op_clamp(iov[i].iov_len),
				       desc ? desc[i] : NULL);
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
