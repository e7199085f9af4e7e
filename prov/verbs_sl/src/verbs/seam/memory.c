/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Catches protection domains, and remembers the local keys of regions. */
#include <stdlib.h>
#include <string.h>

#include "base/lock.h"
#include "verbs/seam/hooks.h"

struct region_name {
	uint64_t pd;
	uint64_t rkey;
};

struct region {
	struct region_name name;
	uint32_t lkey;
	UT_hash_handle hh;
};

static struct sl_mutex lock = SL_SHARED_MUTEX_INIT;
static struct region *regions;

struct ibv_pd *sl_seam_hook_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = ibv_alloc_pd(context);

	if (sl_seam_catching)
		sl_seam_catching->pd = pd;
	return pd;
}

static struct region *region_find(struct ibv_pd *pd, uint32_t rkey)
{
	struct region_name name;
	struct region *region;

	memset(&name, 0, sizeof(name));
	name.pd = (uintptr_t) pd;
	name.rkey = rkey;

	HASH_FIND(hh, regions, &name, sizeof(name), region);
	return region;
}

static bool region_remember(struct ibv_mr *mr)
{
	struct region *region = calloc(1, sizeof(*region));
	bool added;

	if (!region)
		return false;
	region->name = (struct region_name){(uintptr_t) mr->pd, mr->rkey};
	region->lkey = mr->lkey;

	sl_mutex_lock(&lock);
	HASH_ADD(hh, regions, name, sizeof(region->name), region);
	added = region->hh.tbl;
	sl_mutex_unlock(&lock);
	if (!added)
		free(region);
	return added;
}

/*
 * verbs gives every region in its cache remote access. Others never come back
 * from the cache, and their rkey need not be unique, so they are not kept.
 */
static struct ibv_mr *seam_catch_mr(struct ibv_mr *mr, unsigned int access)
{
	struct sl_seam_catch *catch = sl_seam_catching;

	if (!mr || !catch)
		return mr;
	if ((access & IBV_ACCESS_REMOTE_READ) && !region_remember(mr)) {
		ibv_dereg_mr(mr);
		errno = ENOMEM;
		return NULL;
	}
	catch->registered = true;
	catch->lkey = mr->lkey;
	catch->rkey = mr->rkey;
	return mr;
}

struct ibv_mr *sl_seam_hook_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
				   int access)
{
	/* The parentheses name the function, not the macro. */
	return seam_catch_mr((ibv_reg_mr) (pd, addr, length, access), access);
}

struct ibv_mr *sl_seam_hook_reg_mr_iova2(struct ibv_pd *pd, void *addr,
					 size_t length, uint64_t iova,
					 unsigned int access)
{
	return seam_catch_mr(ibv_reg_mr_iova2(pd, addr, length, iova, access),
			     access);
}

struct ibv_mr *sl_seam_hook_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset,
					  size_t length, uint64_t iova, int fd,
					  int access)
{
	return seam_catch_mr(
		ibv_reg_dmabuf_mr(pd, offset, length, iova, fd, access),
		access);
}

/* Forget the region first: once it is gone, another thread may get its keys. */
int sl_seam_hook_dereg_mr(struct ibv_mr *mr)
{
	struct region *region;

	sl_mutex_lock(&lock);
	region = region_find(mr->pd, mr->rkey);
	if (region)
		HASH_DEL(regions, region);
	sl_mutex_unlock(&lock);
	free(region);
	return ibv_dereg_mr(mr);
}

int sl_seam_lkey(const struct sl_seam_catch *catch, struct ibv_pd *pd,
		 uint32_t rkey, uint32_t *lkey)
{
	struct region *region;

	if (catch->registered && catch->rkey == rkey) {
		*lkey = catch->lkey;
		return 0;
	}
	sl_mutex_lock(&lock);
	region = region_find(pd, rkey);
	if (region)
		*lkey = region->lkey;
	sl_mutex_unlock(&lock);
	return region ? 0 : -FI_ENOKEY;
}
