/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "refused.h"
#include "util.h"
#include "values.h"

#define ONLY_CONNECTED "this program has only connected endpoints (-e msg)"
#define ONLY_HOST_MEMORY "this program's buffers are in host memory"

static const struct refusal {
	char key;
	/* If this is NULL, the option is refused with any value. */
	const char *value;
	const char *reason;
} refusals[] = {
	{'a', NULL, "a connected endpoint has no address vector to name"},
	{'C', NULL, "a server serves one client, and then exits"},
	{'c', "yield", "verbs has no FI_WAIT_YIELD, and -c spin yields too"},
	{'D', NULL, ONLY_HOST_MEMORY},
	{'e', "dgram", ONLY_CONNECTED},
	{'e', "rdm", ONLY_CONNECTED},
	{'F', "fi_addr_str", "an address here is a host and a port"},
	{'H', NULL, ONLY_HOST_MEMORY},
	{'i', NULL, ONLY_HOST_MEMORY},
	{'K', NULL, "this program does not test fork()"},
	{'k', NULL, "verbs has no prefix mode on connected endpoints"},
	{'M', NULL, "buffers are always registered, as verbs requires"},
	{'O', NULL, "the socket of -b and -E uses the address of -s or SERVER"},
	{'o', NULL, "this program sends only untagged messages"},
	{'Q', NULL, "the event queue is always bound to the endpoint"},
	{'R', NULL, ONLY_HOST_MEMORY},
	{'r', NULL,
	 "receives are always posted before their messages are sent"},
	{'t', "counter", "verbs has no counters on connected endpoints"},
};

void refused_check(int key, const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		const struct refusal *refusal = &refusals[i];
		const char *value = refusal->value;

		if (refusal->key != key ||
		    (value && strcasecmp(value, text) != 0))
			continue;
		log_line("fabtests' -%c%s%s is not supported: %s", key,
			 value ? " " : "", value ?: "", refusal->reason);
		usage_fail(NULL);
	}
}
