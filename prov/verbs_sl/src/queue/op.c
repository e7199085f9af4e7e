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
