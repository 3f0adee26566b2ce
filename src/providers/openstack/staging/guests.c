/* The tasks that wait for what runs inside a server. */
#include <arpa/inet.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "net/address.h"
#include "providers/openstack/resources/server.h"
#include "providers/openstack/staging/staging.h"

/* A console that has stayed empty for so long is not connected to the guest. */
#define SILENT_CONSOLE_NS (120 * LP_S)
/* Once Redis listens, only the floating IP has yet to take effect. */
#define REACH_NS (180 * LP_S)

/* 1 once the guest is ready, or if its console will never tell. One that has been `heard` will,
 * though a look at it may fail. */
static int read_console(struct lp_os_host *host, uint64_t since_ns, bool *heard,
                        struct lp_error *err)
{
    LP_AUTO(lp_freep) char *log = NULL;
    int rc = lp_os_server_console(lp_os_host_login(host), lp_os_id(host->server.object), &log, err);
    if (rc == 0 && strstr(log, LP_OS_READY_MARK))
        return 1;
    if (rc == 0 && (strstr(log, LP_OS_FAILED_MARK) || strstr(log, "Kernel panic")))
        return lp_error_set(err, -ENOTRECOVERABLE, "it gave up");
    bool refused = rc == -ENOSYS || rc == -EACCES || rc == -EBADMSG;
    *heard |= rc == 0 && *log;
    if (*heard || (!refused && lp_now_ns() - since_ns < SILENT_CONSOLE_NS))
        return 0;
    host->server.staging->console_unreadable = true;
    return 1;
}

static int await_guest(struct lp_os_work *work, struct lp_os_host *host, struct lp_error *err)
{
    const struct lp_retry *patience = &work->ledger->patience;
    uint64_t since_ns = lp_now_ns();
    work->scale = 0;
    lp_os_work_begin(work, "guest_wait");
    bool heard = false;
    int rc;
    while ((rc = read_console(host, since_ns, &heard, err)) == 0) {
        /* A console log is dearer than a status, and many guests are watched at once. */
        rc = lp_retry_pause(patience, 750 * LP_MS, err);
        if (rc == 0)
            rc = lp_retry_poll(patience, since_ns, patience->timeout_ns, err);
        if (rc < 0)
            break;
    }
    if (rc == -ETIMEDOUT)
        lp_error_prefix(err, "its script did not finish");
    return lp_os_work_end_wait(work, LP_MIN(rc, 0));
}

int lp_os_watch_guest(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_host *host = data;
    while (!host->server.staging->console_unreadable) {
        int rc = await_guest(work, host, err);
        if (!lp_os_is_boot_failure(rc))
            return rc;
        rc = lp_os_host_discard(work, host, err);
        if (rc == 0)
            rc = lp_os_make_server(work, host, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static bool takes_a_connection(const struct lp_address *address)
{
    LP_AUTO(lp_closep) int fd = lp_address_socket(address);
    if (fd < 0 || (connect(fd, &address->any, address->size) < 0 && errno != EINPROGRESS))
        return false;
    struct pollfd wanted = {.fd = fd, .events = POLLOUT};
    return poll(&wanted, 1, 1000) == 1 && wanted.revents == POLLOUT;
}

int lp_os_reach_redis(struct lp_os_work *work, void *data, struct lp_error *err)
{
    const struct lp_os_host *host = data;
    const struct lp_os_staging *staging = host->server.staging;
    const struct lp_retry *patience = &work->ledger->patience;
    uint64_t timeout_ns =
        staging->console_unreadable ? patience->timeout_ns : LP_MIN(patience->timeout_ns, REACH_NS);
    const char *text = lp_os_host_outside_address(host);
    struct lp_address address;
    struct lp_os_range admitted;
    int rc = lp_address_parse_numeric(text, &address, err);
    if (rc == 0)
        rc = lp_os_coordinator_range(staging, &admitted, err);
    if (rc < 0)
        return rc;
    address.v4.sin_port = htons(LP_OS_REDIS_TLS_PORT);
    uint64_t since_ns = lp_now_ns();
    lp_os_work_begin(work, "redis_wait");
    while (rc == 0 && !takes_a_connection(&address))
        rc = lp_retry_poll(patience, since_ns, timeout_ns, err);
    if (rc == -ETIMEDOUT)
        lp_error_prefix(
            err,
            "%s:%d takes no connection from this machine. It admits %s; if the cloud sees "
            "this machine at another address, as behind NAT, set fleet.coordinator",
            text, LP_OS_REDIS_TLS_PORT, lp_os_range_text(admitted).text);
    return lp_os_work_end_wait(work, rc);
}
