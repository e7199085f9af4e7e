/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "mixed_run.h"

/* All messages have one tag, so each must meet its own receive by its order. */
#define TAG (1ULL << 42)
#define SPARE COUNT(steps) /* a receive that only a double could fill */

enum step_kind {
	INJECT,
	SEND,
	WRITE_DATA,
	WRITE,
	INJECT_WRITE,
	READ,
	FETCH_ADD
};

static const struct step {
	enum step_kind kind;
	size_t len;
} steps[] = {
	{INJECT, TINY}, {SEND, TINY},	    {FETCH_ADD, WORD},
	{SEND, 504},	{WRITE, TINY},	    {SEND, SEGMENTED},
	{READ, 3000},	{INJECT, 96},	    {WRITE_DATA, 104},
	{SEND, 140000}, {INJECT_WRITE, 16}, {FETCH_ADD, WORD},
	{WRITE, 3000},	{SEND, EAGER},	    {WRITE_DATA, EAGER},
	{INJECT, 2000}, {READ, TINY},	    {FETCH_ADD, WORD},
	{INJECT, TINY}, {SEND, 0},
};

/* The first word of rx is the target of the atomics. */
static size_t offset_of(size_t i)
{
	size_t offset = WORD;

	while (i--)
		offset += steps[i].len;
	return offset;
}

/* What the peer's step @i brings lands here. */
static char *landing(const struct node *node, size_t i)
{
	return (char *) node->rx + offset_of(i);
}

/* What the node's own step @i fetches lands here. */
static char *result(const struct node *node, size_t i)
{
	return landing(node, SPARE) + offset_of(i);
}

static const char *source(const struct mixed_run *run, const struct node *node,
			  size_t i)
{
	return message_of(node, run->number + i);
}

static bool is_message(size_t i)
{
	return steps[i].kind == INJECT || steps[i].kind == SEND;
}

static bool is_left_out(const struct mixed_run *run, size_t i)
{
	return !run->has_writes &&
	       (steps[i].kind == WRITE || steps[i].kind == INJECT_WRITE);
}

static void post_receive(struct node *node, size_t i, size_t len)
{
	OK(fi_trecv(node->ep, landing(node, i), len, node->desc, FI_ADDR_UNSPEC,
		    TAG, 0, context(i)));
}

static void side_start(struct mixed_side *side)
{
	memset(side->node->rx, 0, 2 * offset_of(SPARE));
	for (size_t i = 0; i < COUNT(steps); i++) {
		if (is_message(i))
			post_receive(side->node, i, steps[i].len);
		if (is_message(i) || steps[i].kind == WRITE_DATA)
			side->open_receives |= 1U << i;
	}
	post_receive(side->node, SPARE, WORD);
}

struct mixed_run mixed_start(struct pair pair, bool has_writes)
{
	static size_t runs;
	struct mixed_run run = {{{.node = pair.client, .peer = pair.server},
				 {.node = pair.server, .peer = pair.client}},
				has_writes,
				runs++};

	REQUIRE(2 * offset_of(SPARE) <= MIXED_WORDS * WORD);
	side_start(&run.sides[0]);
	side_start(&run.sides[1]);
	return run;
}

static ssize_t post_step(const struct mixed_run *run,
			 const struct mixed_side *side, size_t i)
{
	const struct node *node = side->node, *peer = side->peer;
	uint64_t target = remote(landing(peer, i));
	const char *data = source(run, node, i);
	size_t len = steps[i].len;

	switch (steps[i].kind) {
	case INJECT:
		return fi_tinject(node->ep, data, len, node->peer, TAG);
	case SEND:
		return fi_tsend(node->ep, data, len, node->desc, node->peer,
				TAG, context(i));
	case WRITE_DATA:
		return fi_writedata(node->ep, data, len, node->desc, i,
				    node->peer, target, peer->key, context(i));
	case WRITE:
		return fi_write(node->ep, data, len, node->desc, node->peer,
				target, peer->key, context(i));
	case INJECT_WRITE:
		return fi_inject_write(node->ep, data, len, node->peer, target,
				       peer->key);
	case READ:
		return fi_read(node->ep, result(node, i), len, node->desc,
			       node->peer, remote(source(run, peer, i)),
			       peer->key, context(i));
	default:
		return fi_fetch_atomic(node->ep, node->tx, 1, node->desc,
				       result(node, i), node->desc, node->peer,
				       remote(peer->rx), peer->key, FI_UINT64,
				       FI_SUM, context(i));
	}
}

static void side_post(const struct mixed_run *run, struct mixed_side *side)
{
	for (; side->posted < COUNT(steps); side->posted++) {
		size_t i = side->posted;
		ssize_t ret;

		if (is_left_out(run, i))
			continue;
		ret = post_step(run, side, i);
		if (ret == -FI_EAGAIN)
			return;
		OK(ret);
		if (steps[i].kind != INJECT && steps[i].kind != INJECT_WRITE)
			side->open_sends |= 1U << i;
	}
}

static void close_step(uint32_t *open, size_t i)
{
	if (i >= COUNT(steps) || !(*open & 1U << i))
		FAIL("step %zu has made an entry too many", i);
	*open &= ~(1U << i);
}

static void expect_data(const void *at, const void *sent, size_t i)
{
	if (memcmp(at, sent, steps[i].len) != 0)
		FAIL("the data of step %zu is wrong", i);
}

/* Each add is of word(0). */
static uint64_t sum_before(size_t i)
{
	uint64_t sum = 0;

	while (i--)
		sum += steps[i].kind == FETCH_ADD ? word(0) : 0;
	return sum;
}

static size_t step_of(const struct fi_cq_data_entry *entry)
{
	return entry->flags & FI_REMOTE_WRITE
		       ? entry->data
		       : (uintptr_t) entry->op_context - 1;
}

static void side_read(const struct mixed_run *run, struct mixed_side *side)
{
	struct fi_cq_data_entry entry;
	struct node *node = side->node;

	while (poll_entries(node->tx_cq, &entry, 1)) {
		size_t i = step_of(&entry);

		close_step(&side->open_sends, i);
		if (steps[i].kind == READ)
			expect_data(result(node, i), source(run, side->peer, i),
				    i);
		else if (steps[i].kind == FETCH_ADD)
			expect_data(result(node, i), &(uint64_t){sum_before(i)},
				    i);
	}
	while (poll_entries(node->rx_cq, &entry, 1)) {
		size_t i = step_of(&entry);

		close_step(&side->open_receives, i);
		assert_int_equal(entry.len, steps[i].len);
		expect_data(landing(node, i), source(run, side->peer, i), i);
	}
}

bool mixed_step(struct mixed_run *run)
{
	bool goes_on = false;

	for (struct mixed_side *side = run->sides; side < run->sides + 2;
	     side++) {
		side_post(run, side);
		side_read(run, side);
		goes_on |= side->posted < COUNT(steps) || side->open_sends ||
			   side->open_receives;
	}
	return goes_on;
}

void mixed_finish(struct mixed_run *run)
{
	for (struct mixed_side *side = run->sides; side < run->sides + 2;
	     side++) {
		struct node *node = side->node;

		await_arrival(side->peer, node);
		OK(fi_cancel(&node->ep->fid, context(SPARE)));
		expect_canceled(node->rx_cq, SPARE, 1);
		expect_no_entry(node->tx_cq);
		assert_int_equal(node->rx[0], sum_before(SPARE));
		for (size_t i = 0; i < COUNT(steps); i++) {
			if (steps[i].kind < READ && !is_left_out(run, i))
				expect_data(landing(node, i),
					    source(run, side->peer, i), i);
		}
	}
}

void mixed_run(struct pair pair, bool has_writes)
{
	struct mixed_run run = mixed_start(pair, has_writes);

	WAIT_WHILE(mixed_step(&run))
		continue;
	mixed_finish(&run);
}
