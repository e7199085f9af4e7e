/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lists what a path file holds. */
#include <stdlib.h>

#include "paths.h"

static void path_set_from_row(struct cli_path *path, const struct sl_row *row)
{
	path->status = row ? 0 : -FI_ENOENT;
	path->source = sl_source_name(SL_SOURCE_FILE);
	if (row)
		path->row = *row;
}

static bool hosts_match_gid(const union ibv_gid *gid,
			    const struct cli_hosts *hosts)
{
	for (size_t i = 0; i < hosts->count; i++) {
		if (sl_gid_equal(gid, &hosts->host[i].query.dgid))
			return true;
	}
	return !hosts->count || sl_gid_is_zero(gid);
}

static int listing_add_rows(struct cli_listing *listing,
			    const struct sl_table *table, struct sl_reason *why)
{
	listing->path = calloc(table->count + 1, sizeof(*listing->path));
	if (!listing->path)
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	for (size_t i = 0; i < table->count; i++) {
		const struct sl_row *row = &table->rows[i];

		if (hosts_match_gid(&row->record.sgid, &listing->from) &&
		    hosts_match_gid(&row->record.dgid, &listing->to))
			path_set_from_row(&listing->path[listing->count++],
					  row);
	}
	return 0;
}

static int gid_compare(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(union ibv_gid));
}

/* Fills an empty @hosts with the distinct GIDs in one column of @table. */
static int hosts_fill_from_column(struct cli_hosts *hosts,
				  const struct sl_table *table,
				  enum sl_column column)
{
	union ibv_gid *gids;
	size_t count = 0;

	if (hosts->count)
		return 0;
	gids = calloc(table->count + 1, sizeof(*gids));
	if (!gids)
		return -FI_ENOMEM;
	for (size_t i = 0; i < table->count; i++)
		gids[i] = column == SL_COLUMN_SGID ? table->rows[i].record.sgid
						   : table->rows[i].record.dgid;
	qsort(gids, table->count, sizeof(*gids), gid_compare);
	for (size_t i = 0; i < table->count; i++) {
		if (!count || !sl_gid_equal(&gids[i], &gids[count - 1]))
			gids[count++] = gids[i];
	}

	hosts->host = calloc(count + 1, sizeof(*hosts->host));
	for (; hosts->host && hosts->count < count; hosts->count++)
		hosts->host[hosts->count].query.dgid = gids[hosts->count];
	free(gids);
	return hosts->host ? 0 : -FI_ENOMEM;
}

int cli_listing_from_table(struct cli_listing *listing,
			   const struct sl_table *table, bool grid,
			   struct sl_reason *why)
{
	int ret;

	if (!grid)
		return listing_add_rows(listing, table, why);
	if (hosts_fill_from_column(&listing->from, table, SL_COLUMN_SGID) ||
	    hosts_fill_from_column(&listing->to, table, SL_COLUMN_DGID))
		return sl_fail(why, -FI_ENOMEM, "out of memory");
	ret = cli_listing_make_pairs(listing, why);
	for (size_t i = 0; i < listing->count; i++) {
		struct cli_path *path = &listing->path[i];
		struct sl_path_query query = {
			.sgid = path->from->query.dgid,
			.dgid = path->to->query.dgid,
		};

		path_set_from_row(path, sl_table_find(table, &query));
	}
	return ret;
}
