/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <utlist.h>

#include "test.h"

struct deferred {
	int (*undo)(void *arg);
	void *arg;
	struct deferred *next;
};

struct variable {
	const char *name;
	char *value;
};

static struct deferred *deferred;
static int real_stderr = -1;

void test_select(int argc, char **argv)
{
	/* Keeps results in step with stderr, and saves them from a crash. */
	setvbuf(stdout, NULL, _IOLBF, 0);
	/*
	 * The stall timer wakes every CQ's sleeper four times in each timeout,
	 * which would hide a lost wake-up. So would the check for re-routes.
	 * Tests of either set their own.
	 */
	setenv("FI_OFI_SL_PATH_CACHE_AGE", "24h", 1);
	setenv("FI_OFI_SL_STALL_TIMEOUT", "1h", 1);
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
}

static void restore_stderr(void)
{
	if (real_stderr < 0)
		return;
	dup2(real_stderr, STDERR_FILENO);
	close(real_stderr);
	real_stderr = -1;
}

int test_end(void **state)
{
	int failed = 0;

	restore_stderr();
	while (deferred) {
		struct deferred step = *deferred;
		int ret;

		free(deferred);
		deferred = step.next;
		ret = step.undo(step.arg);
		if (ret) {
			printf("# cleaning up: %s\n", fi_strerror(abs(ret)));
			failed = -1;
		}
	}
	return failed;
}

void test_fail(const char *file, int line, const char *fmt, ...)
{
	va_list args;

	restore_stderr();
	printf("# %s:%d: ", file, line);
	va_start(args, fmt);
	vprintf(fmt, args);
	va_end(args);
	putchar('\n');
	fail();
	abort();
}

void test_skip(const char *reason)
{
	printf("# skipping, as %s\n", reason);
	skip();
	abort();
}

static const char *meaning(long ret)
{
	return ret < 0 ? fi_strerror((int) -ret) : "no error";
}

void test_returns(long got, long want, const char *call, const char *file,
		  int line)
{
	if (got != want)
		test_fail(file, line, "%s gave %ld (%s), not %ld (%s)", call,
			  got, meaning(got), want, meaning(want));
}

void test_contains(const char *text, const char *part, const char *file,
		   int line)
{
	if (!text || !strstr(text, part))
		test_fail(file, line, "\"%s\" is not in \"%s\"", part,
			  text ? text : "");
}

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void waiter_pause(struct waiter *waiter, const char *condition,
		  const char *file, int line)
{
	if (!waiter->rounds++)
		waiter->deadline = now_ms() + PATIENCE_MS;
	else if (now_ms() > waiter->deadline)
		test_fail(file, line, "still %s after %d ms", condition,
			  PATIENCE_MS);

	/* A software device needs the processor that this thread would burn. */
	if (waiter->rounds < 16)
		sched_yield();
	else
		usleep(200);
}

void defer(int (*undo)(void *arg), void *arg)
{
	struct deferred *step = malloc(sizeof(*step));

	REQUIRE(step);
	*step = (struct deferred){undo, arg, deferred};
	deferred = step;
}

static int free_memory(void *memory)
{
	free(memory);
	return 0;
}

void *scratch(size_t size)
{
	void *memory = NULL;

	REQUIRE(!posix_memalign(&memory, sysconf(_SC_PAGESIZE), size));
	defer(free_memory, memory);
	return memset(memory, 0, size);
}

static int close_fid(void *fid)
{
	return fi_close(fid);
}

void own(struct fid *fid)
{
	defer(close_fid, fid);
}

void disown(struct fid *fid)
{
	struct deferred *step;

	LL_FOREACH(deferred, step) {
		if (step->undo == close_fid && step->arg == fid)
			break;
	}
	REQUIRE(step);
	LL_DELETE(deferred, step);
	free(step);
}

void close_now(struct fid *fid)
{
	OK(fi_close(fid));
	disown(fid);
}

static int free_info(void *info)
{
	fi_freeinfo(info);
	return 0;
}

struct fi_info *own_info(struct fi_info *info)
{
	REQUIRE(info);
	defer(free_info, info);
	return info;
}

static int put_env(const char *name, const char *value)
{
	return (value ? setenv(name, value, 1) : unsetenv(name)) ? -errno : 0;
}

static int restore_env(void *arg)
{
	struct variable *old = arg;
	int ret = put_env(old->name, old->value);

	free(old->value);
	return ret;
}

void set_env(const char *name, const char *value)
{
	struct variable *old = scratch(sizeof(*old));
	const char *current = getenv(name);

	old->name = name;
	old->value = current ? strdup(current) : NULL;
	defer(restore_env, old);
	OK(put_env(name, value));
}

void capture_start(void)
{
	int file = memfd_create("stderr", 0);

	REQUIRE(file >= 0 && real_stderr < 0);
	real_stderr = dup(STDERR_FILENO);
	REQUIRE(real_stderr >= 0 && dup2(file, STDERR_FILENO) >= 0);
	close(file);
}

bool capture_has(const char *part)
{
	static char text[65536];
	ssize_t size = pread(STDERR_FILENO, text, sizeof(text), 0);

	REQUIRE(real_stderr >= 0 && size >= 0);
	return memmem(text, size, part, strlen(part));
}

const char *capture_stop(void)
{
	off_t size = lseek(STDERR_FILENO, 0, SEEK_END);
	char *text;

	REQUIRE(real_stderr >= 0 && size >= 0);
	text = scratch(size + 1);
	REQUIRE(pread(STDERR_FILENO, text, size, 0) == size);
	restore_stderr();
	return text;
}

int open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	REQUIRE(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}
