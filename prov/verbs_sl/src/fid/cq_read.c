/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_cq_read(), once for each entry format, with and without the lock. */
#include "fid/cq.h"
#include "queue/read.h"

typedef ssize_t read_fn(struct fid_cq *fid, void *buf, size_t count);

SL_INLINE ssize_t cq_read(struct fid_cq *fid, void *buf, size_t count,
			  size_t size, sl_read_any_fn *read_any, bool locking)
{
	struct sl_cq *cq = &sl_cq_of(&fid->fid)->cq;
	ssize_t ret;

	if (locking)
		sl_mutex_lock(&cq->progress->mutex);
	ret = sl_cq_read(cq, buf, count, size, read_any);
	if (locking)
		sl_mutex_unlock(&cq->progress->mutex);
	return ret;
}

/* Defines the three functions of one format. */
#define DEFINE_READS(entry, unlocked, locked, any)                             \
	static SL_NOINLINE ssize_t any(struct sl_cq *cq, void *buf,            \
				       size_t count, int done, int got)        \
	{                                                                      \
		return sl_cq_read_any(cq, buf, count, done, got,               \
				      sizeof(struct entry));                   \
	}                                                                      \
	static ssize_t unlocked(struct fid_cq *fid, void *buf, size_t count)   \
	{                                                                      \
		return cq_read(fid, buf, count, sizeof(struct entry), any,     \
			       false);                                         \
	}                                                                      \
	static ssize_t locked(struct fid_cq *fid, void *buf, size_t count)     \
	{                                                                      \
		return cq_read(fid, buf, count, sizeof(struct entry), any,     \
			       true);                                          \
	}

DEFINE_READS(fi_cq_entry, cq_read_context, cq_read_context_locked,
	     cq_read_context_any)
DEFINE_READS(fi_cq_msg_entry, cq_read_msg, cq_read_msg_locked, cq_read_msg_any)
DEFINE_READS(fi_cq_data_entry, cq_read_data, cq_read_data_locked,
	     cq_read_data_any)
DEFINE_READS(fi_cq_tagged_entry, cq_read_tagged, cq_read_tagged_locked,
	     cq_read_tagged_any)

static const struct {
	size_t entry_size;
	read_fn *read, *read_locked;
} formats[] = {
	[FI_CQ_FORMAT_UNSPEC] = {sizeof(struct fi_cq_entry), cq_read_context,
				 cq_read_context_locked},
	[FI_CQ_FORMAT_CONTEXT] = {sizeof(struct fi_cq_entry), cq_read_context,
				  cq_read_context_locked},
	[FI_CQ_FORMAT_MSG] = {sizeof(struct fi_cq_msg_entry), cq_read_msg,
			      cq_read_msg_locked},
	[FI_CQ_FORMAT_DATA] = {sizeof(struct fi_cq_data_entry), cq_read_data,
			       cq_read_data_locked},
	[FI_CQ_FORMAT_TAGGED] = {sizeof(struct fi_cq_tagged_entry),
				 cq_read_tagged, cq_read_tagged_locked},
};

int sl_cq_choose_read(struct sl_cq_fid *cq, enum fi_cq_format format,
		      bool locking)
{
	if ((size_t) format >= SL_COUNT(formats)) {
		SL_WARN(FI_LOG_CQ, "there is no CQ format %d\n", format);
		return -FI_EINVAL;
	}
	cq->entry_size = formats[format].entry_size;
	cq->ops.read =
		locking ? formats[format].read_locked : formats[format].read;
	return 0;
}
