/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <rdma/fi_atomic.h>
#include <rdma/fi_collective.h>

#include "fid/nosys.h"

ssize_t sl_notconn(void)
{
	return -FI_ENOTCONN;
}

ssize_t sl_nosys(void)
{
	return -FI_ENOSYS;
}

/* Every table is a size and then functions, so one serves for all. */
static struct {
	size_t size;
	ssize_t (*calls[16])(void);
} table = {sizeof(table), {[0 ... 15] = sl_nosys}};

_Static_assert(sizeof(table) >= sizeof(struct fi_ops_atomic) &&
		       sizeof(table) >= sizeof(struct fi_ops_collective),
	       "the table must cover the longest");

void sl_nosys_ep(struct fid_ep *ep)
{
	ep->ops = (void *) &table;
	ep->cm = (void *) &table;
	ep->msg = (void *) &table;
	ep->rma = (void *) &table;
	ep->tagged = (void *) &table;
	ep->atomic = (void *) &table;
	ep->collective = (void *) &table;
}
