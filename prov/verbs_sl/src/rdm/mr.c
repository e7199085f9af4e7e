/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The program's regions in an RDM domain. They get the rights that rendezvous
 * needs, and are listed by key so that atomics can be checked against them.
 */
#include <stdlib.h>

#include "fid/nosys.h"
#include "rdm/domain.h"

struct region {
	struct fid_mr fid;
	struct fid_mr *inner;
	struct sl_rdm_domain *domain;
	uint64_t addr, len, access;
	struct sl_rdm_key *key; /* NULL if it is not listed */
	struct region *prev, *next;
};

/* verbs' cache gives one key to all the regions within a cached one. */
struct sl_rdm_key {
	uint64_t key;
	struct region *regions;
	UT_hash_handle hh;
};

static struct sl_rdm_key *key_find(struct sl_rdm_domain *domain, uint64_t value)
{
	struct sl_rdm_key *key;

	HASH_FIND(hh, domain->keys, &value, sizeof(value), key);
	return key;
}

bool sl_rdm_region_allows(struct sl_rdm_domain *domain, uint64_t key,
			  uint64_t addr, uint64_t len, uint64_t access)
{
	const struct sl_rdm_key *found = key_find(domain, key);

	for (const struct region *region = found ? found->regions : NULL;
	     region; region = region->next) {
		if ((region->access & access) == access &&
		    addr >= region->addr && len <= region->len &&
		    addr - region->addr <= region->len - len)
			return true;
	}
	return false;
}

static int region_list(struct region *region)
{
	struct sl_rdm_domain *domain = region->domain;
	struct sl_rdm_key *key = key_find(domain, region->fid.key);

	if (!key) {
		key = calloc(1, sizeof(*key));
		if (!key)
			return -FI_ENOMEM;
		key->key = region->fid.key;
		HASH_ADD(hh, domain->keys, key, sizeof(key->key), key);
		if (!key->hh.tbl) {
			free(key);
			return -FI_ENOMEM;
		}
	}
	DL_APPEND(key->regions, region);
	region->key = key;
	return 0;
}

static void region_unlist(struct region *region)
{
	struct sl_rdm_key *key = region->key;

	DL_DELETE(key->regions, region);
	region->key = NULL;
	if (!key->regions) {
		HASH_DEL(region->domain->keys, key);
		free(key);
	}
}

static int region_close(struct fid *fid)
{
	struct region *region = container_of(fid, struct region, fid.fid);
	struct sl_domain *domain = &region->domain->domain;
	int ret;

	if (region->key) {
		sl_domain_lock(domain);
		region_unlist(region);
		sl_domain_unlock(domain);
	}
	ret = fi_close(&region->inner->fid);
	if (!ret)
		free(region);
	return ret;
}

static struct fi_ops region_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = region_close,
	.bind = sl_no_bind,
	.control = sl_no_control,
	.ops_open = sl_no_ops_open,
};

/* A large message is read from its sender, or written to its receiver. */
static uint64_t region_access(const struct sl_rdm_domain *domain,
			      uint64_t access)
{
	bool by_write = domain->config.rndv_by_write;

	if (access & FI_SEND)
		access |= by_write ? FI_WRITE : FI_REMOTE_READ;
	if (access & FI_RECV)
		access |= by_write ? FI_REMOTE_WRITE : FI_READ;
	return access;
}

static int rdm_mr_reg(struct fid *fid, const void *buf, size_t len,
		      uint64_t access, uint64_t offset, uint64_t requested_key,
		      uint64_t flags, struct fid_mr **mr, void *context)
{
	struct sl_rdm_domain *domain = sl_rdm_domain_of(fid);
	struct region *region = malloc(sizeof(*region));
	int ret;

	if (!region)
		return -FI_ENOMEM;
	*region = (struct region){.domain = domain,
				  .addr = (uintptr_t) buf,
				  .len = len,
				  .access = region_access(domain, access)};
	ret = sl_mr_ops.reg(fid, buf, len, region->access, offset,
			    requested_key, flags, &region->inner, context);
	if (ret) {
		free(region);
		return ret;
	}
	region->fid = (struct fid_mr){{FI_CLASS_MR, context, &region_fid_ops},
				      fi_mr_desc(region->inner),
				      fi_mr_key(region->inner)};
	if (domain->has_atomics &&
	    (region->access & (FI_REMOTE_READ | FI_REMOTE_WRITE))) {
		sl_domain_lock(&domain->domain);
		ret = region_list(region);
		sl_domain_unlock(&domain->domain);
	}
	if (ret)
		region_close(&region->fid.fid);
	else
		*mr = &region->fid;
	return ret;
}

static int rdm_mr_regv(struct fid *fid, const struct iovec *iov, size_t count,
		       uint64_t access, uint64_t offset, uint64_t requested_key,
		       uint64_t flags, struct fid_mr **mr, void *context)
{
	if (count > 1) {
		SL_WARN(FI_LOG_MR, "%zu buffers exceed the mr_iov_limit of 1\n",
			count);
		return -FI_EINVAL;
	}
	return rdm_mr_reg(fid, count ? iov->iov_base : NULL,
			  count ? iov->iov_len : 0, access, offset,
			  requested_key, flags, mr, context);
}

static int rdm_mr_regattr(struct fid *fid, const struct fi_mr_attr *attr,
			  uint64_t flags, struct fid_mr **mr)
{
	if (!attr)
		return -FI_EINVAL;
	return rdm_mr_regv(fid, attr->mr_iov, attr->iov_count, attr->access,
			   attr->offset, attr->requested_key, flags, mr,
			   attr->context);
}

struct fi_ops_mr sl_rdm_mr_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = rdm_mr_reg,
	.regv = rdm_mr_regv,
	.regattr = rdm_mr_regattr,
};
