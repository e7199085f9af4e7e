/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints the results on stdout; fi_msg_bw(1) defines the fields. */
#ifndef REPORT_H
#define REPORT_H

#include "traffic.h"

/* The table and YAML are printed row by row, as each result is measured. */
void report_head(const struct options *options, const struct conn *conn);
void report_row(const struct options *options, const struct result *result);

/*
 * Call this after the last measurement, so that a run that fails prints no
 * partial document. Returns 0 or -FI_ENOMEM.
 */
int report_json(const struct options *options, const struct conn *conn,
		const struct result *results, size_t count);

#endif /* REPORT_H */
