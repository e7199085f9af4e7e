/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The two ends exchange connection data to check that they run the same test.
 */
#ifndef CM_DATA_H
#define CM_DATA_H

#include "options.h"

/* In both functions, @cm_data has CONN_CM_DATA_SIZE bytes. */
void cm_data_write(const struct options *options, uint8_t *cm_data);

/* Returns false if the peer's options differ, and names those on stderr. */
bool cm_data_matches(const struct options *options, const uint8_t *cm_data);

#endif /* CM_DATA_H */
