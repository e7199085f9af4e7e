/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The passive endpoint: verbs listens, and its requests get our name. */
#ifndef SL_PEP_H
#define SL_PEP_H

#include "fid/eq.h"

int sl_pep_open(struct fid_fabric *fabric, struct fi_info *info,
		struct fid_pep **fid, void *context);

/* What verbs knows @handle as, if it is a passive endpoint or a request. */
struct fid *sl_pep_core_handle(struct fid *handle);

/* Takes over an event about a passive endpoint. Needs sl_cm_lock. */
void sl_pep_deliver(struct sl_event *event);

#endif /* SL_PEP_H */
