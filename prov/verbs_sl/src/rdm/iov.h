/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A short list of local buffers. */
#ifndef SL_RDM_IOV_H
#define SL_RDM_IOV_H

#include <sys/uio.h>

#include "rdm/wire.h"

struct sl_iov {
	size_t count;
	struct iovec iov[SL_WIRE_IOV_MAX];
	void *desc[SL_WIRE_IOV_MAX]; /* NULL for an unregistered buffer */
};

/*
 * Copies the program's list, with its @desc unless that is NULL. It refuses too
 * many buffers, and lengths that add up to more than @max_len.
 */
int sl_iov_init(struct sl_iov *list, const struct iovec *iov, void *const *desc,
		size_t count, size_t max_len);

size_t sl_iov_len(const struct sl_iov *list);
bool sl_iov_is_registered(const struct sl_iov *list);

/* Returns up to @len bytes from @offset on, without any empty buffer. */
struct sl_iov sl_iov_slice(const struct sl_iov *list, size_t offset,
			   size_t len);

/*
 * Adds the buffers of @more that are not empty. @list must have room for them.
 */
void sl_iov_append(struct sl_iov *list, const struct sl_iov *more);

/* Copies as much of @len bytes as fits, to @offset. */
void sl_iov_scatter(const struct sl_iov *list, size_t offset, const void *from,
		    size_t len);

/* Copies all the buffers to @to, and returns the end of the copy. */
void *sl_iov_gather(const struct sl_iov *list, void *to);

#endif /* SL_RDM_IOV_H */
