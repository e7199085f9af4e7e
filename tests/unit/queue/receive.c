/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A QP's own receive queue: its backlog, and reposts that wait for a chain. */
#include "rig.h"

static void a_receive_that_fits_goes_to_the_device_at_once(void **state)
{
	struct end *end = end_open(4);

	rig_receives(&end->qp.rq, 0, 4);
	assert_int_equal(end->device->receives.doorbells, 4);
	fake_deliver(end->device, "hello");
	ENTRIES("0 ok");
	assert_string_equal(rig.buffers[0], "hello");
	assert_int_equal(rig.entries[0].len, 5);
	assert_int_equal(rig.entries[0].flags, FI_MSG | FI_RECV);
}

static void receives_with_more_share_a_doorbell(void **state)
{
	struct end *end = end_open(8);

	for (size_t i = 0; i < 5; i++)
		OK(rig_receive(&end->qp.rq, i, i < 4));
	assert_int_equal(end->device->receives.posted, 5);
	assert_int_equal(end->device->receives.doorbells, 1);
}

static void receives_from_before_the_qp_go_to_it_in_one_chain(void **state)
{
	struct end *end = end_new(4);

	rig_receives(&end->qp.rq, 0, 6);
	end_connect(end);
	assert_int_equal(end->device->receives.doorbells, 1);
	end_deliver(end, 4);
	ENTRIES("0-3 ok");
	end_deliver(end, 2);
	ENTRIES("4-5 ok");
}

static void a_backlog_follows_once_there_is_room_for_a_chain(void **state)
{
	struct end *end = end_open(128);
	const struct fake_queue *receives = &end->device->receives;

	rig_receives(&end->qp.rq, 0, 200);
	end_deliver(end, 31);
	ENTRIES("0-30 ok");
	assert_int_equal(receives->posted, 128);
	end_deliver(end, 1);
	ENTRIES("31 ok");
	assert_int_equal(receives->posted, 160);
	assert_int_equal(receives->doorbells, 129);
}

static void
a_backlog_keeps_its_order_and_gives_its_operations_back(void **state)
{
	struct end *end = end_open(4);

	rig_receives(&end->qp.rq, 0, 100);
	assert_true(sl_cq_feeds_backlog(&rig.cq));
	for (size_t i = 0; i < 100; i += 4) {
		end_deliver(end, 4);
		OK(sl_cq_drain(&rig.cq));
		sl_progress_flush(&rig.progress);
	}
	ENTRIES("0-99 ok");
	assert_false(sl_cq_feeds_backlog(&rig.cq));
	assert_in_range(end->qp.rq.queue.size, 0, 4);
}

static void a_held_receive_keeps_its_list_of_buffers(void **state)
{
	struct end *end = end_open(1);
	struct iovec iov[] = {{rig.buffers[1], 3}, {rig.buffers[2], 8}};
	void *desc[] = {&rig.lkey, &rig.lkey};

	rig_receives(&end->qp.rq, 0, 1);
	OK(sl_rq_post(&end->qp.rq, iov, desc, COUNT(iov), rig_context(1),
		      sl_rq_op_flags(FI_COMPLETION), false));
	memset(iov, 0, sizeof(iov));
	end_deliver(end, 1);
	ENTRIES("0 ok");
	fake_deliver(end->device, "onetwo");
	ENTRIES("1 ok");
	assert_string_equal(rig.buffers[1], "one");
	assert_string_equal(rig.buffers[2], "two");
}

static void
a_backlog_is_canceled_after_the_receives_that_the_device_has(void **state)
{
	struct end *end = end_open(4);

	rig_receives(&end->qp.rq, 0, 10);
	fake_fail_receive(end->device, IBV_WC_LOC_LEN_ERR);
	ENTRIES("0 failed");
	fake_flush(end->device);
	ENTRIES("1-9 flushed");
	assert_int_equal(rig.progress.backlogs, 0);
}

static void a_refused_receive_makes_no_entry_and_takes_no_room(void **state)
{
	struct end *end = end_open(4);

	for (size_t i = 0; i < 4; i++) {
		end->device->receives.fault.err = ENOMEM;
		RETURNS(rig_receive(&end->qp.rq, 9, false), -FI_EAGAIN);
		rig_receives(&end->qp.rq, i, 1);
	}
	end_deliver(end, 4);
	ENTRIES("0-3 ok");
}

static void a_refused_refill_fails_the_qp_and_loses_no_receive(void **state)
{
	struct end *end = end_open(4);

	rig_receives(&end->qp.rq, 0, 10);
	end->device->receives.fault = (struct fake_fault){EINVAL, .after = 2};
	end_deliver(end, 4);
	ENTRIES("0-3 ok");
	assert_int_equal(end->failures, 1);
	fake_flush(end->device);
	ENTRIES("4-9 flushed");
}

static void repost(struct end *end, size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		OK(sl_rq_repost(&end->qp.rq, rig.buffers[i], BUFFER_SIZE,
				&rig.lkey, rig_context(i),
				sl_rq_op_flags(FI_COMPLETION)));
}

/* A chain is 4 receives here, and so is a quarter of the queue. */
static struct end *open_for_reposts(void)
{
	struct end *end = end_open(16);

	rig_receives(&end->qp.rq, 0, 16);
	end_deliver(end, 4);
	ENTRIES("0-3 ok");
	repost(end, 16, 3);
	ENTRIES("");
	assert_int_equal(end->device->receives.posted, 16);
	return end;
}

static void reposts_wait_until_they_fill_a_chain(void **state)
{
	struct end *end = open_for_reposts();

	assert_false(sl_cq_feeds_backlog(&rig.cq));
	repost(end, 19, 1);
	assert_int_equal(end->device->receives.posted, 20);
	assert_int_equal(end->device->receives.doorbells, 17);
}

static void
reposts_stop_waiting_when_the_device_is_below_a_quarter(void **state)
{
	struct end *end = open_for_reposts();

	end_deliver(end, 8);
	ENTRIES("4-11 ok");
	assert_int_equal(end->device->receives.posted, 16);
	end_deliver(end, 1);
	ENTRIES("12 ok");
	assert_int_equal(end->device->receives.posted, 19);
}

static void a_repost_to_a_device_that_is_low_does_not_wait(void **state)
{
	struct end *end = end_open(16);

	repost(end, 0, 1);
	assert_int_equal(end->device->receives.posted, 1);
}

static void closing_cancels_reposts_that_wait(void **state)
{
	end_close(open_for_reposts());
	ENTRIES("4-18 flushed");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_receive_that_fits_goes_to_the_device_at_once),
		RIG_TEST(receives_with_more_share_a_doorbell),
		RIG_TEST(receives_from_before_the_qp_go_to_it_in_one_chain),
		RIG_TEST(a_backlog_follows_once_there_is_room_for_a_chain),
		RIG_TEST(
			a_backlog_keeps_its_order_and_gives_its_operations_back),
		RIG_TEST(a_held_receive_keeps_its_list_of_buffers),
		RIG_TEST(
			a_backlog_is_canceled_after_the_receives_that_the_device_has),
		RIG_TEST(a_refused_receive_makes_no_entry_and_takes_no_room),
		RIG_TEST(a_refused_refill_fails_the_qp_and_loses_no_receive),
		RIG_TEST(reposts_wait_until_they_fill_a_chain),
		RIG_TEST(
			reposts_stop_waiting_when_the_device_is_below_a_quarter),
		RIG_TEST(a_repost_to_a_device_that_is_low_does_not_wait),
		RIG_TEST(closing_cancels_reposts_that_wait),
	};

	return RUN_TESTS(tests, argc, argv);
}
