/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "diag/counters.h"

#include <cmocka.h>

static char device[PATH_MAX];
static struct sl_counters before, after;

static int make_device(void **state)
{
	const char *tmp = getenv("TMPDIR");

	snprintf(device, sizeof(device), "%s/counters.XXXXXX",
		 tmp ? tmp : "/tmp");
	return !mkdtemp(device) || chdir(device) || mkdir("ports", 0700) ||
	       mkdir("ports/2", 0700) || chdir("ports/2") ||
	       mkdir("counters", 0700) || mkdir("hw_counters", 0700);
}

static int remove_one(const char *path, const struct stat *info, int type,
		      struct FTW *where)
{
	return remove(path);
}

static int remove_device(void **state)
{
	return chdir("/") || nftw(device, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
	FILE *file = fopen(name, "w");

	assert_non_null(file);
	fprintf(file, "%s\n", text);
	assert_int_equal(fclose(file), 0);
}

static void expect(const char *list, int count)
{
	char text[256];

	sl_counters_read(&after, device, 2);
	assert_int_equal(
		sl_counters_describe(&before, &after, text, sizeof(text)),
		count);
	assert_string_equal(text, list);
}

static void only_counters_that_rose_are_listed(void **state)
{
	put("counters/link_downed", "2");
	put("counters/symbol_error", "7");
	put("hw_counters/out_of_buffer", "10");
	sl_counters_read(&before, device, 2);
	expect("none", 0);

	put("counters/link_downed", "3");
	put("hw_counters/out_of_buffer", "135");
	expect("LinkDowned +1, out_of_buffer +125", 2);
	assert_true(sl_counters_show(&before, &after, SL_SYMPTOM_LINK));
	assert_true(sl_counters_show(&before, &after, SL_SYMPTOM_NO_BUFFER));
	assert_false(sl_counters_show(&before, &after, SL_SYMPTOM_RETRY));
}

static void a_counter_at_its_maximum_is_called_saturated(void **state)
{
	put("counters/link_downed", "255");
	put("counters/port_rcv_errors", "65530");
	put("counters/symbol_error", "255");
	put("counters/port_xmit_wait", "4294967296");
	put("hw_counters/out_of_buffer", "4294967295");
	sl_counters_read(&before, device, 2);
	put("counters/port_rcv_errors", "65535");
	expect("LinkDowned (saturated), PortRcvErrors +5 (saturated)", 2);
}

static void a_counter_that_was_reset_counts_from_zero(void **state)
{
	put("counters/symbol_error", "900");
	sl_counters_read(&before, device, 2);
	put("counters/symbol_error", "4");
	expect("SymbolErrors +4", 1);
}

static void unreadable_counters_are_unknown_and_never_rise(void **state)
{
	put("counters/link_downed", "N/A (no PMA)");
	put("counters/symbol_error", "-1");
	put("counters/port_rcv_errors", "99999999999999999999999");
	put("counters/port_xmit_wait", "12x");
	sl_counters_read(&before, device, 2);
	assert_int_equal(before.present, 0);
	put("counters/link_downed", "9");
	expect("unknown", 0);
}

static void a_long_list_is_cut_within_its_buffer(void **state)
{
	struct sl_counters full = {0};
	char text[40];

	for (int id = 0; id < SL_COUNTERS; id++)
		sl_counter_set(&full, id, 1, 64);
	for (size_t len = 0; len < sizeof(text); len++) {
		memset(text, '#', sizeof(text));
		assert_int_equal(sl_counters_describe(NULL, &full, text, len),
				 SL_COUNTERS);
		assert_int_equal(text[len], '#');
		if (len >= 4)
			assert_string_equal(text + len - 4, "...");
	}
}

#define TEST(name)                                                             \
	cmocka_unit_test_setup_teardown(name, make_device, remove_device)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_counters_that_rose_are_listed),
		TEST(a_counter_at_its_maximum_is_called_saturated),
		TEST(a_counter_that_was_reset_counts_from_zero),
		TEST(unreadable_counters_are_unknown_and_never_rise),
		TEST(a_long_list_is_cut_within_its_buffer),
	};

	return cmocka_run_group_tests_name("counters", tests, NULL, NULL);
}
