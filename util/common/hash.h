/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Adds to uthash what the commands' tables share. */
#ifndef CLI_HASH_H
#define CLI_HASH_H

#include <stdlib.h>

#include "base/common.h"

/* Empties the table @head, whose entries are plain allocations. */
#define CLI_HASH_FREE(head)                                                    \
	do {                                                                   \
		typeof(head) each_ = (head), next_;                            \
                                                                               \
		HASH_CLEAR(hh, head);                                          \
		for (; each_; each_ = next_) {                                 \
			next_ = each_->hh.next;                                \
			free(each_);                                           \
		}                                                              \
	} while (0)

#endif /* CLI_HASH_H */
