/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Fills messages with a known pattern, and checks them. */
#include <inttypes.h>

#include "pattern.h"
#include "util.h"

static uint8_t pattern_byte(uint64_t message, size_t offset)
{
	/* Any large odd multiplier carries every input bit to the top byte. */
	const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t mixed = ((message + 1) * odd + offset) * odd;

	return ((mixed ^ mixed >> 32) * odd) >> 56;
}

void pattern_fill(uint8_t *data, size_t size, uint64_t message)
{
	for (size_t i = 0; i < size; i++)
		data[i] = pattern_byte(message, i);
}

bool pattern_check(const uint8_t *data, size_t size, uint64_t message)
{
	for (size_t i = 0; i < size; i++) {
		if (data[i] == pattern_byte(message, i))
			continue;
		log_line("message %" PRIu64 " is corrupt: byte %zu of %zu is "
			 "0x%02x, not 0x%02x",
			 message, i, size, data[i], pattern_byte(message, i));
		return false;
	}
	return true;
}
