/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Encodes the options that both ends must share, and compares them. */
#include <arpa/inet.h>
#include <assert.h>
#include <string.h>

#include "cm_data.h"
#include "util.h"

/* The ID is "MBW" and a version. Raise it if the protocol changes. */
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
	/* A release that lacks a field from here on sends 0 for it. */
	OOB_SYNC,
	FIELD_COUNT,
};

static_assert(FIELD_COUNT * sizeof(uint32_t) <= CONN_CM_DATA_SIZE,
	      "the fields must fit in the connection data");

static const char *const flags[FIELD_COUNT] = {
	[LATENCY] = "--latency",
	[VERIFY] = "-v",
	[SIZES] = "-S",
	[ITERATIONS] = "-I",
	[WARMUP] = "-w",
	[WINDOW] = "-W",
	[READ_COUNTS] = "--read-count",
	[OOB_SYNC] = "-b",
};

/* A list does not fit in the connection data, so its FNV-1a hash is sent. */
static uint32_t list_hash(const struct list *list)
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

void cm_data_write(const struct options *options, uint8_t *cm_data)
{
	uint32_t fields[FIELD_COUNT] = {
		[PROTOCOL] = htonl(PROTOCOL_ID),
		[LATENCY] = htonl(options->latency),
		[VERIFY] = htonl(options->verify),
		[SIZES] = htonl(list_hash(&options->sizes)),
		[ITERATIONS] = htonl(options->iterations),
		[WARMUP] = htonl(options->warmup),
		[WINDOW] = htonl(options->window),
		[READ_COUNTS] = htonl(list_hash(&options->read_counts)),
		[OOB_SYNC] = htonl(options->oob_sync),
	};

	memset(cm_data, 0, CONN_CM_DATA_SIZE);
	memcpy(cm_data, fields, sizeof(fields));
}

static bool cm_data_field_differs(const uint8_t *a, const uint8_t *b,
				  enum field field)
{
	size_t offset = field * sizeof(uint32_t);

	return memcmp(a + offset, b + offset, sizeof(uint32_t)) != 0;
}

bool cm_data_matches(const struct options *options, const uint8_t *cm_data)
{
	uint8_t own[CONN_CM_DATA_SIZE];
	bool matches = true;

	cm_data_write(options, own);
	if (cm_data_field_differs(own, cm_data, PROTOCOL)) {
		log_line("the peer is not this version of fi_msg_bw");
		return false;
	}
	for (enum field field = PROTOCOL + 1; field < FIELD_COUNT; field++) {
		if (cm_data_field_differs(own, cm_data, field)) {
			log_line("the two ends differ in %s", flags[field]);
			matches = false;
		}
	}
	return matches;
}
