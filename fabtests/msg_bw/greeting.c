/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Encodes the options that both ends must share, and compares them. */
#include <arpa/inet.h>
#include <assert.h>
#include <string.h>

#include "greeting.h"
#include "util.h"

/* "MBW" and a version, which changes with this layout or the exchanges. */
#define PROTOCOL_ID 0x4d425701

enum field {
	PROTOCOL,
	LATENCY,
	VERIFY,
	SIZES,
	ITERATIONS,
	WARMUP,
	WINDOW,
	READ_COUNTS,
	FIELD_COUNT,
};

static_assert(FIELD_COUNT * sizeof(uint32_t) <= LINK_GREETING_SIZE,
	      "the greeting must fit in the connection data");

static const char *const flags[FIELD_COUNT] = {
	[LATENCY] = "--latency",
	[VERIFY] = "-v",
	[SIZES] = "-S",
	[ITERATIONS] = "-I",
	[WARMUP] = "-w",
	[WINDOW] = "-W",
	[READ_COUNTS] = "--read-count",
};

/* A list is too long to send, so its FNV-style hash stands for it. */
static uint32_t hash_list(const struct list *list)
{
	uint32_t hash = 2166136261;

	for (size_t i = 0; i < list->count; i++) {
		for (int shift = 0; shift < 32; shift += 8) {
			hash ^= (uint8_t) (list->value[i] >> shift);
			hash *= 16777619;
		}
	}
	return hash;
}

void greeting_write(const struct options *options, uint8_t *greeting)
{
	uint32_t fields[FIELD_COUNT] = {
		[PROTOCOL] = htonl(PROTOCOL_ID),
		[LATENCY] = htonl(options->latency),
		[VERIFY] = htonl(options->verify),
		[SIZES] = htonl(hash_list(&options->sizes)),
		[ITERATIONS] = htonl(options->iterations),
		[WARMUP] = htonl(options->warmup),
		[WINDOW] = htonl(options->window),
		[READ_COUNTS] = htonl(hash_list(&options->read_counts)),
	};

	memset(greeting, 0, LINK_GREETING_SIZE);
	memcpy(greeting, fields, sizeof(fields));
}

static bool differs(const uint8_t *a, const uint8_t *b, enum field field)
{
	size_t offset = field * sizeof(uint32_t);

	return memcmp(a + offset, b + offset, sizeof(uint32_t)) != 0;
}

bool greeting_matches(const struct options *options, const uint8_t *greeting)
{
	uint8_t own[LINK_GREETING_SIZE];
	bool matches = true;

	greeting_write(options, own);
	if (differs(own, greeting, PROTOCOL)) {
		complain("the peer is not this version of fi_msg_bw");
		return false;
	}
	for (enum field field = PROTOCOL + 1; field < FIELD_COUNT; field++) {
		if (differs(own, greeting, field)) {
			complain("the two ends differ in %s", flags[field]);
			matches = false;
		}
	}
	return matches;
}
