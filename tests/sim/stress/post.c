/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Posts an operation with a random call, flags and division of its buffer. */
#include "stress.h"

#define PIECES 3

struct request {
	struct end *end;
	struct op *op;
	struct iovec iov[PIECES];
	void *desc[PIECES];
	size_t count;
	uint64_t flags;
	bool simple; /* use the call that takes no flags */
};

static bool chance(const struct request *r, uint32_t one_in)
{
	return !roll(r->end->side->worker, one_in);
}

static bool begin(struct request *r, struct end *end, struct queue *queue)
{
	*r = (struct request){.end = end, .op = op_at(queue, queue->tail)};
	if (length_of(queue) == RING)
		return false;
	memset(r->op, 0, offsetof(struct op, window));
	r->op->queue = queue;
	r->simple = chance(r, 3);
	if (!r->simple && chance(r, 2))
		r->flags |= FI_MORE;
	if (!r->simple && chance(r, 2))
		r->flags |= FI_COMPLETION;
	return true;
}

static void divide(struct request *r, uint8_t *data, struct fid_mr *mr)
{
	uint32_t left = r->op->size;

	r->count = r->simple || !chance(r, 4) ? 1 : 2 + chance(r, 2);
	for (size_t i = 0; i < r->count; i++) {
		uint32_t size = i + 1 == r->count
					? left
					: roll(r->end->side->worker, left + 1);

		r->iov[i] = (struct iovec){data, size};
		r->desc[i] = fi_mr_desc(mr);
		data += size;
		left -= size;
	}
}

static bool finish(struct request *r, ssize_t ret)
{
	struct op *op = r->op;
	struct queue *queue = op->queue;
	bool full = op->kind != OP_RECEIVE && length_of(queue) >= queue->depth;

	if (ret == -FI_ENOTCONN && op->kind != OP_RECEIVE) {
		MUST(may_fail(r->end->link));
		r->end->link->down = true;
		return false;
	}
	if (!TRY(ret, fault_mode != NO_FAULTS || (ret == -FI_EAGAIN && full)))
		return false;
	op->open = true;
	op->quiet =
		op->inject || (queue->selective && !(r->flags & FI_COMPLETION));
	queue->tail++;
	return true;
}

bool post_receive(struct end *end)
{
	struct side *side = end->side;
	struct fid_ep *ep = end->shared_rx ? side->srx : end->ep;
	struct request r;
	struct op *op;

	if (!begin(&r, end, receives_of(end)))
		return false;
	op = r.op;
	op->flags = FI_MSG | FI_RECV;
	op->size = prefix_size() + MAX_SIZE;
	if (!end->shared_rx && chance(&r, 2000)) {
		op->size = prefix_size() + 3;
		end->link->doomed = true;
	}
	divide(&r, op->data, end->shared_rx ? side->srx_mr : end->mr);
	if (r.simple)
		return finish(&r,
			      fi_recv(ep, op->data, op->size, *r.desc, 0, op));
	return finish(&r, fi_recvmsg(ep,
				     &(struct fi_msg){r.iov, r.desc, r.count, 0,
						      op, 0},
				     r.flags));
}

static ssize_t send_message(struct request *r)
{
	struct fid_ep *ep = r->end->ep;
	struct op *op = r->op;
	bool with_data = r->flags & FI_REMOTE_CQ_DATA;
	fi_addr_t to = r->end->address;
	void *buf = r->iov->iov_base;

	if (!r->simple)
		return fi_sendmsg(ep,
				  &(struct fi_msg){r->iov, r->desc, r->count,
						   to, op, op->tag},
				  r->flags);
	if (op->inject)
		return with_data ? fi_injectdata(ep, buf, op->size, op->tag, to)
				 : fi_inject(ep, buf, op->size, to);
	return with_data ? fi_senddata(ep, buf, op->size, *r->desc, op->tag, to,
				       op)
			 : fi_send(ep, buf, op->size, *r->desc, to, op);
}

static ssize_t send_rma(struct request *r)
{
	struct fid_ep *ep = r->end->ep;
	struct op *op = r->op;
	struct fi_rma_iov at = {remote(window_of(op)), op->size,
				fi_mr_key(r->end->peer->mr) ^ op->bad};
	struct fi_msg_rma msg = {r->iov, r->desc, r->count, 0,
				 &at,	 1,	  op,	    op->tag};
	bool with_data = r->flags & FI_REMOTE_CQ_DATA;
	void *buf = r->iov->iov_base;

	if (op->kind == OP_READ)
		return r->simple ? fi_read(ep, buf, op->size, *r->desc, 0,
					   at.addr, at.key, op)
				 : fi_readmsg(ep, &msg, r->flags);
	if (!r->simple)
		return fi_writemsg(ep, &msg, r->flags);
	if (op->inject)
		return with_data
			       ? fi_inject_writedata(ep, buf, op->size, op->tag,
						     0, at.addr, at.key)
			       : fi_inject_write(ep, buf, op->size, 0, at.addr,
						 at.key);
	return with_data ? fi_writedata(ep, buf, op->size, *r->desc, op->tag, 0,
					at.addr, at.key, op)
			 : fi_write(ep, buf, op->size, *r->desc, 0, at.addr,
				    at.key, op);
}

static ssize_t send_add(struct request *r)
{
	struct end *peer = r->end->peer;
	uint64_t one = 1;
	struct fi_rma_ioc at = {remote(&peer->counter), 1, fi_mr_key(peer->mr)};
	struct fi_msg_atomic msg = {.msg_iov = &(struct fi_ioc){&one, 1},
				    .iov_count = 1,
				    .rma_iov = &at,
				    .rma_iov_count = 1,
				    .datatype = FI_UINT64,
				    .op = FI_SUM,
				    .context = r->op};

	return fi_fetch_atomicmsg(r->end->ep, &msg,
				  &(struct fi_ioc){r->op->data, 1}, r->desc, 1,
				  r->flags);
}

static void choose_message(struct request *r)
{
	struct op *op = r->op;

	op->kind = OP_MESSAGE;
	op->tag = message_tag(r->end, r->end->sent);
	op->size = message_size(op->tag);
	op->flags = message_form(op->tag) == FORM_WRITE_WITH_DATA
			    ? FI_RMA | FI_WRITE
			    : FI_MSG | FI_SEND;
	if (message_form(op->tag) != FORM_PLAIN)
		r->flags |= FI_REMOTE_CQ_DATA;
}

static void choose_access(struct request *r)
{
	struct worker *worker = r->end->side->worker;
	struct op *op = r->op;

	op->kind = OP_WRITE + roll(worker, 3);
	if (op->kind == OP_ADD) {
		op->tag = r->end->adds;
		op->flags = FI_ATOMIC | FI_READ;
		return;
	}
	op->tag = roll(worker, UINT32_MAX);
	op->size = 1 + roll(worker, MAX_SIZE);
	op->flags = FI_RMA | (op->kind == OP_READ ? FI_READ : FI_WRITE);
	op->bad = chance(r, 500);
	r->end->link->doomed |= op->bad;
	if (op->kind == OP_READ)
		fill(window_of(op), op->tag, op->size);
}

bool post_send(struct end *end, bool must_report)
{
	uint8_t fleeting[MAX_SIZE], *data;
	struct request r;
	struct op *op;
	ssize_t ret;

	if (!begin(&r, end, &end->tx))
		return false;
	op = r.op;
	data = op->data;
	/* Only an entry can empty a ring of quiet operations. */
	must_report |= length_of(&end->tx) == RING - 1;
	if (must_report) {
		r.simple = false;
		r.flags |= FI_COMPLETION;
	}
	if (!datagrams && !r.simple && chance(&r, 20))
		r.flags |= FI_FENCE;
	if (!datagrams && chance(&r, 4))
		choose_access(&r);
	else
		choose_message(&r);

	if (!(op->flags & FI_READ)) {
		if (op->size <= end->side->site->info->tx_attr->inject_size &&
		    chance(&r, 2)) {
			data = fleeting;
			op->inject = r.simple;
			r.flags |= FI_INJECT;
		}
		fill(data, op->tag, op->size);
	}
	divide(&r, data, end->mr);
	if (op->kind == OP_ADD)
		ret = send_add(&r);
	else
		ret = op->flags & FI_RMA ? send_rma(&r) : send_message(&r);
	explicit_bzero(fleeting, sizeof(fleeting));

	if (!finish(&r, ret))
		return false;
	end->sent += op->kind == OP_MESSAGE;
	end->adds += op->kind == OP_ADD;
	return true;
}
