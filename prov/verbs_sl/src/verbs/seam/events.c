/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * verbs of libfabric 2.2 to 2.5 reads the devices' asynchronous events in every
 * empty EQ read, and drops them. Those of ofi_sl's devices go to ofi_sl
 * instead.
 */
#include <stdatomic.h>

#include "verbs/seam/hooks.h"

static sl_event_reader_fn *_Atomic event_reader;

void sl_seam_set_event_reader(sl_event_reader_fn *reader)
{
	event_reader = reader;
}

int sl_seam_hook_get_async_event(struct ibv_context *context,
				 struct ibv_async_event *event)
{
	sl_event_reader_fn *reader = atomic_load(&event_reader);

	if (!reader || !reader(context))
		return ibv_get_async_event(context, event);
	errno = EAGAIN;
	return -1;
}
