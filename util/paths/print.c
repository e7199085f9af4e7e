/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints paths one to a line, or as JSON. */
#include <stdio.h>

#include "common/json.h"
#include "common/text.h"
#include "paths.h"

static const char *host_name_or_null(const struct cli_host *host)
{
	return host && host->name[0] ? host->name : NULL;
}

static void listing_print_tsv(const struct cli_listing *listing)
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

/* Finds each column's width, which stays 0 if no path has that column. */
static void listing_measure_columns(const struct cli_listing *listing,
				    int *width, bool *names)
{
	struct sl_gid_text buf;

	for (size_t i = 0; i < listing->count; i++) {
		const struct cli_path *path = &listing->path[i];

		*names |= host_name_or_null(path->to) != NULL;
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

static void listing_print_table(const struct cli_listing *listing)
{
	int width[SL_COLUMNS] = {0};
	struct sl_gid_text buf;
	bool names = false;

	listing_measure_columns(listing, width, &names);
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
		if (host_name_or_null(path->to))
			printf("%-6s  %s\n", path->source,
			       cli_escape(path->to->name).text);
		else
			puts(path->source);
	}
}

static json_t *column_to_json(const struct sl_row *row, enum sl_column column)
{
	struct sl_gid_text buf;

	if (!sl_row_has(row, column))
		return json_null();
	/* A service ID is a string, as many JSON readers keep only 53 bits. */
	if (column <= SL_COLUMN_DGID || column == SL_COLUMN_SERVICE_ID)
		return json_string(sl_row_format(row, column, &buf));
	if (column == SL_COLUMN_MTU)
		return json_integer(128U << sl_row_get(row, column));
	return json_integer((json_int_t) sl_row_get(row, column));
}

static json_t *path_to_json(const struct cli_path *path)
{
	json_t *json = json_object();

	for (enum sl_column c = 0; c < SL_COLUMNS; c++)
		json = cli_json_set(json, sl_column_name(c),
				    column_to_json(&path->row, c));
	json = cli_json_set(json, "source", cli_json_text(path->source));
	return cli_json_set(json, "name",
			    cli_json_text(host_name_or_null(path->to)));
}

static json_t *failure_to_json(const struct cli_path *path)
{
	json_t *json = json_object();

	json = cli_json_set(json, "from",
			    cli_json_text(cli_host_label(path->from).text));
	json = cli_json_set(json, "to",
			    cli_json_text(cli_host_label(path->to).text));
	return cli_json_set(json, "error", cli_json_text(cli_path_error(path)));
}

/* Prints the elements for the paths that @failed, or for those that did not. */
static bool listing_print_json_elements(const struct cli_listing *listing,
					bool failed)
{
	size_t printed = 0;

	for (size_t i = 0; i < listing->count; i++) {
		const struct cli_path *path = &listing->path[i];
		json_t *element;

		if (failed != (path->status != 0))
			continue;
		element = failed ? failure_to_json(path) : path_to_json(path);
		fputs(printed++ ? ",\n    " : "\n    ", stdout);
		if (!cli_json_print_part(element, CLI_JSON_INDENTED, 4))
			return false;
	}
	if (printed)
		fputs("\n  ", stdout);
	return true;
}

/*
 * A listing can have ten million paths, which would take many GiB as one
 * jansson tree. So each path is built, printed and freed on its own.
 */
static bool listing_print_json(const struct cli_listing *listing)
{
	fputs("{\n  \"paths\": [", stdout);
	if (!listing_print_json_elements(listing, false))
		return false;
	fputs("],\n  \"failed\": [", stdout);
	if (!listing_print_json_elements(listing, true))
		return false;
	puts("]\n}");
	return true;
}

bool cli_listing_print(const struct cli_listing *listing,
		       enum cli_format format)
{
	if (format == CLI_JSON)
		return listing_print_json(listing);
	if (format == CLI_TSV)
		listing_print_tsv(listing);
	else
		listing_print_table(listing);
	return true;
}
