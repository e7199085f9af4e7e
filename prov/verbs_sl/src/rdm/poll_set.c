/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "fid/nosys.h"
#include "rdm/poll_set.h"

struct member {
	struct fid *fid;
	struct sl_waitable *waitable;
	struct member *prev, *next;
};

struct poll_set {
	struct fid_poll fid;
	struct sl_domain *domain;
	struct member *members; /* under the domain's progress lock */
};

static struct poll_set *poll_set_of(struct fid *fid)
{
	return container_of(fid, struct poll_set, fid.fid);
}

static int poll_set_poll(struct fid_poll *fid, void **contexts, int count)
{
	struct poll_set *set = poll_set_of(&fid->fid);
	struct member *member;
	int found = 0;

	sl_progress_lock(&set->domain->progress);
	DL_FOREACH(set->members, member) {
		sl_waitable_progress(member->waitable);
		if (found < count &&
		    member->waitable->is_ready(member->waitable))
			contexts[found++] = member->fid->context;
	}
	sl_progress_unlock(&set->domain->progress);
	return found;
}

static int poll_set_add(struct fid_poll *fid, struct fid *other, uint64_t flags)
{
	struct sl_waitable *waitable = sl_waitable_of(other);
	struct poll_set *set = poll_set_of(&fid->fid);
	struct member *member;

	if (!waitable || waitable->progress != &set->domain->progress)
		return -FI_EINVAL;
	member = malloc(sizeof(*member));
	if (!member)
		return -FI_ENOMEM;
	*member = (struct member){.fid = other, .waitable = waitable};
	sl_domain_lock(set->domain);
	waitable->users++;
	DL_APPEND(set->members, member);
	sl_domain_unlock(set->domain);
	return 0;
}

static void poll_set_drop(struct poll_set *set, struct member *member)
{
	member->waitable->users--;
	DL_DELETE(set->members, member);
	free(member);
}

static int poll_set_del(struct fid_poll *fid, struct fid *other, uint64_t flags)
{
	struct poll_set *set = poll_set_of(&fid->fid);
	struct member *member;

	sl_domain_lock(set->domain);
	DL_SEARCH_SCALAR(set->members, member, fid, other);
	if (member)
		poll_set_drop(set, member);
	sl_domain_unlock(set->domain);
	return 0;
}

static int poll_set_close(struct fid *fid)
{
	struct poll_set *set = poll_set_of(fid);
	struct member *member, *next;

	sl_domain_lock(set->domain);
	DL_FOREACH_SAFE(set->members, member, next) {
		member->waitable->users--;
		free(member);
	}
	sl_domain_unlock(set->domain);
	set->domain->users--;
	free(set);
	return 0;
}

static struct fi_ops poll_set_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = poll_set_close,
	.bind = sl_no_bind,
	.control = sl_no_control,
	.ops_open = sl_no_ops_open,
};

static struct fi_ops_poll poll_set_ops = {
	.size = sizeof(struct fi_ops_poll),
	.poll = poll_set_poll,
	.poll_add = poll_set_add,
	.poll_del = poll_set_del,
};

int sl_poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attr,
		     struct fid_poll **fid)
{
	struct poll_set *set;

	if (attr && attr->flags)
		return -FI_EINVAL;
	set = calloc(1, sizeof(*set));
	if (!set)
		return -FI_ENOMEM;
	set->fid = (struct fid_poll){{FI_CLASS_POLL, NULL, &poll_set_fid_ops},
				     &poll_set_ops};
	set->domain = sl_domain_of(&domain->fid);
	set->domain->users++;
	*fid = &set->fid;
	return 0;
}
