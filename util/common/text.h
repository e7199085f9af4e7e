/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints escaped names, warnings and progress for people to read. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <infiniband/verbs.h>

#include "base/common.h"

/* Functions return this by value, so a call can be an argument of printf(). */
struct cli_text {
	char text[2048];
};

/*
 * Escapes control characters and invalid bytes. Any node can set its own
 * description, so every name must pass through here before it is printed.
 */
struct cli_text cli_escape(const char *text);

struct cli_text cli_gid_text(const union ibv_gid *gid);

/* Returns true if @word, in either case, is in @list, which may be NULL. */
bool cli_list_has(const char *list, const char *delimiters, const char *word);

/* Adds an item to the list @list, after @separator unless it is the first. */
void cli_text_append(struct cli_text *list, const char *separator,
		     const char *fmt, ...) SL_PRINTF(3, 4);

/* Prints one escaped line on stderr. */
void cli_warn(const char *fmt, ...) SL_PRINTF(1, 2);

/*
 * libibmad and libibumad print an "ibwarn" line for each call that fails, and
 * have no switch for that. fi_sl reports those failures itself, so this drops
 * the lines, unless FI_LOG_LEVEL is set. Call it before any thread starts.
 */
void cli_hide_library_warnings(void);

/* Prints @lead and then @text, which it escapes and wraps. */
void cli_print_paragraph(const char *lead, const char *text);

/* The caller sets only @what. Nothing is shown during the first second. */
struct cli_progress {
	/* These words follow the counts, as "paths looked up" does. */
	const char *what;
	int64_t next_ms;
	bool on_screen;
};

void cli_progress_show(struct cli_progress *progress, size_t done,
		       size_t total);
void cli_progress_end(struct cli_progress *progress);

#endif /* CLI_TEXT_H */
