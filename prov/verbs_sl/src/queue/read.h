/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The body of fi_cq_read(). It is compiled once for each entry format. The
 * constant @size stands for the format, as each format begins with the one
 * before it.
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

/* Writes the pending entries, up to the first error. */
SL_INLINE char *sl_cq_write_pending(struct sl_cq *cq, char *out,
				    const char *end, size_t size)
{
	while (out != end && cq->pending.head && !sl_cq_error(cq)) {
		struct sl_op *op = sl_op_of(cq->pending.head);

		out = sl_entry_write(out, size, op, op->flags, op->len,
				     op->data);
		sl_cq_consume(cq);
	}
	return out;
}

/* A plain completion is a success without data that makes exactly one entry. */
SL_INLINE bool sl_wc_is_plain(const struct ibv_wc *wc)
{
	_Static_assert(!IBV_WC_SUCCESS, "one test for zero serves both fields");
	return !(wc->status | (wc->wc_flags & IBV_WC_WITH_IMM)) &&
	       !(sl_op_of_wc(wc)->flags & SL_OP_PRIVATE);
}

/* Converts plain completions, and returns the first that is not plain. */
SL_INLINE const struct ibv_wc *sl_cq_convert_plain(const struct ibv_wc *wc,
						   const struct ibv_wc *last,
						   char **out, size_t size)
{
	for (; wc != last && sl_likely(sl_wc_is_plain(wc)); wc++) {
		struct sl_op *op = sl_op_of_wc(wc);

		sl_queue_retire(op->queue, op);
		/* byte_len means nothing for a send. */
		if (op->flags & FI_RECV) {
			*out = sl_entry_write(*out, size, op, op->flags,
					      wc->byte_len, 0);
			op->queue->figures->received++;
			sl_queue_count_receive(op->queue);
		} else {
			*out = sl_entry_write(*out, size, op, op->flags, 0, 0);
		}
	}
	return wc;
}

/* Returns whether @wc says that a chain of the program's has succeeded. */
SL_INLINE bool sl_wc_ends_chain(const struct ibv_wc *wc)
{
	uint32_t flags = sl_op_of_wc(wc)->flags;

	return wc->status == IBV_WC_SUCCESS && (flags & SL_OP_ENDS_CHAIN) &&
	       !(flags & SL_OP_INTERNAL);
}

/* Writes the entries of the sends before @last, as far as there is room. */
SL_INLINE char *sl_cq_convert_chain(const struct sl_op *last, char *out,
				    const char *end, size_t size)
{
	struct sl_op *done = last->queue->done;

	while (sl_op_next(done) != last && out != end) {
		done = sl_op_next(done);
		if (!(done->flags & SL_OP_NO_COMPLETION))
			out = sl_entry_write(out, size, done,
					     done->flags & ~SL_OP_PRIVATE, 0,
					     0);
	}
	last->queue->done = done;
	return out;
}

/* Converts any completions. What does not fit stays in the pending list. */
SL_INLINE char *sl_cq_convert(struct sl_cq *cq, const struct ibv_wc *wc,
			      const struct ibv_wc *last, char *out,
			      const char *end, size_t size)
{
	while (wc != last) {
		/* An earlier completion may have made several entries. */
		if (!cq->pending.head &&
		    (size_t) (end - out) >= (size_t) (last - wc) * size)
			wc = sl_cq_convert_plain(wc, last, &out, size);
		if (wc == last)
			break;
		if (!cq->pending.head && sl_wc_ends_chain(wc))
			out = sl_cq_convert_chain(sl_op_of_wc(wc), out, end,
						  size);
		sl_cq_complete(cq, wc++);
		out = sl_cq_write_pending(cq, out, end, size);
	}
	return out;
}

/*
 * Polls each device CQ until it runs short. Once there are entries, it stops at
 * an empty device CQ, which spares it the polls of most idle connections. A
 * read that finds nothing has tried them all. Returns false if a poll failed.
 */
SL_INLINE bool sl_cq_poll(struct sl_cq *cq, char **out, const char *end,
			  size_t size)
{
	struct sl_progress *progress = cq->progress;
	struct sl_hw_cq *hw_cq = sl_hw_cqs_start(&cq->hw_cqs);
	unsigned int left = cq->hw_cqs.count;
	const char *start = *out;
	bool polls_worked = true;

	while (left && *out != end && !cq->pending.head) {
		int want = (int) MIN((size_t) (end - *out) / size,
				     (size_t) progress->batch);
		int got = sl_cq_poll_hw(cq, hw_cq, want);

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
			polls_worked &= !got;
			cq->hw_cqs.reads_without_search = 0;
		}
		hw_cq = hw_cq->next;
		left--;
	}
	return polls_worked;
}

/*
 * The general read. If sl_cq_read() has polled already, progress->wc has @got
 * completions, of which the first @done are in @buf.
 */
SL_INLINE ssize_t sl_cq_read_any(struct sl_cq *cq, void *buf, size_t count,
				 int done, int got, size_t size)
{
	struct sl_progress *progress = cq->progress;
	char *out = (char *) buf + done * size;
	const char *end = (char *) buf + count * size;
	bool device_may_have_more = !got || (size_t) got == count;
	bool polls_worked = true;

	out = sl_cq_convert(cq, progress->wc + done, progress->wc + got, out,
			    end, size);
	sl_progress_flush(progress);
	out = sl_cq_write_pending(cq, out, end, size);
	if (out != end && !cq->pending.head && device_may_have_more)
		polls_worked = sl_cq_poll(cq, &out, end, size);

	/* A program reads no entries to ask for progress alone. */
	if (!count && !sl_cq_is_full(cq))
		polls_worked = !sl_cq_drain(cq);
	if (out == buf)
		return sl_cq_idle(cq, polls_worked);
	sl_progress_flush(progress);
	return (ssize_t) ((size_t) (out - (char *) buf) / size);
}

typedef ssize_t sl_read_any_fn(struct sl_cq *cq, void *buf, size_t count,
			       int done, int got);

/* Returns whether one poll of one device CQ is all that the read needs. */
SL_INLINE bool sl_cq_read_is_simple(const struct sl_cq *cq, size_t count)
{
	return !cq->progress->due && !cq->pending.head &&
	       cq->hw_cqs.count == 1 && count &&
	       count <= (size_t) cq->progress->batch;
}

/* The usual read. @read_any is sl_cq_read_any(), compiled out of line. */
SL_INLINE ssize_t sl_cq_read(struct sl_cq *cq, void *buf, size_t count,
			     size_t size, sl_read_any_fn *read_any)
{
	struct sl_progress *progress = cq->progress;
	const struct ibv_wc *wc;
	char *out = buf;
	int got;

	if (sl_unlikely(!sl_cq_read_is_simple(cq, count)))
		return read_any(cq, buf, count, 0, 0);
	got = sl_cq_poll_hw(cq, cq->hw_cqs.first, (int) count);
	if (got <= 0)
		return sl_cq_idle(cq, !got);

	cq->entries += got;
	wc = sl_cq_convert_plain(progress->wc, progress->wc + got, &out, size);
	if (sl_unlikely(wc != progress->wc + got))
		return read_any(cq, buf, count, (int) (wc - progress->wc), got);
	sl_progress_flush(progress);
	return got;
}

#endif /* SL_READ_H */
