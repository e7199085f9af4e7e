/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The replacements for rdma-core's calls. Private to the seam. */
#ifndef SL_HOOKS_H
#define SL_HOOKS_H

#include "verbs/seam/seam.h"

/* Set between sl_seam_begin() and sl_seam_end(). */
extern _Thread_local struct sl_seam_catch *sl_seam_catching;

int sl_seam_hook_migrate_id(struct rdma_cm_id *id,
			    struct rdma_event_channel *channel);
int sl_seam_hook_reject(struct rdma_cm_id *id, const void *data, uint8_t len);
int sl_seam_hook_destroy_id(struct rdma_cm_id *id);
int sl_seam_hook_create_cm_qp(struct rdma_cm_id *id, struct ibv_pd *pd,
			      struct ibv_qp_init_attr *attr);
struct ibv_qp *sl_seam_hook_create_qp(struct ibv_pd *pd,
				      struct ibv_qp_init_attr *attr);
int sl_seam_hook_resolve_route(struct rdma_cm_id *id, int timeout);
int sl_seam_hook_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr,
			   int mask);

int sl_seam_hook_get_async_event(struct ibv_context *context,
				 struct ibv_async_event *event);

struct ibv_pd *sl_seam_hook_alloc_pd(struct ibv_context *context);
struct ibv_mr *sl_seam_hook_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
				   int access);
struct ibv_mr *sl_seam_hook_reg_mr_iova2(struct ibv_pd *pd, void *addr,
					 size_t length, uint64_t iova,
					 unsigned int access);
struct ibv_mr *sl_seam_hook_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset,
					  size_t length, uint64_t iova, int fd,
					  int access);
int sl_seam_hook_dereg_mr(struct ibv_mr *mr);

#endif /* SL_HOOKS_H */
