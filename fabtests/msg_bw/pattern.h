/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * -v sends this pattern. Each byte depends on the message's number and on its
 * offset, so the check also finds stale, swapped and shifted data.
 */
#ifndef PATTERN_H
#define PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void pattern_fill(uint8_t *data, size_t size, uint64_t message);

/* Returns false if a byte is wrong, and describes the first such on stderr. */
bool pattern_check(const uint8_t *data, size_t size, uint64_t message);

#endif /* PATTERN_H */
