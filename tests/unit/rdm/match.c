/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The tables that match messages with receives, against two plain lists. */
#include "rdm/match.h"
#include "support/test.h"

#define SLOTS 300
#define ROUNDS 40
#define STEPS 3000
#define SOURCES 3

/* An age of 0 marks a free slot. */
struct model {
	struct sl_match match;
	struct sl_match_recv recvs[SLOTS];
	struct sl_match_msg msgs[SLOTS];
	uint64_t recv_ages[SLOTS], msg_ages[SLOTS], clock;
	unsigned int random;
	size_t matches;
};

/* What a run draws its tags and masks from. */
struct mix {
	uint64_t tag_bits;
	uint64_t masks[6];
};

static uint64_t roll(struct model *model, uint64_t limit)
{
	return rand_r(&model->random) % limit;
}

static uint64_t random_tag(struct model *model, const struct mix *mix)
{
	uint64_t tag = 0;

	for (int shift = 0; shift < 64; shift += 16)
		tag |= roll(model, 1 << 16) << shift;
	return tag & mix->tag_bits;
}

static bool fits(const struct sl_match_recv *recv,
		 const struct sl_match_msg *msg)
{
	return (recv->tag | recv->ignore) == (msg->tag | recv->ignore) &&
	       (!recv->source || recv->source == msg->source);
}

static int older(const uint64_t *ages, int best, int candidate)
{
	return ages[candidate] && (best < 0 || ages[candidate] < ages[best])
		       ? candidate
		       : best;
}

static void post(struct model *model, int slot)
{
	struct sl_match_recv *recv = &model->recvs[slot];
	int best = -1;

	for (int i = 0; i < SLOTS; i++) {
		if (fits(recv, &model->msgs[i]))
			best = older(model->msg_ages, best, i);
	}
	assert_ptr_equal(sl_match_find_msg(&model->match, recv),
			 best < 0 ? NULL : &model->msgs[best]);
	if (best < 0) {
		sl_match_add_recv(&model->match, recv);
		model->recv_ages[slot] = ++model->clock;
		return;
	}
	sl_match_remove_msg(&model->match, &model->msgs[best]);
	model->msg_ages[best] = 0;
	model->matches++;
}

static void arrive(struct model *model, int slot)
{
	struct sl_match_msg *msg = &model->msgs[slot];
	int best = -1;

	for (int i = 0; i < SLOTS; i++) {
		if (fits(&model->recvs[i], msg))
			best = older(model->recv_ages, best, i);
	}
	assert_ptr_equal(
		sl_match_find_recv(&model->match, msg->source, msg->tag),
		best < 0 ? NULL : &model->recvs[best]);
	if (best < 0) {
		sl_match_add_msg(&model->match, msg);
		model->msg_ages[slot] = ++model->clock;
		return;
	}
	sl_match_remove_recv(&model->match, &model->recvs[best]);
	model->recv_ages[best] = 0;
	model->matches++;
}

static bool has_source(const struct sl_match_recv *recv, const void *source)
{
	return recv->source == *(const uint32_t *) source;
}

static void cancel_oldest(struct model *model, uint32_t source)
{
	int best = -1;

	for (int i = 0; i < SLOTS; i++) {
		if (model->recvs[i].source == source)
			best = older(model->recv_ages, best, i);
	}
	assert_ptr_equal(
		sl_match_find_recv_if(&model->match, has_source, &source),
		best < 0 ? NULL : &model->recvs[best]);
	if (best >= 0) {
		sl_match_remove_recv(&model->match, &model->recvs[best]);
		model->recv_ages[best] = 0;
	}
}

/* The masks come in one by one, so that the tables are full when they learn. */
static void step(struct model *model, const struct mix *mix, int number)
{
	size_t masks = 1 + number * COUNT(mix->masks) / STEPS;
	uint32_t source = roll(model, SOURCES + 1);
	int slot = (int) roll(model, SLOTS);
	bool mostly_posts = number / 200 % 2;

	if (!roll(model, 30)) {
		cancel_oldest(model, source);
	} else if (!roll(model, 4) != mostly_posts) {
		if (model->recv_ages[slot])
			return;
		model->recvs[slot] = (struct sl_match_recv){
			.tag = random_tag(model, mix),
			.ignore = mix->masks[roll(model, masks)],
			.source = source};
		post(model, slot);
	} else if (!model->msg_ages[slot]) {
		model->msgs[slot] =
			(struct sl_match_msg){.tag = random_tag(model, mix),
					      .source = 1 + source % SOURCES};
		arrive(model, slot);
	}
}

static void each_takes_the_oldest_that_fits(void **state)
{
	for (unsigned int round = 0; round < ROUNDS; round++) {
		struct model *model = scratch(sizeof(*model));

		model->random = round;
		for (int number = 0; number < STEPS; number++)
			step(model, *state, number);
		REQUIRE(model->matches > STEPS / 100);
	}
}

static bool is_hashed(struct sl_match *match, uint64_t ignore)
{
	struct sl_match_recv *recv = scratch(sizeof(*recv));

	recv->ignore = ignore;
	sl_match_add_recv(match, recv);
	/* A message that does not fit it has it hashed. */
	assert_null(sl_match_find_recv(match, 1, UINT64_MAX));
	return recv->list != &match->wildcards;
}

static void four_ignored_bits_are_learned_and_no_more(void **state)
{
	struct sl_match *match = scratch(sizeof(*match));

	assert_false(is_hashed(match, 0x1f00));
	assert_true(is_hashed(match, 1ULL << 63));
	assert_false(is_hashed(match, 0xf));
	assert_true(is_hashed(match, 0x7));
	assert_false(is_hashed(match, 0x8));
	assert_true(is_hashed(match, 1ULL << 63 | 0x2));
	assert_true(is_hashed(match, 0));
}

static size_t fullest_bucket(uint32_t source_step, uint64_t tag_step)
{
	size_t *counts = scratch(SL_MATCH_BUCKETS * sizeof(*counts)), most = 0;
	struct sl_match *match = scratch(sizeof(*match));

	for (uint32_t i = 0; i < SL_MATCH_BUCKETS; i++) {
		size_t *count = &counts[sl_match_bucket(match, i * source_step,
							i * tag_step)];

		if (++*count > most)
			most = *count;
	}
	return most;
}

/* MPI libraries put a counter, such as a rank, at any place in the tag. */
static void consecutive_tags_and_sources_spread_over_the_buckets(void **state)
{
	assert_in_range(fullest_bucket(1, 0), 1, 16);
	for (int shift = 0; shift <= 64 - SL_MATCH_BITS; shift++)
		assert_in_range(fullest_bucket(0, 1ULL << shift), 1, 16);
}

int main(int argc, char **argv)
{
	static const struct mix exact = {0x1f, {0}};
	static const struct mix learned = {
		0xc000000000000107, {0, 1ULL << 63, 1, 0x101, 1ULL << 62}};
	static const struct mix wild = {0x3f,
					{0, 1, 0x3e, 0xe, 0x10, UINT64_MAX}};
	static const struct mix colliding = {0x0101010101010107, {0, 0, 0, 3}};
	const struct CMUnitTest tests[] = {
		TEST_WITH(each_takes_the_oldest_that_fits, "exact tags",
			  &exact),
		TEST_WITH(each_takes_the_oldest_that_fits, "learned bits",
			  &learned),
		TEST_WITH(each_takes_the_oldest_that_fits, "wide masks too",
			  &wild),
		TEST_WITH(each_takes_the_oldest_that_fits, "shared buckets",
			  &colliding),
		TEST(four_ignored_bits_are_learned_and_no_more),
		TEST(consecutive_tags_and_sources_spread_over_the_buckets),
	};

	return RUN_TESTS(tests, argc, argv);
}
