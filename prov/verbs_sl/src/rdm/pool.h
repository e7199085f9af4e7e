/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A pool of items of one size, which grows in chunks and may be registered with
 * the device. The progress lock guards it.
 */
#ifndef SL_RDM_POOL_H
#define SL_RDM_POOL_H

#include <infiniband/verbs.h>

#include "base/common.h"

/* Every item starts with this, and the rest of a new item is zero. */
struct sl_pool_item {
	struct sl_pool_item *next_free;
	uint32_t lkey;
};

struct sl_pool {
	struct sl_pool_item *free;
	size_t item_size, chunk_items;
	struct ibv_pd *pd; /* NULL if the items need no registration */
	struct sl_pool_chunk *chunks;
	bool warned;
};

void sl_pool_init(struct sl_pool *pool, size_t item_size, size_t chunk_items,
		  struct ibv_pd *pd);

/* This frees the items that are in use too. */
void sl_pool_cleanup(struct sl_pool *pool);

int sl_pool_grow(struct sl_pool *pool);

/* Counts the items that are in use, slowly. It is for assertions. */
size_t sl_pool_in_use(const struct sl_pool *pool);

/* The pool must not be empty. */
SL_INLINE void *sl_pool_take(struct sl_pool *pool)
{
	struct sl_pool_item *item = pool->free;

	pool->free = item->next_free;
	return item;
}

/* Returns NULL if the pool is empty and cannot grow. */
SL_INLINE void *sl_pool_get(struct sl_pool *pool)
{
	if (sl_unlikely(!pool->free) && sl_pool_grow(pool))
		return NULL;
	return sl_pool_take(pool);
}

SL_INLINE void sl_pool_put(struct sl_pool *pool, struct sl_pool_item *item)
{
	item->next_free = pool->free;
	pool->free = item;
}

#endif /* SL_RDM_POOL_H */
