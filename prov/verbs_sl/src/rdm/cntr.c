/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "base/clock.h"
#include "fid/nosys.h"
#include "rdm/cntr.h"

static struct sl_rdm_cntr *cntr_of(struct fid_cntr *fid)
{
	return container_of(fid, struct sl_rdm_cntr, fid);
}

static uint64_t cntr_read_field(struct sl_rdm_cntr *cntr, const uint64_t *field)
{
	uint64_t value;

	sl_progress_lock(cntr->waitable.progress);
	sl_waitable_progress(&cntr->waitable);
	value = *field;
	cntr->changed = false;
	sl_progress_unlock(cntr->waitable.progress);
	return value;
}

static uint64_t cntr_read(struct fid_cntr *fid)
{
	return cntr_read_field(cntr_of(fid), &cntr_of(fid)->successes);
}

static uint64_t cntr_readerr(struct fid_cntr *fid)
{
	return cntr_read_field(cntr_of(fid), &cntr_of(fid)->errors);
}

static int cntr_write_field(struct sl_rdm_cntr *cntr, uint64_t *field,
			    uint64_t value, bool add)
{
	sl_progress_lock(cntr->waitable.progress);
	*field = add ? *field + value : value;
	cntr->changed = true;
	sl_waitable_wake(&cntr->waitable);
	sl_progress_unlock(cntr->waitable.progress);
	return 0;
}

static int cntr_add(struct fid_cntr *fid, uint64_t value)
{
	return cntr_write_field(cntr_of(fid), &cntr_of(fid)->successes, value,
				true);
}

static int cntr_adderr(struct fid_cntr *fid, uint64_t value)
{
	return cntr_write_field(cntr_of(fid), &cntr_of(fid)->errors, value,
				true);
}

static int cntr_set(struct fid_cntr *fid, uint64_t value)
{
	return cntr_write_field(cntr_of(fid), &cntr_of(fid)->successes, value,
				false);
}

static int cntr_seterr(struct fid_cntr *fid, uint64_t value)
{
	return cntr_write_field(cntr_of(fid), &cntr_of(fid)->errors, value,
				false);
}

/* Returns -FI_EAGAIN while the wait must go on. */
static int cntr_wait_result(const struct sl_rdm_cntr *cntr, uint64_t threshold,
			    uint64_t errors_before)
{
	if (cntr->successes >= threshold)
		return 0;
	return cntr->errors == errors_before ? -FI_EAGAIN : -FI_EAVAIL;
}

/*
 * A thread that arms the counter may take the wake-up of another, which waits
 * for a lower threshold. So no sleep is longer than this.
 */
#define SHARED_SLEEP_MS 50

static int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct sl_rdm_cntr *cntr = cntr_of(fid);
	struct sl_waitable *waitable = &cntr->waitable;
	int64_t deadline = sl_deadline(timeout);
	uint64_t errors;
	int ret;

	sl_progress_lock(waitable->progress);
	errors = cntr->errors;
	sl_waitable_progress(waitable);
	while ((ret = cntr_wait_result(cntr, threshold, errors)) ==
	       -FI_EAGAIN) {
		timeout = sl_time_left(deadline);
		ret = timeout ? sl_waitable_arm(waitable) : -FI_ETIMEDOUT;
		if (ret)
			break;
		if (cntr_wait_result(cntr, threshold, errors) != -FI_EAGAIN)
			continue;
		if (waitable->progress->locking &&
		    (timeout < 0 || timeout > SHARED_SLEEP_MS))
			timeout = SHARED_SLEEP_MS;
		sl_progress_unlock(waitable->progress);
		ret = sl_waitable_sleep(waitable, timeout);
		sl_progress_lock(waitable->progress);
		if (ret && ret != -FI_EINTR)
			break;
	}
	cntr->changed = false;
	sl_progress_unlock(waitable->progress);
	return ret;
}

static bool cntr_is_ready(struct sl_waitable *waitable)
{
	struct sl_rdm_cntr *cntr =
		container_of(waitable, struct sl_rdm_cntr, waitable);
	bool changed = cntr->changed;

	cntr->changed = false;
	return changed;
}

static int cntr_control(struct fid *fid, int command, void *arg)
{
	return sl_waitable_control(&sl_rdm_cntr_of(fid)->waitable, command,
				   arg);
}

static int cntr_close(struct fid *fid)
{
	struct sl_rdm_cntr *cntr = sl_rdm_cntr_of(fid);

	if (cntr->waitable.users)
		return -FI_EBUSY;
	sl_waitable_cleanup(&cntr->waitable);
	cntr->domain->users--;
	free(cntr);
	return 0;
}

static struct fi_ops cntr_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = cntr_close,
	.bind = sl_no_bind,
	.control = cntr_control,
	.ops_open = sl_no_ops_open,
};

static struct fi_ops_cntr cntr_ops = {
	.size = sizeof(struct fi_ops_cntr),
	.read = cntr_read,
	.readerr = cntr_readerr,
	.add = cntr_add,
	.set = cntr_set,
	.wait = cntr_wait,
	.adderr = cntr_adderr,
	.seterr = cntr_seterr,
};

struct sl_rdm_cntr *sl_rdm_cntr_of(struct fid *fid)
{
	return fid->ops == &cntr_fid_ops
		       ? container_of(fid, struct sl_rdm_cntr, fid.fid)
		       : NULL;
}

int sl_rdm_cntr_open(struct fid_domain *domain_fid, struct fi_cntr_attr *attr,
		     struct fid_cntr **fid, void *context)
{
	struct sl_domain *domain = sl_domain_of(&domain_fid->fid);
	struct sl_rdm_cntr *cntr;
	int ret;

	if (attr && (attr->flags || attr->events != FI_CNTR_EVENTS_COMP))
		return -FI_EINVAL;
	cntr = calloc(1, sizeof(*cntr));
	if (!cntr)
		return -FI_ENOMEM;
	ret = sl_waitable_init(&cntr->waitable, domain,
			       attr ? attr->wait_obj : FI_WAIT_NONE,
			       attr ? attr->wait_set : NULL, cntr_is_ready);
	if (ret) {
		free(cntr);
		return ret;
	}
	cntr->fid = (struct fid_cntr){{FI_CLASS_CNTR, context, &cntr_fid_ops},
				      &cntr_ops};
	cntr->domain = domain;
	domain->users++;
	*fid = &cntr->fid;
	return 0;
}
