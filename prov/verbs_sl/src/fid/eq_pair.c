/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "base/clock.h"
#include "fid/eq_pair.h"
#include "verbs/shim.h"

struct eq_pair {
	struct sl_shim shim;
	struct fid_fabric *stock_fabric;
	const struct fi_ops_fabric *stock_fabric_ops;
	enum fi_wait_obj wait_obj;
	struct sl_wake wake;  /* it watches both EQs */
	struct sl_mutex lock; /* held to open @ours */
	struct sl_eq *_Atomic ours;
	atomic_bool last_error_was_ours;
};

static struct eq_pair *pair_of(const struct fid *fid)
{
	return container_of(sl_shim_of(fid), struct eq_pair, shim);
}

static const struct fi_ops_eq *pair_stock_ops(const struct eq_pair *pair)
{
	return &pair->shim.original_ops->eq;
}

static ssize_t pair_read(struct fid_eq *fid, uint32_t *type, void *buf,
			 size_t len, uint64_t flags)
{
	struct eq_pair *pair = pair_of(&fid->fid);
	struct sl_eq *ours = pair->ours;
	ssize_t ret = pair_stock_ops(pair)->read(fid, type, buf, len, flags);

	/* Stock's fi_trywait() looks into its own EQ, and gives no @type. */
	if (ret != -FI_EAGAIN || !ours || !type)
		return ret;
	return fi_eq_read(&ours->fid, type, buf, len, flags);
}

static ssize_t pair_readerr(struct fid_eq *fid, struct fi_eq_err_entry *entry,
			    uint64_t flags)
{
	struct eq_pair *pair = pair_of(&fid->fid);
	struct sl_eq *ours = pair->ours;
	ssize_t ret =
		ours ? fi_eq_readerr(&ours->fid, entry, flags) : -FI_EAGAIN;
	bool is_ours = ret != -FI_EAGAIN;

	if (!is_ours)
		ret = pair_stock_ops(pair)->readerr(fid, entry, flags);
	if (ret > 0)
		pair->last_error_was_ours = is_ours;
	return ret;
}

static const char *pair_strerror(struct fid_eq *fid, int prov_errno,
				 const void *err_data, char *buf, size_t len)
{
	struct eq_pair *pair = pair_of(&fid->fid);

	if (pair->last_error_was_ours)
		return fi_eq_strerror(&pair->ours->fid, prov_errno, err_data,
				      buf, len);
	return pair_stock_ops(pair)->strerror(fid, prov_errno, err_data, buf,
					      len);
}

int sl_eq_pair_trywait(struct fid *fid)
{
	struct eq_pair *pair = pair_of(fid);
	struct sl_eq *ours = pair->ours;
	int ret = pair->stock_fabric_ops->trywait(pair->stock_fabric, &fid, 1);

	return ret || !ours ? ret : sl_eq_trywait(&ours->fid.fid);
}

static ssize_t pair_sread(struct fid_eq *fid, uint32_t *type, void *buf,
			  size_t len, int timeout, uint64_t flags)
{
	int64_t deadline = sl_deadline(timeout);
	ssize_t ret;

	while ((ret = pair_read(fid, type, buf, len, flags)) == -FI_EAGAIN) {
		timeout = sl_time_left(deadline);
		if (!timeout)
			break;
		ret = sl_eq_pair_trywait(&fid->fid);
		if (!ret)
			ret = sl_wake_wait(&pair_of(&fid->fid)->wake, timeout);
		if (ret && ret != -FI_EAGAIN)
			break;
	}
	return ret;
}

static int pair_control(struct fid *fid, int command, void *arg)
{
	struct eq_pair *pair = pair_of(fid);

	return sl_wake_control(&pair->wake, pair->wait_obj, command, arg);
}

static int pair_close(struct fid *fid)
{
	struct eq_pair *pair = pair_of(fid);
	int ret = pair->ours ? fi_close(&pair->ours->fid.fid) : 0;

	if (ret)
		return ret;
	pair->ours = NULL;
	pair->last_error_was_ours = false;
	ret = pair->shim.original_fid_ops->close(fid);
	if (ret)
		return ret;
	sl_wake_close(&pair->wake);
	free(pair);
	return 0;
}

bool sl_is_eq_pair(const struct fid *fid)
{
	return fid && fid->ops && fid->ops->close == pair_close;
}

static int pair_open_ours(struct eq_pair *pair, struct sl_fabric *fabric,
			  void *context)
{
	struct fi_eq_attr attr = {.wait_obj = FI_WAIT_FD};
	struct fid_eq *fid;
	int ret = sl_eq_open(&fabric->fid, &attr, &fid, context);

	if (ret)
		return ret;
	ret = sl_wake_watch(&pair->wake, sl_eq_of(&fid->fid)->wake.fd);
	if (ret)
		fi_close(&fid->fid);
	else
		pair->ours = sl_eq_of(&fid->fid);
	return ret;
}

int sl_eq_pair_unwrap(struct sl_fabric *fabric, struct fid **fid)
{
	struct eq_pair *pair;
	int ret = 0;

	if (!sl_is_eq_pair(*fid))
		return 0;
	pair = pair_of(*fid);
	sl_mutex_lock(&pair->lock);
	if (!pair->ours)
		ret = pair_open_ours(pair, fabric, (*fid)->context);
	sl_mutex_unlock(&pair->lock);
	if (!ret)
		*fid = &pair->ours->fid.fid;
	return ret;
}

static int pair_open_stock(struct eq_pair *pair, struct fi_eq_attr attr,
			   struct fid_eq **fid, void *context)
{
	int fd, ret;

	attr.wait_obj = FI_WAIT_FD;
	ret = pair->stock_fabric_ops->eq_open(pair->stock_fabric, &attr, fid,
					      context);
	if (ret)
		return ret;
	ret = fi_control(&(*fid)->fid, FI_GETWAIT, &fd);
	if (!ret)
		ret = sl_wake_watch(&pair->wake, fd);
	if (ret)
		fi_close(&(*fid)->fid);
	return ret;
}

static void pair_install(struct eq_pair *pair, struct fid_eq *fid)
{
	struct sl_shim *shim = &pair->shim;

	sl_shim_install(shim, &fid->fid, fid->ops);
	shim->fid_ops.fid.close = pair_close;
	shim->fid_ops.fid.control = pair_control;
	shim->ops.eq.read = pair_read;
	shim->ops.eq.readerr = pair_readerr;
	shim->ops.eq.sread = pair_sread;
	shim->ops.eq.strerror = pair_strerror;
	fid->ops = &shim->ops.eq;
}

int sl_eq_pair_open(struct fid_fabric *fabric,
		    const struct fi_ops_fabric *stock_ops,
		    struct fi_eq_attr *attr, struct fid_eq **fid, void *context)
{
	struct eq_pair *pair = calloc(1, sizeof(*pair));
	int ret;

	if (!pair)
		return -FI_ENOMEM;
	pair->stock_fabric = fabric;
	pair->stock_fabric_ops = stock_ops;
	ret = sl_eq_choose_wait(attr, &pair->wait_obj);
	if (!ret)
		ret = sl_wake_open(&pair->wake);
	if (ret)
		goto free_pair;
	ret = pair_open_stock(pair, *attr, fid, context);
	if (ret)
		goto close_wake;
	pair_install(pair, *fid);
	return 0;

close_wake:
	sl_wake_close(&pair->wake);
free_pair:
	free(pair);
	return ret;
}
