/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which imports are rebound, and in which libraries. */
#include <pthread.h>

#include "verbs/seam/hooks.h"
#include "verbs/seam/imports.h"

#define HOOK(function) ((void (*)(void))(function))

/*
 * verbs is part of libfabric, or a plug-in of its own. Intel MPI puts a version
 * in that name, as in libverbs-1.12-fi.so.
 */
static const char *const verbs_objects[] = {"libfabric", "libverbs-", NULL};
static const struct sl_import verbs_imports[] = {
	{"rdma_migrate_id", HOOK(sl_seam_hook_migrate_id), true},
	{"rdma_reject", HOOK(sl_seam_hook_reject), true},
	{"rdma_destroy_id", HOOK(sl_seam_hook_destroy_id), true},
	{"rdma_create_qp", HOOK(sl_seam_hook_create_cm_qp), true},
	{"rdma_resolve_route", HOOK(sl_seam_hook_resolve_route), true},
	{"ibv_create_qp", HOOK(sl_seam_hook_create_qp), true},
	{"ibv_modify_qp", HOOK(sl_seam_hook_modify_qp), true},
	{"ibv_alloc_pd", HOOK(sl_seam_hook_alloc_pd), true},
	{"ibv_dereg_mr", HOOK(sl_seam_hook_dereg_mr), true},
	{"ibv_get_async_event", HOOK(sl_seam_hook_get_async_event), false},
	/* Which of these verbs calls depends on how it was compiled. */
	{"ibv_reg_mr", HOOK(sl_seam_hook_reg_mr), false},
	{"ibv_reg_mr_iova2", HOOK(sl_seam_hook_reg_mr_iova2), false},
	{"ibv_reg_dmabuf_mr", HOOK(sl_seam_hook_reg_dmabuf_mr), false},
};

/* librdmacm moves the QP to RTR and RTS on both sides of a connection. */
static const char *const cm_objects[] = {"librdmacm", NULL};
static const struct sl_import cm_imports[] = {
	{"ibv_modify_qp", HOOK(sl_seam_hook_modify_qp), true},
};

static int bind_status;
static struct sl_reason bind_reason;

_Thread_local struct sl_seam_catch *sl_seam_catching;

static void seam_bind_once(void)
{
	bind_status = sl_imports_rebind(verbs_objects, verbs_imports,
					SL_COUNT(verbs_imports), &bind_reason);
	if (!bind_status)
		bind_status =
			sl_imports_rebind(cm_objects, cm_imports,
					  SL_COUNT(cm_imports), &bind_reason);
}

int sl_seam_bind(struct sl_reason *why)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, seam_bind_once);
	if (bind_status)
		return sl_fail(why, bind_status,
			       "cannot attach to the verbs provider: %s",
			       bind_reason.text);
	return 0;
}

void sl_seam_begin(struct sl_seam_catch *caught)
{
	*caught = (struct sl_seam_catch){0};
	sl_seam_catching = caught;
}

void sl_seam_end(void)
{
	sl_seam_catching = NULL;
}

int sl_seam_missed(const char *function)
{
	sl_alert(FI_LOG_CORE,
		 "cannot attach to the verbs provider: its call of %s went "
		 "unseen, so this build of libfabric is not supported",
		 function);
	return -FI_ENOSYS;
}
