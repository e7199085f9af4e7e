/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * libfabric shows no provider another's settings, so these come from getenv().
 */
#include <stdlib.h>

#include "base/settings.h"
#include "rdm/config.h"
#include "rdm/wire.h"

/* A queue of this depth takes 64 entries on devices that keep one empty. */
#define SEND_DEPTH 63
#define SEGMENTS_MAX 8

#define WINDOW 256

/* A smaller window would be used up by the packets that return it. */
#define WINDOW_MIN 4

/* Leaves @value alone if the variable is not set. */
static int config_number(const char *name, uint64_t *value,
			 struct sl_reason *why)
{
	const char *text = getenv(name);

	if (!text || !*text || sl_parse_unsigned(text, value))
		return 0;
	return sl_fail(why, -FI_EINVAL,
		       "%s=\"%.64s\" is not valid: it must be a number", name,
		       text);
}

static int config_switch(const char *name, bool *value, struct sl_reason *why)
{
	const char *text = getenv(name);

	if (!text || !*text || sl_parse_switch(text, value))
		return 0;
	return sl_fail(why, -FI_EINVAL,
		       "%s=\"%.64s\" is not valid: it must be 0 or 1", name,
		       text);
}

/* The limits on the eager size are rxm's, since both ends must agree on it. */
static int config_read_sizes(struct sl_rdm_config *config,
			     struct sl_reason *why)
{
	int ret = config_number("FI_OFI_RXM_BUFFER_SIZE", &config->eager_size,
				why);

	if (ret)
		return ret;
	config->eager_size =
		MIN(MAX(config->eager_size, sizeof(struct sl_wire_buffers)),
		    INT32_MAX);
	config->segment_limit = SEGMENTS_MAX * config->eager_size;
	ret = config_number("FI_OFI_RXM_SAR_LIMIT", &config->segment_limit,
			    why);
	/* A segment gives its size in 16 bits. */
	if (config->eager_size > UINT16_MAX)
		config->segment_limit = 0;
	return ret;
}

int sl_rdm_config_read(struct sl_rdm_config *config, struct sl_reason *why)
{
	*config = (struct sl_rdm_config){.eager_size = 16384,
					 .cm_interval_us = 1000};
	if (config_read_sizes(config, why) ||
	    config_number("FI_OFI_RXM_MSG_TX_SIZE", &config->send_depth, why) ||
	    config_number("FI_OFI_RXM_MSG_RX_SIZE", &config->window, why) ||
	    config_number("FI_OFI_RXM_CM_PROGRESS_INTERVAL",
			  &config->cm_interval_us, why) ||
	    config_switch("FI_OFI_RXM_USE_RNDV_WRITE", &config->rndv_by_write,
			  why) ||
	    config_switch("FI_OFI_RXM_DATA_AUTO_PROGRESS",
			  &config->force_auto_progress, why) ||
	    config_switch("FI_AV_REMOVE_CLEANUP", &config->removal_disconnects,
			  why))
		return -FI_EINVAL;
	if (!config->send_depth)
		config->send_depth = SEND_DEPTH;
	config->window =
		config->window ? MIN(MAX(config->window, WINDOW_MIN), INT32_MAX)
			       : WINDOW;
	return 0;
}
