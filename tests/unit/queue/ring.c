/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ring of operations that send and receive queues share. */
#include "rig.h"

#define DEPTH 40

static int runs;

static void count_run(struct sl_queue *queue)
{
	runs++;
}

static int close_queue(void *queue)
{
	sl_queue_cleanup(queue);
	return 0;
}

static struct sl_queue *open_queue(void)
{
	struct sl_queue *queue = scratch(sizeof(*queue));

	sl_queue_init(queue, &rig.progress, DEPTH, count_run);
	defer(close_queue, queue);
	runs = 0;
	return queue;
}

static struct sl_op *add(struct sl_queue *queue, bool held)
{
	struct sl_op *op;

	OK(sl_queue_grow(queue, DEPTH));
	op = sl_queue_spare(queue);
	op->flags = FI_SEND;
	if (held)
		sl_queue_hold(queue, op);
	else
		sl_queue_post(queue, op);
	return op;
}

/* From @done, the ring has the posted, then the held, and then the spares. */
static void expect_ring(const struct sl_queue *queue, struct sl_op *const *ops,
			size_t posted, size_t held)
{
	const struct sl_op *op;
	size_t count = 0;

	SL_QUEUE_FOREACH_POSTED(queue, op) {
		REQUIRE(count < posted);
		assert_ptr_equal(op, ops[count++]);
	}
	assert_int_equal(count, posted);
	assert_int_equal(queue->held, held);

	op = queue->done;
	for (count = 0; count < posted + held; count++) {
		op = sl_op_next(op);
		assert_ptr_equal(op, ops[count]);
	}
	assert_ptr_equal(op, queue->last);
	for (; count < queue->size; count++) {
		op = sl_op_next(op);
		assert_ptr_equal(op->queue, queue);
		assert_ptr_not_equal(op, queue->done);
	}
	assert_ptr_equal(sl_op_next(op), queue->done);
}

static void a_new_queue_takes_no_operations_from_the_pool(void **state)
{
	const struct ibv_recv_wr *before = rig.progress.op_pool.free;
	struct sl_queue *queue = open_queue();

	assert_ptr_equal(rig.progress.op_pool.free, before);
	assert_false(sl_queue_has_spare(queue));
	assert_null(sl_queue_oldest(queue));
}

static void a_ring_grows_to_its_limit_and_keeps_its_order(void **state)
{
	struct sl_queue *queue = open_queue();
	struct sl_op *ops[DEPTH];

	for (size_t i = 0; i < DEPTH; i++) {
		ops[i] = add(queue, false);
		expect_ring(queue, ops, i + 1, 0);
		assert_in_range(queue->size, i + 1, 2 * i + 1);
	}
	RETURNS(sl_queue_grow(queue, DEPTH), -FI_EAGAIN);
	assert_int_equal(queue->size, DEPTH);
}

static void a_ring_that_keeps_up_does_not_grow(void **state)
{
	struct sl_queue *queue = open_queue();

	for (size_t i = 0; i < 3UL * DEPTH; i++)
		sl_queue_retire(queue, add(queue, false));
	assert_int_equal(queue->size, 1);
	expect_ring(queue, NULL, 0, 0);
}

static void retiring_an_operation_frees_those_before_it(void **state)
{
	struct sl_queue *queue = open_queue();
	struct sl_op *ops[DEPTH + 3];

	for (size_t i = 0; i < DEPTH; i++)
		ops[i] = add(queue, false);
	sl_queue_retire(queue, ops[2]);
	for (size_t i = DEPTH; i < DEPTH + 3; i++)
		ops[i] = add(queue, false);
	expect_ring(queue, ops + 3, DEPTH, 0);
	RETURNS(sl_queue_grow(queue, DEPTH), -FI_EAGAIN);
}

static void held_operations_stay_when_the_posted_ones_leave(void **state)
{
	struct sl_queue *queue = open_queue();
	struct sl_op *ops[5];

	for (size_t i = 0; i < COUNT(ops); i++)
		ops[i] = add(queue, i >= 2);
	for (size_t i = 0; i < 2; i++) {
		expect_ring(queue, ops + i, 2 - i, 3);
		assert_ptr_equal(sl_queue_shift(queue), ops[i]);
		sl_op_put(&rig.progress.op_pool, ops[i]);
	}
	expect_ring(queue, ops + 2, 0, 3);
}

static void an_undone_post_is_the_spare_again(void **state)
{
	struct sl_queue *queue = open_queue();
	struct sl_op *first = add(queue, false), *second = add(queue, false);

	sl_queue_unpost(queue);
	expect_ring(queue, &first, 1, 0);
	assert_ptr_equal(sl_queue_spare(queue), second);
	assert_int_equal(queue->posted, 1);
}

static void a_queue_runs_once_however_often_it_fell_due(void **state)
{
	struct sl_queue *queue = open_queue(), *closed = open_queue();

	sl_queue_set_due(queue);
	sl_queue_set_due(closed);
	sl_queue_set_due(queue);
	sl_queue_cleanup(closed);
	sl_progress_flush(&rig.progress);
	sl_progress_flush(&rig.progress);
	assert_int_equal(runs, 1);
}

static void a_queue_that_is_down_cannot_be_opened(void **state)
{
	struct end *end = end_new(4);

	RETURNS(end_send(end, 0, 0), -FI_EAGAIN);
	sl_qp_halt(&end->qp);
	sl_queue_open(&end->qp.sq.queue);
	RETURNS(end_send(end, 0, 0), -FI_ENOTCONN);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_new_queue_takes_no_operations_from_the_pool),
		RIG_TEST(a_ring_grows_to_its_limit_and_keeps_its_order),
		RIG_TEST(a_ring_that_keeps_up_does_not_grow),
		RIG_TEST(retiring_an_operation_frees_those_before_it),
		RIG_TEST(held_operations_stay_when_the_posted_ones_leave),
		RIG_TEST(an_undone_post_is_the_spare_again),
		RIG_TEST(a_queue_runs_once_however_often_it_fell_due),
		RIG_TEST(a_queue_that_is_down_cannot_be_opened),
	};

	return RUN_TESTS(tests, argc, argv);
}
