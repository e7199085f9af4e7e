/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Asks the kernel who holds QPs, as "rdma resource show qp" does. */
#ifndef TOP_KERNEL_H
#define TOP_KERNEL_H

#include <infiniband/verbs.h>

#include "base/common.h"

struct top_device {
	uint32_t index;
	char name[IBV_SYSFS_NAME_MAX];
};

/* A QP or a protection domain. */
struct top_resource {
	uint64_t key; /* see top_key() */
	uint32_t pd;
	bool has_pd;
	/*
	 * This is the thread that made it. It is 0 if that has ended, or is
	 * outside the reader's pid namespace.
	 */
	pid_t thread;
};

struct top_resources {
	struct top_resource *items;
	size_t count;
};

struct top_kernel {
	struct top_device *devices;
	size_t device_count;
	/* Neither has the kernel's own, and both are sorted by key. */
	struct top_resources qps, pds;
};

/* A device's index and a resource's number name it on the whole node. */
static inline uint64_t top_key(uint32_t device, uint32_t number)
{
	return (uint64_t) device << 32 | number;
}

/*
 * Fills @kernel, which is zeroed, or returns a negative errno. It leaves out
 * QPs in the reset state, which cannot send. A node without an RDMA stack has
 * no devices. Free @kernel in either case.
 */
int top_kernel_read(struct top_kernel *kernel);
void top_kernel_free(struct top_kernel *kernel);

const struct top_resource *top_resources_find(const struct top_resources *all,
					      uint64_t key);

/* Compares two keys, or two structures that start with one. */
int top_key_compare(const void *a, const void *b);

#endif /* TOP_KERNEL_H */
