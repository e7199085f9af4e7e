/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Text for people: safe names, messages and progress. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <infiniband/verbs.h>

#include "base/common.h"

/* Returned by value, so that it can be an argument of printf. */
struct cli_text {
	char text[2048];
};

/* Anyone on the fabric can choose a node's name, so all names pass here. */
struct cli_text cli_safe(const char *text);

struct cli_text cli_gid_text(const union ibv_gid *gid);

/* One line on stderr, made safe. */
void cli_warn(const char *fmt, ...) SL_PRINTF(1, 2);

/* Prints @text, made safe, after @lead and folded to the width of a page. */
void cli_paragraph(const char *lead, const char *text);

/* Silent until a job has run for a while. Zero it to start. */
struct cli_progress {
	int64_t next_ms;
	bool on_screen;
};

void cli_progress_show(struct cli_progress *progress, size_t done,
		       size_t total);
void cli_progress_end(struct cli_progress *progress);

#endif /* CLI_TEXT_H */
