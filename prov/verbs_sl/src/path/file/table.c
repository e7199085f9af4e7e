/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "path/file/table.h"

/* Rows with equal keys describe the same path, and so must agree. */
struct row_key {
	union ibv_gid sgid, dgid;
	uint64_t service_id;
	uint16_t slid, dlid, pkey, qos_class;
};

static struct row_key row_make_key(const struct sl_row *row)
{
	const struct ibv_path_record *record = &row->record;

	return (struct row_key){
		.sgid = record->sgid,
		.dgid = record->dgid,
		.service_id = be64toh(record->service_id),
		.slid = be16toh(record->slid),
		.dlid = be16toh(record->dlid),
		.pkey = be16toh(record->pkey) & SL_PKEY_BASE,
		.qos_class = sl_record_get(record, SL_RECORD_QOS_CLASS),
	};
}

static int index_open(struct sl_index *index, size_t count)
{
	size_t buckets = 1;

	while (buckets < count)
		buckets *= 2;
	index->mask = buckets - 1;
	index->first = calloc(buckets + count + 1, sizeof(uint32_t));
	if (!index->first)
		return -FI_ENOMEM;
	index->next = index->first + buckets;
	return 0;
}

static uint32_t *index_find_chain(const struct sl_index *index, const void *key,
				  size_t len)
{
	unsigned hash;

	HASH_VALUE(key, len, hash);
	return &index->first[hash & index->mask];
}

static uint32_t *table_find_chain(const struct sl_table *table,
				  const union ibv_gid *sgid,
				  const union ibv_gid *dgid)
{
	uint8_t pair[2 * sizeof(*sgid)];

	memcpy(pair, sgid, sizeof(*sgid));
	memcpy(pair + sizeof(*sgid), dgid, sizeof(*dgid));
	return index_find_chain(&table->pairs, pair, sizeof(pair));
}

static int row_check(const struct sl_row *row, struct sl_reason *why)
{
	for (enum sl_column column = 0; column <= SL_COLUMN_SL; column++) {
		if (!sl_row_has(row, column))
			return sl_fail(why, -FI_EINVAL, "%s is missing",
				       sl_column_name(column));
	}
	if (row->record.slid && sl_gid_is_zero(&row->record.sgid))
		return sl_fail(
			why, -FI_EINVAL,
			"one slid cannot hold for every source (sgid *)");
	if (row->record.dlid && sl_gid_is_zero(&row->record.dgid))
		return sl_fail(
			why, -FI_EINVAL,
			"one dlid cannot hold for every destination (dgid *)");
	return 0;
}

int sl_table_add(struct sl_table *table, const struct sl_row *row,
		 struct sl_reason *why)
{
	int ret = row_check(row, why);

	if (ret)
		return ret;
	if (table->count == SL_TABLE_MAX_ROWS)
		return sl_fail(why, -FI_E2BIG,
			       "a path file holds at most %d rows",
			       SL_TABLE_MAX_ROWS);
	if (table->count == table->room) {
		size_t room = MAX(2 * table->room, 64);
		struct sl_row *rows =
			realloc(table->rows, room * sizeof(*rows));

		if (!rows)
			return sl_fail(why, -FI_ENOMEM, "out of memory");
		table->rows = rows;
		table->room = room;
	}
	table->rows[table->count++] = *row;
	return 0;
}

static int row_check_agrees(const struct sl_row *row,
			    const struct sl_row *earlier, struct sl_reason *why)
{
	struct sl_gid_text here, there;

	for (enum sl_column column = SL_COLUMN_SL; column < SL_COLUMNS;
	     column++) {
		if (column == SL_COLUMN_PKEY ||
		    sl_row_get(row, column) == sl_row_get(earlier, column))
			continue;
		return sl_fail(why, -FI_EINVAL,
			       "conflicts with line %u: the same path has %s "
			       "%s there and %s here",
			       earlier->line, sl_column_name(column),
			       sl_row_format(earlier, column, &there),
			       sl_row_format(row, column, &here));
	}
	return 0;
}

static int table_find_conflict(const struct sl_table *table,
			       struct sl_index *seen, uint32_t *line,
			       struct sl_reason *why)
{
	for (uint32_t n = 1; n <= table->count; n++) {
		const struct sl_row *row = &table->rows[n - 1];
		struct row_key key = row_make_key(row), other;
		uint32_t *link = index_find_chain(seen, &key, sizeof(key));

		for (; *link; link = &seen->next[*link]) {
			other = row_make_key(&table->rows[*link - 1]);
			if (!memcmp(&key, &other, sizeof(other)))
				break;
		}
		if (!*link) {
			*link = n;
		} else if (row_check_agrees(row, &table->rows[*link - 1],
					    why)) {
			*line = row->line;
			return -FI_EINVAL;
		}
	}
	return 0;
}

int sl_table_index(struct sl_table *table, uint32_t *line,
		   struct sl_reason *why)
{
	struct sl_index seen;
	int ret;

	if (index_open(&table->pairs, table->count) ||
	    index_open(&seen, table->count))
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	ret = table_find_conflict(table, &seen, line, why);
	free(seen.first);

	/* Insert the rows backwards, so that each chain is in file order. */
	for (uint32_t n = table->count; n; n--) {
		const struct ibv_path_record *record =
			&table->rows[n - 1].record;
		uint32_t *first =
			table_find_chain(table, &record->sgid, &record->dgid);

		table->pairs.next[n] = *first;
		*first = n;
	}
	return ret;
}

void sl_table_free(struct sl_table *table)
{
	free(table->rows);
	free(table->pairs.first);
	memset(table, 0, sizeof(*table));
}

/* A more specific row scores higher. A row for other traffic scores -1. */
static int row_score(const struct sl_row *row,
		     const struct sl_path_query *query)
{
	struct row_key key = row_make_key(row);
	uint16_t pkey =
		(query->pkey ? query->pkey : SL_PKEY_DEFAULT) & SL_PKEY_BASE;
	bool other_lids =
		(key.slid && query->slid && key.slid != query->slid) ||
		(key.dlid && query->dlid && key.dlid != query->dlid);

	if ((key.service_id && key.service_id != query->service_id) ||
	    (key.qos_class && key.qos_class != query->qos_class) ||
	    (key.pkey && query->pkey && key.pkey != pkey))
		return -1;
	return 16 * !!key.service_id + 8 * !!key.qos_class +
	       4 * (key.pkey == pkey) + 2 * !other_lids +
	       (key.slid || key.dlid);
}

static const struct sl_row *table_find_pair(const struct sl_table *table,
					    const union ibv_gid *sgid,
					    const union ibv_gid *dgid,
					    const struct sl_path_query *query)
{
	const struct sl_row *best = NULL;
	int best_score = -1;

	for (uint32_t n = *table_find_chain(table, sgid, dgid); n;
	     n = table->pairs.next[n]) {
		const struct sl_row *row = &table->rows[n - 1];

		if (sl_gid_equal(&row->record.sgid, sgid) &&
		    sl_gid_equal(&row->record.dgid, dgid) &&
		    row_score(row, query) > best_score) {
			best = row;
			best_score = row_score(row, query);
		}
	}
	return best;
}

const struct sl_row *sl_table_find(const struct sl_table *table,
				   const struct sl_path_query *query)
{
	static const union ibv_gid any;
	const struct sl_row *row = NULL;

	/* Try the pair itself, then "* dgid", "sgid *" and "* *". */
	for (int wild = 0; wild < 4 && !row && table->count; wild++)
		row = table_find_pair(table, wild & 1 ? &any : &query->sgid,
				      wild & 2 ? &any : &query->dgid, query);
	return row;
}
