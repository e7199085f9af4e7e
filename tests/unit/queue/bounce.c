/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Bounce buffers, which take the messages before the program has receives. */
#include "rig.h"

#define BUFFERS 4
#define SIZE 64

static struct end *new_bounced(void)
{
	struct end *end = end_new(16);

	OK(sl_bounce_init(&end->qp.bounce, &end->qp.rq, BUFFERS, SIZE));
	return end;
}

static struct end *open_bounced(void)
{
	struct end *end = new_bounced();

	end_connect(end);
	return end;
}

static size_t in_device(const struct end *end)
{
	return end->device->receives.posted - end->device->receives.done;
}

static void messages_wait_in_order_for_their_receives(void **state)
{
	struct end *end = open_bounced();

	fake_deliver(end->device, "first");
	fake_deliver(end->device, "second");
	ENTRIES("");
	assert_int_equal(in_device(end), BUFFERS - 2);

	rig_receives(&end->qp.rq, 0, 2);
	ENTRIES("0-1 ok");
	assert_string_equal(rig.buffers[0], "first");
	assert_string_equal(rig.buffers[1], "second");
	assert_int_equal(rig.entries[1].len, 6);
	assert_int_equal(in_device(end), BUFFERS);
}

static void receives_wait_in_order_while_the_buffers_go_round(void **state)
{
	struct end *end = open_bounced();

	rig_receives(&end->qp.rq, 0, 12);
	assert_int_equal(end->device->receives.posted, BUFFERS);
	end_deliver(end, BUFFERS);
	ENTRIES("0-3 ok");
	end_deliver(end, BUFFERS);
	ENTRIES("4-7 ok");
	assert_string_equal(rig.buffers[7], "message");
}

static void a_message_that_is_too_long_fails_only_its_receive(void **state)
{
	struct end *end = open_bounced();

	rig_receives(&end->qp.rq, 0, 1);
	rig_receives(&end->qp.rq, 2, 1);
	fake_deliver(end->device, "0123456789012345678901234567890123456789");
	end_deliver(end, 1);
	ENTRIES("0 failed, 2 ok");
	assert_int_equal(rig.entries[0].len, BUFFER_SIZE);
	assert_int_equal(rig.lost_bytes, 40 - BUFFER_SIZE);
	assert_string_equal(rig.buffers[1], "");
	assert_int_equal(end->failures, 0);
}

static void remote_cq_data_passes_through_a_buffer(void **state)
{
	struct end *end = open_bounced();
	struct ibv_wc *wc = fake_deliver(end->device, "message");

	wc->wc_flags = IBV_WC_WITH_IMM;
	wc->imm_data = htobe32(77);
	ENTRIES("");
	rig_receives(&end->qp.rq, 0, 1);
	ENTRIES("0 ok");
	assert_int_equal(rig.entries[0].flags,
			 FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA);
	assert_int_equal(rig.entries[0].data, 77);
}

static void messages_from_before_a_failure_can_still_be_received(void **state)
{
	struct end *end = open_bounced();

	end_deliver(end, 2);
	fake_fail_receive(end->device, IBV_WC_LOC_LEN_ERR);
	fake_flush(end->device);
	ENTRIES("");
	rig_receives(&end->qp.rq, 0, 5);
	ENTRIES("0-1 ok, 2 failed, 3-4 flushed");
}

static void
closing_cancels_the_receives_and_makes_no_entry_for_a_buffer(void **state)
{
	struct end *end = open_bounced();

	rig_receives(&end->qp.rq, 0, 2);
	end_close(end);
	ENTRIES("0-1 flushed");
}

static void closing_drops_the_messages_that_nobody_received(void **state)
{
	struct end *end = open_bounced();

	end_deliver(end, 3);
	end_close(end);
	ENTRIES("");
}

static void a_registration_that_failed_can_be_tried_again(void **state)
{
	struct end *end = new_bounced();

	capture_start();
	fake.cannot_register = true;
	RETURNS(sl_qp_reserve(&end->qp), -FI_ENOMEM);
	CONTAINS(capture_stop(), "ulimit -l");
	fake.cannot_register = false;
	end_connect(end);
	assert_int_equal(in_device(end), BUFFERS);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(messages_wait_in_order_for_their_receives),
		RIG_TEST(receives_wait_in_order_while_the_buffers_go_round),
		RIG_TEST(a_message_that_is_too_long_fails_only_its_receive),
		RIG_TEST(remote_cq_data_passes_through_a_buffer),
		RIG_TEST(messages_from_before_a_failure_can_still_be_received),
		RIG_TEST(
			closing_cancels_the_receives_and_makes_no_entry_for_a_buffer),
		RIG_TEST(closing_drops_the_messages_that_nobody_received),
		RIG_TEST(a_registration_that_failed_can_be_tried_again),
	};

	return RUN_TESTS(tests, argc, argv);
}
