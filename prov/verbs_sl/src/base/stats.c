/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/stats.h"

enum group {
	CQ = 1,
	TX = 2,
	RX = 4
};

#define FIELD(field) #field, offsetof(struct fi_sl_stats, field)

static const struct field {
	const char *name;
	size_t offset;
	enum group group;
	bool peak;
} fields[] = {
	{FIELD(cq_polls), CQ, false},	   {FIELD(cq_entries), CQ, false},
	{FIELD(cq_device_cqs), CQ, false}, {FIELD(tx_requests), TX, false},
	{FIELD(tx_doorbells), TX, false},  {FIELD(tx_signaled), TX, false},
	{FIELD(rx_requests), RX, false},   {FIELD(rx_doorbells), RX, false},
	{FIELD(rx_backlog), RX, false},	   {FIELD(rx_backlog_max), RX, true},
};

_Static_assert(SL_COUNT(fields) * sizeof(uint64_t) ==
		       sizeof(struct fi_sl_stats),
	       "every statistic needs a row");

static uint64_t value_of(const struct fi_sl_stats *stats,
			 const struct field *field)
{
	return *(const uint64_t *) ((const char *) stats + field->offset);
}

void sl_stats_add(struct fi_sl_stats *sum, const struct fi_sl_stats *part)
{
	for (size_t i = 0; i < SL_COUNT(fields); i++) {
		uint64_t *to = (uint64_t *) ((char *) sum + fields[i].offset);
		uint64_t value = value_of(part, &fields[i]);

		*to = fields[i].peak ? MAX(*to, value) : *to + value;
	}
}

static const char *describe(size_t fclass, unsigned int *groups)
{
	switch (fclass) {
	case FI_CLASS_CQ:
		*groups = CQ;
		return "cq";
	case FI_CLASS_EP:
		*groups = TX | RX;
		return "endpoint";
	case FI_CLASS_SRX_CTX:
		*groups = RX;
		return "srx";
	default:
		*groups = CQ | TX | RX;
		return "domain";
	}
}

void sl_stats_print(const struct fi_sl_stats *stats, size_t fclass)
{
	char line[SL_COUNT(fields) * 64];
	unsigned int groups;
	const char *object = describe(fclass, &groups);
	size_t used = 0;

	for (size_t i = 0; i < SL_COUNT(fields); i++) {
		if (fields[i].group & groups)
			used += snprintf(line + used, sizeof(line) - used,
					 " %s=%" PRIu64, fields[i].name,
					 value_of(stats, &fields[i]));
	}
	/* One call, so that the lines of several ranks do not mix. */
	fprintf(stderr, SL_NAME " stats: %s%s\n", object, line);
}
