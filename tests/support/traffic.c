/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <sys/param.h>

#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "traffic.h"

static struct fid_ep *receiver(struct node *node)
{
	return node->srx ? node->srx : node->ep;
}

ssize_t send_word(struct node *node, size_t i, uint64_t flags)
{
	struct iovec iov = {&node->tx[i], WORD};
	struct fi_msg msg = {&iov, &node->desc, 1, node->peer, context(i), i};

	return fi_sendmsg(node->ep, &msg, flags);
}

ssize_t recv_word(struct node *node, size_t i, uint64_t flags)
{
	struct iovec iov[] = {{node->prefix, PREFIX}, {&node->rx[i], WORD}};
	void *desc[] = {node->desc, node->desc};
	size_t skip = node->options.type != FI_EP_DGRAM;
	struct fi_msg msg = {iov + skip,     desc,	 COUNT(iov) - skip,
			     FI_ADDR_UNSPEC, context(i), 0};

	return fi_recvmsg(receiver(node), &msg, flags);
}

static ssize_t send_plain(struct node *node, size_t i)
{
	return fi_send(node->ep, &node->tx[i], WORD, node->desc, node->peer,
		       context(i));
}

void send_words(struct node *node, size_t first, size_t count)
{
	REQUIRE(first + count <= node->options.words);
	for (size_t i = first; i < first + count; i++)
		OK(node->options.type == FI_EP_RDM ? RETRY(send_plain(node, i))
						   : send_plain(node, i));
}

void recv_words(struct node *node, size_t first, size_t count)
{
	REQUIRE(first + count <= node->options.words);
	for (size_t i = first; i < first + count; i++) {
		node->rx[i] = 0;
		if (node->options.type == FI_EP_DGRAM)
			OK(recv_word(node, i, 0));
		else
			OK(fi_recv(receiver(node), &node->rx[i], WORD,
				   node->desc, FI_ADDR_UNSPEC, context(i)));
	}
}

void expect_words(struct node *node, size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++) {
		if (node->rx[i] != word(i))
			FAIL("receive %zu holds %#jx, not its message", i,
			     (uintmax_t) node->rx[i]);
	}
}

static size_t number_of(const void *op_context)
{
	return (uintptr_t) op_context - 1;
}

static void check_context(const void *op_context, size_t i)
{
	if (op_context != context(i))
		FAIL("expected the entry of %zu, but got that of %zu", i,
		     number_of(op_context));
}

size_t poll_entries(struct fid_cq *cq, void *entries, size_t count)
{
	struct fi_cq_err_entry error = {0};
	ssize_t ret = fi_cq_read(cq, entries, count);

	if (ret == -FI_EAGAIN) {
		nodes_progress();
		return 0;
	}
	if (ret == -FI_EAVAIL && fi_cq_readerr(cq, &error, 0) == 1)
		FAIL("operation %zu failed: %s, status %d",
		     number_of(error.op_context), fi_strerror(error.err),
		     error.prov_errno);
	if (ret <= 0 || (size_t) ret > count)
		FAIL("fi_cq_read of %zu entries gave %zd", count, ret);
	return ret;
}

size_t poll_in_order(struct fid_cq *cq, size_t first, size_t count)
{
	struct fi_cq_data_entry entries[128];
	size_t got;

	if (!count)
		return 0;
	got = poll_entries(cq, entries, MIN(count, COUNT(entries)));
	for (size_t i = 0; i < got; i++)
		check_context(entries[i].op_context, first + i);
	return got;
}

struct fi_cq_data_entry expect_entry(struct fid_cq *cq, size_t i)
{
	struct fi_cq_data_entry entry;

	memset(&entry, 0xff, sizeof(entry));
	WAIT_UNTIL(poll_entries(cq, &entry, 1));
	check_context(entry.op_context, i);
	return entry;
}

void expect_entries(struct fid_cq *cq, size_t first, size_t count)
{
	for (size_t done = 0, got; done < count; done += got)
		WAIT_UNTIL(got = poll_in_order(cq, first + done, count - done));
}

struct fi_cq_err_entry expect_error(struct fid_cq *cq, size_t i)
{
	struct fi_cq_err_entry error = {0};
	struct fi_cq_data_entry entry;
	ssize_t ret = RETRY(fi_cq_read(cq, &entry, 1));

	if (ret == 1)
		FAIL("expected %zu to fail, but %zu succeeded", i,
		     number_of(entry.op_context));
	RETURNS(ret, -FI_EAVAIL);
	RETURNS(fi_cq_readerr(cq, &error, 0), 1);
	check_context(error.op_context, i);
	REQUIRE(error.err > 0);
	return error;
}

void expect_canceled(struct fid_cq *cq, size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		RETURNS(-expect_error(cq, i).err, -FI_ECANCELED);
}

void expect_no_entry(struct fid_cq *cq)
{
	struct fi_cq_data_entry entry;

	if (poll_entries(cq, &entry, 1))
		FAIL("operation %zu made an entry",
		     number_of(entry.op_context));
}

struct flow {
	struct node *from, *to;
	size_t posted, sent, received, end;
};

/* Says whether anything moved. */
static bool advance(struct flow *flow)
{
	size_t before = flow->posted + flow->sent + flow->received;

	for (; flow->posted < flow->end; flow->posted++) {
		ssize_t ret;

		/* Stock verbs overruns a CQ that is left unread. */
		if (flow->posted - flow->received >= 128)
			break;
		ret = send_plain(flow->from, flow->posted);
		if (ret == -FI_EAGAIN)
			break;
		OK(ret);
	}
	flow->sent += poll_in_order(flow->from->tx_cq, flow->sent,
				    flow->end - flow->sent);
	flow->received += poll_in_order(flow->to->rx_cq, flow->received,
					flow->end - flow->received);
	return flow->posted + flow->sent + flow->received != before;
}

void stream(struct node *from, struct node *to, size_t first, size_t count)
{
	struct flow flow = {from, to, first, first, first, first + count};

	REQUIRE(flow.end <= from->options.words);
	while (flow.sent < flow.end || flow.received < flow.end)
		WAIT_UNTIL(advance(&flow));
	expect_words(to, first, count);
}

void transfer(struct node *from, struct node *to, size_t first, size_t count)
{
	recv_words(to, first, count);
	stream(from, to, first, count);
}

void transfer_tagged(struct node *from, struct node *to, size_t words)
{
	size_t len = words * WORD;
	struct fi_cq_data_entry entry;

	memset(to->rx, 0, len);
	OK(RETRY(fi_tsend(from->ep, from->tx, len, from->desc, from->peer,
			  words, context(0))));
	OK(fi_trecv(to->ep, to->rx, to->options.words * WORD, to->desc,
		    FI_ADDR_UNSPEC, words, 0, context(1)));
	entry = expect_entry(to->rx_cq, 1);
	assert_int_equal(entry.flags, FI_TAGGED | FI_RECV);
	assert_int_equal(entry.len, len);
	expect_entry(from->tx_cq, 0);
	expect_words(to, 0, words);
}

/* rxm sends these at once, in segments and by rendezvous. */
void transfer_by_every_protocol(struct node *from, struct node *to)
{
	const size_t sizes[] = {0, 1, 1000, 5000, RDM_WORDS};

	for (size_t i = 0; i < COUNT(sizes); i++)
		transfer_tagged(from, to, sizes[i]);
}

void await_word(struct node *node, size_t i)
{
	WAIT_UNTIL(__atomic_load_n(&node->rx[i], __ATOMIC_ACQUIRE) == word(i));
}

/* The peer's device answers a read only after all earlier requests. */
void settle(struct node *from, struct node *to)
{
	size_t last = from->options.words - 1;
	struct iovec iov = {&from->rx[last], WORD};
	struct fi_rma_iov source = {remote(to->tx), WORD, to->key};
	struct fi_msg_rma msg = {.msg_iov = &iov,
				 .desc = &from->desc,
				 .iov_count = 1,
				 .addr = from->peer,
				 .rma_iov = &source,
				 .rma_iov_count = 1,
				 .context = context(last)};

	OK(RETRY(fi_readmsg(from->ep, &msg, FI_COMPLETION)));
	expect_entry(from->tx_cq, last);
}
