/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Matches messages with receives, by source and tag. An arriving message takes
 * the oldest receive that fits it, and a new receive the oldest message.
 *
 * Both are kept in hash tables, so the cost does not grow with the number of
 * those that do not fit. MPI libraries ignore one or two protocol bits in every
 * receive. So the tables learn up to four such bits, and leave them out of the
 * hash. A receive that ignores other bits is kept in a list.
 *
 * Messages often come in the order of their receives. So a new receive only
 * joins a queue, and it is hashed when a message has to be matched past it.
 */
#ifndef SL_MATCH_H
#define SL_MATCH_H

#include "base/common.h"

#define SL_ANY_SOURCE 0
#define SL_MATCH_BITS 10
#define SL_MATCH_BUCKETS (1U << SL_MATCH_BITS)

struct sl_match_recv {
	struct sl_match_recv *prev, *next;
	struct sl_match_recv **list; /* the one that it is hashed into */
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
	size_t hashed; /* the receives in @receives and @wildcards */
	bool has_any_source, has_directed; /* such a receive has been hashed */
	/* These are newer than all the hashed ones. Only @next links them. */
	struct sl_match_recv *queued, *last_queued;
	struct sl_match_recv *wildcards;
	struct sl_match_msg *messages;
	struct sl_match_recv *receives[SL_MATCH_BUCKETS];
	struct sl_match_msg *by_tag[SL_MATCH_BUCKETS];
	struct sl_match_msg *by_source[SL_MATCH_BUCKETS];
};

SL_INLINE unsigned int sl_match_bucket(const struct sl_match *match,
				       uint32_t source, uint64_t tag)
{
	return sl_hash((tag & ~match->unhashed_bits) +
			       ((uint64_t) source << 20),
		       SL_MATCH_BITS);
}

SL_INLINE bool sl_match_fits(const struct sl_match_recv *recv, uint32_t source,
			     uint64_t tag)
{
	return !((recv->tag ^ tag) & ~recv->ignore) &&
	       (recv->source == SL_ANY_SOURCE || recv->source == source);
}

/* The caller has set the tag, ignore and source of @recv. */
SL_INLINE void sl_match_add_recv(struct sl_match *match,
				 struct sl_match_recv *recv)
{
	recv->next = NULL;
	if (match->queued)
		match->last_queued->next = recv;
	else
		match->queued = recv;
	match->last_queued = recv;
}

/* Takes out a receive that one of the functions below has just returned. */
SL_INLINE void sl_match_remove_recv(struct sl_match *match,
				    struct sl_match_recv *recv)
{
	if (sl_likely(recv == match->queued)) {
		match->queued = recv->next;
		return;
	}
	DL_DELETE(*recv->list, recv);
	match->hashed--;
}

/* Serves sl_match_find_recv(). */
struct sl_match_recv *sl_match_search(struct sl_match *match, uint32_t source,
				      uint64_t tag);

/* Returns the receive for a message, or NULL. It stays in the table. */
SL_INLINE struct sl_match_recv *
sl_match_find_recv(struct sl_match *match, uint32_t source, uint64_t tag)
{
	struct sl_match_recv *first = match->queued;

	if (sl_likely(!match->hashed && first &&
		      sl_match_fits(first, source, tag)))
		return first;
	return sl_match_search(match, source, tag);
}

/* Returns the oldest receive for which @is_wanted is true, or NULL. */
struct sl_match_recv *sl_match_find_recv_if(
	struct sl_match *match,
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
