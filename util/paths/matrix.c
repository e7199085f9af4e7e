/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Draws the service levels of all pairs as a grid. */
#include <stdio.h>

#include "common/text.h"
#include "paths.h"

#define SL_VALUES 16
/* With more columns than this, the cells lose their gaps to fit a terminal. */
#define WIDE_CELLS_MAX 48

static void matrix_draw_cell(int sl, int width, bool color)
{
	/* These xterm background colours are light enough for black text. */
	static const uint8_t palette[SL_VALUES] = {
		252, 117, 215, 114, 211, 186, 141, 80,
		203, 39,  172, 148, 177, 226, 137, 195,
	};

	if (sl < 0)
		printf("%*s", width, "-");
	else if (color)
		printf("\033[30;48;5;%dm%*x\033[0m", palette[sl], width, sl);
	else
		printf("%*x", width, sl);
}

/* Prints each column's number vertically, with one digit on each line. */
static void matrix_draw_heading(size_t columns, int margin, int width)
{
	size_t place = 1;

	while (place * 10 < columns)
		place *= 10;
	for (; place; place /= 10) {
		printf("%*s", margin, "");
		for (size_t i = 0; i < columns; i++) {
			if (i >= place || place == 1)
				printf("%*zu", width, i / place % 10);
			else
				printf("%*s", width, "");
		}
		putchar('\n');
	}
}

static bool matrix_is_square(const struct cli_listing *listing)
{
	if (listing->from.count != listing->to.count)
		return false;
	for (size_t i = 0; i < listing->to.count; i++) {
		if (!cli_host_same(&listing->from.host[i],
				   &listing->to.host[i]))
			return false;
	}
	return true;
}

static void matrix_draw_legend(const struct cli_listing *listing, bool color)
{
	size_t columns = listing->to.count, count[1 + SL_VALUES] = {0};
	size_t asymmetric = 0;
	bool square = matrix_is_square(listing);

	for (size_t i = 0; i < listing->count; i++) {
		int sl = cli_path_sl(&listing->path[i]), back;

		count[1 + sl]++;
		if (!square || sl < 0)
			continue;
		back = cli_path_sl(
			&listing->path[i % columns * columns + i / columns]);
		asymmetric += back >= 0 && back != sl;
	}

	putchar('\n');
	for (int sl = -1; sl < SL_VALUES; sl++) {
		if (!count[1 + sl])
			continue;
		matrix_draw_cell(sl, 2, color);
		if (sl < 0)
			printf("  no path");
		else
			printf("  SL %-4d", sl);
		printf("%8zu of %zu\n", count[1 + sl], listing->count);
	}
	if (square)
		printf("%zu of these paths have another SL than the way "
		       "back.\n",
		       asymmetric);
	for (size_t i = 0; !square && i < columns; i++)
		printf("%s%4zu  %s\n", i ? "" : "\nDestinations:\n", i,
		       cli_escape(cli_host_label(&listing->to.host[i]).text)
			       .text);
}

void cli_listing_draw(const struct cli_listing *listing, bool color)
{
	size_t columns = listing->to.count;
	int width = columns > WIDE_CELLS_MAX ? 1 : 2, label = 0;
	int digits = snprintf(NULL, 0, "%zu", listing->from.count - 1);

	for (size_t i = 0; i < listing->from.count; i++) {
		struct cli_text name = cli_host_label(&listing->from.host[i]);

		label = MAX(label, (int) strlen(cli_escape(name.text).text));
	}
	puts("Service levels, from each row's host to each column's:\n");
	matrix_draw_heading(columns, label + digits + 2, width);
	for (size_t i = 0; i < listing->from.count; i++) {
		struct cli_text name = cli_host_label(&listing->from.host[i]);

		printf("%*zu %-*s ", digits, i, label,
		       cli_escape(name.text).text);
		for (size_t j = 0; j < columns; j++)
			matrix_draw_cell(
				cli_path_sl(&listing->path[i * columns + j]),
				width, color);
		putchar('\n');
	}
	matrix_draw_legend(listing, color);
}
