/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "common/hash.h"
#include "path/gid.h"
#include "tables.h"

#define BLOCK_LIDS IB_SMP_DATA_SIZE

struct cli_table {
	const ibnd_node_t *node;
	/* The switch forwards no LID above this. */
	unsigned int top;
	bool silent;
	bool has_block[SL_LID_MAX / BLOCK_LIDS + 1];
	UT_hash_handle hh;
	uint8_t block[][BLOCK_LIDS];
};

static struct cli_table *tables_get(struct cli_tables *tables,
				    const ibnd_node_t *node)
{
	unsigned int top = SL_LID_MAX;
	struct cli_table *table;

	HASH_FIND_PTR(tables->by_switch, &node, table);
	if (table)
		return table;
	if (cli_mad_field(node->switchinfo, IB_SW_LINEAR_FDB_CAP_F))
		top = MIN(top, cli_mad_field(node->switchinfo,
					     IB_SW_LINEAR_FDB_TOP_F));
	table = calloc(1, sizeof(*table) + top + BLOCK_LIDS);
	if (!table)
		return NULL;
	table->node = node;
	table->top = top;
	HASH_ADD_PTR(tables->by_switch, node, table);
	if (table->hh.tbl)
		return table;
	free(table);
	return NULL;
}

int cli_tables_find_port(struct cli_tables *tables, const ibnd_port_t *in,
			 uint16_t dlid)
{
	struct cli_table *table = tables_get(tables, in->node);
	unsigned int block = dlid / BLOCK_LIDS;

	if (!table)
		return -1;
	if (dlid > table->top)
		return CLI_NO_PORT;
	if (!table->has_block[block] && !table->silent) {
		table->has_block[block] = cli_fabric_query_smp(
			tables->fabric, in, IB_ATTR_LINEARFORWTBL, block,
			table->block[block]);
		table->silent = !table->has_block[block];
	}
	return table->has_block[block] ? table->block[block][dlid % BLOCK_LIDS]
				       : -1;
}

void cli_tables_free(struct cli_tables *tables)
{
	CLI_HASH_FREE(tables->by_switch);
}
