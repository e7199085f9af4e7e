/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Posts receives, peeks and claims, and cancels them. */
#include "stress.h"

/*
 * The provider can leave the first three out of its hash, but not all of them.
 */
static uint64_t random_ignore(struct worker *worker)
{
	static const uint64_t masks[] = {2, 1ULL << 40, 0x31, 0xff, UINT64_MAX};

	return roll(worker, 2) ? 0 : masks[roll(worker, COUNT(masks))];
}

/* It has room for a message's id at least. */
static void choose_buffer(struct op *op, size_t count)
{
	struct worker *worker = op->member->worker;
	uint32_t size = roll(worker, 5) ? MIN(12 * eager_size, MAX_SIZE)
					: random_size(worker);

	buffer_lay_out(worker, &op->buffer, MAX(size, sizeof(uint32_t)), count);
}

/* Makes one that takes any message of @kind. */
static struct op *receive_new(struct member *member, uint64_t kind)
{
	struct worker *worker = member->worker;
	struct op *op = member_free_op(member, member->receives,
				       &member->next_receive, 0);

	if (!op)
		return NULL;
	op->kind = OP_RECEIVE;
	op->flags = kind | FI_RECV;
	op->peer = ANYONE;
	op->tag = 0;
	op->ignore = UINT64_MAX;
	op->serial = ++member->last_serial;
	op->cancel_asked = op->was_cancelled = op->is_taken = false;
	op->peeked_size = SIZE_MAX;
	op->filled = op->filled_to = 0;
	op->has_hole = false;
	choose_buffer(op, roll(worker, 3) ? 1 : 1 + roll(worker, MAX_PIECES));
	return op;
}

static bool call_receive(struct op *op, uint64_t flags)
{
	struct member *member = op->member;
	struct buffer *buffer = &op->buffer;
	fi_addr_t from =
		op->peer == ANYONE ? FI_ADDR_UNSPEC : (fi_addr_t) op->peer;
	bool is_plain = !flags && buffer->count == 1 && roll(member->worker, 2);
	struct fi_msg_tagged tagged = {buffer->pieces,
				       member->descs,
				       buffer->count,
				       from,
				       op->tag,
				       op->ignore,
				       op,
				       0};
	struct fi_msg msg = {
		buffer->pieces, member->descs, buffer->count, from, op, 0};
	ssize_t ret;

	if (op->flags & FI_TAGGED)
		ret = is_plain ? fi_trecv(member->ep, buffer->bytes,
					  buffer->size, *msg.desc, from,
					  op->tag, op->ignore, op)
			       : fi_trecvmsg(member->ep, &tagged, flags);
	else
		ret = is_plain ? fi_recv(member->ep, buffer->bytes,
					 buffer->size, *msg.desc, from, op)
			       : fi_recvmsg(member->ep, &msg, flags);
	return TRY(ret, scarce_memory && ret == -FI_ENOMEM);
}

/* A discarded message has no bytes to name it, so it needs remote CQ data. */
static bool can_discard(const struct op *op)
{
	return op->tag & ~op->ignore & TAG_WITH_DATA;
}

static uint64_t choose_tagged_kind(struct op *op)
{
	switch (roll(op->member->worker, 10)) {
	case 0:
		op->kind = OP_PEEK;
		return FI_PEEK;
	case 1:
		op->kind = OP_CLAIM;
		return FI_PEEK | FI_CLAIM;
	case 2:
		if (!can_discard(op))
			return 0;
		op->kind = OP_DISCARD;
		return FI_PEEK | FI_DISCARD;
	default:
		return 0;
	}
}

bool post_receive(struct member *member)
{
	struct worker *worker = member->worker;
	bool tagged = roll(worker, 4);
	struct op *op = receive_new(member, tagged ? FI_TAGGED : FI_MSG);
	uint64_t flags = 0;

	if (!op)
		return false;
	if (roll(worker, 2))
		op->peer = (int) roll(worker, MEMBERS);
	if (tagged) {
		op->tag = random_tag(worker);
		op->ignore = random_ignore(worker);
		flags = choose_tagged_kind(op);
	} else if (!roll(worker, 3)) {
		op->kind = OP_MULTI_RECEIVE;
		choose_buffer(op, 1);
		flags = FI_MULTI_RECV;
	}
	op->open = call_receive(op, flags);
	return op->open;
}

struct op *post_catch_all(struct member *member, uint64_t kind)
{
	struct op *op = receive_new(member, kind);

	MUST(op);
	op->open = call_receive(op, 0);
	return op->open ? op : NULL;
}

void hasten_receive(struct op *op)
{
	if (!op->open)
		return;
	if (op->kind == OP_CLAIMED) {
		bool discards = can_discard(op) && roll(op->member->worker, 2);

		if (call_receive(op, FI_CLAIM | (discards ? FI_DISCARD : 0)))
			op->kind = discards ? OP_DISCARD : OP_RECEIVE;
	} else if (op->kind < OP_PEEK && !op->cancel_asked) {
		op->cancel_asked = true;
		op->cancelled_late = op->member->worker->all_arrived;
		ALWAYS(fi_cancel(&op->member->ep->fid, op));
	}
}
