/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The receive pool. The device gets only the pool's buffers, so it is stocked
 * however late the program is. Messages and the program's receives each wait
 * in order, and are paired with a copy.
 */
#ifndef SL_POOL_H
#define SL_POOL_H

#include "queue/rq.h"

struct sl_bounce {
	struct sl_rq *rq;
	uint32_t count, size;
	char *buffers;
	struct ibv_mr *mr;
	struct ibv_wc *arrivals; /* one for each buffer */
	uint32_t stocked;	 /* buffers that have been given to @rq */

	struct sl_op_list held;	  /* buffers with a message in them */
	struct sl_op_list wanted; /* the program's receives */
	uint32_t held_count, wanted_count;
	uint64_t copies;
};

/* Takes over @rq, which has nothing posted yet. Allocates nothing. */
int sl_bounce_init(struct sl_bounce *pool, struct sl_rq *rq, uint32_t count,
		   uint32_t size);

/* Makes the buffers and posts them, before the QP exists. */
int sl_bounce_stock(struct sl_bounce *pool);

/* Takes a receive of the program's. Serves sl_rq_post(). */
int sl_bounce_post(struct sl_bounce *pool, const struct iovec *iov,
		   void *const *desc, size_t count, void *context,
		   uint64_t flags);

/* Takes a buffer that the device is done with. */
void sl_bounce_arrive(struct sl_bounce *pool, struct sl_op *op,
		      const struct ibv_wc *wc);

/* Pairs what it can, and cancels the receives that nothing can come for. */
void sl_bounce_match(struct sl_bounce *pool);

/* Ends the receives and frees the buffers, once the QP is gone. */
void sl_bounce_cleanup(struct sl_bounce *pool);

#endif /* SL_POOL_H */
