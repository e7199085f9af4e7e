/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_cq_read(), once for each entry format, with and without the lock. */
#include "fid/cq.h"
#include "queue/read.h"

typedef ssize_t read_fn(struct fid_cq *fid, void *buf, size_t count);

SL_INLINE ssize_t read_locked(struct sl_cq *cq, void *buf, size_t count,
			      size_t size, sl_read_any_fn *any)
{
	ssize_t ret;

	pthread_mutex_lock(&cq->progress->mutex);
	ret = sl_cq_read(cq, buf, count, size, any);
	pthread_mutex_unlock(&cq->progress->mutex);
	return ret;
}

#define DEFINE_READ(name, entry)                                               \
	static SL_NOINLINE ssize_t name##_any(struct sl_cq *cq, void *buf,     \
					      size_t count, int done, int got) \
	{                                                                      \
		return sl_cq_read_any(cq, buf, count, done, got,               \
				      sizeof(struct entry));                   \
	}                                                                      \
	static ssize_t name(struct fid_cq *fid, void *buf, size_t count)       \
	{                                                                      \
		return sl_cq_read(&sl_cq_of(&fid->fid)->cq, buf, count,        \
				  sizeof(struct entry), name##_any);           \
	}                                                                      \
	static ssize_t name##_locked(struct fid_cq *fid, void *buf,            \
				     size_t count)                             \
	{                                                                      \
		return read_locked(&sl_cq_of(&fid->fid)->cq, buf, count,       \
				   sizeof(struct entry), name##_any);          \
	}

DEFINE_READ(read_context, fi_cq_entry)
DEFINE_READ(read_msg, fi_cq_msg_entry)
DEFINE_READ(read_data, fi_cq_data_entry)
DEFINE_READ(read_tagged, fi_cq_tagged_entry)

#define FORMAT(name, entry)                                                    \
	{                                                                      \
		sizeof(struct entry), name, name##_locked                      \
	}

static const struct {
	size_t entry_size;
	read_fn *read, *read_locked;
} formats[] = {
	[FI_CQ_FORMAT_UNSPEC] = FORMAT(read_context, fi_cq_entry),
	[FI_CQ_FORMAT_CONTEXT] = FORMAT(read_context, fi_cq_entry),
	[FI_CQ_FORMAT_MSG] = FORMAT(read_msg, fi_cq_msg_entry),
	[FI_CQ_FORMAT_DATA] = FORMAT(read_data, fi_cq_data_entry),
	[FI_CQ_FORMAT_TAGGED] = FORMAT(read_tagged, fi_cq_tagged_entry),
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
