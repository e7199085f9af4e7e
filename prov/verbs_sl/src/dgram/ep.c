/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>

#include <rdma/fi_cm.h>

#include "dgram/ep.h"
#include "fid/nosys.h"
#include "path/gid.h"
#include "verbs/mtu.h"

/* verbs always asks for port 1 and the first partition. */
static void dgram_modify_qp(struct sl_seam_conn *seam, struct ibv_qp_attr *attr,
			    int mask)
{
	const struct sl_ep *ep = container_of(seam, struct sl_ep, seam);

	if (mask & IBV_QP_PORT)
		attr->port_num = sl_domain_ud_port(ep->domain)->number;
	if (mask & IBV_QP_PKEY_INDEX)
		attr->pkey_index = sl_domain_ud_port(ep->domain)->pkey_index;
}

static const struct sl_seam_hooks dgram_hooks = {
	.prepare_qp = sl_ep_prepare_qp,
	.modify_qp = dgram_modify_qp,
};

/*
 * This reads afresh, since the subnet manager may have given the port a new
 * LID.
 */
static int dgram_own_name(const struct sl_ep *ep, struct sl_ud_name *name)
{
	struct sl_ud_state port;
	int ret = sl_ud_port_read(sl_domain_ud_port(ep->domain), &port);

	if (ret)
		return ret;
	*name = port.name;
	name->qpn = ep->qp.number;
	return 0;
}

static void end_set_name(struct fi_sl_end *end, const struct sl_ud_name *name)
{
	memcpy(end->gid, name->gid.raw, sizeof(end->gid));
	end->qp_num = name->qpn;
	end->lid = name->lid;
}

static int dgram_describe_own_end(const struct sl_ep *ep,
				  struct fi_sl_path *path)
{
	struct sl_ud_name name;
	int ret = dgram_own_name(ep, &name);

	if (ret)
		return ret;
	end_set_name(&path->local, &name);
	path->pkey = be16toh(name.pkey);
	path->port = sl_domain_ud_port(ep->domain)->number;
	snprintf(path->device, sizeof(path->device), "%s",
		 sl_domain_ud_port(ep->domain)->context->device->name);
	return 0;
}

/* A completion does not say where a datagram went, so reports have no peer. */
static void dgram_note_path(struct sl_ep *ep)
{
	struct fi_sl_path path = {0};

	dgram_describe_own_end(ep, &path);
	sl_health_refresh_baseline(&ep->domain->health, path.port);
	sl_ep_diag_lock(&ep->diag);
	ep->diag.path = path;
	sl_ep_diag_take_baseline(&ep->diag);
	sl_ep_diag_unlock(&ep->diag);
	ep->diag.reachable = true;
}

static int dgram_enable(struct sl_ep *ep)
{
	struct sl_seam_catch caught;
	int ret;

	if (ep->enabled)
		return 0;
	ret = sl_ep_reserve(ep);
	if (ret)
		return ret;
	sl_seam_begin(&caught);
	caught.owner = &ep->seam;
	ret = sl_ep_enable_core(ep);
	sl_seam_end();
	if (ret)
		return ret;
	if (!ep->seam.qp)
		return sl_seam_missed("ibv_create_qp");
	ret = sl_qp_attach(&ep->qp, ep->seam.qp);
	if (ret)
		return ret;
	dgram_note_path(ep);
	sl_qp_start_sending(&ep->qp);
	return 0;
}

static int dgram_control(struct fid *fid, int command, void *arg)
{
	return command == FI_ENABLE ? dgram_enable(sl_ep_of(fid)) : -FI_ENOSYS;
}

static int dgram_bind_av(struct sl_dgram *dgram, struct sl_av *av)
{
	struct sl_domain *domain = dgram->ep.domain;
	int ret;

	if (av->domain != domain)
		return -FI_EDOMAIN;
	if (dgram->av)
		return -FI_EINVAL;
	sl_domain_lock(domain);
	dgram->user.sq = &dgram->ep.qp.sq;
	ret = sl_av_add_user(av, &dgram->user, dgram->ep.tos);
	if (!ret)
		dgram->av = av;
	sl_domain_unlock(domain);
	return ret;
}

static int dgram_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	if (sl_is_av(other))
		return dgram_bind_av(sl_dgram_of(fid), sl_av_of(other));
	return sl_ep_bind_cq(sl_ep_of(fid), other, flags);
}

static int dgram_close(struct fid *fid)
{
	struct sl_dgram *dgram = sl_dgram_of(fid);

	sl_ep_stop(&dgram->ep);
	sl_ep_close_core(&dgram->ep);
	sl_ep_cleanup(&dgram->ep);
	if (dgram->av) {
		sl_domain_lock(dgram->ep.domain);
		sl_av_remove_user(dgram->av, &dgram->user);
		sl_domain_unlock(dgram->ep.domain);
	}
	free(dgram);
	return 0;
}

static int dgram_getname(fid_t fid, void *addr, size_t *addrlen)
{
	struct sl_ud_name name;
	size_t room = *addrlen;
	int ret;

	*addrlen = sizeof(name);
	if (room < sizeof(name))
		return -FI_ETOOSMALL;
	ret = dgram_own_name(sl_ep_of(fid), &name);
	if (!ret)
		memcpy(addr, &name, sizeof(name));
	return ret;
}

/* The domain has chosen the port, as its address vectors are made for one. */
static int dgram_check_source(struct sl_domain *domain,
			      const struct sl_ud_name *source)
{
	uint16_t pkey = be16toh(source->pkey) & SL_PKEY_BASE;
	struct sl_ud_state port;
	int ret = sl_ud_port_read(sl_domain_ud_port(domain), &port);

	if (ret)
		return ret;
	if (domain->fabric->settings.pkey != SL_UNSET)
		pkey = 0;
	if ((sl_gid_is_zero(&source->gid) ||
	     sl_gid_equal(&source->gid, &port.name.gid)) &&
	    (!pkey || pkey == (be16toh(port.name.pkey) & SL_PKEY_BASE)))
		return 0;
	sl_alert(FI_LOG_EP_CTRL,
		 "the endpoint's source address has another GID or partition "
		 "than its domain: open the domain with that address");
	return -FI_EADDRNOTAVAIL;
}

static int dgram_setname(fid_t fid, void *addr, size_t addrlen)
{
	struct sl_ud_name name;

	if (addrlen < sizeof(name))
		return -FI_ETOOSMALL;
	memcpy(&name, addr, sizeof(name));
	return dgram_check_source(sl_ep_of(fid)->domain, &name);
}

static int dgram_path(struct fid *fid, fi_addr_t dest, struct fi_sl_path *path)
{
	struct sl_dgram *dgram = sl_dgram_of(fid);
	const struct sl_peer *peer =
		dgram->av ? sl_av_find(dgram->av, dest) : NULL;
	int ret = dgram_describe_own_end(&dgram->ep, path);

	if (ret || !peer)
		return ret ? ret : -FI_ENOENT;

	snprintf(path->source, sizeof(path->source), "%s",
		 sl_path_source_name(peer->source));
	end_set_name(&path->peer, &peer->name);
	path->local.lid |= peer->attr.src_path_bits;
	path->peer.lid = peer->attr.dlid;
	path->mtu = MIN(peer->mtu, dgram->ep.qp.sq.max_size);
	path->sl = path->device_sl = peer->attr.sl;
	path->traffic_class = peer->attr.grh.traffic_class;
	return 0;
}

static void dgram_count(struct fid *fid, struct fi_sl_stats *stats)
{
	const struct sl_av *av = sl_dgram_of(fid)->av;

	stats->path_levels = av ? av->sl_mask : 0;
}

static struct fi_ops dgram_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = dgram_close,
	.bind = dgram_bind,
	.control = dgram_control,
	.ops_open = sl_ep_open_ops,
};

static struct fi_ops_cm dgram_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = dgram_setname,
	.getname = dgram_getname,
	.getpeer = sl_no_getpeer,
	.connect = sl_no_connect,
	.listen = sl_no_listen,
	.accept = sl_no_accept,
	.reject = sl_no_reject,
	.shutdown = sl_no_shutdown,
	.join = sl_no_join,
};

static const struct sl_ep_kind dgram_kind = {
	.ops = &dgram_fid_ops,
	.cm = &dgram_cm_ops,
	.msg = &sl_dgram_ops,
	.locked_msg = &sl_dgram_ops_locked,
	.hooks = &dgram_hooks,
	.post = sl_dgram_post,
	.count = dgram_count,
	.path = dgram_path,
};

int sl_dgram_open(struct sl_domain *domain, const struct fi_info *info,
		  struct fid_ep **fid, void *context)
{
	struct sl_ud_name source = sl_ud_source(info);
	int ret = dgram_check_source(domain, &source);
	struct sl_dgram *dgram;

	if (ret)
		return ret;
	dgram = calloc(1, sizeof(*dgram));
	if (!dgram)
		return -FI_ENOMEM;
	ret = sl_ep_init(&dgram->ep, domain, info, &dgram_kind, context);
	/* With shorter buffers, one long datagram could end the endpoint. */
	if (!ret)
		ret = sl_ep_use_bounce(&dgram->ep, info,
				       SL_MTU_MAX + sizeof(struct ibv_grh));
	if (!ret)
		ret = sl_ep_start(&dgram->ep, info, NULL, NULL);
	if (ret) {
		free(dgram);
		return ret;
	}
	*fid = &dgram->ep.fid;
	return 0;
}
