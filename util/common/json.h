/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Writes one indented JSON document on stdout. @key is NULL inside an array
 * and for the document itself.
 */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include "base/common.h"

void cli_json_object(const char *key);
void cli_json_array(const char *key);
void cli_json_end(void);

/* NULL becomes null. */
void cli_json_string(const char *key, const char *value);
void cli_json_number(const char *key, uint64_t value);
/* A negative value becomes null. */
void cli_json_optional(const char *key, int value);
void cli_json_bool(const char *key, bool value);

#endif /* CLI_JSON_H */
