/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <sched.h>
#include <stdlib.h>

#include "rdm/ep.h"
#include "rdm/poll_set.h"

struct sl_waitable *sl_waitable_of(struct fid *fid)
{
	struct sl_rdm_cntr *cntr = sl_rdm_cntr_of(fid);
	struct sl_rdm_cq *cq = sl_rdm_cq_of(fid);

	if (cq)
		return &cq->waitable;
	return cntr ? &cntr->waitable : NULL;
}

int sl_waitable_init(struct sl_waitable *waitable, struct sl_domain *domain,
		     enum fi_wait_obj wait_obj, struct fid_wait *wait_set,
		     bool (*is_ready)(struct sl_waitable *waitable))
{
	bool joins_set = wait_obj == FI_WAIT_SET;
	int ret;

	waitable->progress = &domain->progress;
	waitable->is_ready = is_ready;
	if (wait_obj == FI_WAIT_YIELD) {
		waitable->wait_obj = wait_obj;
		return 0;
	}
	if (joins_set && (!wait_set || !sl_is_wait_set(&wait_set->fid)))
		return -FI_EINVAL;
	ret = sl_wake_choose(joins_set ? FI_WAIT_FD : wait_obj,
			     &waitable->wait_obj);
	if (ret || waitable->wait_obj == FI_WAIT_NONE)
		return ret;

	ret = sl_wake_open(&waitable->wake);
	if (ret)
		return ret;
	waitable->sleeps = waitable->armed = true;
	ret = joins_set ? sl_wait_set_add(wait_set, waitable) : 0;
	if (ret)
		sl_wake_close(&waitable->wake);
	return ret;
}

void sl_waitable_cleanup(struct sl_waitable *waitable)
{
	SL_ASSERT(!waitable->users && !waitable->ep_count);
	if (waitable->wait_set)
		sl_wait_set_remove(waitable);
	if (waitable->sleeps)
		sl_wake_close(&waitable->wake);
	free(waitable->eps);
}

static size_t waitable_find_ep(const struct sl_waitable *waitable,
			       const struct sl_rdm_ep *ep)
{
	size_t i = 0;

	while (i < waitable->ep_count && waitable->eps[i] != ep)
		i++;
	return i;
}

int sl_waitable_add_ep(struct sl_waitable *waitable, struct sl_rdm_ep *ep)
{
	struct sl_rdm_ep **eps;
	int ret;

	if (waitable_find_ep(waitable, ep) < waitable->ep_count)
		return 0;
	eps = reallocarray(waitable->eps, waitable->ep_count + 1,
			   sizeof(void *));
	if (!eps)
		return -FI_ENOMEM;
	waitable->eps = eps;
	ret = waitable->sleeps ? sl_wake_watch(&waitable->wake, ep->cq.wake.fd)
			       : 0;
	if (!ret)
		eps[waitable->ep_count++] = ep;
	return ret;
}

void sl_waitable_remove_ep(struct sl_waitable *waitable, struct sl_rdm_ep *ep)
{
	size_t i = waitable_find_ep(waitable, ep);

	if (i == waitable->ep_count)
		return;
	waitable->eps[i] = waitable->eps[--waitable->ep_count];
	if (waitable->sleeps)
		sl_wake_unwatch(&waitable->wake, ep->cq.wake.fd);
}

int sl_waitable_arm(struct sl_waitable *waitable)
{
	int ret = 0;

	SL_ASSERT_PROGRESS_LOCKED(waitable->progress);
	if (!waitable->sleeps) {
		sl_waitable_progress(waitable);
		return 0;
	}
	sl_wake_clear(&waitable->wake);
	waitable->armed = true;
	for (size_t i = 0; i < waitable->ep_count && !ret; i++)
		ret = sl_rdm_arm(waitable->eps[i]);
	return ret;
}

int sl_waitable_trywait(struct sl_waitable *waitable)
{
	int ret;

	if (!waitable->sleeps)
		return -FI_EINVAL;
	sl_progress_lock(waitable->progress);
	ret = waitable->is_ready(waitable) ? -FI_EAGAIN
					   : sl_waitable_arm(waitable);
	if (!ret && waitable->is_ready(waitable))
		ret = -FI_EAGAIN;
	sl_progress_unlock(waitable->progress);
	return ret;
}

int sl_waitable_sleep(struct sl_waitable *waitable, int timeout)
{
	int ret = 0;

	if (waitable->sleeps)
		ret = sl_wake_wait(&waitable->wake, timeout);
	else
		sched_yield();
	return ret == -FI_EAGAIN ? 0 : ret;
}

int sl_waitable_control(struct sl_waitable *waitable, int command, void *arg)
{
	if (command == FI_GETWAIT && !waitable->sleeps)
		return -FI_ENODATA;
	return sl_wake_control(&waitable->wake, waitable->wait_obj, command,
			       arg);
}
