/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "verbs/quirks.h"

static const struct {
	uint32_t vendor_id;
	struct sl_quirks quirks;
} devices[] = {
	{0xffffff, {.acks_late = true}}, /* Soft-RoCE */
	/*
	 * hns. In rdma-core 44, its ibv_wr_ calls take a WQE's owner bit from
	 * the next index, so the bit is wrong each time the send queue wraps.
	 */
	{0x19e5, {.wr_calls_broken = true}},
	/*
	 * Broadcom. From rdma-core 51 on, a resize that fails unmaps the live
	 * CQ in place of the new one. It always fails on Linux 6.1.
	 */
	{0x14e4, {.resize_unsafe = true}},
};

struct sl_quirks sl_device_quirks(struct ibv_context *context)
{
	struct ibv_device_attr device;

	if (ibv_query_device(context, &device))
		return (struct sl_quirks){0};
	for (size_t i = 0; i < SL_COUNT(devices); i++) {
		if (devices[i].vendor_id == device.vendor_id)
			return devices[i].quirks;
	}
	return (struct sl_quirks){0};
}
