/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What ofi_sl offers: verbs' own list, less what it leaves out. */
#ifndef SL_INFO_H
#define SL_INFO_H

#include "verbs/core.h"

struct sl_tclass {
	uint32_t domain, tx;
};

int sl_getinfo(uint32_t version, const char *node, const char *service,
	       uint64_t flags, const struct fi_info *hints,
	       struct fi_info **info);

/* The traffic classes in @info, which may be NULL. */
struct sl_tclass sl_info_tclass(const struct fi_info *info);

/* Turns an entry from below into one of ours, but for its provider name. */
void sl_info_adapt(struct fi_info *info, struct sl_tclass tclass);

/* Leaves @tos alone if @tclass is FI_TC_UNSPEC; refuses an unknown class. */
int sl_tclass_to_tos(uint32_t tclass, int *tos);

#endif /* SL_INFO_H */
