/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Writes a warning, a report or a line of statistics to where FI_OFI_SL_LOG
 * says, with the process that it comes from.
 */
#ifndef SL_RECORD_H
#define SL_RECORD_H

#include "base/origin.h"
#include "base/settings.h"

enum sl_record_type {
	SL_RECORD_WARNING,
	SL_RECORD_REPORT,
	SL_RECORD_STATS,
};

/* A value that the JSON has beside the text. */
struct sl_record_field {
	const char *name;
	const char *text; /* NULL if the value is @number */
	uint64_t number;
};

struct sl_record {
	enum sl_record_type type;
	enum fi_log_subsys subsystem;
	/*
	 * It goes only to the JSON file, and to libfabric's log if that is on.
	 */
	bool is_quiet;
	const char *text; /* it has no final newline */
	const struct sl_record_field *fields;
	size_t field_count;
};

/* Holds for the whole process. Until it is called, records go to stderr. */
void sl_record_set_targets(const struct sl_log_targets *targets);

/* What a target does not take goes to stderr instead. It keeps errno. */
void sl_record_write(const struct sl_record *record);

/* record_json.c: appends to the process's file in @folder. */
int sl_record_append_json(const struct sl_record *record,
			  const struct sl_origin *origin, const char *folder);

#endif /* SL_RECORD_H */
