/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The bytes of a path file. A file that starts with a UTF-16 byte-order mark is
 * converted to UTF-8. Any other file passes unchanged: everything that matters
 * in it is ASCII, so its comments and notes may be in any encoding.
 */
#ifndef SL_INPUT_H
#define SL_INPUT_H

#include <iconv.h>
#include <stdio.h>

#include "base/log.h"

#define SL_INPUT_BLOCK 4096

/* One UTF-16 code unit becomes at most this many bytes of UTF-8. */
#define SL_INPUT_UTF8_PER_UNIT 3

struct sl_input {
	FILE *file;	 /* belongs to the caller */
	long bytes_left; /* negative once the file has exceeded its limit */
	int error;	 /* a negative errno if a read failed */
	bool is_utf16;
	iconv_t converter;

	/* This holds the last block read, or its unconverted rest. */
	char raw[SL_INPUT_BLOCK];
	size_t raw_len;

	char utf8[SL_INPUT_BLOCK / 2 * SL_INPUT_UTF8_PER_UNIT];
	char *next, *end; /* the unread bytes, in @raw or in @utf8 */
};

/* After a failure, sl_input_close() may still be called. */
int sl_input_open(struct sl_input *input, FILE *file, long max_bytes,
		  struct sl_reason *why);
void sl_input_close(struct sl_input *input);

/* Returns the next byte. EOF also follows a read error, or the size limit. */
int sl_input_getc(struct sl_input *input);

#endif /* SL_INPUT_H */
