/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What must complete, and in what order:
 *
 * - Each accepted operation ends once, in the order of its queue. Only a quiet
 *   one may end without an entry, and then it has had its effect.
 * - After a queue's first error every operation is canceled, with an entry
 *   unless it is an inject. A datagram queue may recover instead.
 * - Messages arrive intact and in order, and so does each one that its sender
 *   was told had gone, unless it is a datagram or still in a pool.
 */
#include <sys/param.h>

#include "stress.h"

#define NUMBER_BITS 24

uint32_t message_tag(const struct end *sender, uint32_t number)
{
	const struct link *link = sender->link;

	return (link->serial * LINKS + link->index) << NUMBER_BITS |
	       number % (1U << NUMBER_BITS);
}

enum message_form message_form(uint32_t tag)
{
	uint64_t choice = scramble(tag) % 8;

	return choice <= (datagrams ? FORM_WITH_DATA : FORM_WRITE_WITH_DATA)
		       ? choice
		       : FORM_PLAIN;
}

uint32_t message_size(uint32_t tag)
{
	uint32_t least = message_form(tag) == FORM_PLAIN ? sizeof(tag) : 0;
	uint64_t bits = scramble(~tag);

	return least + bits / 2 % (bits % 2 ? 8 : MAX_SIZE - least + 1);
}

void fill(uint8_t *data, uint32_t tag, uint32_t size)
{
	for (uint32_t i = 0; i < size; i++)
		data[i] = i < sizeof(tag) ? tag >> 8 * i : tag * 31 + i;
}

static bool holds(const uint8_t *data, uint32_t tag, uint32_t size)
{
	uint8_t expected[MAX_SIZE];

	fill(expected, tag, size);
	return !memcmp(data, expected, size);
}

uint8_t *window_of(const struct op *op)
{
	return op->queue->end->peer->tx.ops[op - op->queue->ops].window;
}

/* @entry is NULL if the receive was quiet. */
static void received(struct side *side, const struct op *op,
		     const struct fi_cq_data_entry *entry)
{
	static const uint64_t flags[] = {
		[FORM_PLAIN] = FI_MSG | FI_RECV,
		[FORM_WITH_DATA] = FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA,
		[FORM_WRITE_WITH_DATA] =
			FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
	};
	const uint8_t *data = op->data + prefix_size();
	bool has_data = entry && (entry->flags & FI_REMOTE_CQ_DATA);
	struct link *link;
	struct end *end;
	uint32_t tag;

	memcpy(&tag, data, sizeof(tag));
	tag = has_data ? entry->data : le32toh(tag);
	link = side->worker->links[(tag >> NUMBER_BITS) % LINKS];
	MUST(link);
	end = &link->ends[side - side->worker->sides];
	MUST(op->queue == receives_of(end));
	if (datagrams)
		end->received = MAX(end->received, tag % (1U << NUMBER_BITS));
	MUST(end->received < end->peer->sent);
	MUST(tag == message_tag(end->peer, end->received));
	end->received++;
	side->worker->tally.messages++;

	MUST(has_data == (message_form(tag) != FORM_PLAIN));
	MUST(!entry || entry->flags == flags[message_form(tag)]);
	MUST(!entry || entry->len == prefix_size() + message_size(tag));
	MUST(!entry || !op->quiet || has_data);
	if (message_form(tag) != FORM_WRITE_WITH_DATA)
		MUST(prefix_size() + message_size(tag) <= op->size &&
		     holds(data, tag, message_size(tag)));
}

static void took_effect(const struct op *op)
{
	uint64_t before;

	MUST(!op->bad);
	if (op->kind == OP_MESSAGE)
		op->queue->end->confirmed = op->tag % (1U << NUMBER_BITS) + 1;
	if (op->flags & FI_WRITE)
		MUST(holds(window_of(op), op->tag, op->size));
	if (op->kind == OP_READ)
		MUST(holds(op->data, op->tag, op->size));
	if (op->kind == OP_ADD) {
		memcpy(&before, op->data, sizeof(before));
		MUST(before == op->tag);
	}
}

static void retire(struct op *op)
{
	struct queue *queue = op->queue;

	op->open = false;
	while (length_of(queue) && !op_at(queue, queue->head)->open)
		queue->head++;
}

/* Ends the operations before @next, or all, which have made no entry. */
static void pass_over(struct queue *queue, const struct op *next)
{
	while (length_of(queue) && op_at(queue, queue->head) != next) {
		struct op *op = op_at(queue, queue->head);
		bool unknown = op->inject || (fault_mode == FAILING_POLLS &&
					      op->kind != OP_RECEIVE);

		MUST(op->quiet);
		MUST(unknown || !queue->failed);
		if (op->kind == OP_RECEIVE)
			received(queue->end->side, op, NULL);
		else if (!unknown)
			took_effect(op);
		retire(op);
	}
}

static struct op *reach(void *op_context, bool failed)
{
	struct op *op = op_context;
	struct queue *queue;

	MUST(op && op->open && !op->inject);
	queue = op->queue;
	if (failed && fault_mode == FAILING_POLLS && op->kind != OP_RECEIVE) {
		/*
		 * A quiet send whose flush could not be seen may report late.
		 */
		for (uint32_t i = queue->head; op_at(queue, i) != op; i++)
			MUST(op_at(queue, i)->quiet || !op_at(queue, i)->open);
	} else if (queue->end) {
		pass_over(queue, op);
	}
	return op;
}

void model_success(struct side *side, const struct fi_cq_data_entry *entry)
{
	struct op *op = reach(entry->op_context, false);

	MUST(!op->queue->failed);
	if (op->kind == OP_RECEIVE) {
		received(side, op, entry);
	} else {
		MUST(!op->quiet && entry->flags == op->flags);
		took_effect(op);
	}
	retire(op);
	side->worker->tally.successes++;
}

void model_error(struct side *side, const struct fi_cq_err_entry *entry)
{
	struct op *op = reach(entry->op_context, true);
	struct queue *queue = op->queue;

	MUST(entry->err > 0 && entry->flags == op->flags);
	if (pooled && entry->err == FI_ETRUNC && entry->olen) {
		MUST(entry->len == op->size);
		queue->end->received++;
	} else if (queue->end) {
		/* If its QP could not be halted, it has a cause of its own. */
		bool late = fault_mode == FAILING_POLLS && op->quiet &&
			    op->kind != OP_RECEIVE;

		MUST(may_fail(queue->end->link));
		MUST(!queue->failed || late || entry->err == FI_ECANCELED ||
		     entry->prov_errno == IBV_WC_LOC_QP_OP_ERR);
		queue->failed = !datagrams;
		queue->end->link->down = true;
	} else {
		MUST(fault_mode != NO_FAULTS);
	}
	retire(op);
	side->worker->tally.errors++;
}

void model_finish(struct link *link)
{
	for (int i = 0; i < SIDES; i++) {
		pass_over(&link->ends[i].tx, NULL);
		pass_over(&link->ends[i].rx, NULL);
	}
	if (fault_mode == FAILING_POLLS || datagrams || pooled)
		return;
	for (int i = 0; i < SIDES; i++)
		MUST(link->ends[i].confirmed <= link->ends[!i].received);
}
