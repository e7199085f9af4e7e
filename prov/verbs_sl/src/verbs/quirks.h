/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ways in which some devices differ from the rest. */
#ifndef SL_QUIRKS_H
#define SL_QUIRKS_H

#include <infiniband/verbs.h>

#include "base/common.h"

struct sl_quirks {
	/* It completes a receive before it acknowledges the message. */
	bool acks_late;
	/* Its driver has the ibv_wr_ calls, but they are not safe to use. */
	bool wr_calls_broken;
	/* A failed ibv_resize_cq() leaves the CQ unusable. */
	bool resize_unsafe;
};

struct sl_quirks sl_device_quirks(struct ibv_context *context);

#endif /* SL_QUIRKS_H */
