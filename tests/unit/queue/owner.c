/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A send queue's owner gets each send back once and in order, with no entry. */
#include "rig.h"

static struct end *open_owned(size_t depth)
{
	return end_own_sends(end_open(depth));
}

static void expect_nothing_more(struct end *end)
{
	end_close(end);
	HANDED_BACK("");
}

static void the_owner_gets_signalled_sends_and_those_before_them(void **state)
{
	struct end *end = open_owned(16);

	end_sends(end, 0, 3, 0);
	end_sends(end, 3, 2, FI_COMPLETION);
	SIGNALS(end, "3 4");
	fake_finish_sends(end->device, 5);
	HANDED_BACK("0-4 ok");
	expect_nothing_more(end);
}

static void
the_owner_gets_a_long_run_of_sends_that_asked_for_no_signal(void **state)
{
	struct end *end = open_owned(8);

	for (size_t i = 0; i < 100; i++) {
		end_sends(end, i, 1, 0);
		fake_finish_sends(end->device, 1);
	}
	HANDED_BACK("0-99 ok");
	expect_nothing_more(end);
}

static void the_owner_gets_every_send_of_a_chain(void **state)
{
	struct end *end = open_owned(16);

	end_chain(end, 0, 4, FI_COMPLETION);
	end_chain(end, 4, 4, 0);
	SIGNALS(end, "3 7");
	fake_finish_sends(end->device, 8);
	HANDED_BACK("0-7 ok");
	expect_nothing_more(end);
}

static void the_owner_gets_failed_flushed_and_held_sends(void **state)
{
	struct end *end = open_owned(16);

	end_sends(end, 0, 5, 0);
	end_sends(end, 5, 2, FI_MORE);
	fake_finish_sends(end->device, 2);
	fake_fail_send(end->device, IBV_WC_RETRY_EXC_ERR);
	fake_flush(end->device);
	OK(sl_cq_drain(&rig.cq));
	HANDED_BACK("0-1 ok, 2 failed, 3-6 flushed");
	expect_nothing_more(end);
}

static void
held_sends_come_back_after_unsignalled_ones_that_flush_late(void **state)
{
	struct end *end = open_owned(16);

	end_sends(end, 0, 2, 0);
	end_sends(end, 2, 2, FI_MORE);
	sl_qp_halt(&end->qp);
	HANDED_BACK("");
	fake_flush(end->device);
	HANDED_BACK("0-3 flushed");
	expect_nothing_more(end);
}

static void
held_sends_come_back_after_unsignalled_ones_that_succeeded(void **state)
{
	struct end *end = open_owned(16);

	end_sends(end, 0, 2, 0);
	fake_finish_sends(end->device, 2);
	end_sends(end, 2, 2, FI_MORE);
	sl_qp_halt(&end->qp);
	HANDED_BACK("");
	fake_flush(end->device);
	HANDED_BACK("0-1 ok, 2-3 flushed");
	expect_nothing_more(end);
}

static void refuse_part_of_chain(uint64_t flags)
{
	struct end *end = open_owned(16);

	end->device->sends.fault = (struct fake_fault){EINVAL, .after = 2};
	end_chain(end, 0, 5, flags);
	fake_finish_sends(end->device, 2);
	HANDED_BACK("");
	fake_flush(end->device);
	HANDED_BACK("0-1 ok, 2 failed, 3-4 flushed");
	expect_nothing_more(end);
}

static void
the_owner_gets_a_partly_refused_chain_without_its_marker(void **state)
{
	refuse_part_of_chain(FI_COMPLETION);
}

static void
the_owner_gets_a_partly_refused_chain_of_unsignalled_sends(void **state)
{
	refuse_part_of_chain(0);
}

static void the_owner_does_not_get_a_send_that_the_call_refused(void **state)
{
	struct end *end = open_owned(16);

	end->device->sends.fault.err = ENOMEM;
	RETURNS(end_send(end, 0, FI_COMPLETION), -FI_EAGAIN);
	expect_nothing_more(end);
}

static void the_owner_gets_the_sends_of_a_failed_wr_complete(void **state)
{
	for (int queued = 0; queued <= 1; queued++) {
		struct end *end = open_owned(16);

		end->device->sends.fault =
			(struct fake_fault){EIO, .queued = queued};
		end_chain(end, 0, 3, 0);
		fake_flush(end->device);
		HANDED_BACK("0-2 flushed");
		expect_nothing_more(end);
	}
}

static void a_send_for_a_queue_that_is_down_comes_back_in_its_turn(void **state)
{
	struct end *end = open_owned(16);

	end_sends(end, 0, 2, FI_COMPLETION);
	sl_qp_halt(&end->qp);
	OK(sl_sq_post_canceled(&end->qp.sq,
			       &(struct sl_send){.op_flags = SL_OP_INTERNAL,
						 .context = rig_context(2)}));
	HANDED_BACK("");
	fake_flush(end->device);
	HANDED_BACK("0-2 flushed");
	expect_nothing_more(end);
}

static void closing_hands_back_each_send_with_its_fate(void **state)
{
	struct end *end = open_owned(16);

	end_sends(end, 0, 3, 0);
	fake_finish_sends(end->device, 3);
	end_sends(end, 3, 2, FI_MORE);
	end_close(end);
	HANDED_BACK("0-2 ok, 3-4 flushed");
}

static void an_owned_queue_shares_a_cq_with_the_programs(void **state)
{
	struct end *owned = open_owned(16), *plain = end_open(16);

	end_chain(owned, 0, 4, FI_COMPLETION);
	end_sends(plain, 10, 2, FI_COMPLETION);
	fake_finish_sends(plain->device, 1);
	fake_finish_sends(owned->device, 4);
	fake_finish_sends(plain->device, 1);
	ENTRIES("10-11 ok");
	HANDED_BACK("0-3 ok");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BOTH_WAYS(the_owner_gets_signalled_sends_and_those_before_them),
		BOTH_WAYS(
			the_owner_gets_a_long_run_of_sends_that_asked_for_no_signal),
		BOTH_WAYS(the_owner_gets_every_send_of_a_chain),
		BOTH_WAYS(the_owner_gets_failed_flushed_and_held_sends),
		BOTH_WAYS(
			held_sends_come_back_after_unsignalled_ones_that_flush_late),
		BOTH_WAYS(
			held_sends_come_back_after_unsignalled_ones_that_succeeded),
		POST_SEND_TEST(
			the_owner_gets_a_partly_refused_chain_without_its_marker),
		POST_SEND_TEST(
			the_owner_gets_a_partly_refused_chain_of_unsignalled_sends),
		POST_SEND_TEST(
			the_owner_does_not_get_a_send_that_the_call_refused),
		WR_CALLS_TEST(the_owner_gets_the_sends_of_a_failed_wr_complete),
		BOTH_WAYS(
			a_send_for_a_queue_that_is_down_comes_back_in_its_turn),
		BOTH_WAYS(closing_hands_back_each_send_with_its_fate),
		BOTH_WAYS(an_owned_queue_shares_a_cq_with_the_programs),
	};

	return RUN_TESTS(tests, argc, argv);
}
