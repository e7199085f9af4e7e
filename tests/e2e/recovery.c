/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What takes a real kernel: a peer process that is killed, and a link that is
 * taken down and brought back. The link is only ever the guest's own.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#include "support/e2e.h"

#define RDM OPTIONS(.type = FI_EP_RDM)

static bool is_on(const char *bed)
{
	const char *name = getenv("SL_BED");

	return name && !strcmp(name, bed);
}

/* The peer process: gives its name, takes one message and then stands still. */
static int be_peer(const struct node_options *options)
{
	struct node *node = node_open(options);
	struct sockaddr_storage name = {0};
	size_t len = sizeof(name);

	if (node->av)
		OK(fi_getname(&node_endpoint(node, node->info)->fid, &name,
			      &len));
	else
		name = node_listen(node);
	REQUIRE(write(STDOUT_FILENO, &name, sizeof(name)) == sizeof(name));
	if (!node->av)
		OK(fi_accept(
			node_endpoint(node,
				      event_expect(node, FI_CONNREQ)->info),
			NULL, 0));
	recv_words(node, 0, 1);
	expect_entry(node->rx_cq, 0);
	REQUIRE(write(STDOUT_FILENO, "", 1) == 1);
	sleep(2 * PATIENCE_MS / 1000);
	return 1;
}

struct peer {
	pid_t pid;
	int output;
	struct sockaddr_storage name;
};

static int kill_peer(void *arg)
{
	struct peer *peer = arg;

	if (peer->pid > 0) {
		kill(peer->pid, SIGKILL);
		waitpid(peer->pid, NULL, 0);
		close(peer->output);
	}
	peer->pid = 0;
	return 0;
}

static struct peer *start_peer(const char *type)
{
	char *args[] = {(char *) "recovery", (char *) "--peer", (char *) type,
			NULL};
	struct peer *peer = scratch(sizeof(*peer));
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (is_on("sim"))
		test_skip("the simulated fabric is within one process");
	OK(pipe2(ends, O_CLOEXEC));
	OK(posix_spawn_file_actions_init(&actions));
	OK(posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO));
	OK(posix_spawn(&peer->pid, "/proc/self/exe", &actions, NULL, args,
		       environ));
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	peer->output = ends[0];
	defer(kill_peer, peer);
	RETURNS(read(peer->output, &peer->name, sizeof(peer->name)),
		sizeof(peer->name));
	return peer;
}

static void send_the_one_message(struct node *node, struct peer *peer)
{
	char taken;

	send_words(node, 0, 1);
	expect_entry(node->tx_cq, 0);
	RETURNS(read(peer->output, &taken, 1), 1);
}

static void a_killed_peer_ends_every_operation_once(void **state)
{
	struct peer *peer = start_peer("msg");
	struct node *a = node_open(NULL);
	struct told told;

	OK(fi_connect(node_endpoint(a, info_to(a, &peer->name)), &peer->name,
		      NULL, 0));
	event_expect(a, FI_CONNECTED);
	send_the_one_message(a, peer);
	recv_words(a, 0, 1000);
	send_words(a, 1, 100);
	kill_peer(peer);

	event_expect(a, FI_SHUTDOWN);
	told = expect_report(a, a->tx_cq, 1);
	assert_int_equal(told.report.cause, FI_SL_CAUSE_PEER_CLOSED);
	assert_true(told.report.worked);
	expect_canceled(a->tx_cq, 2, 99);
	expect_canceled(a->rx_cq, 0, 1000);
	RETURNS(send_word(a, 0, 0), -FI_ENOTCONN);
	close_now(&a->ep->fid);
	expect_no_entry(a->tx_cq);
	expect_no_entry(a->rx_cq);
}

static void rdm_reports_a_killed_peer_and_serves_the_others(void **state)
{
	struct peer *peer = start_peer("rdm");
	struct pair pair;
	struct node *a;
	fi_addr_t living;
	ssize_t ret;

	pair = pair_open(RDM, RDM);
	a = pair.client;
	living = a->peer;
	transfer(a, pair.server, 0, 1);
	RETURNS(fi_av_insert(a->av, &peer->name, 1, &a->peer, 0, NULL), 1);
	send_the_one_message(a, peer);
	kill_peer(peer);

	/*
	 * Until this end hears of it, a send is still accepted, and then fails.
	 */
	capture_start();
	WAIT_WHILE((ret = send_word(a, 1, 0)) != -FI_ECONNREFUSED) {
		if (ret)
			RETURNS(ret, -FI_EAGAIN);
		else
			assert_int_equal(
				expect_report(a, a->tx_cq, 1).report.cause,
				FI_SL_CAUSE_PEER_CLOSED);
		nodes_progress();
	}
	capture_stop();
	expect_no_entry(a->tx_cq);

	a->peer = living;
	transfer(a, pair.server, 0, 10);
}

static enum ibv_port_state port_state(void)
{
	struct ibv_port_attr port;

	OK(-ibv_query_port(spy.device, 1, &port));
	return port.state;
}

static int switch_link(bool up)
{
	struct ifreq request = {0};
	int ret, fd = socket(AF_INET, SOCK_DGRAM, 0);

	snprintf(request.ifr_name, IFNAMSIZ, "%s", getenv("SL_NETDEV"));
	ret = ioctl(fd, SIOCGIFFLAGS, &request);
	request.ifr_flags &= ~IFF_UP;
	request.ifr_flags |= up ? IFF_UP : 0;
	if (!ret)
		ret = ioctl(fd, SIOCSIFFLAGS, &request);
	close(fd);
	return ret;
}

static int restore_link(void *unused)
{
	return switch_link(true);
}

static struct pair open_on_own_link(const struct node_options *options)
{
	struct pair pair;

	if (!is_on("guest"))
		test_skip("only the guest's link may be taken down");
	use_few_retries();
	spy_start();
	defer(restore_link, NULL);
	pair = pair_open(options, options);
	transfer(pair.client, pair.server, 0, 1);
	return pair;
}

static void take_link_down(void)
{
	OK(switch_link(false));
	WAIT_UNTIL(port_state() != IBV_PORT_ACTIVE);
}

/* The kernel adds the GIDs of the addresses a little later. */
static bool is_reachable(void)
{
	struct rdma_cm_id *id;
	struct sockaddr_in address = {.sin_family = AF_INET};
	bool reachable;

	REQUIRE(inet_pton(AF_INET, test_address(), &address.sin_addr) == 1);
	OK(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	reachable =
		!rdma_bind_addr(id, (struct sockaddr *) &address) && id->verbs;
	rdma_destroy_id(id);
	return reachable;
}

static void bring_link_back(void)
{
	OK(switch_link(true));
	WAIT_UNTIL(port_state() == IBV_PORT_ACTIVE && is_reachable());
}

static void expect_port_down(struct node *node, size_t i)
{
	struct told told = expect_report(node, node->tx_cq, i);

	assert_int_equal(told.report.cause, FI_SL_CAUSE_PORT_DOWN);
	assert_int_equal(told.report.port_state, IBV_PORT_DOWN);
}

static void expect_net_down(struct node *node)
{
	struct fi_eq_err_entry error = event_expect(node, EVENT_ERROR)->error;

	assert_int_equal(error.err, FI_ENETDOWN);
	assert_ptr_equal(error.fid, &node->domain->fid);
	CONTAINS(fi_eq_strerror(node->eq, error.prov_errno, error.err_data,
				NULL, 0),
		 "port is not active");
}

static void both_ends_hear_of_a_lost_link_and_connect_again(void **state)
{
	struct pair pair = open_on_own_link(NULL);
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 1, 3);
	take_link_down();
	expect_net_down(a);
	expect_net_down(b);
	send_words(a, 1, 1);
	expect_port_down(a, 1);
	event_expect(a, FI_SHUTDOWN);

	bring_link_back();
	close_now(&b->ep->fid);
	close_now(&a->ep->fid);
	expect_canceled(b->rx_cq, 1, 3);
	connect_nodes(a, b);
	transfer(a, b, 0, 10);
}

static void an_idle_connection_survives_a_lost_link(void **state)
{
	struct pair pair = open_on_own_link(*state);

	take_link_down();
	bring_link_back();
	transfer(pair.client, pair.server, 1, 10);
}

static void rdm_survives_a_lost_link(void **state)
{
	struct pair pair = open_on_own_link(RDM);
	struct node *a = pair.client, *b = pair.server;

	recv_words(b, 1, 3);
	take_link_down();
	send_words(a, 1, 1);
	assert_int_equal(await_report(a).report.cause, FI_SL_CAUSE_PORT_DOWN);
	bring_link_back();
	send_words(a, 2, 2);
	expect_entries(a->tx_cq, 1, 3);
	expect_entries(b->rx_cq, 1, 3);
	expect_words(b, 1, 3);
	transfer(b, a, 4, 10);
}

static void without_replay_rdm_resumes_when_the_link_is_back(void **state)
{
	struct node *a, *b;
	struct pair pair;

	set_env("FI_OFI_SL_RECONNECT_TIMEOUT", "0");
	pair = open_on_own_link(RDM);
	a = pair.client;
	b = pair.server;
	take_link_down();
	send_words(a, 1, 1);
	expect_port_down(a, 1);
	bring_link_back();
	transfer(a, b, 2, 10);
	transfer(b, a, 2, 10);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_killed_peer_ends_every_operation_once),
		TEST(rdm_reports_a_killed_peer_and_serves_the_others),
		TEST(both_ends_hear_of_a_lost_link_and_connect_again),
		TEST(an_idle_connection_survives_a_lost_link),
		TEST(rdm_survives_a_lost_link),
		TEST(without_replay_rdm_resumes_when_the_link_is_back),
	};

	if (argc == 3 && !strcmp(argv[1], "--peer"))
		return be_peer(strcmp(argv[2], "rdm") ? NULL : RDM);
	return RUN_TESTS(tests, argc, argv);
}
