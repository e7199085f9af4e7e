/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "traffic.h"

/* The words of one buffer, with room for a datagram's prefix and GRH. */
#define SLOT ((size_t) 16)

/* How a host reaches one other host. */
struct route {
	struct fid_ep *ep;
	fi_addr_t address;
	bool heard;
};

struct host {
	struct node *node;
	struct route routes[SIM_MAX_HOSTS];
	int posted;
};

static struct host *hosts;
static int count;

static void dial(int from, int to)
{
	struct node *node = hosts[from].node;
	struct fi_info *info = info_towards(node, hosts[to].node);
	uint8_t caller = from;

	hosts[from].routes[to].ep = node_endpoint(node, info);
	OK(fi_connect(node->ep, info->dest_addr, &caller, sizeof(caller)));
}

/* Returns how many of the host's connections have come up. */
static int answer(struct host *host)
{
	struct node *node = host->node;
	int connected = 0;

	while (event_poll(node)) {
		struct event *event = node->events;

		if (event->type != FI_CONNREQ) {
			event_expect(node, FI_CONNECTED);
			connected++;
			continue;
		}
		event_expect(node, FI_CONNREQ);
		host->routes[event->data[0]].ep =
			node_endpoint(node, event->info);
		OK(fi_accept(node->ep, NULL, 0));
	}
	return connected;
}

/* One connection for each pair, which the lower host asks for. */
static void connect_all(void)
{
	int missing = 0;

	for (int from = 0; from < count; from++) {
		for (int to = from + 1; to < count; to++, missing += 2)
			dial(from, to);
		WAIT_WHILE(missing) {
			for (int i = from; i < count; i++)
				missing -= answer(&hosts[i]);
		}
	}
}

/* One insertion for each host, as an MPI makes it. */
static void introduce_all(void)
{
	char *names = scratch(count * sizeof(struct sockaddr_storage));
	fi_addr_t addresses[SIM_MAX_HOSTS];
	size_t length = 0;

	for (int i = 0; i < count; i++) {
		struct node *node = hosts[i].node;
		char *name = names + i * length;

		length = sizeof(struct sockaddr_storage);
		OK(fi_getname(&node_endpoint(node, node->info)->fid, name,
			      &length));
	}
	for (int from = 0; from < count; from++) {
		struct node *node = hosts[from].node;

		RETURNS(fi_av_insert(node->av, names, count, addresses, 0,
				     NULL),
			count);
		for (int to = 0; to < count; to++)
			hosts[from].routes[to] = (struct route){
				.ep = node->ep, .address = addresses[to]};
	}
}

static void post_receives(int to)
{
	struct node *node = hosts[to].node;

	for (int from = 0; from < count; from++) {
		uint64_t *slot = &node->rx[from * SLOT];

		if (from != to)
			OK(fi_recv(hosts[to].routes[from].ep, slot, SLOT * WORD,
				   node->desc, FI_ADDR_UNSPEC, slot));
	}
}

/* A message ends in the numbers of its two hosts. */
static void post_sends(int from)
{
	struct host *host = &hosts[from];
	struct node *node = host->node;
	size_t prefix = node->info->ep_attr->msg_prefix_size;

	for (; host->posted < count - 1; host->posted++) {
		int to = (from + 1 + host->posted) % count;
		uint64_t *slot = &node->tx[to * SLOT];
		ssize_t ret;

		slot[prefix / WORD] = from * count + to;
		ret = fi_send(host->routes[to].ep, slot, prefix + WORD,
			      node->desc, host->routes[to].address, NULL);
		if (ret == -FI_EAGAIN)
			return;
		OK(ret);
	}
}

/* Returns how many of the host's operations have completed. */
static int reap(int to)
{
	struct fi_cq_data_entry entries[SIM_MAX_HOSTS];
	size_t got = poll_entries(hosts[to].node->rx_cq, entries, count);

	for (size_t i = 0; i < got; i++) {
		const uint64_t *slot = entries[i].op_context;
		uint64_t pair;
		int from;

		if (!slot)
			continue;
		pair = slot[entries[i].len / WORD - 1];
		from = (int) (pair / count % count);
		REQUIRE(pair == (uint64_t) from * count + to);
		REQUIRE(from != to && !hosts[to].routes[from].heard);
		hosts[to].routes[from].heard = true;
	}
	return (int) got;
}

/* Gives each host a turn, and returns how many operations have completed. */
static int exchange(void)
{
	int completed = 0;

	for (int i = 0; i < count; i++) {
		post_sends(i);
		completed += reap(i);
	}
	return completed;
}

void all_to_all_again(void)
{
	int missing, completed;

	for (int i = 0; i < count; i++) {
		hosts[i].posted = 0;
		for (int from = 0; from < count; from++)
			hosts[i].routes[from].heard = false;
		post_receives(i);
	}
	for (missing = 2 * count * (count - 1); missing; missing -= completed)
		WAIT_UNTIL(completed = exchange());
}

void all_to_all(const char *provider, enum fi_ep_type type)
{
	count = sim_hosts();
	hosts = scratch(count * sizeof(*hosts));
	for (int i = 0; i < count; i++)
		hosts[i].node = host_open(
			i, OPTIONS(.provider = provider, .type = type,
				   .caps = FI_MSG, .one_cq = true,
				   .tx_size = count, .rx_size = count));
	if (type == FI_EP_MSG)
		connect_all();
	else
		introduce_all();
	all_to_all_again();
}
