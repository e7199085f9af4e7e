/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The device CQs behind a CQ. The first has 16 entries, as the rig asks. */
#include "rig.h"

/* An end of this depth reserves 16 entries. */
#define DEPTH 8

static void limit_device_cqs(int max_cqe)
{
	fake.max_cqe = rig.progress.device.max_cqe = max_cqe;
}

/* The device fails the test if that overruns a CQ. */
static void complete_full_queues(struct end *end, size_t first)
{
	end_sends(end, first, DEPTH, FI_COMPLETION);
	rig_receives(&end->qp.rq, first + DEPTH, DEPTH);
	fake_finish_sends(end->device, DEPTH);
	end_deliver(end, DEPTH);
}

static void open_busy_ends(size_t count)
{
	for (size_t i = 0; i < count; i++)
		complete_full_queues(end_open(DEPTH), 2 * i * DEPTH);
	rig_read();
	for (size_t i = 0; i < 2 * count * DEPTH; i++)
		assert_ptr_equal(rig.entries[i].op_context, rig_context(i));
}

static void a_device_cq_doubles_to_hold_all_its_queues(void **state)
{
	open_busy_ends(16);
	assert_int_equal(rig.cq.hw_cqs.count, 1);
	assert_int_equal(fake.resizes, 4);
}

static void another_device_cq_is_added_at_the_devices_limit(void **state)
{
	limit_device_cqs(32);
	open_busy_ends(5);
	assert_int_equal(rig.cq.hw_cqs.count, 3);
}

static void without_resizing_each_new_device_cq_doubles_the_total(void **state)
{
	fake.cannot_resize = true;
	open_busy_ends(16);
	assert_int_equal(rig.cq.hw_cqs.count, 5);
}

static void a_device_cq_that_is_unsafe_to_resize_keeps_its_size(void **state)
{
	rig.progress.resize_unsafe = true;
	open_busy_ends(16);
	assert_int_equal(fake.resizes, 0);
}

static void the_extra_entries_that_a_driver_gives_are_used(void **state)
{
	fake.least_cqe = 16 * 2 * DEPTH;
	open_busy_ends(16);
	assert_int_equal(rig.cq.hw_cqs.count, 1);
	assert_int_equal(fake.resizes, 0);
}

static void a_queue_is_no_deeper_than_a_device_cq(void **state)
{
	limit_device_cqs(32);
	assert_int_equal(end_open(100)->device->sends.depth, 32);
}

static void the_room_of_a_closed_qp_is_used_again(void **state)
{
	for (int i = 0; i < 4; i++)
		end_close(end_open(DEPTH));
	assert_int_equal(rig.cq.hw_cqs.count, 1);
	assert_int_equal(fake.resizes, 0);
}

static void
a_device_cq_goes_with_its_last_queue_and_its_entries_stay(void **state)
{
	struct end *end;

	limit_device_cqs(16);
	end_open(DEPTH);
	end = end_open(DEPTH);
	assert_int_equal(rig.cq.hw_cqs.count, 2);
	complete_full_queues(end, 0);
	end_close(end);
	assert_int_equal(rig.cq.hw_cqs.count, 1);
	ENTRIES("0-15 ok");
}

static void a_reservation_that_failed_can_be_tried_again(void **state)
{
	struct end *end = end_new(16);

	fake.cannot_create_cq = true;
	RETURNS(sl_qp_reserve(&end->qp), -FI_ENOMEM);
	fake.cannot_create_cq = false;
	end_connect(end);
	assert_int_equal(rig.cq.hw_cqs.first->reserved, 32);
}

static void a_busy_device_cq_does_not_starve_another(void **state)
{
	struct end *busy, *quiet;

	limit_device_cqs(16);
	busy = end_open(DEPTH);
	quiet = end_open(DEPTH);
	complete_full_queues(busy, 0);
	end_sends(quiet, 99, 1, FI_COMPLETION);
	fake_finish_sends(quiet->device, 1);
	rig.read_size = 1;
	CONTAINS(rig_read(), "99 ok, ");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_device_cq_doubles_to_hold_all_its_queues),
		RIG_TEST(another_device_cq_is_added_at_the_devices_limit),
		RIG_TEST(without_resizing_each_new_device_cq_doubles_the_total),
		RIG_TEST(a_device_cq_that_is_unsafe_to_resize_keeps_its_size),
		RIG_TEST(the_extra_entries_that_a_driver_gives_are_used),
		RIG_TEST(a_queue_is_no_deeper_than_a_device_cq),
		RIG_TEST(the_room_of_a_closed_qp_is_used_again),
		RIG_TEST(
			a_device_cq_goes_with_its_last_queue_and_its_entries_stay),
		RIG_TEST(a_reservation_that_failed_can_be_tried_again),
		RIG_TEST(a_busy_device_cq_does_not_starve_another),
	};

	return RUN_TESTS(tests, argc, argv);
}
