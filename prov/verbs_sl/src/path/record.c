/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <infiniband/umad_sa.h>

#include "path/gid.h"
#include "path/record.h"

#define EXACTLY (UMAD_SA_SELECTOR_EXACTLY << UMAD_SA_SELECTOR_SHIFT)

#define OPA_MTU_8192 6
#define OPA_MTU_10240 7

#define MEMBER(name)                                                           \
	offsetof(struct ibv_path_record, name),                                \
		sizeof(((struct ibv_path_record *) NULL)->name)

/* A field is @bits wide, and lies @shift bits up in a big-endian member. */
static const struct field_layout {
	uint8_t offset, size;
	uint8_t shift, bits;
	bool has_selector;
} layouts[] = {
	[SL_RECORD_SL] = {MEMBER(qosclass_sl), 0, 4, false},
	[SL_RECORD_SLID] = {MEMBER(slid), 0, 16, false},
	[SL_RECORD_DLID] = {MEMBER(dlid), 0, 16, false},
	[SL_RECORD_PKEY] = {MEMBER(pkey), 0, 16, false},
	[SL_RECORD_MTU] = {MEMBER(mtu), 0, 6, true},
	[SL_RECORD_RATE] = {MEMBER(rate), 0, 6, true},
	[SL_RECORD_PKT_LIFE] = {MEMBER(packetlifetime), 0, 6, true},
	[SL_RECORD_QOS_CLASS] = {MEMBER(qosclass_sl), 4, 12, false},
	[SL_RECORD_SERVICE_ID] = {MEMBER(service_id), 0, 64, false},
	[SL_RECORD_TCLASS] = {MEMBER(tclass), 0, 8, false},
	[SL_RECORD_FLOW_LABEL] = {MEMBER(flowlabel_hoplimit), 8, 20, false},
	[SL_RECORD_HOP_LIMIT] = {MEMBER(flowlabel_hoplimit), 0, 8, false},
	[SL_RECORD_HOP_FLOW] = {MEMBER(flowlabel_hoplimit), 0, 28, false},
};

static const struct field_layout *field_find(enum sl_record_field field)
{
	SL_ASSERT((size_t) field < SL_COUNT(layouts));
	return &layouts[field];
}

static uint64_t field_mask(const struct field_layout *layout)
{
	return layout->bits < 64 ? (1ULL << layout->bits) - 1 : UINT64_MAX;
}

static uint64_t record_load_member(const struct ibv_path_record *record,
				   const struct field_layout *layout)
{
	const uint8_t *bytes = (const uint8_t *) record + layout->offset;
	uint64_t member = 0;

	for (int i = 0; i < layout->size; i++)
		member = member << 8 | bytes[i];
	return member;
}

uint64_t sl_record_get(const struct ibv_path_record *record,
		       enum sl_record_field field)
{
	const struct field_layout *layout = field_find(field);

	return record_load_member(record, layout) >> layout->shift &
	       field_mask(layout);
}

void sl_record_set(struct ibv_path_record *record, enum sl_record_field field,
		   uint64_t value)
{
	const struct field_layout *layout = field_find(field);
	uint8_t *bytes = (uint8_t *) record + layout->offset;
	uint64_t mask = field_mask(layout), member = EXACTLY;

	if (!layout->has_selector)
		member = record_load_member(record, layout) &
			 ~(mask << layout->shift);
	member |= (value & mask) << layout->shift;
	for (int i = layout->size; i--; member >>= 8)
		bytes[i] = (uint8_t) member;
}

void sl_record_set_selectors(struct ibv_path_record *record)
{
	for (enum sl_record_field field = 0; field < SL_COUNT(layouts);
	     field++) {
		if (layouts[field].has_selector)
			sl_record_set(record, field,
				      sl_record_get(record, field));
	}
}

void sl_record_finish(struct ibv_path_record *record,
		      const struct sl_path_query *query)
{
	record->service_id = htobe64(query->service_id);
	sl_record_set(record, SL_RECORD_QOS_CLASS, query->qos_class);
	sl_record_set_selectors(record);
}

void sl_record_limit_mtu(struct ibv_path_record *record)
{
	uint64_t mtu = sl_record_get(record, SL_RECORD_MTU);

	if (mtu == OPA_MTU_8192 || mtu == OPA_MTU_10240)
		sl_record_set(record, SL_RECORD_MTU, IBV_MTU_4096);
}

uint64_t sl_record_strip_selector(enum sl_record_field field, uint64_t value)
{
	const struct field_layout *layout = field_find(field);

	if (layout->has_selector && (value & ~field_mask(layout)) == EXACTLY)
		return value - EXACTLY;
	return value;
}

static bool gid_mismatches(const union ibv_gid *got,
			   const union ibv_gid *wanted)
{
	return sl_gid_is_zero(got) ||
	       (!sl_gid_is_zero(wanted) && !sl_gid_equal(got, wanted));
}

static bool lid_mismatches(uint16_t got, uint16_t wanted)
{
	return !got || got > SL_LID_MAX || (wanted && got != wanted);
}

const char *sl_record_check(const struct ibv_path_record *record,
			    const struct sl_path_query *query)
{
	uint16_t pkey = be16toh(record->pkey) & SL_PKEY_BASE;
	uint64_t mtu = sl_record_get(record, SL_RECORD_MTU);
	uint64_t rate = sl_record_get(record, SL_RECORD_RATE);

	if (mtu < IBV_MTU_256 || mtu > IBV_MTU_4096)
		return "the answer has no valid MTU";
	/* Ethernet has no LIDs or partitions, and may not report its speed. */
	if (query->link != SL_LINK_INFINIBAND)
		return NULL;
	if (gid_mismatches(&record->sgid, &query->sgid) ||
	    gid_mismatches(&record->dgid, &query->dgid))
		return "the answer is for other GIDs";
	if (lid_mismatches(be16toh(record->slid), query->slid) ||
	    lid_mismatches(be16toh(record->dlid), query->dlid))
		return "the answer is for other LIDs";
	if (!pkey || (query->pkey && pkey != (query->pkey & SL_PKEY_BASE)))
		return "the answer is for another partition";
	if (rate < IBV_RATE_2_5_GBPS || rate > SL_RATE_MAX)
		return "the answer has no valid rate";
	return NULL;
}
