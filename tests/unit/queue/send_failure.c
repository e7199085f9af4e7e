/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends that fail on the device, and posts that the device refuses. */
#include "rig.h"

static void a_failure_in_a_chain_divides_successes_from_flushes(void **state)
{
	struct end *end = end_open(8);

	end_chain(end, 0, 6, FI_COMPLETION);
	fake_finish_sends(end->device, 2);
	fake_fail_send(end->device, IBV_WC_RETRY_EXC_ERR);
	fake_flush(end->device);
	ENTRIES("0-1 ok, 2 failed, 3-5 flushed");
	assert_int_equal(end->failures, 1);
	RETURNS(end_send(end, 6, FI_COMPLETION), -FI_ENOTCONN);
}

static void
sends_that_the_device_skips_after_a_failure_are_flushed(void **state)
{
	struct end *end = end_open(8);

	end_chain(end, 0, 5, FI_COMPLETION);
	fake_fail_send(end->device, IBV_WC_RETRY_EXC_ERR);
	end->device->sends.done += 3;
	fake_flush(end->device);
	ENTRIES("0 failed, 1-4 flushed");
}

static void a_silent_send_that_fails_makes_an_error_entry(void **state)
{
	struct end *end = end_open(16);

	end_sends(end, 0, 4, 0);
	fake_finish_sends(end->device, 2);
	fake_fail_send(end->device, IBV_WC_REM_ACCESS_ERR);
	fake_flush(end->device);
	ENTRIES("2 failed, 3 flushed");
}

static void a_halt_flushes_the_rest_of_a_chain(void **state)
{
	struct end *end = end_open(8);

	end_chain(end, 0, 5, FI_COMPLETION);
	fake_finish_sends(end->device, 3);
	sl_qp_halt(&end->qp);
	fake_flush(end->device);
	ENTRIES("0-2 ok, 3-4 flushed");
}

static void
a_held_chain_is_canceled_after_the_sends_that_the_device_has(void **state)
{
	struct end *end = end_open(8);

	end_sends(end, 0, 2, FI_COMPLETION);
	end_sends(end, 2, 3, FI_COMPLETION | FI_MORE);
	sl_qp_halt(&end->qp);
	ENTRIES("");
	assert_int_equal(end->device->sends.posted, 2);
	fake_flush(end->device);
	ENTRIES("0-4 flushed");
}

static void
closing_flushes_a_chain_although_the_device_acknowledges_late(void **state)
{
	struct end *end = end_open(8);

	rig.progress.acks_late = true;
	end_chain(end, 0, 4, FI_COMPLETION);
	fake_finish_sends(end->device, 2);
	end_close(end);
	ENTRIES("0-1 ok, 2-3 flushed");
}

static void a_refused_send_makes_no_entry_and_the_queue_goes_on(void **state)
{
	struct end *end = end_open(8);

	end_sends(end, 0, 1, FI_COMPLETION);
	end->device->sends.fault.err = ENOMEM;
	RETURNS(end_send(end, 7, FI_COMPLETION), -FI_EAGAIN);
	end->device->sends.fault.err = EINVAL;
	RETURNS(end_send(end, 7, FI_COMPLETION), -FI_EINVAL);
	end_sends(end, 1, 1, FI_COMPLETION);
	fake_finish_sends(end->device, 2);
	ENTRIES("0-1 ok");
	assert_int_equal(end->failures, 0);
}

static void the_signal_of_a_refused_send_goes_to_the_next(void **state)
{
	struct end *end = end_open(4);

	end_sends(end, 0, 1, 0);
	end->device->sends.fault.err = ENOMEM;
	RETURNS(end_send(end, 1, 0), -FI_EAGAIN);
	end_sends(end, 1, 1, 0);
	SIGNALS(end, "1");
}

static void a_send_whose_doorbell_fails_is_flushed(void **state)
{
	struct end *end = end_open(8);

	end->device->sends.fault = (struct fake_fault){EIO, .queued = true};
	end_sends(end, 0, 1, FI_COMPLETION);
	assert_int_equal(end->failures, 1);
	fake_flush(end->device);
	ENTRIES("0 flushed");
}

static void a_marker_ends_the_posted_part_of_a_refused_chain(void **state)
{
	struct end *end = end_open(8);
	const struct fake_queue *sends = &end->device->sends;

	end->device->sends.fault = (struct fake_fault){EINVAL, .after = 2};
	end_chain(end, 0, 5, FI_COMPLETION);
	assert_int_equal(end->failures, 1);
	SIGNALS(end, "2");
	assert_int_equal(sends->requests[2].num_sge, 0);

	fake_finish_sends(end->device, 2);
	ENTRIES("");
	fake_flush(end->device);
	ENTRIES("0-1 ok, 2 failed, 3-4 flushed");
}

static void a_chain_that_is_refused_whole_ends_at_once(void **state)
{
	struct end *end = end_open(8);

	end->device->sends.fault.err = EINVAL;
	end_chain(end, 0, 3, FI_COMPLETION);
	ENTRIES("0 failed, 1-2 flushed");
	assert_int_equal(end->device->sends.posted, 0);
}

/* Drivers differ in whether they have queued the requests by then. */
static void fail_wr_complete(size_t count, bool queued, const char *entries)
{
	struct end *end = end_open(8);

	end_chain(end, 0, 2, FI_COMPLETION);
	fake_finish_sends(end->device, 2);
	end->device->sends.fault = (struct fake_fault){EIO, .queued = queued};
	end_chain(end, 2, count, FI_COMPLETION);
	assert_int_equal(end->failures, 1);
	fake_flush(end->device);
	ENTRIES(entries);
	end_close(end);
	ENTRIES("");
}

static void a_failed_wr_complete_flushes_its_send_once(void **state)
{
	fail_wr_complete(1, false, "0-1 ok, 2 flushed");
	fail_wr_complete(1, true, "0-1 ok, 2 flushed");
}

static void a_failed_wr_complete_flushes_its_chain_once(void **state)
{
	fail_wr_complete(3, false, "0-1 ok, 2-4 flushed");
	fail_wr_complete(3, true, "0-1 ok, 2-4 flushed");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BOTH_WAYS(a_failure_in_a_chain_divides_successes_from_flushes),
		BOTH_WAYS(
			sends_that_the_device_skips_after_a_failure_are_flushed),
		BOTH_WAYS(a_silent_send_that_fails_makes_an_error_entry),
		BOTH_WAYS(a_halt_flushes_the_rest_of_a_chain),
		BOTH_WAYS(
			a_held_chain_is_canceled_after_the_sends_that_the_device_has),
		BOTH_WAYS(
			closing_flushes_a_chain_although_the_device_acknowledges_late),
		POST_SEND_TEST(
			a_refused_send_makes_no_entry_and_the_queue_goes_on),
		POST_SEND_TEST(the_signal_of_a_refused_send_goes_to_the_next),
		POST_SEND_TEST(a_send_whose_doorbell_fails_is_flushed),
		POST_SEND_TEST(
			a_marker_ends_the_posted_part_of_a_refused_chain),
		POST_SEND_TEST(a_chain_that_is_refused_whole_ends_at_once),
		WR_CALLS_TEST(a_failed_wr_complete_flushes_its_send_once),
		WR_CALLS_TEST(a_failed_wr_complete_flushes_its_chain_once),
	};

	return RUN_TESTS(tests, argc, argv);
}
