/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "rdm/match.h"

#define UNHASHED_BITS_MAX 4

static struct sl_match_msg **match_tag_list(struct sl_match *match,
					    uint64_t tag)
{
	return &match->by_tag[sl_match_bucket(match, SL_ANY_SOURCE, tag)];
}

static struct sl_match_msg **match_source_list(struct sl_match *match,
					       uint32_t source, uint64_t tag)
{
	return &match->by_source[sl_match_bucket(match, source, tag)];
}

static void match_hash_msg(struct sl_match *match, struct sl_match_msg *msg)
{
	struct sl_match_msg **of_tag = match_tag_list(match, msg->tag);
	struct sl_match_msg **of_source =
		match_source_list(match, msg->source, msg->tag);

	DL_APPEND2(*of_tag, msg, prev_of_tag, next_of_tag);
	DL_APPEND2(*of_source, msg, prev_of_source, next_of_source);
}

void sl_match_add_msg(struct sl_match *match, struct sl_match_msg *msg)
{
	DL_APPEND(match->messages, msg);
	match_hash_msg(match, msg);
}

void sl_match_remove_msg(struct sl_match *match, struct sl_match_msg *msg)
{
	struct sl_match_msg **of_tag = match_tag_list(match, msg->tag);
	struct sl_match_msg **of_source =
		match_source_list(match, msg->source, msg->tag);

	DL_DELETE(match->messages, msg);
	DL_DELETE2(*of_tag, msg, prev_of_tag, next_of_tag);
	DL_DELETE2(*of_source, msg, prev_of_source, next_of_source);
}

struct sl_match_msg *sl_match_find_msg(struct sl_match *match,
				       const struct sl_match_recv *recv)
{
	struct sl_match_msg *msg;

	if (!sl_match_can_hash(match, recv->ignore)) {
		msg = match->messages;
		while (msg && !sl_match_fits(recv, msg->source, msg->tag))
			msg = msg->next;
	} else if (recv->source == SL_ANY_SOURCE) {
		msg = *match_tag_list(match, recv->tag);
		while (msg && !sl_match_fits(recv, msg->source, msg->tag))
			msg = msg->next_of_tag;
	} else {
		msg = *match_source_list(match, recv->source, recv->tag);
		while (msg && !sl_match_fits(recv, msg->source, msg->tag))
			msg = msg->next_of_source;
	}
	return msg;
}

static int recv_compare_age(const struct sl_match_recv *a,
			    const struct sl_match_recv *b)
{
	return a->serial < b->serial ? -1 : 1;
}

static void match_rehash(struct sl_match *match)
{
	struct sl_match_recv *all = NULL, *recv, *next;
	struct sl_match_msg *msg;

	for (size_t i = 0; i < SL_MATCH_BUCKETS; i++) {
		DL_CONCAT(all, match->receives[i]);
		match->receives[i] = NULL;
	}
	DL_SORT(all, recv_compare_age);
	DL_FOREACH_SAFE(all, recv, next) {
		recv->list = &match->receives[sl_match_bucket(
			match, recv->source, recv->tag)];
		DL_APPEND(*recv->list, recv);
	}

	memset(match->by_tag, 0, sizeof(match->by_tag));
	memset(match->by_source, 0, sizeof(match->by_source));
	DL_FOREACH(match->messages, msg)
		match_hash_msg(match, msg);
}

bool sl_match_learn(struct sl_match *match, uint64_t ignore)
{
	uint64_t bits = match->unhashed_bits | ignore;

	if (__builtin_popcountll(bits) > UNHASHED_BITS_MAX)
		return false;
	match->unhashed_bits = bits;
	match_rehash(match);
	return true;
}

struct sl_match_recv *sl_match_find_recv_if(
	const struct sl_match *match,
	bool (*is_wanted)(const struct sl_match_recv *recv, const void *arg),
	const void *arg)
{
	struct sl_match_recv *best = NULL, *recv;

	for (size_t i = 0; i <= SL_MATCH_BUCKETS; i++) {
		recv = i < SL_MATCH_BUCKETS ? match->receives[i]
					    : match->wildcards;
		while (recv && !is_wanted(recv, arg))
			recv = recv->next;
		if (recv && (!best || recv->serial < best->serial))
			best = recv;
	}
	return best;
}

size_t sl_match_count_recvs(const struct sl_match *match)
{
	const struct sl_match_recv *recv;
	size_t count;

	DL_COUNT(match->wildcards, recv, count);
	for (size_t i = 0; i < SL_MATCH_BUCKETS; i++) {
		DL_FOREACH(match->receives[i], recv)
			count++;
	}
	return count;
}
