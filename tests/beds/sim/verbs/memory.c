/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Protection domains, memory regions and their keys. */
#include <sys/mman.h>
#include <unistd.h>

#include "verbs/objects.h"

#undef ibv_reg_mr

/* A key is a table index and a generation. Remote keys have the top bit. */
#define REMOTE 0x80000000U
#define INDEX(key) (((key) & ~REMOTE) >> 8)

struct region {
	struct ibv_mr ibv;
	uint64_t iova;
	unsigned int access;
};

static struct slot {
	struct region *region;
	uint32_t next_free;
	uint8_t generation;
} * slots;

/* Index 0 is never used, so that key 0 is never valid. */
static uint32_t slot_count, first_free;

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct sim_pd *pd = sim_new_object(sizeof(*pd));

	if (!pd)
		return NULL;
	pd->ibv.context = context;
	return &pd->ibv;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	bool busy;

	sim_lock();
	busy = ((struct sim_pd *) pd)->users;
	sim_unlock();
	if (busy)
		return errno = EBUSY;
	free(pd);
	return 0;
}

static uint32_t take_slot(void)
{
	uint32_t index;

	if (!first_free) {
		uint32_t count = slot_count ? 2 * slot_count : 256;

		slots = sim_grow(slots, count * sizeof(*slots));
		for (index = count; index-- > slot_count;) {
			slots[index] = (struct slot){.next_free = first_free};
			if (index)
				first_free = index;
		}
		slot_count = count;
	}
	index = first_free;
	first_free = slots[index].next_free;
	return index;
}

static bool is_mapped(void *address, size_t length)
{
	size_t offset = (uintptr_t) address % sysconf(_SC_PAGESIZE);

	return !msync((void *) ((uintptr_t) address - offset), length + offset,
		      MS_ASYNC);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
				uint64_t iova, unsigned int access)
{
	struct region *region = sim_new_object(sizeof(*region));
	uint32_t index;

	if (!region)
		return NULL;
	if (access & IBV_ACCESS_ON_DEMAND)
		return sim_refuse(region, EOPNOTSUPP);
	if (!length ||
	    ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	     !(access & IBV_ACCESS_LOCAL_WRITE)))
		return sim_refuse(region, EINVAL);
	if (!is_mapped(addr, length))
		return sim_refuse(region, EFAULT);

	region->ibv = (struct ibv_mr){.context = pd->context,
				      .pd = pd,
				      .addr = addr,
				      .length = length};
	region->iova = iova;
	region->access = access;
	sim_lock();
	index = take_slot();
	slots[index].region = region;
	region->ibv.lkey = index << 8 | slots[index].generation++;
	region->ibv.rkey = region->ibv.lkey | REMOTE;
	((struct sim_pd *) pd)->users++;
	sim_host_of(pd->context)->counts.mrs++;
	sim_unlock();
	return &region->ibv;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
			  int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t) addr, access);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset,
				 size_t length, uint64_t iova, int fd,
				 int access)
{
	return sim_refuse(NULL, EOPNOTSUPP);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	uint32_t index = INDEX(mr->lkey);

	sim_lock();
	slots[index].region = NULL;
	slots[index].next_free = first_free;
	first_free = index;
	((struct sim_pd *) mr->pd)->users--;
	sim_host_of(mr->context)->counts.mrs--;
	sim_unlock();
	free(mr);
	return 0;
}

static inline void *reach(struct ibv_pd *pd, uint32_t key, bool remote,
			  uint64_t address, uint64_t length,
			  unsigned int access)
{
	const struct region *region =
		INDEX(key) < slot_count ? slots[INDEX(key)].region : NULL;
	uint64_t offset;

	if (!region || key != (remote ? region->ibv.rkey : region->ibv.lkey) ||
	    region->ibv.pd != pd || (access & ~region->access))
		return NULL;
	offset = address - region->iova;
	if (offset > region->ibv.length || length > region->ibv.length - offset)
		return NULL;
	return (char *) region->ibv.addr + offset;
}

void *sim_local(struct ibv_pd *pd, const struct ibv_sge *sge, int access)
{
	return reach(pd, sge->lkey, false, sge->addr, sge->length, access);
}

void *sim_remote(struct ibv_pd *pd, uint32_t rkey, uint64_t address,
		 uint64_t length, int access)
{
	return reach(pd, rkey, true, address, length, access);
}
