/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tests the node's cache by itself. Its locks belong to a descriptor, so each
 * open cache here stands for a process.
 */
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "path/node/cache.h"

#include "common.h"

#define MS ((int64_t) SL_NS_PER_MS)

static char name[32];

static int close_cache(void *arg)
{
	struct sl_node_cache *cache = arg;

	if (cache->watch.file)
		sl_node_cache_close(cache);
	cache->watch.file = NULL;
	return 0;
}

static struct sl_node_cache *open_cache(void)
{
	struct sl_node_cache *cache = scratch(sizeof(*cache));
	struct sl_reason why;

	if (sl_node_cache_open(cache, name, &why))
		FAIL("%s", why.text);
	defer(close_cache, cache);
	return cache;
}

static int remove_file(void *path)
{
	remove(path);
	return 0;
}

/* Returns the names that the cache will use. Neither file exists yet. */
static struct sl_node_file *names(void)
{
	struct sl_node_cache *cache = open_cache();

	close_cache(cache);
	defer(remove_file, cache->file.path);
	defer(remove_file, cache->file.fifo_path);
	return &cache->file;
}

static const struct sl_cache_key *key(int to)
{
	static struct sl_cache_key key;

	key = (struct sl_cache_key){.sgid = gid(1), .dgid = gid(to)};
	return &key;
}

/* The record's DLID is @value. */
static void store(struct sl_node_cache *cache, int to, int value, int64_t asked)
{
	sl_node_cache_store(cache, key(to),
			    &(struct sl_node_answer){.asked = asked,
						     .answered = asked,
						     .record.dlid = value});
}

static int find(struct sl_node_cache *cache, int to)
{
	struct sl_node_answer answer;

	return sl_node_cache_find(cache, key(to), &answer) ? answer.record.dlid
							   : -1;
}

static void an_answer_is_found_by_its_whole_key_but_the_port(void **state)
{
	struct sl_node_cache *first = open_cache(), *second = open_cache();
	struct sl_node_answer answer;

	store(first, 2, 7, 100);
	for (size_t i = 0; i < sizeof(struct sl_cache_key); i++) {
		struct sl_cache_key other = *key(2);

		((char *) &other)[i] ^= 1;
		RETURNS(sl_node_cache_find(second, &other, &answer),
			other.port != 0);
	}
	RETURNS(find(second, 2), 7);
}

static void an_older_answer_does_not_replace_a_newer_one(void **state)
{
	struct sl_node_cache *cache = open_cache();

	store(cache, 2, 7, 200);
	store(cache, 2, 8, 100);
	RETURNS(find(cache, 2), 7);
	store(cache, 2, 9, 300);
	RETURNS(find(cache, 2), 9);
}

static void an_answer_from_the_future_is_not_used(void **state)
{
	struct sl_node_cache *cache = open_cache();

	store(cache, 2, 7, sl_now_ns() + 3600000 * MS);
	RETURNS(find(cache, 2), -1);
	store(cache, 2, 8, 100);
	RETURNS(find(cache, 2), 8);
}

static void forgetting_marks_only_an_earlier_answer(void **state)
{
	struct sl_node_cache *cache = open_cache();
	struct sl_node_answer answer;

	store(cache, 2, 7, 200);
	sl_node_cache_forget(cache, key(2), 199);
	REQUIRE(sl_node_cache_find(cache, key(2), &answer));
	REQUIRE(!answer.forgotten);
	sl_node_cache_forget(cache, key(2), 200);
	REQUIRE(sl_node_cache_find(cache, key(2), &answer));
	REQUIRE(answer.forgotten);
}

static void the_paths_to_4000_hosts_fit(void **state)
{
	struct sl_node_cache *cache = open_cache();
	int lost = 0;

	for (int to = 2; to < 4002; to++)
		store(cache, to, to, to);
	for (int to = 2; to < 4002; to++)
		lost += find(cache, to) != to;
	printf("# %d were dropped\n", lost);
	assert_in_range(lost, 0, 4);
}

static void a_full_cache_drops_old_answers_and_does_not_grow(void **state)
{
	struct sl_node_cache *cache = open_cache();
	off_t size = lseek(cache->file.fd, 0, SEEK_END);

	for (int to = 2; to < 50000; to++)
		store(cache, to, to, to);
	RETURNS(find(cache, 2), -1);
	for (int to = 49500; to < 50000; to++)
		RETURNS(find(cache, to), to);
	RETURNS(lseek(cache->file.fd, 0, SEEK_END), size);
}

/* Returns the offset of the first block in use. */
static off_t find_block(struct sl_node_cache *cache,
			struct sl_node_block *block)
{
	for (off_t at = 0;; at += sizeof(*block)) {
		RETURNS(pread(cache->file.fd, block, sizeof(*block), at),
			sizeof(*block));
		if (block->version)
			return at;
	}
}

static void put_block(struct sl_node_cache *cache, off_t at,
		      const struct sl_node_block *block)
{
	RETURNS(pwrite(cache->file.fd, block, sizeof(*block), at),
		sizeof(*block));
}

static void an_entry_with_any_bit_changed_is_not_used(void **state)
{
	struct sl_node_cache *cache = open_cache();
	struct sl_node_block good, bad;
	off_t at;

	store(cache, 2, 7, 100);
	at = find_block(cache, &good);
	for (size_t bit = 0; bit < 8 * sizeof(good); bit++) {
		bad = good;
		((uint8_t *) &bad)[bit / 8] ^= 1 << bit % 8;
		put_block(cache, at, &bad);
		RETURNS(find(cache, 2), -1);
	}
	put_block(cache, at, &good);
	RETURNS(find(cache, 2), 7);
}

static void an_entry_of_another_version_is_not_used(void **state)
{
	struct sl_node_cache *cache = open_cache();
	struct sl_node_block block;
	off_t at;

	store(cache, 2, 7, 100);
	at = find_block(cache, &block);
	for (int version = SL_NODE_VERSION + 1; version >= SL_NODE_VERSION;
	     version--) {
		block.version = version;
		block.checksum = sl_node_hash(
			&block, offsetof(struct sl_node_block, checksum));
		put_block(cache, at, &block);
		RETURNS(find(cache, 2), version == SL_NODE_VERSION ? 7 : -1);
	}
}

static void a_truncated_file_loses_its_entries_and_goes_on(void **state)
{
	struct sl_node_cache *cache = open_cache();
	struct sl_node_block block;
	off_t at;

	store(cache, 2, 7, 100);
	at = find_block(cache, &block);
	OK(ftruncate(cache->file.fd, at + sizeof(block) - 1));
	RETURNS(find(cache, 2), -1);
	OK(ftruncate(cache->file.fd, 0));
	RETURNS(find(cache, 2), -1);
	store(cache, 2, 8, 200);
	RETURNS(find(cache, 2), 8);
}

static void expect_refusal(const char *path, const char *cause)
{
	int descriptors = open_descriptors();
	struct sl_node_cache cache;
	struct sl_reason why;
	struct stat status;

	REQUIRE(sl_node_cache_open(&cache, name, &why) < 0);
	CONTAINS(why.text, path);
	CONTAINS(why.text, cause);
	RETURNS(open_descriptors(), descriptors);
	/* What was there is left as it was. */
	OK(lstat(path, &status));
	REQUIRE(!S_ISREG(status.st_mode) || !status.st_size);
	OK(remove(path));
}

/* The test's state says whether it plants the FIFO or the file. */
static const char *path_to_plant(void **state)
{
	return *state ? names()->fifo_path : names()->path;
}

static void plant(const char *path, bool fifo, mode_t mode)
{
	OK(mknod(path, fifo ? S_IFIFO : S_IFREG, 0));
	OK(chmod(path, mode));
}

static void a_link_is_not_followed(void **state)
{
	const char *path = path_to_plant(state);
	char *target = scratch(256);

	snprintf(target, 256, "%s.target", path);
	defer(remove_file, target);
	OK(symlink(target, path));
	expect_refusal(path, "symbolic link");
	REQUIRE(access(target, F_OK));

	plant(target, *state, 0600);
	OK(link(target, path));
	expect_refusal(path, "second name");
}

static void a_file_of_another_type_or_mode_is_not_used(void **state)
{
	const char *path = path_to_plant(state);

	plant(path, !*state, 0600);
	expect_refusal(path, "wrong type");
	plant(path, *state, 0660);
	expect_refusal(path, "other users");
	OK(mkdir(path, 0700));
	expect_refusal(path, "directory");
}

static void another_users_file_is_not_used(void **state)
{
	const char *path = path_to_plant(state);

	plant(path, *state, 0600);
	if (chown(path, geteuid() + 1, -1))
		test_skip("only root can give a file away");
	expect_refusal(path, "another user");
}

static void the_last_to_close_removes_the_files(void **state)
{
	struct sl_node_cache *first = open_cache(), *second = open_cache();

	close_cache(first);
	OK(access(first->file.path, F_OK));
	OK(access(first->file.fifo_path, F_OK));
	close_cache(second);
	REQUIRE(access(first->file.path, F_OK));
	REQUIRE(access(first->file.fifo_path, F_OK));
}

static void closing_a_removed_file_leaves_its_successor(void **state)
{
	struct sl_node_cache *first = open_cache();

	OK(unlink(first->file.path));
	OK(unlink(first->file.fifo_path));
	open_cache();
	close_cache(first);
	OK(access(first->file.path, F_OK));
	OK(access(first->file.fifo_path, F_OK));
}

static void a_file_that_stays_locked_is_not_waited_for(void **state)
{
	struct sl_node_cache *stopped = open_cache();
	struct sl_node_cache cache;
	struct sl_reason why;

	OK(sl_node_file_lock(&stopped->file, F_WRLCK, SL_NODE_LOCK_OPEN, 1));
	RETURNS(sl_node_cache_open(&cache, name, &why), -FI_EAGAIN);
}

static void a_claim_ends_with_its_release_or_its_process(void **state)
{
	struct sl_node_cache *first = open_cache(), *second = open_cache();

	REQUIRE(sl_node_cache_claim(first, key(2), 0));
	REQUIRE(!sl_node_cache_claim(second, key(2), 0));
	REQUIRE(sl_node_cache_claim(second, key(3), 0));
	sl_node_cache_release(first, key(2));
	REQUIRE(sl_node_cache_claim(second, key(2), 0));
	REQUIRE(!sl_node_cache_claim(first, key(2), 0));
	close_cache(second);
	REQUIRE(sl_node_cache_claim(first, key(2), 0));
}

static void a_claim_that_is_not_renewed_goes_to_one_other(void **state)
{
	struct sl_node_cache *first = open_cache(), *second = open_cache();
	struct sl_node_cache *third = open_cache();

	REQUIRE(sl_node_cache_claim(first, key(2), 5000 * MS));
	REQUIRE(sl_node_cache_claim(first, key(2), 5900 * MS));
	REQUIRE(!sl_node_cache_claim(second, key(2), 6900 * MS));
	REQUIRE(sl_node_cache_claim(second, key(2), 6950 * MS));
	REQUIRE(!sl_node_cache_claim(third, key(2), 6950 * MS));
	REQUIRE(!sl_node_cache_claim(first, key(2), 7000 * MS));
}

static bool is_asked_to_confirm(struct sl_node_cache *cache)
{
	struct pollfd fd = {sl_node_watch_fd(&cache->watch), POLLIN, 0};

	return poll(&fd, 1, 0) == 1;
}

static void confirm(struct sl_node_cache *from, struct sl_node_cache *to)
{
	REQUIRE(sl_node_watch_is_pending(&to->watch));
	REQUIRE(is_asked_to_confirm(from) && !is_asked_to_confirm(to));
	REQUIRE(sl_node_watch_take_requests(&from->watch));
	REQUIRE(!is_asked_to_confirm(from));
	sl_node_watch_confirm(&from->watch, sl_now_ns());
	sl_node_watch_poll(&to->watch, to->watch.since);
	REQUIRE(!sl_node_watch_is_pending(&to->watch));
}

static void a_confirmation_is_passed_from_process_to_process(void **state)
{
	struct sl_node_cache *first = open_cache(), *second = open_cache();
	struct sl_node_cache *third;

	confirm(first, second);
	close_cache(first);
	third = open_cache();
	confirm(second, third);
	RETURNS(third->watch.since, first->watch.since);
}

static void a_confirmation_reaches_back_only_to_the_last_event(void **state)
{
	struct sl_node_cache *first = open_cache(), *second;
	int64_t event = sl_now_ns();

	sl_node_watch_note_event(&first->watch, event);
	second = open_cache();
	confirm(first, second);
	RETURNS(second->watch.since, event);
}

static void a_confirmation_does_not_undo_an_event(void **state)
{
	struct sl_node_cache *first = open_cache(), *second = open_cache();
	int64_t event = sl_now_ns();

	sl_node_watch_note_event(&second->watch, event);
	sl_node_watch_confirm(&first->watch, sl_now_ns());
	sl_node_watch_poll(&second->watch, sl_now_ns());
	RETURNS(second->watch.since, event);
}

static void a_stopped_process_confirms_nothing(void **state)
{
	struct sl_node_cache *stopped = open_cache(), *second;
	int64_t start;

	sl_node_watch_confirm(&stopped->watch, sl_now_ns() - 1);
	second = open_cache();
	start = second->watch.since;
	sl_node_watch_poll(&second->watch, start + 999 * MS);
	REQUIRE(sl_node_watch_is_pending(&second->watch));
	sl_node_watch_poll(&second->watch, start + 1000 * MS);
	REQUIRE(!sl_node_watch_is_pending(&second->watch));
	RETURNS(second->watch.since, start);
}

static void nobody_waits_for_a_process_that_has_gone(void **state)
{
	struct sl_node_cache *first = open_cache(), *second = open_cache();
	int64_t start = second->watch.since;

	REQUIRE(!sl_node_watch_is_pending(&first->watch));
	close_cache(first);
	sl_node_watch_poll(&second->watch, start);
	REQUIRE(!sl_node_watch_is_pending(&second->watch));
	RETURNS(second->watch.since, start);
}

#define FILE_AND_FIFO(test)                                                    \
	TEST_WITH(test, "file", 0), TEST_WITH(test, "FIFO", 1)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(an_answer_is_found_by_its_whole_key_but_the_port),
		TEST(an_older_answer_does_not_replace_a_newer_one),
		TEST(an_answer_from_the_future_is_not_used),
		TEST(forgetting_marks_only_an_earlier_answer),
		TEST(the_paths_to_4000_hosts_fit),
		TEST(a_full_cache_drops_old_answers_and_does_not_grow),
		TEST(an_entry_with_any_bit_changed_is_not_used),
		TEST(an_entry_of_another_version_is_not_used),
		TEST(a_truncated_file_loses_its_entries_and_goes_on),
		FILE_AND_FIFO(a_link_is_not_followed),
		FILE_AND_FIFO(a_file_of_another_type_or_mode_is_not_used),
		FILE_AND_FIFO(another_users_file_is_not_used),
		TEST(the_last_to_close_removes_the_files),
		TEST(closing_a_removed_file_leaves_its_successor),
		TEST(a_file_that_stays_locked_is_not_waited_for),
		TEST(a_claim_ends_with_its_release_or_its_process),
		TEST(a_claim_that_is_not_renewed_goes_to_one_other),
		TEST(a_confirmation_is_passed_from_process_to_process),
		TEST(a_confirmation_reaches_back_only_to_the_last_event),
		TEST(a_confirmation_does_not_undo_an_event),
		TEST(a_stopped_process_confirms_nothing),
		TEST(nobody_waits_for_a_process_that_has_gone),
	};

	snprintf(name, sizeof(name), "test%d", getpid());
	return RUN_TESTS(tests, argc, argv);
}
