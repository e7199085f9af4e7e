/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A device's events wake every EQ, however many there are and whenever the
 * domain was opened. The kernel lets at most 500 paths through two nested epoll
 * sets lead to one descriptor, and 100 through three.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "support/hosts.h"

#define EQS 1200
#define RDM_ENDPOINTS 520

/* The program's epoll set, inside that of its event loop. */
struct sets {
	int inner, outer;
};

static int close_sets(void *arg)
{
	struct sets *sets = arg;

	return close(sets->outer) | close(sets->inner);
}

static void add_to_set(int set, int fd)
{
	struct epoll_event event = {.events = EPOLLIN};

	OK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) ? -errno : 0);
}

static struct sets *open_sets(void)
{
	struct sets *sets = scratch(sizeof(*sets));

	*sets = (struct sets){epoll_create1(0), epoll_create1(0)};
	defer(close_sets, sets);
	add_to_set(sets->outer, sets->inner);
	return sets;
}

static bool sets_are_ready(const struct sets *sets, int timeout)
{
	struct epoll_event event;

	return epoll_wait(sets->outer, &event, 1, timeout) == 1;
}

/* Returns a connected node whose EQ is the last of the many in @sets. */
static struct node *open_many_eqs(const struct sets *sets)
{
	struct pair pair = hosts_pair(NULL, NULL);
	struct node *a = pair.client;

	for (int i = 1; i < EQS; i++) {
		struct fi_eq_attr attr = {.wait_obj = FI_WAIT_FD};
		struct fid_eq *eq;

		OK(fi_eq_open(a->fabric, &attr, &eq, NULL));
		own(&eq->fid);
		add_to_set(sets->inner, wait_fd(&eq->fid));
	}
	add_to_set(sets->inner, wait_fd(&a->eq->fid));
	transfer(a, pair.server, 0, 10);
	return a;
}

/* Nothing is posted, so only the device's event can tell of the failure. */
static void expect_event_to_wake_descriptor(struct node *a)
{
	OK(try_wait(a, &a->eq->fid));
	assert_false(is_readable(&a->eq->fid, 0));
	capture_start();
	sim_raise_qp_event(0, 0, IBV_EVENT_QP_FATAL);
	assert_true(is_readable(&a->eq->fid, PATIENCE_MS));
	event_expect(a, FI_SHUTDOWN);
}

static void an_event_wakes_nested_epoll_sets_of_1200_eqs(void **state)
{
	struct sets *sets = open_sets();
	struct node *a = open_many_eqs(sets);

	OK(try_wait(a, &a->eq->fid));
	assert_false(sets_are_ready(sets, 0));
	capture_start();
	sim_raise_qp_event(0, 0, IBV_EVENT_QP_FATAL);
	assert_true(sets_are_ready(sets, PATIENCE_MS));
	assert_true(is_readable(&a->eq->fid, PATIENCE_MS));
	event_expect(a, FI_SHUTDOWN);
}

static void an_event_wakes_a_blocking_read_on_one_of_1200_eqs(void **state)
{
	struct node *a = open_many_eqs(open_sets());
	struct thread *sleeper = start_sleeper(sleep_on_eq, a->eq);

	capture_start();
	sim_raise_qp_event(0, 0, IBV_EVENT_QP_FATAL);
	RETURNS(thread_result(sleeper), FI_SHUTDOWN);
}

static void an_event_wakes_the_last_of_520_rdm_endpoints(void **state)
{
	const struct node_options *options =
		OPTIONS(.type = FI_EP_RDM, .wait = FI_WAIT_FD, .one_cq = true,
			.tx_size = 16, .rx_size = 16);
	struct node *a = host_open(0, options), *b = host_open(1, options);
	struct sets *sets = open_sets();

	for (int i = 0; i < RDM_ENDPOINTS; i++) {
		node_open_cqs(a);
		node_endpoint(a, a->info);
		add_to_set(sets->inner, wait_fd(&a->rx_cq->fid));
	}
	node_introduce(a, b);
	transfer(a, b, 0, 10);

	WAIT_WHILE(try_wait(a, &a->rx_cq->fid) ||
		   is_readable(&a->rx_cq->fid, 0))
		nodes_progress();
	/* This event flushes nothing, so no completion can do the waking. */
	capture_start();
	sim_raise_port_event(0, 1, IBV_EVENT_PORT_ERR);
	assert_true(is_readable(&a->rx_cq->fid, PATIENCE_MS));
	assert_true(sets_are_ready(sets, 0));
	WAIT_WHILE(!capture_has("port error"))
		nodes_progress();
}

/* The process has no domain yet when the program takes the descriptor. */
static struct node *open_eq_first(void)
{
	struct node *a =
		node_open_fabric(OPTIONS(.address = sim_address(0, 1)));

	wait_fd(&a->eq->fid);
	return a;
}

static void an_event_wakes_an_eq_that_is_older_than_the_domain(void **state)
{
	struct node *a = open_eq_first();

	node_open_domain(a);
	connect_nodes(a, host_open(1, NULL));
	expect_event_to_wake_descriptor(a);
}

static void an_event_wakes_an_eq_after_the_domain_is_opened_again(void **state)
{
	struct node *a = open_eq_first();
	struct fid_domain *domain;

	OK(fi_domain(a->fabric, a->info, &domain, NULL));
	OK(fi_close(&domain->fid));
	node_open_domain(a);
	connect_nodes(a, host_open(1, NULL));
	expect_event_to_wake_descriptor(a);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(an_event_wakes_nested_epoll_sets_of_1200_eqs),
		SIM_TEST(an_event_wakes_a_blocking_read_on_one_of_1200_eqs),
		SIM_TEST(an_event_wakes_the_last_of_520_rdm_endpoints),
		SIM_TEST(an_event_wakes_an_eq_that_is_older_than_the_domain),
		SIM_TEST(an_event_wakes_an_eq_after_the_domain_is_opened_again),
	};

	return RUN_TESTS(tests, argc, argv);
}
