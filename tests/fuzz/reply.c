/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Any packet is ignored, gets a cause, or is a record that answers the query.
 * The first byte of the input says which fields the query names.
 */
#include "path/source/mad.h"
#include "table.h"

static struct sl_path_query make_query(uint8_t named)
{
	return (struct sl_path_query){
		.sgid.raw[15] = named & 1,
		.dgid.raw[15] = named & 2,
		.slid = named & 4,
		.dlid = named & 8,
		.pkey = named & 16,
		.qos_class = named & 32,
		.service_id = named & 64,
	};
}

static bool answers(uint64_t got, uint64_t asked)
{
	return got && (!asked || got == asked);
}

static void check_record(const struct ibv_path_record *record,
			 const struct sl_path_query *query)
{
	struct sl_row row;

	MUST(sl_gid_is_zero(&query->sgid) ||
	     sl_gid_equal(&record->sgid, &query->sgid));
	MUST(sl_gid_is_zero(&query->dgid) ||
	     sl_gid_equal(&record->dgid, &query->dgid));
	MUST(answers(be16toh(record->slid), query->slid));
	MUST(answers(be16toh(record->dlid), query->dlid));
	MUST(answers(be16toh(record->pkey) & SL_PKEY_BASE, query->pkey));
	sl_row_from_record(&row, record);
	check_round_trip(&row, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sl_reply reply = {0};
	struct sl_path_query query;
	uint32_t tid;

	if (!size || !sl_mad_identify(data + 1, size - 1, &tid))
		return 0;
	query = make_query(*data);
	if (sl_mad_parse(data + 1, size - 1, &query, &reply) == SL_REPLY_PATH)
		check_record(&reply.record, &query);
	else
		MUST(reply.error < 0 && *reply.cause);
	return 0;
}
