/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which sends are signalled, and which entries their completions make. */
#include "rig.h"

static void a_send_that_asks_for_an_entry_is_signalled(void **state)
{
	struct end *end = end_open(8);
	const struct fake_request *request = &end->device->sends.requests[2];

	/* The ring has grown by the third, which then goes the inline way. */
	end_sends(end, 0, 3, FI_COMPLETION);
	SIGNALS(end, "0 1 2");
	assert_int_equal(request->by_wr_calls, rig.wr_calls);
	assert_int_equal(request->sges[0].addr, (uintptr_t) rig.buffers[2]);
	assert_int_equal(request->sges[0].length, BUFFER_SIZE);
	assert_int_equal(request->sges[0].lkey, LKEY);

	ENTRIES("");
	fake_finish_sends(end->device, 3);
	ENTRIES("0-2 ok");
	assert_int_equal(rig.entries[2].flags, FI_MSG | FI_SEND);
	assert_int_equal(rig.entries[2].len, 0);
}

static void every_64th_silent_send_is_signalled_and_makes_no_entry(void **state)
{
	struct end *end = end_open(200);

	end_sends(end, 0, 130, 0);
	SIGNALS(end, "63 127");
	fake_finish_sends(end->device, 130);
	ENTRIES("");
	assert_int_equal(sl_sq_finished(&end->qp.sq), 128);
}

static void
a_full_queue_of_silent_sends_frees_itself_without_a_read(void **state)
{
	struct end *end = end_open(4);

	end_sends(end, 0, 4, 0);
	SIGNALS(end, "1 3");
	RETURNS(end_send(end, 4, 0), -FI_EAGAIN);
	fake_finish_sends(end->device, 2);
	end_sends(end, 4, 2, 0);
	RETURNS(end_send(end, 6, 0), -FI_EAGAIN);
}

static void
a_chain_has_one_doorbell_one_signal_and_all_its_entries(void **state)
{
	struct end *end = end_open(16);

	end_sends(end, 0, 4, FI_COMPLETION | FI_MORE);
	assert_int_equal(end->device->sends.posted, 0);
	end_sends(end, 4, 1, FI_COMPLETION);
	assert_int_equal(end->device->sends.doorbells, 1);
	assert_int_equal(end->device->sends.requests[0].by_wr_calls,
			 rig.wr_calls);
	SIGNALS(end, "4");

	fake_finish_sends(end->device, 4);
	ENTRIES("");
	fake_finish_sends(end->device, 1);
	ENTRIES("0-4 ok");
	for (size_t i = 0; i < 5; i++) {
		assert_int_equal(rig.entries[i].flags, FI_MSG | FI_SEND);
		assert_int_equal(end->device->sends.requests[i].sges[0].addr,
				 (uintptr_t) rig.buffers[i]);
	}
}

static void reads_of_any_size_get_the_entries_of_chains_in_order(void **state)
{
	struct end *end = end_open(32);

	for (rig.read_size = 1; rig.read_size <= 20; rig.read_size++) {
		end_chain(end, 0, 7, FI_COMPLETION);
		end_sends(end, 7, 3, FI_COMPLETION);
		end_chain(end, 10, 5, FI_COMPLETION);
		end_sends(end, 15, 2, FI_COMPLETION);
		fake_finish_sends(end->device, 17);
		ENTRIES("0-16 ok");
	}
}

static void post_mixed_chain(struct end *end)
{
	OK(end_send(end, 0, FI_MORE));
	OK(end_send(end, 1, FI_MORE | FI_COMPLETION));
	OK(end_send(end, 2, FI_MORE));
	OK(end_send(end, 3, FI_MORE | FI_COMPLETION));
	OK(end_send(end, 4, 0));
	fake_finish_sends(end->device, 5);
}

static void only_the_sends_of_a_chain_that_asked_make_entries(void **state)
{
	struct end *end = end_open(8);

	for (rig.read_size = 1; rig.read_size <= 3; rig.read_size++) {
		post_mixed_chain(end);
		ENTRIES("1 ok, 3 ok");
	}
	SIGNALS(end, "4 9 14");

	post_mixed_chain(end);
	OK(sl_cq_drain(&rig.cq));
	ENTRIES("1 ok, 3 ok");
}

static void a_read_posts_a_chain_that_was_left_open(void **state)
{
	struct end *end = end_open(8);

	end_sends(end, 0, 3, FI_COMPLETION | FI_MORE);
	ENTRIES("");
	SIGNALS(end, "2");
}

static void a_chain_is_posted_when_it_is_at_its_longest(void **state)
{
	struct end *end = end_open(300);

	end_chain(end, 0, 300, FI_COMPLETION);
	SIGNALS(end, "255 299");
	fake_finish_sends(end->device, 300);
	ENTRIES("0-299 ok");
}

static void a_chain_is_posted_when_the_queue_is_full(void **state)
{
	struct end *end = end_open(4);

	end_sends(end, 0, 4, FI_COMPLETION | FI_MORE);
	RETURNS(end_send(end, 4, FI_COMPLETION | FI_MORE), -FI_EAGAIN);
	SIGNALS(end, "3");
}

static void a_chain_keeps_a_copy_of_injected_data(void **state)
{
	struct end *end = end_open(8);
	const struct fake_request *requests = end->device->sends.requests;

	strcpy(rig.buffers[0], "first");
	OK(end_send(end, 0, FI_INJECT | FI_MORE));
	strcpy(rig.buffers[0], "second");
	OK(end_send(end, 0, FI_INJECT));
	assert_string_equal(requests[0].data, "first");
	assert_string_equal(requests[1].data, "second");
}

static void a_write_in_a_chain_leaves_no_trace_in_the_next_chain(void **state)
{
	struct end *end = end_open(16);
	const struct fake_request *requests = end->device->sends.requests;
	struct iovec iov[] = {{rig.buffers[1], 20}, {rig.buffers[9], 30}};
	void *desc[] = {&rig.lkey, &rig.lkey};

	OK(end_send(end, 0, FI_COMPLETION | FI_MORE));
	OK(sl_sq_post(&end->qp.sq,
		      &(struct sl_send){.opcode = IBV_WR_RDMA_WRITE,
					.iov = iov,
					.desc = desc,
					.count = COUNT(iov),
					.flags = FI_COMPLETION | FI_MORE,
					.op_flags = FI_RMA | FI_WRITE,
					.context = rig_context(1)}));
	OK(end_send(end, 2, FI_COMPLETION));
	assert_int_equal(requests[1].opcode, IBV_WR_RDMA_WRITE);
	assert_int_equal(requests[1].sges[1].length, 30);

	end_chain(end, 3, 3, FI_COMPLETION);
	assert_int_equal(requests[4].opcode, IBV_WR_SEND);
	assert_int_equal(requests[4].num_sge, 1);
	fake_finish_sends(end->device, 6);
	ENTRIES("0-5 ok");
	assert_int_equal(rig.entries[1].flags, FI_RMA | FI_WRITE);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		BOTH_WAYS(a_send_that_asks_for_an_entry_is_signalled),
		BOTH_WAYS(
			every_64th_silent_send_is_signalled_and_makes_no_entry),
		BOTH_WAYS(
			a_full_queue_of_silent_sends_frees_itself_without_a_read),
		BOTH_WAYS(
			a_chain_has_one_doorbell_one_signal_and_all_its_entries),
		BOTH_WAYS(reads_of_any_size_get_the_entries_of_chains_in_order),
		BOTH_WAYS(only_the_sends_of_a_chain_that_asked_make_entries),
		BOTH_WAYS(a_read_posts_a_chain_that_was_left_open),
		BOTH_WAYS(a_chain_is_posted_when_it_is_at_its_longest),
		BOTH_WAYS(a_chain_is_posted_when_the_queue_is_full),
		BOTH_WAYS(a_chain_keeps_a_copy_of_injected_data),
		BOTH_WAYS(a_write_in_a_chain_leaves_no_trace_in_the_next_chain),
	};

	return RUN_TESTS(tests, argc, argv);
}
