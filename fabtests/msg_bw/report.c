/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints results as a table or as JSON. */
#include <stdio.h>

#include "report.h"
#include "util.h"

struct rates {
	double seconds;
	double messages_per_second;
	double bytes_per_second;
	double usec_per_message;
	double completions_per_read;
	double nsec_per_completion; /* only if result->drained */
};

static struct rates derive(const struct options *options,
			   const struct result *result)
{
	/* Each iteration of a latency test is a message in each direction. */
	double messages =
		(double) result->iterations * (options->latency ? 2 : 1);
	double seconds = (double) result->elapsed_ns / NS_PER_SECOND;

	return (struct rates){
		.seconds = seconds,
		.messages_per_second = messages / seconds,
		.bytes_per_second = messages * (double) result->size / seconds,
		.usec_per_message = seconds * 1e6 / messages,
		.completions_per_read =
			(double) result->iterations / (double) result->reads,
		.nsec_per_completion = (double) result->drain_ns /
				       (double) (result->drained ?: 1),
	};
}

static const char *test_name(const struct options *options)
{
	return options->latency ? "latency" : "stream";
}

static const char *role_name(const struct options *options)
{
	if (options->loopback)
		return "loopback";
	return options->link.server ? "client" : "server";
}

/* A server that listens on every device learns its own from the request. */
static const char *domain_name(const struct link *link)
{
	return (link->request ?: link->info)->domain_attr->name ?: "";
}

void report_table_head(const struct options *options, const struct link *link)
{
	printf("# %s on %s: %s, %s, window %zu, threading %s%s%s\n",
	       link->info->fabric_attr->prov_name, domain_name(link),
	       role_name(options), test_name(options), options->window,
	       options_threading_name(options->link.threading),
	       options->more ? ", FI_MORE" : "",
	       options->verify ? ", verified" : "");
	printf("%10s %6s %10s %11s %10s %10s %10s %10s\n", "bytes", "read",
	       "iters", "msg/s", "MB/s", "usec/msg", "comp/read", "nsec/comp");
	fflush(stdout);
}

void report_table_row(const struct options *options,
		      const struct result *result)
{
	struct rates rates = derive(options, result);

	printf("%10zu %6zu %10zu %11.0f %10.2f %10.2f %10.1f ", result->size,
	       result->read_count, result->iterations,
	       rates.messages_per_second, rates.bytes_per_second / 1e6,
	       rates.usec_per_message, rates.completions_per_read);
	if (result->drained)
		printf("%10.1f\n", rates.nsec_per_completion);
	else
		printf("%10s\n", "-");
	fflush(stdout);
}

static void print_string(const char *key, const char *text)
{
	printf("  \"%s\": \"", key);
	for (; *text; text++) {
		if (*text == '"' || *text == '\\' || (uint8_t) *text < ' ')
			printf("\\u%04x", (uint8_t) *text);
		else
			putchar(*text);
	}
	puts("\",");
}

static void print_bool(const char *key, bool value)
{
	printf("  \"%s\": %s,\n", key, value ? "true" : "false");
}

static void print_result(const struct options *options,
			 const struct result *result)
{
	struct rates rates = derive(options, result);

	printf("    {\"size\": %zu, \"read_count\": %zu, \"iterations\": %zu, ",
	       result->size, result->read_count, result->iterations);
	printf("\"seconds\": %.9f, ", rates.seconds);
	printf("\"messages_per_second\": %.3f, ", rates.messages_per_second);
	printf("\"bytes_per_second\": %.3f, ", rates.bytes_per_second);
	printf("\"usec_per_message\": %.4f, ", rates.usec_per_message);
	printf("\"completions_per_read\": %.3f, ", rates.completions_per_read);
	printf("\"nsec_per_completion\": ");
	if (result->drained)
		printf("%.2f}", rates.nsec_per_completion);
	else
		printf("null}");
}

void report_json(const struct options *options, const struct link *link,
		 const struct result *results, size_t count)
{
	puts("{");
	print_string("provider", link->info->fabric_attr->prov_name);
	print_string("domain", domain_name(link));
	printf("  \"libfabric\": \"%u.%u\",\n", FI_MAJOR(fi_version()),
	       FI_MINOR(fi_version()));
	print_string("role", role_name(options));
	print_string("test", test_name(options));
	print_string("threading",
		     options_threading_name(options->link.threading));
	printf("  \"window\": %zu,\n", options->window);
	printf("  \"warmup\": %zu,\n", options->warmup);
	print_bool("more", options->more);
	print_bool("verify", options->verify);
	puts("  \"results\": [");
	for (size_t i = 0; i < count; i++) {
		print_result(options, &results[i]);
		puts(i + 1 < count ? "," : "");
	}
	puts("  ]\n}");
}
