/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "config.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/record.h"

struct fi_provider sl_prov = {
	.name = SL_NAME,
	.version = FI_VERSION(SL_VERSION_MAJOR, SL_VERSION_MINOR),
};

void sl_alert(enum fi_log_subsys subsystem, const char *fmt, ...)
{
	int saved_errno = errno;
	char text[2048];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);

	sl_record_write(&(struct sl_record){.type = SL_RECORD_WARNING,
					    .subsystem = subsystem,
					    .text = text});
	errno = saved_errno;
}

int sl_fail(struct sl_reason *why, int ret, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(why->text, sizeof(why->text), fmt, args);
	va_end(args);
	return ret;
}
