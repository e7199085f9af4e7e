/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The simulated adapter refuses what a device refuses, in plain verbs calls. */
#include <fcntl.h>
#include <poll.h>

#include "support/hosts.h"

#define DEPTH 4
#define SIZE 128
#define QKEY 0x1234
#define ALL_ACCESS                                                             \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |                    \
	 IBV_ACCESS_REMOTE_READ)

struct end {
	int host;
	struct ibv_context *device;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_ah *ah;
	char buf[SIZE];
};

/* The two ends of every test, on hosts 0 and 1. */
static struct end *a, *b;

static int close_end(void *arg)
{
	struct end *end = arg;

	return (end->qp && ibv_destroy_qp(end->qp)) ||
	       (end->ah && ibv_destroy_ah(end->ah)) || ibv_dereg_mr(end->mr) ||
	       ibv_destroy_cq(end->cq) ||
	       ibv_destroy_comp_channel(end->channel) ||
	       ibv_dealloc_pd(end->pd) || ibv_close_device(end->device);
}

static struct end *open_end(int host, enum ibv_qp_type type, int cq_size)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct end *end = scratch(sizeof(*end));
	struct ibv_qp_init_attr init = {.cap = {DEPTH, DEPTH, 1, 1, 0},
					.qp_type = type};

	end->host = host;
	end->device = ibv_open_device(devices[host]);
	ibv_free_device_list(devices);
	OK(fcntl(end->device->async_fd, F_SETFL, O_NONBLOCK));
	end->pd = ibv_alloc_pd(end->device);
	end->channel = ibv_create_comp_channel(end->device);
	end->cq = ibv_create_cq(end->device, cq_size, NULL, end->channel, 0);
	end->mr = ibv_reg_mr(end->pd, end->buf, SIZE, ALL_ACCESS);
	init.send_cq = init.recv_cq = end->cq;
	end->qp = ibv_create_qp(end->pd, &init);
	REQUIRE(end->qp);
	defer(close_end, end);
	return end;
}

static const int rc_masks[] = {
	[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
	[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
			IBV_QP_MIN_RNR_TIMER,
	[IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
};

static const int ud_masks[] = {
	[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
	[IBV_QPS_RTS] = IBV_QP_SQ_PSN,
};

/* Host 0 sends on SL 3, and host 1 on SL 4. */
static struct ibv_qp_attr towards(const struct end *peer)
{
	return (struct ibv_qp_attr){.port_num = 1,
				    .qkey = QKEY,
				    .qp_access_flags = ALL_ACCESS,
				    .ah_attr = {.dlid = sim_lid(peer->host, 1),
						.sl = 4 - peer->host,
						.port_num = 1},
				    .path_mtu = IBV_MTU_1024,
				    .dest_qp_num = peer->qp->qp_num,
				    .min_rnr_timer = 1,
				    .timeout = 1,
				    .retry_cnt = 2,
				    .rnr_retry = 3};
}

static int move(struct end *end, struct ibv_qp_attr attr,
		enum ibv_qp_state state, int mask)
{
	attr.qp_state = state;
	return ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | mask);
}

static void ready(struct end *end, struct ibv_qp_attr attr)
{
	bool datagram = end->qp->qp_type == IBV_QPT_UD;

	for (int state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		OK(move(end, attr, state,
			datagram ? ud_masks[state] : rc_masks[state]));
	if (datagram)
		end->ah = ibv_create_ah(end->pd, &attr.ah_attr);
}

static void open_ends(enum ibv_qp_type type, int cq_size)
{
	a = open_end(0, type, 2 * DEPTH);
	b = open_end(1, type, cq_size);
}

static void join(enum ibv_qp_type type, int cq_size)
{
	open_ends(type, cq_size);
	ready(a, towards(b));
	ready(b, towards(a));
}

static void connect_ends(void)
{
	join(IBV_QPT_RC, 2 * DEPTH);
}

static struct ibv_sge piece(const struct end *end, uint32_t length)
{
	return (struct ibv_sge){(uintptr_t) end->buf, length, end->mr->lkey};
}

static int post(struct ibv_send_wr wr, struct ibv_sge sge)
{
	struct ibv_send_wr *bad = NULL;
	int ret;

	wr.sg_list = &sge;
	wr.num_sge = 1;
	ret = ibv_post_send(a->qp, &wr, &bad);
	REQUIRE(!ret || bad == &wr);
	return ret;
}

static struct ibv_send_wr message(void)
{
	struct ibv_send_wr wr = {.opcode = IBV_WR_SEND,
				 .send_flags = IBV_SEND_SIGNALED};

	wr.wr.ud.ah = a->ah;
	wr.wr.ud.remote_qpn = b->qp->qp_num;
	wr.wr.ud.remote_qkey = QKEY;
	return wr;
}

static struct ibv_send_wr write_to(size_t offset, uint32_t key,
				   unsigned int flags)
{
	return (struct ibv_send_wr){
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = flags,
		.wr.rdma = {(uintptr_t) b->buf + offset, key}};
}

static int send_bytes(uint32_t length)
{
	return post(message(), piece(a, length));
}

static int receive(uint32_t length)
{
	struct ibv_sge sge = piece(b, length);
	struct ibv_recv_wr wr = {.sg_list = &sge, .num_sge = 1}, *bad;

	return ibv_post_recv(b->qp, &wr, &bad);
}

static struct ibv_wc expect(struct end *end, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	WAIT_UNTIL(ibv_poll_cq(end->cq, 1, &wc));
	assert_int_equal(wc.status, status);
	return wc;
}

static void expect_nothing(struct end *end)
{
	struct ibv_wc wc;

	OK(ibv_poll_cq(end->cq, 1, &wc));
}

static void expect_event(struct end *end, enum ibv_event_type type)
{
	struct ibv_async_event event;

	WAIT_UNTIL(!ibv_get_async_event(end->device, &event));
	ibv_ack_async_event(&event);
	assert_int_equal(event.event_type, type);
}

static void a_send_slot_is_free_once_a_later_completion_is_polled(void **state)
{
	struct ibv_send_wr quiet, loud;

	connect_ends();
	quiet = write_to(0, b->mr->rkey, 0);
	loud = write_to(0, b->mr->rkey, IBV_SEND_SIGNALED);
	OK(post(quiet, piece(a, 8)));
	OK(post(loud, piece(a, 8)));
	OK(post(quiet, piece(a, 8)));
	OK(post(quiet, piece(a, 8)));
	RETURNS(post(quiet, piece(a, 8)), ENOMEM);

	expect(a, IBV_WC_SUCCESS);
	OK(post(quiet, piece(a, 8)));
	OK(post(quiet, piece(a, 8)));
	expect_nothing(a);
	RETURNS(post(loud, piece(a, 8)), ENOMEM);
}

static void a_receive_slot_is_free_once_its_completion_is_polled(void **state)
{
	connect_ends();
	for (int i = 0; i < DEPTH; i++)
		OK(receive(8));
	OK(send_bytes(8));
	RETURNS(receive(8), ENOMEM);
	expect(b, IBV_WC_SUCCESS);
	OK(receive(8));
}

static void a_qp_takes_its_states_in_order_with_their_attributes(void **state)
{
	open_ends(IBV_QPT_RC, 1);
	RETURNS(receive(8), EINVAL);
	for (int next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
		int mask = rc_masks[next];

		RETURNS(send_bytes(8), EINVAL);
		if (next < IBV_QPS_RTS)
			RETURNS(move(a, towards(b), next + 1,
				     rc_masks[next + 1]),
				EINVAL);
		RETURNS(move(a, towards(b), next, mask & (mask - 1)), EINVAL);
		RETURNS(move(a, towards(b), next, mask | IBV_QP_QKEY), EINVAL);
		OK(move(a, towards(b), next, mask));
	}
	/* The SL of a connected QP is final. */
	RETURNS(move(a, towards(b), IBV_QPS_RTS, IBV_QP_AV), EINVAL);
}

enum key_fault {
	OTHER_KIND,
	ONE_BYTE_BEYOND,
	DEREGISTERED,
	OTHER_HOST
};

static uint32_t key_for(struct end *end, enum key_fault fault, bool remote)
{
	struct ibv_mr mr = *end->mr;

	if (fault == OTHER_HOST)
		mr = *(end == a ? b : a)->mr;
	if (fault == DEREGISTERED) {
		OK(ibv_dereg_mr(end->mr));
		end->mr = ibv_reg_mr(end->pd, end->buf, SIZE, ALL_ACCESS);
	}
	return remote != (fault == OTHER_KIND) ? mr.rkey : mr.lkey;
}

static void a_bad_local_key_fails_the_qp(void **state)
{
	enum key_fault fault = (uintptr_t) *state;
	struct ibv_sge sge;

	connect_ends();
	OK(receive(SIZE));
	sge = piece(a, SIZE + (fault == ONE_BYTE_BEYOND));
	sge.lkey = key_for(a, fault, false);
	OK(post(message(), sge));
	OK(send_bytes(8));
	expect(a, IBV_WC_LOC_PROT_ERR);
	expect(a, IBV_WC_WR_FLUSH_ERR);
	expect_nothing(b);
}

static void a_bad_remote_key_fails_both_qps(void **state)
{
	enum key_fault fault = (uintptr_t) *state;

	connect_ends();
	OK(receive(8));
	memset(a->buf, 1, SIZE);
	OK(post(write_to(fault == ONE_BYTE_BEYOND, key_for(b, fault, true), 0),
		piece(a, SIZE)));
	expect(a, IBV_WC_REM_ACCESS_ERR);
	expect_event(b, IBV_EVENT_QP_ACCESS_ERR);
	expect(b, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(b->buf[1], 0);
}

static void an_overrun_loses_completions_and_fails_the_qp(void **state)
{
	join(IBV_QPT_RC, 2);
	for (int i = 0; i < 3; i++) {
		OK(receive(8));
		OK(send_bytes(8));
	}
	expect_event(b, IBV_EVENT_CQ_ERR);
	expect_event(b, IBV_EVENT_QP_FATAL);
	expect(b, IBV_WC_SUCCESS);
	expect(b, IBV_WC_SUCCESS);
	expect_nothing(b);
}

static void a_failed_completion_misleads_in_its_undefined_fields(void **state)
{
	struct ibv_wc sent, received;

	connect_ends();
	OK(receive(7));
	OK(send_bytes(8));
	sent = expect(a, IBV_WC_REM_INV_REQ_ERR);
	received = expect(b, IBV_WC_LOC_LEN_ERR);
	assert_int_equal(sent.qp_num, a->qp->qp_num);
	assert_true(sent.opcode & IBV_WC_RECV);
	assert_false(received.opcode & IBV_WC_RECV);
	assert_true(received.wc_flags & IBV_WC_WITH_IMM);
	assert_true(received.byte_len > SIZE);
}

static void a_send_without_a_receive_uses_up_its_rnr_retries(void **state)
{
	uint64_t before = sim_counts(0).rnr_retries;

	connect_ends();
	OK(send_bytes(8));
	expect(a, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_int_equal(sim_counts(0).rnr_retries - before, 1 + 3);
}

static void a_send_over_a_dead_link_uses_up_its_retries(void **state)
{
	connect_ends();
	OK(receive(8));
	sim_set_link(1, 1, false);
	expect_event(b, IBV_EVENT_PORT_ERR);
	OK(send_bytes(8));
	expect(a, IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(sim_flow(0, 1).messages, 1 + 2);
}

static int clear_pkeys(void *unused)
{
	sim_set_pkey(0, 1, 1, 0);
	sim_set_pkey(1, 1, 1, 0);
	return 0;
}

static void two_limited_members_cannot_talk(void **state)
{
	struct ibv_qp_attr there, back;

	defer(clear_pkeys, NULL);
	sim_set_pkey(0, 1, 1, 0x0005);
	sim_set_pkey(1, 1, 1, 0x8005);
	open_ends(IBV_QPT_RC, DEPTH);
	there = towards(b);
	back = towards(a);
	there.pkey_index = back.pkey_index = 1;
	ready(a, there);
	ready(b, back);
	OK(receive(8));
	OK(receive(8));
	OK(send_bytes(8));
	expect(a, IBV_WC_SUCCESS);

	sim_set_pkey(1, 1, 1, 0x0005);
	OK(send_bytes(8));
	expect(a, IBV_WC_RETRY_EXC_ERR);
}

static void the_sls_of_data_and_acknowledgements_are_recorded(void **state)
{
	connect_ends();
	OK(receive(8));
	OK(send_bytes(8));
	assert_int_equal(expect(b, IBV_WC_SUCCESS).sl, 3);
	assert_int_equal(sim_flow(0, 1).sls, 1 << 3);
	assert_int_equal(sim_flow(1, 0).sls, 1 << 4);
	assert_int_equal(sim_flow(1, 0).messages, 0);
}

static void a_datagram_needs_a_receive_and_the_right_qkey(void **state)
{
	struct ibv_send_wr stranger;

	join(IBV_QPT_UD, DEPTH);
	OK(send_bytes(1));
	OK(receive(SIZE));
	stranger = message();
	stranger.wr.ud.remote_qkey++;
	OK(post(stranger, piece(a, 2)));
	a->buf[0] = 7;
	OK(send_bytes(3));

	for (int i = 0; i < 3; i++)
		expect(a, IBV_WC_SUCCESS);
	assert_int_equal(expect(b, IBV_WC_SUCCESS).byte_len,
			 sizeof(struct ibv_grh) + 3);
	assert_int_equal(b->buf[sizeof(struct ibv_grh)], 7);
}

static void a_destroyed_qp_takes_its_completions_along(void **state)
{
	connect_ends();
	OK(receive(8));
	OK(send_bytes(8));
	RETURNS(ibv_destroy_cq(b->cq), EBUSY);
	RETURNS(ibv_dealloc_pd(b->pd), EBUSY);
	OK(ibv_destroy_qp(b->qp));
	b->qp = NULL;
	expect_nothing(b);
}

static void only_a_completion_after_the_arming_raises_an_event(void **state)
{
	struct pollfd channel = {.events = POLLIN};

	connect_ends();
	channel.fd = b->channel->fd;
	OK(receive(8));
	OK(receive(8));
	OK(send_bytes(8));
	OK(ibv_req_notify_cq(b->cq, 0));
	RETURNS(poll(&channel, 1, 0), 0);
	OK(send_bytes(8));
	RETURNS(poll(&channel, 1, 0), 1);
}

/* As it does on Soft-RoCE. */
static void stock_verbs_overruns_a_small_cq(void **state)
{
	uint64_t before = sim_counts(1).cq_overruns;
	struct pair pair = hosts_pair(OPTIONS(.provider = STOCK),
				      OPTIONS(.provider = STOCK, .cq_size = 8));

	recv_words(pair.server, 0, 9);
	send_words(pair.client, 0, 9);
	assert_int_equal(sim_counts(1).cq_overruns - before, 1);
}

static void stock_verbs_answers_on_the_sl_of_the_request(void **state)
{
	struct pair pair = hosts_pair(OPTIONS(.provider = STOCK),
				      OPTIONS(.provider = STOCK));

	transfer(pair.server, pair.client, 0, 1);
	assert_int_not_equal(sim_default_sl(0, 1), sim_default_sl(1, 0));
	assert_int_equal(sim_flow(1, 0).sls, 1 << sim_default_sl(0, 1));
	assert_int_equal(sim_sa_counts().queries, 1);
}

#define WITH_BAD_KEYS(test)                                                    \
	SIM_TEST_WITH(test, "of the other kind", OTHER_KIND),                  \
		SIM_TEST_WITH(test, "one byte beyond", ONE_BYTE_BEYOND),       \
		SIM_TEST_WITH(test, "deregistered", DEREGISTERED),             \
		SIM_TEST_WITH(test, "another host's", OTHER_HOST)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(a_send_slot_is_free_once_a_later_completion_is_polled),
		SIM_TEST(a_receive_slot_is_free_once_its_completion_is_polled),
		SIM_TEST(a_qp_takes_its_states_in_order_with_their_attributes),
		WITH_BAD_KEYS(a_bad_local_key_fails_the_qp),
		WITH_BAD_KEYS(a_bad_remote_key_fails_both_qps),
		SIM_TEST(an_overrun_loses_completions_and_fails_the_qp),
		SIM_TEST(a_failed_completion_misleads_in_its_undefined_fields),
		SIM_TEST(a_send_without_a_receive_uses_up_its_rnr_retries),
		SIM_TEST(a_send_over_a_dead_link_uses_up_its_retries),
		SIM_TEST(two_limited_members_cannot_talk),
		SIM_TEST(the_sls_of_data_and_acknowledgements_are_recorded),
		SIM_TEST(a_datagram_needs_a_receive_and_the_right_qkey),
		SIM_TEST(a_destroyed_qp_takes_its_completions_along),
		SIM_TEST(only_a_completion_after_the_arming_raises_an_event),
		SIM_TEST(stock_verbs_overruns_a_small_cq),
		SIM_TEST(stock_verbs_answers_on_the_sl_of_the_request),
	};

	return RUN_TESTS(tests, argc, argv);
}
