/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>

#include "queue/read.h"
#include "rig.h"

/* More than any test uses, so that the pool does not grow under it. */
#define POOL_OPS 2048
#define READ_MAX 64

struct ends {
	size_t count;
	struct {
		size_t number;
		enum ibv_wc_status status;
	} list[FAKE_RECORDS];
};

struct rig rig;
static struct ends handed_back;
static size_t pool_size;

static size_t count_free_ops(void)
{
	const struct ibv_recv_wr *wr = rig.progress.op_pool.free;
	size_t count = 0;

	/* An operation that was put back twice makes a loop. */
	for (; wr && count <= 2UL * POOL_OPS; wr = wr->next)
		count++;
	return count;
}

static void fill_pool(void)
{
	struct sl_op *ops[POOL_OPS];

	for (size_t i = 0; i < POOL_OPS; i++)
		ops[i] = sl_op_get(&rig.progress.op_pool);
	for (size_t i = 0; i < POOL_OPS; i++)
		sl_op_put(&rig.progress.op_pool, ops[i]);
	pool_size = count_free_ops();
}

static int rig_close(void *arg)
{
	size_t free_ops;

	sl_cq_cleanup(&rig.cq);
	free_ops = count_free_ops();
	sl_progress_cleanup(&rig.progress);
	if (free_ops == pool_size && !fake.objects)
		return 0;
	printf("# the pool has %zu of %zu operations, and %d objects are "
	       "open\n",
	       free_ops, pool_size, fake.objects);
	return -FI_EBUSY;
}

int rig_setup(void **state)
{
	fake_reset();
	memset(&rig, 0, sizeof(rig));
	rig.wr_calls = *state;
	rig.read_size = 8;
	rig.lkey = LKEY;
	handed_back.count = 0;
	OK(sl_progress_init(&rig.progress, &(struct sl_progress_attr){
						   .pd = fake.pd, .batch = 8}));
	fill_pool();
	OK(sl_cq_init(&rig.cq, &rig.progress,
		      &(struct sl_cq_attr){.size = 16}));
	defer(rig_close, NULL);
	return 0;
}

/* Ends */

static uint32_t end_report(struct sl_qp *qp, const struct sl_failure *failure)
{
	return 1;
}

static void end_failed(struct sl_qp *qp)
{
	container_of(qp, struct end, qp)->failures++;
}

static int end_close_at_last(void *arg)
{
	struct end *end = arg;

	if (!end->closed)
		end_close(end);
	return 0;
}

struct end *end_new(size_t depth)
{
	static const struct sl_qp_owner owner = {end_report, end_failed};
	struct sl_sq_attr send = {.depth = depth,
				  .inject_size = FAKE_INLINE,
				  .iov_limit = FAKE_SGES};
	struct sl_rq_attr recv = {.depth = depth, .iov_limit = FAKE_SGES};
	struct end *end = scratch(sizeof(*end));

	sl_qp_init(&end->qp, &rig.progress, &send, &recv, &owner);
	end->qp.sq.queue.cq = &rig.cq;
	end->qp.rq.queue.cq = &rig.cq;
	defer(end_close_at_last, end);
	return end;
}

void end_connect(struct end *end)
{
	struct ibv_qp_init_attr attr = {.qp_type = IBV_QPT_RC};

	OK(sl_qp_reserve(&end->qp));
	sl_qp_prepare(&end->qp, &attr);
	end->device = fake_create_qp(&attr, rig.wr_calls);
	OK(sl_qp_attach(&end->qp, &end->device->ex.qp_base));
	sl_qp_start_sending(&end->qp);
}

struct end *end_open(size_t depth)
{
	struct end *end = end_new(depth);

	end_connect(end);
	return end;
}

void end_close(struct end *end)
{
	end->closed = true;
	sl_qp_stop(&end->qp);
	if (end->device) {
		fake_flush(end->device);
		fake_destroy_qp(end->device);
		end->device = NULL;
	}
	sl_qp_cleanup(&end->qp);
}

/* Posting */

ssize_t end_send(struct end *end, size_t i, uint64_t flags)
{
	struct sl_sq *sq = &end->qp.sq;
	struct iovec iov = {rig.buffers[i],
			    flags & FI_INJECT ? FAKE_INLINE : BUFFER_SIZE};
	void *desc = &rig.lkey;
	struct sl_send send = {
		.opcode = IBV_WR_SEND,
		.iov = &iov,
		.desc = &desc,
		.count = 1,
		.flags = flags,
		.op_flags = FI_MSG | FI_SEND |
			    (sq->queue.complete ? SL_OP_INTERNAL : 0),
		.context = rig_context(i),
	};
	ssize_t ret;

	return sl_sq_try(sq, &send, &ret) ? ret : sl_sq_post(sq, &send);
}

void end_sends(struct end *end, size_t first, size_t count, uint64_t flags)
{
	for (size_t i = first; i < first + count; i++)
		OK(end_send(end, i, flags));
}

void end_chain(struct end *end, size_t first, size_t count, uint64_t flags)
{
	end_sends(end, first, count - 1, flags | FI_MORE);
	end_sends(end, first + count - 1, 1, flags);
}

ssize_t rig_receive(struct sl_rq *rq, size_t i, bool more)
{
	struct iovec iov = {rig.buffers[i], BUFFER_SIZE};
	uint32_t op_flags = sl_rq_op_flags(FI_COMPLETION);
	void *desc = &rig.lkey;
	ssize_t ret;

	if (!more && sl_rq_try(rq, iov.iov_base, iov.iov_len, desc,
			       rig_context(i), op_flags, &ret))
		return ret;
	return sl_rq_post(rq, &iov, &desc, 1, rig_context(i), op_flags, more);
}

void rig_receives(struct sl_rq *rq, size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		OK(rig_receive(rq, i, false));
}

void end_deliver(struct end *end, size_t count)
{
	while (count--)
		fake_deliver(end->device, "message");
}

/* What has come of it */

static char text[4096];

/* Adds an item to @text, after a separator if it is not the first. */
static SL_PRINTF(2, 3) void text_add(const char *separator, const char *fmt,
				     ...)
{
	char item[64];
	size_t len = strlen(text);
	va_list args;

	va_start(args, fmt);
	vsnprintf(item, sizeof(item), fmt, args);
	va_end(args);
	snprintf(text + len, sizeof(text) - len, "%s%s", len ? separator : "",
		 item);
}

const char *end_signals(const struct end *end)
{
	const struct fake_queue *sends = &end->device->sends;

	text[0] = '\0';
	for (size_t i = 0; i < sends->posted; i++) {
		if (sends->requests[i].flags & IBV_SEND_SIGNALED)
			text_add(" ", "%zu", i);
	}
	return text;
}

static size_t ends_add(struct ends *ends, const char *context,
		       enum ibv_wc_status status)
{
	size_t number = (context - (const char *) rig.buffers) / BUFFER_SIZE;

	REQUIRE(ends->count < FAKE_RECORDS && number < FAKE_RECORDS);
	ends->list[ends->count].number = number;
	ends->list[ends->count++].status = status;
	return number;
}

static const char *status_word(enum ibv_wc_status status)
{
	if (status == IBV_WC_SUCCESS)
		return "ok";
	return status == IBV_WC_WR_FLUSH_ERR ? "flushed" : "failed";
}

/* Describes the ends, and forgets them. */
static const char *ends_take(struct ends *ends)
{
	text[0] = '\0';
	for (size_t i = 0, run; i < ends->count; i += run) {
		size_t first = ends->list[i].number;
		enum ibv_wc_status status = ends->list[i].status;

		for (run = 1; i + run < ends->count; run++) {
			if (ends->list[i + run].number != first + run ||
			    ends->list[i + run].status != status)
				break;
		}
		if (run == 1)
			text_add(", ", "%zu %s", first, status_word(status));
		else
			text_add(", ", "%zu-%zu %s", first, first + run - 1,
				 status_word(status));
	}
	ends->count = 0;
	return text;
}

static ssize_t read_any(struct sl_cq *cq, void *buf, size_t count, int done,
			int got)
{
	return sl_cq_read_any(cq, buf, count, done, got,
			      sizeof(struct fi_cq_data_entry));
}

static void read_error(struct ends *ends)
{
	const struct sl_op *op = sl_cq_error(&rig.cq);

	rig.entries[ends_add(ends, op->context, op->status)].len = op->len;
	rig.lost_bytes = op->olen;
	sl_cq_consume(&rig.cq);
}

const char *rig_read(void)
{
	struct fi_cq_data_entry entries[READ_MAX + 1] = {0};
	struct ends ends = {0};
	ssize_t ret;

	REQUIRE(rig.read_size <= READ_MAX);
	while ((ret = sl_cq_read(&rig.cq, entries, rig.read_size,
				 sizeof(*entries), read_any)) != -FI_EAGAIN) {
		REQUIRE(!entries[rig.read_size].op_context);
		if (ret == -FI_EAVAIL) {
			read_error(&ends);
			continue;
		}
		assert_in_range(ret, 1, rig.read_size);
		for (ssize_t i = 0; i < ret; i++)
			rig.entries[ends_add(&ends, entries[i].op_context,
					     IBV_WC_SUCCESS)] = entries[i];
	}
	return ends_take(&ends);
}

static void take_back(struct sl_op *op, uint32_t qp_num)
{
	ends_add(&handed_back, op->context, op->status);
	sl_op_put(&rig.progress.op_pool, op);
}

struct end *end_own_sends(struct end *end)
{
	end->qp.sq.queue.complete = take_back;
	return end;
}

const char *rig_handed_back(void)
{
	ENTRIES("");
	return ends_take(&handed_back);
}
