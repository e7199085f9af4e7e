/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The RDM endpoints that rdm/ does not serve are libfabric's rxm, stacked on
 * our connected ones. The application holds rxm's own objects, so nothing
 * stands in their data path.
 *
 * rxm takes only a core provider below it. All that depends on how libfabric
 * finds that provider is in stack.c.
 */
#ifndef SL_STACK_H
#define SL_STACK_H

#include "fid/fabric.h"
#include "verbs/core.h"

#define SL_RXM_NAME "ofi_rxm"
#define SL_RDM_CORE_NAME SL_CORE_NAME ";" SL_RXM_NAME

/* Opens rxm's fabric for the application. */
int sl_rxm_fabric_open(const struct fi_fabric_attr *attr,
		       struct fid_fabric **fid, void *context);

/* If rxm is opening the fabric below its own, returns that one's kind. */
const struct sl_fabric_kind *sl_rxm_fabric_kind(void);

/* If rxm is looking for its provider, sets @info and @ret and returns true. */
bool sl_rxm_answer_getinfo(const struct fi_info *hints, struct fi_info **info,
			   int *ret);

#endif /* SL_STACK_H */
