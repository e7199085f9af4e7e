/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Draws the service levels of all pairs as a grid. */
#include <stdio.h>

#include "common/text.h"
#include "paths.h"

#define LEVELS 16
/* More columns than this fit a terminal only without the gaps. */
#define WIDE_CELLS_MAX 48

static void draw_cell(int level, int width, bool color)
{
	/* Backgrounds from xterm's 256 colours, all light enough for black. */
	static const uint8_t palette[LEVELS] = {
		252, 117, 215, 114, 211, 186, 141, 80,
		203, 39,  172, 148, 177, 226, 137, 195,
	};

	if (level < 0)
		printf("%*s", width, "-");
	else if (color)
		printf("\033[30;48;5;%dm%*x\033[0m", palette[level], width,
		       level);
	else
		printf("%*x", width, level);
}

/* Each column's number, written downwards. */
static void draw_heading(size_t columns, int margin, int width)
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

static bool is_square(const struct cli_listing *listing)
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

static void draw_legend(const struct cli_listing *listing, bool color)
{
	size_t columns = listing->to.count, count[1 + LEVELS] = {0};
	size_t lopsided = 0;
	bool square = is_square(listing);

	for (size_t i = 0; i < listing->count; i++) {
		int level = cli_path_level(&listing->path[i]), back;

		count[1 + level]++;
		if (!square || level < 0)
			continue;
		back = cli_path_level(
			&listing->path[i % columns * columns + i / columns]);
		lopsided += back >= 0 && back != level;
	}

	putchar('\n');
	for (int level = -1; level < LEVELS; level++) {
		if (!count[1 + level])
			continue;
		draw_cell(level, 2, color);
		if (level < 0)
			printf("  no path");
		else
			printf("  SL %-4d", level);
		printf("%8zu of %zu\n", count[1 + level], listing->count);
	}
	if (square)
		printf("%zu of these paths have another SL than the way "
		       "back.\n",
		       lopsided);
	for (size_t i = 0; !square && i < columns; i++)
		printf("%s%4zu  %s\n", i ? "" : "\nDestinations:\n", i,
		       cli_safe(cli_host_label(&listing->to.host[i]).text)
			       .text);
}

void cli_listing_draw(const struct cli_listing *listing, bool color)
{
	size_t columns = listing->to.count;
	int width = columns > WIDE_CELLS_MAX ? 1 : 2, label = 0;
	int digits = snprintf(NULL, 0, "%zu", listing->from.count - 1);

	for (size_t i = 0; i < listing->from.count; i++) {
		struct cli_text name = cli_host_label(&listing->from.host[i]);

		label = MAX(label, (int) strlen(cli_safe(name.text).text));
	}
	puts("Service levels, from each row's host to each column's:\n");
	draw_heading(columns, label + digits + 2, width);
	for (size_t i = 0; i < listing->from.count; i++) {
		struct cli_text name = cli_host_label(&listing->from.host[i]);

		printf("%*zu %-*s ", digits, i, label,
		       cli_safe(name.text).text);
		for (size_t j = 0; j < columns; j++)
			draw_cell(
				cli_path_level(&listing->path[i * columns + j]),
				width, color);
		putchar('\n');
	}
	draw_legend(listing, color);
}
