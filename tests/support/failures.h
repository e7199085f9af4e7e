/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the tests of failures share. */
#ifndef SIM_FAILURES_H
#define SIM_FAILURES_H

#include <unistd.h>

#include "hosts.h"

/* The cause in an object's report, which must exist. */
static inline enum fi_sl_cause cause_at(struct fid *fid)
{
	struct fi_sl_report report = {0};

	OK(fi_sl_get_report(fid, NULL, &report, NULL));
	return report.cause;
}

/* The host's next send ends as if nobody had answered. No port event comes. */
static inline void lose_next_send(int host)
{
	sim_fail_completion(host, SIM_SEND_QUEUE, 1, IBV_WC_RETRY_EXC_ERR);
}

/* A failure does not drop an answer of the SA's that is under a second old. */
static inline void let_answers_age(void)
{
	sleep(1);
}

#endif /* SIM_FAILURES_H */
