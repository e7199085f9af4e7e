/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "path/device.h"

struct ibv_context *sl_device_open(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	int ret = -FI_ENODEV;

	for (size_t i = 0; list && list[i]; i++) {
		if (!strcmp(ibv_get_device_name(list[i]), name)) {
			context = ibv_open_device(list[i]);
			ret = context ? sl_set_nonblocking(context->async_fd)
				      : sl_errno();
			break;
		}
	}
	if (list)
		ibv_free_device_list(list);
	if (!ret)
		return context;
	if (context)
		ibv_close_device(context);
	errno = -ret;
	return NULL;
}

int sl_device_changed(struct ibv_context *context, uint8_t port)
{
	struct ibv_async_event event;
	int changed = 0;

	while (!ibv_get_async_event(context, &event)) {
		switch (event.event_type) {
		case IBV_EVENT_PORT_ACTIVE:
		case IBV_EVENT_LID_CHANGE:
		case IBV_EVENT_PKEY_CHANGE:
		case IBV_EVENT_SM_CHANGE:
		case IBV_EVENT_CLIENT_REREGISTER:
		case IBV_EVENT_GID_CHANGE:
			changed |= !port || event.element.port_num == port;
			break;
		default:
			break;
		}
		ibv_ack_async_event(&event);
	}
	return errno == EAGAIN || errno == EINTR ? changed : sl_errno();
}
