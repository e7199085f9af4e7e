/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <complex.h>
#include <string.h>

#include "rdm/atomic_op.h"

/* These are the operations that every type has. Each gives the new value. */
#define COMMON_CASES                                                           \
	case FI_LOR:                                                           \
		value = value != 0 || operand != 0;                            \
		break;                                                         \
	case FI_LAND:                                                          \
		value = value != 0 && operand != 0;                            \
		break;                                                         \
	case FI_LXOR:                                                          \
		value = (value != 0) != (operand != 0);                        \
		break;                                                         \
	case FI_ATOMIC_WRITE:                                                  \
		value = operand;                                               \
		break;                                                         \
	case FI_CSWAP:                                                         \
		swap = compare == value;                                       \
		break;                                                         \
	case FI_CSWAP_NE:                                                      \
		swap = compare != value;                                       \
		break;

#define ORDERED_CASES                                                          \
	case FI_MIN:                                                           \
		swap = operand < value;                                        \
		break;                                                         \
	case FI_MAX:                                                           \
		swap = operand > value;                                        \
		break;                                                         \
	case FI_CSWAP_LE:                                                      \
		swap = compare <= value;                                       \
		break;                                                         \
	case FI_CSWAP_LT:                                                      \
		swap = compare < value;                                        \
		break;                                                         \
	case FI_CSWAP_GE:                                                      \
		swap = compare >= value;                                       \
		break;                                                         \
	case FI_CSWAP_GT:                                                      \
		swap = compare > value;                                        \
		break;

#define FLOATING_CASES                                                         \
	case FI_SUM:                                                           \
		value += operand;                                              \
		break;                                                         \
	case FI_PROD:                                                          \
		value *= operand;                                              \
		break;

#ifdef __SIZEOF_INT128__
typedef __uint128_t widest;
#else
typedef uint64_t widest;
#endif

/* Unsigned arithmetic makes signed integers wrap round too. */
#define INTEGER_CASES                                                          \
	case FI_SUM:                                                           \
		value = (widest) value + (widest) operand;                     \
		break;                                                         \
	case FI_PROD:                                                          \
		value = (widest) value * (widest) operand;                     \
		break;                                                         \
	case FI_BOR:                                                           \
		value |= operand;                                              \
		break;                                                         \
	case FI_BAND:                                                          \
		value &= operand;                                              \
		break;                                                         \
	case FI_BXOR:                                                          \
		value ^= operand;                                              \
		break;                                                         \
	case FI_MSWAP:                                                         \
		value &= ~compare;                                             \
		value |= operand & compare;                                    \
		break;

/* The three pointers are to elements, of which the first is changed. */
typedef void combine_fn(enum fi_op op, void *value, const void *operand,
			const void *compare);

#define DEFINE_COMBINE(name, type, ...)                                        \
	static void name(enum fi_op op, void *value_at,                        \
			 const void *operand_at, const void *compare_at)       \
	{                                                                      \
		type value, operand, compare;                                  \
		bool swap = false;                                             \
                                                                               \
		memcpy(&value, value_at, sizeof(type));                        \
		memcpy(&operand, operand_at, sizeof(type));                    \
		memcpy(&compare, compare_at, sizeof(type));                    \
		switch (op) {                                                  \
			COMMON_CASES                                           \
			__VA_ARGS__                                            \
		default:                                                       \
			break;                                                 \
		}                                                              \
		memcpy(value_at, swap ? &operand : &value, sizeof(type));      \
	}

DEFINE_COMBINE(combine_int8, int8_t, ORDERED_CASES INTEGER_CASES)
DEFINE_COMBINE(combine_uint8, uint8_t, ORDERED_CASES INTEGER_CASES)
DEFINE_COMBINE(combine_int16, int16_t, ORDERED_CASES INTEGER_CASES)
DEFINE_COMBINE(combine_uint16, uint16_t, ORDERED_CASES INTEGER_CASES)
DEFINE_COMBINE(combine_int32, int32_t, ORDERED_CASES INTEGER_CASES)
DEFINE_COMBINE(combine_uint32, uint32_t, ORDERED_CASES INTEGER_CASES)
DEFINE_COMBINE(combine_int64, int64_t, ORDERED_CASES INTEGER_CASES)
DEFINE_COMBINE(combine_uint64, uint64_t, ORDERED_CASES INTEGER_CASES)
#ifdef __SIZEOF_INT128__
DEFINE_COMBINE(combine_int128, __int128_t, ORDERED_CASES INTEGER_CASES)
DEFINE_COMBINE(combine_uint128, __uint128_t, ORDERED_CASES INTEGER_CASES)
#endif
DEFINE_COMBINE(combine_float, float, ORDERED_CASES FLOATING_CASES)
DEFINE_COMBINE(combine_double, double, ORDERED_CASES FLOATING_CASES)
DEFINE_COMBINE(combine_long_double, long double, ORDERED_CASES FLOATING_CASES)
DEFINE_COMBINE(combine_float_complex, float complex, FLOATING_CASES)
DEFINE_COMBINE(combine_double_complex, double complex, FLOATING_CASES)
DEFINE_COMBINE(combine_long_double_complex, long double complex, FLOATING_CASES)

#define OP(name) (1U << FI_##name)
#define COMPLEX_OPS                                                            \
	(OP(SUM) | OP(PROD) | OP(LOR) | OP(LAND) | OP(LXOR) |                  \
	 OP(ATOMIC_READ) | OP(ATOMIC_WRITE) | OP(CSWAP) | OP(CSWAP_NE))
#define REAL_OPS                                                               \
	(COMPLEX_OPS | OP(MIN) | OP(MAX) | OP(CSWAP_LE) | OP(CSWAP_LT) |       \
	 OP(CSWAP_GE) | OP(CSWAP_GT))
#define INTEGER_OPS (REAL_OPS | OP(BOR) | OP(BAND) | OP(BXOR) | OP(MSWAP))

static const struct datatype {
	size_t size;
	unsigned int ops;
	combine_fn *combine;
} datatypes[] = {
	[FI_INT8] = {1, INTEGER_OPS, combine_int8},
	[FI_UINT8] = {1, INTEGER_OPS, combine_uint8},
	[FI_INT16] = {2, INTEGER_OPS, combine_int16},
	[FI_UINT16] = {2, INTEGER_OPS, combine_uint16},
	[FI_INT32] = {4, INTEGER_OPS, combine_int32},
	[FI_UINT32] = {4, INTEGER_OPS, combine_uint32},
	[FI_INT64] = {8, INTEGER_OPS, combine_int64},
	[FI_UINT64] = {8, INTEGER_OPS, combine_uint64},
#ifdef __SIZEOF_INT128__
	[FI_INT128] = {16, INTEGER_OPS, combine_int128},
	[FI_UINT128] = {16, INTEGER_OPS, combine_uint128},
#endif
	[FI_FLOAT] = {sizeof(float), REAL_OPS, combine_float},
	[FI_DOUBLE] = {sizeof(double), REAL_OPS, combine_double},
	[FI_LONG_DOUBLE] = {sizeof(long double), REAL_OPS, combine_long_double},
	[FI_FLOAT_COMPLEX] = {sizeof(float complex), COMPLEX_OPS,
			      combine_float_complex},
	[FI_DOUBLE_COMPLEX] = {sizeof(double complex), COMPLEX_OPS,
			       combine_double_complex},
	[FI_LONG_DOUBLE_COMPLEX] = {sizeof(long double complex), COMPLEX_OPS,
				    combine_long_double_complex},
};

static bool kind_takes_op(unsigned int kind, unsigned int op)
{
	if (kind == SL_WIRE_ATOMIC_COMPARE)
		return op >= FI_CSWAP && op <= FI_MSWAP;
	if (kind == SL_WIRE_ATOMIC_FETCH)
		return op <= FI_ATOMIC_WRITE;
	return kind == SL_WIRE_ATOMIC_WRITE && op <= FI_ATOMIC_WRITE &&
	       op != FI_ATOMIC_READ;
}

size_t sl_atomic_size(unsigned int kind, unsigned int datatype, unsigned int op)
{
	if (datatype >= SL_COUNT(datatypes) || !kind_takes_op(kind, op) ||
	    !(datatypes[datatype].ops >> op & 1))
		return 0;
	return datatypes[datatype].size;
}

union element {
	uint8_t u8;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
	char bytes[sizeof(long double complex)];
};

/* Returns the size if the target can be changed atomically, and else 0. */
static size_t element_atomic_size(const void *target, size_t size)
{
	return (uintptr_t) target % size || size > sizeof(uint64_t) ? 0 : size;
}

static void element_load(void *target, size_t size, union element *value)
{
	switch (element_atomic_size(target, size)) {
	case 1:
		value->u8 =
			__atomic_load_n((uint8_t *) target, __ATOMIC_SEQ_CST);
		break;
	case 2:
		value->u16 =
			__atomic_load_n((uint16_t *) target, __ATOMIC_SEQ_CST);
		break;
	case 4:
		value->u32 =
			__atomic_load_n((uint32_t *) target, __ATOMIC_SEQ_CST);
		break;
	case 8:
		value->u64 =
			__atomic_load_n((uint64_t *) target, __ATOMIC_SEQ_CST);
		break;
	default:
		memcpy(value, target, size);
	}
}

/* Returns false if the target no longer holds @old. */
static bool element_replace(void *target, size_t size, const union element *old,
			    const union element *value)
{
	switch (element_atomic_size(target, size)) {
	case 1:
		return __sync_bool_compare_and_swap((uint8_t *) target, old->u8,
						    value->u8);
	case 2:
		return __sync_bool_compare_and_swap((uint16_t *) target,
						    old->u16, value->u16);
	case 4:
		return __sync_bool_compare_and_swap((uint32_t *) target,
						    old->u32, value->u32);
	case 8:
		return __sync_bool_compare_and_swap((uint64_t *) target,
						    old->u64, value->u64);
	default:
		memcpy(target, value, size);
		return true;
	}
}

void sl_atomic_apply(const struct sl_atomic_args *args)
{
	const struct datatype *type = &datatypes[args->datatype];
	const char *compare = args->compare ? args->compare : args->operand;

	for (size_t at = 0; at < args->count * type->size; at += type->size) {
		union element old = {0}, value;

		do {
			element_load(args->target + at, type->size, &old);
			if (args->op == FI_ATOMIC_READ)
				break;
			value = old;
			type->combine(args->op, &value, args->operand + at,
				      compare + at);
		} while (!element_replace(args->target + at, type->size, &old,
					  &value));
		if (args->result)
			memcpy(args->result + at, &old, type->size);
	}
}
