/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the hook's plug-in calls in the provider's. libfabric takes only one
 * provider from each plug-in, so the hook needs one of its own.
 */
#ifndef SL_HOOK_ENTRY_H
#define SL_HOOK_ENTRY_H

#include <rdma/fabric.h>
#include <rdma/providers/fi_prov.h>

/* @provider has just opened @fabric. The program gets it in any case. */
void sl_hook_fabric(struct fid_fabric *fabric,
		    const struct fi_provider *provider);

#endif /* SL_HOOK_ENTRY_H */
