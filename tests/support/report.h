/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Failure reports, as a program gets them. */
#ifndef E2E_REPORT_H
#define E2E_REPORT_H

#include "node.h"

struct told {
	struct fi_sl_report report;
	struct fi_sl_path path;
};

/*
 * Waits for operation @i to fail, and returns its report. The entry, the
 * structure and fi_cq_strerror() must agree.
 */
struct told expect_report(struct node *node, struct fid_cq *cq, size_t i);

/* Reads the CQs, which must stay empty, until the node has a report. */
struct told await_report(struct node *node);

/* Short enough to wait for, and long enough for a healthy, slow peer. */
void use_few_retries(void);

#endif /* E2E_REPORT_H */
