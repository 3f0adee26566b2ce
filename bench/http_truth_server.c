/* A server that knows how long it took: http_truth_server PORT BODY_BYTES SPIN_US
 * It times each request from the kernel's receipt of it to the start of the reply's write. Each
 * read is taken for one request. GET /median answers with the median so far, in ns, and starts
 * afresh. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum {
    SAMPLES_MAX = 1 << 22,
    BODY_BYTES_MAX = 1 << 20
};

static int64_t samples[SAMPLES_MAX];
static size_t sample_count;
static char reply[BODY_BYTES_MAX + 64];
static size_t reply_size;
static int64_t spin_ns;

static int64_t ns_of(struct timespec time)
{
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int64_t wall_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return ns_of(now);
}

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void answer(int fd)
{
    char request[4096];
    _Alignas(struct cmsghdr) char control[64];
    struct msghdr message = {.msg_iov = &(struct iovec){request, sizeof request},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(fd, &message, 0);
    if (size >= 11 && memcmp(request, "GET /median", 11) == 0) {
        qsort(samples, sample_count, sizeof *samples, by_value);
        dprintf(fd, "HTTP/1.0 200 OK\r\n\r\n%lld", (long long)samples[sample_count / 2]);
        sample_count = 0;
        size = 0;
    }
    if (size <= 0) {
        close(fd);
        return;
    }
    int64_t now_ns = wall_ns();
    for (int64_t until_ns = now_ns + spin_ns; now_ns < until_ns;)
        now_ns = wall_ns();
    if (message.msg_controllen > 0 && sample_count < SAMPLES_MAX) {
        struct timespec arrival;
        memcpy(&arrival, control + CMSG_LEN(0), sizeof arrival);
        samples[sample_count++] = now_ns - ns_of(arrival);
    }
    send(fd, reply, reply_size, MSG_NOSIGNAL);
}

static void watch(int poller, int fd)
{
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.fd = fd});
}

int main(int count, char **words)
{
    size_t body_bytes = count == 4 ? strtoul(words[2], NULL, 10) : SIZE_MAX;
    if (body_bytes > BODY_BYTES_MAX)
        return 2;
    spin_ns = strtol(words[3], NULL, 10) * 1000;
    reply_size =
        body_bytes +
        (size_t)snprintf(reply, 64, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", body_bytes);
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)strtoul(words[1], NULL, 10)),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, 4096) < 0)
        return 1;
    setsockopt(listener, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    int poller = epoll_create1(0);
    watch(poller, listener);
    for (;;) {
        struct epoll_event events[256];
        for (int i = 0, ready = epoll_wait(poller, events, 256, -1); i < ready; i++) {
            if (events[i].data.fd == listener)
                watch(poller, accept(listener, NULL, NULL));
            else
                answer(events[i].data.fd);
        }
    }
}
