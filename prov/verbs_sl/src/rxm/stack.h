/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * RDM endpoints are libfabric's rxm, stacked on our connected ones. The
 * application holds rxm's own objects, so nothing stands in their data path.
 *
 * rxm takes only a core provider below it. All that depends on how libfabric
 * finds that provider is in stack.c.
 */
#ifndef SL_STACK_H
#define SL_STACK_H

#include "init/info.h"

#define SL_RXM_NAME "ofi_rxm"
#define SL_RDM_CORE_NAME SL_CORE_NAME ";" SL_RXM_NAME

/* What rxm would not pass on to the objects that it opens below itself. */
struct sl_stacking {
	int tos;		  /* or SL_UNSET */
	struct sl_domain *domain; /* the one that rxm opened */
};

/* Set while this thread is inside one of rxm's open calls. */
extern _Thread_local struct sl_stacking *sl_stacking;

/* One fabric cannot serve both RDM and the rest, so RDM's has its own name. */
bool sl_is_rdm_fabric(const char *name);
int sl_name_rdm_fabric(char **name);
void sl_unname_rdm_fabric(char *name);

int sl_rdm_fabric_open(const struct fi_fabric_attr *attr,
		       struct fid_fabric **fid, void *context);

/* If rxm is looking for its provider, answers it, and sets @ret. */
bool sl_stack_answer(const struct fi_info *hints, struct fi_info **info,
		     int *ret);

#endif /* SL_STACK_H */
