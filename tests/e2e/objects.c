/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The less usual ways to set up endpoints and regions, and their misuse. */
#include "support/e2e.h"

static struct fid_ep *open_unbound(struct node *node, struct fi_info *info)
{
	OK(fi_endpoint(node->domain, info, &node->ep, node));
	own(&node->ep->fid);
	return node->ep;
}

static void bind_one_way(struct node *node, struct fi_info *info, uint64_t way)
{
	struct fid_cq *cq = way == FI_SEND ? node->tx_cq : node->rx_cq;

	open_unbound(node, info);
	OK(fi_ep_bind(node->ep, &node->eq->fid, 0));
	OK(fi_ep_bind(node->ep, &cq->fid, way));
}

static void an_endpoint_may_work_in_one_direction(void **state)
{
	struct node *a = node_open(OPTIONS(.caps = FI_MSG | FI_SEND));
	struct node *b = node_open(OPTIONS(.caps = FI_MSG | FI_RECV));
	struct fi_info *info = info_towards(a, b);

	bind_one_way(a, info, FI_SEND);
	OK(fi_connect(a->ep, info->dest_addr, NULL, 0));
	bind_one_way(b, event_expect(b, FI_CONNREQ)->info, FI_RECV);
	OK(fi_accept(b->ep, NULL, 0));
	event_expect(a, FI_CONNECTED);
	event_expect(b, FI_CONNECTED);

	RETURNS(recv_word(a, 0, 0), -FI_ENOCQ);
	RETURNS(send_word(b, 0, 0), -FI_ENOCQ);
	transfer(a, b, 0, 10);
}

static void an_endpoint_says_what_it_lacks(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	struct fi_info *info = info_towards(a, b);
	struct fid_ep *ep = open_unbound(a, info);

	RETURNS(fi_enable(ep), -FI_ENOEQ);
	OK(fi_ep_bind(ep, &a->eq->fid, 0));
	RETURNS(fi_enable(ep), -FI_ENOCQ);
	RETURNS(recv_word(a, 0, 0), -FI_ENOCQ);
	RETURNS(fi_ep_bind(ep, &b->tx_cq->fid, FI_SEND), -FI_EDOMAIN);
	OK(fi_ep_bind(ep, &a->tx_cq->fid, FI_SEND));
	RETURNS(fi_enable(ep), -FI_ENOCQ);
	OK(fi_ep_bind(ep, &a->rx_cq->fid, FI_RECV));
	RETURNS(fi_accept(ep, NULL, 0), -FI_EOPBADSTATE);

	OK(fi_connect(ep, info->dest_addr, NULL, 0));
	RETURNS(fi_connect(ep, info->dest_addr, NULL, 0), -FI_EOPBADSTATE);
	RETURNS(fi_ep_bind(ep, &a->rx_cq->fid, FI_RECV), -FI_EOPBADSTATE);
	connect_finish(a, b);
	transfer(a, b, 0, 1);
}

/* A port that a listener has just given up. */
static struct sockaddr_storage free_name(void)
{
	struct node *node = node_open(NULL);
	struct sockaddr_storage name = node_listen(node);

	close_now(&node->pep->fid);
	return name;
}

static void a_connecting_endpoint_may_choose_its_name(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	struct fi_info *info = info_towards(a, b);
	struct sockaddr_storage name = free_name(), peer;
	size_t len = sizeof(peer);

	node_bind_endpoint(a, info);
	OK(fi_setname(&a->ep->fid, &name, info->src_addrlen));
	OK(fi_connect(a->ep, info->dest_addr, NULL, 0));
	connect_finish(a, b);
	OK(fi_getpeer(b->ep, &peer, &len));
	assert_memory_equal(&peer, &name, len);
	transfer(a, b, 0, 1);
}

static void a_listener_may_choose_its_name_and_backlog(void **state)
{
	struct node *a = node_open(NULL), *b = node_open(NULL);
	struct sockaddr_storage name = free_name(), got;
	int backlog = 4;

	OK(fi_passive_ep(b->fabric, b->info, &b->pep, b));
	own(&b->pep->fid);
	RETURNS(fi_listen(b->pep), -FI_ENOEQ);
	OK(fi_pep_bind(b->pep, &b->eq->fid, 0));
	OK(fi_setname(&b->pep->fid, &name, b->info->src_addrlen));
	OK(fi_control(&b->pep->fid, FI_BACKLOG, &backlog));
	OK(fi_listen(b->pep));

	got = node_listen(b);
	assert_memory_equal(&got, &name, b->info->src_addrlen);
	connect_nodes(a, b);
	transfer(a, b, 0, 1);
}

static void send_from(struct pair pair, struct fid_mr *mr, size_t i)
{
	struct node *a = pair.client, *b = pair.server;
	size_t words = 1024;

	own(&mr->fid);
	assert_ptr_equal(mr->fid.context, context(i));
	memset(b->rx, 0, words * WORD);
	OK(fi_recv(b->ep, b->rx, words * WORD, b->desc, 0, context(i)));
	OK(fi_send(a->ep, a->tx, words * WORD, fi_mr_desc(mr), 0, context(i)));
	expect_entry(a->tx_cq, i);
	expect_entry(b->rx_cq, i);
	expect_words(b, 0, words);
}

static void every_registration_call_gives_a_working_key(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client;
	struct iovec iov = {a->tx, a->options.words * WORD};
	/* Room for the fields of a later libfabric. */
	struct fi_mr_attr *attr = scratch(2 * sizeof(*attr));
	struct fid_mr *mr;

	OK(fi_mr_regv(a->domain, &iov, 1, FI_SEND, 0, 0, 0, &mr, context(0)));
	send_from(pair, mr, 0);
	*attr = (struct fi_mr_attr){.mr_iov = &iov,
				    .iov_count = 1,
				    .access = FI_SEND,
				    .context = context(1)};
	OK(fi_mr_regattr(a->domain, attr, 0, &mr));
	send_from(pair, mr, 1);
}

static void a_domain_reports_regions_on_request(void **state)
{
	struct node *node = node_open(NULL);
	struct fi_eq_entry entry;
	struct fid_mr *mr;
	uint32_t type;

	OK(fi_domain(node->fabric, node->info, &node->domain, NULL));
	own(&node->domain->fid);
	OK(fi_domain_bind(node->domain, &node->eq->fid, FI_REG_MR));
	mr = node_register(node, node->rx, WORD, FI_RECV);
	RETURNS(fi_eq_read(node->eq, &type, &entry, sizeof(entry), 0),
		sizeof(entry));
	assert_int_equal(type, FI_MR_COMPLETE);
	/* libfabric's hooks garble this event's fid, whoever made it. */
	if (!getenv("FI_HOOK"))
		assert_ptr_equal(entry.fid, &mr->fid);
}

static void connections_and_cqs_leave_no_descriptor_behind(void **state)
{
	const struct node_options *options = OPTIONS(.wait = FI_WAIT_FD);
	struct node *ends[] = {node_open(options), node_open(options)};
	int before = 0;

	for (int round = 0; round < 5; round++) {
		if (round == 1)
			before = open_descriptors();
		node_open_cqs(ends[0]);
		node_open_cqs(ends[1]);
		connect_nodes(ends[0], ends[1]);
		transfer(ends[0], ends[1], 0, 1);
		for (size_t i = 0; i < COUNT(ends); i++) {
			close_now(&ends[i]->ep->fid);
			close_now(&ends[i]->tx_cq->fid);
			close_now(&ends[i]->rx_cq->fid);
		}
	}
	assert_int_equal(open_descriptors(), before);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(an_endpoint_may_work_in_one_direction),
		TEST(an_endpoint_says_what_it_lacks),
		TEST(a_listener_may_choose_its_name_and_backlog),
		TEST(every_registration_call_gives_a_working_key),
		TEST(a_domain_reports_regions_on_request),
		TEST(connections_and_cqs_leave_no_descriptor_behind),
		TEST(a_connecting_endpoint_may_choose_its_name),
	};

	return RUN_TESTS(tests, argc, argv);
}
