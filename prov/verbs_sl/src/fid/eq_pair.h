/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The EQ of a fabric under FI_HOOK=sl. A program opens it before its domain,
 * when it is not yet known whether ofi_sl or stock will serve that.
 *
 * So the program holds stock's EQ, to which stock's objects can be bound. The
 * first of ours that is bound to it adds an EQ of ours. Reads and waits cover
 * both.
 */
#ifndef SL_EQ_PAIR_H
#define SL_EQ_PAIR_H

#include "fid/eq.h"

/* @stock_ops is the table that stock gave @fabric. */
int sl_eq_pair_open(struct fid_fabric *fabric,
		    const struct fi_ops_fabric *stock_ops,
		    struct fi_eq_attr *attr, struct fid_eq **fid,
		    void *context);

bool sl_is_eq_pair(const struct fid *fid);
int sl_eq_pair_trywait(struct fid *fid);

/*
 * A bind calls this first. If *@fid is a pair, this replaces it with the pair's
 * EQ of ours, which it opens on @fabric the first time.
 */
int sl_eq_pair_unwrap(struct sl_fabric *fabric, struct fid **fid);

#endif /* SL_EQ_PAIR_H */
