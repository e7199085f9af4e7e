/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "path/file/table.h"

/* Rows that agree in all of this answer the same question. */
struct identity {
	union ibv_gid sgid, dgid;
	uint64_t service_id;
	uint16_t slid, dlid, pkey, qos_class;
};

static struct identity identify(const struct sl_row *row)
{
	const struct ibv_path_record *record = &row->record;

	return (struct identity){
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

static uint32_t *chain(const struct sl_index *index, const void *key,
		       size_t len)
{
	unsigned hash;

	HASH_VALUE(key, len, hash);
	return &index->first[hash & index->mask];
}

static uint32_t *pair_chain(const struct sl_table *table,
			    const union ibv_gid *sgid,
			    const union ibv_gid *dgid)
{
	uint8_t pair[2 * sizeof(*sgid)];

	memcpy(pair, sgid, sizeof(*sgid));
	memcpy(pair + sizeof(*sgid), dgid, sizeof(*dgid));
	return chain(&table->pairs, pair, sizeof(pair));
}

static int check_row(const struct sl_row *row, struct sl_reason *why)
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
	int ret = check_row(row, why);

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

static int check_agreement(const struct sl_row *row,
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

static int find_conflict(const struct sl_table *table, struct sl_index *seen,
			 uint32_t *line, struct sl_reason *why)
{
	for (uint32_t n = 1; n <= table->count; n++) {
		const struct sl_row *row = &table->rows[n - 1];
		struct identity identity = identify(row), other;
		uint32_t *link = chain(seen, &identity, sizeof(identity));

		for (; *link; link = &seen->next[*link]) {
			other = identify(&table->rows[*link - 1]);
			if (!memcmp(&identity, &other, sizeof(other)))
				break;
		}
		if (!*link) {
			*link = n;
		} else if (check_agreement(row, &table->rows[*link - 1], why)) {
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
	ret = find_conflict(table, &seen, line, why);
	free(seen.first);

	/* Backwards, so that each chain is in the file's order. */
	for (uint32_t n = table->count; n; n--) {
		const struct ibv_path_record *record =
			&table->rows[n - 1].record;
		uint32_t *first =
			pair_chain(table, &record->sgid, &record->dgid);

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

/* Higher for a more specific row; negative if it is for other traffic. */
static int fit(const struct sl_row *row, const struct sl_path_query *query)
{
	struct identity is = identify(row);
	uint16_t pkey =
		(query->pkey ? query->pkey : SL_PKEY_DEFAULT) & SL_PKEY_BASE;
	bool other_lids = (is.slid && query->slid && is.slid != query->slid) ||
			  (is.dlid && query->dlid && is.dlid != query->dlid);

	if ((is.service_id && is.service_id != query->service_id) ||
	    (is.qos_class && is.qos_class != query->qos_class) ||
	    (is.pkey && query->pkey && is.pkey != pkey))
		return -1;
	return 16 * !!is.service_id + 8 * !!is.qos_class +
	       4 * (is.pkey == pkey) + 2 * !other_lids + (is.slid || is.dlid);
}

static const struct sl_row *find_pair(const struct sl_table *table,
				      const union ibv_gid *sgid,
				      const union ibv_gid *dgid,
				      const struct sl_path_query *query)
{
	const struct sl_row *best = NULL;
	int best_fit = -1;

	for (uint32_t n = *pair_chain(table, sgid, dgid); n;
	     n = table->pairs.next[n]) {
		const struct sl_row *row = &table->rows[n - 1];

		if (sl_gid_equal(&row->record.sgid, sgid) &&
		    sl_gid_equal(&row->record.dgid, dgid) &&
		    fit(row, query) > best_fit) {
			best = row;
			best_fit = fit(row, query);
		}
	}
	return best;
}

const struct sl_row *sl_table_find(const struct sl_table *table,
				   const struct sl_path_query *query)
{
	static const union ibv_gid any;
	const struct sl_row *row = NULL;

	/* The pair itself, then "* dgid", "sgid *" and "* *". */
	for (int wild = 0; wild < 4 && !row && table->count; wild++)
		row = find_pair(table, wild & 1 ? &any : &query->sgid,
				wild & 2 ? &any : &query->dgid, query);
	return row;
}
