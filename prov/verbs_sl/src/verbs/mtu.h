/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* InfiniBand's codes for an MTU. */
#ifndef SL_MTU_H
#define SL_MTU_H

#include <infiniband/verbs.h>

/* No path carries a longer packet. */
#define SL_MTU_MAX 4096

/* Returns 0 if @mtu is no enum ibv_mtu. */
static inline uint16_t sl_mtu_bytes(unsigned int mtu)
{
	return mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 ? 128U << mtu : 0;
}

#endif /* SL_MTU_H */
