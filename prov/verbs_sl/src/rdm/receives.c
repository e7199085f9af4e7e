/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeps an endpoint's shared receive queue stocked. Credits give each peer a
 * window, but reserve no buffers for it. If all peers send at once, their
 * devices retry, and the queue grows.
 */
#include "rdm/ep.h"

/*
 * The queue grows to this many windows with the number of peers, and beyond
 * that only in bursts.
 */
#define USUAL_WINDOWS 2

#define CHUNK_MIN 16
#define CHUNK_MAX 128
#define REPOST_CHAIN 32

static void receives_complete(struct sl_op *op, uint32_t qp_num)
{
	struct sl_rdm_ep *ep =
		container_of(sl_srq_of(op->queue), struct sl_rdm_ep, srq);

	sl_rdm_rx_buffer_of(op)->qp_num = qp_num;
	sl_op_append(&ep->ended, op);
}

static size_t receives_packet_size(const struct sl_rdm_ep *ep)
{
	return sizeof(struct sl_packet) + ep->domain->config.eager_size;
}

int sl_rdm_receives_open(struct sl_rdm_ep *ep, uint32_t depth)
{
	uint32_t chunk =
		MIN(MIN(MAX(ep->domain->config.window, CHUNK_MIN), CHUNK_MAX),
		    depth);
	int ret = sl_srq_open(&ep->srq, ep->progress,
			      &(struct sl_rq_attr){depth, 1});

	if (ret)
		return ret;
	ep->srq.rq.queue.complete = receives_complete;
	ep->repost_at = MIN(REPOST_CHAIN, (chunk + 1) / 2);
	sl_pool_init(&ep->rx_pool,
		     sizeof(struct sl_rdm_rx_buffer) + receives_packet_size(ep),
		     chunk, ep->progress->pd);
	return 0;
}

void sl_rdm_receives_close(struct sl_rdm_ep *ep)
{
	/* If the device may still write to the buffers, they must stay. */
	if (!sl_srq_close(&ep->srq))
		sl_pool_cleanup(&ep->rx_pool);
}

static int receives_grow(struct sl_rdm_ep *ep, uint64_t total)
{
	/*
	 * More than this cannot be in use, if every peer keeps to its window.
	 */
	uint64_t most = ep->conn_count * ep->domain->config.window +
			ep->rx_pool.chunk_items;

	total = MIN(MIN(total, most), ep->srq.rq.queue.depth);
	while (ep->rx_total < total) {
		struct sl_rdm_rx_buffer *buffer = sl_pool_get(&ep->rx_pool);

		if (!buffer)
			return -FI_ENOMEM;
		buffer->sge = (struct ibv_sge){(uintptr_t) buffer->packet,
					       receives_packet_size(ep),
					       buffer->item.lkey};
		buffer->op = (struct sl_op){
			.wr = {.wr_id = (uintptr_t) &buffer->op,
			       .sg_list = &buffer->sge,
			       .num_sge = 1},
			.queue = &ep->srq.rq.queue,
		};
		sl_rdm_receives_hold(ep, buffer);
		ep->rx_total++;
	}
	return 0;
}

static void receives_post_held(struct sl_rdm_ep *ep)
{
	if (ep->rx_held)
		ep->rx_held_count -= sl_srq_post_owned(&ep->srq, &ep->rx_held,
						       ep->rx_held_count);
}

int sl_rdm_receives_stock(struct sl_rdm_ep *ep)
{
	int ret = receives_grow(ep, USUAL_WINDOWS * ep->domain->config.window);

	receives_post_held(ep);
	return ep->rx_total ? 0 : ret;
}

void sl_rdm_receives_repost(struct sl_rdm_ep *ep)
{
	if (ep->rx_burst >= ep->rx_total - ep->repost_at) {
		ep->rx_burst = 0;
		receives_grow(ep, 2ULL * ep->rx_total);
	}
	receives_post_held(ep);
}
