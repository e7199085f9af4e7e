/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints results as a table, as YAML or as JSON. */
#include <stdio.h>

#include "common/json.h"
#include "report.h"
#include "util.h"

struct rates {
	double seconds;
	double bytes;
	double messages_per_second;
	double bytes_per_second;
	double usec_per_message;
	/* This is valid only if result->reads is not 0. */
	double completions_per_read;
	/* This is valid only if result->drained is not 0. */
	double nsec_per_completion;
};

static struct rates result_compute_rates(const struct options *options,
					 const struct result *result)
{
	/* Each iteration of a latency test is a message in each direction. */
	double messages =
		(double) result->iterations * (options->latency ? 2 : 1);
	double seconds = (double) result->elapsed_ns / NS_PER_SECOND;

	return (struct rates){
		.seconds = seconds,
		.bytes = messages * (double) result->size,
		.messages_per_second = messages / seconds,
		.bytes_per_second = messages * (double) result->size / seconds,
		.usec_per_message = seconds * 1e6 / messages,
		.completions_per_read = (double) result->iterations /
					(double) (result->reads ?: 1),
		.nsec_per_completion = (double) result->drain_ns /
				       (double) (result->drained ?: 1),
	};
}

static const char *options_test_name(const struct options *options)
{
	return options->latency ? "latency" : "stream";
}

static const char *options_role_name(const struct options *options)
{
	if (options->loopback)
		return "loopback";
	return options->conn.server ? "client" : "server";
}

/* A server that listens on every device learns its own from the request. */
static const char *conn_domain_name(const struct conn *conn)
{
	return (conn->request ?: conn->info)->domain_attr->name ?: "";
}

static void report_table_head(const struct options *options,
			      const struct conn *conn)
{
	printf("# %s on %s: %s, %s, window %zu, threading %s%s%s",
	       conn->info->fabric_attr->prov_name, conn_domain_name(conn),
	       options_role_name(options), options_test_name(options),
	       options->window, options_threading_name(options->conn.threading),
	       options->more ? ", FI_MORE" : "",
	       options->verify ? ", verified" : "");
	if (options->conn.inject_size)
		printf(", injects up to %zu", options->conn.inject_size);
	if (options->conn.wait_obj != FI_WAIT_NONE)
		printf(", waits by %s",
		       options_completion_name(options->conn.wait_obj));
	printf("\n%10s %6s %10s %11s %10s %10s %10s %10s\n", "bytes", "read",
	       "iters", "msg/s", "MB/s", "usec/msg", "comp/read", "nsec/comp");
}

static void report_table_cell(bool valid, double value, char end)
{
	if (valid)
		printf("%10.1f%c", value, end);
	else
		printf("%10s%c", "-", end);
}

static void report_table_row(const struct options *options,
			     const struct result *result)
{
	struct rates rates = result_compute_rates(options, result);

	printf("%10zu %6zu %10zu %11.0f %10.2f %10.2f ", result->size,
	       result->read_count, result->iterations,
	       rates.messages_per_second, rates.bytes_per_second / 1e6,
	       rates.usec_per_message);
	report_table_cell(result->reads, rates.completions_per_read, ' ');
	report_table_cell(result->drained, rates.nsec_per_completion, '\n');
}

static void report_yaml_head(const struct options *options)
{
	puts("---");
	for (char **argument = options->arguments; *argument; argument++)
		printf("%s ", *argument);
	puts(":");
}

/* The keys are those of fabtests and in its order, with one more at the end. */
static void report_yaml_row(const struct options *options,
			    const struct result *result)
{
	struct rates rates = result_compute_rates(options, result);

	printf("- { xfer_size: %zu, iterations: %zu, total: %.0f, time: %f, "
	       "MB/sec: %f, usec/xfer: %f, Mxfers/sec: %f, read_count: %zu }\n",
	       result->size, result->iterations, rates.bytes, rates.seconds,
	       rates.bytes_per_second / 1e6, rates.usec_per_message,
	       rates.messages_per_second / 1e6, result->read_count);
}

void report_head(const struct options *options, const struct conn *conn)
{
	if (options->yaml)
		report_yaml_head(options);
	else
		report_table_head(options, conn);
	fflush(stdout);
}

void report_row(const struct options *options, const struct result *result)
{
	if (options->yaml)
		report_yaml_row(options, result);
	else
		report_table_row(options, result);
	fflush(stdout);
}

static json_t *result_to_json(const struct options *options,
			      const struct result *result)
{
	struct rates rates = result_compute_rates(options, result);
	json_t *json =
		json_pack("{sI sI sI}", "size", (json_int_t) result->size,
			  "read_count", (json_int_t) result->read_count,
			  "iterations", (json_int_t) result->iterations);

	json = cli_json_set(json, "seconds",
			    cli_json_number("%.9f", rates.seconds));
	json = cli_json_set(json, "messages_per_second",
			    cli_json_number("%.3f", rates.messages_per_second));
	json = cli_json_set(json, "bytes_per_second",
			    cli_json_number("%.3f", rates.bytes_per_second));
	json = cli_json_set(json, "usec_per_message",
			    cli_json_number("%.4f", rates.usec_per_message));
	json = cli_json_set(
		json, "completions_per_read",
		result->reads
			? cli_json_number("%.3f", rates.completions_per_read)
			: json_null());
	return cli_json_set(
		json, "nsec_per_completion",
		result->drained
			? cli_json_number("%.2f", rates.nsec_per_completion)
			: json_null());
}

static json_t *run_to_json(const struct options *options,
			   const struct conn *conn)
{
	const char *threading = options_threading_name(options->conn.threading);
	uint32_t version = fi_version();
	json_t *json = json_object();

	json = cli_json_set(json, "provider",
			    cli_json_text(conn->info->fabric_attr->prov_name));
	json = cli_json_set(json, "domain",
			    cli_json_text(conn_domain_name(conn)));
	json = cli_json_set(
		json, "libfabric",
		json_sprintf("%u.%u", FI_MAJOR(version), FI_MINOR(version)));
	json = cli_json_set(json, "role",
			    json_string(options_role_name(options)));
	json = cli_json_set(json, "test",
			    json_string(options_test_name(options)));
	json = cli_json_set(json, "threading", json_string(threading));
	json = cli_json_set(json, "window",
			    json_integer((json_int_t) options->window));
	json = cli_json_set(json, "warmup",
			    json_integer((json_int_t) options->warmup));
	json = cli_json_set(
		json, "inject",
		json_integer((json_int_t) options->conn.inject_size));
	json = cli_json_set(
		json, "completion",
		json_string(options_completion_name(options->conn.wait_obj)));
	json = cli_json_set(json, "more", json_boolean(options->more));
	return cli_json_set(json, "verify", json_boolean(options->verify));
}

/*
 * Scripts rely on one line for each field of the run and one for each result.
 * jansson has no such layout, so the outer brackets are printed here.
 */
int report_json(const struct options *options, const struct conn *conn,
		const struct result *results, size_t count)
{
	json_t *run = run_to_json(options, conn), *value;
	const char *key;
	bool ok = true;

	if (!run)
		return checked("writing JSON", -FI_ENOMEM);
	puts("{");
	json_object_foreach(run, key, value) {
		printf("  \"%s\": ", key);
		ok &= cli_json_print_part(json_incref(value), CLI_JSON_ONE_LINE,
					  0);
		puts(",");
	}
	json_decref(run);

	puts("  \"results\": [");
	for (size_t i = 0; i < count; i++) {
		fputs("    ", stdout);
		ok &= cli_json_print_part(result_to_json(options, &results[i]),
					  CLI_JSON_ONE_LINE, 0);
		puts(i + 1 < count ? "," : "");
	}
	puts("  ]\n}");
	return checked("writing JSON", ok ? 0 : -FI_ENOMEM);
}
