/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "base/clock.h"
#include "fid/cq.h"
#include "fid/nosys.h"

/* How often a sleeper looks after a backlog that another CQ feeds. */
#define RESTOCK_MS 2

/* verbs has no FI_SOURCE, so no entry has a source. */
static ssize_t without_sources(ssize_t count, fi_addr_t *src_addr)
{
	for (ssize_t i = 0; src_addr && i < count; i++)
		src_addr[i] = FI_ADDR_NOTAVAIL;
	return count;
}

static ssize_t cq_readfrom(struct fid_cq *fid, void *buf, size_t count,
			   fi_addr_t *src_addr)
{
	return without_sources(fi_cq_read(fid, buf, count), src_addr);
}

/* Sets @longest to the longest sleep that starves no other CQ's backlog. */
static int arm(struct sl_cq_fid *cq, int *longest)
{
	struct sl_progress *progress = cq->cq.progress;
	int ret;

	sl_progress_lock(progress);
	ret = sl_cq_arm(&cq->cq);
	*longest = progress->backlogs > cq->cq.backlogs ? RESTOCK_MS : INT_MAX;
	sl_progress_unlock(progress);
	return ret;
}

int sl_cq_trywait(struct fid *fid)
{
	struct sl_cq_fid *cq = sl_cq_of(fid);
	int longest, ret;

	if (cq->wait_obj == FI_WAIT_NONE)
		return -FI_EINVAL;
	ret = arm(cq, &longest);
	/* The caller's own poll() would sleep through that backlog. */
	if (!ret && longest != INT_MAX)
		return -FI_EAGAIN;
	/* After arming, which may have cleared the signal's wake. */
	return !ret && atomic_exchange(&cq->signaled, false) ? -FI_EAGAIN : ret;
}

/* 0 when it is worth reading again. */
static int wait_for_entries(struct sl_cq_fid *cq, int64_t deadline)
{
	int timeout = sl_time_left(deadline), longest;
	int ret = arm(cq, &longest);

	if (ret)
		return ret == -FI_EAGAIN ? 0 : ret;
	if (atomic_exchange(&cq->signaled, false) || !timeout)
		return -FI_EAGAIN;
	ret = sl_wake_wait(&cq->cq.wake,
			   timeout < 0 ? longest : MIN(timeout, longest));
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
			ret = wait_for_entries(cq, deadline);
	} while (ret >= 0 && got < MIN(enough, count));
	return got ? (ssize_t) got : ret;
}

static ssize_t cq_sreadfrom(struct fid_cq *fid, void *buf, size_t count,
			    fi_addr_t *src_addr, const void *cond, int timeout)
{
	return without_sources(cq_sread(fid, buf, count, cond, timeout),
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
	struct sl_domain *domain = cq->ext.domain;
	bool busy;

	sl_domain_lock(domain);
	busy = cq->users;
	if (!busy) {
		sl_ext_stop(&cq->ext);
		sl_cq_cleanup(&cq->cq);
		for (size_t i = 0; i < SL_COUNT(cq->graves); i++)
			free(cq->graves[i]);
		free(cq);
	}
	sl_domain_unlock(domain);
	return busy ? -FI_EBUSY : 0;
}

static struct fi_ops cq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = cq_close,
	.bind = SL_NOSYS,
	.control = cq_control,
	.ops_open = cq_open_ops,
};

static const struct fi_ops_cq cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.readfrom = cq_readfrom,
	.readerr = sl_cq_readerr,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.signal = cq_signal,
	.strerror = sl_cq_strerror,
};

bool sl_is_cq(const struct fid *fid)
{
	return fid && fid->ops == &cq_fid_ops;
}

static int check_attr(const struct sl_domain *domain,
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
	int ret = attr ? check_attr(domain, attr) : -FI_EINVAL;
	struct sl_cq_fid *cq;

	if (ret)
		return ret;
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return -FI_ENOMEM;
	cq->fid =
		(struct fid_cq){{FI_CLASS_CQ, context, &cq_fid_ops}, &cq->ops};
	cq->ops = cq_ops;
	cq->threshold = attr->wait_cond == FI_CQ_COND_THRESHOLD;

	ret = sl_wake_choose(attr->wait_obj, &cq->wait_obj);
	if (!ret)
		ret = sl_cq_choose_read(cq, attr->format,
					domain->progress.locking);
	if (ret)
		goto free_cq;

	sl_domain_lock(domain);
	ret = sl_cq_init(&cq->cq, &domain->progress, attr->size,
			 cq->wait_obj != FI_WAIT_NONE,
			 attr->flags & FI_AFFINITY ? attr->signaling_vector
						   : 0);
	if (!ret && cq->wait_obj != FI_WAIT_NONE) {
		ret = sl_patrol_wake(domain, &cq->cq.wake);
		if (ret)
			sl_cq_cleanup(&cq->cq);
	}
	if (!ret)
		sl_ext_start(&cq->ext, domain, &cq->fid.fid, cq_count);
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
