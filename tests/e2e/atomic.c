/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Atomics. The target is the server's rx[0], and results go to the client's. */
#include "support/e2e.h"

enum form {
	PLAIN,
	VECTOR,
	MESSAGE
};

struct request {
	enum form form;
	enum fi_datatype type;
	enum fi_op op;
	uint64_t operand, compare;
};

static ssize_t post(struct pair pair, const struct request *r)
{
	struct node *a = pair.client, *b = pair.server;
	struct fi_ioc in = {&a->tx[0], 1}, compare = {&a->tx[1], 1};
	struct fi_ioc out = {a->rx, 1};
	struct fi_rma_ioc at = {remote(b->rx), 1, b->key};
	void **desc = &a->desc, *ctx = context(0);
	struct fi_msg_atomic msg = {&in, desc,	  1,	 0,   &at,
				    1,	 r->type, r->op, ctx, 0};

	if (r->op == FI_ATOMIC_WRITE) {
		if (r->form == MESSAGE)
			return fi_atomicmsg(a->ep, &msg, 0);
		if (r->form == VECTOR)
			return fi_atomicv(a->ep, &in, desc, 1, 0, at.addr,
					  at.key, r->type, r->op, ctx);
		return fi_atomic(a->ep, in.addr, 1, *desc, 0, at.addr, at.key,
				 r->type, r->op, ctx);
	}
	if (r->op == FI_CSWAP) {
		if (r->form == MESSAGE)
			return fi_compare_atomicmsg(a->ep, &msg, &compare, desc,
						    1, &out, desc, 1, 0);
		if (r->form == VECTOR)
			return fi_compare_atomicv(a->ep, &in, desc, 1, &compare,
						  desc, 1, &out, desc, 1, 0,
						  at.addr, at.key, r->type,
						  r->op, ctx);
		return fi_compare_atomic(a->ep, in.addr, 1, *desc, compare.addr,
					 *desc, out.addr, *desc, 0, at.addr,
					 at.key, r->type, r->op, ctx);
	}
	if (r->form == MESSAGE)
		return fi_fetch_atomicmsg(a->ep, &msg, &out, desc, 1, 0);
	if (r->form == VECTOR)
		return fi_fetch_atomicv(a->ep, &in, desc, 1, &out, desc, 1, 0,
					at.addr, at.key, r->type, r->op, ctx);
	return fi_fetch_atomic(a->ep, in.addr, 1, *desc, out.addr, *desc, 0,
			       at.addr, at.key, r->type, r->op, ctx);
}

/* Returns the result buffer, which was zero before. */
static uint64_t run(struct pair pair, struct request request)
{
	struct node *a = pair.client;
	uint64_t kind = request.op == FI_ATOMIC_WRITE ? FI_WRITE : FI_READ;

	a->tx[0] = request.operand;
	a->tx[1] = request.compare;
	a->rx[0] = 0;
	OK(post(pair, &request));
	assert_int_equal(expect_entry(a->tx_cq, 0).flags, FI_ATOMIC | kind);
	settle(a, pair.server);
	return a->rx[0];
}

static struct pair open_with_device_atomics(void)
{
	struct pair pair;

	spy_start();
	pair = pair_open(NULL, NULL);
	if (spy_device_attr().atomic_cap == IBV_ATOMIC_NONE)
		test_skip("the device has no atomics");
	return pair;
}

static void write_and_read_move_exactly_one_value(void **state)
{
	const enum fi_datatype types[] = {FI_INT64, FI_UINT64, FI_DOUBLE,
					  FI_FLOAT};
	struct pair pair = pair_open(NULL, NULL);
	uint64_t *target = pair.server->rx;

	for (size_t i = 0; i < 3 * COUNT(types); i++) {
		struct request request = {i % 3, types[i / 3], FI_ATOMIC_WRITE,
					  word(i), 0};
		size_t size = request.type == FI_FLOAT ? sizeof(float) : WORD;
		uint64_t stored = UINT64_MAX, fetched = 0;

		memcpy(&stored, &request.operand, size);
		memcpy(&fetched, &request.operand, size);
		*target = UINT64_MAX;
		run(pair, request);
		assert_int_equal(*target, stored);
		request.op = FI_ATOMIC_READ;
		assert_int_equal(run(pair, request), fetched);
	}
}

static void sum_adds_the_operand_and_fetches_the_old_value(void **state)
{
	struct pair pair = open_with_device_atomics();
	uint64_t *target = pair.server->rx;

	for (enum form form = PLAIN; form <= MESSAGE; form++) {
		struct request add = {form, FI_UINT64, FI_SUM, 1ULL << 40, 0};
		struct request take = {form, FI_INT64, FI_SUM, -7, 0};

		*target = 100;
		assert_int_equal(run(pair, add), 100);
		assert_int_equal(run(pair, take), 100 + (1ULL << 40));
		assert_int_equal(*target, 93 + (1ULL << 40));
	}
}

static void compare_swaps_only_on_a_match(void **state)
{
	const enum fi_datatype types[] = {FI_INT64, FI_UINT64, FI_DOUBLE};
	struct pair pair = open_with_device_atomics();
	uint64_t *target = pair.server->rx;

	for (size_t i = 0; i < 3 * COUNT(types); i++) {
		struct request request = {i % 3, types[i / 3], FI_CSWAP,
					  word(1), word(2)};

		*target = word(0);
		assert_int_equal(run(pair, request), word(0));
		assert_int_equal(*target, word(0));
		request.compare = word(0);
		assert_int_equal(run(pair, request), word(0));
		assert_int_equal(*target, word(1));
	}
}

static void an_injected_atomic_makes_no_entry(void **state)
{
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;
	uint64_t value = word(0);

	OK(fi_inject_atomic(a->ep, &value, 1, 0, remote(b->rx), b->key,
			    FI_UINT64, FI_ATOMIC_WRITE));
	value = 0;
	settle(a, b);
	expect_words(b, 0, 1);
}

static bool is_offered(uint64_t kind, enum fi_datatype type, enum fi_op op)
{
	bool integer = type == FI_INT64 || type == FI_UINT64;
	bool movable = integer || type == FI_DOUBLE || type == FI_FLOAT;

	if (kind == FI_COMPARE_ATOMIC)
		return op == FI_CSWAP && (integer || type == FI_DOUBLE);
	if (kind == FI_FETCH_ATOMIC)
		return op == FI_SUM ? integer : op == FI_ATOMIC_READ && movable;
	return op == FI_ATOMIC_WRITE && movable;
}

static void check_query(struct node *node, uint64_t kind, enum fi_datatype type,
			enum fi_op op)
{
	struct fi_atomic_attr attr = {0};
	bool offered = is_offered(kind, type, op);
	size_t count = 0;
	int valid, query = fi_query_atomic(node->domain, type, op, &attr, kind);

	if (kind == FI_COMPARE_ATOMIC)
		valid = fi_compare_atomicvalid(node->ep, type, op, &count);
	else if (kind == FI_FETCH_ATOMIC)
		valid = fi_fetch_atomicvalid(node->ep, type, op, &count);
	else
		valid = fi_atomicvalid(node->ep, type, op, &count);

	if (!query != offered || !valid != offered)
		FAIL("type %d, op %d: query %d, valid %d", type, op, query,
		     valid);
	if (offered) {
		assert_int_equal(count, 1);
		assert_int_equal(attr.count, 1);
		assert_int_equal(attr.size, type == FI_FLOAT ? 4 : 8);
	}
}

static void queries_offer_exactly_what_works(void **state)
{
	struct node *node = open_with_device_atomics().client;

	for (int type = FI_INT8; type <= FI_LONG_DOUBLE_COMPLEX; type++) {
		for (int op = FI_MIN; op <= FI_MSWAP; op++) {
			check_query(node, 0, type, op);
			check_query(node, FI_FETCH_ATOMIC, type, op);
			check_query(node, FI_COMPARE_ATOMIC, type, op);
		}
	}
}

static void other_atomics_are_refused(void **state)
{
	const struct request requests[] = {
		{PLAIN, FI_DOUBLE, FI_SUM, 0, 0},
		{VECTOR, FI_UINT64, FI_PROD, 0, 0},
		{MESSAGE, FI_FLOAT, FI_CSWAP, 0, 0},
		{PLAIN, FI_UINT8, FI_ATOMIC_WRITE, 0, 0},
	};
	struct pair pair = pair_open(NULL, NULL);
	struct node *a = pair.client, *b = pair.server;

	for (size_t i = 0; i < COUNT(requests); i++)
		assert_true(post(pair, &requests[i]) < 0);
	assert_true(fi_atomic(a->ep, a->tx, 2, a->desc, 0, remote(b->rx),
			      b->key, FI_UINT64, FI_ATOMIC_WRITE, NULL) < 0);
	settle(a, b);
	assert_int_equal(b->rx[0], 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(write_and_read_move_exactly_one_value),
		TEST(sum_adds_the_operand_and_fetches_the_old_value),
		TEST(compare_swaps_only_on_a_match),
		TEST(an_injected_atomic_makes_no_entry),
		TEST(queries_offer_exactly_what_works),
		TEST(other_atomics_are_refused),
	};

	return RUN_TESTS(tests, argc, argv);
}
