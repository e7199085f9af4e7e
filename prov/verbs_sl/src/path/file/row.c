/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <ctype.h>
#include <inttypes.h>

#include "base/settings.h"
#include "path/file/row.h"

static const struct column {
	const char *name;
	enum sl_record_field field; /* unused for the two GIDs */
	uint64_t min, max;
	const char *expected;
} columns[] = {
	[SL_COLUMN_SGID] = {.name = "sgid"},
	[SL_COLUMN_DGID] = {.name = "dgid"},
	[SL_COLUMN_SL] = {"sl", SL_RECORD_SL, 0, 15, NULL},
	[SL_COLUMN_SLID] = {"slid", SL_RECORD_SLID, 0, SL_LID_MAX, NULL},
	[SL_COLUMN_DLID] = {"dlid", SL_RECORD_DLID, 0, SL_LID_MAX, NULL},
	[SL_COLUMN_PKEY] = {"pkey", SL_RECORD_PKEY, 1, 0xffff,
			    "a number from 0x0001 to 0xffff, but not 0x8000"},
	[SL_COLUMN_MTU] =
		{"mtu", SL_RECORD_MTU, IBV_MTU_256, IBV_MTU_4096,
		 "256, 512, 1024, 2048 or 4096, or a code from 1 to 5"},
	[SL_COLUMN_RATE] = {"rate", SL_RECORD_RATE, IBV_RATE_2_5_GBPS,
			    SL_RATE_MAX,
			    "InfiniBand's code from 2 to 31, not Gb/s"},
	[SL_COLUMN_PKT_LIFE] = {"pkt_life", SL_RECORD_PKT_LIFE, 0, 63, NULL},
	[SL_COLUMN_QOS_CLASS] = {"qos_class", SL_RECORD_QOS_CLASS, 0, 4095,
				 NULL},
	[SL_COLUMN_SERVICE_ID] = {"service_id", SL_RECORD_SERVICE_ID, 0,
				  UINT64_MAX, NULL},
	[SL_COLUMN_TCLASS] = {"tclass", SL_RECORD_TCLASS, 0, 255, NULL},
	[SL_COLUMN_FLOW_LABEL] = {"flow_label", SL_RECORD_FLOW_LABEL, 0,
				  0xfffff, NULL},
	[SL_COLUMN_HOP_LIMIT] = {"hop_limit", SL_RECORD_HOP_LIMIT, 0, 255,
				 NULL},
	[SL_COLUMN_HOP_FLOW] = {"hop_flow_raw", SL_RECORD_HOP_FLOW, 0,
				0xfffffff, NULL},
};

const char *sl_column_name(enum sl_column column)
{
	return columns[column].name;
}

/* "QoS class", "qos-class" and "qos_class" are one name. */
static bool column_name_matches(const char *given, const char *name)
{
	for (;; given++, name++) {
		given += strspn(given, " _-");
		name += *name == '_';
		if (tolower((unsigned char) *given) != *name)
			return false;
		if (!*name)
			return true;
	}
}

enum sl_column sl_column_find(const char *name)
{
	enum sl_column column = 0;

	while (column < SL_COLUMN_OTHER &&
	       !column_name_matches(name, columns[column].name))
		column++;
	return column;
}

uint64_t sl_row_get(const struct sl_row *row, enum sl_column column)
{
	SL_ASSERT(column >= SL_COLUMN_SL && column < SL_COLUMN_OTHER);
	return sl_record_get(&row->record, columns[column].field);
}

static int row_parse_gid(struct sl_row *row, enum sl_column column,
			 const char *text, struct sl_reason *why)
{
	union ibv_gid *gid = column == SL_COLUMN_SGID ? &row->record.sgid
						      : &row->record.dgid;

	if (!strcmp(text, "*"))
		memset(gid, 0, sizeof(*gid));
	else if (!sl_gid_parse(text, gid) || sl_gid_is_zero(gid))
		return sl_fail(why, -FI_EINVAL,
			       "%s \"%.64s\" is not valid: it must be a GID, "
			       "an IP address or *",
			       columns[column].name, text);
	row->known |= 1U << column;
	return 0;
}

/*
 * This accepts "3.0", which pandas writes in a column that has gaps. It refuses
 * "1.000", which may mean 1000.
 */
static bool cell_parse_integer(const char *text, uint64_t *value)
{
	const char *point = text + strspn(text, "0123456789");
	char digits[16];

	if (strcmp(point, ".0") != 0 || point - text >= (int) sizeof(digits))
		return sl_parse_unsigned(text, value);
	snprintf(digits, sizeof(digits), "%.*s", (int) (point - text), text);
	return sl_parse_unsigned(digits, value);
}

static bool column_parse_value(enum sl_column column, const char *text,
			       uint64_t *value)
{
	if (!cell_parse_integer(text, value))
		return false;
	*value = sl_record_strip_selector(columns[column].field, *value);
	for (int mtu = IBV_MTU_256;
	     column == SL_COLUMN_MTU && mtu <= IBV_MTU_4096; mtu++) {
		if (*value == 128U << mtu)
			*value = mtu;
	}
	if (column == SL_COLUMN_PKEY && !(*value & SL_PKEY_BASE))
		return false;
	return *value >= columns[column].min && *value <= columns[column].max;
}

int sl_row_parse(struct sl_row *row, enum sl_column column, const char *text,
		 struct sl_reason *why)
{
	const struct column *info;
	char range[64];
	uint64_t value;

	if (column == SL_COLUMN_OTHER || !*text || !strcmp(text, "-"))
		return 0;
	if (column <= SL_COLUMN_DGID)
		return row_parse_gid(row, column, text, why);

	info = &columns[column];
	if (!column_parse_value(column, text, &value)) {
		snprintf(range, sizeof(range), "a number from 0 to %" PRIu64,
			 info->max);
		return sl_fail(why, -FI_EINVAL,
			       "%s \"%.64s\" is not valid: it must be %s",
			       info->name, text,
			       info->expected ? info->expected : range);
	}
	sl_record_set(&row->record, info->field, value);
	/* LID 0 means unknown: no port has it, but RoCE records do. */
	if (!value && (column == SL_COLUMN_SLID || column == SL_COLUMN_DLID))
		return 0;
	if (column == SL_COLUMN_HOP_FLOW)
		row->known |=
			1U << SL_COLUMN_FLOW_LABEL | 1U << SL_COLUMN_HOP_LIMIT;
	else
		row->known |= 1U << column;
	return 0;
}

const char *sl_row_format(const struct sl_row *row, enum sl_column column,
			  struct sl_gid_text *buf)
{
	const union ibv_gid *gid = column == SL_COLUMN_SGID ? &row->record.sgid
							    : &row->record.dgid;
	uint64_t value;

	if (column <= SL_COLUMN_DGID)
		return sl_gid_is_zero(gid) ? "*" : sl_gid_format(gid, buf);
	if (!sl_row_has(row, column))
		return "-";

	value = sl_row_get(row, column);
	if (column == SL_COLUMN_MTU && value <= IBV_MTU_4096)
		value = 128U << value;
	if (column == SL_COLUMN_PKEY || column == SL_COLUMN_SERVICE_ID)
		snprintf(buf->text, sizeof(buf->text), "0x%04" PRIx64, value);
	else
		snprintf(buf->text, sizeof(buf->text), "%" PRIu64, value);
	return buf->text;
}

void sl_row_from_record(struct sl_row *row,
			const struct ibv_path_record *record)
{
	*row = (struct sl_row){.record = *record};
	for (enum sl_column column = 0; column < SL_COLUMNS; column++) {
		if (column <= SL_COLUMN_SL || sl_row_get(row, column))
			row->known |= 1U << column;
	}
	/* A lifetime of 0 is valid, and is told from none by its selector. */
	if (record->packetlifetime)
		row->known |= 1U << SL_COLUMN_PKT_LIFE;
}

void sl_row_apply(const struct sl_row *row, struct ibv_path_record *record)
{
	for (enum sl_column column = SL_COLUMN_SL; column < SL_COLUMNS;
	     column++) {
		if (sl_row_has(row, column))
			sl_record_set(record, columns[column].field,
				      sl_row_get(row, column));
	}
}

void sl_row_write_header(FILE *out)
{
	for (enum sl_column column = 0; column < SL_COLUMNS; column++)
		fprintf(out, "%s%s", column ? "\t" : "", columns[column].name);
}

void sl_row_write(FILE *out, const struct sl_row *row)
{
	struct sl_gid_text buf;

	for (enum sl_column column = 0; column < SL_COLUMNS; column++)
		fprintf(out, "%s%s", column ? "\t" : "",
			sl_row_format(row, column, &buf));
}
