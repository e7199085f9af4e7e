/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "base/clock.h"
#include "fid/cq.h"
#include "fid/nosys.h"

/* verbs has no FI_SOURCE, so no entry has a source. */
static ssize_t cq_fill_no_sources(ssize_t count, fi_addr_t *src_addr)
{
	for (ssize_t i = 0; src_addr && i < count; i++)
		src_addr[i] = FI_ADDR_NOTAVAIL;
	return count;
}

static ssize_t cq_readfrom(struct fid_cq *fid, void *buf, size_t count,
			   fi_addr_t *src_addr)
{
	return cq_fill_no_sources(fi_cq_read(fid, buf, count), src_addr);
}

static int cq_arm(struct sl_cq_fid *cq)
{
	int ret;

	sl_progress_lock(cq->cq.progress);
	ret = sl_cq_arm(&cq->cq);
	sl_progress_unlock(cq->cq.progress);
	return ret;
}

int sl_cq_trywait(struct fid *fid)
{
	struct sl_cq_fid *cq = sl_cq_of(fid);
	int ret = cq->wait_obj == FI_WAIT_NONE ? -FI_EINVAL : cq_arm(cq);

	/* Check for a signal last, as arming may have cleared its wake. */
	return !ret && atomic_exchange(&cq->signaled, false) ? -FI_EAGAIN : ret;
}

/* Returns 0 when it is worth reading again. */
static int cq_wait(struct sl_cq_fid *cq, int64_t deadline)
{
	int timeout = sl_time_left(deadline);
	int ret = cq_arm(cq);

	if (ret)
		return ret == -FI_EAGAIN ? 0 : ret;
	if (atomic_exchange(&cq->signaled, false) || !timeout)
		return -FI_EAGAIN;
	ret = sl_wake_wait(&cq->cq.wake, timeout);
	return ret == -FI_EAGAIN ? 0 : ret;
}

static ssize_t cq_sread(struct fid_cq *fid, void *buf, size_t count,
			const void *cond, int timeout)
{
	struct sl_cq_fid *cq = sl_cq_of(&fid->fid);
	size_t enough = cq->threshold ? MAX((size_t) cond, 1) : 1, got = 0;
	int64_t deadline = sl_deadline(timeout);
	ssize_t ret;

	if (cq->wait_obj == FI_WAIT_NONE)
		return -FI_ENOSYS;
	if (!count)
		return fi_cq_read(fid, buf, 0);
	do {
		ret = fi_cq_read(fid, (char *) buf + got * cq->entry_size,
				 count - got);
		if (ret > 0)
			got += ret;
		else if (ret == -FI_EAGAIN)
			ret = cq_wait(cq, deadline);
	} while (ret >= 0 && got < MIN(enough, count));
	return got ? (ssize_t) got : ret;
}

static ssize_t cq_sreadfrom(struct fid_cq *fid, void *buf, size_t count,
			    fi_addr_t *src_addr, const void *cond, int timeout)
{
	return cq_fill_no_sources(cq_sread(fid, buf, count, cond, timeout),
				  src_addr);
}

static int cq_signal(struct fid_cq *fid)
{
	struct sl_cq_fid *cq = sl_cq_of(&fid->fid);

	if (cq->wait_obj != FI_WAIT_NONE) {
		cq->signaled = true;
		sl_wake_raise(&cq->cq.wake);
	}
	return 0;
}

static int cq_control(struct fid *fid, int command, void *arg)
{
	struct sl_cq_fid *cq = sl_cq_of(fid);

	return sl_wake_control(&cq->cq.wake, cq->wait_obj, command, arg);
}

static int cq_open_ops(struct fid *fid, const char *name, uint64_t flags,
		       void **ops, void *context)
{
	return sl_ext_open_ops(&sl_cq_of(fid)->ext, name, flags, ops);
}

static void cq_count(struct fid *fid, struct fi_sl_stats *stats)
{
	const struct sl_cq *cq = &sl_cq_of(fid)->cq;

	stats->cq_polls = cq->polls;
	stats->cq_entries = cq->entries;
	stats->cq_device_cqs = cq->hw_cqs.count;
}

static int cq_close(struct fid *fid)
{
	struct sl_cq_fid *cq = sl_cq_of(fid);
	struct sl_domain *domain = cq->domain;
	bool busy;

	sl_domain_lock(domain);
	busy = cq->users;
	if (!busy) {
		sl_ext_stop(&cq->ext);
		sl_cq_cleanup(&cq->cq);
		free(cq);
	}
	sl_domain_unlock(domain);
	return busy ? -FI_EBUSY : 0;
}

static struct fi_ops cq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = cq_close,
	.bind = sl_no_bind,
	.control = cq_control,
	.ops_open = cq_open_ops,
};

/* It writes each field, as the caller's struct may be older than ours. */
static void cq_write_error(struct sl_cq_fid *cq, const struct sl_op *op,
			   struct fi_cq_err_entry *entry)
{
	entry->op_context = op->context;
	entry->flags = op->flags;
	entry->len = op->len;
	entry->buf = NULL;
	entry->data = 0;
	entry->tag = 0;
	entry->olen = op->olen;
	entry->err = sl_status_errno(op->status, op->flags);
	entry->prov_errno = (int) op->status;
	sl_cq_errors_note(&cq->errors, entry, op->report);
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry,
			  uint64_t flags)
{
	struct sl_cq_fid *cq = sl_cq_of(&fid->fid);
	const struct sl_op *op;

	sl_progress_lock(cq->cq.progress);
	op = sl_cq_error(&cq->cq);
	if (op) {
		cq_write_error(cq, op, entry);
		sl_cq_consume(&cq->cq);
	}
	sl_progress_unlock(cq->cq.progress);
	return op ? 1 : -FI_EAGAIN;
}

static const char *cq_strerror(struct fid_cq *fid, int prov_errno,
			       const void *err_data, char *buf, size_t len)
{
	return sl_cq_errors_text(&sl_cq_of(&fid->fid)->errors, prov_errno,
				 err_data, buf, len);
}

static const struct fi_ops_cq cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.readfrom = cq_readfrom,
	.readerr = cq_readerr,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.signal = cq_signal,
	.strerror = cq_strerror,
};

bool sl_is_cq(const struct fid *fid)
{
	return fid && fid->ops == &cq_fid_ops;
}

static int cq_check_attr(const struct sl_domain *domain,
			 const struct fi_cq_attr *attr)
{
	int vectors = domain->progress.pd->context->num_comp_vectors;

	if (attr->flags & ~FI_AFFINITY) {
		SL_WARN(FI_LOG_CQ, "FI_AFFINITY is the only CQ flag\n");
		return -FI_EINVAL;
	}
	if ((attr->flags & FI_AFFINITY) &&
	    (attr->signaling_vector < 0 || attr->signaling_vector >= vectors)) {
		SL_WARN(FI_LOG_CQ, "signaling_vector must be from 0 to %d\n",
			vectors - 1);
		return -FI_EINVAL;
	}
	return 0;
}

int sl_cq_open(struct fid_domain *domain_fid, struct fi_cq_attr *attr,
	       struct fid_cq **fid, void *context)
{
	struct sl_domain *domain = sl_domain_of(&domain_fid->fid);
	int ret = attr ? cq_check_attr(domain, attr) : -FI_EINVAL;
	struct sl_cq_attr cq_attr;
	struct sl_cq_fid *cq;

	if (ret)
		return ret;
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return -FI_ENOMEM;
	cq->fid =
		(struct fid_cq){{FI_CLASS_CQ, context, &cq_fid_ops}, &cq->ops};
	cq->ops = cq_ops;
	cq->domain = domain;
	cq->ext = (struct sl_ext){.fid = &cq->fid.fid,
				  .count = cq_count,
				  .report = &cq->errors.last_report};
	cq->errors.fabric = domain->fabric;
	cq->threshold = attr->wait_cond == FI_CQ_COND_THRESHOLD;

	ret = sl_wake_choose(attr->wait_obj, &cq->wait_obj);
	if (!ret)
		ret = sl_cq_choose_read(cq, attr->format,
					domain->progress.locking);
	if (ret)
		goto free_cq;

	cq_attr = (struct sl_cq_attr){
		.size = attr->size,
		.waits = cq->wait_obj != FI_WAIT_NONE,
		.vector =
			attr->flags & FI_AFFINITY ? attr->signaling_vector : 0,
	};
	sl_domain_lock(domain);
	ret = sl_cq_init(&cq->cq, &domain->progress, &cq_attr);
	if (!ret)
		sl_ext_start(&cq->ext, domain);
	sl_domain_unlock(domain);
	if (ret)
		goto free_cq;

	if (attr->format == FI_CQ_FORMAT_UNSPEC)
		attr->format = FI_CQ_FORMAT_CONTEXT;
	*fid = &cq->fid;
	return 0;

free_cq:
	free(cq);
	return ret;
}
