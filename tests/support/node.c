/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>

#include <rdma/fi_cm.h>
#include <utlist.h>

#include "node.h"

#define HOOKED "hooked"
#define DEFAULT_WORDS 4096
#define MR_MODE                                                                \
	(FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

struct node *nodes;

const char *test_address(void)
{
	const char *address = getenv("SL_ADDRESS");

	if (!address)
		FAIL("set SL_ADDRESS to an IP address of the adapter");
	return address;
}

static uint64_t usual_caps(enum fi_ep_type type)
{
	if (type == FI_EP_DGRAM)
		return FI_MSG;
	return FI_MSG | FI_RMA | FI_ATOMIC |
	       (type == FI_EP_RDM ? FI_TAGGED : 0);
}

static bool uses_stock_names(void)
{
	const char *provider = getenv("SL_PROVIDER");

	return provider && !strcmp(provider, HOOKED);
}

static struct node_options with_defaults(const struct node_options *given)
{
	struct node_options options = given ? *given : (struct node_options){0};

	if (!options.provider)
		options.provider = getenv("SL_PROVIDER");
	if (!options.provider)
		options.provider = LAYERED;
	if (!strcmp(options.provider, HOOKED))
		options.provider =
			options.type == FI_EP_RDM ? STOCK_RDM : STOCK;
	if (!options.address)
		options.address = test_address();
	if (!options.api)
		options.api = API_VERSION;
	if (!options.type)
		options.type = FI_EP_MSG;
	if (!options.caps)
		options.caps = usual_caps(options.type);
	if (!options.format)
		options.format = FI_CQ_FORMAT_DATA;
	if (!options.words)
		options.words = DEFAULT_WORDS;
	return options;
}

/* An IP address does not choose a datagram endpoint's device; a name does. */
static char *datagram_domain(const char *address)
{
	struct fi_info *info, *hints = own_info(fi_allocinfo());
	char *name;

	hints->fabric_attr->prov_name = strdup(STOCK);
	hints->domain_attr->mr_mode = MR_MODE;
	hints->ep_attr->type = FI_EP_MSG;
	OK(fi_getinfo(API_VERSION, address, NULL, FI_SOURCE, hints, &info));
	own_info(info);
	REQUIRE(asprintf(&name, "%s-dgram", info->domain_attr->name) > 0);
	return name;
}

struct fi_info *node_hints(const struct node_options *options)
{
	struct node_options full = with_defaults(options);
	struct fi_info *hints = own_info(fi_allocinfo());

	hints->caps = full.caps;
	hints->mode = full.type == FI_EP_DGRAM ? FI_MSG_PREFIX : FI_RX_CQ_DATA;
	hints->mode |= full.mode;
	hints->fabric_attr->prov_name = strdup(full.provider);
	hints->domain_attr->mr_mode = MR_MODE;
	if (full.no_mr_local)
		hints->domain_attr->mr_mode &= ~FI_MR_LOCAL;
	if (full.domain)
		hints->domain_attr->name = strdup(full.domain);
	else if (full.type == FI_EP_DGRAM)
		hints->domain_attr->name = datagram_domain(full.address);
	hints->domain_attr->threading = full.threading;
	hints->domain_attr->data_progress = full.progress;
	hints->domain_attr->tclass = full.domain_tclass;
	hints->ep_attr->type = full.type;
	if (full.shared_rx)
		hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
	hints->tx_attr->size = full.tx_size;
	hints->tx_attr->op_flags = full.tx_flags;
	hints->tx_attr->tclass = full.tclass;
	hints->rx_attr->size = full.rx_size;
	hints->rx_attr->op_flags = full.rx_flags;
	return hints;
}

static void find_info(struct node *node)
{
	const struct node_options *options = &node->options;
	/* verbs looks a datagram address up in a name server of its own. */
	bool named = options->type != FI_EP_DGRAM;

	OK(fi_getinfo(options->api, named ? options->address : NULL, NULL,
		      named ? FI_SOURCE : 0, node_hints(options), &node->info));
	own_info(node->info);
	if (options->datagram_name) {
		free(node->info->src_addr);
		node->info->src_addrlen = DATAGRAM_NAME;
		node->info->src_addr = malloc(DATAGRAM_NAME);
		REQUIRE(node->info->src_addr);
		memcpy(node->info->src_addr, options->datagram_name,
		       DATAGRAM_NAME);
	}
	assert_string_equal(node->info->fabric_attr->prov_name,
			    options->provider);
}

static struct fid_cq *open_cq(struct node *node)
{
	struct fi_cq_attr attr = {.size = node->options.cq_size,
				  .format = node->options.format,
				  .wait_obj = node->options.wait,
				  .wait_cond = node->options.wait_cond};
	struct fid_cq *cq;

	OK(fi_cq_open(node->domain, &attr, &cq, node));
	own(&cq->fid);
	return cq;
}

void node_open_cqs(struct node *node)
{
	node->tx_cq = open_cq(node);
	node->rx_cq = node->options.one_cq ? node->tx_cq : open_cq(node);
}

struct fid_mr *node_register(struct node *node, void *buf, size_t len,
			     uint64_t access)
{
	struct fid_mr *mr;

	OK(fi_mr_reg(node->domain, buf, len, access, 0, 0, 0, &mr, node));
	own(&mr->fid);
	return mr;
}

static void open_memory(struct node *node)
{
	size_t words = node->options.words;
	size_t size = 2 * words * sizeof(uint64_t) + PREFIX;

	node->tx = scratch(size);
	node->rx = node->tx + words;
	node->prefix = node->rx + words;
	for (size_t i = 0; i < words; i++)
		node->tx[i] = word(i);
	node->mr = node_register(node, node->tx, size,
				 FI_SEND | FI_RECV | FI_READ | FI_WRITE |
					 FI_REMOTE_READ | FI_REMOTE_WRITE);
	node->desc = node->options.no_mr_local ? NULL : fi_mr_desc(node->mr);
	node->key = fi_mr_key(node->mr);
}

static int forget(void *arg)
{
	struct node *node = arg;

	LL_DELETE(nodes, node);
	return 0;
}

struct node *node_open_fabric(const struct node_options *options)
{
	struct node *node = scratch(sizeof(*node));
	struct fi_eq_attr eq_attr = {.wait_obj = FI_WAIT_FD, .flags = FI_WRITE};

	node->options = with_defaults(options);
	find_info(node);
	OK(fi_fabric(node->info->fabric_attr, &node->fabric, node));
	own(&node->fabric->fid);
	OK(fi_eq_open(node->fabric, &eq_attr, &node->eq, node));
	own(&node->eq->fid);
	return node;
}

void node_open_domain(struct node *node)
{
	struct fi_av_attr av_attr = {.type = FI_AV_MAP};

	OK(fi_domain(node->fabric, node->info, &node->domain, node));
	own(&node->domain->fid);
	/* A run under stock's names proves nothing if stock serves it. */
	if (uses_stock_names())
		stats_of(&node->domain->fid);

	open_memory(node);
	node_open_cqs(node);
	if (node->options.type != FI_EP_MSG) {
		OK(fi_av_open(node->domain, &av_attr, &node->av, node));
		own(&node->av->fid);
	}
	if (node->options.shared_rx) {
		OK(fi_srx_context(node->domain, node->info->rx_attr, &node->srx,
				  node));
		own(&node->srx->fid);
	}

	LL_APPEND(nodes, node);
	defer(forget, node);
}

struct node *node_open(const struct node_options *options)
{
	struct node *node = node_open_fabric(options);

	node_open_domain(node);
	return node;
}

struct fid_ep *node_bind_endpoint(struct node *node, struct fi_info *info)
{
	uint64_t flags = node->options.selective ? FI_SELECTIVE_COMPLETION : 0;
	struct fid_ep *ep;

	OK(fi_endpoint(node->domain, info, &ep, node));
	own(&ep->fid);
	OK(fi_ep_bind(ep, node->av ? &node->av->fid : &node->eq->fid, 0));
	OK(fi_ep_bind(ep, &node->tx_cq->fid, FI_TRANSMIT | flags));
	OK(fi_ep_bind(ep, &node->rx_cq->fid, FI_RECV | flags));
	if (node->srx)
		OK(fi_ep_bind(ep, &node->srx->fid, 0));
	node->ep = ep;
	return ep;
}

struct fid_ep *node_endpoint(struct node *node, struct fi_info *info)
{
	OK(fi_enable(node_bind_endpoint(node, info)));
	return node->ep;
}

static void learn(struct node *node, struct node *peer)
{
	uint64_t name[16];
	size_t len = sizeof(name);

	OK(fi_getname(&peer->ep->fid, name, &len));
	RETURNS(fi_av_insert(node->av, name, 1, &node->peer, 0, NULL), 1);
}

void node_introduce(struct node *a, struct node *b)
{
	if (!a->ep)
		node_endpoint(a, a->info);
	if (!b->ep)
		node_endpoint(b, b->info);
	learn(a, b);
	learn(b, a);
}

void nodes_progress(void)
{
	struct node *node;

	LL_FOREACH(nodes, node) {
		if (node->options.type == FI_EP_RDM && !node->paused &&
		    node->options.progress != FI_PROGRESS_AUTO)
			(void) fi_cq_read(node->tx_cq, NULL, 0);
	}
}

struct fi_sl_stats stats_of(struct fid *fid)
{
	struct fi_sl_stats stats = {0};

	OK(fi_sl_get_stats(fid, &stats));
	return stats;
}

#define SAME(field) assert_int_equal(ours->field, stock->field)

void expect_same_offer(const struct fi_info *ours, const struct fi_info *stock)
{
	assert_string_equal(ours->domain_attr->name, stock->domain_attr->name);
	SAME(caps);
	SAME(mode);
	SAME(addr_format);
	SAME(src_addrlen);
	assert_memory_equal(ours->src_addr, stock->src_addr, ours->src_addrlen);
	SAME(tx_attr->inject_size);
	SAME(tx_attr->size);
	SAME(tx_attr->iov_limit);
	SAME(tx_attr->msg_order);
	SAME(rx_attr->size);
	SAME(rx_attr->iov_limit);
	SAME(ep_attr->protocol);
	SAME(ep_attr->max_msg_size);
	SAME(domain_attr->threading);
	SAME(domain_attr->data_progress);
	SAME(domain_attr->mr_mode);
	SAME(domain_attr->cq_data_size);
	SAME(fabric_attr->api_version);
	assert_int_equal(!ours->nic, !stock->nic);
}
