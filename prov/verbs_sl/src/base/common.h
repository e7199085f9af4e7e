/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Small definitions that every module uses. */
#ifndef SL_COMMON_H
#define SL_COMMON_H

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "base/assert.h"

/* uthash would exit; this way a failed add leaves the handle's tbl NULL. */
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

#define sl_likely(x) __builtin_expect(!!(x), 1)
#define sl_unlikely(x) __builtin_expect(!!(x), 0)
#define SL_INLINE static inline __attribute__((always_inline))
/* Out of line, and with the arguments that it is declared with. */
#if __has_attribute(noclone)
#define SL_NOINLINE __attribute__((noinline, noclone))
#else
#define SL_NOINLINE __attribute__((noinline))
#endif
#define SL_COLD __attribute__((cold))
#define SL_PRINTF(fmt, args) __attribute__((format(printf, fmt, args)))
#define SL_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* errno as a libfabric code; never 0, even if the failed call set none. */
static inline int sl_errno(void)
{
	int ret = -errno;

	return ret < 0 ? ret : -FI_EOTHER;
}

static inline int sl_set_nonblocking(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) ? sl_errno()
								   : 0;
}

/*
 * Returns a hash of this many @bits. The factor is 2^64 over the golden ratio.
 */
SL_INLINE unsigned int sl_hash(uint64_t key, unsigned int bits)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

#endif /* SL_COMMON_H */
