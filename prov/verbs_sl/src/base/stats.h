/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Arithmetic and printing for struct fi_sl_stats. */
#ifndef SL_STATS_H
#define SL_STATS_H

#include <rdma/fi_ext_sl.h>

#include "base/common.h"

/* @closed leaves out the fields that say what @part's object holds now. */
void sl_stats_add(struct fi_sl_stats *sum, const struct fi_sl_stats *part,
		  bool closed);

/* Logs the fields that apply to an object of class @fclass. */
void sl_stats_print(const struct fi_sl_stats *stats, size_t fclass);

#endif /* SL_STATS_H */
