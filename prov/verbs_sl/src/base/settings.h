/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The FI_OFI_SL_* settings: one table defines, parses and checks them. */
#ifndef SL_SETTINGS_H
#define SL_SETTINGS_H

#include "base/log.h"

/* The value of a setting that has no default and was not given. */
#define SL_UNSET (-1)

#define SL_CQ_BATCH_MAX 256

enum sl_source_id {
	SL_SOURCE_AUTO,
	SL_SOURCE_FIXED,
};

struct sl_settings {
	int cq_batch;
	int path_source; /* enum sl_source_id */
	int service_level;
	int retry_count;
	int ack_timeout;
	int rnr_retry;
	int rnr_timer;
	int stats;
};

/* Registers the settings with libfabric. Call once, before reading them. */
void sl_settings_define(void);

/* Reads the current values; -FI_EINVAL names the first bad one in @why. */
int sl_settings_read(struct sl_settings *settings, struct sl_reason *why);

#endif /* SL_SETTINGS_H */
