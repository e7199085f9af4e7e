/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A process for fi_sl top to look at. Each argument names a step. A step that
 * never ends first prints "ready" and the pid.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <syslog.h>
#include <unistd.h>

#include "beds/sim/sim.h"
#include "support/messages.h"

#define MESSAGES 100

static struct pair pair;
static struct ibv_pd *own_pd;

static const struct node_options *options_for(enum fi_ep_type type, int host)
{
	static struct node_options options[2];
	__typeof__(sim_address) *address = dlsym(RTLD_DEFAULT, "sim_address");

	options[host] = (struct node_options){
		.type = type,
		.wait = FI_WAIT_FD,
		.address = address ? address(host, 1) : NULL};
	return &options[host];
}

static void open_domain(void)
{
	node_open(NULL);
}

static void open_msg(void)
{
	pair = pair_open(options_for(FI_EP_MSG, 0), options_for(FI_EP_MSG, 1));
}

static void open_dgram(void)
{
	pair = pair_open(options_for(FI_EP_DGRAM, 0),
			 options_for(FI_EP_DGRAM, 1));
}

static void open_rdm(void)
{
	struct node *client = rdm_open(options_for(FI_EP_RDM, 0));

	pair = rdm_connect(client, rdm_open(options_for(FI_EP_RDM, 1)));
}

/* The connection gets its QP only in a later progress. */
static void start_connecting(void)
{
	struct node *client = rdm_open(options_for(FI_EP_RDM, 0));

	node_introduce(client, rdm_open(options_for(FI_EP_RDM, 1)));
	REQUIRE(fi_inject(client->ep, "", 1, client->peer) == -FI_EAGAIN);
}

static void open_stock(void)
{
	pair = pair_open(OPTIONS(.provider = STOCK),
			 OPTIONS(.provider = STOCK));
}

static struct ibv_qp *qp_make(void)
{
	struct ibv_cq *cq = ibv_create_cq(own_pd->context, 2, NULL, NULL, 0);
	struct ibv_qp_init_attr init = {.send_cq = cq,
					.recv_cq = cq,
					.cap = {1, 1, 1, 1, 0},
					.qp_type = IBV_QPT_UD};
	struct ibv_qp *qp = cq ? ibv_create_qp(own_pd, &init) : NULL;

	REQUIRE(qp);
	return qp;
}

static void qp_start(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1};

	OK(ibv_modify_qp(qp, &attr,
			 IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				 IBV_QP_QKEY));
}

/* The steps whose names start with "raw" use libibverbs, as UCX does. */
static void raw_pd(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *device =
		devices && *devices ? ibv_open_device(*devices) : NULL;

	REQUIRE(device);
	own_pd = ibv_alloc_pd(device);
	REQUIRE(own_pd);
	ibv_free_device_list(devices);
}

static void raw_qp(void)
{
	qp_start(qp_make());
}

static void raw_reset_qp(void)
{
	qp_make();
}

static void send_some(void)
{
	transfer(pair.client, pair.server, 0, MESSAGES);
}

static void send_chain(void)
{
	recv_words(pair.server, 0, MESSAGES);
	for (size_t i = 0; i < MESSAGES; i++)
		OK(send_word(pair.client, i,
			     FI_COMPLETION | (i + 1 < MESSAGES ? FI_MORE : 0)));
	expect_entries(pair.client->tx_cq, 0, MESSAGES);
	expect_entries(pair.server->rx_cq, 0, MESSAGES);
}

static void flood(void)
{
	exchange_many(pair.client, pair.server, 1000);
}

static void lose_next_send(void)
{
	__typeof__(sim_fail_completion) *fail_completion =
		dlsym(RTLD_DEFAULT, "sim_fail_completion");

	REQUIRE(fail_completion);
	fail_completion(0, SIM_SEND_QUEUE, 1, IBV_WC_RETRY_EXC_ERR);
}

/* The receives that this flushes have carried no message. */
static void fail_a_send(void)
{
	recv_words(pair.client, 0, 5);
	lose_next_send();
	send_words(pair.client, 0, 1);
	expect_error(pair.client->tx_cq, 0);
	expect_canceled(pair.client->rx_cq, 0, 5);
}

static void break_rdm(void)
{
	lose_next_send();
	transfer_message(pair.client, pair.server, TINY, false);
}

static void close_endpoints(void)
{
	close_now(&pair.client->ep->fid);
	close_now(&pair.server->ep->fid);
}

static void remove_address(void)
{
	OK(fi_av_remove(pair.client->av, &pair.client->peer, 1, 0));
}

static void close_all(void)
{
	OK(test_end(NULL));
}

static void print_stats(void)
{
	struct fi_sl_stats a = stats_of(&pair.client->domain->fid);
	struct fi_sl_stats b = stats_of(&pair.server->domain->fid);

	printf("{\"sent\": %" PRIu64 ", \"credit_waits\": %" PRIu64
	       ", \"dry\": %" PRIu64 "}\n",
	       a.tx_requests + b.tx_requests,
	       a.tx_credit_waits + b.tx_credit_waits, a.rx_dry + b.rx_dry);
}

static void own_syslog_open(void)
{
	openlog("own-tag", 0, LOG_LOCAL3);
}

static void own_syslog_write(void)
{
	syslog(LOG_ERR, "own line");
}

static void say_ready(void)
{
	printf("ready %d\n", getpid());
}

static void block(void)
{
	say_ready();
	for (;;)
		pause();
}

static void spin(void)
{
	say_ready();
	for (;; usleep(1000))
		nodes_progress();
}

static void sleep_in_cq(void)
{
	struct fi_cq_data_entry entry;

	say_ready();
	for (;;)
		fi_cq_sread(pair.server->rx_cq, &entry, 1, NULL, -1);
}

static void stay_busy(void)
{
	say_ready();
	for (;; usleep(1000))
		send_some();
}

/* QPs come and go all the time. */
static void churn(void)
{
	say_ready();
	for (;;) {
		close_endpoints();
		node_endpoint(pair.client, pair.client->info);
		node_endpoint(pair.server, pair.server->info);
	}
}

/* The child takes the next steps, and the parent blocks. */
static void go_on_in(pid_t child)
{
	REQUIRE(child >= 0);
	if (child)
		block();
}

static void fork_child(void)
{
	go_on_in(fork());
}

/* This child runs no fork handler. */
static void clone_child(void)
{
	go_on_in((pid_t) syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
}

static char **next_steps;
static void steps_run(void);

static void *steps_run_in_thread(void *unused)
{
	OK(pthread_setname_np(pthread_self(), "worker"));
	steps_run();
	return NULL;
}

/* A thread takes the steps up to "end". */
static void start_thread(void)
{
	pthread_t thread;

	OK(pthread_create(&thread, NULL, steps_run_in_thread, NULL));
	OK(pthread_join(thread, NULL));
}

/* A thread takes the next steps, and the main thread ends. */
static void leave_main(void)
{
	pthread_t thread;

	OK(pthread_create(&thread, NULL, steps_run_in_thread, NULL));
	pthread_exit(NULL);
}

static const struct step {
	const char *name;
	void (*run)(void);
} steps[] = {
	{"domain", open_domain},
	{"msg", open_msg},
	{"dgram", open_dgram},
	{"rdm", open_rdm},
	{"connecting", start_connecting},
	{"stock", open_stock},
	{"raw-pd", raw_pd},
	{"raw-qp", raw_qp},
	{"raw-reset-qp", raw_reset_qp},
	{"send", send_some},
	{"chain", send_chain},
	{"flood", flood},
	{"fail", fail_a_send},
	{"break", break_rdm},
	{"remove", remove_address},
	{"close", close_endpoints},
	{"close-all", close_all},
	{"stats", print_stats},
	{"openlog", own_syslog_open},
	{"syslog", own_syslog_write},
	{"block", block},
	{"spin", spin},
	{"sleep", sleep_in_cq},
	{"busy", stay_busy},
	{"churn", churn},
	{"fork", fork_child},
	{"clone", clone_child},
	{"thread", start_thread},
	{"leave-main", leave_main},
};

static void steps_run(void)
{
	const char *name;

	while ((name = *next_steps++) && strcmp(name, "end") != 0) {
		size_t i = 0;

		while (i < COUNT(steps) && strcmp(steps[i].name, name) != 0)
			i++;
		REQUIRE(i < COUNT(steps));
		steps[i].run();
	}
}

int main(int argc, char **argv)
{
	test_select(1, argv);
	next_steps = argv + 1;
	steps_run();
	return test_end(NULL) ? EXIT_FAILURE : EXIT_SUCCESS;
}
