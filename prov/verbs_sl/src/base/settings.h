/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The FI_OFI_SL_* settings: one table defines, parses and checks them. */
#ifndef SL_SETTINGS_H
#define SL_SETTINGS_H

#include <limits.h>

#include "base/log.h"

/* The value of a setting that has no default and was not given. */
#define SL_UNSET (-1)

#define SL_CQ_BATCH_MAX 256
#define SL_LOOKUP_MAX_MS 30000

enum sl_source_id {
	SL_SOURCE_AUTO,
	SL_SOURCE_FIXED,
	SL_SOURCE_CM,
	SL_SOURCE_UMAD,
	SL_SOURCE_QP,
	SL_SOURCE_FILE,
};

enum sl_rdm_choice {
	SL_RDM_NATIVE,
	SL_RDM_STACKED,
};

enum sl_hook_endpoints {
	SL_HOOK_RDM,
	SL_HOOK_ALL,
};

struct sl_pool_shape {
	uint32_t count, size; /* no pool if @count is 0 */
};

struct sl_log_targets {
	bool to_stderr, to_syslog;
	char folder[1024]; /* for JSON files; empty if there is none */
};

struct sl_settings {
	int cq_batch;
	int path_source;	  /* enum sl_source_id */
	char path_file[PATH_MAX]; /* empty if not given */
	int service_level;
	int fallback_level;
	int pkey;
	int qos_class;
	uint64_t service_id; /* (uint64_t) SL_UNSET if not given */
	int path_timeout;    /* ms */
	int path_cache_age;  /* ms */
	int node_cache;
	int retry_count;
	int ack_timeout;
	int rnr_retry;
	int rnr_timer;
	struct sl_pool_shape rx_pool;
	int stall_timeout; /* ms; 0 for never */
	int stats;
	struct sl_log_targets log;
	int rdm;	       /* enum sl_rdm_choice */
	int connect_timeout;   /* ms */
	int linger_timeout;    /* ms */
	int reconnect_timeout; /* ms; 0 turns replay off */
	int repeat_writes;
	int hook_endpoints; /* enum sl_hook_endpoints */
	int hook_fallback;
};

/* Registers the settings with libfabric. Call once, before reading them. */
void sl_settings_define(void);

/* Reads the current values; -FI_EINVAL names the first bad one in @why. */
int sl_settings_read(struct sl_settings *settings, struct sl_reason *why);

#define SL_SETTING_PREFIX "FI_OFI_SL_"

struct sl_variable_name {
	char text[64];
};

/* Returns the name of the environment variable for @setting. */
struct sl_variable_name sl_setting_variable(const char *setting);

/* A value that replaces the environment's, as a command's flag does. */
struct sl_override {
	const char *name; /* of a field of struct sl_settings */
	const char *text; /* NULL for the default */
};

int sl_settings_read_with(struct sl_settings *settings,
			  const struct sl_override *overrides, size_t count,
			  struct sl_reason *why);

const char *sl_source_name(enum sl_source_id source);

/* Decimal, or hex after 0x. A leading zero does not mean octal. */
bool sl_parse_unsigned(const char *text, uint64_t *value);

/* Takes 0, 1, no, yes, off, on, false and true. */
bool sl_parse_switch(const char *text, bool *value);

#endif /* SL_SETTINGS_H */
