/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Carries out libfabric's atomic operations in software. */
#ifndef SL_ATOMIC_OP_H
#define SL_ATOMIC_OP_H

#include <rdma/fi_domain.h>

#include "rdm/wire.h"

/*
 * Returns the size of one element, or 0 if the calls of @kind, an enum
 * sl_wire_op, do not take this @datatype and @op.
 */
size_t sl_atomic_size(unsigned int kind, unsigned int datatype,
		      unsigned int op);

/* Each array has @count elements, is NULL if unused, and may be unaligned. */
struct sl_atomic_args {
	enum fi_datatype datatype;
	enum fi_op op;
	size_t count;
	char *target;
	const char *operand, *compare;
	char *result;
};

/*
 * An aligned element of up to 8 bytes changes with one atomic instruction, so
 * other threads and processes may share the target.
 */
void sl_atomic_apply(const struct sl_atomic_args *args);

#endif /* SL_ATOMIC_OP_H */
