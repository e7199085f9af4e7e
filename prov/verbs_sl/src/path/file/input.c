/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "path/file/input.h"

#define UTF16_UNIT 2

static void input_read_block(struct sl_input *input)
{
	size_t len = fread(input->raw + input->raw_len, 1,
			   sizeof(input->raw) - input->raw_len, input->file);

	if (ferror(input->file))
		input->error = sl_errno();
	input->bytes_left -= (long) len;
	input->raw_len += len;
}

static void input_convert_block(struct sl_input *input)
{
	size_t room = sizeof(input->utf8), skipped;
	char *from = input->raw;

	input->next = input->end = input->utf8;
	while (iconv(input->converter, &from, &input->raw_len, &input->end,
		     &room) == (size_t) -1) {
		SL_ASSERT(errno != E2BIG);
		/* The rest of this character is in the next block. */
		if (errno == EINVAL && !feof(input->file))
			break;
		/* Like any stray character, this is harmless in a comment. */
		*input->end++ = '?';
		room--;
		skipped = MIN(input->raw_len, UTF16_UNIT);
		from += skipped;
		input->raw_len -= skipped;
	}
	memmove(input->raw, from, input->raw_len);
}

/* Makes the block that was just read available to sl_input_getc(). */
static void input_offer_block(struct sl_input *input)
{
	if (input->is_utf16) {
		input_convert_block(input);
	} else {
		input->next = input->raw;
		input->end = input->raw + input->raw_len;
		input->raw_len = 0;
	}
}

int sl_input_open(struct sl_input *input, FILE *file, long max_bytes,
		  struct sl_reason *why)
{
	*input = (struct sl_input){.file = file, .bytes_left = max_bytes};
	input_read_block(input);
	if (!memcmp(input->raw, "\xff\xfe", UTF16_UNIT) ||
	    !memcmp(input->raw, "\xfe\xff", UTF16_UNIT)) {
		input->converter = iconv_open("UTF-8", "UTF-16");
		if ((intptr_t) input->converter == -1)
			return sl_fail(why, sl_errno(),
				       "this system's iconv cannot convert "
				       "UTF-16 (%s): save the file as UTF-8",
				       strerror(errno));
		input->is_utf16 = true;
	}
	input_offer_block(input);
	return 0;
}

void sl_input_close(struct sl_input *input)
{
	if (input->is_utf16)
		iconv_close(input->converter);
}

int sl_input_getc(struct sl_input *input)
{
	while (input->next == input->end) {
		if (feof(input->file) || input->error || input->bytes_left < 0)
			return EOF;
		input_read_block(input);
		input_offer_block(input);
	}
	return (unsigned char) *input->next++;
}
