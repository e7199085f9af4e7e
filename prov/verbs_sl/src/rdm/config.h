/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The FI_OFI_RXM_* settings that have a meaning for ofi_sl's own RDM engine. */
#ifndef SL_RDM_CONFIG_H
#define SL_RDM_CONFIG_H

#include "base/log.h"

struct sl_rdm_config {
	uint64_t eager_size;	 /* the most that one packet carries */
	uint64_t segment_limit;	 /* a longer message goes by rendezvous */
	uint64_t send_depth;	 /* of each connection's send queue */
	uint64_t window;	 /* the credits that each peer gets */
	uint64_t cm_interval_us; /* between two looks for connection events */
	bool rndv_by_write;
	bool force_auto_progress;
	bool removal_disconnects; /* libfabric's FI_AV_REMOVE_CLEANUP */
};

int sl_rdm_config_read(struct sl_rdm_config *config, struct sl_reason *why);

#endif /* SL_RDM_CONFIG_H */
