/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Matches messages with receives, by source and tag. An arriving message takes
 * the oldest receive that fits it, and a new receive the oldest message.
 *
 * Both are kept in hash tables, so the cost does not grow with the number of
 * those that do not fit. MPI libraries ignore one or two protocol bits in every
 * receive. So the tables learn up to four such bits, and leave them out of the
 * hash. A receive that ignores other bits is kept in a list.
 */
#ifndef SL_MATCH_H
#define SL_MATCH_H

#include "base/common.h"

#define SL_ANY_SOURCE 0
#define SL_MATCH_BITS 10
#define SL_MATCH_BUCKETS (1U << SL_MATCH_BITS)

struct sl_match_recv {
	struct sl_match_recv *prev, *next;
	struct sl_match_recv **list; /* the one that it is in */
	uint64_t tag, ignore;
	uint64_t serial;
	uint32_t source; /* a peer's number, or SL_ANY_SOURCE */
};

/* A waiting message is in three lists, each in order of arrival. */
struct sl_match_msg {
	struct sl_match_msg *prev, *next;
	struct sl_match_msg *prev_of_tag, *next_of_tag;
	struct sl_match_msg *prev_of_source, *next_of_source;
	uint64_t tag;
	uint32_t source;
};

/* A zeroed one is empty. */
struct sl_match {
	uint64_t unhashed_bits;
	uint64_t serial;
	bool has_any_source, has_directed; /* such a receive has been hashed */
	struct sl_match_recv *wildcards;
	struct sl_match_msg *messages;
	struct sl_match_recv *receives[SL_MATCH_BUCKETS];
	struct sl_match_msg *by_tag[SL_MATCH_BUCKETS];
	struct sl_match_msg *by_source[SL_MATCH_BUCKETS];
};

SL_INLINE unsigned int sl_match_bucket(const struct sl_match *match,
				       uint32_t source, uint64_t tag)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	uint64_t key =
		(tag & ~match->unhashed_bits) + ((uint64_t) source << 20);

	return key * golden_ratio >> (64 - SL_MATCH_BITS);
}

SL_INLINE bool sl_match_fits(const struct sl_match_recv *recv, uint32_t source,
			     uint64_t tag)
{
	return !((recv->tag ^ tag) & ~recv->ignore) &&
	       (recv->source == SL_ANY_SOURCE || recv->source == source);
}

/* Returns whether a receive with @ignore can be hashed, and learns if it may.
 */
bool sl_match_learn(struct sl_match *match, uint64_t ignore);

SL_INLINE bool sl_match_can_hash(struct sl_match *match, uint64_t ignore)
{
	return sl_likely(!(ignore & ~match->unhashed_bits)) ||
	       sl_match_learn(match, ignore);
}

/* The caller has set the tag, ignore and source of @recv. */
SL_INLINE void sl_match_add_recv(struct sl_match *match,
				 struct sl_match_recv *recv)
{
	struct sl_match_recv **list = &match->wildcards, *head;

	if (sl_match_can_hash(match, recv->ignore)) {
		list = &match->receives[sl_match_bucket(match, recv->source,
							recv->tag)];
		if (recv->source == SL_ANY_SOURCE)
			match->has_any_source = true;
		else
			match->has_directed = true;
	}
	recv->serial = match->serial++;
	recv->list = list;
	head = *list;
	DL_APPEND(head, recv);
	*list = head;
}

SL_INLINE void sl_match_remove_recv(struct sl_match_recv *recv)
{
	struct sl_match_recv *head = *recv->list;

	DL_DELETE(head, recv);
	*recv->list = head;
}

/* Returns the older of @best, which may be NULL, and the first fit in @list. */
SL_INLINE struct sl_match_recv *sl_match_search(struct sl_match_recv *list,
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

/* Returns the receive for a message, or NULL. It stays in the table. */
SL_INLINE struct sl_match_recv *
sl_match_find_recv(const struct sl_match *match, uint32_t source, uint64_t tag)
{
	struct sl_match_recv *best = NULL;

	if (match->has_directed)
		best = sl_match_search(
			match->receives[sl_match_bucket(match, source, tag)],
			best, source, tag);
	if (match->has_any_source)
		best = sl_match_search(match->receives[sl_match_bucket(
					       match, SL_ANY_SOURCE, tag)],
				       best, source, tag);
	if (sl_unlikely(match->wildcards))
		best = sl_match_search(match->wildcards, best, source, tag);
	return best;
}

/* Returns the oldest receive for which @is_wanted is true, or NULL. */
struct sl_match_recv *sl_match_find_recv_if(
	const struct sl_match *match,
	bool (*is_wanted)(const struct sl_match_recv *recv, const void *arg),
	const void *arg);

/* Counts the receives, slowly. It is for assertions. */
size_t sl_match_count_recvs(const struct sl_match *match);

/* The caller has set the tag and source of @msg. */
void sl_match_add_msg(struct sl_match *match, struct sl_match_msg *msg);
void sl_match_remove_msg(struct sl_match *match, struct sl_match_msg *msg);

/* Returns the message for @recv, or NULL. It stays in the table. */
struct sl_match_msg *sl_match_find_msg(struct sl_match *match,
				       const struct sl_match_recv *recv);

#endif /* SL_MATCH_H */
