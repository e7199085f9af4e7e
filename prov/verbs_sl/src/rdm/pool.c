/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/log.h"
#include "rdm/pool.h"

#define CACHE_LINE 64

struct sl_pool_chunk {
	struct sl_pool_chunk *next;
	char *items;
	struct ibv_mr *mr;
};

void sl_pool_init(struct sl_pool *pool, size_t item_size, size_t chunk_items,
		  struct ibv_pd *pd)
{
	*pool = (struct sl_pool){
		.item_size = roundup(item_size, CACHE_LINE),
		.chunk_items = chunk_items,
		.pd = pd,
	};
}

static size_t pool_chunk_bytes(const struct sl_pool *pool)
{
	return pool->item_size * pool->chunk_items;
}

static int pool_register(struct sl_pool *pool, struct sl_pool_chunk *chunk)
{
	int ret;

	chunk->mr = ibv_reg_mr(pool->pd, chunk->items, pool_chunk_bytes(pool),
			       IBV_ACCESS_LOCAL_WRITE);
	if (chunk->mr)
		return 0;
	ret = sl_errno();
	if (!pool->warned)
		sl_alert(FI_LOG_EP_DATA,
			 "cannot register %zu bytes for an RDM endpoint's "
			 "buffers: %s; see ulimit -l",
			 pool_chunk_bytes(pool), strerror(-ret));
	pool->warned = true;
	return ret;
}

/*
 * A chunk has pages of its own, as ibv_fork_init() may hide them from a child.
 */
int sl_pool_grow(struct sl_pool *pool)
{
	struct sl_pool_chunk *chunk = calloc(1, sizeof(*chunk));
	int ret = -FI_ENOMEM;

	if (!chunk)
		return ret;
	chunk->items =
		mmap(NULL, pool_chunk_bytes(pool), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (chunk->items == MAP_FAILED)
		goto free_chunk;
	ret = pool->pd ? pool_register(pool, chunk) : 0;
	if (ret)
		goto unmap;

	LL_PREPEND(pool->chunks, chunk);
	for (size_t i = pool->chunk_items; i--;) {
		struct sl_pool_item *item =
			(void *) (chunk->items + i * pool->item_size);

		item->lkey = chunk->mr ? chunk->mr->lkey : 0;
		sl_pool_put(pool, item);
	}
	return 0;

unmap:
	munmap(chunk->items, pool_chunk_bytes(pool));
free_chunk:
	free(chunk);
	return ret;
}

size_t sl_pool_in_use(const struct sl_pool *pool)
{
	const struct sl_pool_chunk *chunk;
	const struct sl_pool_item *item;
	size_t chunks, unused;

	LL_COUNT(pool->chunks, chunk, chunks);
	LL_COUNT2(pool->free, item, unused, next_free);
	return chunks * pool->chunk_items - unused;
}

void sl_pool_cleanup(struct sl_pool *pool)
{
	struct sl_pool_chunk *chunk, *next;

	LL_FOREACH_SAFE(pool->chunks, chunk, next) {
		if (chunk->mr)
			ibv_dereg_mr(chunk->mr);
		munmap(chunk->items, pool_chunk_bytes(pool));
		free(chunk);
	}
}
