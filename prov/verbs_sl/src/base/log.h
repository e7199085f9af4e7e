/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Logging, through libfabric's logger. */
#ifndef SL_LOG_H
#define SL_LOG_H

#include "base/common.h"

#include <rdma/providers/fi_log.h>

#define SL_NAME "ofi_sl"

/* What libfabric knows us by. fi_prov_ini() fills in the entry points. */
extern struct fi_provider sl_prov;

#define SL_WARN(subsystem, ...) FI_WARN(&sl_prov, subsystem, __VA_ARGS__)
#define SL_INFO(subsystem, ...) FI_INFO(&sl_prov, subsystem, __VA_ARGS__)

/* Like FI_DBG, this logs only in a debug build. It compiles in every build. */
#define SL_DBG(subsystem, ...)                                                 \
	do {                                                                   \
		if (SL_DEBUG)                                                  \
			FI_LOG(&sl_prov, FI_LOG_DEBUG, subsystem,              \
			       __VA_ARGS__);                                   \
	} while (0)

/*
 * For what the user must act on. libfabric logs nothing unless FI_LOG_LEVEL
 * is set, so this writes a record; see record.h. @fmt has no final newline.
 */
void sl_alert(enum fi_log_subsys subsystem, const char *fmt, ...)
	SL_PRINTF(2, 3);

/* Why something failed, in words for the user. */
struct sl_reason {
	char text[512];
};

/* Writes @why and returns @ret, so that a failure takes one statement. */
int sl_fail(struct sl_reason *why, int ret, const char *fmt, ...)
	SL_PRINTF(3, 4);

#endif /* SL_LOG_H */
