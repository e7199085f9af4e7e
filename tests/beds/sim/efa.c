/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * libfabric needs libefa, and the real one needs the private interface of the
 * real libibverbs. This one says that no device is an EFA device.
 */
#include <errno.h>
#include <stddef.h>

#define REFUSE(name)                                                           \
	int name(void);                                                        \
	int name(void)                                                         \
	{                                                                      \
		return EOPNOTSUPP;                                             \
	}

#define CREATE_NOTHING(name)                                                   \
	void *name(void);                                                      \
	void *name(void)                                                       \
	{                                                                      \
		errno = EOPNOTSUPP;                                            \
		return NULL;                                                   \
	}

REFUSE(efadv_query_ah)
REFUSE(efadv_query_cq)
REFUSE(efadv_query_device)
REFUSE(efadv_query_mr)
REFUSE(efadv_query_qp_wqs)
CREATE_NOTHING(efadv_cq_from_ibv_cq_ex)
CREATE_NOTHING(efadv_create_cq)
CREATE_NOTHING(efadv_create_qp_ex)
