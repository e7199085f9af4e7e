/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* No answer is used unchecked, whichever source it came from. */
#include "path/asker.h"
#include "path/file/row.h"

static bool other_gid(const union ibv_gid *got, const union ibv_gid *asked)
{
	return sl_gid_is_zero(got) ||
	       (!sl_gid_is_zero(asked) && !sl_gid_equal(got, asked));
}

static bool other_lid(uint16_t got, uint16_t asked)
{
	return !got || got > SL_LID_MAX || (asked && got != asked);
}

const char *sl_record_fault(const struct ibv_path_record *record,
			    const struct sl_path_query *query)
{
	uint16_t pkey = be16toh(record->pkey) & SL_PKEY_BASE;
	uint64_t mtu = sl_record_get(record, SL_COLUMN_MTU);
	uint64_t rate = sl_record_get(record, SL_COLUMN_RATE);

	if (mtu < IBV_MTU_256 || mtu > IBV_MTU_4096)
		return "the answer has no valid MTU";
	/* Ethernet has no LIDs or partitions, and may not know its speed. */
	if (query->link != SL_LINK_INFINIBAND)
		return NULL;
	if (other_gid(&record->sgid, &query->sgid) ||
	    other_gid(&record->dgid, &query->dgid))
		return "the answer is for other GIDs";
	if (other_lid(be16toh(record->slid), query->slid) ||
	    other_lid(be16toh(record->dlid), query->dlid))
		return "the answer is for other LIDs";
	if (!pkey || (query->pkey && pkey != (query->pkey & SL_PKEY_BASE)))
		return "the answer is for another partition";
	if (rate < IBV_RATE_2_5_GBPS || rate > SL_RATE_MAX)
		return "the answer has no valid rate";
	return NULL;
}
