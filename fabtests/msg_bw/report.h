/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The output of fi_msg_bw, on stdout; fi_msg_bw(1) defines its fields. */
#ifndef REPORT_H
#define REPORT_H

#include "traffic.h"

/* The table grows as the results come. */
void report_table_head(const struct options *options, const struct link *link);
void report_table_row(const struct options *options,
		      const struct result *result);

/*
 * Call this after the last measurement, so that a run that fails prints no
 * partial document. Returns 0 or -FI_ENOMEM.
 */
int report_json(const struct options *options, const struct link *link,
		const struct result *results, size_t count);

#endif /* REPORT_H */
