#include "providers/local/private_redis.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "net/address.h"

enum {
    PORT_TRIES = 5,
    RESERVED_FILES = 32, /* What Redis keeps for itself. */
};

static char *find_program(void)
{
    static const char *const names[] = {"redis-server", "valkey-server"};
    const char *path = getenv("PATH");
    for (size_t i = 0; i < LP_COUNT(names); i++) {
        LP_AUTO(lp_freep) char *folders = lp_strdup(path ? path : "/usr/local/bin:/usr/bin");
        char *rest = NULL;
        for (char *at = strtok_r(folders, ":", &rest); at; at = strtok_r(NULL, ":", &rest)) {
            /* The program is often a link, and acts by its name, so only the folder is resolved. */
            LP_AUTO(lp_freep) char *folder = realpath(at, NULL);
            LP_AUTO(lp_freep) char *program = folder ? lp_format("%s/%s", folder, names[i]) : NULL;
            if (program && access(program, X_OK) == 0)
                return LP_TAKE(program);
        }
    }
    return NULL;
}

static int fail_for_no_program(const struct lp_stage *stage, struct lp_error *err)
{
    return lp_error_set(err, -ENOENT,
                        "the %s provider starts a Redis of its own, and neither redis-server nor "
                        "valkey-server is on the PATH; install one, of version 7 or later",
                        lp_provider_names[stage->fleet->provider]);
}

int lp_private_redis_check(const struct lp_stage *stage, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *program = find_program();
    if (!program)
        return fail_for_no_program(stage, err);
    struct rlimit limit;
    uint32_t files = lp_redis_setup_connections(stage->needs.agents) + RESERVED_FILES;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max < files)
        return lp_node_invalid(
            lp_fleet_location(stage->fleet, "agents"), err,
            "agents: a Redis for %u agents needs %u open files, and `ulimit -Hn` "
            "is %llu",
            stage->needs.agents, files, (unsigned long long)limit.rlim_max);
    return 0;
}

static int find_free_port(struct lp_redis_listening *listening, struct lp_error *err)
{
    struct lp_address address;
    int rc = lp_address_parse_numeric(listening->bind, &address, err);
    LP_AUTO(lp_closep) int fd = -1;
    if (rc == 0)
        rc = lp_address_listen(&address, &fd, 1, err);
    if (rc == 0)
        listening->port = ntohs(address.v4.sin_port);
    return rc;
}

static int try_start(struct lp_stage *stage, const char *name,
                     const struct lp_redis_listening *listening,
                     const struct lp_machine_place *place, struct lp_error *err)
{
    struct lp_machine *machine = stage->state;
    LP_AUTO(lp_freep) char *program = find_program();
    if (!program)
        return fail_for_no_program(stage, err);
    LP_AUTO(lp_freep) char *config = lp_redis_setup_config(&machine->redis, listening);
    LP_AUTO(lp_freep) char *path = lp_format("%s/redis.conf", machine->folder);
    LP_AUTO(lp_node_freep) struct lp_node *arguments = lp_node_new(LP_NODE_LIST, name);
    /* The title shows the run in `ps`, and lets a user find a netns fleet's router. */
    LP_AUTO(lp_freep) char *title = lp_format("{title} {listen-addr} longpole-%s", stage->run_id);
    lp_machine_add_arguments(arguments, LP_FIELDS("./redis.conf", "--proc-title-template", title));
    struct lp_machine_process process = {0};
    int rc = lp_atomic_file_write(path, config, strlen(config), err);
    if (rc == 0)
        rc = lp_machine_start(stage, "redis", name, program, arguments, place, &process, err);
    if (rc < 0)
        return rc;
    rc = lp_machine_await(stage, &process, "ready to accept connections", err);
    lp_staging_timer_finish(&stage->timer, process.record, rc < 0);
    machine->redis_record = process.record;
    return rc == -ECHILD ? lp_error_wrap(err, rc, "%s (version 7 or later is needed)", program)
                         : rc;
}

int lp_private_redis_start(struct lp_stage *stage, struct lp_redis_listening *listening,
                           const struct lp_machine_place *place, struct lp_error *err)
{
    struct lp_machine *machine = stage->state;
    int rc = lp_redis_setup_init(&machine->redis, false, err);
    if (rc < 0)
        return rc;
    /* Redis cannot be handed a socket, so another program may take the port before it does. */
    bool any_port = listening->port == 0;
    int tries = 0;
    do {
        LP_AUTO(lp_freep)
        char *name = tries ? lp_format("redis-%d", tries + 1) : lp_strdup("redis");
        rc = any_port ? find_free_port(listening, err) : 0;
        if (rc == 0)
            rc = try_start(stage, name, listening, place, err);
    } while (rc == -EADDRINUSE && any_port && ++tries < PORT_TRIES);
    if (rc < 0)
        return rc;
    machine->agent_url =
        lp_redis_setup_agent_url(&machine->redis, listening->bind, listening->port, false);
    machine->agent_password = lp_strdup(machine->redis.agent_password);
    return 0;
}
