/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Entries and tables for the calls that an object does not offer. */
#ifndef SL_NOSYS_H
#define SL_NOSYS_H

#include <rdma/fi_endpoint.h>

#include "base/common.h"

ssize_t sl_nosys(void);
ssize_t sl_notconn(void);

/* Fits any entry that returns a status: the caller cleans up the arguments. */
#define SL_NOSYS ((void *) sl_nosys)
#define SL_NOTCONN ((void *) sl_notconn)

/* Points every table of @ep at one that refuses all its calls. */
void sl_nosys_ep(struct fid_ep *ep);

#endif /* SL_NOSYS_H */
