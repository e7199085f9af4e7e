/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The counter of RDM endpoints. */
#ifndef SL_RDM_CNTR_H
#define SL_RDM_CNTR_H

#include "rdm/waitable.h"

struct sl_rdm_cntr {
	struct fid_cntr fid;
	uint64_t successes, errors;
	bool changed; /* since the program last looked */
	struct sl_waitable waitable;
	struct sl_domain *domain;
};

int sl_rdm_cntr_open(struct fid_domain *domain_fid, struct fi_cntr_attr *attr,
		     struct fid_cntr **fid, void *context);

/* Returns NULL if @fid is another kind of object. */
struct sl_rdm_cntr *sl_rdm_cntr_of(struct fid *fid);

/* Counts one operation, if there is a counter. */
SL_INLINE void sl_rdm_cntr_count(struct sl_rdm_cntr *cntr, bool failed)
{
	if (sl_likely(!cntr))
		return;
	if (failed)
		cntr->errors++;
	else
		cntr->successes++;
	cntr->changed = true;
	sl_waitable_wake(&cntr->waitable);
}

#endif /* SL_RDM_CNTR_H */
