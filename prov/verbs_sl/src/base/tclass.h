/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* libfabric's traffic classes. */
#ifndef SL_TCLASS_H
#define SL_TCLASS_H

#include "base/common.h"

struct sl_tclass {
	uint32_t domain, tx;
};

/* Returns the traffic classes in @info, which may be NULL. */
struct sl_tclass sl_info_tclass(const struct fi_info *info);

/* Leaves @tos alone for FI_TC_UNSPEC, and refuses an unknown class. */
int sl_tclass_to_tos(uint32_t tclass, int *tos);

#endif /* SL_TCLASS_H */
