/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints paths one to a line, or as JSON. */
#include <stdio.h>

#include "common/json.h"
#include "common/text.h"
#include "paths.h"

static const char *name_of(const struct cli_host *host)
{
	return host && host->name[0] ? host->name : NULL;
}

static void print_tsv(const struct cli_listing *listing)
{
	sl_row_write_header(stdout);
	puts("\tsource");
	for (size_t i = 0; i < listing->count; i++) {
		const struct cli_path *path = &listing->path[i];

		if (path->status)
			continue;
		sl_row_write(stdout, &path->row);
		printf("\t%s\n", path->source);
	}
}

/* 0 leaves out a column that no path has. */
static void measure(const struct cli_listing *listing, int *width, bool *names)
{
	struct sl_gid_text buf;

	for (size_t i = 0; i < listing->count; i++) {
		const struct cli_path *path = &listing->path[i];

		*names |= name_of(path->to) != NULL;
		for (enum sl_column c = 0; c < SL_COLUMNS; c++) {
			size_t len;

			if (!sl_row_has(&path->row, c))
				continue;
			len = MAX(strlen(sl_row_format(&path->row, c, &buf)),
				  strlen(sl_column_name(c)));
			width[c] = MAX(width[c], (int) len);
		}
	}
}

static void print_table(const struct cli_listing *listing)
{
	int width[SL_COLUMNS] = {0};
	struct sl_gid_text buf;
	bool names = false;

	measure(listing, width, &names);
	if (!width[SL_COLUMN_SL])
		return;
	for (enum sl_column c = 0; c < SL_COLUMNS; c++) {
		if (width[c])
			printf("%-*s  ", width[c], sl_column_name(c));
	}
	puts(names ? "source  name" : "source");

	for (size_t i = 0; i < listing->count; i++) {
		const struct cli_path *path = &listing->path[i];

		if (path->status)
			continue;
		for (enum sl_column c = 0; c < SL_COLUMNS; c++) {
			if (width[c])
				printf("%-*s  ", width[c],
				       sl_row_format(&path->row, c, &buf));
		}
		if (name_of(path->to))
			printf("%-6s  %s\n", path->source,
			       cli_safe(path->to->name).text);
		else
			puts(path->source);
	}
}

static void put_path(const struct cli_path *path)
{
	const struct sl_row *row = &path->row;
	struct sl_gid_text buf;

	cli_json_object(NULL);
	for (enum sl_column c = 0; c < SL_COLUMNS; c++) {
		const char *key = sl_column_name(c);

		if (!sl_row_has(row, c))
			cli_json_string(key, NULL);
		/* A service ID has more bits than a JSON reader keeps. */
		else if (c <= SL_COLUMN_DGID || c == SL_COLUMN_SERVICE_ID)
			cli_json_string(key, sl_row_format(row, c, &buf));
		else if (c == SL_COLUMN_MTU)
			cli_json_number(key,
					128U << sl_record_get(&row->record, c));
		else
			cli_json_number(key, sl_record_get(&row->record, c));
	}
	cli_json_string("source", path->source);
	cli_json_string("name", name_of(path->to));
	cli_json_end();
}

static void print_json(const struct cli_listing *listing)
{
	cli_json_object(NULL);
	cli_json_array("paths");
	for (size_t i = 0; i < listing->count; i++) {
		if (!listing->path[i].status)
			put_path(&listing->path[i]);
	}
	cli_json_end();

	cli_json_array("failed");
	for (size_t i = 0; i < listing->count; i++) {
		const struct cli_path *path = &listing->path[i];

		if (!path->status)
			continue;
		cli_json_object(NULL);
		cli_json_string("from", cli_host_label(path->from).text);
		cli_json_string("to", cli_host_label(path->to).text);
		cli_json_string("error", cli_path_error(path));
		cli_json_end();
	}
	cli_json_end();
	cli_json_end();
}

void cli_listing_print(const struct cli_listing *listing,
		       enum cli_format format)
{
	if (format == CLI_TSV)
		print_tsv(listing);
	else if (format == CLI_JSON)
		print_json(listing);
	else
		print_table(listing);
}
