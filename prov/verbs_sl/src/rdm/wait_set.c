/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "fid/nosys.h"
#include "rdm/poll_set.h"

struct sl_wait_set {
	struct fid_wait fid;
	atomic_int *fabric_users;
	enum fi_wait_obj wait_obj;
	struct sl_wake wake; /* it watches the members' */
	/* This is taken before the members' progress locks. */
	struct sl_mutex lock;
	struct sl_waitable *members;
};

static struct sl_wait_set *wait_set_of(struct fid *fid)
{
	return container_of(fid, struct sl_wait_set, fid.fid);
}

int sl_wait_set_add(struct fid_wait *fid, struct sl_waitable *waitable)
{
	struct sl_wait_set *set = wait_set_of(&fid->fid);
	int ret = sl_wake_watch(&set->wake, waitable->wake.fd);

	if (ret)
		return ret;
	waitable->wait_set = set;
	sl_mutex_lock(&set->lock);
	DL_APPEND(set->members, waitable);
	sl_mutex_unlock(&set->lock);
	return 0;
}

void sl_wait_set_remove(struct sl_waitable *waitable)
{
	struct sl_wait_set *set = waitable->wait_set;

	sl_wake_unwatch(&set->wake, waitable->wake.fd);
	sl_mutex_lock(&set->lock);
	DL_DELETE(set->members, waitable);
	sl_mutex_unlock(&set->lock);
}

int sl_wait_set_trywait(struct fid *fid)
{
	struct sl_wait_set *set = wait_set_of(fid);
	struct sl_waitable *member;
	int ret = 0;

	sl_mutex_lock(&set->lock);
	for (member = set->members; member && !ret; member = member->next)
		ret = sl_waitable_trywait(member);
	sl_mutex_unlock(&set->lock);
	return ret;
}

static int wait_set_wait(struct fid_wait *fid, int timeout)
{
	struct sl_wait_set *set = wait_set_of(&fid->fid);
	int64_t deadline = sl_deadline(timeout);
	int ret;

	while (!(ret = sl_wait_set_trywait(&fid->fid))) {
		timeout = sl_time_left(deadline);
		if (!timeout)
			return -FI_ETIMEDOUT;
		ret = sl_wake_wait(&set->wake, timeout);
		if (ret && ret != -FI_EAGAIN)
			return ret;
	}
	return ret == -FI_EAGAIN ? 0 : ret;
}

static int wait_set_control(struct fid *fid, int command, void *arg)
{
	struct sl_wait_set *set = wait_set_of(fid);

	return sl_wake_control(&set->wake, set->wait_obj, command, arg);
}

static int wait_set_close(struct fid *fid)
{
	struct sl_wait_set *set = wait_set_of(fid);

	if (set->members)
		return -FI_EBUSY;
	sl_wake_close(&set->wake);
	(*set->fabric_users)--;
	free(set);
	return 0;
}

static struct fi_ops wait_set_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = wait_set_close,
	.bind = sl_no_bind,
	.control = wait_set_control,
	.ops_open = sl_no_ops_open,
};

static struct fi_ops_wait wait_set_ops = {
	.size = sizeof(struct fi_ops_wait),
	.wait = wait_set_wait,
};

bool sl_is_wait_set(const struct fid *fid)
{
	return fid->ops == &wait_set_fid_ops;
}

int sl_wait_set_open_counted(atomic_int *fabric_users,
			     struct fi_wait_attr *attr, struct fid_wait **fid)
{
	struct sl_wait_set *set;
	int ret;

	if (!attr || attr->flags || attr->wait_obj == FI_WAIT_NONE)
		return -FI_EINVAL;
	set = calloc(1, sizeof(*set));
	if (!set)
		return -FI_ENOMEM;
	ret = sl_wake_choose(attr->wait_obj == FI_WAIT_YIELD ? FI_WAIT_FD
							     : attr->wait_obj,
			     &set->wait_obj);
	if (!ret)
		ret = sl_wake_open(&set->wake);
	if (ret) {
		free(set);
		return ret;
	}
	set->fid = (struct fid_wait){{FI_CLASS_WAIT, NULL, &wait_set_fid_ops},
				     &wait_set_ops};
	set->fabric_users = fabric_users;
	(*fabric_users)++;
	*fid = &set->fid;
	return 0;
}

int sl_wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attr,
		     struct fid_wait **fid)
{
	return sl_wait_set_open_counted(&sl_fabric_of(fabric)->users, attr,
					fid);
}
