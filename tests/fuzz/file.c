/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Any bytes are a path file whose every row can be found, or get a reason. */
#include "table.h"

static void check_found(const struct sl_table *table,
			const struct ibv_path_record *record)
{
	const struct sl_row *found = sl_table_find(
		table,
		&(struct sl_path_query){
			.sgid = record->sgid,
			.dgid = record->dgid,
			.pkey = be16toh(record->pkey),
			.qos_class = sl_record_get(record, SL_RECORD_QOS_CLASS),
			.service_id = be64toh(record->service_id),
		});

	MUST(found && sl_gid_equal(&found->record.sgid, &record->sgid) &&
	     sl_gid_equal(&found->record.dgid, &record->dgid));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sl_reason why = {""};
	struct sl_table table;

	if (read_text(&table, data, size, &why)) {
		MUST(!strncmp(why.text, "input:", 6) && !table.count);
		MUST(!strpbrk(why.text, "\n\r\x1b"));
		return 0;
	}
	for (size_t i = 0; i < table.count; i++)
		check_found(&table, &table.rows[i].record);
	check_round_trip(table.rows, table.count);
	sl_table_free(&table);
	return 0;
}
