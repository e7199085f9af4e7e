/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the device reports asynchronously reaches the program. */
#include "support/failures.h"

static uint32_t qp_of(struct node *node)
{
	struct fi_sl_path path = {0};

	OK(fi_sl_get_path(&node->ep->fid, node->peer, &path));
	return path.local.qp_num;
}

static void expect_event_report(struct fid *fid, enum ibv_event_type type)
{
	struct fi_sl_report report = {0};

	OK(fi_sl_get_report(fid, NULL, &report, NULL));
	assert_int_equal(report.prov_errno, type);
	CONTAINS(report.text, ibv_event_type_str(type));
}

/* Nothing is posted, so only the event can report the failure. */
static void a_qp_error_ends_its_idle_connection_and_no_other(void **state)
{
	enum ibv_event_type type = (uintptr_t) *state;
	struct node *a = host_open(0, NULL), *b = host_open(1, NULL);
	struct pair live = pair_add(a, b), hit = pair_add(a, b);

	capture_start();
	sim_raise_qp_event(0, qp_of(hit.client), type);
	assert_ptr_equal(event_expect(a, FI_SHUTDOWN)->fid,
			 &hit.client->ep->fid);
	expect_event_report(&hit.client->ep->fid, type);
	RETURNS(send_word(hit.client, 0, 0), -FI_ENOTCONN);
	transfer(live.client, live.server, 0, 10);
	assert_false(event_poll(a));
}

/*
 * On libfabric 2.2 to 2.5, an empty read of verbs' EQ reads the device's
 * events.
 */
static void an_event_survives_a_read_of_a_stock_eq(void **state)
{
	struct node *a = hosts_pair(NULL, NULL).client;
	struct node *stock = host_open(0, OPTIONS(.provider = STOCK));

	capture_start();
	sim_raise_qp_event(0, qp_of(a), IBV_EVENT_QP_FATAL);
	assert_false(event_poll(stock));
	event_expect(a, FI_SHUTDOWN);
	expect_event_report(&a->ep->fid, IBV_EVENT_QP_FATAL);
}

static void an_events_report_knows_that_the_connection_had_worked(void **state)
{
	struct pair pair = hosts_pair(NULL, NULL);
	struct node *a = pair.client;
	struct fi_sl_report report = {0};

	capture_start();
	transfer(a, pair.server, 0, 10);
	sim_raise_qp_event(0, 0, IBV_EVENT_QP_FATAL);
	event_expect(a, FI_SHUTDOWN);
	OK(fi_sl_get_report(&a->ep->fid, NULL, &report, NULL));
	assert_true(report.worked);
	CONTAINS(report.text, "has worked");
}

static void a_qp_error_cancels_a_datagram_endpoints_receives(void **state)
{
	const struct node_options *options = OPTIONS(.type = FI_EP_DGRAM);
	struct node *a = hosts_pair(options, options).client;

	capture_start();
	recv_words(a, 0, 5);
	sim_raise_qp_event(0, qp_of(a), IBV_EVENT_QP_FATAL);
	expect_canceled(a->rx_cq, 0, 5);
	expect_event_report(&a->ep->fid, IBV_EVENT_QP_FATAL);
}

static void an_event_wakes_a_program_that_sleeps_on_its_eq(void **state)
{
	struct node *a = hosts_pair(NULL, NULL).client;
	struct thread *sleeper;

	capture_start();
	sleeper = start_sleeper(sleep_on_eq, a->eq);
	sim_raise_qp_event(0, 0, IBV_EVENT_QP_FATAL);
	RETURNS(thread_result(sleeper), FI_SHUTDOWN);
}

/* A broken CQ takes no flush completions. */
static void a_cq_error_ends_the_connection_and_its_operations(void **state)
{
	struct node *a = hosts_pair(NULL, NULL).client;

	capture_start();
	recv_words(a, 0, 5);
	send_words(a, 0, 5);
	sim_raise_cq_error(0);
	event_expect(a, FI_SHUTDOWN);
	expect_event_report(&a->ep->fid, IBV_EVENT_CQ_ERR);
	assert_int_equal(cause_at(&a->ep->fid), FI_SL_CAUSE_DEVICE);

	close_now(&a->ep->fid);
	expect_canceled(a->tx_cq, 0, 5);
	expect_canceled(a->rx_cq, 0, 5);
	expect_no_entry(a->tx_cq);
	expect_no_entry(a->rx_cq);
}

static void a_fatal_error_of_the_device_ends_all_its_connections(void **state)
{
	struct node *a = host_open(0, NULL), *b = host_open(1, NULL);
	struct pair pairs[] = {pair_add(a, b), pair_add(a, b)};

	capture_start();
	sim_raise_port_event(0, 1, IBV_EVENT_DEVICE_FATAL);
	for (size_t i = 0; i < COUNT(pairs); i++)
		event_expect(a, FI_SHUTDOWN);
	for (size_t i = 0; i < COUNT(pairs); i++)
		assert_int_equal(cause_at(&pairs[i].client->ep->fid),
				 FI_SL_CAUSE_DEVICE);
}

static void a_port_that_goes_down_is_told_once_and_ends_nothing(void **state)
{
	struct node *a = host_open(0, NULL), *b = host_open(1, NULL);
	struct pair pairs[] = {pair_add(a, b), pair_add(a, b)};
	struct fi_eq_err_entry error;
	char text[2048];

	capture_start();
	sim_set_link(0, 1, false);
	error = event_expect(a, EVENT_ERROR)->error;
	assert_int_equal(error.err, FI_ENETDOWN);
	assert_ptr_equal(error.fid, &a->domain->fid);
	CONTAINS(fi_eq_strerror(a->eq, error.prov_errno, error.err_data, text,
				sizeof(text)),
		 "LinkDowned +1");

	sim_set_link(0, 1, true);
	for (size_t i = 0; i < COUNT(pairs); i++)
		transfer(pairs[i].client, pairs[i].server, 0, 10);
	assert_false(event_poll(a));
	assert_false(event_poll(b));
}

static void the_other_port_going_down_is_no_error(void **state)
{
	struct node *a = hosts_pair(NULL, NULL).client;

	capture_start();
	sim_raise_port_event(0, 2, IBV_EVENT_PORT_ERR);
	/* Events come in order, so this one marks that the first was read. */
	sim_raise_qp_event(0, 0, IBV_EVENT_QP_FATAL);
	event_expect(a, FI_SHUTDOWN);
}

#define QP_ERROR(type)                                                         \
	SIM_TEST_WITH(a_qp_error_ends_its_idle_connection_and_no_other, #type, \
		      IBV_EVENT_##type)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		QP_ERROR(QP_FATAL),
		QP_ERROR(QP_REQ_ERR),
		QP_ERROR(QP_ACCESS_ERR),
		SIM_TEST(an_event_survives_a_read_of_a_stock_eq),
		SIM_TEST(an_events_report_knows_that_the_connection_had_worked),
		SIM_TEST(a_qp_error_cancels_a_datagram_endpoints_receives),
		SIM_TEST(an_event_wakes_a_program_that_sleeps_on_its_eq),
		SIM_TEST(a_cq_error_ends_the_connection_and_its_operations),
		SIM_TEST(a_fatal_error_of_the_device_ends_all_its_connections),
		SIM_TEST(a_port_that_goes_down_is_told_once_and_ends_nothing),
		SIM_TEST(the_other_port_going_down_is_no_error),
	};

	return RUN_TESTS(tests, argc, argv);
}
