/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Bounce buffers, for FI_OFI_SL_RX_POOL. The device gets only these buffers, so
 * it is stocked however late the program posts. The messages and the program's
 * receives each wait in order, and a copy pairs them.
 */
#ifndef SL_BOUNCE_H
#define SL_BOUNCE_H

#include "queue/rq.h"

struct sl_bounce {
	struct sl_rq *rq;
	uint32_t count, size;
	char *buffers;
	struct ibv_mr *mr;
	uint32_t stocked; /* buffers that @rq has been given */

	struct sl_op_list messages; /* buffers that the device has filled */
	struct sl_op_list receives; /* the program's */
	uint32_t message_count, receive_count;
	uint64_t copies;
};

/* Becomes the owner of @rq, which has nothing posted. Allocates nothing. */
int sl_bounce_init(struct sl_bounce *bounce, struct sl_rq *rq, uint32_t count,
		   uint32_t size);

/* Gives the queue back, before sl_bounce_stock(). */
void sl_bounce_disable(struct sl_rq *rq);

/* Makes the buffers and posts them, before the QP exists. */
int sl_bounce_stock(struct sl_bounce *bounce);

/* Takes a receive of the program's, for sl_rq_post(). */
int sl_bounce_post(struct sl_bounce *bounce, const struct iovec *iov,
		   void *const *desc, size_t count, void *context,
		   uint32_t op_flags, bool more);

/* Pairs what it can, and cancels the receives for which nothing can come. */
void sl_bounce_match(struct sl_bounce *bounce);

/* Ends the receives and frees the buffers, once the QP is destroyed. */
void sl_bounce_cleanup(struct sl_bounce *bounce);

#endif /* SL_BOUNCE_H */
