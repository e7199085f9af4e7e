/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Any connection data get a reason, or say something that can be sent again. */
#include "fuzz.h"
#include "rdm/wire.h"

static void check(const uint8_t *data, size_t size,
		  const char *(*parse)(const void *data, size_t len,
				       struct sl_hello *hello),
		  struct sl_cm_data (*make)(const struct sl_hello *hello))
{
	struct sl_hello was, is;
	struct sl_cm_data again;
	const char *fault = parse(data, size, &was);

	if (fault) {
		MUST(*fault);
		return;
	}
	again = make(&was);
	MUST(again.len <= size && !parse(again.bytes, again.len, &is));
	MUST(is.process == was.process && is.conn_index == was.conn_index);
	MUST(is.window == was.window && is.uses_credits == was.uses_credits);
	MUST(is.port == was.port && is.eager_size == was.eager_size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int reason = sl_wire_parse_reject(data, size);

	MUST(!reason || (size >= 3 && reason == data[2]));
	check(data, size, sl_wire_parse_request, sl_wire_request);
	check(data, size, sl_wire_parse_reply, sl_wire_reply);
	return 0;
}
