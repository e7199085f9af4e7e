/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sleeps on CQs and EQs, in a blocking read or on their descriptors. */
#ifndef E2E_SLEEP_H
#define E2E_SLEEP_H

#include "node.h"
#include "thread.h"

int wait_fd(struct fid *fid);
bool is_readable(struct fid *fid, int timeout);
int try_wait(struct node *node, struct fid *fid);

/* Starts a thread, and waits until it sleeps. */
struct thread *start_sleeper(long (*body)(void *), void *queue);

/*
 * Bodies for a thread. They return an error, or the number of entries or the
 * event's type. They wait for twice the test's patience, so that a timeout
 * cannot pass for a wake-up.
 */
long sleep_on_cq(void *cq);
long sleep_on_eq(void *eq);

#endif /* E2E_SLEEP_H */
