/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The bytes that -v sends. They depend on the message and on the offset, so
 * that stale, swapped and shifted data fail the check as changed data does.
 */
#ifndef PATTERN_H
#define PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void pattern_fill(uint8_t *data, size_t size, uint64_t message);

/* Describes the first wrong byte on stderr. */
bool pattern_check(const uint8_t *data, size_t size, uint64_t message);

#endif /* PATTERN_H */
