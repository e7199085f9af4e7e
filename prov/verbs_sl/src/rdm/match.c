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

/*
 * Returns whether a receive with @ignore can be hashed, and learns if it may.
 */
static bool match_can_hash(struct sl_match *match, uint64_t ignore)
{
	uint64_t bits = match->unhashed_bits | ignore;

	if (sl_likely(bits == match->unhashed_bits))
		return true;
	if (__builtin_popcountll(bits) > UNHASHED_BITS_MAX)
		return false;
	match->unhashed_bits = bits;
	match_rehash(match);
	return true;
}

struct sl_match_msg *sl_match_find_msg(struct sl_match *match,
				       const struct sl_match_recv *recv)
{
	struct sl_match_msg *msg;

	if (!match_can_hash(match, recv->ignore)) {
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

/* Moves the oldest queued receive into its list. */
static void match_hash_first_queued(struct sl_match *match)
{
	struct sl_match_recv *recv = match->queued;

	match->queued = recv->next;
	recv->list = &match->wildcards;
	if (match_can_hash(match, recv->ignore)) {
		recv->list = &match->receives[sl_match_bucket(
			match, recv->source, recv->tag)];
		if (recv->source == SL_ANY_SOURCE)
			match->has_any_source = true;
		else
			match->has_directed = true;
	}
	recv->serial = match->serial++;
	DL_APPEND(*recv->list, recv);
	match->hashed++;
}

/* Returns the older of @best, which may be NULL, and the first fit in @list. */
SL_INLINE struct sl_match_recv *list_search(struct sl_match_recv *list,
					    struct sl_match_recv *best,
					    uint32_t source, uint64_t tag)
{
	for (; list && (!best || list->serial < best->serial);
	     list = list->next) {
		if (sl_match_fits(list, source, tag))
			return list;
	}
	return best;
}

static SL_NOINLINE struct sl_match_recv *
match_search_queue(struct sl_match *match, uint32_t source, uint64_t tag)
{
	while (match->queued && !sl_match_fits(match->queued, source, tag))
		match_hash_first_queued(match);
	return match->queued;
}

struct sl_match_recv *sl_match_search(struct sl_match *match, uint32_t source,
				      uint64_t tag)
{
	struct sl_match_recv *best = NULL;

	if (match->has_directed)
		best = list_search(
			match->receives[sl_match_bucket(match, source, tag)],
			best, source, tag);
	if (match->has_any_source)
		best = list_search(match->receives[sl_match_bucket(
					   match, SL_ANY_SOURCE, tag)],
				   best, source, tag);
	best = list_search(match->wildcards, best, source, tag);
	return best ? best : match_search_queue(match, source, tag);
}

struct sl_match_recv *sl_match_find_recv_if(
	struct sl_match *match,
	bool (*is_wanted)(const struct sl_match_recv *recv, const void *arg),
	const void *arg)
{
	struct sl_match_recv *best = NULL, *recv;

	while (match->queued)
		match_hash_first_queued(match);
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

	LL_COUNT(match->queued, recv, count);
	return count + match->hashed;
}
