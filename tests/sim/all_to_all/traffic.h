/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef ALL_TO_ALL_TRAFFIC_H
#define ALL_TO_ALL_TRAFFIC_H

#include "support/hosts.h"

/*
 * Opens a node on every host, and has each send one message to each other one.
 * Returns when all have arrived intact; test_end() closes the nodes.
 */
void all_to_all(const char *provider, enum fi_ep_type type);

/* Has the same nodes exchange another round of messages. */
void all_to_all_again(void);

#endif /* ALL_TO_ALL_TRAFFIC_H */
