/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * usage: exchange alltoall|probe|mprobe|cancel|threads|allocate|create...
 *        exchange until FILE
 *
 * MPI traffic in which every byte is checked. Any fault aborts the job, and
 * rank 0 prints a line for each step that all ranks have passed. The second
 * form repeats the all-to-all until FILE exists, with a line for each round.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>

#define LARGEST (1 << 20)
#define WINDOW (LARGEST + sizeof(int64_t))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define REQUIRE(condition) require(condition, #condition, __LINE__)

/* Sent at once, in segments and by rendezvous. */
static const int sizes[] = {1, 8, 1000, 20000, LARGEST};

static int rank, ranks, rounds;
static uint8_t *out, *in;

static void require(int holds, const char *condition, int line)
{
	if (holds)
		return;
	fprintf(stderr, "rank %d, line %d: not so: %s\n", rank, line,
		condition);
	MPI_Abort(MPI_COMM_WORLD, 1);
	exit(1);
}

/* Differs with each argument and round, and does not repeat every 256 bytes. */
static uint8_t byte_at(int from, int to, int size, int i)
{
	return from * 37 + to * 101 + size + rounds + i + (i >> 8) * 7 +
	       (i >> 16);
}

static void fill(uint8_t *buf, int to, int size)
{
	for (int i = 0; i < size; i++)
		buf[i] = byte_at(rank, to, size, i);
}

static void verify(const uint8_t *buf, int from, int size)
{
	int i = 0;

	while (i < size && buf[i] == byte_at(from, rank, size, i))
		i++;
	REQUIRE(i == size);
}

static void all_to_all(int size)
{
	for (int peer = 0; peer < ranks; peer++)
		fill(out + (size_t) peer * size, peer, size);
	MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, MPI_COMM_WORLD);
	for (int peer = 0; peer < ranks; peer++)
		verify(in + (size_t) peer * size, peer, size);
}

/* Round a ring, to a receiver that learns the size from a probe. */
static void pass_probed(int size, int matched)
{
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
	MPI_Message message = MPI_MESSAGE_NULL;
	MPI_Request request;
	MPI_Status status;
	int count;

	fill(out, next, size);
	memset(in, 0, size);
	MPI_Isend(out, size, MPI_BYTE, next, matched, MPI_COMM_WORLD, &request);
	if (matched)
		MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
			   &message, &status);
	else
		MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
	MPI_Get_count(&status, MPI_BYTE, &count);
	REQUIRE(count == size);
	REQUIRE(status.MPI_SOURCE == previous && status.MPI_TAG == matched);

	if (matched)
		MPI_Mrecv(in, count, MPI_BYTE, &message, &status);
	else
		MPI_Recv(in, count, MPI_BYTE, previous, matched, MPI_COMM_WORLD,
			 &status);
	MPI_Wait(&request, &status);
	verify(in, previous, size);
}

static void probe(int size)
{
	pass_probed(size, 0);
}

static void matched_probe(int size)
{
	pass_probed(size, 1);
}

/* The message goes to the later receive, and the cancelled one stays empty. */
static void cancel(int size)
{
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
	uint8_t *unused = in + LARGEST;
	MPI_Request request;
	MPI_Status status;
	int cancelled;

	memset(in, 0, size);
	memset(unused, 0, size);
	MPI_Irecv(unused, size, MPI_BYTE, previous, 0, MPI_COMM_WORLD,
		  &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	MPI_Test_cancelled(&status, &cancelled);
	REQUIRE(cancelled);
	MPI_Barrier(MPI_COMM_WORLD);

	fill(out, next, size);
	MPI_Sendrecv(out, size, MPI_BYTE, next, 0, in, size, MPI_BYTE, previous,
		     0, MPI_COMM_WORLD, &status);
	verify(in, previous, size);
	REQUIRE(!unused[0] && !memcmp(unused, unused + 1, size - 1));
}

struct ring {
	int tag, size;
	uint8_t *buf;
};

static void *pass_round_ring(void *arg)
{
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
	const struct ring *ring = arg;

	memset(ring->buf, 0, ring->size);
	MPI_Sendrecv(out, ring->size, MPI_BYTE, next, ring->tag, ring->buf,
		     ring->size, MPI_BYTE, previous, ring->tag, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	verify(ring->buf, previous, ring->size);
	return NULL;
}

/* Two threads of each rank are in MPI at once. */
static void two_threads(int size)
{
	struct ring rings[] = {{1, size, in}, {2, size, in + LARGEST}};
	pthread_t thread;
	int level;

	MPI_Query_thread(&level);
	REQUIRE(level == MPI_THREAD_MULTIPLE);
	fill(out, (rank + 1) % ranks, size);
	REQUIRE(!pthread_create(&thread, NULL, pass_round_ring, &rings[0]));
	pass_round_ring(&rings[1]);
	pthread_join(thread, NULL);
}

/* A put between fences; then, under a lock, a get and an atomic addition. */
static void use_window(MPI_Win window, uint8_t *exposed, int size)
{
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
	int64_t before, addend = size, *counter;

	memset(exposed, 0, size);
	counter = (int64_t *) (exposed + LARGEST);
	*counter = rank;
	fill(out, next, size);
	MPI_Win_fence(0, window);
	MPI_Put(out, size, MPI_BYTE, next, 0, size, MPI_BYTE, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	verify(exposed, previous, size);

	memset(in, 0, size);
	MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
	MPI_Get(in, size, MPI_BYTE, next, 0, size, MPI_BYTE, window);
	MPI_Fetch_and_op(&addend, &before, MPI_INT64_T, next, LARGEST, MPI_SUM,
			 window);
	MPI_Win_unlock(next, window);
	REQUIRE(!memcmp(in, out, size) && before == next);
	MPI_Barrier(MPI_COMM_WORLD);
	REQUIRE(*counter == rank + addend);
	MPI_Win_free(&window);
}

static void allocated_window(int size)
{
	uint8_t *exposed;
	MPI_Win window;

	MPI_Win_allocate(WINDOW, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed,
			 &window);
	use_window(window, exposed, size);
}

static void created_window(int size)
{
	uint8_t *exposed = malloc(WINDOW);
	MPI_Win window;

	REQUIRE(exposed != NULL);
	MPI_Win_create(exposed, WINDOW, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
		       &window);
	use_window(window, exposed, size);
	free(exposed);
}

static void run(const char *name)
{
	static const struct {
		const char *name;
		void (*run)(int size);
	} steps[] = {{"alltoall", all_to_all},	{"probe", probe},
		     {"mprobe", matched_probe}, {"cancel", cancel},
		     {"threads", two_threads},	{"allocate", allocated_window},
		     {"create", created_window}};
	size_t step = 0;

	while (step < COUNT(steps) && strcmp(name, steps[step].name) != 0)
		step++;
	REQUIRE(step < COUNT(steps));

	for (size_t i = 0; i < COUNT(sizes); i++) {
		steps[step].run(sizes[i]);
		MPI_Barrier(MPI_COMM_WORLD);
		if (rank == 0)
			printf("%s: %d ranks, %d bytes: passed\n", name, ranks,
			       sizes[i]);
	}
}

static void repeat_until(const char *file)
{
	for (int is_last = 0; !is_last; rounds++) {
		for (size_t i = 0; i < COUNT(sizes); i++)
			all_to_all(sizes[i]);
		is_last = rank == 0 && !access(file, F_OK);
		MPI_Allreduce(MPI_IN_PLACE, &is_last, 1, MPI_INT, MPI_LOR,
			      MPI_COMM_WORLD);
		if (rank == 0)
			printf("round %d: passed\n", rounds);
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	int level = MPI_THREAD_SINGLE;

	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "threads"))
			level = MPI_THREAD_MULTIPLE;
	}
	MPI_Init_thread(&argc, &argv, level, &level);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	out = calloc(ranks, LARGEST);
	in = calloc(ranks, LARGEST);
	REQUIRE(argc >= 2 && ranks >= 2 && out && in);

	if (argc == 3 && !strcmp(argv[1], "until")) {
		repeat_until(argv[2]);
	} else {
		for (int i = 1; i < argc; i++)
			run(argv[i]);
	}
	MPI_Finalize();
	free(out);
	free(in);
	return 0;
}
