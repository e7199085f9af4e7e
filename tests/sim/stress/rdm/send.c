/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Posts messages, RMA and atomics, through each of their calls. */
#include <rdma/fi_rma.h>

#include "stress.h"

/* Few, so that receives meet them. The bits differ in how they are ignored. */
uint64_t random_tag(struct worker *worker)
{
	return roll(worker, 4) | (uint64_t) roll(worker, 2) << 40;
}

/*
 * With scarce memory the CQs must not have to grow, or they would lose entries.
 */
static struct message *message_new(struct op *op, uint64_t kind)
{
	struct worker *worker = op->member->worker;
	uint32_t count = worker->message_count;

	if (count >= (scarce_memory ? 160 : MAX_MESSAGES))
		return NULL;
	op->pattern = worker->first_id + count;
	op->message = &worker->messages[count];
	*op->message = (struct message){.id = op->pattern,
					.size = op->buffer.size,
					.from = op->member->number,
					.to = op->peer,
					.kind = kind,
					.latest_place = UINT64_MAX};
	return op->message;
}

/* Chooses the flags of a call that takes them. */
static uint64_t choose_flags(struct op *op)
{
	struct worker *worker = op->member->worker;
	uint64_t flags = roll(worker, 8) ? 0 : FI_FENCE;

	if (op->kind != OP_READ && op->buffer.size <= eager_size &&
	    !roll(worker, 3))
		flags |= FI_INJECT;
	op->quiet = op->member->selective && !op->is_fence && roll(worker, 2);
	return op->quiet ? flags : flags | FI_COMPLETION;
}

static bool chooses_inject(struct op *op)
{
	op->inject = op->quiet = op->buffer.count == 1 &&
				 op->buffer.size <= eager_size &&
				 !roll(op->member->worker, 3);
	return op->inject;
}

static ssize_t call_tagged(struct op *op, uint64_t *flags)
{
	struct member *member = op->member;
	const struct message *message = op->message;
	struct buffer *buffer = &op->buffer;
	struct fi_msg_tagged msg = {buffer->pieces,
				    member->descs,
				    buffer->count,
				    op->peer,
				    message->tag,
				    0,
				    op,
				    message->id};

	if (op->inject && message->has_data)
		return fi_tinjectdata(member->ep, buffer->bytes, buffer->size,
				      msg.data, msg.addr, msg.tag);
	if (op->inject)
		return fi_tinject(member->ep, buffer->bytes, buffer->size,
				  msg.addr, msg.tag);
	if (buffer->count == 1 && roll(member->worker, 2))
		return message->has_data
			       ? fi_tsenddata(member->ep, buffer->bytes,
					      buffer->size, *msg.desc, msg.data,
					      msg.addr, msg.tag, op)
			       : fi_tsend(member->ep, buffer->bytes,
					  buffer->size, *msg.desc, msg.addr,
					  msg.tag, op);
	if (!message->has_data && roll(member->worker, 2))
		return fi_tsendv(member->ep, msg.msg_iov, msg.desc,
				 msg.iov_count, msg.addr, msg.tag, op);
	*flags = choose_flags(op) | (message->has_data ? FI_REMOTE_CQ_DATA : 0);
	return fi_tsendmsg(member->ep, &msg, *flags);
}

static ssize_t call_untagged(struct op *op, uint64_t *flags)
{
	struct member *member = op->member;
	const struct message *message = op->message;
	struct buffer *buffer = &op->buffer;
	struct fi_msg msg = {
		buffer->pieces, member->descs, buffer->count, op->peer, op,
		message->id};

	if (op->inject && message->has_data)
		return fi_injectdata(member->ep, buffer->bytes, buffer->size,
				     msg.data, msg.addr);
	if (op->inject)
		return fi_inject(member->ep, buffer->bytes, buffer->size,
				 msg.addr);
	if (buffer->count == 1 && roll(member->worker, 2))
		return message->has_data
			       ? fi_senddata(member->ep, buffer->bytes,
					     buffer->size, *msg.desc, msg.data,
					     msg.addr, op)
			       : fi_send(member->ep, buffer->bytes,
					 buffer->size, *msg.desc, msg.addr, op);
	if (!message->has_data && roll(member->worker, 2))
		return fi_sendv(member->ep, msg.msg_iov, msg.desc,
				msg.iov_count, msg.addr, op);
	*flags = choose_flags(op) | (message->has_data ? FI_REMOTE_CQ_DATA : 0);
	return fi_sendmsg(member->ep, &msg, *flags);
}

static ssize_t try_message(struct op *op, uint64_t *flags)
{
	struct worker *worker = op->member->worker;
	bool tagged = roll(worker, 3);
	struct message *message = message_new(op, tagged ? FI_TAGGED : FI_MSG);

	if (!message)
		return -FI_EAGAIN;
	op->kind = OP_SEND;
	op->flags = message->kind | FI_SEND;
	message->tag = tagged ? random_tag(worker) : 0;
	message->has_data = message->size < sizeof(message->id) ||
			    (message->tag & TAG_WITH_DATA) || !roll(worker, 4);
	buffer_fill(&op->buffer, op->pattern);
	chooses_inject(op);
	return tagged ? call_tagged(op, flags) : call_untagged(op, flags);
}

static ssize_t try_rma(struct op *op, uint64_t *flags)
{
	struct member *member = op->member;
	struct worker *worker = member->worker;
	struct buffer *buffer = &op->buffer;
	struct fi_rma_iov remote = {(uintptr_t) window_of(op), buffer->size,
				    fi_mr_key(peer_of(op)->mr)};
	struct fi_msg_rma msg = {buffer->pieces,
				 member->descs,
				 buffer->count,
				 op->peer,
				 &remote,
				 1,
				 op,
				 0};

	op->kind = roll(worker, 2) ? OP_READ : OP_WRITE;
	op->flags = FI_RMA | (op->kind == OP_READ ? FI_READ : FI_WRITE);
	op->pattern = roll(worker, UINT32_MAX);
	if (op->kind == OP_READ) {
		pattern_write(window_of(op), op->pattern, buffer->size);
		return fi_readmsg(member->ep, &msg, choose_flags(op));
	}
	if (roll(worker, 2) && message_new(op, FI_RMA))
		op->message->has_data = true;
	msg.data = op->pattern;
	buffer_fill(buffer, op->pattern);
	if (!chooses_inject(op)) {
		*flags = choose_flags(op) |
			 (op->message ? FI_REMOTE_CQ_DATA : 0);
		return fi_writemsg(member->ep, &msg, *flags);
	}
	if (op->message)
		return fi_inject_writedata(member->ep, buffer->bytes,
					   buffer->size, msg.data, msg.addr,
					   remote.addr, remote.key);
	return fi_inject_write(member->ep, buffer->bytes, buffer->size,
			       msg.addr, remote.addr, remote.key);
}

/* The provider copies an atomic's operands in the call. */
static ssize_t try_add(struct op *op)
{
	struct member *member = op->member;
	struct flow *flow = &member->flows[op->peer];
	uint64_t operands[CELLS], compares[CELLS];
	struct fi_ioc operand = {operands, flow->width},
		      compare = {compares, flow->width},
		      result = {op->results, flow->width};
	struct fi_rma_ioc remote = {
		(uintptr_t) peer_of(op)->target.cells[member->number],
		flow->width, fi_mr_key(peer_of(op)->mr)};
	struct fi_msg_atomic msg = {&operand,  NULL,   1,  op->peer, &remote, 1,
				    FI_UINT64, FI_SUM, op, 0};
	uint32_t call = op->is_fence ? 2 : roll(member->worker, 4);

	op->kind = OP_ADD;
	op->fetches = call >= 2;
	op->compares = call == 3;
	op->flags = FI_ATOMIC | (op->fetches ? FI_READ : FI_WRITE);
	op->adds_before = flow->adds;
	op->least_before = flow->least_adds;
	for (uint32_t i = 0; i < flow->width; i++) {
		compares[i] = flow->adds;
		operands[i] = op->compares ? flow->adds + 1 : 1;
		op->results[i] = UINT64_MAX;
	}
	switch (call) {
	case 0:
		op->inject = op->quiet = true;
		return fi_inject_atomic(member->ep, operands, flow->width,
					msg.addr, remote.addr, remote.key,
					FI_UINT64, FI_SUM);
	case 1:
		return fi_atomicmsg(member->ep, &msg,
				    choose_flags(op) | FI_INJECT);
	case 2:
		return fi_fetch_atomicmsg(member->ep, &msg, &result,
					  member->descs, 1,
					  choose_flags(op) | FI_INJECT);
	default:
		msg.op = FI_CSWAP;
		return fi_compare_atomicmsg(member->ep, &msg, &compare, NULL, 1,
					    &result, member->descs, 1,
					    choose_flags(op) | FI_INJECT);
	}
}

static struct op *send_new(struct member *member, int peer, bool is_fence)
{
	struct op *op =
		member_free_op(member, member->sends, &member->next_send,
			       is_fence ? 0 : MEMBERS);

	if (!op)
		return NULL;
	op->peer = peer;
	op->is_fence = is_fence;
	op->quiet = op->inject = false;
	op->message = NULL;
	op->buffer.size = op->buffer.count = 0;
	return op;
}

static bool send_posted(struct op *op, ssize_t ret, uint64_t flags)
{
	struct member *member = op->member;

	/* After some faults, sends to a peer are refused for two seconds. */
	if (ret && ret != -FI_EAGAIN && op->is_fence && fault_mode != NO_FAULTS)
		clock_skip_second();
	if (ret == -FI_EAGAIN || !TRY(ret, may_fail(member, op->peer)))
		return false;
	if (op->inject || (flags & FI_INJECT))
		buffer_blank(&op->buffer);
	member->posted++;
	member->injected += op->inject;
	member->flows[op->peer].used = true;
	member->flows[op->peer].adds += op->kind == OP_ADD;
	member->worker->message_count += !!op->message;
	/*
	 * The model needs an injected message no more, so long bursts can form.
	 */
	op->open = !op->inject || op->kind != OP_SEND;
	return true;
}

bool post_send(struct member *member, int peer)
{
	struct worker *worker = member->worker;
	struct op *op = send_new(member, peer, false);
	uint32_t choice = roll(worker, 10);
	uint64_t flags = 0;
	ssize_t ret;

	if (!op)
		return false;
	if (!choice)
		return send_posted(op, try_add(op), 0);
	buffer_lay_out(worker, &op->buffer, random_size(worker),
		       roll(worker, 3) ? 1 : 1 + roll(worker, MAX_PIECES));
	ret = choice < 3 ? try_rma(op, &flags) : try_message(op, &flags);
	return send_posted(op, ret, flags);
}

/* The peer answers an atomic only after it has taken all earlier packets. */
bool post_fence(struct member *member, int peer)
{
	struct op *op = send_new(member, peer, true);

	return op && send_posted(op, try_add(op), 0);
}
