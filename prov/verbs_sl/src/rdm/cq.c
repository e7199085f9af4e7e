/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "fid/nosys.h"
#include "rdm/cq.h"

#define FIRST_SIZE 256

SL_INLINE struct sl_rdm_cq *cq_of(struct fid_cq *fid)
{
	return container_of(fid, struct sl_rdm_cq, fid);
}

/*
 * The unread entries move to the start, of a larger array if they fill over
 * half.
 */
bool sl_rdm_cq_make_room(struct sl_rdm_cq *cq)
{
	size_t size = cq->end - cq->start, unread = cq->tail - cq->head;
	struct sl_rdm_entry *larger =
		2 * unread > size ? calloc(2 * size, sizeof(*larger)) : NULL;

	if (!larger && unread == size) {
		if (!cq->overran)
			sl_alert(FI_LOG_CQ, "a CQ has lost an entry, as there "
					    "is no memory for it");
		cq->overran = true;
		return false;
	}
	memmove(larger ? larger : cq->start, cq->head,
		unread * sizeof(*larger));
	if (larger) {
		free(cq->start);
		cq->start = larger;
		cq->end = larger + 2 * size;
	}
	cq->head = cq->start;
	cq->tail = cq->start + unread;
	return true;
}

void sl_rdm_cq_add_entry(struct sl_rdm_cq *cq, const struct sl_rdm_entry *entry)
{
	*sl_rdm_cq_add(cq) = *entry;
	cq->may_have_errors |= entry->err != 0;
}

static struct sl_rdm_entry *entries_find_error(struct sl_rdm_entry *entry,
					       const struct sl_rdm_entry *end)
{
	while (entry != end && !entry->err)
		entry++;
	return entry;
}

/* Each format is the start of the tagged one. @size is a constant. */
SL_INLINE ssize_t cq_read(struct sl_rdm_cq *cq, char *out, size_t count,
			  fi_addr_t *sources, size_t size)
{
	struct sl_rdm_entry *entry, *last;
	ssize_t ret;

	sl_progress_lock(cq->waitable.progress);
	/* A program that reads a few at a time does not poll for each. */
	if (cq->head == cq->tail) {
		cq->head = cq->tail = cq->start;
		cq->may_have_errors = false;
		sl_waitable_progress(&cq->waitable);
	} else if (!count) {
		sl_waitable_progress(&cq->waitable);
	}
	entry = cq->head;
	last = entry + MIN(count, (size_t) (cq->tail - entry));
	if (sl_unlikely(cq->may_have_errors))
		last = entries_find_error(entry, last);
	for (; entry != last; entry++, out += size) {
		memcpy(out, &entry->base, size);
		if (sources)
			*sources++ = entry->source;
	}
	ret = entry - cq->head;
	cq->head = entry;
	if (!ret && entry == cq->tail)
		ret = cq->overran ? -FI_EOVERRUN : -FI_EAGAIN;
	else if (!ret && entry->err)
		ret = -FI_EAVAIL;
	sl_progress_unlock(cq->waitable.progress);
	return ret;
}

static ssize_t cq_read_context(struct fid_cq *fid, void *buf, size_t count)
{
	return cq_read(cq_of(fid), buf, count, NULL,
		       sizeof(struct fi_cq_entry));
}

static ssize_t cq_read_msg(struct fid_cq *fid, void *buf, size_t count)
{
	return cq_read(cq_of(fid), buf, count, NULL,
		       sizeof(struct fi_cq_msg_entry));
}

static ssize_t cq_read_data(struct fid_cq *fid, void *buf, size_t count)
{
	return cq_read(cq_of(fid), buf, count, NULL,
		       sizeof(struct fi_cq_data_entry));
}

static ssize_t cq_read_tagged(struct fid_cq *fid, void *buf, size_t count)
{
	return cq_read(cq_of(fid), buf, count, NULL,
		       sizeof(struct fi_cq_tagged_entry));
}

static ssize_t cq_readfrom(struct fid_cq *fid, void *buf, size_t count,
			   fi_addr_t *sources)
{
	return cq_read(cq_of(fid), buf, count, sources, cq_of(fid)->entry_size);
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *out,
			  uint64_t flags)
{
	struct sl_rdm_cq *cq = cq_of(fid);
	const struct sl_rdm_entry *entry;
	bool has_error;

	sl_progress_lock(cq->waitable.progress);
	entry = cq->head;
	has_error = cq->head != cq->tail && entry->err;
	if (has_error) {
		cq->head++;
		/* The caller's struct may be older or newer than ours. */
		memcpy(out, &entry->base, sizeof(entry->base));
		out->olen = entry->olen;
		out->err = entry->err;
		out->prov_errno = entry->prov_errno;
		sl_cq_errors_note(&cq->errors, out, entry->report);
	}
	sl_progress_unlock(cq->waitable.progress);
	return has_error ? 1 : -FI_EAGAIN;
}

static const char *cq_strerror(struct fid_cq *fid, int prov_errno,
			       const void *err_data, char *buf, size_t len)
{
	return sl_cq_errors_text(&cq_of(fid)->errors, prov_errno, err_data, buf,
				 len);
}

static bool cq_is_ready(struct sl_waitable *waitable)
{
	struct sl_rdm_cq *cq =
		container_of(waitable, struct sl_rdm_cq, waitable);

	return cq->head != cq->tail || atomic_exchange(&cq->signaled, false);
}

/* Returns 0 when it is worth reading again. */
static int cq_wait(struct sl_rdm_cq *cq, int64_t deadline)
{
	int timeout = sl_time_left(deadline);
	bool is_empty;
	int ret;

	sl_progress_lock(cq->waitable.progress);
	ret = sl_waitable_arm(&cq->waitable);
	is_empty = cq->head == cq->tail;
	sl_progress_unlock(cq->waitable.progress);
	if (ret || !is_empty)
		return ret;
	if (atomic_exchange(&cq->signaled, false) || !timeout)
		return -FI_EAGAIN;
	return sl_waitable_sleep(&cq->waitable, timeout);
}

/* Like rxm, it ignores a threshold, which fi_cq(3) makes only a hint. */
static ssize_t cq_sreadfrom(struct fid_cq *fid, void *buf, size_t count,
			    fi_addr_t *sources, const void *cond, int timeout)
{
	struct sl_rdm_cq *cq = cq_of(fid);
	int64_t deadline = sl_deadline(timeout);
	ssize_t ret;

	if (cq->waitable.wait_obj == FI_WAIT_NONE)
		return -FI_ENOSYS;
	do {
		ret = cq_readfrom(fid, buf, count, sources);
		if (ret != -FI_EAGAIN || !count)
			break;
		ret = cq_wait(cq, deadline);
	} while (!ret);
	return ret;
}

static ssize_t cq_sread(struct fid_cq *fid, void *buf, size_t count,
			const void *cond, int timeout)
{
	return cq_sreadfrom(fid, buf, count, NULL, cond, timeout);
}

static int cq_signal(struct fid_cq *fid)
{
	struct sl_rdm_cq *cq = cq_of(fid);

	cq->signaled = cq->waitable.wait_obj != FI_WAIT_NONE;
	if (cq->waitable.sleeps)
		sl_wake_raise(&cq->waitable.wake);
	return 0;
}

static int cq_control(struct fid *fid, int command, void *arg)
{
	return sl_waitable_control(&sl_rdm_cq_of(fid)->waitable, command, arg);
}

static int cq_open_ops(struct fid *fid, const char *name, uint64_t flags,
		       void **ops, void *context)
{
	return sl_ext_open_ops(&sl_rdm_cq_of(fid)->ext, name, flags, ops);
}

/* The device CQs belong to the endpoints, which count their polls. */
static void cq_count(struct fid *fid, struct fi_sl_stats *stats)
{
}

static int cq_close(struct fid *fid)
{
	struct sl_rdm_cq *cq = sl_rdm_cq_of(fid);
	struct sl_domain *domain = cq->domain;
	bool busy;

	sl_domain_lock(domain);
	busy = cq->waitable.users;
	if (!busy)
		sl_ext_stop(&cq->ext);
	sl_domain_unlock(domain);
	if (busy)
		return -FI_EBUSY;
	sl_waitable_cleanup(&cq->waitable);
	free(cq->start);
	free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = cq_close,
	.bind = sl_no_bind,
	.control = cq_control,
	.ops_open = cq_open_ops,
};

static const struct fi_ops_cq cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.readfrom = cq_readfrom,
	.readerr = cq_readerr,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.signal = cq_signal,
	.strerror = cq_strerror,
};

static const struct {
	size_t entry_size;
	ssize_t (*read)(struct fid_cq *fid, void *buf, size_t count);
} formats[] = {
	[FI_CQ_FORMAT_UNSPEC] = {sizeof(struct fi_cq_entry), cq_read_context},
	[FI_CQ_FORMAT_CONTEXT] = {sizeof(struct fi_cq_entry), cq_read_context},
	[FI_CQ_FORMAT_MSG] = {sizeof(struct fi_cq_msg_entry), cq_read_msg},
	[FI_CQ_FORMAT_DATA] = {sizeof(struct fi_cq_data_entry), cq_read_data},
	[FI_CQ_FORMAT_TAGGED] = {sizeof(struct fi_cq_tagged_entry),
				 cq_read_tagged},
};

struct sl_rdm_cq *sl_rdm_cq_of(struct fid *fid)
{
	return fid->ops == &cq_fid_ops
		       ? container_of(fid, struct sl_rdm_cq, fid.fid)
		       : NULL;
}

int sl_rdm_cq_open(struct fid_domain *domain_fid, struct fi_cq_attr *attr,
		   struct fid_cq **fid, void *context)
{
	struct sl_domain *domain = sl_domain_of(&domain_fid->fid);
	struct sl_rdm_cq *cq;
	int ret;

	if (!attr || (size_t) attr->format >= SL_COUNT(formats) ||
	    (attr->flags & ~FI_AFFINITY))
		return -FI_EINVAL;
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return -FI_ENOMEM;
	cq->start = calloc(FIRST_SIZE, sizeof(*cq->start));
	ret = cq->start
		      ? sl_waitable_init(&cq->waitable, domain, attr->wait_obj,
					 attr->wait_set, cq_is_ready)
		      : -FI_ENOMEM;
	if (ret) {
		free(cq->start);
		free(cq);
		return ret;
	}
	cq->fid =
		(struct fid_cq){{FI_CLASS_CQ, context, &cq_fid_ops}, &cq->ops};
	cq->head = cq->tail = cq->start;
	cq->end = cq->start + FIRST_SIZE;
	cq->domain = domain;
	cq->ops = cq_ops;
	cq->ops.read = formats[attr->format].read;
	cq->entry_size = formats[attr->format].entry_size;
	cq->errors.fabric = domain->fabric;
	cq->ext = (struct sl_ext){.fid = &cq->fid.fid,
				  .count = cq_count,
				  .report = &cq->errors.last_report};
	sl_domain_lock(domain);
	sl_ext_start(&cq->ext, domain);
	sl_domain_unlock(domain);
	if (attr->format == FI_CQ_FORMAT_UNSPEC)
		attr->format = FI_CQ_FORMAT_CONTEXT;
	*fid = &cq->fid;
	return 0;
}
