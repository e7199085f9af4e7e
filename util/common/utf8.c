/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "utf8.h"

int32_t cli_next_char(const char **text)
{
	static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
	const unsigned char *bytes = (const unsigned char *) (*text)++;
	int more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
	int32_t c = bytes[0] & 0x3f >> more;

	if (bytes[0] < 0x80)
		return bytes[0];
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return -bytes[0];
	for (int i = 1; i <= more; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return -bytes[0];
		c = c << 6 | (bytes[i] & 0x3f);
	}
	if (c < least[more] || c > 0x10ffff || (c >= 0xd800 && c <= 0xdfff))
		return -bytes[0];
	*text += more;
	return c;
}

bool cli_is_control(int32_t c)
{
	/* The last three ranges break lines or change the text's direction. */
	return c < 0x20 || (c >= 0x7f && c <= 0x9f) ||
	       (c >= 0x200e && c <= 0x200f) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}
