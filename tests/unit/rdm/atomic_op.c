/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each atomic operation on each datatype, against the table in fi_atomic(3). */
#include <complex.h>

#include "rdm/atomic_op.h"
#include "support/test.h"
#include "support/thread.h"

#define LARGEST sizeof(long double complex)

/* Each class has the operations of those before it. */
enum type_class {
	COMPLEX,
	REAL,
	INTEGER,
};

/* It holds every value that the tests use, of any datatype. */
typedef long double complex number;

#ifdef __SIZEOF_INT128__
#define WIDE_TYPES(X)                                                          \
	X(INT128, __int128_t, INTEGER) X(UINT128, __uint128_t, INTEGER)
#else
#define WIDE_TYPES(X)
#endif

/* clang-format off */
#define TYPES(X) \
	X(INT8, int8_t, INTEGER) X(UINT8, uint8_t, INTEGER) \
	X(INT16, int16_t, INTEGER) X(UINT16, uint16_t, INTEGER) \
	X(INT32, int32_t, INTEGER) X(UINT32, uint32_t, INTEGER) \
	X(INT64, int64_t, INTEGER) X(UINT64, uint64_t, INTEGER) \
	X(FLOAT, float, REAL) X(FLOAT_COMPLEX, float complex, COMPLEX) \
	X(DOUBLE, double, REAL) X(DOUBLE_COMPLEX, double complex, COMPLEX) \
	X(LONG_DOUBLE, long double, REAL) \
	X(LONG_DOUBLE_COMPLEX, long double complex, COMPLEX) \
	WIDE_TYPES(X)
/* clang-format on */

#define ACCESSORS(name, c_type, class)                                         \
	static void put_##name(void *to, number value)                         \
	{                                                                      \
		memcpy(to, &(c_type){value}, sizeof(c_type));                  \
	}                                                                      \
	static number get_##name(const void *from)                             \
	{                                                                      \
		c_type value;                                                  \
                                                                               \
		memcpy(&value, from, sizeof(value));                           \
		return value;                                                  \
	}
TYPES(ACCESSORS)

#define TYPE_ROW(name, c_type, class)                                          \
	[FI_##name] = {sizeof(c_type), class, #c_type, put_##name, get_##name},
static const struct type {
	size_t size;
	enum type_class class;
	const char *name;
	void (*put)(void *to, number value);
	number (*get)(const void *from);
} types[] = {TYPES(TYPE_ROW)};

static const struct example {
	enum fi_op op;
	enum type_class class;
	int target, operand, compare, after;
} examples[] = {
	{FI_MIN, REAL, 5, 3, 0, 3},
	{FI_MIN, REAL, 3, 5, 0, 3},
	{FI_MAX, REAL, 5, 3, 0, 5},
	{FI_MAX, REAL, 3, 5, 0, 5},
	{FI_SUM, COMPLEX, 5, 3, 0, 8},
	{FI_PROD, COMPLEX, 5, 3, 0, 15},
	{FI_LOR, COMPLEX, 0, 0, 0, 0},
	{FI_LOR, COMPLEX, 4, 0, 0, 1},
	{FI_LOR, COMPLEX, 0, 2, 0, 1},
	{FI_LOR, COMPLEX, 4, 2, 0, 1},
	{FI_LAND, COMPLEX, 4, 2, 0, 1},
	{FI_LAND, COMPLEX, 4, 0, 0, 0},
	{FI_LAND, COMPLEX, 0, 2, 0, 0},
	{FI_LXOR, COMPLEX, 4, 2, 0, 0},
	{FI_LXOR, COMPLEX, 4, 0, 0, 1},
	{FI_LXOR, COMPLEX, 0, 2, 0, 1},
	{FI_LXOR, COMPLEX, 0, 0, 0, 0},
	{FI_BOR, INTEGER, 12, 10, 0, 14},
	{FI_BAND, INTEGER, 12, 10, 0, 8},
	{FI_BXOR, INTEGER, 12, 10, 0, 6},
	{FI_ATOMIC_READ, COMPLEX, 5, 3, 0, 5},
	{FI_ATOMIC_WRITE, COMPLEX, 5, 3, 0, 3},
	{FI_CSWAP, COMPLEX, 5, 9, 4, 5},
	{FI_CSWAP, COMPLEX, 5, 9, 5, 9},
	{FI_CSWAP, COMPLEX, 5, 9, 6, 5},
	{FI_CSWAP_NE, COMPLEX, 5, 9, 4, 9},
	{FI_CSWAP_NE, COMPLEX, 5, 9, 5, 5},
	{FI_CSWAP_NE, COMPLEX, 5, 9, 6, 9},
	{FI_CSWAP_LE, REAL, 5, 9, 4, 9},
	{FI_CSWAP_LE, REAL, 5, 9, 5, 9},
	{FI_CSWAP_LE, REAL, 5, 9, 6, 5},
	{FI_CSWAP_LT, REAL, 5, 9, 4, 9},
	{FI_CSWAP_LT, REAL, 5, 9, 5, 5},
	{FI_CSWAP_LT, REAL, 5, 9, 6, 5},
	{FI_CSWAP_GE, REAL, 5, 9, 4, 5},
	{FI_CSWAP_GE, REAL, 5, 9, 5, 9},
	{FI_CSWAP_GE, REAL, 5, 9, 6, 9},
	{FI_CSWAP_GT, REAL, 5, 9, 4, 5},
	{FI_CSWAP_GT, REAL, 5, 9, 5, 5},
	{FI_CSWAP_GT, REAL, 5, 9, 6, 9},
	{FI_MSWAP, INTEGER, 0x33, 0x55, 0x0f, 0x35},
};

/* The second of two elements is the one that is checked. */
static number apply(enum fi_datatype datatype, enum fi_op op, size_t skew,
		    number target, number operand, number compare)
{
	_Alignas(LARGEST) char arrays[4][3 * LARGEST] = {0};
	const struct type *type = &types[datatype];
	size_t second = skew + type->size;

	memset(arrays[3], 0x55, sizeof(arrays[3]));
	arrays[0][second + type->size] = 0x55;
	type->put(arrays[0] + second, target);
	type->put(arrays[1] + second, operand);
	type->put(arrays[2] + second, compare);
	sl_atomic_apply(&(struct sl_atomic_args){
		.datatype = datatype,
		.op = op,
		.count = 2,
		.target = arrays[0] + skew,
		.operand = op == FI_ATOMIC_READ ? NULL : arrays[1] + skew,
		.compare = op >= FI_CSWAP ? arrays[2] + skew : NULL,
		.result = arrays[3] + skew});
	REQUIRE(type->get(arrays[3] + skew) == 0);
	REQUIRE(type->get(arrays[3] + second) == target);
	REQUIRE(arrays[0][second + type->size] == 0x55);
	REQUIRE(arrays[3][second + type->size] == 0x55);
	return type->get(arrays[0] + second);
}

static void each_operation_gives_its_result_on_each_type(void **state)
{
	for (size_t type = 0; type < COUNT(types); type++) {
		for (size_t i = 0; i < COUNT(examples); i++) {
			const struct example *example = &examples[i];

			if (example->class <= types[type].class &&
			    apply(type, example->op, (uintptr_t) *state,
				  example->target, example->operand,
				  example->compare) != example->after)
				FAIL("example %zu on %s", i, types[type].name);
		}
	}
}

static bool is_offered(unsigned int kind, unsigned int type, unsigned int op)
{
	bool fits_kind = op >= FI_CSWAP
				 ? kind == SL_WIRE_ATOMIC_COMPARE
				 : kind == SL_WIRE_ATOMIC_FETCH ||
					   (kind == SL_WIRE_ATOMIC_WRITE &&
					    op != FI_ATOMIC_READ);

	for (size_t i = 0; fits_kind && i < COUNT(examples); i++) {
		if (examples[i].op == op)
			return type < COUNT(types) &&
			       examples[i].class <= types[type].class;
	}
	return false;
}

static void nothing_else_is_offered(void **state)
{
	for (unsigned int kind = 0; kind < 12; kind++) {
		for (unsigned int i = 0; i <= UINT16_MAX; i++) {
			unsigned int type = i >> 8, op = i & UINT8_MAX;

			assert_int_equal(sl_atomic_size(kind, type, op),
					 is_offered(kind, type, op)
						 ? types[type].size
						 : 0);
		}
	}
}

/* The signed and the unsigned type of each size are next to each other. */
static void integers_have_their_sign_and_wrap_round(void **state)
{
	for (size_t type = 0; type < COUNT(types); type += 2) {
		number top = 128;

		if (types[type].class != INTEGER)
			continue;
		for (size_t i = 1; i < types[type].size; i++)
			top *= 256;
		REQUIRE(apply(type, FI_MIN, 0, 1, -top, 0) == -top);
		REQUIRE(apply(type, FI_SUM, 0, top / 2, top / 2, 0) == -top);
		REQUIRE(apply(type, FI_PROD, 0, -top, -1, 0) == -top);
		REQUIRE(apply(type + 1, FI_MAX, 0, 1, top, 0) == top);
		REQUIRE(apply(type + 1, FI_SUM, 0, top, top, 0) == 0);
		REQUIRE(apply(type + 1, FI_PROD, 0, top, 3, 0) == top);
	}
}

static void fractions_and_imaginary_parts_count(void **state)
{
	for (size_t type = 0; type < COUNT(types); type++) {
		if (types[type].class == INTEGER)
			continue;
		REQUIRE(apply(type, FI_SUM, 0, 0.5, -0.25, 0) == 0.25);
		REQUIRE(apply(type, FI_LAND, 0, 0.5, 0.5, 0) == 1);
		REQUIRE(apply(type, FI_CSWAP, 0, 0.0, 9, -0.0) == 9);
		if (types[type].class == REAL)
			continue;
		REQUIRE(apply(type, FI_PROD, 0, 1 + 2 * I, 3 + I, 0) ==
			1 + 7 * I);
		REQUIRE(apply(type, FI_LOR, 0, I, 0, 0) == 1);
		REQUIRE(apply(type, FI_CSWAP, 0, 1 + I, 9, 1) == 1 + I);
	}
}

#define ADDS 1000003

static long add_many(void *args)
{
	for (int i = 0; i < ADDS; i++)
		sl_atomic_apply(args);
	return 0;
}

static void threads_lose_no_update_of_an_aligned_element(void **state)
{
	for (int type = FI_UINT8; type <= FI_UINT64; type += 2) {
		struct sl_atomic_args *args = scratch(sizeof(*args));
		char *one = scratch(LARGEST), *target = scratch(LARGEST);
		uint64_t mask = UINT64_MAX >> (64 - 8 * types[type].size);
		struct thread *thread;

		types[type].put(one, 1);
		*args = (struct sl_atomic_args){type, FI_SUM, 1,   target,
						one,  NULL,   NULL};
		thread = thread_start(add_many, args);
		add_many(args);
		OK(thread_result(thread));
		assert_int_equal(creall(types[type].get(target)),
				 2ULL * ADDS & mask);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST_WITH(each_operation_gives_its_result_on_each_type,
			  "aligned", 0),
		TEST_WITH(each_operation_gives_its_result_on_each_type,
			  "unaligned", 1),
		TEST(nothing_else_is_offered),
		TEST(integers_have_their_sign_and_wrap_round),
		TEST(fractions_and_imaginary_parts_count),
		TEST(threads_lose_no_update_of_an_aligned_element),
	};

	return RUN_TESTS(tests, argc, argv);
}
