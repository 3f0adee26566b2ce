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
/* For one call about a lost host, and for starting such calls. Agents get no heartbeat meanwhile.
 */
#define ASKING_NS (4 * LP_S)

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

/* Hosts that are lost after they got ready. */

static bool has_one_of(const json_t *object, const char *key, const char *const *texts)
{
    while (*texts && !lp_json_has_text(object, key, *texts))
        texts++;
    return *texts != NULL;
}

/* The script runs only at the first boot, so a guest that has been down serves no more. */
static char *find_restart(struct lp_os_login *login, const char *id)
{
    static const char *const endings[] = {"reboot",  "stop",   "rebuild", "evacuate", "shelve",
                                          "migrate", "resize", "rescue",  NULL};
    json_auto_t *actions = NULL;
    lp_os_list(login, LP_OS_COMPUTE, "instanceActions", &actions, &(struct lp_error){0},
               "/servers/%s/os-instance-actions", id);
    for (size_t i = 0; i < json_array_size(actions); i++) {
        const json_t *action = json_array_get(actions, i);
        if (has_one_of(action, "action", endings) && !lp_json_text_at(action, "message"))
            return lp_format("has been restarted, by Nova's action \"%s\"",
                             lp_json_text_at(action, "action"));
    }
    return NULL;
}

/* A new string, or NULL. `listed` is NULL for a server that has gone or has been renamed. */
static char *find_loss(struct lp_os_host *host, json_t *listed, uint64_t deadline_ns)
{
    /* MIGRATING is a live migration, and UNKNOWN only means that its cell does not answer. */
    static const char *const running[] = {"ACTIVE", "MIGRATING", "PASSWORD", "UNKNOWN", NULL};
    static const char *const deleted[] = {"DELETED", "SOFT_DELETED", NULL};
    struct lp_os_login *login = host->server.owner->side->cloud->login;
    const char *id = lp_os_id(host->server.object);
    json_auto_t *server = json_incref(listed);
    int rc = 0;
    if (!server && lp_now_ns() < deadline_ns)
        rc = lp_os_show(login, LP_OS_SERVER, id, &server, &(struct lp_error){0});
    if (rc == -ENOENT || has_one_of(server, "status", deleted) ||
        lp_json_has_text(server, "OS-EXT-STS:task_state", "deleting"))
        return lp_strdup("has been deleted");
    if (!lp_json_text_at(server, "status"))
        return NULL;
    if (!has_one_of(server, "status", running))
        return lp_format("is %.30s", lp_json_text_at(server, "status"));
    if (lp_json_has_text(host->server.object, "updated", lp_json_text_at(server, "updated")) ||
        lp_now_ns() >= deadline_ns)
        return NULL;
    char *restart = find_restart(login, id);
    if (!restart)
        json_object_set(host->server.object, "updated", lp_json_at(server, "updated"));
    return restart;
}

/* A new map from ids to the run's servers in that cloud; NULL if Nova does not answer. */
static json_t *list_by_id(const struct lp_os_staging *staging, struct lp_os_cloud *cloud)
{
    json_auto_t *servers = NULL;
    if (lp_os_kind_list(LP_OS_SERVER, cloud->login, staging->graph.tracker->run_id, NULL, &servers,
                        &(struct lp_error){0}) < 0)
        return NULL;
    json_t *by_id = json_object();
    for (size_t i = 0; i < json_array_size(servers); i++)
        json_object_set(by_id, lp_os_id(json_array_get(servers, i)), json_array_get(servers, i));
    return by_id;
}

static int check_each(struct lp_os_host *hosts, uint32_t count, const json_t *by_id,
                      struct lp_error *err)
{
    const uint64_t deadline_ns = lp_now_ns() + ASKING_NS;
    for (struct lp_os_host *host = hosts; by_id && host < hosts + count; host++) {
        const char *id = lp_os_id(host->server.object);
        LP_AUTO(lp_freep) char *loss = find_loss(host, json_object_get(by_id, id), deadline_ns);
        if (loss)
            return lp_error_set(err, -EIO, "%s%s (%s) %s",
                                host->is_redis ? "the Redis host" : "the HTTP server ",
                                host->is_redis ? "" : host->name, id, loss);
    }
    return 0;
}

int lp_os_hosts_check(struct lp_os_staging *staging, bool servers, struct lp_error *err)
{
    const struct lp_os_layout *layout = staging->layout;
    struct lp_retry *policy = &staging->graph.tracker->retry;
    const uint32_t retries = LP_MOVE(policy->retries);
    policy->call_timeout_ns = ASKING_NS;
    policy->cancelled = false; /* Staging has ended, and may have failed. */
    json_auto_t *by_id = list_by_id(staging, layout->clients.cloud);
    int rc = check_each(&staging->redis, 1, by_id, err);
    if (rc == 0 && servers && layout->servers.hosts > 0) {
        json_auto_t *theirs = layout->servers.cloud == layout->clients.cloud
                                  ? json_incref(by_id)
                                  : list_by_id(staging, layout->servers.cloud);
        rc = check_each(staging->servers.hosts, layout->servers.hosts, theirs, err);
    }
    policy->call_timeout_ns = 0;
    policy->retries = retries;
    return rc;
}
