#include "workloads/multicast/endpoint.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>
#define XXH_INLINE_ALL /* The static agent links no libxxhash. */
#include <xxhash.h>

#include <linux/sock_diag.h>
#include <string.h>

enum {
    BATCH = 64,
    BATCHES_A_READING = 4,
};

static uint64_t random_id(void)
{
    uint64_t id = 0;
    return getrandom(&id, sizeof id, GRND_NONBLOCK) == sizeof id ? id : lp_now_ns();
}

/* Gives 0 if the file cannot be read. */
static uint64_t hash_file(const char *path)
{
    char text[256];
    LP_AUTO(lp_closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof text);
    return size > 0 ? XXH64(text, (size_t)size, 0) : 0;
}

/* Processes share the monotonic clock if they share a boot and a time namespace's offsets. */
static uint64_t find_clock_id(void)
{
    uint64_t boot = hash_file("/proc/sys/kernel/random/boot_id");
    return boot ? boot ^ hash_file("/proc/self/timens_offsets") : random_id();
}

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

/* Only a privileged process may force it past the sysctl. */
static bool set_buffer(int fd, int forced, int capped, uint64_t bytes)
{
    return set_option(fd, SOL_SOCKET, forced, (int)bytes) ||
           set_option(fd, SOL_SOCKET, capped, (int)bytes);
}

static int open_sending(const struct lp_multicast_keys *keys, int interface, int *out,
                        struct lp_error *err)
{
    int fd = *out = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const struct ip_mreqn device = {.imr_ifindex = interface};
    /* Without IP_RECVERR, a packet that this machine's own queue drops would pass for sent. */
    if (fd < 0 || setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &device, sizeof device) < 0 ||
        !set_option(fd, IPPROTO_IP, IP_MULTICAST_TTL, (int)keys->ttl) ||
        !set_option(fd, IPPROTO_IP, IP_RECVERR, 1) ||
        !set_buffer(fd, SO_SNDBUFFORCE, SO_SNDBUF, keys->buffer_bytes))
        return lp_error_errno(err, errno, "open a socket for multicast");
    return 0;
}

/* A socket for each stream, since one may join only 20 groups by default. Bound to its group, and
 * without IP_MULTICAST_ALL, it hears no unicast and no other interface. */
static int join(struct lp_endpoint *endpoint, uint32_t stream, int interface, struct lp_error *err)
{
    const struct lp_address address = lp_multicast_address(endpoint->keys, stream);
    const struct ip_mreqn group = {.imr_multiaddr = address.v4.sin_addr, .imr_ifindex = interface};
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = stream};
    int fd = endpoint->stream_fds[stream] =
        socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) &&
        set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1) &&
        set_option(fd, SOL_SOCKET, SO_RXQ_OVFL, 1) &&
        set_option(fd, IPPROTO_IP, IP_MULTICAST_ALL, 0) &&
        (stream == endpoint->keys->streams ||
         set_buffer(fd, SO_RCVBUFFORCE, SO_RCVBUF, endpoint->keys->buffer_bytes)) &&
        bind(fd, &address.any, address.size) == 0 &&
        setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &group, sizeof group) == 0 &&
        epoll_ctl(endpoint->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0)
        return 0;
    int code = errno;
    LP_AUTO(lp_freep) char *name = lp_address_format(&address);
    return lp_error_errno(err, code, "join %s", name);
}

int lp_endpoint_open(struct lp_endpoint *endpoint, struct lp_flow *flow, int interface,
                     bool receives, struct lp_error *err)
{
    const struct lp_multicast_keys *keys = lp_multicast_keys(flow->job);
    *endpoint = (struct lp_endpoint){
        .flow = flow,
        .keys = keys,
        .id = flow->fleet_id ? flow->fleet_id : random_id(),
        .clock_id = find_clock_id(),
        .senders = LP_MIN(keys->senders, flow->agent_count),
        .data_fd = -1,
        .control_fd = -1,
        .stream_fds = lp_alloc_array(keys->streams + 1, sizeof *endpoint->stream_fds),
        .events = lp_alloc_array(keys->streams + 1, sizeof *endpoint->events),
        .payload = lp_alloc(keys->packet_bytes),
    };
    for (uint32_t i = 0; i <= keys->streams; i++)
        endpoint->stream_fds[i] = -1;
    for (uint64_t i = 0; i < keys->packet_bytes; i++) /* So that no link can compress it. */
        endpoint->payload[i] = (char)lp_random_next(&flow->random);
    endpoint->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (endpoint->epoll_fd < 0)
        return lp_error_errno(err, errno, "set up epoll");
    /* Two, so that data which fills its buffer cannot hold up a status. */
    int rc = open_sending(keys, interface, &endpoint->data_fd, err);
    if (rc == 0)
        rc = open_sending(keys, interface, &endpoint->control_fd, err);
    for (uint32_t i = receives ? 0 : keys->streams; rc == 0 && i <= keys->streams; i++)
        rc = join(endpoint, i, interface, err);
    return rc;
}

void lp_endpoint_close(struct lp_endpoint *endpoint)
{
    for (uint32_t i = 0; i <= endpoint->keys->streams; i++)
        lp_closep(&endpoint->stream_fds[i]);
    lp_closep(&endpoint->data_fd);
    lp_closep(&endpoint->control_fd);
    lp_closep(&endpoint->epoll_fd);
    free(endpoint->stream_fds);
    free(endpoint->events);
    free(endpoint->payload);
}

int lp_endpoint_send(struct lp_endpoint *endpoint, uint32_t stream, struct lp_packet packet)
{
    const struct lp_address to = lp_multicast_address(endpoint->keys, stream);
    bool is_data = packet.type == LP_PACKET_DATA;
    packet.id = endpoint->id;
    packet.agent = endpoint->flow->agent;
    packet.clock_id = endpoint->clock_id;
    if (packet.sent_ns == 0)
        packet.sent_ns = lp_now_ns();
    *(struct lp_packet *)(void *)endpoint->payload = lp_packet_swap(&packet);
    ssize_t sent =
        sendto(is_data ? endpoint->data_fd : endpoint->control_fd, endpoint->payload,
               is_data ? endpoint->keys->packet_bytes : sizeof packet, 0, &to.any, to.size);
    return sent < 0 ? errno : 0;
}

/* Only the header of each packet is copied. */
struct batch {
    struct mmsghdr messages[BATCH];
    struct iovec vectors[BATCH];
    struct lp_packet packets[BATCH];
    _Alignas(struct cmsghdr) char controls[BATCH]
                                          [LP_ARRIVAL_CONTROL_BYTES + CMSG_SPACE(sizeof(uint32_t))];
};

static int receive_batch(int fd, struct batch *batch)
{
    for (size_t i = 0; i < BATCH; i++) {
        batch->vectors[i] = (struct iovec){&batch->packets[i], sizeof batch->packets[i]};
        batch->messages[i].msg_hdr = (struct msghdr){.msg_iov = &batch->vectors[i],
                                                     .msg_iovlen = 1,
                                                     .msg_control = batch->controls[i],
                                                     .msg_controllen = sizeof batch->controls[i]};
    }
    return recvmmsg(fd, batch->messages, BATCH, MSG_DONTWAIT | MSG_TRUNC, NULL);
}

static uint32_t drops_of(struct msghdr *message)
{
    uint32_t drops = 0;
    for (struct cmsghdr *at = CMSG_FIRSTHDR(message); at; at = CMSG_NXTHDR(message, at))
        if (at->cmsg_level == SOL_SOCKET && at->cmsg_type == SO_RXQ_OVFL)
            memcpy(&drops, CMSG_DATA(at), sizeof drops);
    return drops;
}

static void read_stream(struct lp_endpoint *endpoint, uint32_t stream, lp_packet_handler *handle,
                        void *context, struct lp_endpoint_reading *reading)
{
    struct batch batch;
    uint64_t arrived_ns = 0;
    for (int round = 0; round < BATCHES_A_READING; round++) {
        int count = receive_batch(endpoint->stream_fds[stream], &batch);
        uint64_t now_ns = lp_arrival_clock_check(&endpoint->arrivals);
        for (int i = 0; i < count; i++) {
            struct mmsghdr *message = &batch.messages[i];
            arrived_ns = lp_arrival_time(&endpoint->arrivals, batch.controls[i],
                                         message->msg_hdr.msg_controllen, now_ns);
            reading->count++;
            if (message->msg_len < sizeof(struct lp_packet))
                continue;
            const struct lp_packet packet = lp_packet_swap(&batch.packets[i]);
            if (packet.id == endpoint->id)
                handle(context, &packet,
                       &(struct lp_delivery){stream, arrived_ns, message->msg_len,
                                             drops_of(&message->msg_hdr)});
        }
        if (count < BATCH)
            return;
    }
    reading->until_ns = LP_MIN(reading->until_ns, arrived_ns);
}

struct lp_endpoint_reading lp_endpoint_read(struct lp_endpoint *endpoint, lp_packet_handler *handle,
                                            void *context)
{
    struct lp_endpoint_reading reading = {.until_ns = lp_now_ns()};
    int count =
        epoll_wait(endpoint->epoll_fd, endpoint->events, (int)endpoint->keys->streams + 1, 0);
    if (count < 0)
        reading.until_ns = 0;
    for (int i = 0; i < count; i++)
        read_stream(endpoint, endpoint->events[i].data.u32, handle, context, &reading);
    return reading;
}

uint32_t lp_endpoint_drops(const struct lp_endpoint *endpoint, uint32_t stream)
{
    uint32_t memory[SK_MEMINFO_VARS] = {0};
    getsockopt(endpoint->stream_fds[stream], SOL_SOCKET, SO_MEMINFO, memory,
               &(socklen_t){sizeof memory});
    return memory[SK_MEMINFO_DROPS];
}
