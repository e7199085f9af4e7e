/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sleeps on a CQ, in the way that -c chooses. */
#ifndef SLEEP_H
#define SLEEP_H

#include "conn.h"

/*
 * Returns what fi_cq_read() does, but first sleeps if @cq is empty. The sleep
 * is short, so that the caller can watch the connection. The connection's CQs
 * must have a wait object.
 */
ssize_t sleep_and_read(struct conn *conn, struct fid_cq *cq,
		       struct fi_cq_msg_entry *entries, size_t count);

#endif /* SLEEP_H */
