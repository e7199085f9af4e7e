/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Looks up two paths through libibumad, with a pause that outlasts any timer.
 */
#include <err.h>
#include <unistd.h>

#include "path/path.h"

static void look_up(struct sl_resolver *resolver, uint16_t lid)
{
	struct sl_path_query query = {.link = SL_LINK_INFINIBAND, .dlid = lid};
	struct sl_lookup lookup = {0};

	sl_lookup_start(&lookup, resolver, &query, NULL);
	while (sl_lookup_status(&lookup) == -FI_EINPROGRESS)
		usleep(1000);
	if (sl_lookup_status(&lookup))
		errx(1, "%s", lookup.why.text);
	sl_lookup_cancel(&lookup);
}

int main(void)
{
	struct sl_override source = {"path_source", "umad"};
	struct sl_resolver *resolver;
	struct sl_settings settings;
	struct sl_reason why;

	if (sl_settings_read_with(&settings, &source, 1, &why) ||
	    sl_resolver_get(&settings, &resolver, &why))
		errx(1, "%s", why.text);
	look_up(resolver, 2);
	sleep(1);
	look_up(resolver, 3);
	sl_resolver_put(resolver);
	return 0;
}
