/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>

#include <utlist.h>

#include "connection.h"

static void read_error(struct node *node, struct event *event)
{
	event->type = EVENT_ERROR;
	event->error.err_data = event->data;
	event->error.err_data_size = sizeof(event->data);
	REQUIRE(fi_eq_readerr(node->eq, &event->error, 0) > 0);
	event->fid = event->error.fid;
	event->len = event->error.err_data_size;
}

bool event_poll(struct node *node)
{
	union {
		struct fi_eq_cm_entry entry;
		uint8_t room[sizeof(struct fi_eq_cm_entry) + 256];
	} buf;
	struct event *event;
	uint32_t type;
	ssize_t ret = fi_eq_read(node->eq, &type, &buf, sizeof(buf), 0);

	if (ret == -FI_EAGAIN)
		return node->events;
	event = scratch(sizeof(*event));
	if (ret == -FI_EAVAIL) {
		read_error(node, event);
	} else if (ret >= (ssize_t) sizeof(buf.entry)) {
		event->type = type;
		event->fid = buf.entry.fid;
		event->len = ret - sizeof(buf.entry);
		memcpy(event->data, buf.entry.data, event->len);
		if (type == FI_CONNREQ)
			event->info = own_info(buf.entry.info);
	} else {
		FAIL("fi_eq_read gave %zd", ret);
	}
	LL_APPEND(node->events, event);
	return true;
}

static const char *name_of(uint32_t type)
{
	switch (type) {
	case FI_CONNREQ:
		return "FI_CONNREQ";
	case FI_CONNECTED:
		return "FI_CONNECTED";
	case FI_SHUTDOWN:
		return "FI_SHUTDOWN";
	case EVENT_ERROR:
		return "an error";
	default:
		return "an unknown event";
	}
}

struct event *event_expect(struct node *node, uint32_t type)
{
	struct event *event;
	struct node *each;

	WAIT_WHILE(!node->events) {
		LL_FOREACH(nodes, each)
			event_poll(each);
	}
	event = node->events;
	node->events = event->next;
	if (event->type != type)
		FAIL("expected %s, but got %s (%s)", name_of(type),
		     name_of(event->type), fi_strerror(event->error.err));
	return event;
}

struct sockaddr_storage node_listen(struct node *server)
{
	struct sockaddr_storage name = {0};
	size_t len = sizeof(name);

	if (!server->pep) {
		OK(fi_passive_ep(server->fabric, server->info, &server->pep,
				 server));
		own(&server->pep->fid);
		OK(fi_pep_bind(server->pep, &server->eq->fid, 0));
		OK(fi_listen(server->pep));
	}
	OK(fi_getname(&server->pep->fid, &name, &len));
	return name;
}

struct fi_info *info_to(struct node *client,
			const struct sockaddr_storage *name)
{
	struct fi_info *info = own_info(fi_dupinfo(client->info));

	free(info->dest_addr);
	info->dest_addr = malloc(sizeof(*name));
	REQUIRE(info->dest_addr);
	memcpy(info->dest_addr, name, sizeof(*name));
	info->dest_addrlen = info->src_addrlen;
	return info;
}

struct fi_info *info_towards(struct node *client, struct node *server)
{
	struct sockaddr_storage name = node_listen(server);

	return info_to(client, &name);
}

void connect_start(struct node *client, struct node *server)
{
	struct fi_info *info = info_towards(client, server);

	OK(fi_connect(node_endpoint(client, info), info->dest_addr, NULL, 0));
}

void connect_finish(struct node *client, struct node *server)
{
	struct event *request = event_expect(server, FI_CONNREQ);

	REQUIRE(request->fid == &server->pep->fid);
	OK(fi_accept(node_endpoint(server, request->info), NULL, 0));
	REQUIRE(event_expect(client, FI_CONNECTED)->fid == &client->ep->fid);
	REQUIRE(event_expect(server, FI_CONNECTED)->fid == &server->ep->fid);
}

void connect_nodes(struct node *client, struct node *server)
{
	connect_start(client, server);
	connect_finish(client, server);
}

static struct node *copy_of(const struct node *node)
{
	return memcpy(scratch(sizeof(*node)), node, sizeof(*node));
}

struct pair pair_add(struct node *client, struct node *server)
{
	connect_nodes(client, server);
	return (struct pair){copy_of(client), copy_of(server)};
}

struct pair pair_open(const struct node_options *client,
		      const struct node_options *server)
{
	struct pair pair;

	pair.client = node_open(client);
	pair.server = node_open(server);
	if (pair.client->av)
		node_introduce(pair.client, pair.server);
	else
		connect_nodes(pair.client, pair.server);
	return pair;
}
