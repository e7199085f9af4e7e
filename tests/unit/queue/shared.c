/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The shared receive queue. */
#include "rig.h"

#define DEPTH 4

static struct sl_srq srq;

static int close_srq(void *arg)
{
	return sl_srq_close(&srq);
}

static void open_srq(void)
{
	memset(&srq, 0, sizeof(srq));
	OK(sl_srq_open(&srq, &rig.progress,
		       &(struct sl_rq_attr){.depth = DEPTH, .iov_limit = 1}));
	defer(close_srq, NULL);
}

static struct end *open_user(void)
{
	struct end *end = end_new(1);

	end->qp.srq = &srq;
	end_connect(end);
	return end;
}

static void shared_receives_may_complete_in_any_order(void **state)
{
	struct fake_request *requests, second;
	struct end *a, *b;

	open_srq();
	a = open_user();
	b = open_user();
	rig_receives(&srq.rq, 0, 4);
	requests = fake_receives(a->device)->requests;
	second = requests[1];
	requests[1] = requests[0];
	requests[0] = second;

	end_deliver(a, 1);
	end_deliver(b, 3);
	ENTRIES("1 ok, 0 ok, 2-3 ok");
	assert_int_equal(rig.entries[1].flags, FI_MSG | FI_RECV);
	assert_null(srq.in_device);
}

static void any_users_messages_make_room_for_the_backlog(void **state)
{
	struct end *a, *b;

	open_srq();
	a = open_user();
	b = open_user();
	rig_receives(&srq.rq, 0, 10);
	assert_true(sl_cq_feeds_backlog(&rig.cq));
	end_deliver(a, 4);
	ENTRIES("0-3 ok");
	end_deliver(b, 4);
	ENTRIES("4-7 ok");
	assert_false(sl_cq_feeds_backlog(&rig.cq));
	end_deliver(a, 2);
	ENTRIES("8-9 ok");
}

static void a_failed_shared_receive_fails_only_the_qp_that_took_it(void **state)
{
	struct end *a, *b;

	open_srq();
	a = open_user();
	b = open_user();
	rig_receives(&srq.rq, 0, 3);
	fake_fail_receive(b->device, IBV_WC_LOC_LEN_ERR);
	end_deliver(a, 2);
	ENTRIES("0 failed, 1-2 ok");
	assert_int_equal(a->failures, 0);
	assert_int_equal(b->failures, 1);
}

static void a_refused_refill_is_tried_again_and_fails_no_qp(void **state)
{
	struct end *end;

	open_srq();
	end = open_user();
	rig_receives(&srq.rq, 0, 8);
	fake_receives(end->device)->fault =
		(struct fake_fault){ENOMEM, .after = 1};
	end_deliver(end, 4);
	ENTRIES("0-3 ok");
	end_deliver(end, 4);
	ENTRIES("4-7 ok");
	assert_int_equal(end->failures, 0);
}

static void a_user_that_closes_leaves_the_receives_to_the_others(void **state)
{
	struct end *end;

	open_srq();
	end = open_user();
	rig_receives(&srq.rq, 0, 10);
	end_close(open_user());
	ENTRIES("");
	end_deliver(end, 2);
	ENTRIES("0-1 ok");
}

static void a_shared_queue_reserves_its_depth_once_on_a_cq(void **state)
{
	struct end *a, *b;

	open_srq();
	a = open_user();
	b = open_user();
	/* Each user's send queue takes one more. */
	assert_int_equal(rig.cq.hw_cqs.first->reserved, DEPTH + 2);
	end_close(a);
	assert_int_equal(rig.cq.hw_cqs.first->reserved, DEPTH + 1);
	end_close(b);
	assert_int_equal(rig.cq.hw_cqs.first->reserved, 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(shared_receives_may_complete_in_any_order),
		RIG_TEST(any_users_messages_make_room_for_the_backlog),
		RIG_TEST(
			a_failed_shared_receive_fails_only_the_qp_that_took_it),
		RIG_TEST(a_refused_refill_is_tried_again_and_fails_no_qp),
		RIG_TEST(a_user_that_closes_leaves_the_receives_to_the_others),
		RIG_TEST(a_shared_queue_reserves_its_depth_once_on_a_cq),
	};

	return RUN_TESTS(tests, argc, argv);
}
