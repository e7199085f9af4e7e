/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An address handle must outlive the sends that were posted with it. */
#include <stdlib.h>

#include "base/clock.h"
#include "dgram/av.h"

/* An unsignalled send may never be heard of, but no datagram waits so long. */
#define DRAIN_MS 60000

static bool av_is_drained(const struct sl_av *av)
{
	const struct sl_av_user *user;

	DL_FOREACH(av->users, user) {
		if (sl_sq_finished(user->sq) < user->posted)
			return sl_now_ms() >= av->drained_by;
	}
	return true;
}

static void av_start_draining(struct sl_av *av)
{
	struct sl_av_user *user;

	av->draining = av->retired;
	av->retired = NULL;
	av->drained_by = sl_deadline(DRAIN_MS);
	DL_FOREACH(av->users, user) {
		sl_sq_flush(user->sq);
		user->posted = user->sq->queue.posted;
	}
}

void sl_av_destroy_retired(struct sl_av *av)
{
	struct sl_ah *handle, *next;

	while (av->draining || av->retired) {
		if (!av->draining)
			av_start_draining(av);
		if (!av_is_drained(av))
			return;
		LL_FOREACH_SAFE(av->draining, handle, next) {
			ibv_destroy_ah(handle->ah);
			free(handle);
		}
		av->draining = NULL;
	}
}

void sl_av_retire(struct sl_av *av, struct sl_ah *handle)
{
	LL_PREPEND(av->retired, handle);
	sl_av_destroy_retired(av);
}
