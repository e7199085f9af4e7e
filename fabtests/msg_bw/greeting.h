/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The connection data by which two ends make sure they run the same test. */
#ifndef GREETING_H
#define GREETING_H

#include "options.h"

/* Both buffers have LINK_GREETING_SIZE bytes. */
void greeting_write(const struct options *options, uint8_t *greeting);

/* Names on stderr each option that the peer has differently. */
bool greeting_matches(const struct options *options, const uint8_t *greeting);

#endif /* GREETING_H */
