/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The provider's entry points, and the opening of fabrics and domains. */
#ifndef SL_INIT_H
#define SL_INIT_H

#include <rdma/fi_domain.h>

/* info.c: ofi_sl offers verbs' own list, less what it cannot serve. */
int sl_getinfo(uint32_t version, const char *node, const char *service,
	       uint64_t flags, const struct fi_info *hints,
	       struct fi_info **info);

int sl_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid,
		   void *context);
int sl_domain_open(struct fid_fabric *fabric, struct fi_info *info,
		   struct fid_domain **fid, void *context);

#endif /* SL_INIT_H */
