/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Poll sets and wait sets, which group the CQs and counters of RDM domains. The
 * functions here take their own locks.
 */
#ifndef SL_POLL_SET_H
#define SL_POLL_SET_H

#include "rdm/waitable.h"

int sl_poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attr,
		     struct fid_poll **fid);

/* wait_set.c */
int sl_wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attr,
		     struct fid_wait **fid);
/* Opens one for any fabric. It counts in @fabric_users until it is closed. */
int sl_wait_set_open_counted(atomic_int *fabric_users,
			     struct fi_wait_attr *attr, struct fid_wait **fid);
bool sl_is_wait_set(const struct fid *fid);
int sl_wait_set_trywait(struct fid *fid);
int sl_wait_set_add(struct fid_wait *fid, struct sl_waitable *waitable);
void sl_wait_set_remove(struct sl_waitable *waitable);

#endif /* SL_POLL_SET_H */
