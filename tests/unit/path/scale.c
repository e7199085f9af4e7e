/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How the reader's work grows with the file. This program's copies of file.c
 * and table.c report every basic block that they enter. What they call works on
 * one line, whose length is bounded.
 */
#include "common.h"

#define FEW 10000
#define MANY 1000000

static uint64_t blocks;

void __sanitizer_cov_trace_pc(void);
void __sanitizer_cov_trace_pc(void)
{
	blocks++;
}

static void all_pairs(FILE *out, size_t i)
{
	fprintf(out, "::%zx ::%zx %zu -\n", 1 + i / 1000, 1 + i % 1000, i % 16);
}

static void one_pair(FILE *out, size_t i)
{
	fprintf(out, "::1 ::2 %zu %zu\n", i % 16, i + 1);
}

static void one_row(FILE *out, size_t i)
{
	fputs("* * 1 -\n", out);
}

static uint64_t work_for_each(size_t rows, void (*write_row)(FILE *, size_t))
{
	struct sl_table table;
	struct sl_reason why;
	FILE *file = tmpfile();

	REQUIRE(file);
	fputs("sgid dgid sl service_id\n", file);
	for (size_t i = 0; i < rows; i++)
		write_row(file, i);
	rewind(file);
	blocks = 0;
	if (sl_table_read(&table, file, "rows", &why))
		FAIL("%s", why.text);
	RETURNS(table.count, rows);
	sl_table_free(&table);
	fclose(file);
	return blocks / rows;
}

static void a_million_rows_take_no_more_work_each_than_a_few(void **state)
{
	uint64_t few = work_for_each(FEW, *state);
	uint64_t many = work_for_each(MANY, *state);

	printf("# basic blocks a row: %ju of %d rows, %ju of %d\n",
	       (uintmax_t) few, FEW, (uintmax_t) many, MANY);
	REQUIRE(few > 0 && many <= few + few / 10);
}

#define SHAPE(shape)                                                           \
	TEST_WITH(a_million_rows_take_no_more_work_each_than_a_few, #shape,    \
		  shape)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SHAPE(all_pairs),
		SHAPE(one_pair),
		SHAPE(one_row),
	};

	return RUN_TESTS(tests, argc, argv);
}
