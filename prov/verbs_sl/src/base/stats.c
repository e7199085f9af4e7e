/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/record.h"
#include "base/stats.h"

enum group {
	CQ = 1,
	TX = 2,
	RX = 4,
	DOMAIN = 8
};

enum kind {
	COUNT,
	GAUGE, /* It says what is there now, so a closed object adds nothing. */
	PEAK,
	MASK
};

#define FIELD(field) #field, offsetof(struct fi_sl_stats, field)

static const struct field {
	const char *name;
	size_t offset;
	enum group group;
	enum kind kind;
} fields[] = {
	{FIELD(cq_polls), CQ, COUNT},
	{FIELD(cq_entries), CQ, COUNT},
	{FIELD(cq_device_cqs), CQ, GAUGE},
	{FIELD(tx_requests), TX, COUNT},
	{FIELD(tx_doorbells), TX, COUNT},
	{FIELD(tx_signaled), TX, COUNT},
	{FIELD(rx_requests), RX, COUNT},
	{FIELD(rx_doorbells), RX, COUNT},
	{FIELD(rx_backlog), RX, GAUGE},
	{FIELD(rx_backlog_max), RX, PEAK},
	{FIELD(path_levels), TX, MASK},
	{FIELD(path_lookups), DOMAIN, COUNT},
	{FIELD(path_queries), DOMAIN, COUNT},
	{FIELD(path_failures), DOMAIN, COUNT},
	{FIELD(tx_credit_waits), TX, COUNT},
	{FIELD(tx_credit_wait_ns), TX, COUNT},
	{FIELD(rx_dry), RX, COUNT},
	{FIELD(rx_pool_held), RX, GAUGE},
	{FIELD(rx_pool_copies), RX, COUNT},
	{FIELD(rdm_native), DOMAIN, COUNT},
	{FIELD(rdm_stacked), DOMAIN, COUNT},
	{FIELD(path_node_hits), DOMAIN, COUNT},
	{FIELD(path_node_waits), DOMAIN, COUNT},
	{FIELD(rdm_breaks), TX, COUNT},
	{FIELD(rdm_replays), TX, COUNT},
	{FIELD(rdm_replayed_requests), TX, COUNT},
	{FIELD(rdm_moves), TX, COUNT},
};

_Static_assert(SL_COUNT(fields) * sizeof(uint64_t) ==
		       sizeof(struct fi_sl_stats),
	       "every statistic needs a row");

static uint64_t stats_field_value(const struct fi_sl_stats *stats,
				  const struct field *field)
{
	return *(const uint64_t *) ((const char *) stats + field->offset);
}

void sl_stats_add(struct fi_sl_stats *sum, const struct fi_sl_stats *part,
		  bool closed)
{
	for (size_t i = 0; i < SL_COUNT(fields); i++) {
		uint64_t *to = (uint64_t *) ((char *) sum + fields[i].offset);
		uint64_t value = stats_field_value(part, &fields[i]);

		if (fields[i].kind == PEAK)
			*to = MAX(*to, value);
		else if (fields[i].kind == MASK)
			*to |= value;
		else if (fields[i].kind == COUNT || !closed)
			*to += value;
	}
}

static const char *stats_class_name(size_t fclass, unsigned int *groups)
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
		*groups = CQ | TX | RX | DOMAIN;
		return "domain";
	}
}

void sl_stats_print(const struct fi_sl_stats *stats, size_t fclass)
{
	unsigned int groups;
	const char *object = stats_class_name(fclass, &groups);
	struct sl_record_field values[SL_COUNT(fields) + 1] = {
		{.name = "object", .text = object}};
	char line[SL_COUNT(fields) * 64];
	struct sl_record record = {.type = SL_RECORD_STATS,
				   .text = line,
				   .fields = values,
				   .field_count = 1};
	size_t used = snprintf(line, sizeof(line), "%s", object);

	for (size_t i = 0; i < SL_COUNT(fields); i++) {
		uint64_t value = stats_field_value(stats, &fields[i]);

		if (!(fields[i].group & groups))
			continue;
		used += snprintf(line + used, sizeof(line) - used,
				 fields[i].kind == MASK ? " %s=0x%" PRIx64
							: " %s=%" PRIu64,
				 fields[i].name, value);
		values[record.field_count++] = (struct sl_record_field){
			.name = fields[i].name, .number = value};
	}
	sl_record_write(&record);
}
