/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "common/hash.h"
#include "unseen.h"

void cli_unseen_note(struct cli_unseen *unseen, const char *fmt, ...)
{
	struct cli_note *note;
	struct sl_reason what;
	va_list args;
	size_t len;

	va_start(args, fmt);
	vsnprintf(what.text, sizeof(what.text), fmt, args);
	va_end(args);
	len = strlen(what.text);
	HASH_FIND(hh, unseen->notes, what.text, len, note);
	if (note)
		return;

	unseen->count++;
	note = malloc(sizeof(*note) + len + 1);
	if (!note)
		return;
	memcpy(note->text, what.text, len + 1);
	HASH_ADD_KEYPTR(hh, unseen->notes, note->text, len, note);
	if (!note->hh.tbl)
		free(note);
}

void cli_unseen_free(struct cli_unseen *unseen)
{
	CLI_HASH_FREE(unseen->notes);
}
