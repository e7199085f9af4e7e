/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdatomic.h>
#include <unistd.h>

#include "base/fork.h"

static _Atomic pid_t device_owner;

void sl_note_device_owner(void)
{
	pid_t nobody = 0;

	atomic_compare_exchange_strong(&device_owner, &nobody, getpid());
}

bool sl_is_forked_child(void)
{
	return device_owner && device_owner != getpid();
}
