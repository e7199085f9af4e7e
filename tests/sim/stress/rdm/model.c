/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks each entry against what has been posted. */
#include <stdio.h>

#include "stress.h"

#define KINDS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define DIRECTIONS (FI_SEND | FI_RECV | FI_READ | FI_WRITE)

static struct message *messages_end(struct worker *worker)
{
	return worker->messages + worker->message_count;
}

/* Each add raises all the cells of its flow by one, and comes in its turn. */
static void check_add(const struct op *op)
{
	struct flow *flow = &op->member->flows[op->peer];
	uint64_t found = op->results[0];

	if (!op->fetches) {
		flow->least_adds = MAX(flow->least_adds, op->least_before + 1);
		return;
	}
	for (uint32_t i = 1; i < flow->width; i++)
		MUST(op->results[i] == found);
	MUST(found >= op->least_before && found <= op->adds_before);
	MUST(found == op->adds_before || may_fail(op->member, op->peer));
	found += !op->compares || found == op->adds_before;
	flow->least_adds = MAX(flow->least_adds, found);
	if (op->is_fence) {
		flow->adds = found;
		flow->fenced = true;
	}
}

static void send_succeeded(struct op *op)
{
	uint8_t data[MAX_SIZE];

	if (op->message)
		op->message->succeeded = true;
	if (op->kind == OP_WRITE) {
		MUST(pattern_is_at(window_of(op), op->pattern,
				   op->buffer.size));
	} else if (op->kind == OP_READ) {
		buffer_take(&op->buffer, data, op->buffer.size);
		MUST(pattern_is_at(data, op->pattern, op->buffer.size));
	} else if (op->kind == OP_ADD) {
		check_add(op);
	}
}

/* If the provider still uses the buffer, the peer gets wrong data. */
static void send_ended(struct op *op)
{
	buffer_blank(&op->buffer);
	op->open = false;
}

void model_quiet_end(struct op *op)
{
	if (!op->inject || !may_fail(op->member, op->peer))
		send_succeeded(op);
	send_ended(op);
}

static void send_entry(struct op *op, const struct fi_cq_err_entry *entry)
{
	MUST((entry->flags & (KINDS | DIRECTIONS)) == op->flags);
	if (entry->err) {
		TRY(-entry->err, may_fail(op->member, op->peer));
		MUST(!op->inject);
		op->member->failed++;
	} else {
		MUST(!op->quiet);
		send_succeeded(op);
	}
	send_ended(op);
}

static bool fits(const struct op *op, const struct message *message)
{
	return message->to == op->member->number &&
	       (op->flags & message->kind) &&
	       (op->peer == ANYONE || op->peer == message->from) &&
	       !((op->tag ^ message->tag) & ~op->ignore);
}

/* Receives are in order of posting, and then of the offset in their buffer. */
static uint64_t place_of(const struct op *op, size_t offset)
{
	return op->serial * (MAX_SIZE + 1) + offset;
}

/* @message was there for the receive at @place, so an earlier one has it. */
static void passed_over(struct message *message, uint64_t place)
{
	MUST(!message->received || message->place <= place);
	message->latest_place = MIN(message->latest_place, place);
}

static void check_order(struct op *op, struct message *message, size_t offset)
{
	struct member *member = op->member;

	MUST(fits(op, message));
	message->place = place_of(op, offset);
	MUST(message->place <= message->latest_place);
	for (struct message *older = member->worker->messages; older < message;
	     older++) {
		if (older->from == message->from && fits(op, older))
			passed_over(older, message->place);
	}
	for (struct op *other = member->receives;
	     other < member->receives + OPS; other++)
		other->is_taken |= other->open && other->serial < op->serial &&
				   !other->cancel_asked && fits(other, message);
}

/* The sender may have been out of the vector for a moment. */
static bool source_is(const struct member *member, fi_addr_t source, int sender)
{
	if (source == FI_ADDR_NOTAVAIL)
		return scarce_memory || member->flows[sender].shaken;
	return source == (fi_addr_t) sender;
}

/*
 * An id from before the last settle_all() is that of a double, or of a
 * straggler.
 */
static struct message *message_arrived(struct member *member, uint32_t id,
				       const struct fi_cq_err_entry *entry,
				       fi_addr_t source)
{
	struct worker *worker = member->worker;
	struct message *message;

	MUST(id - worker->first_id < worker->message_count);
	message = &worker->messages[id - worker->first_id];
	MUST(!message->received && !message->orphaned);
	MUST(message->to == member->number);
	MUST((entry->flags & KINDS) == message->kind);
	MUST(!(entry->flags & FI_REMOTE_CQ_DATA) == !message->has_data);
	MUST(message->kind != FI_TAGGED || entry->tag == message->tag);
	MUST(entry->err || source_is(member, source, message->from));
	message->received = true;
	worker->tally.messages++;
	return message;
}

static void receive_filled(struct op *op, const struct fi_cq_err_entry *entry,
			   fi_addr_t source)
{
	uint8_t data[MAX_SIZE];
	struct message *message;
	uint32_t id = entry->data;
	size_t offset = 0;

	if (op->kind == OP_MULTI_RECEIVE) {
		offset = (uint8_t *) entry->buf - op->buffer.bytes;
		MUST(offset <= op->buffer.size &&
		     entry->len <= op->buffer.size - offset);
		memcpy(data, entry->buf, entry->len);
		op->filled += entry->len;
		op->filled_to = MAX(op->filled_to, offset + entry->len);
	} else {
		buffer_take(&op->buffer, data, entry->len);
	}
	if (!(entry->flags & FI_REMOTE_CQ_DATA)) {
		MUST(entry->len >= sizeof(id));
		memcpy(&id, data, sizeof(id));
	}
	message = message_arrived(op->member, id, entry, source);
	MUST(entry->len == MIN(message->size, op->buffer.size - offset));
	MUST(entry->olen == message->size - entry->len);
	MUST(!entry->olen == !entry->err);
	MUST(op->peeked_size == SIZE_MAX || op->peeked_size == message->size);
	MUST(pattern_is_at(data, id, entry->len));
	check_order(op, message, offset);
	op->member->delivered += !entry->err;
}

/* No message that has arrived may have been waiting for this receive. */
static void receive_cancelled(struct op *op)
{
	struct worker *worker = op->member->worker;

	MUST(op->cancel_asked && !op->is_taken);
	op->was_cancelled = true;
	for (struct message *message = worker->messages;
	     message < messages_end(worker); message++) {
		if (op->cancelled_late && fits(op, message))
			passed_over(message, place_of(op, MAX_SIZE));
	}
}

static void receive_entry(struct op *op, const struct fi_cq_err_entry *entry,
			  fi_addr_t source)
{
	bool is_multi = op->kind == OP_MULTI_RECEIVE;

	MUST((entry->flags & (KINDS | DIRECTIONS)) == op->flags);
	MUST(is_multi || !(entry->flags & FI_MULTI_RECV));
	if (!entry->err || entry->err == FI_ETRUNC) {
		receive_filled(op, entry, source);
	} else if (entry->prov_errno == -FI_ECANCELED) {
		MUST(!is_multi || (entry->flags & FI_MULTI_RECV));
		receive_cancelled(op);
	} else {
		TRY(-entry->err, may_fail(op->member, op->peer));
		op->member->spoilt += entry->err != FI_ENOMEM;
		op->has_hole = true;
	}
	op->open = is_multi && !(entry->flags & FI_MULTI_RECV);
	MUST(op->open || op->has_hole || op->filled == op->filled_to);
}

static bool is_waiting(const struct op *op, const struct fi_cq_err_entry *entry,
		       fi_addr_t source)
{
	for (struct message *message = op->member->worker->messages;
	     message < messages_end(op->member->worker); message++) {
		if (!message->received && fits(op, message) &&
		    source_is(op->member, source, message->from) &&
		    message->size == entry->len && message->tag == entry->tag &&
		    (!message->has_data || message->id == entry->data))
			return true;
	}
	return false;
}

static void peek_entry(struct op *op, const struct fi_cq_err_entry *entry,
		       fi_addr_t source)
{
	op->open = false;
	if (entry->err) {
		MUST(entry->err == FI_ENOMSG && op->peeked_size == SIZE_MAX);
	} else if (op->kind == OP_DISCARD) {
		check_order(
			op,
			message_arrived(op->member, entry->data, entry, source),
			0);
	} else {
		MUST(is_waiting(op, entry, source));
		op->peeked_size = entry->len;
		op->open = op->kind == OP_CLAIM;
		op->kind = OP_CLAIMED;
	}
}

static bool is_one_of(const struct op *op, const struct op *ops)
{
	return (uintptr_t) op - (uintptr_t) ops < OPS * sizeof(*ops);
}

void model_entry(struct member *member, const struct fi_cq_err_entry *entry,
		 fi_addr_t source)
{
	struct op *op = entry->op_context;

	member->worker->tally.successes += !entry->err;
	member->worker->tally.errors += !!entry->err;
	if (entry->flags & FI_REMOTE_WRITE) {
		MUST(!op && !entry->err);
		message_arrived(member, entry->data, entry, source);
		return;
	}
	MUST(is_one_of(op, member->sends) || is_one_of(op, member->receives));
	MUST(op->open && op->kind != OP_CLAIMED);
	if (op->kind < OP_RECEIVE)
		send_entry(op, entry);
	else if (op->kind < OP_PEEK)
		receive_entry(op, entry, source);
	else
		peek_entry(op, entry, source);
}

static void check_counters(struct member *member)
{
	uint64_t errors = fi_cntr_readerr(member->tx_cntr);

	MUST(fi_cntr_read(member->tx_cntr) + errors == member->posted);
	MUST(errors >= member->failed &&
	     errors <= member->failed + member->injected);
	MUST(errors == member->failed || may_fail(member, ANYONE));
	MUST(fi_cntr_read(member->rx_cntr) == member->delivered);
	member->failed = errors;
	member->injected = 0;
}

void model_settled(struct worker *worker)
{
	uint32_t lost[MEMBERS] = {0};

	for (struct message *message = worker->messages;
	     message < messages_end(worker); message++) {
		if (message->received)
			continue;
		if (!may_be_lost(worker, message))
			printf("message %u of %u bytes, from %d to %d\n",
			       message->id, message->size, message->from,
			       message->to);
		MUST(may_be_lost(worker, message));
		lost[message->to]++;
	}
	worker->first_id += worker->message_count;
	worker->message_count = 0;
	for (int i = 0; i < MEMBERS; i++) {
		struct member *member = &worker->members[i];

		MUST(member->spoilt <= lost[i]);
		member->spoilt = 0;
		if (member->tx_cntr)
			check_counters(member);
		for (int peer = 0; peer < MEMBERS; peer++)
			member->flows[peer].shaken = member->flows[peer].used =
				false;
	}
}
