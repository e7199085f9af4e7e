/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The frame of an end-to-end test. Whatever a test opens, allocates or sets
 * through this library is undone when it ends, passed or failed, so one
 * failure does not spoil the tests after it. For the main thread only.
 */
#ifndef E2E_TEST_H
#define E2E_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* No wait is expected to take this long, even on a loaded emulator. */
#define PATIENCE_MS 60000

/* Rows of a cmocka table. TEST_WITH passes @param as *state. */
#define TEST(function) cmocka_unit_test_teardown(function, test_end)
#define TEST_WITH(function, label, param)                                      \
	{                                                                      \
#function " (" label ")", function, NULL, test_end,            \
			(void *) (param)                                       \
	}

/* Runs a table. The program's argument, if any, is a pattern of test names. */
#define RUN_TESTS(tests, argc, argv)                                           \
	(test_select(argc, argv), cmocka_run_group_tests(tests, NULL, NULL))

void test_select(int argc, char **argv);
int test_end(void **state);

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
_Noreturn void test_fail(const char *file, int line, const char *fmt, ...)
	__attribute__((format(printf, 3, 4)));
_Noreturn void test_skip(const char *reason);

/* Unlike cmocka's assertions, these name the call and the error. */
#define REQUIRE(condition) ((condition) ? (void) 0 : FAIL("%s", #condition))
#define RETURNS(call, want) test_returns(call, want, #call, __FILE__, __LINE__)
#define OK(call) RETURNS(call, 0)
void test_returns(long got, long want, const char *call, const char *file,
		  int line);

/* Repeats the statement after it while @condition holds, but not for ever. */
#define WAIT_WHILE(condition)                                                  \
	for (struct waiter waiter_ = {0}; condition;                           \
	     waiter_pause(&waiter_, #condition, __FILE__, __LINE__))
#define WAIT_UNTIL(condition)                                                  \
	WAIT_WHILE(!(condition))                                               \
	continue
struct waiter {
	unsigned int rounds;
	int64_t deadline;
};
void waiter_pause(struct waiter *waiter, const char *condition,
		  const char *file, int line);
int64_t now_ms(void);

/* Calls @undo when the test ends, latest first. Nonzero fails the test. */
void defer(int (*undo)(void *arg), void *arg);

/* Zeroed memory, on a page boundary. */
void *scratch(size_t size);

/* The test's end closes @fid, unless one of the next two is called. */
void own(struct fid *fid);
void disown(struct fid *fid);
void close_now(struct fid *fid);
struct fi_info *own_info(struct fi_info *info);

/* Sets an environment variable; NULL removes it. */
void set_env(const char *name, const char *value);

/* Collects what the process writes to stderr between the two calls. */
void capture_start(void);
const char *capture_stop(void);

/* Whether the first 64 KiB of what has been collected so far hold @part. */
bool capture_has(const char *part);

#define CONTAINS(text, part) test_contains(text, part, __FILE__, __LINE__)
void test_contains(const char *text, const char *part, const char *file,
		   int line);

int open_descriptors(void);

#endif /* E2E_TEST_H */
