/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "verbs/shim.h"

/* Every table starts with its size. */
static void table_copy(union sl_ops_table *copy, const void *table)
{
	size_t size = MIN(*(const size_t *) table, sizeof(*copy));

	memcpy(copy, table, size);
	copy->fid.size = size;
}

void sl_shim_install(struct sl_shim *shim, struct fid *fid, void *ops)
{
	shim->original_fid_ops = fid->ops;
	shim->original_ops = ops;
	table_copy(&shim->fid_ops, fid->ops);
	table_copy(&shim->ops, ops);
	fid->ops = &shim->fid_ops.fid;
}
