/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The passive endpoint: verbs listens, and ofi_sl relabels its requests. */
#ifndef SL_PEP_H
#define SL_PEP_H

#include "fid/eq.h"

int sl_pep_open(struct fid_fabric *fabric, struct fi_info *info,
		struct fid_pep **fid, void *context);

/* Returns verbs' own fid if @handle is a passive endpoint, and else @handle. */
struct fid *sl_pep_core_handle(struct fid *handle);

/*
 * Notes that the endpoint of a request has closed, and destroyed the request's
 * CM id. Needs sl_cm_lock.
 */
void sl_pep_orphan_request(struct fid *handle);

#endif /* SL_PEP_H */
