/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The body of fi_cq_read(). It is compiled once for each entry format, which
 * @size, a constant, stands for: each format begins with the one before it.
 */
#ifndef SL_READ_H
#define SL_READ_H

#include "queue/cq.h"

SL_INLINE char *sl_entry_write(char *out, size_t size, const struct sl_op *op,
			       uint32_t len, uint32_t data)
{
	struct fi_cq_tagged_entry *entry = (void *) out;

	entry->op_context = op->context;
	if (size >= sizeof(struct fi_cq_msg_entry)) {
		entry->flags = op->flags;
		entry->len = len;
	}
	if (size >= sizeof(struct fi_cq_data_entry)) {
		entry->buf = NULL;
		entry->data = data;
	}
	if (size >= sizeof(struct fi_cq_tagged_entry))
		entry->tag = 0;
	return out + size;
}

/* Delivers stashed entries, up to the first error. */
SL_INLINE char *sl_cq_unstash(struct sl_cq *cq, char *out, const char *end,
			      size_t size)
{
	while (out != end && cq->stash.head && !sl_cq_error(cq)) {
		struct sl_op *op = sl_op_of(cq->stash.head);

		out = sl_entry_write(out, size, op, op->len, op->data);
		sl_cq_consume(cq);
	}
	return out;
}

/* The usual completion: a plain success of the oldest operation. */
SL_INLINE bool sl_wc_is_plain(const struct ibv_wc *wc, const struct sl_op *op)
{
	return wc->status == IBV_WC_SUCCESS &&
	       !(wc->wc_flags & IBV_WC_WITH_IMM) &&
	       op->queue->posted.head == &op->wr && !(op->flags & SL_OP_QUIET);
}

/* The stash is empty, and there is room for @got entries before @end. */
SL_INLINE char *sl_cq_convert(struct sl_cq *cq, int got, char *out,
			      const char *end, size_t size)
{
	struct sl_engine *engine = cq->engine;
	const struct ibv_wc *wc = engine->wc, *last = wc + got;

	do {
		struct sl_op *op = (struct sl_op *) wc->wr_id;
		struct sl_queue *queue = op->queue;

		if (sl_unlikely(!sl_wc_is_plain(wc, op)))
			break;
		out = sl_entry_write(out, size, op,
				     wc->byte_len & queue->len_mask, 0);
		sl_op_put(&engine->pool, sl_queue_shift(queue));
	} while (++wc != last);

	if (sl_likely(wc == last))
		return out;
	/* The rest goes through the stash, which keeps its order. */
	for (; wc != last; wc++)
		sl_cq_stash_wc(cq, wc);
	return sl_cq_unstash(cq, out, end, size);
}

/* Polls each lane until it runs short. Returns false if a poll failed. */
SL_INLINE bool sl_cq_poll(struct sl_cq *cq, char **out, const char *end,
			  size_t size)
{
	struct sl_engine *engine = cq->engine;
	unsigned int lanes = cq->lanes.count;
	bool healthy = true;

	while (lanes && *out != end) {
		struct sl_lane *lane = cq->lanes.first;
		int want = (int) MIN((size_t) (end - *out) / size,
				     (size_t) engine->batch);
		int got = ibv_poll_cq(lane->ibv, want, engine->wc);

		cq->polls++;
		if (got > 0) {
			cq->entries += got;
			*out = sl_cq_convert(cq, got, *out, end, size);
			if (sl_unlikely(cq->stash.head))
				lanes = 1;
			else if (got == want && *out != end)
				continue;
		} else if (sl_unlikely(got < 0)) {
			healthy = false;
		}
		/* Also after a full read, so that no lane starves. */
		cq->lanes.first = lane->next;
		lanes--;
	}
	return healthy;
}

SL_INLINE ssize_t sl_cq_read(struct sl_cq *cq, void *buf, size_t count,
			     size_t size)
{
	struct sl_engine *engine = cq->engine;
	char *out = buf;
	const char *end = out + count * size;
	bool healthy = true;

	sl_engine_flush(engine);
	if (sl_unlikely(cq->stash.head))
		out = sl_cq_unstash(cq, out, end, size);
	if (sl_likely(!cq->stash.head))
		healthy = sl_cq_poll(cq, &out, end, size);

	if (out != buf) {
		sl_engine_flush(engine);
		return (ssize_t) ((size_t) (out - (char *) buf) / size);
	}
	if (sl_unlikely(engine->backlogs || engine->due))
		sl_engine_restock(engine, count ? cq : NULL);
	if (sl_unlikely(sl_cq_error(cq)))
		return -FI_EAVAIL;
	return healthy ? -FI_EAGAIN : -FI_EIO;
}

#endif /* SL_READ_H */
