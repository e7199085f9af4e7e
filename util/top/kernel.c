/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include "kernel.h"

/* The kernel fills no more than this into one reply. */
#define REPLY_MAX 32768

struct resource_kind {
	uint16_t command, table, number;
};

static const struct resource_kind qp_kind = {RDMA_NLDEV_CMD_RES_QP_GET,
					     RDMA_NLDEV_ATTR_RES_QP,
					     RDMA_NLDEV_ATTR_RES_LQPN};
static const struct resource_kind pd_kind = {RDMA_NLDEV_CMD_RES_PD_GET,
					     RDMA_NLDEV_ATTR_RES_PD,
					     RDMA_NLDEV_ATTR_RES_PDN};

struct resource_dump {
	const struct resource_kind *kind;
	uint32_t device;
	struct top_resources *found;
};

/* These are the attributes of one level of a message, by their type. */
struct attributes {
	const struct nlattr *of[RDMA_NLDEV_ATTR_MAX];
};

static int attributes_add(const struct nlattr *attr, void *data)
{
	struct attributes *all = data;

	if (mnl_attr_get_type(attr) < SL_COUNT(all->of))
		all->of[mnl_attr_get_type(attr)] = attr;
	return MNL_CB_OK;
}

static bool attribute_is(const struct nlattr *attr,
			 enum mnl_attr_data_type type)
{
	return attr && !mnl_attr_validate(attr, type);
}

/* Makes room for one more item. The room doubles at each power of two. */
static void *array_extend(void *items, size_t count, size_t size)
{
	return count & (count - 1)
		       ? items
		       : reallocarray(items, MAX(2 * count, 1), size);
}

static int kernel_take_device(const struct nlmsghdr *message, void *data)
{
	struct top_kernel *kernel = data;
	const struct nlattr *index, *name;
	struct attributes all = {0};
	struct top_device *device;

	mnl_attr_parse(message, 0, attributes_add, &all);
	index = all.of[RDMA_NLDEV_ATTR_DEV_INDEX];
	name = all.of[RDMA_NLDEV_ATTR_DEV_NAME];
	if (!attribute_is(index, MNL_TYPE_U32) ||
	    !attribute_is(name, MNL_TYPE_NUL_STRING))
		return MNL_CB_OK;
	device = array_extend(kernel->devices, kernel->device_count,
			      sizeof(*device));
	if (!device)
		return MNL_CB_ERROR;
	kernel->devices = device;
	device += kernel->device_count++;
	device->index = mnl_attr_get_u32(index);
	snprintf(device->name, sizeof(device->name), "%s",
		 mnl_attr_get_str(name));
	return MNL_CB_OK;
}

static int dump_take_entry(const struct nlattr *entry, void *data)
{
	const struct nlattr *number, *state, *pid, *pd;
	struct resource_dump *dump = data;
	struct attributes all = {0};
	struct top_resource *items;

	mnl_attr_parse_nested(entry, attributes_add, &all);
	number = all.of[dump->kind->number];
	state = all.of[RDMA_NLDEV_ATTR_RES_STATE];
	pid = all.of[RDMA_NLDEV_ATTR_RES_PID];
	pd = all.of[RDMA_NLDEV_ATTR_RES_PDN];
	if (!attribute_is(number, MNL_TYPE_U32) ||
	    all.of[RDMA_NLDEV_ATTR_RES_KERN_NAME] ||
	    (attribute_is(state, MNL_TYPE_U8) &&
	     mnl_attr_get_u8(state) == IBV_QPS_RESET))
		return MNL_CB_OK;

	items = array_extend(dump->found->items, dump->found->count,
			     sizeof(*items));
	if (!items)
		return MNL_CB_ERROR;
	dump->found->items = items;
	items[dump->found->count++] = (struct top_resource){
		.key = top_key(dump->device, mnl_attr_get_u32(number)),
		.has_pd = attribute_is(pd, MNL_TYPE_U32),
		.pd = attribute_is(pd, MNL_TYPE_U32) ? mnl_attr_get_u32(pd) : 0,
		.thread = attribute_is(pid, MNL_TYPE_U32)
				  ? (pid_t) mnl_attr_get_u32(pid)
				  : 0,
	};
	return MNL_CB_OK;
}

static int dump_take_message(const struct nlmsghdr *message, void *data)
{
	struct resource_dump *dump = data;
	struct attributes all = {0};

	mnl_attr_parse(message, 0, attributes_add, &all);
	return all.of[dump->kind->table]
		       ? mnl_attr_parse_nested(all.of[dump->kind->table],
					       dump_take_entry, dump)
		       : MNL_CB_OK;
}

/* A dump that fails says so in its last message, which libmnl does not read. */
static int dump_take_end(const struct nlmsghdr *message, void *data)
{
	int error = 0;

	if (mnl_nlmsg_get_payload_len(message) >= sizeof(error))
		memcpy(&error, mnl_nlmsg_get_payload(message), sizeof(error));
	errno = -error;
	return error < 0 ? MNL_CB_ERROR : MNL_CB_STOP;
}

/*
 * @device may be NULL. Each dump has its own socket, so none reads another's
 * rest.
 */
static int kernel_dump(uint16_t command, const uint32_t *device, mnl_cb_t take,
		       void *data)
{
	mnl_cb_t controls[NLMSG_DONE + 1] = {
		[NLMSG_ERROR] = dump_take_end, [NLMSG_DONE] = dump_take_end};
	struct mnl_socket *socket = mnl_socket_open(NETLINK_RDMA);
	_Alignas(struct nlmsghdr) char buffer[REPLY_MAX];
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	int ret = MNL_CB_OK;

	if (!socket)
		return sl_errno();
	request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_DUMP;
	if (device)
		mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, *device);
	if (mnl_socket_sendto(socket, request, request->nlmsg_len) < 0)
		ret = MNL_CB_ERROR;
	while (ret == MNL_CB_OK) {
		ssize_t got =
			mnl_socket_recvfrom(socket, buffer, sizeof(buffer));

		ret = got < 0 ? MNL_CB_ERROR
			      : mnl_cb_run2(buffer, got, 0, 0, take, data,
					    controls, SL_COUNT(controls));
	}
	ret = ret == MNL_CB_STOP ? 0 : sl_errno();
	mnl_socket_close(socket);
	return ret;
}

int top_key_compare(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *) a, second = *(const uint64_t *) b;

	return (first > second) - (first < second);
}

static int kernel_read_resources(const struct top_kernel *kernel,
				 const struct resource_kind *kind,
				 struct top_resources *found)
{
	int ret = 0;

	for (size_t i = 0; i < kernel->device_count; i++) {
		struct resource_dump dump = {kind, kernel->devices[i].index,
					     found};
		int error = kernel_dump(kind->command, &dump.device,
					dump_take_message, &dump);

		ret = ret ? ret : error;
	}
	if (found->count)
		qsort(found->items, found->count, sizeof(*found->items),
		      top_key_compare);
	return ret;
}

int top_kernel_read(struct top_kernel *kernel)
{
	int ret;

	/* Opening the socket would have the kernel load its RDMA stack. */
	if (!access("/sys/class", F_OK) &&
	    access("/sys/class/infiniband", F_OK))
		return 0;
	ret = kernel_dump(RDMA_NLDEV_CMD_GET, NULL, kernel_take_device, kernel);
	if (ret)
		return ret;
	/* These only help to find some owners, so they may be missing. */
	kernel_read_resources(kernel, &pd_kind, &kernel->pds);
	return kernel_read_resources(kernel, &qp_kind, &kernel->qps);
}

void top_kernel_free(struct top_kernel *kernel)
{
	free(kernel->devices);
	free(kernel->qps.items);
	free(kernel->pds.items);
}

const struct top_resource *top_resources_find(const struct top_resources *all,
					      uint64_t key)
{
	return all->count ? bsearch(&key, all->items, all->count,
				    sizeof(*all->items), top_key_compare)
			  : NULL;
}
