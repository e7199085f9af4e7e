/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Memory regions: verbs registers and caches them, and we add the local key. */
#include <stdlib.h>

#include "fid/domain.h"
#include "fid/mr.h"
#include "fid/nosys.h"
#include "verbs/seam/seam.h"

static int mr_close(struct fid *fid)
{
	struct sl_mr *mr = container_of(fid, struct sl_mr, fid.fid);
	int ret = fi_close(&mr->core->fid);

	if (ret)
		return ret;
	if (mr->domain->reports_regions)
		sl_eq_purge(mr->domain->eq, fid);
	mr->domain->users--;
	free(mr);
	return 0;
}

static struct fi_ops mr_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = mr_close,
	.bind = sl_no_bind,
	.control = sl_no_control,
	.ops_open = sl_no_ops_open,
};

static int mr_post_complete(struct sl_mr *mr)
{
	struct fi_eq_entry entry = {&mr->fid.fid, mr->fid.fid.context, 0};
	struct sl_event *event;

	event = sl_event_new(FI_MR_COMPLETE, entry.fid, &entry, sizeof(entry));
	if (!event)
		return -FI_ENOMEM;
	sl_eq_post(mr->domain->eq, event);
	return 0;
}

/* Ends the catch around a registration that returned @ret, and wraps it. */
static int mr_wrap(struct sl_domain *domain, struct sl_seam_catch *caught,
		   int ret, struct fid_mr **fid, void *context)
{
	struct sl_mr *mr;

	sl_seam_end();
	if (ret)
		return ret;
	mr = malloc(sizeof(*mr));
	if (!mr) {
		ret = -FI_ENOMEM;
		goto close_core;
	}
	*mr = (struct sl_mr){
		.fid = {{FI_CLASS_MR, context, &mr_fid_ops},
			&mr->lkey,
			fi_mr_key(*fid)},
		.core = *fid,
		.domain = domain,
	};

	/* verbs registers nothing for an empty buffer, and gives it no key. */
	if (fi_mr_desc(mr->core) &&
	    sl_seam_lkey(caught, domain->progress.pd, mr->fid.key, &mr->lkey))
		ret = sl_seam_missed("ibv_reg_mr");
	else if (domain->reports_regions)
		ret = mr_post_complete(mr);
	if (ret)
		goto free_mr;

	domain->users++;
	*fid = &mr->fid;
	return 0;

free_mr:
	free(mr);
close_core:
	fi_close(&(*fid)->fid);
	*fid = NULL;
	return ret;
}

static int mr_reg(struct fid *fid, const void *buf, size_t len, uint64_t access,
		  uint64_t offset, uint64_t requested_key, uint64_t flags,
		  struct fid_mr **mr, void *context)
{
	struct sl_domain *domain = sl_domain_of(fid);
	struct sl_seam_catch caught;
	int ret;

	sl_seam_begin(&caught);
	ret = fi_mr_reg(domain->core, buf, len, access, offset, requested_key,
			flags, mr, context);
	return mr_wrap(domain, &caught, ret, mr, context);
}

static int mr_regv(struct fid *fid, const struct iovec *iov, size_t count,
		   uint64_t access, uint64_t offset, uint64_t requested_key,
		   uint64_t flags, struct fid_mr **mr, void *context)
{
	struct sl_domain *domain = sl_domain_of(fid);
	struct sl_seam_catch caught;
	int ret;

	sl_seam_begin(&caught);
	ret = fi_mr_regv(domain->core, iov, count, access, offset,
			 requested_key, flags, mr, context);
	return mr_wrap(domain, &caught, ret, mr, context);
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr,
		      uint64_t flags, struct fid_mr **mr)
{
	struct sl_domain *domain = sl_domain_of(fid);
	struct sl_seam_catch caught;
	int ret;

	if (!attr)
		return -FI_EINVAL;
	sl_seam_begin(&caught);
	ret = fi_mr_regattr(domain->core, attr, flags, mr);
	return mr_wrap(domain, &caught, ret, mr, attr->context);
}

struct fi_ops_mr sl_mr_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = mr_reg,
	.regv = mr_regv,
	.regattr = mr_regattr,
};
