/* A server that knows how long it took: http_truth_server ADDRESS PORT BODY_BYTES SPIN_US [PEM]
 *
 * It times each request from the kernel's receipt of it to the start of the reply's last write.
 * For each line on its input it prints the median so far, in ns, and starts afresh. It ends with
 * its input. With a PEM file of a key and a certificate it speaks TLS.
 *
 * It reads no more of a request than it must. Under HTTP/1.1 each read is one request. Under HTTP/2
 * the body is always 2 bytes, and a request that has a body is answered as gRPC. Under TLS it
 * obeys "Connection: close", with a body of 2 bytes. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum {
    BUCKET_NS = 100,
    BUCKETS = 1 << 20,
    BODY_BYTES_MAX = 1 << 20,
    LAST_WRITE_BYTES = 48 * 1024,
    READ_BYTES = 64 * 1024,
    DESCRIPTORS_MAX = 4096
};

enum {
    PREFACE_BYTES = 24,
    FRAME_HEAD_BYTES = 9,
    DATA = 0,
    HEADERS = 1,
    SETTINGS = 4,
    WINDOW_UPDATE = 8,
    END_STREAM = 1,
    ACK = 1,
    END_HEADERS = 4
};

struct connection {
    SSL *tls;
    bool is_http2;
    uint8_t head[FRAME_HEAD_BYTES]; /* Of the frame that is arriving. */
    size_t head_size, unread;
};

static struct connection connections[DESCRIPTORS_MAX];
static uint32_t counts[BUCKETS];
static uint64_t total;
static char reply[BODY_BYTES_MAX + 64];
static size_t reply_size;
static char output[2 * BODY_BYTES_MAX];
static size_t output_size;
static int64_t spin_ns;
static SSL_CTX *tls_context;
static BIO_METHOD *to_output;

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

static void print_median(void)
{
    size_t bucket = 0;
    for (uint64_t seen = counts[0]; 2 * seen < total; seen += counts[bucket])
        bucket++;
    dprintf(STDOUT_FILENO, "%zu\n", bucket * BUCKET_NS + BUCKET_NS / 2);
    memset(counts, 0, sizeof counts);
    total = 0;
}

/* `arrival_ns` is 0 if the kernel did not say. */
static void send_timed(int fd, const char *data, size_t size, uint32_t replies, int64_t arrival_ns)
{
    size_t first = size > LAST_WRITE_BYTES ? size - LAST_WRITE_BYTES : 0;
    if (first > 0)
        send(fd, data, first, MSG_NOSIGNAL);
    int64_t now_ns = wall_ns();
    for (int64_t until_ns = now_ns + spin_ns * replies; now_ns < until_ns;)
        now_ns = wall_ns();
    if (arrival_ns > 0) {
        uint64_t bucket = (uint64_t)(now_ns - arrival_ns) / BUCKET_NS;
        counts[bucket < BUCKETS ? bucket : BUCKETS - 1] += replies;
        total += replies;
    }
    if (size > 0)
        send(fd, data + first, size - first, MSG_NOSIGNAL);
}

static void put_frame(uint8_t type, uint8_t flags, const uint8_t *stream, const char *payload,
                      uint8_t size)
{
    memcpy(output + output_size, (uint8_t[]){0, 0, size, type, flags}, 5);
    memcpy(output + output_size + 5, stream, 4);
    memcpy(output + output_size + FRAME_HEAD_BYTES, payload, size);
    output_size += FRAME_HEAD_BYTES + (size_t)size;
}

#define PUT_FRAME(type, flags, stream, text) put_frame(type, flags, stream, text, sizeof(text) - 1)

/* Gives whether the frame ended a request. */
static bool answer_frame(const uint8_t *head)
{
    const uint8_t *stream = head + 5;
    if (head[3] == SETTINGS && !(head[4] & ACK))
        PUT_FRAME(SETTINGS, ACK, stream, "");
    if (head[3] > HEADERS || !(head[4] & END_STREAM))
        return false;
    if (head[3] == HEADERS) {
        PUT_FRAME(HEADERS, END_HEADERS, stream, "\x88\x0f\x10\x0atext/plain\x0f\x0d\0012");
        PUT_FRAME(DATA, END_STREAM, stream, "ok");
    } else {
        PUT_FRAME(HEADERS, END_HEADERS, stream, "\x88\x0f\x10\020application/grpc");
        PUT_FRAME(DATA, 0, stream, "\0\0\0\0\x04\x0a\x02ok");
        PUT_FRAME(HEADERS, END_HEADERS | END_STREAM, stream, "\0\x0bgrpc-status\0010");
    }
    return true;
}

static void answer_http2(int fd, const char *input, size_t size, int64_t arrival_ns)
{
    struct connection *connection = &connections[fd];
    uint32_t replies = 0;
    output_size = 0;
    if (!connection->is_http2) {
        *connection = (struct connection){.is_http2 = true, .unread = PREFACE_BYTES};
        PUT_FRAME(SETTINGS, 0, (uint8_t[4]){0}, "");
        PUT_FRAME(WINDOW_UPDATE, 0, (uint8_t[4]){0}, "\x7f\0\0\0");
    }
    size_t at = connection->unread;
    while (at < size) {
        uint8_t *head = connection->head;
        head[connection->head_size++] = (uint8_t)input[at++];
        if (connection->head_size < FRAME_HEAD_BYTES)
            continue;
        connection->head_size = 0;
        replies += answer_frame(head);
        at += (size_t)(head[0] << 16 | head[1] << 8 | head[2]);
    }
    connection->unread = at - size;
    send_timed(fd, output, output_size, replies, arrival_ns);
}

static int add_output(BIO *bio, const char *data, int size)
{
    (void)bio;
    memcpy(output + output_size, data, (size_t)size);
    output_size += (size_t)size;
    return size;
}

static long control_output(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* Gives whether the connection goes on. */
static bool answer_tls(int fd, char *input, size_t size, int64_t arrival_ns)
{
    SSL *tls = connections[fd].tls;
    if (!tls) {
        tls = connections[fd].tls = SSL_new(tls_context);
        SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(to_output));
        SSL_set_accept_state(tls);
    }
    output_size = 0;
    BIO_write(SSL_get_rbio(tls), input, (int)size);
    int request_size = SSL_read(tls, input, READ_BYTES - 1);
    bool is_request = request_size > 0;
    input[is_request ? request_size : 0] = '\0';
    bool closes = strstr(input, "Connection: close");
    if (closes) {
        static const char last[] =
            "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok";
        SSL_write(tls, last, sizeof last - 1);
        SSL_shutdown(tls);
    } else if (is_request) {
        SSL_write(tls, reply, (int)reply_size);
    }
    send_timed(fd, output, output_size, is_request, arrival_ns);
    return !closes;
}

static void answer(int fd)
{
    static char input[READ_BYTES];
    _Alignas(struct cmsghdr) char control[64];
    struct msghdr message = {.msg_iov = &(struct iovec){input, sizeof input},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(fd, &message, 0);
    struct timespec arrival = {0};
    if (size > 0 && message.msg_controllen > 0)
        memcpy(&arrival, control + CMSG_LEN(0), sizeof arrival);
    if (size <= 0 || (tls_context && !answer_tls(fd, input, (size_t)size, ns_of(arrival)))) {
        SSL_free(connections[fd].tls);
        connections[fd] = (struct connection){0};
        close(fd);
    } else if (!tls_context && (connections[fd].is_http2 || memcmp(input, "PRI ", 4) == 0)) {
        answer_http2(fd, input, (size_t)size, ns_of(arrival));
    } else if (!tls_context) {
        send_timed(fd, reply, reply_size, 1, ns_of(arrival));
    }
}

static void watch(int poller, int fd)
{
    if (fd >= DESCRIPTORS_MAX)
        exit(1);
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.fd = fd});
}

static int listen_on(const char *host, const char *port)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
                                        .sin_addr = {inet_addr(host)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, DESCRIPTORS_MAX) < 0)
        exit(1);
    setsockopt(listener, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return listener;
}

int main(int count, char **words)
{
    size_t body_bytes = count == 5 || count == 6 ? strtoul(words[3], NULL, 10) : SIZE_MAX;
    if (body_bytes > BODY_BYTES_MAX)
        return 2;
    spin_ns = strtol(words[4], NULL, 10) * 1000;
    reply_size =
        body_bytes +
        (size_t)snprintf(reply, 64, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", body_bytes);
    if (count == 6) {
        to_output = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "output");
        BIO_meth_set_write(to_output, add_output);
        BIO_meth_set_ctrl(to_output, control_output);
        tls_context = SSL_CTX_new(TLS_server_method());
        if (!SSL_CTX_use_certificate_file(tls_context, words[5], SSL_FILETYPE_PEM) ||
            !SSL_CTX_use_PrivateKey_file(tls_context, words[5], SSL_FILETYPE_PEM))
            return 1;
    }
    int listener = listen_on(words[1], words[2]);
    int poller = epoll_create1(0);
    watch(poller, listener);
    watch(poller, STDIN_FILENO);
    for (;;) {
        struct epoll_event events[256];
        for (int i = 0, ready = epoll_wait(poller, events, 256, -1); i < ready; i++) {
            if (events[i].data.fd == listener)
                watch(poller, accept(listener, NULL, NULL));
            else if (events[i].data.fd != STDIN_FILENO)
                answer(events[i].data.fd);
            else if (read(STDIN_FILENO, &(char){0}, 1) == 1)
                print_median();
            else
                return 0;
        }
    }
}
