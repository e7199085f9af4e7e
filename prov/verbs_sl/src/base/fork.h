/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Whether the process has inherited its verbs descriptors. librdmacm opens each
 * device once, when libfabric first lists them, and a forked child goes on
 * using those descriptors. The kernel refuses some of a child's commands on
 * them.
 */
#ifndef SL_FORK_H
#define SL_FORK_H

#include <stdbool.h>

/* Call this when the devices have been opened. Only the first call counts. */
void sl_note_device_owner(void);

/* Returns whether that call was made by an ancestor of this process. */
bool sl_is_forked_child(void);

#endif /* SL_FORK_H */
