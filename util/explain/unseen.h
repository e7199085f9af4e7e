/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lists what could not be read, in order and without repeats. */
#ifndef CLI_UNSEEN_H
#define CLI_UNSEEN_H

#include "base/common.h"

struct cli_note {
	/* @hh.next leads to the next note. */
	UT_hash_handle hh;
	char text[];
};

/* The caller zeroes this. */
struct cli_unseen {
	struct cli_note *notes;
	/* This includes any note for which there was no memory. */
	size_t count;
};

void cli_unseen_note(struct cli_unseen *unseen, const char *fmt, ...)
	SL_PRINTF(2, 3);
void cli_unseen_free(struct cli_unseen *unseen);

#endif /* CLI_UNSEEN_H */
