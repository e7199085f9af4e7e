/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * fi_sl and fi_msg_bw share these helpers for jansson. The plug-in must not
 * link them.
 *
 * Every function takes over the references that it is given, and accepts NULL
 * for a value that could not be allocated. The failure then passes up to the
 * function that prints, so a caller checks only once.
 */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <stdbool.h>

#include <jansson.h>

/* These jansson flags give the two layouts that the programs print. */
#define CLI_JSON_INDENTED JSON_INDENT(2)
#define CLI_JSON_ONE_LINE 0

/*
 * Returns a string, or null if @text is NULL. Each byte that is not valid
 * UTF-8 becomes U+FFFD, because jansson would reject the whole string.
 */
json_t *cli_json_text(const char *text);

/*
 * Returns a number that is printed exactly as printf() formats it. jansson's
 * own numbers cannot exceed INT64_MAX or have a fixed count of decimals.
 */
json_t *cli_json_number(const char *fmt, ...)
	__attribute__((format(printf, 1, 2)));

/* Returns an integer, or null if @value is negative. */
json_t *cli_json_optional(int value);

/* These return the container, or free it and return NULL if they fail. */
json_t *cli_json_set(json_t *object, const char *key, json_t *value);
json_t *cli_json_append(json_t *array, json_t *value);

/* Prints a whole document on stdout. Returns false if memory ran out. */
bool cli_json_print(json_t *document);

/*
 * Prints one value of a document whose outer brackets the caller prints. Each
 * line after the first gets @margin more spaces. Returns false if memory ran
 * out.
 */
bool cli_json_print_part(json_t *value, size_t layout, int margin);

#endif /* CLI_JSON_H */
