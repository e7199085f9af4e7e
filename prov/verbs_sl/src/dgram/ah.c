/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From an address to its path, and from the path to an address handle. */
#include <stdlib.h>

#include <infiniband/umad_sa.h>

#include "base/clock.h"
#include "dgram/av.h"
#include "path/gid.h"
#include "verbs/mtu.h"

/* Sends wait this long for a fresh path, and then use the last one. */
#define HOLD_MS 1000

int sl_av_read_port(struct sl_av *av)
{
	unsigned int epoch = sl_av_epoch(av);
	struct sl_ud_state state;
	int ret = sl_ud_port_read(sl_domain_ud_port(av->domain), &state);

	if (ret)
		return ret;
	av->port = state;
	av->port_epoch = epoch;
	return 0;
}

/* On RoCE, the kernel finds the route as the handle is made. */
static int av_use_kernel_path(const struct sl_av *av,
			      const struct sl_ud_name *name,
			      struct sl_lookup *lookup)
{
	int ret = 0;

	lookup->resolver = NULL;
	lookup->path = (struct sl_path){
		.record = {.dgid = name->gid,
			   .flowlabel_hoplimit = htobe32(SL_ROCE_HOP_LIMIT),
			   .tclass = MAX(av->tos, 0)},
	};
	if (sl_gid_is_zero(&name->gid))
		ret = sl_fail(&lookup->why, -FI_EINVAL,
			      "the destination has no GID");
	lookup->status = ret;
	return ret;
}

int sl_av_start_lookup(struct sl_av *av, const struct sl_ud_name *name,
		       bool has_last_path, struct sl_lookup *lookup,
		       struct sl_wake *wake, int64_t deadline)
{
	struct sl_resolver *resolver = av->domain->fabric->resolver;
	const struct sl_ud_port *port = sl_domain_ud_port(av->domain);
	struct sl_path_query query = {
		.use = SL_PATH_DATAGRAM,
		.link = port->link,
		.port = port->number,
		.sgid = av->port.name.gid,
		.dgid = name->gid,
		.slid = av->port.name.lid,
		.dlid = name->lid,
		.pkey = be16toh(av->port.name.pkey),
		.qos_class = MAX(av->tos, 0),
		.has_last_path = has_last_path,
	};

	if (!sl_resolver_serves(resolver, port->link, &lookup->why))
		return av_use_kernel_path(av, name, lookup);
	memcpy(query.device, port->context->device->name, sizeof(query.device));
	return sl_lookup_start_until(lookup, resolver, &query, wake, deadline);
}

/* Writes the padding too, so that two results can be compared. */
static void av_make_ah_attr(const struct sl_av *av, const struct sl_path *path,
			    struct ibv_ah_attr *attr)
{
	const struct ibv_path_record *record = &path->record;
	uint32_t flow = be32toh(record->flowlabel_hoplimit);

	memset(attr, 0, sizeof(*attr));
	attr->dlid = be16toh(record->dlid);
	attr->sl = sl_path_sl(path);
	attr->src_path_bits =
		be16toh(record->slid) & ((1U << av->port.lmc) - 1);
	attr->static_rate = umad_sa_get_rate_mtu_or_life(record->rate);
	attr->port_num = sl_domain_ud_port(av->domain)->number;
	if (!av->port.needs_grh && !(flow & 0xff))
		return;

	attr->is_global = 1;
	attr->grh.dgid = record->dgid;
	attr->grh.flow_label = flow >> 8 & 0xfffff;
	attr->grh.sgid_index = sl_domain_ud_port(av->domain)->gid_index;
	attr->grh.hop_limit = flow & 0xff;
	attr->grh.traffic_class = record->tclass;
}

static bool ah_attr_equal(const struct ibv_ah_attr *a,
			  const struct ibv_ah_attr *b)
{
	return !memcmp((const char *) a, (const char *) b, sizeof(*a));
}

static int peer_replace_handle(struct sl_av *av, struct sl_peer *peer,
			       struct ibv_ah_attr *attr)
{
	struct sl_ah *handle = malloc(sizeof(*handle));
	int ret;

	if (!handle)
		return -FI_ENOMEM;
	handle->ah = ibv_create_ah(av->domain->progress.pd, attr);
	if (!handle->ah) {
		ret = sl_errno();
		free(handle);
		return ret;
	}
	sl_figures_move_peer(av->domain->progress.stats_file.figures,
			     peer->handle ? peer->attr.sl : SL_NO_LEVEL,
			     attr->sl);
	if (peer->handle)
		sl_av_retire(av, peer->handle);
	peer->handle = handle;
	peer->ah = handle->ah;
	memcpy(&peer->attr, attr, sizeof(*attr));
	SL_DBG(FI_LOG_AV, "a new handle sends to LID %u on SL %u\n", attr->dlid,
	       attr->sl);
	av->sl_mask |= 1U << attr->sl;
	return 0;
}

/*
 * A peer's new LID raises no event here. So if a new address disagrees with its
 * path, that may be a cached one from before.
 */
static void av_check_new_peers_lid(const struct sl_av *av,
				   const struct sl_peer *peer,
				   const struct sl_lookup *lookup)
{
	uint16_t lid = be16toh(lookup->path.record.dlid);

	if (lid && peer->name.lid &&
	    peer->name.gid.global.subnet_prefix ==
		    av->port.name.gid.global.subnet_prefix &&
	    lid >> av->port.lmc != peer->name.lid >> av->port.lmc)
		sl_resolver_forget(av->domain->fabric->resolver,
				   &lookup->query);
}

int sl_av_set_path(struct sl_av *av, struct sl_peer *peer,
		   struct sl_lookup *lookup)
{
	uint16_t mtu = sl_mtu_bytes(
		umad_sa_get_rate_mtu_or_life(lookup->path.record.mtu));
	struct sl_gid_text text;
	struct ibv_ah_attr attr;
	int ret = 0;

	if (!peer->handle)
		av_check_new_peers_lid(av, peer, lookup);
	av_make_ah_attr(av, &lookup->path, &attr);
	if (!peer->handle || !ah_attr_equal(&attr, &peer->attr))
		ret = peer_replace_handle(av, peer, &attr);
	if (ret)
		return sl_fail(
			&lookup->why, ret,
			"cannot make an address handle for %s: %s",
			sl_port_format(&peer->name.gid, peer->name.lid, &text),
			fi_strerror(-ret));
	peer->mtu = mtu ? mtu : SL_MTU_MAX;
	peer->source = lookup->path.source;
	return 0;
}

static void peer_end_lookup(struct sl_peer *peer)
{
	if (peer->lookup)
		sl_lookup_cancel(peer->lookup);
	free(peer->lookup);
	peer->lookup = NULL;
}

static bool peer_uses_fallback(const struct sl_peer *peer)
{
	return peer->source == SL_PATH_SOURCE_FALLBACK;
}

static int peer_start_lookup(struct sl_av *av, struct sl_peer *peer)
{
	int ret = av->port_epoch == sl_av_epoch(av) ? 0 : sl_av_read_port(av);

	if (ret)
		return ret;
	peer->lookup = calloc(1, sizeof(*peer->lookup));
	if (!peer->lookup)
		return -FI_ENOMEM;
	peer->lookup_epoch = av->port_epoch;
	peer->hold_until = peer->lookup_failed || peer_uses_fallback(peer)
				   ? 0
				   : sl_deadline(HOLD_MS);
	sl_av_start_lookup(av, &peer->name,
			   !peer_uses_fallback(peer) && !peer->refused,
			   peer->lookup, NULL, SL_NEVER);
	return 0;
}

/*
 * The fabric goes on forwarding without its SA, so only a refusal ends traffic.
 */
static int peer_take_answer(struct sl_av *av, struct sl_peer *peer, int ret)
{
	bool keeps_path = sl_lookup_is_inconclusive(peer->lookup);

	if (!ret)
		ret = sl_av_set_path(av, peer, peer->lookup);
	if (ret && !peer->lookup_failed)
		sl_alert(FI_LOG_AV, "%s%s", peer->lookup->why.text,
			 keeps_path ? "; its datagrams stay on their last path"
				    : "");
	peer->lookup_failed = ret;
	if (!keeps_path)
		peer->refused = ret;
	peer_end_lookup(peer);
	if (peer->refused)
		return ret;
	peer->epoch = peer->lookup_epoch;
	return 0;
}

int sl_av_refresh(struct sl_av *av, struct sl_peer *peer)
{
	int ret = 0;

	/* An answer that no send has used may itself be stale by now. */
	if (peer->lookup && peer->lookup_epoch != sl_av_epoch(av) &&
	    sl_lookup_status(peer->lookup) != -FI_EINPROGRESS)
		peer_end_lookup(peer);
	if (!peer->lookup)
		ret = peer_start_lookup(av, peer);
	if (ret)
		return ret;

	ret = sl_lookup_status(peer->lookup);
	if (ret != -FI_EINPROGRESS)
		return peer_take_answer(av, peer, ret);
	if (peer->refused || sl_now_ms() < peer->hold_until)
		return -FI_EAGAIN;
	return 0;
}

void sl_av_release(struct sl_av *av, struct sl_peer *peer)
{
	peer_end_lookup(peer);
	sl_figures_move_peer(av->domain->progress.stats_file.figures,
			     peer->attr.sl, SL_NO_LEVEL);
	sl_av_retire(av, peer->handle);
	*peer = (struct sl_peer){0};
}
