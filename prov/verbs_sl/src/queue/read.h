/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The body of fi_cq_read(). It is compiled once for each entry format, which
 * @size, a constant, stands for: each format begins with the one before it.
 */
#ifndef SL_READ_H
#define SL_READ_H

#include "queue/cq.h"

SL_INLINE char *sl_entry_write(char *out, size_t size, const struct sl_op *op,
			       uint64_t flags, size_t len, uint32_t data)
{
	struct fi_cq_tagged_entry *entry = (void *) out;

	entry->op_context = op->context;
	if (size >= sizeof(struct fi_cq_msg_entry)) {
		entry->flags = flags;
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

		out = sl_entry_write(out, size, op, op->flags, op->len,
				     op->data);
		sl_cq_consume(cq);
	}
	return out;
}

/*
 * Converts plain successes, and returns the first completion that is not one.
 */
SL_INLINE const struct ibv_wc *sl_cq_convert_plain(const struct ibv_wc *wc,
						   const struct ibv_wc *last,
						   char **out, size_t size)
{
	do {
		struct sl_op *op = (struct sl_op *) wc->wr_id;
		struct sl_queue *queue = op->queue;
		uint64_t flags = op->flags;

		if (sl_unlikely(
			    (wc->status | (wc->wc_flags & IBV_WC_WITH_IMM)) ||
			    flags >= SL_OP_SHARED))
			break;
		*out = sl_entry_write(*out, size, op, flags,
				      wc->byte_len & queue->len_mask, 0);
		sl_queue_retire(queue, op);
	} while (++wc != last);
	return wc;
}

/* What is not plain goes through the stash, which keeps the order. */
SL_INLINE char *sl_cq_convert(struct sl_cq *cq, const struct ibv_wc *wc,
			      const struct ibv_wc *last, char *out,
			      const char *end, size_t size)
{
	while (wc != last) {
		/* One completion can make several entries, or none. */
		if (!cq->stash.head &&
		    (size_t) (end - out) >= (size_t) (last - wc) * size)
			wc = sl_cq_convert_plain(wc, last, &out, size);
		if (wc != last) {
			sl_cq_stash_wc(cq, wc++);
			out = sl_cq_unstash(cq, out, end, size);
		}
	}
	return out;
}

/*
 * Polls each hw_cq until it runs short. Once there are entries it stops at an
 * empty hw_cq, which spares it most idle connections; a read that finds nothing
 * has tried them all. Returns false if a poll failed.
 */
SL_INLINE bool sl_cq_poll(struct sl_cq *cq, char **out, const char *end,
			  size_t size)
{
	struct sl_progress *progress = cq->progress;
	struct sl_hw_cq *hw_cq = sl_hw_cqs_start(&cq->hw_cqs);
	unsigned int left = cq->hw_cqs.count;
	const char *start = *out;
	bool healthy = true;

	while (left && *out != end && !cq->stash.head) {
		int want = (int) MIN((size_t) (end - *out) / size,
				     (size_t) progress->batch);
		int got = sl_cq_poll_hw_cq(cq, hw_cq, want);

		if (got > 0) {
			cq->entries += got;
			cq->hw_cqs.first = hw_cq;
			*out = sl_cq_convert(cq, progress->wc,
					     progress->wc + got, *out, end,
					     size);
			if (got == want)
				continue;
		} else if (*out != start) {
			break;
		} else {
			healthy &= !got;
			cq->hw_cqs.stay = 0;
		}
		hw_cq = hw_cq->next;
		left--;
	}
	return healthy;
}

/*
 * Any read. If sl_cq_read() has polled already, @done of its @got completions
 * are in @buf.
 */
SL_INLINE ssize_t sl_cq_read_any(struct sl_cq *cq, void *buf, size_t count,
				 int done, int got, size_t size)
{
	struct sl_progress *progress = cq->progress;
	char *out = (char *) buf + done * size;
	const char *end = (char *) buf + count * size;
	bool healthy = true;

	out = sl_cq_convert(cq, progress->wc + done, progress->wc + got, out,
			    end, size);
	sl_progress_flush(progress);
	out = sl_cq_unstash(cq, out, end, size);
	if (out != end && !cq->stash.head && (!got || (size_t) got == count))
		healthy = sl_cq_poll(cq, &out, end, size);

	/* A read of nothing is how a program asks for progress alone. */
	if (!count && !sl_cq_is_full(cq))
		healthy = !sl_cq_drain(cq);
	if (out == buf)
		return sl_cq_idle(cq, healthy);
	sl_progress_flush(progress);
	return (ssize_t) ((size_t) (out - (char *) buf) / size);
}

typedef ssize_t sl_read_any_fn(struct sl_cq *cq, void *buf, size_t count,
			       int done, int got);

/* The usual read is one poll of one hw_cq. @any is sl_cq_read_any(). */
SL_INLINE ssize_t sl_cq_read(struct sl_cq *cq, void *buf, size_t count,
			     size_t size, sl_read_any_fn *any)
{
	struct sl_progress *progress = cq->progress;
	const struct ibv_wc *wc;
	char *out = buf;
	int got;

	if (sl_unlikely(progress->due || cq->stash.head ||
			cq->hw_cqs.count != 1 ||
			count - 1 >= (size_t) progress->batch))
		return any(cq, buf, count, 0, 0);
	got = sl_cq_poll_hw_cq(cq, cq->hw_cqs.first, (int) count);
	if (got <= 0)
		return sl_cq_idle(cq, !got);

	cq->entries += got;
	wc = sl_cq_convert_plain(progress->wc, progress->wc + got, &out, size);
	if (sl_unlikely(wc != progress->wc + got))
		return any(cq, buf, count, (int) (wc - progress->wc), got);
	sl_progress_flush(progress);
	return got;
}

#endif /* SL_READ_H */
