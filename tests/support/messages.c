/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <sched.h>
#include <sys/param.h>

#include "messages.h"

#define MARKER (1ULL << 40)
#define MANY_TAG (1ULL << 41)

const size_t each_protocol[4] = {TINY, EAGER, SEGMENTED, LARGE};

struct node *rdm_open(const struct node_options *options)
{
	struct node_options full = {0};

	if (options)
		full = *options;
	full.type = FI_EP_RDM;
	if (!full.words)
		full.words = LARGE / WORD + 64;
	return node_open(&full);
}

/* A fabric reads the setting as it opens. */
struct node *rdm_open_stacked(const struct node_options *options)
{
	struct node *node;

	set_env("FI_OFI_SL_RDM", "rxm");
	node = rdm_open(options);
	set_env("FI_OFI_SL_RDM", NULL);
	return node;
}

struct pair rdm_connect(struct node *client, struct node *server)
{
	node_introduce(client, server);
	await_arrival(client, server);
	return (struct pair){client, server};
}

struct pair rdm_pair(const struct node_options *options)
{
	struct node *client = rdm_open(options);

	return rdm_connect(client, rdm_open(options));
}

struct sockaddr_storage rdm_name(struct node *node)
{
	struct sockaddr_storage name = {0};
	size_t len = sizeof(name);

	OK(fi_getname(&node->ep->fid, &name, &len));
	return name;
}

void rdm_start_at(struct node *node, struct sockaddr_storage name)
{
	struct fi_info *info = own_info(fi_dupinfo(node->info));

	memcpy(info->src_addr, &name, info->src_addrlen);
	node_endpoint(node, info);
}

void use_one_processor(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	OK(sched_setaffinity(0, sizeof(one), &one));
}

struct fid_cntr *rdm_counter(struct node *node, uint64_t flags,
			     enum fi_wait_obj wait)
{
	struct fi_cntr_attr attr = {.wait_obj = wait};
	struct fid_cntr *counter;

	if (!node->ep)
		node_bind_endpoint(node, node->info);
	OK(fi_cntr_open(node->domain, &attr, &counter, node));
	/* The endpoint must close first. */
	disown(&node->ep->fid);
	own(&counter->fid);
	own(&node->ep->fid);
	OK(fi_ep_bind(node->ep, &counter->fid, flags));
	return counter;
}

const char *message_of(const struct node *node, uint64_t tag)
{
	return (const char *) node->tx + tag % 64;
}

void send_message(struct node *node, uint64_t tag, size_t len)
{
	OK(RETRY(fi_tsend(node->ep, message_of(node, tag), len, node->desc,
			  node->peer, tag, context(tag))));
}

void recv_message(struct node *node, uint64_t tag, size_t len)
{
	memset(node->rx, 0, len + WORD);
	OK(fi_trecv(node->ep, node->rx, len, node->desc, FI_ADDR_UNSPEC, tag, 0,
		    context(tag)));
}

void expect_bytes(struct node *node, uint64_t tag, size_t len)
{
	if (memcmp(node->rx, message_of(node, tag), len) != 0)
		FAIL("the %zu bytes of message %ju are wrong", len,
		     (uintmax_t) tag);
	if (memcmp((char *) node->rx + len, &(uint64_t){0}, WORD) != 0)
		FAIL("message %ju filled more than %zu bytes", (uintmax_t) tag,
		     len);
}

void expect_message(struct node *node, uint64_t tag, size_t len)
{
	struct fi_cq_data_entry entry = expect_entry(node->rx_cq, tag);

	assert_int_equal(entry.flags, FI_TAGGED | FI_RECV);
	assert_int_equal(entry.len, len);
	expect_bytes(node, tag, len);
}

void await_arrival(struct node *from, struct node *to)
{
	struct iovec iov = {to->rx, 0};
	struct fi_msg_tagged msg = {
		&iov, &to->desc,       1, FI_ADDR_UNSPEC, MARKER,
		0,    context(MARKER), 0};
	struct fi_cq_tagged_entry entry;

	OK(fi_trecvmsg(to->ep, &msg, FI_COMPLETION));
	OK(RETRY(fi_tinject(from->ep, from->tx, 0, from->peer, MARKER)));
	WAIT_UNTIL(poll_entries(to->rx_cq, &entry, 1));
	assert_ptr_equal(entry.op_context, context(MARKER));
}

void start_message(struct node *from, struct node *to, size_t len, size_t room,
		   bool early)
{
	if (!early)
		recv_message(to, STARTED(len, early), room);
	send_message(from, STARTED(len, early), len);
	if (early) {
		await_arrival(from, to);
		recv_message(to, STARTED(len, early), room);
	}
}

void transfer_message(struct node *from, struct node *to, size_t len,
		      bool early)
{
	uint64_t tag = STARTED(len, early);

	start_message(from, to, len, len + (early ? 0 : 100), early);
	expect_message(to, tag, len);
	assert_int_equal(expect_entry(from->tx_cq, tag).flags,
			 FI_TAGGED | FI_SEND);
}

void transfer_every_size(struct node *from, struct node *to)
{
	/* With its header, a packet of 156 or 192 bytes fills a request. */
	const size_t limits[] = {
		0, 156, 192, EAGER_MAX, 2UL * EAGER_MAX, SEGMENTED_MAX};

	for (int early = 0; early < 2; early++) {
		for (size_t i = 0; i < COUNT(limits); i++) {
			transfer_message(from, to, limits[i], early);
			transfer_message(from, to, limits[i] + 1, early);
		}
		transfer_message(from, to, LARGE, early);
	}
}

/* Cuts a buffer into @count parts, which lie in it in the reverse order. */
static void cut_backwards(struct iovec *iov, size_t count, void *buf,
			  size_t len)
{
	for (size_t i = 0; i < count; i++) {
		size_t part = i + 1 < count ? len / 3 + 1 : len;

		len -= part;
		iov[i] = (struct iovec){(char *) buf + len, part};
	}
}

static char *join(const struct iovec *iov, size_t count, char *joined)
{
	char *end = joined;

	for (size_t i = 0; i < count; i++)
		end = mempcpy(end, iov[i].iov_base, iov[i].iov_len);
	return joined;
}

void transfer_vectors(struct node *from, struct node *to)
{
	void *from_desc[] = {from->desc, from->desc, from->desc, from->desc};
	void *to_desc[] = {to->desc, to->desc, to->desc, to->desc};
	char *sent = scratch(LARGE), *received = scratch(LARGE);

	for (size_t i = 0; i < 2 * COUNT(each_protocol); i++) {
		size_t len = each_protocol[i / 2];
		size_t outs = i % 2 ? 3 : 4, ins = i % 2 ? 4 : 2;
		struct iovec out[4], in[4];

		cut_backwards(out, outs, from->tx, len);
		cut_backwards(in, ins, memset(to->rx, 0, len), len);
		OK(RETRY(fi_sendv(from->ep, out, from_desc, outs, from->peer,
				  context(i))));
		if (i % 2)
			await_arrival(from, to);
		OK(fi_recvv(to->ep, in, to_desc, ins, FI_ADDR_UNSPEC,
			    context(i)));
		assert_int_equal(expect_entry(to->rx_cq, i).len, len);
		expect_entry(from->tx_cq, i);
		REQUIRE(!memcmp(join(out, outs, sent), join(in, ins, received),
				len));
	}
}

static void expect_truncation(struct pair pair, size_t len, size_t room,
			      bool early)
{
	uint64_t tag = STARTED(len, early);
	struct fi_cq_err_entry error;

	start_message(pair.client, pair.server, len, room, early);
	error = expect_error(pair.server->rx_cq, tag);
	RETURNS(-error.err, -FI_ETRUNC);
	assert_int_equal(error.flags, FI_TAGGED | FI_RECV);
	assert_int_equal(error.tag, tag);
	assert_int_equal(error.len, room);
	assert_int_equal(error.olen, len - room);
	expect_entry(pair.client->tx_cq, tag);
	await_arrival(pair.client, pair.server);
	expect_bytes(pair.server, tag, room);
}

void truncate_every_size(struct node *from, struct node *to)
{
	struct pair pair = {from, to};

	for (size_t i = 0; i < 2 * COUNT(each_protocol); i++) {
		size_t len = each_protocol[i / 2];

		expect_truncation(pair, len, 0, i % 2);
		expect_truncation(pair, len, len / 4, i % 2);
		expect_truncation(pair, len, len - 1, i % 2);
	}
}

/* One direction of exchange_many(). One receive is posted at a time. */
struct direction {
	struct node *from, *to;
	size_t posted, sent, received, count;
};

static size_t length_of_number(size_t i)
{
	return i % 101 < COUNT(each_protocol) && i < 404
		       ? each_protocol[i % 101]
		       : i % 200;
}

static void direction_post_receive(struct direction *way)
{
	size_t len = length_of_number(way->received);

	memset(way->to->rx, 0, len + WORD);
	OK(fi_trecv(way->to->ep, way->to->rx, len, way->to->desc,
		    FI_ADDR_UNSPEC, MANY_TAG, 0, context(way->received)));
}

static bool direction_advance(struct direction *way)
{
	size_t before = way->posted + way->sent + way->received;
	struct node *from = way->from, *to = way->to;
	struct fi_cq_data_entry entries[64];

	/* Stock rxm overruns a CQ that is left unread. */
	while (way->posted < MIN(way->count, way->received + 300)) {
		ssize_t ret = fi_tsend(from->ep, message_of(from, way->posted),
				       length_of_number(way->posted),
				       from->desc, from->peer, MANY_TAG, NULL);

		if (ret == -FI_EAGAIN)
			break;
		OK(ret);
		way->posted++;
	}
	way->sent += poll_entries(from->tx_cq, entries, COUNT(entries));
	while (poll_entries(to->rx_cq, entries, 1)) {
		assert_int_equal(entries->len, length_of_number(way->received));
		expect_bytes(to, way->received, entries->len);
		if (++way->received < way->count)
			direction_post_receive(way);
	}
	return way->posted + way->sent + way->received != before;
}

void exchange_many(struct node *a, struct node *b, size_t count)
{
	struct direction out = {a, b, .count = count};
	struct direction back = {b, a, .count = count};

	direction_post_receive(&out);
	direction_post_receive(&back);
	while (out.sent + out.received + back.sent + back.received < 4 * count)
		WAIT_UNTIL(direction_advance(&out) + direction_advance(&back));
}

void cross_requests(struct node *a, struct node *b, int lead)
{
	node_introduce(a, b);
	RETURNS(fi_inject(a->ep, a->tx, 0, a->peer), -FI_EAGAIN);
	while (lead--)
		RETURNS(fi_cq_read(a->tx_cq, NULL, 0), -FI_EAGAIN);
	exchange_many(a, b, 3);
}

void transfer_by_rma(struct node *from, struct node *to)
{
	const size_t lengths[] = {1, 220, 221, 1024, 1025, LARGE};

	for (size_t i = 0; i < COUNT(lengths); i++) {
		struct fi_cq_data_entry entry;
		size_t len = lengths[i];

		memset(from->rx, 0, len + WORD);
		memset(to->rx, 0, len + WORD);
		OK(RETRY(fi_write(from->ep, message_of(from, i), len,
				  from->desc, from->peer, remote(to->rx),
				  to->key, context(0))));
		assert_int_equal(expect_entry(from->tx_cq, 0).flags,
				 FI_RMA | FI_WRITE);
		OK(RETRY(fi_read(from->ep, from->rx, len, from->desc,
				 from->peer, remote(to->rx), to->key,
				 context(1))));
		assert_int_equal(expect_entry(from->tx_cq, 1).flags,
				 FI_RMA | FI_READ);
		expect_bytes(to, i, len);
		expect_bytes(from, i, len);

		OK(RETRY(fi_writedata(from->ep, message_of(from, i + 1), len,
				      from->desc, 77 + i, from->peer,
				      remote(to->rx), to->key, context(2))));
		WAIT_UNTIL(poll_entries(to->rx_cq, &entry, 1));
		assert_int_equal(entry.flags & ~FI_RMA,
				 FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
		assert_int_equal(entry.data, 77 + i);
		expect_bytes(to, i + 1, len);
		expect_entry(from->tx_cq, 2);
	}
}

static void apply_atomics(struct node *from, struct node *to, size_t count)
{
	uint64_t target = remote(memset(to->rx, 0, (count + 1) * WORD));
	uint64_t *results = from->rx, *compares = from->rx + count;

	OK(RETRY(fi_atomic(from->ep, from->tx, count, from->desc, from->peer,
			   target, to->key, FI_UINT64, FI_SUM, context(0))));
	assert_int_equal(expect_entry(from->tx_cq, 0).flags,
			 FI_ATOMIC | FI_WRITE);
	OK(RETRY(fi_fetch_atomic(from->ep, from->tx, count, from->desc, results,
				 from->desc, from->peer, target, to->key,
				 FI_UINT64, FI_SUM, context(1))));
	assert_int_equal(expect_entry(from->tx_cq, 1).flags,
			 FI_ATOMIC | FI_READ);
	expect_words(from, 0, count);

	/* Only the even elements compare equal. */
	for (size_t i = 0; i < count; i++)
		compares[i] = 2 * word(i) + i % 2;
	OK(RETRY(fi_compare_atomic(from->ep, from->tx, count, from->desc,
				   compares, from->desc, results, from->desc,
				   from->peer, target, to->key, FI_UINT64,
				   FI_CSWAP, context(2))));
	expect_entry(from->tx_cq, 2);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(results[i], 2 * word(i));
		assert_int_equal(to->rx[i], (1 + i % 2) * word(i));
	}
	assert_int_equal(to->rx[count], 0);

	OK(RETRY(fi_fetch_atomic(from->ep, from->tx, count, from->desc, results,
				 from->desc, from->peer, target, to->key,
				 FI_UINT64, FI_ATOMIC_READ, context(3))));
	expect_entry(from->tx_cq, 3);
	assert_memory_equal(results, to->rx, count * WORD);
}

void transfer_by_atomics(struct node *from, struct node *to)
{
	size_t most;

	OK(fi_compare_atomicvalid(from->ep, FI_UINT64, FI_CSWAP, &most));
	apply_atomics(from, to, 1);
	apply_atomics(from, to, most);
}
