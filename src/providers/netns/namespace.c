#include "providers/netns/namespace.h"

#include <arpa/inet.h>
#include <assert.h>
#include <fcntl.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/ip.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>

/* A child enters the new namespaces, opens them and sends the descriptors back. It makes only
 * system calls, since the parent may have other threads. */
struct child_config {
    const struct lp_namespace *sibling;
    char uid_map[32], gid_map[32];
};

enum {
    FDS_MAX = 3 /* net, netlink, and perhaps user */
};

struct fd_message {
    int code; /* An errno, or 0. */
    struct iovec data;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(FDS_MAX * sizeof(int))];
};

static void fd_message_init(struct fd_message *reply)
{
    *reply = (struct fd_message){.data = {&reply->code, sizeof reply->code}};
    reply->message = (struct msghdr){.msg_iov = &reply->data,
                                     .msg_iovlen = 1,
                                     .msg_control = reply->control,
                                     .msg_controllen = sizeof reply->control};
}

static bool write_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC); /* Closed by the child's exit. */
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

static bool enter(const struct child_config *config, bool *out_has_user)
{
    if (config->sibling) {
        *out_has_user = config->sibling->user_fd >= 0;
        return (!*out_has_user || setns(config->sibling->user_fd, CLONE_NEWUSER) == 0) &&
               unshare(CLONE_NEWNET) == 0;
    }
    if (unshare(CLONE_NEWNET) == 0)
        return true;
    *out_has_user = true;
    return errno == EPERM && unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 &&
           write_file("/proc/self/setgroups", "deny") &&
           write_file("/proc/self/uid_map", config->uid_map) &&
           write_file("/proc/self/gid_map", config->gid_map);
}

static bool open_all(int fds[FDS_MAX], bool has_user)
{
    fds[0] = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    fds[1] = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    fds[2] = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
    return fds[0] >= 0 && fds[1] >= 0 && (fds[2] >= 0 || !has_user);
}

static _Noreturn void run_child(const struct child_config *config, int channel)
{
    struct fd_message reply;
    fd_message_init(&reply);
    bool has_user = false;
    int fds[FDS_MAX];
    if (enter(config, &has_user) && open_all(fds, has_user)) {
        size_t size = (has_user ? FDS_MAX : FDS_MAX - 1) * sizeof(int);
        struct cmsghdr *header = (struct cmsghdr *)(void *)reply.control;
        *header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), fds, size);
        reply.message.msg_controllen = CMSG_SPACE(size);
    } else {
        reply.code = errno;
        reply.message.msg_controllen = 0;
    }
    sendmsg(channel, &reply.message, MSG_NOSIGNAL);
    _exit(0);
}

/* Gives an errno, or 0. */
static int receive(int channel, struct lp_namespace *out)
{
    struct fd_message reply;
    fd_message_init(&reply);
    ssize_t got = 0;
    do
        got = recvmsg(channel, &reply.message, MSG_CMSG_CLOEXEC);
    while (got < 0 && errno == EINTR);
    if (got <= 0 || reply.code)
        return got < 0 ? errno : got == 0 ? ECHILD : reply.code;
    int fds[FDS_MAX] = {-1, -1, -1};
    const struct cmsghdr *header = CMSG_FIRSTHDR(&reply.message);
    if (header)
        memcpy(fds, CMSG_DATA(header), LP_MIN(header->cmsg_len - CMSG_LEN(0), sizeof fds));
    *out = (struct lp_namespace){.net_fd = fds[0], .netlink_fd = fds[1], .user_fd = fds[2]};
    if (!(reply.message.msg_flags & MSG_CTRUNC))
        return 0;
    lp_namespace_close(out);
    return EMFILE;
}

int lp_namespace_open(const struct lp_namespace *sibling, struct lp_namespace *out,
                      struct lp_error *err)
{
    struct child_config config = {.sibling = sibling};
    snprintf(config.uid_map, sizeof config.uid_map, "%u %u 1", geteuid(), geteuid());
    snprintf(config.gid_map, sizeof config.gid_map, "%u %u 1", getegid(), getegid());
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        return lp_error_errno(err, errno, "make a network namespace");
    pid_t pid = fork();
    if (pid == 0)
        run_child(&config, channel[1]);
    int code = pid < 0 ? errno : 0;
    close(channel[1]);
    if (pid > 0) {
        code = receive(channel[0], out);
        while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    close(channel[0]);
    if (code == ENOSPC)
        return lp_error_set(err, -code,
                            "make a network namespace: the sysctl user.max_net_namespaces or "
                            "user.max_user_namespaces allows no more");
    return code ? lp_error_errno(err, code, "make a network namespace") : 0;
}

void lp_namespace_close(struct lp_namespace *space)
{
    lp_closep(&space->user_fd);
    lp_closep(&space->net_fd);
    lp_closep(&space->netlink_fd);
    *space = LP_NAMESPACE_NONE;
}

/* Netlink. */

enum {
    LOOPBACK_INDEX = 1,
    /* Clear of the tunnel devices that some kernels put in every namespace. */
    HOST_INDEX = 100,
    BRIDGE_INDEX = HOST_INDEX - 1,
    /* Beyond the router's own ports. */
    BRIDGE_PORT_INDEX = 1 << 16,
    LINK_PREFIX = 30,
    BRIDGE_PREFIX = 16,
};

struct request {
    struct nlmsghdr header;
    char body[512];
};

/* One end of a link. */
struct end {
    const struct lp_namespace *space;
    const char *name;
    int index;
    uint32_t address; /* 0 for a bridge and its ports. */
};

static void *append(struct request *request, const void *data, size_t size)
{
    assert(request->header.nlmsg_len + NLMSG_ALIGN(size) <= sizeof *request);
    char *at = (char *)request + request->header.nlmsg_len;
    memcpy(at, data, size);
    request->header.nlmsg_len += (uint32_t)NLMSG_ALIGN(size);
    return at;
}

static void begin(struct request *request, uint16_t type, const void *head, size_t size)
{
    uint16_t create = type == RTM_SETLINK ? 0 : NLM_F_CREATE | NLM_F_EXCL;
    *request = (struct request){.header = {.nlmsg_len = NLMSG_HDRLEN,
                                           .nlmsg_type = type,
                                           .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | create}};
    append(request, head, size);
}

static struct rtattr *open_nest(struct request *request, uint16_t type)
{
    return append(request, &(struct rtattr){.rta_type = type}, sizeof(struct rtattr));
}

static void close_nest(const struct request *request, struct rtattr *nest)
{
    nest->rta_len = (uint16_t)((const char *)request + request->header.nlmsg_len - (char *)nest);
}

static void put(struct request *request, uint16_t type, const void *data, size_t size)
{
    open_nest(request, type)->rta_len = (uint16_t)RTA_LENGTH(size);
    append(request, data, size);
}

static void put_number(struct request *request, uint16_t type, uint32_t value)
{
    put(request, type, &value, sizeof value);
}

/* A locally administered address that contains the IPv4 one. */
static void put_hardware_address(struct request *request, uint16_t type, uint32_t address)
{
    uint8_t bytes[ETH_ALEN] = {0x02};
    memcpy(bytes + 2, &(uint32_t){htonl(address)}, sizeof address);
    put(request, type, bytes, sizeof bytes);
}

static int submit(const struct lp_namespace *space, const struct request *request, const char *what,
                  struct lp_error *err)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr answer;
        struct request echo;
    } reply = {0};
    if (send(space->netlink_fd, request, request->header.nlmsg_len, 0) < 0 ||
        recv(space->netlink_fd, &reply, sizeof reply, 0) < 0)
        return lp_error_errno(err, errno, "%s", what);
    return reply.answer.error ? lp_error_errno(err, -reply.answer.error, "%s", what) : 0;
}

static void put_device(struct request *request, const struct end *end)
{
    put(request, IFLA_IFNAME, end->name, strlen(end->name) + 1);
    if (end->address)
        put_hardware_address(request, IFLA_ADDRESS, end->address);
}

static int add_pair(const struct end *near, const struct end *far, struct lp_error *err)
{
    struct request request;
    begin(&request, RTM_NEWLINK, &(struct ifinfomsg){.ifi_index = near->index},
          sizeof(struct ifinfomsg));
    put_device(&request, near);
    struct rtattr *info = open_nest(&request, IFLA_LINKINFO);
    put(&request, IFLA_INFO_KIND, "veth", sizeof "veth");
    struct rtattr *data = open_nest(&request, IFLA_INFO_DATA);
    struct rtattr *peer = open_nest(&request, VETH_INFO_PEER);
    append(&request, &(struct ifinfomsg){.ifi_index = far->index}, sizeof(struct ifinfomsg));
    put_device(&request, far);
    put_number(&request, IFLA_NET_NS_FD, (uint32_t)far->space->net_fd);
    close_nest(&request, peer);
    close_nest(&request, data);
    close_nest(&request, info);
    return submit(near->space, &request, "make a veth pair", err);
}

/* Per device, so that no sysctl is written: /proc/sys is read-only in most containers. */
static int forward_from(const struct end *end, struct lp_error *err)
{
    struct request request;
    begin(&request, RTM_SETLINK, &(struct ifinfomsg){.ifi_index = end->index},
          sizeof(struct ifinfomsg));
    struct rtattr *families = open_nest(&request, IFLA_AF_SPEC);
    struct rtattr *family = open_nest(&request, AF_INET);
    struct rtattr *settings = open_nest(&request, IFLA_INET_CONF);
    put_number(&request, IPV4_DEVCONF_FORWARDING, 1);
    close_nest(&request, settings);
    close_nest(&request, family);
    close_nest(&request, families);
    return submit(end->space, &request, "turn on forwarding", err);
}

/* With no IPv6 address a device sends nothing of its own accord, so its counters are the load's. */
static void silence_ipv6(const struct end *end)
{
    struct request request;
    begin(&request, RTM_SETLINK, &(struct ifinfomsg){.ifi_index = end->index},
          sizeof(struct ifinfomsg));
    struct rtattr *families = open_nest(&request, IFLA_AF_SPEC);
    struct rtattr *family = open_nest(&request, AF_INET6);
    put(&request, IFLA_INET6_ADDR_GEN_MODE, &(uint8_t){IN6_ADDR_GEN_MODE_NONE}, 1);
    close_nest(&request, family);
    close_nest(&request, families);
    struct lp_error ignored; /* A kernel without IPv6 is silent already. */
    submit(end->space, &request, "silence IPv6", &ignored);
}

static int bring_up(const struct lp_namespace *space, int index, struct lp_error *err)
{
    struct request request;
    begin(&request, RTM_SETLINK,
          &(struct ifinfomsg){.ifi_index = index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP},
          sizeof(struct ifinfomsg));
    return submit(space, &request, "bring a device up", err);
}

static int add_address(const struct end *end, uint8_t prefix, struct lp_error *err)
{
    struct request request;
    begin(&request, RTM_NEWADDR,
          &(struct ifaddrmsg){
              .ifa_family = AF_INET, .ifa_prefixlen = prefix, .ifa_index = (uint32_t)end->index},
          sizeof(struct ifaddrmsg));
    put_number(&request, IFA_LOCAL, htonl(end->address));
    return submit(end->space, &request, "add an address", err);
}

/* All namespaces share one ARP table, which by default overflows at 256 pairs and would then drop
 * the whole machine's packets. Permanent entries do not count against it. */
static int add_neighbour(const struct end *end, uint32_t address, struct lp_error *err)
{
    struct request request;
    begin(&request, RTM_NEWNEIGH,
          &(struct ndmsg){
              .ndm_family = AF_INET, .ndm_ifindex = end->index, .ndm_state = NUD_PERMANENT},
          sizeof(struct ndmsg));
    put_number(&request, NDA_DST, htonl(address));
    put_hardware_address(&request, NDA_LLADDR, address);
    return submit(end->space, &request, "add a neighbour", err);
}

static int add_default_route(const struct lp_namespace *space, uint32_t gateway,
                             struct lp_error *err)
{
    struct request request;
    begin(&request, RTM_NEWROUTE,
          &(struct rtmsg){.rtm_family = AF_INET,
                          .rtm_table = RT_TABLE_MAIN,
                          .rtm_protocol = RTPROT_STATIC,
                          .rtm_type = RTN_UNICAST},
          sizeof(struct rtmsg));
    put_number(&request, RTA_GATEWAY, htonl(gateway));
    return submit(space, &request, "add a default route", err);
}

static int configure(const struct end *end, struct lp_error *err)
{
    silence_ipv6(end);
    int rc = add_address(end, LINK_PREFIX, err);
    return rc < 0 ? rc : bring_up(end->space, end->index, err);
}

int lp_netlink_prepare_router(const struct lp_namespace *router, uint32_t address,
                              struct lp_error *err)
{
    int rc = bring_up(router, LOOPBACK_INDEX, err);
    return rc < 0 ? rc : add_address(&(struct end){router, "lo", LOOPBACK_INDEX, address}, 32, err);
}

int lp_netlink_connect(const struct lp_namespace *router, const struct lp_namespace *host,
                       const struct lp_veth *veth, struct lp_error *err)
{
    const struct end port = {router, veth->port, HOST_INDEX + (int)veth->port_index,
                             veth->network + 1};
    const struct end device = {host, "eth0", HOST_INDEX, lp_veth_host_address(veth)};
    int rc = add_pair(&port, &device, err);
    if (rc == 0)
        rc = forward_from(&port, err);
    if (rc == 0)
        rc = configure(&port, err);
    if (rc == 0)
        rc = configure(&device, err);
    if (rc == 0)
        rc = add_neighbour(&port, device.address, err);
    if (rc == 0)
        rc = add_neighbour(&device, port.address, err);
    if (rc == 0)
        rc = bring_up(host, LOOPBACK_INDEX, err);
    return rc < 0 ? rc : add_default_route(host, port.address, err);
}

int lp_netlink_add_bridge(const struct lp_namespace *router, struct lp_error *err)
{
    const struct end bridge = {router, "bridge", BRIDGE_INDEX, 0};
    struct request request;
    begin(&request, RTM_NEWLINK, &(struct ifinfomsg){.ifi_index = bridge.index},
          sizeof(struct ifinfomsg));
    put_device(&request, &bridge);
    struct rtattr *info = open_nest(&request, IFLA_LINKINFO);
    put(&request, IFLA_INFO_KIND, "bridge", sizeof "bridge");
    close_nest(&request, info);
    int rc = submit(router, &request, "make a bridge", err);
    if (rc < 0)
        return rc;
    silence_ipv6(&bridge);
    return bring_up(router, bridge.index, err);
}

static int add_to_bridge(const struct end *port, struct lp_error *err)
{
    struct request request;
    begin(&request, RTM_SETLINK, &(struct ifinfomsg){.ifi_index = port->index},
          sizeof(struct ifinfomsg));
    put_number(&request, IFLA_MASTER, BRIDGE_INDEX);
    return submit(port->space, &request, "add a port to the bridge", err);
}

int lp_netlink_connect_to_bridge(const struct lp_namespace *router, const struct lp_namespace *host,
                                 const char *port_name, uint32_t address, struct lp_error *err)
{
    const struct end port = {router, port_name, BRIDGE_PORT_INDEX + (uint16_t)address, 0};
    const struct end device = {host, LP_BRIDGED_DEVICE, HOST_INDEX + 1, address};
    int rc = add_pair(&port, &device, err);
    if (rc < 0)
        return rc;
    silence_ipv6(&port);
    silence_ipv6(&device);
    rc = add_to_bridge(&port, err);
    if (rc == 0)
        rc = add_address(&device, BRIDGE_PREFIX, err);
    if (rc == 0)
        rc = bring_up(router, port.index, err);
    return rc < 0 ? rc : bring_up(host, device.index, err);
}
