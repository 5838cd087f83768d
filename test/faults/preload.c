/* Preloaded into the campaign's instances, so that the binary itself needs no hook. */
#include <dlfcn.h>
#include <librdkafka/rdkafka.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

enum { SECOND_NS = 1000000000 };

static typeof(rd_kafka_fatal_error) *next_fatal_error;
static typeof(cnd_timedwait) *next_timedwait;

__attribute__((constructor)) static void find_originals(void)
{
    next_fatal_error = dlsym(RTLD_NEXT, "rd_kafka_fatal_error");
    next_timedwait = dlsym(RTLD_NEXT, "cnd_timedwait");
}

/* When the switch file appears, the next producer to be looked at with records on their way is put
 * into librdkafka's real fatal state. */
rd_kafka_resp_err_t rd_kafka_fatal_error(rd_kafka_t *rk, char *errstr, size_t errstr_size)
{
    const char *path = getenv("FAULTS_FATAL_SWITCH");
    if (path && gettid() == getpid() && rd_kafka_type(rk) == RD_KAFKA_PRODUCER &&
        rd_kafka_outq_len(rk) > 0 && unlink(path) == 0)
        rd_kafka_test_fatal_error(rk, RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER, "a fault");
    return next_fatal_error(rk, errstr, errstr_size);
}

static int64_t to_ns(const struct timespec *time)
{
    return time->tv_sec * SECOND_NS + time->tv_nsec;
}

/* libfaketime leaves this call alone, and librdkafka would give the kernel a deadline by the
 * stepped clock. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved.
int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline)
{
    struct timespec stepped, real;
    clock_gettime(CLOCK_REALTIME, &stepped);
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &real);

    /* The clock may have been stepped since the deadline was worked out. Callers wait in loops. */
    int64_t wait_ns = to_ns(deadline) - to_ns(&stepped);
    int64_t until_ns = to_ns(&real) + (wait_ns < SECOND_NS ? wait_ns : SECOND_NS);
    int result = next_timedwait(condition, mutex,
                                &(struct timespec){ until_ns / SECOND_NS, until_ns % SECOND_NS });
    return result == thrd_timedout && wait_ns > SECOND_NS ? thrd_success : result;
}
