/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "base/log.h"
#include "rdm/iov.h"

int sl_iov_init(struct sl_iov *list, const struct iovec *iov, void *const *desc,
		size_t count, size_t max_len)
{
	size_t left = max_len;

	if (count > SL_WIRE_IOV_MAX) {
		SL_WARN(FI_LOG_EP_DATA,
			"%zu buffers exceed the iov_limit of %d\n", count,
			SL_WIRE_IOV_MAX);
		return -FI_EINVAL;
	}
	for (size_t i = 0; i < count; i++) {
		if (iov[i].iov_len > left) {
			SL_WARN(FI_LOG_EP_DATA,
				"the buffers exceed this call's limit of %zu "
				"bytes\n",
				max_len);
			return -FI_EMSGSIZE;
		}
		left -= iov[i].iov_len;
		list->iov[i] = iov[i];
		list->desc[i] = desc ? desc[i] : NULL;
	}
	list->count = count;
	return 0;
}

size_t sl_iov_len(const struct sl_iov *list)
{
	size_t len = 0;

	for (size_t i = 0; i < list->count; i++)
		len += list->iov[i].iov_len;
	return len;
}

bool sl_iov_is_registered(const struct sl_iov *list)
{
	for (size_t i = 0; i < list->count; i++) {
		if (!list->desc[i] && list->iov[i].iov_len)
			return false;
	}
	return true;
}

struct sl_iov sl_iov_slice(const struct sl_iov *list, size_t offset, size_t len)
{
	struct sl_iov slice;

	slice.count = 0;
	for (size_t i = 0; i < list->count && len; i++) {
		size_t skipped = MIN(offset, list->iov[i].iov_len);
		size_t part = MIN(len, list->iov[i].iov_len - skipped);

		offset -= skipped;
		len -= part;
		if (!part)
			continue;
		slice.iov[slice.count] = (struct iovec){
			(char *) list->iov[i].iov_base + skipped, part};
		slice.desc[slice.count++] = list->desc[i];
	}
	return slice;
}

void sl_iov_append(struct sl_iov *list, const struct sl_iov *more)
{
	SL_ASSERT(list->count + more->count <= SL_WIRE_IOV_MAX);
	for (size_t i = 0; i < more->count; i++) {
		if (!more->iov[i].iov_len)
			continue;
		list->iov[list->count] = more->iov[i];
		list->desc[list->count++] = more->desc[i];
	}
}

void sl_iov_scatter(const struct sl_iov *list, size_t offset, const void *from,
		    size_t len)
{
	struct sl_iov slice = sl_iov_slice(list, offset, len);
	const char *next = from;

	for (size_t i = 0; i < slice.count; i++) {
		memcpy(slice.iov[i].iov_base, next, slice.iov[i].iov_len);
		next += slice.iov[i].iov_len;
	}
}

void *sl_iov_gather(const struct sl_iov *list, void *to)
{
	for (size_t i = 0; i < list->count; i++) {
		if (list->iov[i].iov_len)
			to = mempcpy(to, list->iov[i].iov_base,
				     list->iov[i].iov_len);
	}
	return to;
}
