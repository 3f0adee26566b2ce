#include "providers/openstack/readiness.h"

#include <arpa/inet.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "net/address.h"

/* A log that has stood still for so long, without a line of the script's, will never have one. */
#define SILENT_CONSOLE_NS (120 * LP_S)
/* Once Redis listens, only the floating IP has yet to take effect. */
#define REACH_NS (180 * LP_S)

int lp_os_coordinator_range(const struct lp_os_staging *staging, struct lp_os_range *out,
                            struct lp_error *err)
{
    if (staging->layout->settings->coordinator)
        return lp_os_range_parse(staging->layout->settings->coordinator, out, err);
    /* To connect a UDP socket sends nothing, and has the kernel pick the address to send from. */
    const char *redis = lp_os_host_outside_address(&staging->redis);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(LP_OS_REDIS_TLS_PORT)};
    socklen_t size = sizeof(address);
    inet_pton(AF_INET, redis, &address.sin_addr);
    LP_AUTO(lp_closep) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, size) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return lp_error_set(err, -EHOSTUNREACH, "this machine has no route to the Redis host, %s",
                            redis);
    *out = (struct lp_os_range){ntohl(address.sin_addr.s_addr), 1};
    return 0;
}

static bool redis_answers(const struct lp_os_host *host)
{
    struct lp_address address;
    struct lp_error ignored; /* Staging has checked the address. */
    if (lp_address_parse_numeric(lp_os_host_outside_address(host), &address, &ignored) < 0)
        return false;
    address.v4.sin_port = htons(LP_OS_REDIS_TLS_PORT);
    LP_AUTO(lp_closep) int fd = lp_address_socket(&address);
    if (fd < 0 || (connect(fd, &address.any, address.size) < 0 && errno != EINPROGRESS))
        return false;
    struct pollfd wanted = {.fd = fd, .events = POLLOUT};
    return poll(&wanted, 1, 1000) == 1 && wanted.revents == POLLOUT;
}

/* One wait for one guest. */
struct watch {
    struct lp_os_host *host;
    char *log; /* As last seen, or NULL while it has had no text. */
    uint64_t changed_ns;
    bool refused; /* The cloud shows no log. */
};

/* 1 once the guest is ready. A read that fails says nothing of a log that has been seen before. */
static int read_console(struct watch *watch, struct lp_error *err)
{
    const struct lp_os_host *host = watch->host;
    LP_AUTO(lp_freep) char *log = NULL;
    int rc = lp_os_server_console(lp_os_host_login(host), lp_os_id(host->server.object), &log, err);
    watch->refused = !watch->log && (rc == -ENOSYS || rc == -EACCES || rc == -EBADMSG);
    if (rc < 0 || strcmp(log, watch->log ?: "") == 0)
        return 0;
    free(watch->log);
    watch->log = LP_TAKE(log);
    watch->changed_ns = lp_now_ns();
    /* Once it has been found useless, some guests have gone unwatched, and that stays true. */
    enum lp_os_console unknown = LP_OS_CONSOLE_UNKNOWN;
    if (strstr(watch->log, LP_OS_SCRIPT_MARK))
        atomic_compare_exchange_strong(&host->server.owner->console, &unknown, LP_OS_CONSOLE_WORKS);
    if (strstr(watch->log, LP_OS_READY_MARK))
        return 1;
    if (strstr(watch->log, LP_OS_FAILED_MARK) || strstr(watch->log, "Kernel panic"))
        return lp_error_set(err, -ENOTRECOVERABLE, "it gave up");
    return 0;
}

/* 1 once there is no more to wait for. */
static int look(struct watch *watch, struct lp_error *err)
{
    struct lp_os_host *host = watch->host;
    struct lp_os_side_parts *owner = host->server.owner;
    int rc = read_console(watch, err);
    if (rc != 0 || (owner->console == LP_OS_CONSOLE_WORKS && !watch->refused))
        return rc;
    bool is_over =
        watch->refused || (host->is_redis ? redis_answers(host)
                                          : lp_now_ns() - watch->changed_ns >= SILENT_CONSOLE_NS);
    if (!is_over)
        return owner->console == LP_OS_CONSOLE_USELESS;
    rc = read_console(watch, err); /* The script may have begun since the first read. */
    if (rc != 0 || (owner->console == LP_OS_CONSOLE_WORKS && !watch->refused))
        return rc;
    owner->console = LP_OS_CONSOLE_USELESS;
    return 1;
}

int lp_os_guest_await(struct lp_work *work, struct lp_os_host *host, struct lp_error *err)
{
    struct lp_os_side_parts *owner = host->server.owner;
    if (owner->console == LP_OS_CONSOLE_USELESS)
        return 0;
    const struct lp_retry *policy = &work->tracker->retry;
    uint64_t since_ns = lp_now_ns();
    if (host->is_redis)
        host->server.staging->redis_boot_ns = since_ns;
    struct watch watch = {host, .changed_ns = since_ns};
    work->scale = 0;
    lp_work_begin(work, "guest_wait");
    int rc;
    while ((rc = look(&watch, err)) == 0) {
        /* A console log costs more than a status, and many guests are watched at once. */
        rc = lp_retry_pause(policy, 750 * LP_MS, err);
        if (rc == 0)
            rc = lp_retry_poll(policy, since_ns, policy->timeout_ns, err);
        if (rc < 0)
            break;
    }
    free(watch.log);
    if (rc == -ETIMEDOUT && owner->console != LP_OS_CONSOLE_WORKS) {
        owner->console = LP_OS_CONSOLE_USELESS; /* Another boot would show no more. */
        rc = 0;
    }
    if (rc == -ETIMEDOUT)
        lp_error_prefix(err, "its script did not finish");
    return lp_work_end_wait(work, LP_MIN(rc, 0));
}

static void explain_silence(const struct lp_os_host *host, struct lp_os_range admitted,
                            struct lp_error *err)
{
    lp_error_prefix(err,
                    "%s:%d takes no connection from this machine. It admits %s; if the cloud sees "
                    "this machine at another address, as behind NAT, set fleet.coordinator",
                    lp_os_host_outside_address(host), LP_OS_REDIS_TLS_PORT,
                    lp_os_range_text(admitted).text);
    if (host->server.owner->console == LP_OS_CONSOLE_WORKS)
        return;
    const struct lp_error first = *err;
    LP_AUTO(lp_freep)
    char *log = lp_os_server_explain(lp_os_host_login(host), lp_os_id(host->server.object), NULL);
    lp_error_write(err, 0, "%s. Or it may not have booted; %s", first.text, log);
}

int lp_os_redis_reach(struct lp_work *work, void *data, struct lp_error *err)
{
    const struct lp_os_host *host = data;
    const struct lp_os_staging *staging = host->server.staging;
    const struct lp_retry *policy = &work->tracker->retry;
    struct lp_os_range admitted;
    int rc = lp_os_coordinator_range(staging, &admitted, err);
    if (rc < 0)
        return rc;
    /* Without a console to go by, this is still the wait for its boot. */
    bool has_booted = host->server.owner->console == LP_OS_CONSOLE_WORKS;
    uint64_t since_ns = has_booted ? lp_now_ns() : staging->redis_boot_ns;
    uint64_t timeout_ns = has_booted ? LP_MIN(policy->timeout_ns, REACH_NS) : policy->timeout_ns;
    lp_work_begin(work, "redis_wait");
    while (rc == 0 && !redis_answers(host))
        rc = lp_retry_poll(policy, since_ns, timeout_ns, err);
    if (rc == -ETIMEDOUT)
        explain_silence(host, admitted, err);
    return lp_work_end_wait(work, rc);
}
