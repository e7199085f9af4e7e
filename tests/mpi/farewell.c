/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Rank 0 sends small messages and finalizes at once, while rank 1 sleeps. Rank
 * 1 then prints how many of them it has received in order.
 */
#include <stdio.h>
#include <unistd.h>

#include <mpi.h>

/* A shared receive queue of 4,096 buffers cannot take the last of these. */
#define MESSAGES 4150
#define SLEEP_S 5
#define PATIENCE_S 60

static int arrives(int expected)
{
	double deadline = MPI_Wtime() + PATIENCE_S;
	int waiting = 0, number = -1;

	while (!waiting && MPI_Wtime() < deadline)
		MPI_Iprobe(0, 0, MPI_COMM_WORLD, &waiting, MPI_STATUS_IGNORE);
	if (waiting)
		MPI_Recv(&number, 1, MPI_INT, 0, 0, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
	return number == expected;
}

int main(int argc, char **argv)
{
	int rank, count = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	/* This connects the ranks, which a sleeping one could not do. */
	MPI_Barrier(MPI_COMM_WORLD);

	if (rank == 0) {
		for (; count < MESSAGES; count++)
			MPI_Send(&count, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
	} else {
		sleep(SLEEP_S);
		while (count < MESSAGES && arrives(count))
			count++;
		printf("received %d of %d\n", count, MESSAGES);
		fflush(stdout);
	}
	MPI_Finalize();
	return count != MESSAGES;
}
